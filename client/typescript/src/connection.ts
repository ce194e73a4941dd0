// One socket to snipd: lines out, replies in, and the reason when it ends.
import { connect, type Socket } from "node:net";

import { Disconnected } from "./types.js";
import { accepted, decode, encode, type Message } from "./wire.js";

export class Connection {
  readonly #socket: Socket;
  #connected = false;
  #closed = false;

  constructor(readonly path: string) {
    this.#socket = connect({ path }).setEncoding("utf8");
    this.#socket.once("connect", () => (this.#connected = true));
    this.#socket.on("error", () => undefined); // replies() reports it
  }

  get usable(): boolean {
    return !this.#socket.destroyed;
  }

  /** Resolves once the kernel has the line, or the connection has failed. */
  send(line: Uint8Array): Promise<void> {
    return new Promise((sent) => this.#socket.write(line, () => sent()));
  }

  /** Ends the run `id` when `signal` aborts, until the returned function is called. */
  cancelOn(signal: AbortSignal | undefined, id: number): () => void {
    const cancel = () => void this.send(encode({ op: "cancel" }, id));
    signal?.addEventListener("abort", cancel);
    return () => signal?.removeEventListener("abort", cancel);
  }

  /** Says whether the process must stay alive for this connection. */
  hold(busy: boolean): void {
    if (busy) this.#socket.ref();
    else this.#socket.unref();
  }

  close(): void {
    this.#closed = true;
    this.#socket.destroy();
  }

  /** Reads only as fast as it is consumed. It never returns: it throws why the connection ended. */
  async *replies(): AsyncGenerator<Message, never> {
    let answered = false;
    for await (const reply of this.#lines()) {
      answered = true;
      yield typeof reply.id === "number" ? reply : accepted(reply);
    }
    if (!answered && !this.#closed) {
      // A failed write makes node drop what it has not read, such as why snipd turned us away.
      const silent = new Connection(this.path);
      silent.#socket.end();
      for await (const reply of silent.#lines()) accepted(reply);
    }
    throw new Disconnected("the connection to snipd ended unanswered; the code may have run");
  }

  async *#lines(): AsyncGenerator<Message> {
    let unfinished = "";
    try {
      for await (const text of this.#socket as AsyncIterable<string>) {
        const lines = text.split("\n");
        lines[0] = unfinished + (lines[0] ?? "");
        unfinished = lines.pop() ?? "";
        yield* lines.map(decode);
      }
    } catch (cause) {
      if (this.#connected || this.#closed) return;
      const { code } = cause as NodeJS.ErrnoException;
      // bun reads nothing from a connection that was closed at once, as an outsider's is.
      const remedy =
        code === "ECONNRESET"
          ? "this user may have no access to snipd; 'snipctl doctor' says why"
          : "start it with 'sudo systemctl start snipd.socket', or set SNIP_SOCKET";
      throw new Disconnected(`cannot reach snipd at ${this.path} (${code}): ${remedy}`, { cause });
    }
  }
}
