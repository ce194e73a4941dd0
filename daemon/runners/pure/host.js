// The pure tier's JavaScript: one snippet, in a fresh context. Runs confined, behind the wall.
//
// Any object of this realm leads back to node through its constructor. So the functions of
// realm.js are compiled inside the context, and only strings and numbers pass between the two.
'use strict';

const fs = require('node:fs');
const vm = require('node:vm');
const { JOB_FD, variables, wait } = require('../node/job.js');

const FILE = 'snippet';
const MAX_MESSAGE = 2000;
const report = fs.openSync('/snip/out/report', 'a');

/**
 * @param {number} fd
 * @param {string} text
 */
function write(fd, text) {
  const data = Buffer.from(text);
  for (let done = 0; done < data.length; ) done += fs.writeSync(fd, data, done);
}

/**
 * @param {string} line
 * @param {number} code
 */
function finish(line, code) {
  write(report, `${line}\n`);
  write(JOB_FD, `D${String.fromCharCode(code)}`);
  /** @type {any} */ (process).reallyExit(code);
}

/** @param {string} message */
function failed(message) {
  // The way through UTF-8 replaces half a surrogate pair.
  finish(`message ${JSON.stringify(Buffer.from(message.slice(0, MAX_MESSAGE)).toString())}`, 1);
}

/** @type {any} */
const refuseImports = { importModuleDynamically: () => realm.refuseImport() };
// Without the constant, before node 20.18, each use of a global goes through a slower path.
const context = vm.createContext(/** @type {any} */ (vm).constants?.DONT_CONTEXTIFY ?? Object.create(null), {
  codeGeneration: { strings: true, wasm: false },
  ...refuseImports,
});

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
const realm = load('realm.js')(load('encode.js'), load('inspect.js'), write, failed);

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
    return vm.compileFunction(`return (async () => {\n${source}\n})()`, [], { ...options, lineOffset: -1 });
  }
}

/**
 * @param {string} source
 * @param {string} input
 * @param {number} maxBytes
 */
function run(source, input, maxBytes) {
  try {
    realm.run(compile(source), input, maxBytes);
  } catch (/** @type {any} */ error) {
    // Only a syntax error comes this far, before any of the snippet has run.
    const line = /^snippet:(\d+)/.exec(error.stack)?.[1];
    failed(`${line ? `line ${line}: ` : ''}${error}`);
  }
}

process.on('unhandledRejection', realm.crash);
// The first call of each function is by far its slowest.
run('', '{"a":[1,"b"]}', 0);
realm.warmUp();

setImmediate(() => {
  require('./wall.node');
  const job = wait();
  run(job.S[0].replace(/^#!/, '//'), job.I?.[0] ?? 'null', Number(variables(job).SNIP_MAX_VALUE));
  // By then every promise that can settle has.
  setImmediate(() => {
    const value = realm.emitted();
    if (value === undefined) failed('emit was never called: call emit(value) exactly once');
    else finish(`value ${value}`, 0);
  });
});
