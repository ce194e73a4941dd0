// What callers pass and get back. snipd-protocol(7) has the meaning of each field.

/** One input for the program. Without `expected` or a checker, it need only end `ok`. */
export interface Case {
  stdin?: string | Uint8Array;
  args?: readonly string[];
  expected?: string | Uint8Array;
}

/** A program that judges each case's output. Without `files`, it gets the request's. */
export interface Checker {
  language: string;
  code: string;
  files?: Readonly<Record<string, string | Uint8Array>>;
}

/** The optional fields of a request. */
export interface Options {
  tier?: string;
  timeout_ms?: number;
  cpu_limit_ms?: number;
  memory_mb?: number;
  stdin?: string | Uint8Array;
  args?: readonly string[];
  env?: Readonly<Record<string, string>>;
  files?: Readonly<Record<string, string | Uint8Array>>;
  fetch?: readonly string[];
  workspace?: string;
  cwd?: string;
  mounts?: readonly string[];
  patch?: boolean;
  input?: unknown;
  database?: string;
  format?: "csv" | "table" | "markdown" | "json";
  session?: string;
  checkpoint?: string;
  restore?: string;
  recover?: boolean;
  background?: boolean;
  beside_files?: boolean;
  buffered?: boolean;
  compile_timeout_ms?: number;
  cases?: readonly Case[];
  compare?: "lines" | "exact" | "tokens";
  tolerance?: number;
  checker?: Checker;
  stop_on_failure?: boolean;
  /** Aborting ends the run, whose result then has the status `cancelled`. */
  signal?: AbortSignal;
}

export interface StreamOptions extends Options {
  /** Keeps stdin open for `write` and `end`. */
  stdin_open?: boolean;
}

/** An integer that a number would round is a bigint. */
export type Value = null | boolean | number | bigint | string | Value[] | { [key: string]: Value };

type Failure = "error" | "signal" | "timeout" | "cpu_limit" | "memory_limit" | "cancelled";

export type Verdict =
  | "accepted"
  | "wrong_answer"
  | "output_limit"
  | "checker_error"
  | "skipped"
  | Failure;

/** How one sandbox of a request ended: the compiler's, a case's or a checker's. */
export interface Step {
  status: "ok" | Failure;
  exit_code: number;
  /** If present, the outcome is not the program's own, and is no verdict on it. */
  fault?: "internal" | "overload" | "checker";
  message?: string;
  signal?: string;
  stdout: string;
  stderr: string;
  stdout_bytes: Uint8Array;
  stderr_bytes: Uint8Array;
  truncated?: Record<string, number>;
  denials?: { kind: string; what: string; rule: string }[];
  duration_ms: number;
  /** The part of `duration_ms` that it waited for a processor. snipd 0.1.0 does not give it. */
  cpu_wait_ms?: number;
  queue_ms?: number;
  cpu_ms: number;
  memory_peak_bytes?: number;
}

export interface Compilation extends Step {
  cached: boolean;
}

/** Where an output first goes wrong. An excerpt is null if that text had ended. */
export interface Difference {
  line: number;
  expected: string | null;
  got: string | null;
}

interface RanCase extends Step {
  verdict: Exclude<Verdict, "skipped">;
  difference?: Difference;
  checker?: Step;
}

/** A case that was skipped has only its verdict. */
export type CaseResult =
  | RanCase
  | ({ verdict: "skipped" } & { [Field in Exclude<keyof RanCase, "verdict">]?: undefined });

/** How a run ended. A snippet that fails is still a result. */
export interface Result extends Omit<Step, "status"> {
  /** Its number in the daemon's status and audit log. snipd 0.1.0 does not give it. */
  run?: number;
  language: string;
  tier: string;
  status: Step["status"] | "compile_error";
  session_state?: "new" | "kept" | "rolled_back" | "lost";
  /** The end of what a background session printed since its last call. */
  earlier?: { stdout: string; stderr: string; truncated?: { stdout?: number; stderr?: number } };
  /** With the option `patch`. There is then either `patch` or `patch_error`. */
  changes?: { path: string; change: "added" | "modified" | "deleted" }[];
  patch?: string;
  patch_error?: string;
  value?: Value;
  tables?: { columns: string[]; rows: Value[][] }[];
  files: Record<string, Uint8Array>;
  images: { mime_type: string; data: Uint8Array }[];
  queue_ms: number;
  compile?: Compilation;
  cases?: CaseResult[];
  passed?: number;
}

/** A streamed run's word that a case has its verdict. */
export interface Judged {
  index: number;
  verdict: Verdict;
}

/** A piece of a streamed run's output. */
export interface Output {
  stream: "stdout" | "stderr";
  data: Uint8Array;
}

/** What this caller may use. */
export interface Info {
  protocol: number;
  version: string;
  languages: {
    name: string;
    aliases: string[];
    tiers: string[];
    default_tier: string;
    available: boolean;
    sessions: boolean;
    /** snipd 0.1.0 gives neither. */
    compiled?: boolean;
    checkpoints?: boolean;
    limits: Record<string, Record<string, number>>;
  }[];
  tiers: {
    name: string;
    workspace: "none" | "ro" | "draft" | "rw";
    databases: "none" | "ro" | "rw";
    allow_hosts: string[];
    pure: boolean;
    background?: boolean;
  }[];
  databases: { name: string; engine: string; writable: boolean }[];
}

/** One that was lost with an earlier daemon has only `name` and `state`. */
export interface Session {
  name: string;
  state: "idle" | "running" | "lost";
  language?: string;
  tier?: string;
  workspace?: string;
  memory_mb?: number;
  calls?: number;
  age_ms?: number;
  idle_ms?: number;
  memory_bytes?: number;
  background?: boolean;
  checkpoints?: string[];
}

/** A request that got no result. */
export class SnipError extends Error {
  override name = "SnipError";
}

/** `code` is the protocol's, such as `busy`. Nothing has run. */
export class Refused extends SnipError {
  override name = "Refused";

  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

/** snipd cannot be reached, or the connection ended first. The next request reconnects. */
export class Disconnected extends SnipError {
  override name = "Disconnected";
}
