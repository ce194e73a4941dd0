// The calls of a node or bun session: what each owns, and how it ends. Runs confined.
// A snippet's declarations replace globals, so this file takes what it needs beforehand.
'use strict';

const { AsyncLocalStorage } = require('node:async_hooks');
const { Buffer } = require('node:buffer');
const childProcess = require('node:child_process');
const fs = require('node:fs');
const process = require('node:process');
const { Writable } = require('node:stream');
const timers = require('node:timers');
const timerPromises = require('node:timers/promises');

const { Map, Number, Promise, Reflect } = globalThis;
const { setImmediate, clearTimeout } = timers;
const EXIT_INTERRUPTED = 130;
/** Thrown to unwind the code of a call that has ended. */
const ENDED = Symbol('the call has ended');
/** @type {any} */
const addon = { exports: {} };
process.dlopen(addon, '/snip/lib/session/call.node');

/** @type {AsyncLocalStorage<Call>} */
const owners = new AsyncLocalStorage();
/** @type {Call} */
let latest;
/** The call whose code is running, which may have ended long ago. */
const asking = () => owners.getStore() ?? latest;
/** What a stopped call prints while its code unwinds is dropped. */
const isSilenced = () => asking().isStopped && !asking().isAnswered;
let isBackground = false;
let onArrival = () => {};

class Call {
  /** Waits for the next call. */
  constructor() {
    const [[directory, file, source], args, variables] = addon.exports.begin();
    /** @type {string} */
    this.directory = directory;
    /** @type {string} */
    this.file = file;
    /** @type {string} */
    this.source = source;
    /** @type {number | undefined} */
    this.code = undefined;
    /** Its timers no longer fire. */
    this.isStopped = false;
    this.isAnswered = false;
    /** How many of its file operations and commands are under way. */
    this.working = 0;
    this.onRest = () => {};
    /** @type {Set<childProcess.ChildProcess>} Those that are outside the runner's group. */
    this.children = new Set();
    /** @type {fs.ReadStream | undefined} */
    this.stdin = undefined;
    /** @type {Map<string, string | undefined>} */
    this.shadowed = new Map();
    /** @type {Promise<void>} */
    this.ended = new Promise((resolve) => (this.onEnd = resolve));

    process.argv.splice(1, Infinity, file, ...args);
    for (const variable of variables) {
      const name = variable.slice(0, variable.indexOf('='));
      if (!this.shadowed.has(name)) this.shadowed.set(name, process.env[name]);
      process.env[name] = variable.slice(name.length + 1);
    }
    if (!latest && variables.includes('SNIP_BACKGROUND=1')) enterBackground();
    latest = this;
  }

  get isOver() {
    return this.code !== undefined;
  }

  /** @param {number} code */
  end(code) {
    this.code ??= code;
    this.onEnd();
  }

  /** Ends it, and keeps a loop that waits for a timer from carrying on in later calls. */
  stop(code = EXIT_INTERRUPTED) {
    this.isStopped = true;
    if (code === EXIT_INTERRUPTED) this.children.forEach(interruptIfAwaited);
    this.end(code);
  }

  /** @param {1 | -1} change */
  countWork(change) {
    this.working += change;
    if (!this.working) this.onRest();
  }

  /** Resolves once its work is done, and whoever listens to stdin has heard it all. */
  async drained() {
    do await new Promise((resolve) => setImmediate(resolve));
    while (!this.isOver && (await (this.workEnding() || this.stdinClosing())));
  }

  workEnding() {
    return this.working && new Promise((resolve) => (this.onRest = () => resolve(true)));
  }

  stdinClosing() {
    const { stdin } = this;
    const isHeard = stdin?.readableFlowing || stdin?.listenerCount('readable');
    if (!stdin || !isHeard || stdin.closed) return false;
    return new Promise((resolve) => {
      for (const event of ['close', 'pause']) stdin.once(event, () => resolve(true));
    });
  }

  /** In a background session, gives a promise that resolves once the next call has come. */
  answer() {
    this.isAnswered = true;
    this.stdin?.destroy();
    for (const [name, value] of this.shadowed) {
      if (value === undefined) delete process.env[name];
      else process.env[name] = value;
    }
    process.exitCode = 0;
    addon.exports.end(`${this.code}`);
    if (!isBackground) return undefined;
    addon.exports.expect();
    return new Promise((resolve) => (onArrival = () => resolve(undefined)));
  }
}

/**
 * A child whose end is listened for is its call's foreground. Any other is a job.
 * @param {childProcess.ChildProcess} child
 */
function interruptIfAwaited(child) {
  if (!child.pid || !(child.listenerCount('exit') + child.listenerCount('close'))) return;
  try {
    process.kill(-child.pid, 'SIGINT');
  } catch {
    // It has just ended.
  }
}

/** An interrupt reaches the runner's process group, so children are spawned outside it. */
function enterBackground() {
  isBackground = true;
  addon.exports.onArrival(() => onArrival());
  addon.exports.holdFirst();
  /** @type {any} */
  const { prototype } = childProcess.ChildProcess;
  prototype.spawn = new Proxy(prototype.spawn, {
    apply(spawn, child, [options]) {
      const call = asking();
      const { emit } = child;
      // bun would run its listeners for whichever call is the latest.
      child.emit = (/** @type {unknown[]} */ ...args) => {
        if (args[0] === 'close') call.children.delete(child);
        return owners.run(call, () => emit.apply(child, args));
      };
      if (!options.detached) call.children.add(child);
      return spawn.call(child, { ...options, detached: true });
    },
  });
}

/**
 * It keeps no state, so a snippet that is stopped halfway through a write leaves it sound.
 * @param {number} fd
 */
function output(fd) {
  /** @type {(data: any, encoding?: any, done?: any) => boolean} */
  const write = (data, encoding, done) => {
    if (typeof encoding === 'function') return write(data, undefined, encoding);
    const bytes = typeof data === 'string' ? Buffer.from(data, encoding) : data;
    if (!isSilenced()) fs.writeFileSync(fd, bytes);
    if (done) process.nextTick(done);
    return true;
  };
  /** @type {(...args: any[]) => Writable} */
  const end = (...args) => {
    const done = typeof args.at(-1) === 'function' ? args.pop() : undefined;
    write(args[0] ?? '', args[1], done);
    process.nextTick(() => stream.emit('finish'));
    return stream;
  };
  const stream = new Writable({ autoDestroy: false });
  return Object.assign(stream, { fd, write, end, _isStdio: true });
}

/**
 * @param {any} holder
 * @param {string} name of a function that calls back later
 * @param {(error: unknown) => void} onError
 */
function guardTimer(holder, name, onError) {
  holder[name] = new Proxy(holder[name], {
    apply(start, _, [callback, ...rest]) {
      const call = asking();
      if (typeof callback !== 'function') return start(callback, ...rest);
      /** @type {(this: any, ...args: unknown[]) => void} */
      function fire(...args) {
        try {
          if (!call.isStopped) callback.apply(this, args);
          else if (name === 'setInterval') clearTimeout(this);
        } catch (error) {
          onError(error);
        }
      }
      if (name !== 'setImmediate') return start(fire, ...rest);
      // node's queue of these does not recover from one that is unwound.
      const immediate = start(() => process.nextTick(() => fire.apply(immediate, rest)));
      return immediate;
    },
  });
}

/**
 * @param {any} holder
 * @param {string} name of a function whose promise resolves later
 */
function guardSleep(holder, name) {
  const sleep = holder[name];
  holder[name] = async (/** @type {unknown[]} */ ...args) => {
    const call = asking();
    const value = await sleep(...args);
    return call.isStopped ? new Promise(() => {}) : value;
  };
}

/**
 * Makes a call wait for this work even if it does not await it, so that it has its output.
 * @param {any} holder
 * @param {string} name of a function that calls back once, or gives a promise
 */
function awaitWork(holder, name) {
  holder[name] = new Proxy(holder[name], {
    apply(start, self, args) {
      const call = asking();
      const end = () => call.countWork(-1);
      const callback = args.at(-1);
      const callsBack = typeof callback === 'function';
      if (callsBack) {
        args[args.length - 1] = (/** @type {unknown[]} */ ...results) => {
          end();
          callback(...results);
        };
      }
      /** @type {any} */
      const result = Reflect.apply(start, self, args);
      if (!callsBack && !(result instanceof Promise)) return result;
      call.countWork(1);
      return callsBack ? result : result.finally(end);
    },
  });
}

/** @param {(error: unknown) => string} describe */
function install(describe) {
  const stderr = output(2);
  /** @param {unknown} error */
  function fail(error) {
    const call = asking();
    if (error === ENDED || call.isStopped) return;
    // Only the first failure of a call is shown, but each of what it has left running.
    if (call.code && !call.isAnswered) return;
    try {
      stderr.write(`${describe(error)}\n`);
    } finally {
      call.end(1);
    }
  }

  /** @type {any} */
  const keptOpen = { read: fs.read, close: (/** @type {any[]} */ ...args) => args[1]() };
  const stdin = () => (latest.stdin ??= fs.createReadStream('', { fd: 0, fs: keptOpen }));
  Object.defineProperty(process, 'stdin', { get: stdin, configurable: true });
  Object.defineProperty(process, 'stdout', { value: output(1), configurable: true });
  Object.defineProperty(process, 'stderr', { value: stderr, configurable: true });
  process.exit = (code) => {
    asking().stop(Number(code ?? process.exitCode ?? 0));
    throw ENDED;
  };
  for (const name of ['setTimeout', 'setInterval', 'setImmediate']) {
    guardTimer(globalThis, name, fail);
    guardTimer(timers, name, fail);
  }
  guardSleep(timerPromises, 'setTimeout');
  guardSleep(timerPromises, 'setImmediate');
  for (const holder of [fs, fs.promises])
    for (const name of Object.keys(holder))
      if (Reflect.get(fs, `${name}Sync`)) awaitWork(holder, name);
  awaitWork(childProcess, 'exec');
  awaitWork(childProcess, 'execFile');
  process.on('uncaughtException', fail).on('unhandledRejection', fail);
  return fail;
}

module.exports = {
  Call,
  addon: addon.exports,
  guardSleep,
  install,
  isSilenced,
  latest: () => latest,
  owners,
};
