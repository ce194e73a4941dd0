// Preloaded into node, its workers and its forks. It lets the snippet be a script or a module, as
// its syntax requires, and resolves its imports from the working directory. Runs confined.
'use strict';

const fs = require('node:fs');
/** @type {any} */
const Module = module.constructor;

const SNIPPETS = '/snip/code/';
// An empty file whose name sends node down its path for modules. It resolves to the snippet.
const MODULE_ENTRY = `${__dirname}/entry.mjs`;
const SCRIPT_PARAMETERS = ['exports', 'require', 'module', '__filename', '__dirname'];
const { runMain, _resolveLookupPaths: lookupPaths } = Module;

/** @param {string} source */
function needsModule(source) {
  try {
    require('node:vm').compileFunction(source, SCRIPT_PARAMETERS);
    return false;
  } catch {
    return true;
  }
}

/** @param {any} error which loses the frames of this file */
function rethrow(error) {
  if (typeof error?.stack === 'string')
    error.stack = error.stack.replace(/\n +at .*\/snip\/lib\/.*/g, '');
  throw error;
}

/**
 * @param {string} file
 * @param {string} standIn a name in the working directory, from which imports are resolved
 * @param {string} format
 */
function redirectImports(file, standIn, format) {
  const url = `file://${file}`;
  const standInUrl = require('node:url').pathToFileURL(standIn).href;
  const withFormat = (/** @type {any} */ found) =>
    found.url === url ? { ...found, format } : found;
  /**
   * @param {string} specifier
   * @param {string | undefined} parent
   * @param {(specifier: string, parent: string | undefined) => any} next
   */
  function resolve(specifier, parent, next) {
    try {
      const found = next(
        specifier.endsWith(MODULE_ENTRY) ? url : specifier,
        parent === url ? standInUrl : parent,
      );
      return found.then ? found.then(withFormat, rethrow) : withFormat(found);
    } catch (error) {
      return rethrow(error);
    }
  }

  if (Module.registerHooks) {
    /** @type {(specifier: string, context: any, next: Function) => unknown} */
    const hook = (specifier, context, next) =>
      resolve(specifier, context.parentURL, (name, parentURL) =>
        next(name, { ...context, parentURL }),
      );
    Module.registerHooks({ resolve: hook });
    return;
  }
  // Before node 22.15 the public hooks need a thread, which takes as long to start as node itself.
  const internal = Module.createRequire(file);
  const loader =
    internal('internal/modules/esm/loader').getOrInitializeCascadedLoader?.() ??
    internal('internal/process/esm_loader').esmLoader;
  const next = loader.resolve.bind(loader);
  /** @type {(specifier: string, parent: string, ...rest: unknown[]) => unknown} */
  const hook = (specifier, parent, ...rest) =>
    resolve(specifier, parent, (name, from) => next(name, from, ...rest));
  loader.resolve = hook;
}

/**
 * A module gets a script's variables as globals, but only those that it mentions, since libraries
 * look at them to tell how they were loaded.
 * @param {string} file
 * @param {string} source
 */
function offerScriptVariables(file, source) {
  const main = Object.assign(new Module('.'), { filename: file, path: SNIPPETS.slice(0, -1) });
  process.mainModule = main;
  const offers = [
    [/\brequire\b/, 'require', Module.createRequire(file)],
    [/\bmodule\.\w|[=!]= *module\b/, 'module', main],
    [/\bexports\.\w/, 'exports', main.exports],
    [/\b__filename\b/, '__filename', file],
    [/\b__dirname\b/, '__dirname', main.path],
  ];
  for (const [mention, name, value] of offers) {
    if (mention.test(source))
      Object.defineProperty(globalThis, name, { value, configurable: true, writable: true });
  }
}

/**
 * @param {string} file
 * @returns {string} its format
 */
function runSnippet(file) {
  const directory = process.cwd();
  const standIn = {
    id: '.',
    filename: `${directory}/[snippet]`,
    get paths() {
      return Module._nodeModulePaths(directory);
    },
  };
  Module._resolveLookupPaths = (/** @type {string} */ request, /** @type {any} */ parent) =>
    lookupPaths(request, parent?.filename === file ? standIn : parent);

  if (process.env.SNIP_CHECKER === '1') require('./checker.js');

  const source = fs.readFileSync(file, 'utf8');
  const mentionsImport = source.includes('import');
  const isModule =
    (mentionsImport || source.includes('await') || source.includes('export')) &&
    needsModule(source);
  const format = isModule ? 'module' : 'commonjs';
  if (isModule || mentionsImport) redirectImports(file, standIn.filename, format);
  if (isModule) offerScriptVariables(file, source);
  // From a fresh stack, so that no frame of this file is beneath the snippet's.
  if (isModule) process.nextTick(runMain, MODULE_ENTRY);
  else process.nextTick(Module._load.bind(Module), file, null, true);
  return format;
}

Module.runMain = (entry = process.argv[1]) =>
  entry.startsWith(SNIPPETS) ? runSnippet(entry) : runMain(entry);

// Loading it restrains the heap. park.js takes it from here.
module.exports = { exports: {} };
process.dlopen(module.exports, `${__dirname}/job.node`);

// Otherwise node queues what a slow reader has not taken, and loses it at process.exit() or a kill.
for (const stream of /** @type {any[]} */ ([process.stdout, process.stderr]))
  stream._handle?.setBlocking?.(true);
