import { Buffer } from "node:buffer";

import { Connection } from "./connection.js";
import type { Judged, Output, Result, StreamOptions } from "./types.js";
import { base64, encode, execRequest, judged, type Message, output, result } from "./wire.js";

// A stream has a connection to itself, so its run needs no number of its own.
const ID = 0;
const STDIN_PIECE = 256 << 10;

/** A run whose output arrives as it is written. Leaving a loop over it early cancels the run. */
export class Stream implements AsyncIterable<Output> {
  readonly #connection: Connection;
  readonly #events: AsyncGenerator<Message, void>;
  #result?: Result;
  #failure: unknown = new Error("the stream was left before its result");

  /** @internal */
  constructor(path: string, language: string, code: string, options: StreamOptions) {
    const line = encode({ ...execRequest(language, code, options), stream: true }, ID);
    this.#connection = new Connection(path);
    void this.#connection.send(line);
    this.#events = this.#read(this.#connection.cancelOn(options.signal, ID));
  }

  async *#read(forgetSignal: () => void): AsyncGenerator<Message, void> {
    try {
      for await (const reply of this.#connection.replies()) {
        if (!("event" in reply)) {
          this.#result = result(reply);
          return;
        }
        yield reply;
      }
    } catch (error) {
      this.#failure = error;
      throw error;
    } finally {
      forgetSignal();
      this.close();
    }
  }

  async *[Symbol.asyncIterator](): AsyncIterator<Output, void> {
    for await (const event of this.#events) if (event.event !== "case") yield output(event);
  }

  /** With `cases`: yields each one's verdict in order, as it is reached. */
  async *verdicts(): AsyncGenerator<Judged, void> {
    for await (const event of this.#events) if (event.event === "case") yield judged(event);
  }

  /** Waits for the run's end, dropping any output that was not read. */
  async result(): Promise<Result> {
    while (!(await this.#events.next()).done);
    if (!this.#result) throw this.#failure;
    return this.#result;
  }

  /** Feeds a run that has `stdin_open`. It waits while the run does not read. */
  async write(data: string | Uint8Array): Promise<void> {
    const whole = Buffer.from(data);
    const sent: Promise<void>[] = [];
    for (let at = 0; at < whole.length; at += STDIN_PIECE) {
      const data_base64 = base64(whole.subarray(at, at + STDIN_PIECE));
      sent.push(this.#connection.send(encode({ op: "stdin", data_base64 }, ID)));
    }
    await Promise.all(sent);
  }

  /** Gives the run end-of-file. */
  end(): Promise<void> {
    return this.#connection.send(encode({ op: "stdin", eof: true }, ID));
  }

  /** Ends the run, with no result. */
  close(): void {
    this.#connection.close();
  }
}
