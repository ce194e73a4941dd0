export { Client } from "./client.js";
export type { Stream } from "./stream.js";
export * from "./types.js";
