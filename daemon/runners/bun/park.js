// Preloaded into bun and its forks. In the parked process it waits for one snippet, which bun then
// runs as its entry point. Runs confined.

/** @type {any} */
const bun = Reflect.get(globalThis, 'Bun');
/** @type {any} */
const addon = { exports: {} };
process.dlopen(addon, '/snip/lib/node/job.node');
let file = bun.main;

// Loading node:fs takes a third of bun's start, so it waits until a snippet needs it.
const fs = () => require('node:fs');

/**
 * bun looks for an import beside the importing file, and asks a plugin only about names that have
 * an extension. So the working directory's entries are linked beside the snippet.
 * @param {string} directory
 */
function linkNeighbours(directory) {
  for (const name of fs().readdirSync(directory)) {
    // A namesake of the snippet gets the ending that bun tries first.
    const link = `/snip/code/${name}` === file ? `${file}x` : `/snip/code/${name}`;
    if (!fs().lstatSync(link, { throwIfNoEntry: false }))
      fs().symlinkSync(`${directory}/${name}`, link);
  }
}

/**
 * This also finds a module that the snippet has only just written.
 * @param {string} directory
 * @param {any} build
 */
function resolveFiles(directory, build) {
  build.onResolve(
    { filter: /^\.\.?\// },
    (/** @type {{path: string, importer: string}} */ request) => {
      const path = `${directory}/${request.path}`;
      const isThere =
        request.importer === file && fs().statSync(path, { throwIfNoEntry: false })?.isFile();
      return isThere ? { path: fs().realpathSync(path) } : undefined;
    },
  );
}

/**
 * An object that turns into a stream at its first use, since loading streams takes longer than
 * starting bun. A getter will not do: defining one makes bun build the stream that it replaces.
 * @param {number} fd
 * @returns {any}
 */
function lazyOutput(fd) {
  const real = () => require('./output.js')(stream, fd);
  const traps = {
    get: (/** @type {object} */ _, /** @type {string} */ name) => real()[name],
    has: (/** @type {object} */ _, /** @type {string} */ name) => name in real(),
    getPrototypeOf: () => Object.getPrototypeOf(real()),
  };
  /** @type {object} */
  const stream = Object.create(new Proxy({}, traps));
  return stream;
}

process.stdout = lazyOutput(1);
process.stderr = lazyOutput(2);

if (file === '/snip/lib/bun/entry.ts') {
  bun.plugin({
    setup: (/** @type {any} */ build) =>
      build.onResolve({ filter: /^\/snip\/lib\/bun\/entry/ }, () => ({ path: file })),
  });
  const { argv, env } = process;
  const [[directory, ...words], variables] = addon.exports.enterBun(
    [process.execPath, ...process.execArgv, ''].join('\0'),
  );
  process.chdir(directory);
  file = bun.main = words[0];
  argv.splice(1, 1, ...words);
  for (const variable of variables) {
    const at = variable.indexOf('=');
    env[variable.slice(0, at)] = variable.slice(at + 1);
  }
}

if (file.startsWith('/snip/code/') && addon.exports.mayImport(file)) {
  const directory = process.cwd();
  linkNeighbours(directory);
  bun.plugin({ setup: (/** @type {any} */ build) => resolveFiles(directory, build) });
}
