// The pure tier's JavaScript: one snippet, in a fresh context. Runs confined, behind the wall.
//
// Any object of this realm leads back to node through its constructor. So the functions of
// realm.js are compiled inside the context, and only strings and numbers pass between the two.
'use strict';

const fs = require('node:fs');
const vm = require('node:vm');

const FILE = 'snippet';
/** @type {any} */
const addon = { exports: {} };
process.dlopen(addon, `${__dirname}/wall.node`);
const { enter, succeed, fail } = addon.exports;

/**
 * @param {number} fd
 * @param {string} text
 */
function write(fd, text) {
  const data = Buffer.from(text);
  for (let done = 0; done < data.length;) done += fs.writeSync(fd, data, done);
}

/** @type {any} */
const refuseImports = { importModuleDynamically: () => realm.refuseImport() };
const context = vm.createContext(
  /** @type {any} */ (vm).constants?.DONT_CONTEXTIFY ?? Object.create(null),
  {
    codeGeneration: { strings: true, wasm: false },
    ...refuseImports,
  },
);

/**
 * Loads a CommonJS file of this folder inside the context.
 * @param {string} name
 */
function load(name) {
  const module = vm.runInContext('({})', context);
  const source = fs.readFileSync(`${__dirname}/${name}`, 'utf8');
  vm.compileFunction(source, ['module'], { parsingContext: context, ...refuseImports })(module);
  return module.exports;
}

/** @type {ReturnType<typeof import('./realm.js')>} */
const realm = load('realm.js')(...['encode.js', 'inspect.js', 'console.js'].map(load), write, fail);

// Without DONT_CONTEXTIFY, before node 20.18, each use of a global calls into node, which makes a
// loop many times slower. Variables of the same names avoid that.
const builtIns = 'Array, BigInt, Map, Math, Number, Object, Set, String, parseFloat, parseInt';
const setInput = vm.runInContext(
  `let { ${builtIns} } = this, input;
  (parse) => (text) => { this.input = input = parse(text); }`,
  context,
)(load('input.js'));

/**
 * The snippet is a function's body, so that it may return, and may name its own variables `input`
 * or `print`. If it awaits, the function is an async one.
 * @param {string} source
 * @returns {Function}
 */
function compile(source) {
  const options = { filename: FILE, parsingContext: context, ...refuseImports };
  try {
    return vm.compileFunction(source, [], options);
  } catch (error) {
    if (!source.includes('await')) throw error;
    return vm.compileFunction(`return (async () => {\n${source}\n})()`, [], {
      ...options,
      lineOffset: -1,
    });
  }
}

/**
 * @param {string} source
 * @param {string} input
 * @param {number} maxBytes
 */
function run(source, input, maxBytes) {
  try {
    setInput(input);
    realm.run(compile(source), maxBytes);
  } catch (/** @type {any} */ error) {
    // Only a syntax error comes this far, before any of the snippet has run.
    const line = /^snippet:(\d+)/.exec(error.stack)?.[1];
    fail(`${line ? `line ${line}: ` : ''}${error}`);
  }
}

process.on('unhandledRejection', realm.crash).on('uncaughtException', realm.crash);
// The first call of each function is by far its slowest.
run('', '{"a":[1,"b"]}', 0);
realm.warmUp();

// After one turn of the event loop, node has all the descriptors that it needs.
setImmediate(() => {
  const [source, input] = enter();
  run(source.replace(/^#!/, '//'), input, Number(process.env.SNIP_MAX_VALUE));
  // By then every promise that can settle has.
  setImmediate(() => succeed(realm.emitted()));
});
