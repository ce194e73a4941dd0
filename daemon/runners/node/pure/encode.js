// What emit() makes of a value: JSON.stringify's text, except that -0 keeps its sign, and that a
// value past a limit is refused early. Compiled inside the snippet's context.
'use strict';

const MAX_DEPTH = 50;
// Taken now, since a snippet may replace them.
const { stringify } = JSON;
const { is, keys } = Object;
const { isArray } = Array;

/**
 * Throws a string that names the cause.
 * @param {unknown} root
 * @param {number} maxBytes
 * @returns {string}
 */
module.exports = function encode(root, maxBytes) {
  /** @type {object[]} */
  const open = [];
  let size = 0;

  /** @param {string} text */
  function counted(text) {
    size += text.length;
    for (let i = 0; i < text.length && size <= maxBytes; i++) {
      const unit = text.charCodeAt(i);
      // Each half of a surrogate pair stands for two bytes of UTF-8.
      if (unit >= 0x80) size += unit < 0x800 || (unit >= 0xd800 && unit < 0xe000) ? 1 : 2;
    }
    if (size > maxBytes) throw `the value is too large: over ${maxBytes} bytes of JSON`;
    return text;
  }

  /** @param {any} object */
  function members(object) {
    let text = '';
    if (isArray(object)) {
      for (let i = 0; i < object.length; i++) {
        text += (i ? counted(',') : '') + (write(object[i], `${i}`) ?? counted('null'));
      }
      return counted('[') + text + counted(']');
    }
    for (const key of keys(object)) {
      const member = write(object[key], key);
      if (member !== undefined) text += counted(`${text && ','}${stringify(key)}:`) + member;
    }
    return counted('{') + text + counted('}');
  }

  /**
   * @param {any} value
   * @param {string} key
   * @returns {string | undefined} nothing for what JSON leaves out
   */
  function write(value, key) {
    if (typeof value?.toJSON === 'function') value = value.toJSON(key);
    if (
      value instanceof Number ||
      value instanceof String ||
      value instanceof Boolean ||
      value instanceof BigInt
    ) {
      value = value.valueOf();
    }
    if (typeof value === 'bigint') throw 'a BigInt is not JSON: convert it to a number or a string';
    if (value === undefined || typeof value === 'function' || typeof value === 'symbol')
      return undefined;
    if (typeof value !== 'object' || value === null)
      return counted(is(value, -0) ? '-0.0' : stringify(value));

    if (open.includes(value)) throw 'the value is cyclic';
    if (open.push(value) > MAX_DEPTH) throw `the value is too deep: over ${MAX_DEPTH} levels`;
    const text = members(value);
    open.pop();
    return text;
  }

  const text = write(root, '');
  if (text === undefined)
    throw `${root === undefined ? 'undefined' : `a ${typeof root}`} is not JSON`;
  return text;
};
