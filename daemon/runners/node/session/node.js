// Serves a JavaScript session. Runs confined.
'use strict';

/** @type {any} */
const Module = module.constructor;
const process = require('node:process');
const { inspect, types } = require('node:util');
const { setImmediate } = require('node:timers');
const calls = require('./calls.js');
/** @type {typeof import('../support.js')} */
const requireParts = require(/** @type {string} */ ('/snip/lib/node/support.js'));

const ACORN = 'internal/deps/acorn/acorn/dist/acorn';
const internal = Module.createRequire(__filename);
/** @type {any} */
let hooks;
const { emitWarning } = process;
// The module with the bindings warns that it is internal.
process.emitWarning = () => {};
requireParts({
  'the binding async_wrap': () =>
    (hooks = internal('internal/test/binding').internalBinding('async_wrap')),
  'the counters of async_wrap': () =>
    hooks.constants.kCheck in hooks.async_hook_fields &&
    hooks.constants.kTotals in hooks.async_hook_fields,
  clearAsyncIdStack: () => hooks.clearAsyncIdStack,
  'its own copy of acorn': () => internal(ACORN).parse,
  'Module.prototype._compile': () => Module.prototype._compile,
  "V8's functions that stop a script": calls.addon.canUnwind,
});
process.emitWarning = emitWarning;

const run = require('./notebook.js').open({
  acorn: internal(ACORN),
  toJavaScript: (source) => source,
  importer(standIn) {
    const loader = new Module(standIn);
    loader._compile('module.exports = (name, options) => import(name, options)', standIn);
    return loader.exports;
  },
  describe: (error) => (types.isNativeError(error) ? '' : 'Uncaught ') + inspect(error),
});

function serve() {
  const call = new calls.Call();
  call.ended.then(() => setImmediate(answer, call));
  // Code that is unwound skips the ends of node's callbacks. These checks would abort at that.
  calls.owners.run(call, () => {});
  for (const check of [hooks.constants.kCheck, hooks.constants.kTotals])
    hooks.async_hook_fields[check] = 0;
  run(call);
}

/** @param {import('./calls.js').Call} call */
function answer(call) {
  if (call.isAnswered) return;
  const arrival = call.answer();
  if (arrival) arrival.then(() => setImmediate(serve));
  else serve();
}

// With one listener there, node does not take the signal back when a snippet adds another.
process.on('SIGINT', () => {});
calls.addon.watch(() => {
  hooks.clearAsyncIdStack();
  calls.latest().stop();
  // Unwinding may have dropped the promise job that would do this.
  setImmediate(answer, calls.latest());
});
setImmediate(serve);
