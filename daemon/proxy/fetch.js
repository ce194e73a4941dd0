// Preloaded into node in the network tier. Where node cannot do so itself, it sends fetch() through
// the proxy that the environment names. Runs confined.
'use strict';

const DISPATCHER = Symbol.for('undici.globalDispatcher.1');

/** @typedef {import('node:net').Socket} Socket */

/**
 * @param {string} host an IPv6 address has no brackets
 * @param {number} port
 * @param {string | undefined} proxy
 * @returns {Promise<Socket>}
 */
function open(host, port, proxy) {
  const isExempt = process.env.no_proxy?.split(',').some((name) => name.trim() === host);
  const path = host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
  return new Promise((resolve, reject) => {
    if (!proxy || isExempt) {
      /** @type {Socket} */
      const direct = require('node:net').connect(port, host, () => resolve(direct));
      direct.on('error', reject);
      return;
    }
    require('node:http')
      .request(proxy, { method: 'CONNECT', path, agent: false })
      .on('error', reject)
      .on('connect', ({ statusCode, statusMessage }, socket) => {
        if (statusCode === 200) return resolve(socket);
        socket.destroy();
        reject(new Error(`${statusCode} ${statusMessage}`));
      })
      .end();
  });
}

/**
 * @param {{hostname: string, port: string, protocol: string}} origin
 * @returns {Promise<Socket>}
 */
async function connect({ hostname, port, protocol }) {
  if (protocol !== 'https:') return open(hostname, Number(port || 80), process.env.http_proxy);
  const socket = await open(hostname, Number(port || 443), process.env.https_proxy);
  const servername = require('node:net').isIP(hostname) ? undefined : hostname;
  const secure = require('node:tls').connect({ socket, host: hostname, servername });
  await require('node:events').once(secure, 'secureConnect');
  return secure;
}

function useProxy() {
  // This loads the library behind fetch(), whose agent class has no public name.
  new Headers();
  const Agent = Reflect.get(globalThis, DISPATCHER).constructor;
  // A proxy agent or a mock that the program has installed stays.
  if (Agent.name !== 'Agent') return;
  const agent = new Agent({ connect: require('node:util').callbackify(connect) });
  Reflect.set(globalThis, DISPATCHER, agent);
}

// Loading that library takes as long as starting node, so it waits for the first call.
function wrapFetch() {
  const plainFetch = globalThis.fetch;
  let isReady = false;
  globalThis.fetch = function fetch(input, options) {
    if (!isReady) useProxy();
    isReady = true;
    return plainFetch(input, options);
  };
}

// NODE_USE_ENV_PROXY would not do: node 18 and 20 ignore it, and 22 warns of it at every start.
if (!process.versions.bun && 'fetch' in globalThis)
  (Reflect.get(require('node:http'), 'setGlobalProxyFromEnv') ?? wrapFetch)();
