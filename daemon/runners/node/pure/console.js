// The `console` of a pure snippet. Compiled inside its context.
'use strict';

/**
 * @param {typeof import('./inspect.js')} format
 * @param {(fd: number, text: string) => void} write
 */
module.exports = function makeConsole(format, write) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  /** @type {Map<string, number>} */
  const starts = new Map();
  let indent = '';

  /** @param {number} fd */
  function printer(fd) {
    return (/** @type {unknown[]} */ ...values) => {
      const text = format(values);
      write(fd, `${indent ? text.replace(/^/gm, indent) : text}\n`);
    };
  }
  const [log, error] = [printer(1), printer(2)];

  /** @param {unknown[]} labels */
  function group(...labels) {
    if (labels.length) log(...labels);
    indent += '  ';
  }

  function timeLog(label = 'default', /** @type {unknown[]} */ ...values) {
    const start = starts.get(label);
    if (start === undefined) error(`Warning: No such label '${label}'`);
    else log('%s: %dms', label, Date.now() - start, ...values);
  }

  return {
    log,
    info: log,
    debug: log,
    dir: (/** @type {unknown} */ value) => log('%O', value),
    table: (/** @type {unknown} */ rows) => log(rows),
    error,
    warn: error,
    trace: error,
    assert(/** @type {unknown} */ holds, /** @type {unknown[]} */ ...values) {
      if (!holds) error(values.length ? `Assertion failed: ${format(values)}` : 'Assertion failed');
    },
    group,
    groupCollapsed: group,
    groupEnd() {
      indent = indent.slice(2);
    },
    count(label = 'default') {
      counts.set(label, (counts.get(label) ?? 0) + 1);
      log('%s: %d', label, counts.get(label));
    },
    countReset(label = 'default') {
      counts.delete(label);
    },
    time(label = 'default') {
      starts.set(label, Date.now());
    },
    timeLog,
    timeEnd(label = 'default') {
      timeLog(label);
      starts.delete(label);
    },
    clear() {},
  };
};
