/** What the calls of one run share, whether `run` or a framework opened it. */

import { randomBytes } from "node:crypto";
import { context, createContextKey, isSpanContextValid, trace } from "@opentelemetry/api";
import type { ReadableSpan } from "@opentelemetry/sdk-trace-base";
import { variable } from "./settings.js";

export const RUN = createContextKey("spanwarden-run");
const REMEMBERED_TRACES = 4096;

export class RunState {
  agent = "";
  conversationId = "";
  /** The outermost run's task. That of a sub-agent is a model's words, not the user's. */
  userMessage = "";
  reasoning = "";
  steps = 0;
  /** The gate says each thing once, so words for the model wait here if their call threw. */
  readonly notes: string[] = [];
  readonly stop = new AbortController();

  constructor(readonly id: string) {}
}

const traces = new Map<string, RunState>();

export function ofTrace(traceId: string): RunState {
  const state = traces.get(traceId) ?? new RunState(traceId);
  // A map iterates in order of insertion, which makes the first key the least recently used.
  traces.delete(traceId);
  traces.set(traceId, state);
  if (traces.size > REMEMBERED_TRACES) traces.delete(traces.keys().next().value as string);
  return state;
}

export function currentRun(): RunState {
  const state = context.active().getValue(RUN);
  if (state instanceof RunState) return state;
  const span = trace.getActiveSpan()?.spanContext();
  // With tracing off there is no trace id, and the gate still needs to tell runs apart.
  if (!span || !isSpanContextValid(span)) return new RunState(randomBytes(16).toString("hex"));
  return ofTrace(span.traceId);
}

let service = "";

export function nameService(name: string): void {
  service = name;
}

/** As the collector names it: the outermost agent, else the service. */
export function agentOf(state: RunState): string {
  const resource = (trace.getActiveSpan() as Partial<ReadableSpan> | undefined)?.resource;
  const traced = resource?.attributes["service.name"]?.toString();
  return state.agent || traced || service || variable("OTEL_SERVICE_NAME") || "unknown_service";
}
