// Serves a TypeScript session. Runs confined.
'use strict';

/** @type {any} */
const bun = Reflect.get(globalThis, 'Bun');
const process = require('node:process');
const { inspect, types } = require('node:util');
const vm = require('node:vm');
const { expect } = require(/** @type {string} */ ('bun:test'));
const calls = require('./calls.js');
const { remember, translate } = require('./places.js');

const transpiler = new bun.Transpiler({
  loader: 'ts',
  target: 'bun',
  deadCodeElimination: false,
  trimUnusedImports: false,
  // Left alone, these are replaced with their values in no file at all.
  define: { __dirname: 'globalThis.__dirname', __filename: 'globalThis.__filename' },
});

const run = require('./notebook.js')({
  acorn: require(process.argv[2]),
  toJavaScript(source, file) {
    const script = transpiler.transformSync(source).replace('var {require}=import.meta;', '');
    remember(file, source, script);
    return script;
  },
  importer: (standIn) => (name, options) =>
    import(bun.resolveSync(name, standIn.replace(/[^/]*$/, '')), options),
  describe(/** @type {any} */ error) {
    if (types.isNativeError(error)) return translate(inspect(error));
    return bun.inspect(error).replaceAll('input.ts', calls.latest().file);
  },
});

// bun's console writes to the descriptors itself.
for (const [name, print] of Object.entries(console)) {
  if (typeof print !== 'function' || name === 'Console') continue;
  Reflect.set(console, name, (/** @type {unknown[]} */ ...args) =>
    calls.asking().isOver ? undefined : print.apply(console, args),
  );
}
calls.guardSleep(bun, 'sleep');
process.on('SIGINT', () => {});

// Only code beneath a script can be interrupted, so the event loop is run there, as expect() does.
const beneath = new vm.Script('wait()');
const context = vm.createContext({ wait: null });

function serve() {
  const call = new calls.Call();
  context.wait = () => {
    run(call);
    expect(call.ended).resolves.toBeUndefined();
  };
  try {
    beneath.runInContext(context, { breakOnSigint: true });
  } catch {
    call.stop();
  }
  call.answer();
}

for (;;) serve();
