// The job protocol of ../README.md, for node and bun. Runs confined.
'use strict';

const fs = require('node:fs');

const JOB_FD = 3;
const EXIT_CANNOT_RUN = 126;

/** @param {number} size */
function receive(size) {
  const data = Buffer.allocUnsafe(size);
  for (let filled = 0; filled < size; ) {
    const count = fs.readSync(JOB_FD, data, filled, size - filled, null);
    if (count === 0) process.exit(EXIT_CANNOT_RUN);
    filled += count;
  }
  return data.toString();
}

/**
 * Says that the runner is ready, and waits.
 * @returns {Record<string, string[]>} the job's fields, by their tags
 */
function wait() {
  fs.writeSync(JOB_FD, 'R');
  /** @type {Record<string, string[]>} */
  const job = { A: [], E: [] };
  for (const field of receive(parseInt(receive(8), 16)).split('\0')) {
    (job[field.charAt(0)] ??= []).push(field.slice(1));
  }
  return job;
}

/**
 * @param {Record<string, string[]>} job
 * @returns {Record<string, string>}
 */
function variables(job) {
  const values = Object.create(null);
  for (const assignment of job.E) {
    const at = assignment.indexOf('=');
    values[assignment.slice(0, at)] = assignment.slice(at + 1);
  }
  return values;
}

/**
 * Waits for a job and applies it. If the request sets a variable, which the runtime may have read
 * when it started, the runtime is started again on the snippet.
 * @param {(file: string) => void} [prepare] called in the working directory, before any restart
 * @returns {string} the snippet's file
 */
function enter(prepare) {
  const job = wait();
  const [file] = job.F;
  fs.closeSync(JOB_FD);
  process.chdir(job.C[0]);
  prepare?.(file);

  const values = variables(job);
  for (const name in values) {
    if (!name.startsWith('SNIP_') && process.env[name] !== values[name]) {
      const command = [process.execPath, ...process.execArgv, file, ...job.A];
      const environment = Object.entries({ ...process.env, ...values });
      const texts = [...command, ...environment.map((pair) => pair.join('='))];
      require('./process.node').execute(command.length, Buffer.from(`${texts.join('\0')}\0`));
    }
    process.env[name] = values[name];
  }
  process.argv.length = 1;
  process.argv.push(file);
  for (const argument of job.A) process.argv.push(argument);
  return file;
}

module.exports = { JOB_FD, enter, variables, wait };
