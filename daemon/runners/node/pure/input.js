// Reads a pure snippet's `input`. Compiled inside its context.
//
// From node 24 on, JSON.parse may compare a key's undecoded text with an earlier key, and so take
// "\n" for one that holds a backslash. No text matches a key that begins with NUL, so such keys
// carry one while they are parsed.
'use strict';

const STRING = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?/g;

/** @type {(name: string, value: any) => unknown} */
function unmark(_, value) {
  if (!value || typeof value !== 'object' || Array.isArray(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key[0] === '\0' ? key.slice(1) : key, item]),
  );
}

/** @param {string} text */
module.exports = function parse(text) {
  if (!/\\\\|\\u005c/i.test(text)) return JSON.parse(text);
  const marked = text.replace(STRING, (whole, string, colon) => {
    const key = colon && string.includes('\\') ? JSON.parse(string) : '';
    return key.includes('\\') || key[0] === '\0' ? `"\\u0000${whole.slice(1)}` : whole;
  });
  return marked.length === text.length ? JSON.parse(text) : JSON.parse(marked, unmark);
};
