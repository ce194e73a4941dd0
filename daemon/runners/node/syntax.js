// syntax.js FILE: fails if FILE is neither a script nor a module. Runs confined.
'use strict';

const { spawnSync } = require('node:child_process');
const { readFileSync } = require('node:fs');

const input = readFileSync(process.argv[2]);
/** @param {string} type */
const check = (type) => spawnSync(process.execPath, ['--check', `--input-type=${type}`], { input });

let checked = check('commonjs');
if (checked.status !== 0 && /import|await|export/.test(input.toString())) checked = check('module');
if (checked.status !== 0) {
  const complaint = String(checked.error ?? checked.stderr);
  console.error(complaint.replace('[stdin]', process.argv[2]).replace(/\n +at [^]*/, ''));
  process.exitCode = 1;
}
