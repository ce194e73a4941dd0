// Formats the arguments of console.log much as node does, on one line. Compiled inside the
// snippet's context: node's own formatter would hand its objects to the snippet's getters.
'use strict';

const MAX_DEPTH = 6;

/**
 * @param {any} value
 * @param {object[]} open the objects that hold it
 * @returns {string}
 */
function inspect(value, open) {
  if (typeof value === 'string')
    return `'${JSON.stringify(value).slice(1, -1).replaceAll('\\"', '"')}'`;
  if (typeof value === 'bigint') return `${value}n`;
  if (typeof value === 'function')
    return value.name ? `[Function: ${value.name}]` : '[Function (anonymous)]';
  if (typeof value !== 'object' || value === null)
    return Object.is(value, -0) ? '-0' : String(value);
  if (value instanceof Error || value instanceof RegExp) return String(value);
  if (value instanceof Date) return value.toJSON() ?? 'Invalid Date';
  if (open.includes(value)) return '[Circular]';
  const kind = value.constructor?.name ?? 'Object';
  if (open.length === MAX_DEPTH) return `[${kind}]`;

  const inner = (/** @type {unknown} */ item) => inspect(item, [...open, value]);
  const list = (/** @type {string[]} */ items) => (items.length ? ` ${items.join(', ')} ` : '');
  if (Array.isArray(value)) return `[${list(Array.from(value, inner))}]`;
  if (value instanceof Set) return `${kind}(${value.size}) {${list(Array.from(value, inner))}}`;
  if (value instanceof Map) {
    return `${kind}(${value.size}) {${list(Array.from(value, (pair) => pair.map(inner).join(' => ')))}}`;
  }
  if (ArrayBuffer.isView(value) && 'length' in value) {
    return `${kind}(${value.length}) [${list(Array.from(/** @type {any} */ (value), inner))}]`;
  }
  const members = Object.keys(value).map(
    (key) => `${/^[a-z_]\w*$/i.test(key) ? key : inner(key)}: ${inner(value[key])}`,
  );
  return `${kind === 'Object' ? '' : `${kind} `}{${list(members)}}`;
}

/** @param {any} value */
const plain = (value) => (typeof value === 'string' ? value : inspect(value, []));

/** @type {Record<string, (value: any) => string>} */
const DIRECTIVES = {
  '%s': plain,
  '%d': (value) => plain(typeof value === 'bigint' ? value : Number(value)),
  '%i': (value) => plain(parseInt(value, 10)),
  '%f': (value) => plain(parseFloat(value)),
  '%j': (value) => JSON.stringify(value),
  '%o': (value) => inspect(value, []),
  '%O': (value) => inspect(value, []),
};

/**
 * @param {unknown[]} values
 * @returns {string}
 */
module.exports = function format(values) {
  const [pattern] = values;
  if (typeof pattern === 'string' && values.length > 1 && pattern.includes('%')) {
    values[0] = pattern.replace(/%[%sdifjoO]/g, (directive) => {
      if (directive === '%%') return '%';
      return values.length > 1 ? DIRECTIVES[directive](values.splice(1, 1)[0]) : directive;
    });
  }
  return values.map(plain).join(' ');
};
