// An OpenCode tool that runs snippets in snipd's sandboxes. Copy this file to .opencode/tools/ in a
// project, or to ~/.config/opencode/tools/.
import { connect } from "node:net";

import { tool, type ToolContext, type ToolResult } from "@opencode-ai/plugin";

const SOCKET = process.env.SNIP_SOCKET || "/run/snipd/snipd.sock";
// bun reports a connection that was closed at once, as an outsider's is, like one that failed.
const UNREACHABLE =
  `snipd at ${SOCKET} is not running, or this user has no access to snipd. Ask the user to run ` +
  "'sudo systemctl start snipd.socket', or 'snipctl doctor' to see why, and then try again";
// OpenCode keeps only the head of an output past 50 KiB or 2000 lines, which would lose stderr.
const PART_CHARACTERS = 5000;
const PART_LINES = 400;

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
    tiers: string[];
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
  status: string;
  exit_code: number;
  fault?: string;
  session_state?: string;
  stdout: string;
  stderr: string;
  earlier?: { stdout: string; stderr: string };
  images?: { mime_type: string; data: string }[];
  denials?: Denial[];
  compile?: { denials?: Denial[] };
  truncated?: object;
  value?: unknown;
  tables?: unknown;
}

/** Sends `line`, or with none only listens, on a new connection. Closing that cancels the run. */
function exchange(line: string, signal: AbortSignal): Promise<string> {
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
      if (text.endsWith("\n")) socket.destroy();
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

async function ask<Reply>(request: object, signal: AbortSignal): Promise<Reply> {
  // If snipd turns us away, the failed write can lose its reason. A silent connection cannot.
  const line =
    (await exchange(JSON.stringify(request) + "\n", signal)) || (await exchange("", signal));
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
  return [
    "Run a code snippet in a fresh sandbox, and get its stdout, stderr and exit code.",
    "Prefer it to bash for calculations, data analysis and trying code: the default tier changes",
    "nothing, so it needs no write permission. Print what you want to see. In Python, plt.show()",
    "returns the plot as an image. No variables are kept between calls unless you give `session`.",
    `Sessions work in: ${withSessions.join(", ") || "no language just now"}.`,
    ...(goingBack.length ? [`Checkpoints work in: ${goingBack.join(", ")}.`] : []),
    ...tiers.map((tier) => `Tier ${tier.name} (${describeTier(tier)}): ${listFor(tier)}.`),
    ...(info?.databases ?? []).map(({ name, engine }) => `Database ${name} (${engine}).`),
  ].join("\n");
}

/** Keeps the head and the tail, and cuts between characters. */
function shorten(text: string): string {
  const head = text.slice(0, PART_CHARACTERS).split("\n").slice(0, PART_LINES).join("\n");
  const tail = text.slice(-PART_CHARACTERS).split("\n").slice(-PART_LINES).join("\n");
  const cut = text.length - head.length - tail.length;
  if (cut <= 0) return text;
  const marker = `\n[... ${cut} characters cut ...]\n`;
  return head.replace(/\p{Surrogate}$/u, "") + marker + tail.replace(/^\p{Surrogate}/u, "");
}

function present(result: Result, drafted: boolean): string {
  const denials = result.status === "compile_error" ? result.compile?.denials : result.denials;
  const parts = {
    earlier_stdout: result.earlier?.stdout,
    earlier_stderr: result.earlier?.stderr,
    stdout: result.stdout,
    stderr: result.stderr,
    value: JSON.stringify(result.value),
    tables: JSON.stringify(result.tables),
    truncated: JSON.stringify(result.truncated),
    blocked: denials?.map(({ kind, what, rule }) => `${kind} ${what} (${rule})`).join("\n"),
    draft: drafted ? "This ran in a copy: none of the project's files changed." : "",
  };
  const fault = result.fault ? `, not the code's fault (${result.fault})` : "";
  const session = result.session_state ? `, session ${result.session_state}` : "";
  return [
    `exit code ${result.exit_code} (${result.status})${fault}${session}`,
    ...Object.entries(parts).flatMap(([name, text]) =>
      text ? [`<${name}>`, shorten(text).replace(/\n$/, ""), `</${name}>`] : [],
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

async function execute(unchecked: unknown, context: ToolContext): Promise<ToolResult> {
  // OpenCode passes on whatever the model wrote.
  const checked = z.strictObject(args).safeParse(unchecked);
  if (!checked.success) throw new Error(`invalid arguments:\n${z.prettifyError(checked.error)}`);
  const { tier: asked, project, close_session: closing, ...request } = checked.data;
  // Each conversation has sessions of its own.
  const own = (label: string) => `${context.sessionID.slice(-30)}.${label}`;
  request.session = request.session ? own(request.session) : null;
  // Models fill the fields that they do not need with "", or with the default.
  request.stdin ||= null;
  request.database ||= null;
  if (request.format === "csv") request.format = null;
  // An older daemon refuses these even if they are null.
  request.checkpoint ||= undefined;
  request.restore ||= undefined;
  request.background ||= undefined;

  const name = asked || "read-only";
  const { tiers, languages } = await ask<Info>({ op: "info" }, context.abort);
  const tier = tiers.find((granted) => granted.name === name);
  if (!tier) {
    const granted = tiers.map((other) => other.name).join(", ");
    throw new Error(`you have no tier ${name}; choose from: ${granted}`);
  }

  const metadata = { language: request.language, code: request.code, tier: name };
  await context.ask({ permission: "repl", patterns: [name], always: [name], metadata });
  // OpenCode allows a permission that nobody has configured, so a tier's rights are asked for too.
  if (writes(tier)) {
    await context.ask({ permission: "edit", patterns: ["*"], always: ["*"], metadata });
  }
  if (tier.allow_hosts.length > 0) {
    const hosts = tier.allow_hosts;
    await context.ask({ permission: "webfetch", patterns: hosts, always: hosts, metadata });
  }

  if (!tier.pure && request.input === "") request.input = null;
  if (closing) await ask({ op: "session_close", session: own(closing) }, context.abort);
  const workspace = project === false || tier.workspace === "none" ? null : context.directory;
  const drafted = tier.workspace === "draft" && workspace !== null;
  // A draft refuses the field, and a language without checkpoints ignores it.
  const recovers = request.session && !drafted && languages.some((entry) => entry.checkpoints);
  const result = await ask<Result>(
    { ...request, tier: name, workspace, ...(recovers && { recover: true }) },
    context.abort,
  );
  return {
    title: `${request.language} (${name})`,
    output: present(result, drafted),
    metadata: { status: result.status, exit: result.exit_code },
    attachments: result.images?.map(({ mime_type: mime, data }) => ({
      type: "file",
      mime,
      url: `data:${mime};base64,${data}`,
    })),
  };
}

// If snipd is down as OpenCode starts, the tool is still offered, and a call says what to do.
const policy = await ask<Info>({ op: "info" }, AbortSignal.timeout(2000)).catch(() => undefined);

export default tool({ description: describe(policy), args, execute });
