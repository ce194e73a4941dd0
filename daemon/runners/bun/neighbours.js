// Lets a snippet in bun import from the working directory. Runs confined.
'use strict';

// Loading this takes a third of bun's start.
const fs = require('node:fs');

/**
 * bun looks for an import beside the importing file, and asks a plugin only about names that have
 * an extension. So the working directory's entries are linked beside the snippet.
 * @param {string} file
 * @param {string} directory
 */
function linkNeighbours(file, directory) {
  for (const name of fs.readdirSync(directory)) {
    // A namesake of the snippet gets the ending that bun tries first.
    const link = `/snip/code/${name}` === file ? `${file}x` : `/snip/code/${name}`;
    if (!fs.lstatSync(link, { throwIfNoEntry: false }))
      fs.symlinkSync(`${directory}/${name}`, link);
  }
}

/**
 * This also finds a module that the snippet has only just written.
 * @param {string} file
 * @param {string} directory
 * @param {any} build
 */
function resolveFiles(file, directory, build) {
  build.onResolve(
    { filter: /^\.\.?\// },
    (/** @type {{path: string, importer: string}} */ request) => {
      const path = `${directory}/${request.path}`;
      const isThere =
        request.importer === file && fs.statSync(path, { throwIfNoEntry: false })?.isFile();
      return isThere ? { path: fs.realpathSync(path) } : undefined;
    },
  );
}

/** @param {string} file the snippet */
module.exports = function findNeighbours(file) {
  const directory = process.cwd();
  linkNeighbours(file, directory);
  Reflect.get(globalThis, 'Bun').plugin({
    setup: (/** @type {any} */ build) => resolveFiles(file, directory, build),
  });
};
