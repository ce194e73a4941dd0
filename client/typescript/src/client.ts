import { env } from "node:process";

import { Connection } from "./connection.js";
import { Stream } from "./stream.js";
import type { Info, Options, Result, Session, StreamOptions } from "./types.js";
import { accepted, encode, execRequest, type Message, result } from "./wire.js";

interface Waiter {
  resolve(reply: Message): void;
  reject(reason: unknown): void;
}

/** Many requests in flight on one connection. */
class Multiplexer extends Connection {
  readonly #waiting = new Map<number, Waiter>();

  constructor(path: string) {
    super(path);
    this.#deliver().catch((reason: unknown) => {
      this.close();
      for (const waiter of this.#waiting.values()) waiter.reject(reason);
    });
  }

  async #deliver(): Promise<void> {
    for await (const reply of this.replies()) {
      const id = reply.id as number;
      this.#waiting.get(id)?.resolve(reply);
      this.#waiting.delete(id);
      this.hold(this.#waiting.size > 0);
    }
  }

  ask(line: Uint8Array, id: number, signal?: AbortSignal): Promise<Message> {
    this.hold(true);
    void this.send(line);
    return new Promise<Message>((resolve, reject) => {
      this.#waiting.set(id, { resolve, reject });
    }).finally(this.cancelOn(signal, id));
  }
}

/** Connects on first use, and again after the connection ends. Idle, it lets the process exit. */
export class Client {
  #connection?: Multiplexer;
  #lastId = 0;

  constructor(readonly path: string = env.SNIP_SOCKET || "/run/snipd/snipd.sock") {}

  /** Runs a snippet to its end. */
  async run(language: string, code: string, options: Options = {}): Promise<Result> {
    if ("stream" in options) throw new TypeError("for streaming, call stream()");
    return result(await this.#ask(execRequest(language, code, options), options.signal));
  }

  /** Starts a run on a connection of its own, so that a slow reader holds up no other. */
  stream(language: string, code: string, options: StreamOptions = {}): Stream {
    return new Stream(this.path, language, code, options);
  }

  /** The languages, tiers and databases that this caller may use. */
  async info(): Promise<Info> {
    return accepted(await this.#ask({ op: "info" })) as unknown as Info;
  }

  /** This caller's sessions. They outlive the client. */
  async sessions(): Promise<Session[]> {
    return accepted(await this.#ask({ op: "session_list" })).sessions as Session[];
  }

  /** False if there was none of that name. */
  async closeSession(session: string): Promise<boolean> {
    return accepted(await this.#ask({ op: "session_close", session })).closed as boolean;
  }

  /** Cancels what `run` has in flight. */
  close(): void {
    this.#connection?.close();
  }

  #ask(request: Message, signal?: AbortSignal): Promise<Message> {
    const line = encode(request, ++this.#lastId);
    if (!this.#connection?.usable) this.#connection = new Multiplexer(this.path);
    return this.#connection.ask(line, this.#lastId, signal);
  }
}
