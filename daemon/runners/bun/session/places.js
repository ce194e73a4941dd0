// Finds the place in a TypeScript snippet that a place in its JavaScript came from. Runs confined.
// bun's transpiler gives no source map, but it keeps words in order, so those are lined up.
'use strict';

/** @typedef {{word: string, line: number, column: number}} Word */

const { Math, Number, String } = globalThis;
const MAX_PAIRS = 1 << 23;
const MAX_REMEMBERED = 1000;
/** @type {Map<string, {source: string, script: string, pairs?: Word[][]}>} */
const files = new Map();

/** @param {string} text */
function words(text) {
  return text
    .split('\n')
    .flatMap((row, index) =>
      [...row.matchAll(/[\w$]+/g)].map((match) => ({
        word: match[0],
        line: index + 1,
        column: Number(match.index) + 1,
      })),
    );
}

/**
 * Pairs the words of a longest common subsequence.
 * @param {{source: string, script: string}} file
 */
function align({ source, script }) {
  const [ours, theirs] = [words(script), words(source)];
  const width = theirs.length + 1;
  if (ours.length * width > MAX_PAIRS) return [];
  const common = new Uint16Array((ours.length + 1) * width);
  for (let i = ours.length; i--; ) {
    for (let j = theirs.length, at = i * width + j - 1; j--; at--) {
      const skipping = Math.max(common[at + 1], common[at + width]);
      common[at] = ours[i].word === theirs[j].word ? common[at + width + 1] + 1 : skipping;
    }
  }
  const pairs = [];
  for (let i = 0, j = 0; i < ours.length && j < theirs.length; ) {
    if (ours[i].word === theirs[j].word) pairs.push([ours[i++], theirs[j++]]);
    else if (common[i * width + j + 1] >= common[(i + 1) * width + j]) j++;
    else i++;
  }
  return pairs;
}

/** @type {(file: string, source: string, script: string) => void} */
exports.remember = (file, source, script) => {
  files.set(file, { source, script });
  if (files.size > MAX_REMEMBERED) files.delete(String(files.keys().next().value));
};

/** @param {string} stack in which a place that cannot be found is left as just its file */
exports.translate = (stack) =>
  stack.replace(/(\/snip\/code\/[^\s:]+):(\d+)(?::(\d+))?/g, (_, name, line, column) => {
    const file = files.get(name);
    const pairs = file ? (file.pairs ??= align(file)) : [];
    const row = pairs.filter(([ours]) => ours.line === Number(line));
    const pair = row.findLast(([ours]) => ours.column <= Number(column)) ?? row[0];
    return pair ? `${name}:${pair[1].line}:${pair[1].column}` : name;
  });
