/** Stands in for the API, to give answers and faults that the real collector gives only rarely. */

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { after, beforeEach } from "node:test";
import { InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { spanProcessor } from "spanwarden";

export const ALLOW = { decision: "allow", hint: "", messages: [], stop: false };
export const HOLD = { ...ALLOW, decision: "hold", hold_id: "h1" };
export const DENY = { ...ALLOW, decision: "deny", hint: "Not on main." };
export const HANG_UP = Symbol("hang up");

/** Each is given once (a body, `[status, body]` or a function), and then the gate allows. */
export const answers: unknown[] = [];
export const requests: { url?: string; token?: string; body: Record<string, unknown> }[] = [];
export const results: Record<string, unknown>[] = [];

const server = createServer(async (request, response) => {
  const body = JSON.parse((await text(request)) || "{}");
  if (request.url === "/api/v1/gate/results") {
    results.push(body);
    return void response.end("{}");
  }
  requests.push({ url: request.url, token: request.headers.authorization, body });
  const next = answers.shift() ?? ALLOW;
  const answer = typeof next === "function" ? next() : next;
  if (answer === HANG_UP) return void request.socket.destroy();
  const [status, sent] = Array.isArray(answer) ? answer : [200, answer];
  response.writeHead(status).end(typeof sent === "string" ? sent : JSON.stringify(sent));
});
await once(server.listen(0, "127.0.0.1"), "listening");
export const api = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

for (const key of Object.keys(process.env)) {
  if (/^(OTEL|SPANWARDEN)_/.test(key)) delete process.env[key];
}
process.env.OTEL_TRACES_EXPORTER = "none";
const exporter = new InMemorySpanExporter();
new NodeTracerProvider({
  spanProcessors: [new SimpleSpanProcessor(exporter), spanProcessor({ api })],
}).register();
export const spans = () => exporter.getFinishedSpans();

beforeEach(() => {
  spanProcessor({ api, token: "ingest" });
  delete process.env.SPANWARDEN_REPLAY;
  answers.length = requests.length = results.length = 0;
  exporter.reset();
});
after(() => void server.close().closeAllConnections());
