// Warms node up and waits for one snippet, which loader.js then runs. Runs confined.
'use strict';

/** @type {any} */
const Module = require('node:module');

// Nearly every snippet prints, and the first call is by far the slowest.
const { write } = process.stdout;
process.stdout.write = (_, done) => write.call(process.stdout, '', /** @type {any} */ (done));
console.log(1, '');
Reflect.deleteProperty(process.stdout, 'write');

setImmediate(() => {
  const file = require('./job.js').enter();
  for (const ours of Object.keys(require.cache)) Reflect.deleteProperty(require.cache, ours);
  Module.runMain(file);
});
