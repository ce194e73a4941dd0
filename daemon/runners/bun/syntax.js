// syntax.js FILE: fails if bun cannot parse FILE. Runs confined.
'use strict';

/** @type {any} */
const bun = Reflect.get(globalThis, 'Bun');
const source = require('node:fs').readFileSync(process.argv[2], 'utf8');

// Transpiling it would run its macros.
new bun.Transpiler({ loader: 'ts', target: 'bun' }).scanImports(source.replace(/^\uFEFF?#!/, '//'));
