// Turns requests into lines and lines into replies. No I/O happens here.
import { Buffer } from "node:buffer";
import { resolve } from "node:path";

import type { Case, Judged, Options, Output, Result } from "./types.js";
import { Refused } from "./types.js";

export type Message = Record<string, unknown>;

const MAX_LINE = 64 << 20;
const MAX_DEPTH = 128;

export function base64(data: string | Uint8Array): string {
  return Buffer.from(data).toString("base64");
}

function mapValues<A, B>(object: Record<string, A>, change: (value: A) => B): Record<string, B> {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
}

function isContainer(value: unknown): value is Message {
  return typeof value === "object" && value !== null;
}

function nestsWithin(value: unknown, depth: number): boolean {
  if (!isContainer(value)) return true;
  return depth > 0 && Object.values(value).every((item) => nestsWithin(item, depth - 1));
}

/** An empty `expected` asks for no output, and a missing one for any. */
function encodeCase({ stdin, expected, ...plain }: Case): Message {
  return {
    ...plain,
    ...(stdin != null && { stdin_base64: base64(stdin) }),
    ...(expected != null && { expected_base64: base64(expected) }),
  };
}

export function execRequest(language: string, code: string, options: Options): Message {
  const { stdin, files, workspace, mounts, cases, checker, signal, ...plain } = options;
  signal?.throwIfAborted();
  return {
    ...plain,
    language,
    code,
    stdin_base64: stdin && base64(stdin),
    files: files && mapValues(files, base64),
    workspace: workspace && resolve(workspace),
    mounts: mounts?.map((directory) => resolve(directory)),
    cases: cases?.map(encodeCase),
    checker: checker && { ...checker, files: checker.files && mapValues(checker.files, base64) },
  };
}

/** Refuses what snipd could not find the id in, as that would cost the whole connection. */
export function encode(request: Message, id: number): Buffer {
  if (!nestsWithin(request, MAX_DEPTH)) {
    throw new Refused("bad_request", `the request is nested more than ${MAX_DEPTH} deep`);
  }
  const line = Buffer.from(JSON.stringify({ ...request, id }) + "\n");
  if (line.length > MAX_LINE) {
    throw new Refused("too_large", `the request takes ${line.length} bytes; the most is 64 MiB`);
  }
  return line;
}

/** `quoted` is `rounded` read again with its long integers as strings. */
function widen(rounded: unknown, quoted: unknown): unknown {
  if (typeof rounded === "number" && typeof quoted === "string") {
    return Number.isSafeInteger(rounded) ? rounded : BigInt(quoted);
  }
  if (isContainer(rounded) && isContainer(quoted)) {
    for (const key of Object.keys(rounded)) rounded[key] = widen(rounded[key], quoted[key]);
  }
  return rounded;
}

export function decode(line: string): Message {
  const reply = JSON.parse(line) as Message;
  if (!("value" in reply || "tables" in reply) || !/\d{16}/.test(line)) return reply;
  const quoted = line.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g, (token) =>
    /^-?\d{16,}$/.test(token) ? `"${token}"` : token,
  );
  return widen(reply, JSON.parse(quoted)) as Message;
}

/** Throws a refusal, and passes on any other reply. */
export function accepted(reply: Message): Message {
  const error = reply.error as { code: string; message: string } | undefined;
  if (error) throw new Refused(error.code, error.message);
  delete reply.id;
  return reply;
}

function bytes(encoded: string): Uint8Array {
  return Buffer.from(encoded, "base64");
}

function exact(reply: Message, name: string): Uint8Array {
  const encoded = reply[`${name}_base64`] as string | undefined;
  return encoded === undefined ? Buffer.from(reply[name] as string) : bytes(encoded);
}

export function output(event: Message): Output {
  return { stream: event.event as Output["stream"], data: exact(event, "data") };
}

export function judged({ index, verdict }: Message): Judged {
  return { index, verdict } as Judged;
}

/** Adds the bytes of the output to a result, and to each step within it. */
function withBytes(step: Message): Message {
  for (const inner of [step.compile, step.checker, ...((step.cases ?? []) as unknown[])]) {
    if (isContainer(inner) && "stdout" in inner) withBytes(inner);
  }
  step.stdout_bytes = exact(step, "stdout");
  step.stderr_bytes = exact(step, "stderr");
  return step;
}

export function result(reply: Message): Result {
  const images = (reply.images ?? []) as { mime_type: string; data: string }[];
  return {
    ...(withBytes(accepted(reply)) as unknown as Result),
    files: mapValues((reply.files ?? {}) as Record<string, string>, bytes),
    images: images.map((image) => ({ ...image, data: bytes(image.data) })),
  };
}
