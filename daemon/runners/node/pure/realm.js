// The globals of a pure snippet. Compiled inside its context; strict mode hides these functions'
// callers and arguments from it.
'use strict';

/**
 * `hostWrite` and `hostFail` belong to node's realm, and must never be seen outside this closure.
 * @param {typeof import('./encode.js')} encode
 * @param {typeof import('./inspect.js')} format
 * @param {typeof import('./console.js')} makeConsole
 * @param {(fd: number, text: string) => void} hostWrite
 * @param {(message: string) => void} hostFail ends the run
 */
module.exports = function furnish(encode, format, makeConsole, hostWrite, hostFail) {
  const { Error, RangeError, TypeError } = globalThis;
  let maxBytes = 0;
  let wasCalled = false;
  let value = '';
  /** @type {string | undefined} */
  let failure;

  /** @param {() => void} call */
  function callHost(call) {
    try {
      call();
    } catch {
      // The stack ran out in the host, and that error is an object of the host's.
      throw new RangeError('Maximum call stack size exceeded');
    }
  }

  /**
   * Ends the run, so that no catch can go on from a failure. Where the stack is too full for that,
   * the failure stands, and is reported at the end.
   * @param {string} message
   * @param {any} [error] gives the line
   */
  function end(message, error) {
    failure ??= message;
    try {
      const line = /\bsnippet:(\d+)/.exec((error ?? new Error()).stack)?.[1];
      if (line && failure === message) failure = `line ${line}: ${message}`;
    } catch {
      // The line is a courtesy.
    }
    callHost(() => hostFail(`${failure}`));
  }

  /**
   * @param {unknown} thrown
   * @param {string} [label] goes before what is no Error
   */
  function describe(thrown, label = '') {
    try {
      return thrown instanceof Error ? `${thrown}` : `${label}${format([thrown])}`;
    } catch {
      return `${label}a value that cannot be shown`;
    }
  }

  /** @param {unknown} thrown */
  function crash(thrown) {
    end(describe(thrown, 'uncaught '), thrown);
  }

  /** @param {unknown} given */
  function emit(given) {
    if (wasCalled) end('emit was called more than once');
    wasCalled = true;
    try {
      value = `${encode(given, maxBytes)}`;
    } catch (error) {
      end(`emit: ${describe(error)}`);
    }
  }

  const console = makeConsole(format, (fd, text) => callHost(() => hostWrite(fd, `${text}`)));
  Object.assign(globalThis, {
    emit,
    fail: (message = 'no reason') => end(`fail: ${describe(message)}`),
    print: console.log,
    console,
  });
  // Atomics.wait is a timer, and WebAssembly calls into node.
  for (const name of ['Atomics', 'SharedArrayBuffer', 'WebAssembly'])
    Reflect.deleteProperty(globalThis, name);

  return {
    crash,
    emitted() {
      if (failure !== undefined) end(failure);
      return value;
    },
    refuseImport() {
      throw new TypeError('the pure tier has no modules to import');
    },
    warmUp() {
      format([encode({ a: [1, 'b'] }, Infinity), 1]);
    },
    /**
     * @param {Function} snippet
     * @param {number} limit
     */
    run(snippet, limit) {
      maxBytes = limit;
      try {
        snippet();
      } catch (thrown) {
        crash(thrown);
      }
    },
  };
};
