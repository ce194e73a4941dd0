// Runs the snippets of a node or bun session as a notebook runs its cells. Runs confined.
'use strict';

const console = require('node:console');
const { EventEmitter } = require('node:events');
const { createRequire } = require('node:module');
const process = require('node:process');
const { inspect, types } = require('node:util');
const vm = require('node:vm');
const { IMPORT, rewrite } = require('./cell.js');
const calls = require('./calls.js');

const { Number, Object, Promise, Reflect } = globalThis;
const OUR_PLACES = '/snip/lib/|node:(vm|async_hooks|internal/)';
const OUR_FUNCTIONS = 'toBeUndefined|runInContext|processTicksAndRejections';
const OUR_FRAME = new RegExp(`\\n +at (.*(${OUR_PLACES})|(${OUR_FUNCTIONS}) ).*`, 'g');

/**
 * What differs between the runtimes.
 * @typedef {object} Runtime
 * @property {any} acorn
 * @property {boolean} [importsTypes] so that an imported name may have no value
 * @property {(source: string, file: string) => string} toJavaScript
 * @property {(standIn: string) => (name: string, options?: object) => Promise<any>} importer
 * @property {(error: unknown) => string} describe
 */

/**
 * @param {string} name
 * @param {unknown} value
 */
function define(name, value) {
  Reflect.defineProperty(globalThis, name, { value, writable: true, configurable: true });
}

/**
 * As with `var`, a name that exists keeps its value. Some of the runtime's own cannot be assigned.
 * @param {string} name
 */
function declare(name) {
  if (!Reflect.getOwnPropertyDescriptor(globalThis, name)?.writable)
    define(name, Reflect.get(globalThis, name));
}

/** @param {string} text which loses the frames of the runner, and those that led to it */
function withoutOurFrames(text) {
  return text.replace(OUR_FRAME, (frame) => (frame.endsWith(' {') ? ' {' : ''));
}

/**
 * @param {Runtime} runtime
 * @param {string} source
 * @param {string} file
 * @returns {ReturnType<typeof rewrite>}
 */
function parse(runtime, source, file) {
  if (/^\s*\{[^]*\}\s*$/.test(source)) {
    try {
      return parse(runtime, `(${source})`, file);
    } catch {
      // It is a block after all, and not an object.
    }
  }
  const script = runtime.toJavaScript(source, file);
  try {
    return rewrite(runtime.acorn, script);
  } catch (/** @type {any} */ error) {
    if (!error.loc) throw error;
    const { line, column } = error.loc;
    const place = `${file}:${line}\n${script.split('\n')[line - 1]}\n${' '.repeat(column)}^`;
    const failure = new SyntaxError(error.message.replace(/ \(\d+:\d+\)$/, ''));
    throw Object.assign(failure, { stack: `${place}\n\n${failure.stack}` });
  }
}

/**
 * Calls `body` so that no frame of the runner's, awaiting or not, is beneath it.
 * @param {() => Promise<any>} body
 * @returns {Promise<any>}
 */
function detached(body) {
  return new Promise((resolve, reject) => {
    Promise.resolve()
      .then(body)
      .then((value) => resolve(value), reject);
  });
}

/**
 * What `lines.on(…)` or `setTimeout(…)` gives, which would print as pages of internals.
 * @param {any} value
 */
function isHandle(value) {
  return value instanceof EventEmitter || typeof value?.unref === 'function';
}

/**
 * Gives the function that starts a call's snippet.
 * @param {Runtime} runtime
 */
function open(runtime) {
  const fail = calls.install((error) => withoutOurFrames(runtime.describe(error)));
  /** @type {any} */
  let load;

  /** @param {string} directory from which imports are resolved */
  function enter(directory) {
    const standIn = `${directory}/[snippet]`;
    process.chdir(directory);
    load = runtime.importer(standIn);
    define(IMPORT, load);
    define('require', createRequire(standIn));
  }

  /** @param {import('./calls.js').Call} call */
  async function evaluate({ source, file }) {
    const { names, imports, scripts, endsInCall } = parse(runtime, source, file);
    const compiled = [];
    for (const { text, ...offsets } of scripts)
      compiled.push(new vm.Script(text, { filename: file, ...offsets }));
    const dirname = '/snip/code';
    load.meta = { url: `file://${file}`, filename: file, dirname, dir: dirname, main: true };
    define('__filename', file);
    define('__dirname', dirname);
    // Libraries look at this one to tell how they were loaded.
    if (/\bmodule\.\w|[=!]= *module\b/.test(source)) {
      const main = { id: '.', filename: file, exports: {} };
      define('module', main);
      Reflect.defineProperty(Object(globalThis.require), 'main', { value: main, writable: true });
    }
    names.forEach(declare);
    for (const { from, type, bindings } of imports) {
      const found = await load(from, type && { with: { type }, assert: { type } });
      for (const [local, name] of bindings) {
        if (name !== null && !(name in found) && !runtime.importsTypes)
          throw new SyntaxError(`The module '${from}' has no export named '${name}'`);
        Reflect.set(globalThis, local, name === null ? found : found[name]);
      }
    }
    let body;
    for (const script of compiled) body = script.runInThisContext({ displayErrors: false });
    const value = (await detached(body))?.$;
    if (types.isPromise(value)) return [await value];
    return endsInCall && isHandle(value) ? [] : [value];
  }

  /** @param {import('./calls.js').Call} call */
  async function run(call) {
    try {
      if (!load) enter(call.directory);
      const [value] = await evaluate(call);
      if (value !== undefined) console.log(typeof value === 'string' ? inspect(value) : value);
      await call.drained();
      call.end(Number(process.exitCode ?? 0));
    } catch (error) {
      fail(error);
    }
  }

  return (/** @type {import('./calls.js').Call} */ call) => calls.owners.run(call, run, call);
}

module.exports = { open, withoutOurFrames };
