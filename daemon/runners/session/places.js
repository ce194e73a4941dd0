// Finds the place in a TypeScript snippet that a place in its JavaScript came from. bun's transpiler
// gives no source map, but it keeps words in order, so the two are lined up by those. Runs confined.
'use strict';

const MAX_PAIRS = 1 << 23;
const MAX_REMEMBERED = 1000;
/** @type {Map<string, {source: string, script: string}>} */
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
 * Follows a longest common subsequence of the words, as far as the given place.
 * @param {{source: string, script: string}} file
 * @param {number} line
 * @param {number} column
 */
function locate({ source, script }, line, column) {
  const [ours, theirs] = [words(script), words(source)];
  const width = theirs.length + 1;
  if (ours.length * width > MAX_PAIRS) return '';
  const common = new Uint16Array((ours.length + 1) * width);
  for (let i = ours.length; i--; ) {
    for (let j = theirs.length, at = i * width + j - 1; j--; at--) {
      const skipping = Math.max(common[at + 1], common[at + width]);
      common[at] = ours[i].word === theirs[j].word ? common[at + width + 1] + 1 : skipping;
    }
  }
  let place = '';
  for (let i = 0, j = 0; i < ours.length && j < theirs.length && ours[i].line <= line; ) {
    const at = i * width + j;
    if (ours[i].word !== theirs[j].word) {
      if (common[at + 1] >= common[at + width]) j++;
      else i++;
      continue;
    }
    if (ours[i].line === line && (!place || ours[i].column <= column))
      place = `:${theirs[j].line}:${theirs[j].column}`;
    [i, j] = [i + 1, j + 1];
  }
  return place;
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
    return name + (file ? locate(file, Number(line), Number(column ?? 1)) : '');
  });
