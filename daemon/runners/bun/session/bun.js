// bun.js ACORN: serves a TypeScript session, with the parser at that path. Runs confined.
'use strict';

const { Reflect } = globalThis;
/** @type {any} */
const bun = Reflect.get(globalThis, 'Bun');
const process = require('node:process');
const { inspect, types } = require('node:util');
const vm = require('node:vm');
const { expect } = require(/** @type {string} */ ('bun:test'));
// In /snip/lib, node's files lie beside this one.
/** @type {typeof import('../../node/session/calls.js')} */
const calls = require(/** @type {string} */ ('./calls.js'));
/** @type {typeof import('../../node/session/notebook.js')} */
const { open, withoutOurFrames } = require(/** @type {string} */ ('./notebook.js'));
const { remember, translate } = require('./places.js');
/** @type {typeof import('../../node/support.js')} */
const requireParts = require(/** @type {string} */ ('/snip/lib/node/support.js'));

requireParts({
  'an expect() that runs the event loop until a promise settles'() {
    let hasRun = false;
    const later = new Promise((resolve) => setImmediate(() => resolve((hasRun = true))));
    expect(later).resolves.toBe(true);
    return hasRun;
  },
});

const parser = process.argv[2];
if (!require('node:fs').existsSync(parser)) {
  const command = 'sudo snipd-install-runtimes (in a checkout: sudo make runtimes)';
  console.error(`sessions need ${parser}. To install it: ${command}`);
  process.exit(127);
}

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

const run = open({
  importsTypes: true,
  acorn: require(parser),
  toJavaScript(source, file) {
    const script = transpiler
      .transformSync(source)
      .replace('var {require}=import.meta;', '')
      // An enum that is declared again would otherwise add to the old one.
      .replace(/^var (?=([\w$]+);\n\(\(\1\) => )/gm, 'let ');
    remember(file, source, script);
    return script;
  },
  importer: (standIn) => async (name, options) =>
    import(bun.resolveSync(name, standIn.replace(/[^/]*$/, '')), options),
  describe(/** @type {any} */ error) {
    const faults = error?.errors ?? [error];
    if (['BuildMessage', 'ResolveMessage'].includes(faults[0]?.name))
      return bun.inspect(faults[0]).replace('at input.ts', `at ${calls.latest().file}`).trimEnd();
    return types.isNativeError(error) ? inspect(error) : `Uncaught ${inspect(error)}`;
  },
});

const { prepareStackTrace } = Error;
// It refuses the plain objects that libraries pass to Error.captureStackTrace().
const blank = new Error();
Error.prepareStackTrace = (error, frames) => {
  const stack = prepareStackTrace(types.isNativeError(error) ? error : blank, frames);
  return translate(withoutOurFrames(stack));
};

// bun's console writes to the descriptors itself, and would quote an error's rewritten source.
/** @param {unknown} value */
const shown = (value) => (types.isNativeError(value) ? inspect(value) : value);
for (const [name, print] of Object.entries(console)) {
  if (typeof print !== 'function' || name === 'Console') continue;
  Reflect.set(console, name, (/** @type {unknown[]} */ ...args) =>
    calls.isSilenced() ? undefined : print.apply(console, args.map(shown)),
  );
}
// Its lines would come from the first call's stdin.
Reflect.set(console, Symbol.asyncIterator, () =>
  require('node:readline').createInterface(process.stdin)[Symbol.asyncIterator](),
);
calls.guardSleep(bun, 'sleep');
process.on('SIGINT', () => {});
// It follows SIGINT in a background session, and is heard unless the call's code is stuck.
process.on('SIGURG', () => calls.addon.isHeld() && calls.latest().stop());

// Only code beneath a script can be interrupted, so the event loop is run there, as expect() does.
const beneath = new vm.Script('wait()', { filename: __filename });
const context = vm.createContext({ wait: null });

function serve() {
  const call = new calls.Call();
  Reflect.set(bun, 'stdin', bun.file(0));
  context.wait = () => {
    calls.addon.relay();
    run(call);
    expect(call.ended).resolves.toBeUndefined();
    while (calls.addon.settle()) bun.sleepSync(1);
  };
  try {
    beneath.runInContext(context, { breakOnSigint: true });
  } catch {
    call.stop();
  }
  const arrival = call.answer();
  if (arrival) expect(arrival).resolves.toBeUndefined();
}

for (;;) serve();
