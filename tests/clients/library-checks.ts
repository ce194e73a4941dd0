// Checks of the installed TypeScript package. The argument names one.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { once } from "node:events";
import process from "node:process";

import { Client, Refused, SnipError } from "snipd";

const snip = new Client();
const BYTES = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
const refused = (code: string) => (error: unknown) =>
  error instanceof Refused && error.code === code;

/** Lets the test act, and waits until it has. */
async function pause(): Promise<void> {
  console.log("paused");
  await once(process.stdin.resume(), "data");
  process.stdin.pause();
}

const checks: Record<string, () => Promise<void>> = {
  async bytes() {
    const large = Buffer.concat(Array<Buffer>(9000).fill(BYTES));
    const files = { "a/in": large, text: "é" };
    const code = "cat; cat a/in text >out; yes 😀 | head -n 99999 >&2";
    const result = await snip.run("shell", code, { stdin: BYTES, files, fetch: ["out"] });

    assert(BYTES.equals(result.stdout_bytes));
    assert(Buffer.concat([large, Buffer.from("é")]).equals(result.files["out"]));
    assert.equal(result.stderr, "😀\n".repeat(99999));
    assert.equal((await snip.run("shell", "cat", { stdin: "" })).stdout, "");
  },

  async values() {
    const code = "emit({1 << 62, -(1 << 62), 1234567890123456, input, 0.1234567890123456})";
    const text = '\\" 12345678901234567890';
    const { value } = await snip.run("lua", code, { tier: "pure", input: text });
    const { tables } = await snip.run("sql", "select 9007199254740993 as n;", { format: "json" });
    const { images } = await snip.run("python", process.env.PLOT ?? "");

    assert.deepEqual(value, [2n ** 62n, -(2n ** 62n), 1234567890123456, text, 0.1234567890123456]);
    assert.deepEqual(tables, [{ columns: ["n"], rows: [[9007199254740993n]] }]);
    assert.equal(Buffer.from(images[0].data).toString("latin1", 1, 4), "PNG");
    assert.equal((await snip.info()).protocol, 1);
  },

  async cases() {
    const cases = [{ stdin: BYTES, expected: BYTES }, { stdin: "any" }, { stdin: "a", expected: "" }];
    const options = { cases: [...cases, {}], compare: "exact", stop_on_failure: true } as const;
    const run = snip.stream("shell", "cat", options);
    const heard = [];
    for await (const { index, verdict } of run.verdicts()) heard[index] = verdict;
    const { passed, cases: [first, , wrong, skipped] = [] } = await run.result();

    assert.deepEqual(heard, ["accepted", "accepted", "wrong_answer"]);
    assert(passed === 2 && first.verdict === "accepted" && BYTES.equals(first.stdout_bytes));
    assert.deepEqual(wrong.difference, { line: 1, expected: null, got: "a" });
    assert.deepEqual(skipped, { verdict: "skipped" });
    for await (const piece of snip.stream("shell", "cat", { cases })) assert.fail(piece.stream);

    const checker = { language: "shell", code: "cat key; exit 9", files: { key: BYTES } };
    const checked = await snip.run("shell", "cat", { cases: [{}], checker });
    assert.equal(checked.fault, "checker");
    assert.deepEqual(checked.cases?.[0].checker?.stdout_bytes, BYTES);
  },

  async compiling() {
    const broken = await snip.run("c", "int main(void) { return absent; }");
    const run = () => snip.run("c", "int main(void) { return 7; }", { compile_timeout_ms: 50000 });
    const again = await run().then(run);

    assert.equal(broken.status, "compile_error");
    assert(Buffer.from(broken.compile?.stderr_bytes ?? []).includes("absent"));
    assert.deepEqual([again.exit_code, again.compile?.cached], [7, true]);
    assert((await snip.info()).languages.find(({ name }) => name === "c")?.compiled);
  },

  async sessions() {
    assert.equal((await snip.run("python", "x = 41", { session: "s" })).session_state, "new");
    const again = await snip.run("python", "x + 1", { session: "s" });

    assert.deepEqual([again.stdout, again.session_state], ["42\n", "kept"]);
    assert.deepEqual((await snip.sessions()).map(({ name }) => name), ["s"]);
    assert.deepEqual([await snip.closeSession("s"), await snip.closeSession("s")], [true, false]);
  },

  async checkpoints() {
    const session = "s";
    const [job, workspace] = process.argv.slice(3);
    const opening = { background: true, memory_mb: 64, tier: "workspace-write", workspace };
    await snip.run("python", job, { session, checkpoint: "one", ...opening });
    await pause();
    const hog = "x += 2; y = b'y' * (99 << 20); x";
    const undone = await snip.run("python", hog, { session, recover: true });
    const grown = await snip.run("python", hog, { session, memory_mb: 256 });
    const restored = await snip.run("python", "x", { session, restore: "one" });

    assert.deepEqual([undone.status, undone.session_state], ["memory_limit", "rolled_back"]);
    assert(undone.earlier?.stdout.endsWith("\n20000\n"));
    assert((undone.earlier?.truncated?.stdout ?? 0) > 65536);
    assert.deepEqual([grown.stdout, restored.stdout], ["3\n", "1\n"]);
    assert.deepEqual((await snip.sessions())[0].checkpoints, ["one"]);
  },

  async refusals() {
    const bystander = snip.run("shell", "sleep 0.3; echo fine");
    const input: unknown = JSON.parse("[".repeat(128) + "]".repeat(128));

    await assert.rejects(snip.run("cobol", ""), refused("unknown_language"));
    await assert.rejects(snip.stream("cobol", "").result(), refused("unknown_language"));
    // @ts-expect-error: there is no such option
    await assert.rejects(snip.run("lua", "", { timeout: 5 }), refused("bad_request"));
    await assert.rejects(snip.run("lua", "", { tier: "pure", input }), refused("bad_request"));
    const stdin = Buffer.alloc(49 << 20);
    await assert.rejects(snip.run("lua", "", { stdin }), refused("too_large"));
    assert.equal((await bystander).stdout, "fine\n");
  },

  async concurrency() {
    const abort = new AbortController();
    const endless = snip.run("shell", "sleep 3000", { signal: abort.signal });
    const inputs = Array.from({ length: 40 }, (_, n) => String(n).repeat(99999));
    const results = await Promise.all(inputs.map((stdin) => snip.run("shell", "cat", { stdin })));

    assert(results.every(({ stdout }, n) => stdout === inputs[n]));
    await pause();
    abort.abort();
    assert.equal((await endless).status, "cancelled");
    await assert.rejects(snip.run("lua", "", { signal: abort.signal }), { name: "AbortError" });
  },

  async streams() {
    const sent = Buffer.concat(Array<Buffer>(20000).fill(BYTES));
    const echo = snip.stream("shell", "cat", { stdin_open: true });
    const feeding = echo.write(sent).then(() => echo.end());
    const pieces = [];
    for await (const { data } of echo) pieces.push(data);
    await feeding;
    assert(Buffer.concat(pieces).equals(sent));
    assert.equal((await echo.result()).status, "ok");

    // Were this run not ended by leaving the loop, the process would not exit.
    const left = snip.stream("shell", "echo early >&2; sleep 3000");
    for await (const { stream } of left) {
      assert.equal(stream, "stderr");
      break;
    }
    await assert.rejects(left.result(), /left before its result/);
  },

  async reconnects() {
    const lost = assert.rejects(snip.run("shell", "sleep 3000"), SnipError);
    await pause();
    await lost;
    // The old connection may take a moment to end.
    while (!/Disconnected.*systemctl start/.test(await snip.run("lua", "").then(String, String)));
    await pause();
    assert.equal((await snip.run("lua", "print(1)")).stdout, "1\n");
  },

  async fault() {
    const { fault, cpu_wait_ms: waited } = await snip.run("lua", "");

    assert.deepEqual([fault, waited], ["overload", 7.5]);
  },

  async outsider() {
    const told = process.versions.bun ? /no access to snipd/ : refused("forbidden");
    for (const size of [0, 1 << 20, 0, 1 << 20, 0, 0]) {
      await assert.rejects(snip.run("lua", "", { stdin: "x".repeat(size) }), told);
    }
  },
};

await checks[process.argv[2]]();
console.log("passed");
