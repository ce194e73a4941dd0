// Preloaded into bun and its forks. In the parked process it waits for one snippet, which bun then
// runs as its entry point. Runs confined.
'use strict';

const fs = require('node:fs');

const ENTRY = `${__dirname}/entry.ts`;
const SNIPPETS = '/snip/code/';
/** @type {any} */
const bun = Reflect.get(globalThis, 'Bun');

/**
 * bun looks for an import beside the importing file, and asks a plugin only about names that have
 * an extension. So the working directory's entries are linked beside the snippet.
 * @param {string} file
 */
function linkNeighbours(file) {
  const names = fs.readdirSync('.');
  if (names.length === 0 || !/\b(import|require|from)\b/.test(fs.readFileSync(file, 'utf8'))) return;
  for (const name of names) {
    // A namesake of the snippet gets the ending that bun tries first.
    const link = SNIPPETS + name === file ? `${file}x` : SNIPPETS + name;
    if (!fs.existsSync(link)) fs.symlinkSync(`${process.cwd()}/${name}`, link);
  }
}

let file = bun.main;
let directory = process.cwd();

bun.plugin({
  name: 'snipd',
  setup(/** @type {any} */ build) {
    build.onResolve({ filter: /^\/snip\/lib\/bun\/entry\.ts$/ }, () => ({ path: file }));
    // This also finds a module that the snippet has only just written.
    build.onResolve({ filter: /^\.\.?\// }, (/** @type {{path: string, importer: string}} */ request) => {
      const path = `${directory}/${request.path}`;
      const isThere = request.importer === file && fs.statSync(path, { throwIfNoEntry: false })?.isFile();
      return isThere ? { path: fs.realpathSync(path) } : undefined;
    });
  },
});

if (file === ENTRY) {
  file = bun.main = require('../node/job.js').enter(linkNeighbours);
  directory = process.cwd();
}
