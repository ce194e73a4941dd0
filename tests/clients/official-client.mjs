// Drives `snipctl mcp` with one of MCP's own clients, and prints what that client made of it.
// Arguments: the folder of node_modules, sdk, client or stateless, and snipctl.
import { createRequire } from "node:module";
import process from "node:process";

const [modules, kind, snipctl] = process.argv.slice(2);
const load = createRequire(`${modules}/`);
const [main, stdio] =
  kind === "sdk"
    ? ["sdk/client/index.js", "sdk/client/stdio.js"]
    : ["client", "client/stdio"];
const { Client } = load(`@modelcontextprotocol/${main}`);
const { StdioClientTransport } = load(`@modelcontextprotocol/${stdio}`);

const options = kind === "stateless" ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {};
const client = new Client({ name: "test", version: "1" }, options);
const errors = [];
client.onerror = (error) => errors.push(String(error));
const env = { SNIP_SOCKET: process.env.SNIP_SOCKET };
await client.connect(new StdioClientTransport({ command: snipctl, args: ["mcp"], env }));

function call(language, code, settings) {
  const params = { name: "repl", arguments: { language, code } };
  return kind === "sdk"
    ? client.callTool(params, undefined, settings)
    : client.callTool(params, settings);
}

// Listing first makes the client check each result against the output schema.
const { tools } = await client.listTools();
const abort = new AbortController();
const endless = call("shell", "sleep 3000", { signal: abort.signal }).catch(() => "cancelled");
const [ok, failed, refused, plot] = await Promise.all([
  call("python", "print(6 * 7)"),
  call("python", "print('before'); 1 / 0"),
  call("cobol", "DISPLAY 42"),
  call("python", process.env.PLOT),
]);
abort.abort();
const seen = {
  revision: client.getNegotiatedProtocolVersion?.(),
  server: client.getServerVersion(),
  endless: await endless,
  after: await call("lua", "print(1)"),
};
await client.close();
process.stdout.write(JSON.stringify({ ...seen, tools, ok, failed, refused, plot, errors }));
