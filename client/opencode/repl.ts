// OpenCode tools that run snippets in snipd's sandboxes. Copy this file to .opencode/tools/ in a
// project, or to ~/.config/opencode/tools/.
import { connect } from "node:net";
import { stripVTControlCharacters } from "node:util";

import { tool, type ToolContext, type ToolResult } from "@opencode-ai/plugin";

const SOCKET = process.env.SNIP_SOCKET || "/run/snipd/snipd.sock";
// bun reports a connection that was closed at once, as an outsider's is, like one that failed.
const UNREACHABLE =
  `snipd at ${SOCKET} is not running, or this user has no access to snipd. Ask the user to run ` +
  "'sudo systemctl start snipd.socket', or 'snipctl doctor' to see why, and then try again";
// OpenCode keeps only the head of an output past 50 KiB or 2000 lines, which would lose stderr.
const PART_CHARACTERS = 5000;
const PART_LINES = 400;
// Of each part of the latest calls, repl_output can read this much of the start and of the end.
const KEPT_CHARACTERS = 4 << 20;
const KEPT_CALLS = 16;

interface Tier {
  name: string;
  workspace: string;
  databases: string;
  allow_hosts: string[];
  pure: boolean;
}

interface Info {
  languages: {
    name: string;
    available: boolean;
    sessions: boolean;
    checkpoints?: boolean;
    formats?: string[];
    aliases: string[];
    tiers: string[];
    limits: Record<string, Record<string, number>>;
  }[];
  tiers: Tier[];
  databases: { name: string; engine: string }[];
}

interface Denial {
  kind: string;
  what: string;
  rule: string;
}

interface Result {
  run?: number;
  status: string;
  exit_code: number;
  fault?: string;
  session_state?: string;
  stdout: string;
  stderr: string;
  earlier?: { stdout: string; stderr: string; truncated?: object };
  images?: { mime_type: string; data: string }[];
  denials?: Denial[];
  compile?: { denials?: Denial[] };
  truncated?: object;
  unfetched?: string[];
  value?: unknown;
  tables?: unknown;
}

type Parts = Record<string, string | undefined>;

interface Printed {
  event: string;
  data?: string;
  data_base64?: string;
}

/** The output of recent calls, oldest first. */
const recent: { conversation: string; run?: number; parts: Parts }[] = [];

function gather(printed: Parts, { event, data, data_base64: encoded }: Printed): void {
  let text = (printed[event] ?? "") + (data ?? Buffer.from(encoded ?? "", "base64").toString());
  if (text.length > 3 * KEPT_CHARACTERS) {
    const [head, tail] = [text.slice(0, KEPT_CHARACTERS), text.slice(-KEPT_CHARACTERS)];
    text = `${head}\n[... what came here was not kept ...]\n${tail}`;
  }
  printed[event] = text;
}

/**
 * Sends `line`, or with none only listens, on a new connection. Closing that cancels the run.
 * Output that is streamed goes to `printed`.
 */
function exchange(line: string, signal: AbortSignal, printed: Parts = {}): Promise<string> {
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    let reply = "";
    const socket = connect({ path: SOCKET }).setEncoding("utf8");
    const abort = () => socket.destroy();
    const unreachable = (cause: Error) => reject(new Error(UNREACHABLE, { cause }));
    signal.addEventListener("abort", abort);
    socket.on("error", unreachable);
    socket.on("connect", () => {
      socket.off("error", unreachable).on("error", abort);
      if (line) socket.write(line);
      else socket.end();
    });
    socket.on("data", (text: string) => {
      reply += text;
      if (!text.includes("\n")) return;
      for (let end; (end = reply.indexOf("\n")) >= 0; reply = reply.slice(end + 1)) {
        const message = JSON.parse(reply.slice(0, end)) as Printed;
        if (!message.event) return void socket.destroy();
        gather(printed, message);
      }
    });
    socket.on("close", () => {
      signal.removeEventListener("abort", abort);
      resolve(reply.endsWith("\n") ? reply : "");
    });
  });
}

/** Keeps each number's digits, as `value` and `tables` are shown to the model. */
function exactNumbers(_key: string, value: unknown, context?: { source?: string }): unknown {
  const { rawJSON } = JSON as unknown as { rawJSON(text?: string): unknown };
  return typeof value === "number" && String(value) !== context?.source
    ? rawJSON(context?.source)
    : value;
}

async function ask<Reply>(request: object, signal: AbortSignal, printed?: Parts): Promise<Reply> {
  // If snipd turns us away, the failed write can lose its reason. A silent connection cannot.
  const line =
    (await exchange(JSON.stringify(request) + "\n", signal, printed)) || (await exchange("", signal));
  if (!line) throw new Error("snipd stopped before it answered. Try again");
  const reply = JSON.parse(line, exactNumbers) as Reply & { error?: Record<string, string> };
  if (reply.error) throw new Error(`${reply.error.message} (${reply.error.code})`);
  return reply;
}

function writes(tier: Tier): boolean {
  return tier.workspace === "rw" || tier.databases === "rw";
}

function describeTier(tier: Tier): string {
  if (tier.pure) return "no files or network; read the global `input`, and call emit(value) once";
  const project = {
    ro: "reads the project",
    draft: "builds and tests in a copy of the project, which is thrown away",
    rw: "reads and writes the project",
  }[tier.workspace];
  const network = tier.allow_hosts.length ? `reaches ${tier.allow_hosts.join(" ")}` : "no network";
  return `${project ?? "does not see the project"}; ${network}`;
}

function describe(info: Info | undefined): string {
  const languages = info?.languages.filter((language) => language.available) ?? [];
  const withSessions = languages.filter(({ sessions }) => sessions).map(({ name }) => name);
  const goingBack = languages.filter(({ checkpoints }) => checkpoints).map(({ name }) => name);
  const usedIn = (tier: Tier) =>
    languages
      .filter(({ tiers }) => tiers.includes(tier.name))
      .map(({ name }) => name)
      .join(", ");
  const tiers = info?.tiers.filter(usedIn) ?? [];
  // Most tiers have the same long list.
  const listFor = (tier: Tier) => {
    const first = tiers.find((other) => usedIn(other) === usedIn(tier));
    return first === tier ? usedIn(tier) : `the languages of ${first?.name}`;
  };
  const ceiling = ({ name }: Tier) =>
    `up to ${Math.max(...languages.map(({ limits }) => limits[name]?.max_timeout_ms ?? 0))} ms`;
  return [
    "Run a code snippet in a fresh sandbox, and get its stdout, stderr and exit code.",
    "Prefer it to bash for calculations, data analysis and trying code: the default tier changes",
    "nothing, so it needs no write permission. Print what you want to see. In Python, plt.show()",
    "returns the plot as an image. No variables are kept between calls unless you give `session`.",
    `Sessions work in: ${withSessions.join(", ") || "no language just now"}.`,
    ...(goingBack.length ? [`Checkpoints work in: ${goingBack.join(", ")}.`] : []),
    ...tiers.map(
      (tier) => `Tier ${tier.name} (${describeTier(tier)}; ${ceiling(tier)}): ${listFor(tier)}.`,
    ),
    ...(info?.databases ?? []).map(({ name, engine }) => `Database ${name} (${engine}).`),
  ].join("\n");
}

/** Keeps the head and the tail, and cuts between characters. */
function shorten(text: string, where: string): string {
  const head = text.slice(0, PART_CHARACTERS).split("\n").slice(0, PART_LINES).join("\n");
  const tail = text.slice(-PART_CHARACTERS).split("\n").slice(-PART_LINES).join("\n");
  const cut = text.length - head.length - tail.length;
  if (cut <= 0) return text;
  const rest = `repl_output has them: ${where}, line ${head.split("\n").length}`;
  const marker = `\n[... ${cut} characters cut. ${rest} ...]\n`;
  return head.replace(/\p{Surrogate}$/u, "") + marker + tail.replace(/^\p{Surrogate}/u, "");
}

function partsOf(result: Result, printed: Parts, notes: string[]): Parts {
  const denials = result.status === "compile_error" ? result.compile?.denials : result.denials;
  const parts = {
    earlier_stdout: result.earlier?.stdout,
    earlier_stderr: result.earlier?.stderr,
    stdout: (printed.stdout ?? "") + result.stdout,
    stderr: (printed.stderr ?? "") + result.stderr,
    value: JSON.stringify(result.value),
    tables: JSON.stringify(result.tables),
    truncated: JSON.stringify(result.truncated),
    blocked: denials
      // snipd has told the limit that ended the run in stderr.
      ?.filter(({ what }) => !result.status.startsWith(what.replace("max_", "")))
      .map(({ kind, what, rule }) => `${kind} ${what} (${rule})`)
      .join("\n"),
    files: result.unfetched?.length
      ? `These are gone with the sandbox: ${result.unfetched.slice(0, 20).join(", ")}`
      : "",
    note: [...notes, result.earlier?.truncated ? "That is only the end of earlier output." : ""]
      .filter(Boolean)
      .join("\n"),
  };
  return Object.fromEntries(
    Object.entries(parts).map(([name, text]) => [name, text && stripVTControlCharacters(text)]),
  );
}

function present(result: Result, parts: Parts): string {
  const fault = result.fault ? `, not the code's fault (${result.fault})` : "";
  const session = result.session_state ? `, session ${result.session_state}` : "";
  const where = (name: string) => `run ${result.run ?? 0}, part ${name}`;
  return [
    `exit code ${result.exit_code} (${result.status})${fault}${session}`,
    ...Object.entries(parts).flatMap(([name, text]) =>
      text ? [`<${name}>`, shorten(text, where(name)).replace(/\n$/, ""), `</${name}>`] : [],
    ),
  ].join("\n");
}

const z = tool.schema;
const sessionName = z.string().regex(/^[\w.-]{0,32}$/);
// Those but `tier`, `project` and the names of sessions go to snipd as they are.
const args = {
  language: z.string().describe("Such as python, javascript, sql, shell, cpp, go, rust or java"),
  code: z.string().describe("The whole program, with its main if it is compiled"),
  tier: z.string().nullish().describe("What the run may touch. Default: read-only"),
  project: z.boolean().nullish().describe("false: run in an empty folder instead of the project"),
  timeout_ms: z.number().int().positive().nullish().describe("The time limit, in milliseconds"),
  memory_mb: z.number().int().positive().nullish().describe("The memory limit, in MiB"),
  stdin: z.string().nullish().describe("Text for the program to read"),
  database: z.string().nullish().describe("A database's name, or a file such as ./app.db"),
  format: z.enum(["csv", "table", "markdown", "json"]).nullish().describe("For SQL. Default: csv"),
  session: sessionName
    .nullish()
    .describe("A name of your choice. Calls with the same name share variables, as in a notebook"),
  close_session: sessionName
    .nullish()
    .describe("Rarely needed: a session to discard first, to start over or to make room"),
  checkpoint: z.string().nullish().describe("Save the session's state under this name"),
  restore: z.string().nullish().describe("Go back to this checkpoint before the code runs"),
  background: z
    .boolean()
    .nullish()
    .describe("true, as a session opens: its jobs and servers run on between calls"),
  input: z.unknown().optional().describe("In the tier pure: the JSON value of the global `input`"),
};

/** The code of a text that is wholly one fenced block; else the text. */
function unfence(code: string): string {
  const block = /^(`{3,}|~{3,})[^`\n]*\n([^]*\n)? {0,3}\1$/.exec(code.trim());
  const inside = block?.[2] ?? "";
  return block && !new RegExp(`^ {0,3}${block[1]}+\\s*$`, "m").test(inside) ? inside : code;
}

/** OpenCode passes on whatever the model wrote. What is plain is put right, and the rest refused. */
function check<Checked>(
  schema: { safeParse(value: unknown): { data?: Checked; error?: unknown } },
  unchecked: unknown,
): Checked {
  const given = Object.entries(unchecked ?? {}).flatMap(([name, value]: [string, unknown]) => {
    const numeric = /^(timeout_ms|memory_mb|run|line|column)$/.test(name) && /^\d+$/.test(`${value}`);
    const flag = /^(project|background)$/.test(name) && /^(true|false)$/.test(`${value}`);
    const meant = numeric ? Number(value) : flag ? `${value}` === "true" : value;
    // Models fill the fields that they do not need with "" or 0, and hosts add their own.
    const unused = (meant === "" || meant === 0) && name !== "code" && name !== "input";
    return unused || /^_|I[dD]$/.test(name) ? [] : [[name, meant]];
  });
  const { data, error } = schema.safeParse(Object.fromEntries(given));
  if (data) return data;
  throw new Error(`invalid arguments:\n${z.prettifyError(error as never)}`);
}

/** OpenCode's dialog for `edit` shows a diff, and no other shows anything of ours. */
function asDiff(name: string, code: string): string {
  const spelled = (hidden: string) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`;
  const lines = code.replace(/(?![\n\t])\p{C}/gu, spelled).split("\n");
  const header = [`--- ${name}`, `+++ ${name}`, `@@ -0,0 +1,${lines.length} @@`];
  return [...header, ...lines.map((line) => `+${line}`), ""].join("\n");
}

async function permit(context: ToolContext, tier: Tier, language: string, code: string) {
  // An `edit` rule in opencode.json replaces the one that keeps this agent from writing.
  if (writes(tier) && context.agent === "plan") {
    throw new Error(`the plan agent may not write, so it cannot use the tier ${tier.name}`);
  }
  const metadata = { language, code, tier: tier.name };
  await context.ask({ permission: "repl", patterns: [tier.name], always: [tier.name], metadata });
  // OpenCode allows a permission that nobody has configured, so a tier's rights are asked for too.
  if (writes(tier)) {
    const filepath = "any file, by running this code";
    const shown = { ...metadata, filepath, diff: asDiff(filepath, code) };
    await context.ask({ permission: "edit", patterns: ["*"], always: ["*"], metadata: shown });
  }
  if (tier.allow_hosts.length > 0) {
    const hosts = tier.allow_hosts;
    await context.ask({ permission: "webfetch", patterns: hosts, always: hosts, metadata });
  }
}

function holdsJson(input: unknown): boolean {
  try {
    return typeof input === "string" && JSON.parse(input) !== undefined;
  } catch {
    return false;
  }
}

async function execute(unchecked: unknown, context: ToolContext): Promise<ToolResult> {
  const checked = check(z.strictObject(args), unchecked);
  const { tier: asked, project, close_session: closing, ...request } = checked;
  // Each conversation has sessions of its own.
  const prefix = `${context.sessionID.slice(-30)}.`;
  request.session &&= prefix + request.session;
  request.code = unfence(request.code);
  request.background ||= undefined;

  const name = asked || "read-only";
  const { tiers, languages } = await ask<Info>({ op: "info" }, context.abort);
  const tier = tiers.find((granted) => granted.name === name);
  if (!tier) {
    const granted = tiers.map((other) => other.name).join(", ");
    throw new Error(`you have no tier ${name}; choose from: ${granted}`);
  }
  await permit(context, tier, request.language, request.code);

  const spelled = request.language.toLowerCase();
  const language = languages.find((entry) => [entry.name, ...entry.aliases].includes(spelled));
  if (request.format === "csv" || language?.formats?.length === 0) request.format = null;
  if (!tier.pure) request.input ||= null;
  if (closing) await ask({ op: "session_close", session: prefix + closing }, context.abort);
  const workspace = project === false || tier.workspace === "none" ? null : context.directory;
  const drafted = tier.workspace === "draft" && workspace !== null;
  // A draft refuses `recover`, and a language without checkpoints ignores it.
  const more = request.session ? !drafted && { recover: true } : { list_files: true };
  const printed: Parts = {};
  const result = await ask<Result>(
    { ...request, tier: name, workspace, ...(!tier.pure && { id: 1, stream: true, ...more }) },
    context.abort,
    printed,
  ).catch((cause: Error) => {
    const told = cause.message.replaceAll(prefix, "");
    throw new Error(told.replace(/session.*; close (one|it)/, "$& with close_session"), { cause });
  });

  printed.stderr = printed.stderr?.replace(`snipd: session '${prefix}`, "snipd: session '");
  const parts = partsOf(result, printed, [
    drafted ? "This ran in a copy: none of the project's files changed." : "",
    holdsJson(request.input) ? "`input` held JSON, and the code got it as a string." : "",
  ]);
  recent.push({ conversation: context.sessionID, run: result.run, parts });
  recent.splice(0, recent.length - KEPT_CALLS);
  return {
    title: `${request.language} (${name})`,
    output: present(result, parts),
    metadata: { status: result.status, exit: result.exit_code },
    attachments: result.images?.map(({ mime_type: mime, data }) => ({
      type: "file",
      mime,
      url: `data:${mime};base64,${data}`,
    })),
  };
}

const place = z.number().int().positive().nullish();
const outputArgs = {
  run: place.describe("The number given where the output was cut. Default: the latest call"),
  part: z.string().nullish().describe("stdout (the default), stderr, value or tables"),
  find: z.string().nullish().describe("Only lines with this text, in any case; | parts choices"),
  line: place.describe("The line to start at, from 1"),
  column: place.describe("The character of that line to start at"),
};

async function readOutput(unchecked: unknown, context: ToolContext): Promise<string> {
  const { run, part, find, line, column } = check(z.strictObject(outputArgs), unchecked);
  const call = recent
    .filter((kept) => kept.conversation === context.sessionID && (!run || kept.run === run))
    .pop();
  if (!call) throw new Error("the output of that run is not kept. Run the code again");
  const name = part ?? "stdout";
  const lines = call.parts[name]?.replace(/\n$/, "").split("\n") ?? [];
  const words = find?.toLowerCase().split("|").filter(Boolean) ?? [""];
  const shown: string[] = [];
  let room = 2 * PART_CHARACTERS;
  for (let n = line ?? 1, from = (column ?? 1) - 1; n <= lines.length; n++, from = 0) {
    const text = lines[n - 1].slice(from);
    if (!words.some((word) => text.toLowerCase().includes(word))) continue;
    const piece = text.slice(0, room).replace(/\p{Surrogate}$/u, "");
    shown.push(`${n}:${piece}`);
    room = Math.max(room - piece.length - 10, 0);
    if (piece.length < text.length || !room) {
      shown.push(`There is more: go on with line ${n}, column ${from + piece.length + 1}`);
      break;
    }
  }
  return shown.join("\n") || `${name} has no such line. Try another part`;
}

// If snipd is down as OpenCode starts, the tool is still offered, and a call says what to do.
const policy = await ask<Info>({ op: "info" }, AbortSignal.timeout(2000)).catch(() => undefined);

export default tool({ description: describe(policy), args, execute });

export const output = tool({
  description: "Read or search the whole output of a recent repl call, where its result was cut.",
  args: outputArgs,
  execute: readOutput,
});
