// process.stdout and process.stderr for bun. Its own queue what a slow reader has not taken, and
// lose that at process.exit() or a kill. Runs confined.
'use strict';

const { writeSync } = require('node:fs');
const { Writable } = require('node:stream');

/**
 * @param {number} fd
 * @param {Buffer} data
 */
function writeAll(fd, data) {
  for (let done = 0; done < data.length;) {
    try {
      done += writeSync(fd, data, done);
    } catch (/** @type {any} */ error) {
      // Another writer on the pipe may have made it non-blocking.
      if (error.code !== 'EAGAIN') throw error;
      Reflect.get(globalThis, 'Bun').sleepSync(1);
    }
  }
}

/**
 * @param {any} stream the object that becomes the stream
 * @param {number} fd
 */
module.exports = function becomeOutput(stream, fd) {
  Writable.call(Object.setPrototypeOf(stream, Writable.prototype), {
    autoDestroy: false,
    write(/** @type {Buffer} */ data, /** @type {string} */ _, /** @type {Function} */ done) {
      try {
        writeAll(fd, data);
      } catch (/** @type {any} */ error) {
        return done(error);
      }
      done();
    },
  });
  return Object.assign(stream, { fd });
};
