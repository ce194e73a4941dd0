// @bun
// Preloaded into bun and its forks. In the parked process it waits for one snippet, which bun then
// runs as its entry point. Runs confined.
// Every run pays for each line here. The first tells bun that there is nothing to transpile.

/** @type {any} */
const bun = Reflect.get(globalThis, 'Bun');
/** @type {any} */
const addon = { exports: {} };
process.dlopen(addon, '/snip/lib/node/job.node');
let file = bun.main;
/** @type {(name: string) => any} */
// @ts-expect-error: to bun this file is an ES module
const load = (name) => import.meta.require(name);

/**
 * An object that turns into a stream at its first use, since loading streams takes longer than
 * starting bun. A getter will not do: defining one makes bun build the stream that it replaces.
 * @param {number} fd
 * @returns {any}
 */
function lazyOutput(fd) {
  const real = () => load('./output.js')(stream, fd);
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
  const command = [process.execPath, ...process.execArgv, ''].join('\0');
  if (addon.exports.staysIdle()) load('./rehearsal.ts');
  const [[directory, ...words], variables] = addon.exports.enterBun(command);
  process.chdir(directory);
  file = bun.main = words[0];
  argv.splice(1, 1, ...words);
  for (const variable of variables) {
    const at = variable.indexOf('=');
    env[variable.slice(0, at)] = variable.slice(at + 1);
  }
}

if (process.env.SNIP_CHECKER === '1') load('/snip/lib/node/checker.js');
if (file.startsWith('/snip/code/') && addon.exports.mayImport(file)) load('./neighbours.js')(file);
