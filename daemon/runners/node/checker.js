// Keeps a checker's own crash from ending with 1, which would blame the program. For node and bun.
// Runs confined.
'use strict';

const EXIT_CHECKER_FAILED = 3;

/** @param {any} error */
function end(error) {
  console.error(error);
  process.exit(error?.name === 'AssertionError' ? 1 : EXIT_CHECKER_FAILED);
}

// A checker that listens for one of these itself gives its own verdict.
for (const event of ['uncaughtException', 'unhandledRejection']) {
  process.on(event, (error) => {
    if (process.listenerCount(event) > 1) return;
    if (process.listenerCount('uncaughtException') > 1) throw error;
    end(error);
  });
}

// Before node 20, `process.exit('text')` exits with 0, which would accept.
process.on('exit', (code) => {
  if (Number.isNaN(Number(code))) process.exitCode = EXIT_CHECKER_FAILED;
});
