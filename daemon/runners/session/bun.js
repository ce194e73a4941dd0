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
  // Left alone, these are replaced with constants.
  define: Object.fromEntries(
    ['__dirname', '__filename', 'process.env.NODE_ENV'].map((name) => [name, `globalThis.${name}`]),
  ),
});

const run = require('./notebook.js')({
  importsTypes: true,
  acorn: require(process.argv[2]),
  toJavaScript(source, file) {
    const script = transpiler.transformSync(source).replace('var {require}=import.meta;', '');
    remember(file, source, script);
    return script;
  },
  importer: (standIn) => (name, options) =>
    import(bun.resolveSync(name, standIn.replace(/[^/]*$/, '')), options),
  describe(/** @type {any} */ error) {
    const faults = error?.errors ?? [error];
    if (['BuildMessage', 'ResolveMessage'].includes(faults[0]?.name))
      return bun.inspect(faults[0]).replace('at input.ts', `at ${calls.latest().file}`).trimEnd();
    return types.isNativeError(error) ? translate(inspect(error)) : `Uncaught ${inspect(error)}`;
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
const beneath = new vm.Script('wait()', { filename: __filename });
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
