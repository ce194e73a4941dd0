// Warms node up and waits for one snippet, which loader.js then runs. Runs confined.
'use strict';

/** @type {any} */
const Module = module.constructor;
/** @type {any} */
const addon = require('./loader.js');

require('./support.js')({
  'Module._load': () => Module._load,
  'Module._nodeModulePaths': () => Module._nodeModulePaths,
  'Module._resolveLookupPaths': () => Module._resolveLookupPaths,
  'the setBlocking() of a pipe': () => /** @type {any} */ (process.stdout)._handle.setBlocking,
  // Loading the loader itself would slow the start of every snippet that imports nothing.
  'Module.registerHooks, or its internal loader of modules': () =>
    Module.registerHooks || Module.builtinModules.includes('internal/modules/esm/loader'),
});

// Nearly every snippet prints, and the first call is by far the slowest.
const { write } = process.stdout;
process.stdout.write = () => write.call(process.stdout, '');
console.log(1, '');
Reflect.deleteProperty(process.stdout, 'write');

// Taking node apart costs more than most snippets do. It is skipped where nothing depends on it:
// after a script that succeeded, with no other exit handler and no native library.
let isPlain = false;
const { dlopen, emit } = process;
process.dlopen = (...args) => {
  isPlain = false;
  dlopen(...args);
};
process.on('exit', (code) => {
  const isLast = process.listenerCount('exit') === 1 && process.emit === emit;
  if (isPlain && isLast && !code && !process.exitCode) addon.exports.succeed();
});

process.nextTick(() => {
  for (const ours of Object.keys(require.cache)) Reflect.deleteProperty(require.cache, ours);
  const [[directory, ...argv]] = addon.exports.enter(
    [process.execPath, ...process.execArgv, ''].join('\0'),
  );
  process.chdir(directory);
  process.argv = [process.execPath, ...argv];
  isPlain = Module.runMain(argv[0]) === 'commonjs';
});
