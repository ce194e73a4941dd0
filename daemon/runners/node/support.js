// Checks for the private parts of node or bun that a runner leans on. Runs confined.
'use strict';

const EXIT_CANNOT_RUN = 126;

/**
 * Ends the runner, naming the runtime's version, if a probe gives nothing or throws.
 * @param {Record<string, () => unknown>} probes by the name of the part that each looks for
 */
module.exports = function requireParts(probes) {
  for (const [name, probe] of Object.entries(probes)) {
    let cause = '';
    try {
      if (probe()) continue;
    } catch (/** @type {any} */ error) {
      cause = ` (${error.code ?? error.message})`;
    }
    const { node, bun } = process.versions;
    const runtime = bun ? `bun ${bun}` : `node ${node}`;
    require('node:fs').writeSync(2, `${runtime} is not supported: it lacks ${name}${cause}\n`);
    process.exit(EXIT_CANNOT_RUN);
  }
};
