// Serves a JavaScript session. Runs confined.
'use strict';

/** @type {any} */
const Module = module.constructor;
const process = require('node:process');
const { inspect, types } = require('node:util');
const { setImmediate, setInterval } = require('node:timers');
const calls = require('./calls.js');

const internal = Module.createRequire(__filename);
const hooks = internal('internal/async_hooks');
const run = require('./notebook.js')({
  acorn: internal('internal/deps/acorn/acorn/dist/acorn'),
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
  run(call);
}

/** @param {import('./calls.js').Call} call */
function answer(call) {
  if (call !== calls.latest()) return;
  call.answer();
  serve();
}

process.on('SIGINT', () => {
  if (!calls.addon.isInterrupted()) return;
  calls.latest().stop();
  answer(calls.latest());
});
calls.addon.watch();

// Code that is unwound skips the ends of node's own callbacks, which node would take for corruption.
calls.owners.run(/** @type {any} */ (undefined), () => {});
hooks.getHookArrays()[1][hooks.constants.kCheck] = 0;
// A call may await what never comes.
setInterval(() => {}, 2 ** 30);
setImmediate(serve);
