/** Wraps tools so that each call is traced, asks the gate, and keeps to its time-out. */

import { type Span, trace } from "@opentelemetry/api";
import type { ReadableSpan } from "@opentelemetry/sdk-trace-base";
import { content, toText } from "./content.js";
import { ToolTimeout } from "./errors.js";
import { decide, report } from "./gate.js";
import { recorded } from "./replay.js";
import { inSpan } from "./scopes.js";
import { variable } from "./settings.js";
import { currentRun } from "./state.js";

export interface ToolOptions {
  name: string;
  /** Starts after any hold. */
  timeoutMs?: number;
  idempotent?: boolean;
}

export interface CallOptions {
  /** The model's id for the call. */
  callId?: string;
  /** Ends the wait on a hold, and reaches the tool. */
  signal?: AbortSignal;
}

/** `signal` is aborted when the time-out passes or the caller's signal is. */
type Work<A, R> = (args: A, options: { signal: AbortSignal }) => R | PromiseLike<R>;

/**
 * Makes a function a guarded tool. It resolves to text for the model when the call is denied, and
 * to its result followed by text when there is a nudge or an operator's message.
 */
export function tool<A, R>(
  options: string | ToolOptions,
  work: Work<A, R>,
): (args: A, call?: CallOptions) => Promise<R | string> {
  const spec: ToolOptions = typeof options === "string" ? { name: options } : options;
  return async (args, call = {}) => {
    const ours = {
      "spanwarden.tool.guarded": true,
      "spanwarden.tool.idempotent": spec.idempotent,
      ...content("spanwarden.reasoning", currentRun().reasoning || undefined),
    };
    // A framework's span for this very call is reused, or the call would count twice.
    const outer = trace.getActiveSpan();
    const known = (outer as Partial<ReadableSpan> | undefined)?.attributes ?? {};
    const isToolSpan = known["gen_ai.operation.name"] === "execute_tool";
    const outerTool = (isToolSpan && known["gen_ai.tool.name"]) || known["ai.toolCall.name"];
    if (outer && outerTool === spec.name && !known["spanwarden.tool.guarded"]) {
      const outerId = (known["gen_ai.tool.call.id"] ?? known["ai.toolCall.id"])?.toString();
      const adopted = { ...call, callId: call.callId ?? outerId };
      return guarded(spec, work, args, adopted, outer.setAttributes(ours));
    }
    const attributes = {
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": spec.name,
      "gen_ai.tool.call.id": call.callId,
      ...content("gen_ai.tool.call.arguments", args ?? {}),
      ...ours,
    };
    return inSpan(`execute_tool ${spec.name}`, attributes, (span) =>
      guarded(spec, work, args, call, span),
    );
  };
}

async function guarded<A, R>(
  spec: ToolOptions,
  work: Work<A, R>,
  args: A,
  call: CallOptions,
  span: Span,
): Promise<R | string> {
  const state = currentRun();
  const stopped = state.stop.signal;
  const deny = (denial: string) =>
    span.setAttributes({
      "spanwarden.tool.denied": true,
      ...content("gen_ai.tool.call.result", denial),
    });
  const throwIfStopped = () => {
    if (stopped.aborted) deny(stopped.reason.message);
    stopped.throwIfAborted();
  };
  throwIfStopped();

  let result: R | string;
  const replay = variable("SPANWARDEN_REPLAY");
  if (replay) {
    result = (await recorded(replay, spec.name, args ?? {})) as R;
  } else {
    const question = { tool: spec.name, arguments: args ?? {}, call_id: call.callId };
    const {
      denial,
      arguments: changed,
      unchecked,
    } = await decide(state, { ...question, span_id: span.spanContext().spanId }, call.signal);
    if (denial !== undefined) deny(denial);
    // A parallel call may have been told to stop while this one waited.
    throwIfStopped();
    span.setAttributes(content("spanwarden.tool.changed_arguments", changed));
    const chosen = changed === undefined ? args : (changed as A);
    const tell = async (said: unknown, error: boolean) => {
      if (unchecked || denial !== undefined) return;
      await report(state, { ...question, arguments: chosen ?? {} }, toText(said), error);
    };
    try {
      result =
        denial ?? (await withinTimeout(spec, call.signal, (signal) => work(chosen, { signal })));
    } catch (thrown) {
      // A call that its caller gave up on says nothing about the tool.
      if (!call.signal?.aborted)
        await tell(thrown instanceof Error ? thrown.message : thrown, true);
      throw thrown;
    }
    await tell(result, false);
  }

  // The span keeps the bare result, so that loops still show.
  span.setAttributes(content("gen_ai.tool.call.result", result ?? null));
  const notes = state.notes.splice(0);
  return notes.length > 0 ? [toText(result), ...notes].join("\n\n") : result;
}

async function withinTimeout<R>(
  { name, timeoutMs }: ToolOptions,
  caller: AbortSignal | undefined,
  work: (signal: AbortSignal) => R | PromiseLike<R>,
): Promise<R> {
  const limit = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  const expiry = new Promise<never>((_, reject) => {
    if (timeoutMs === undefined) return;
    timer = setTimeout(() => {
      const error = new ToolTimeout(`${name} timed out after ${timeoutMs / 1000} s`);
      reject(error);
      limit.abort(error);
    }, timeoutMs);
  });
  try {
    const signal = caller ? AbortSignal.any([caller, limit.signal]) : limit.signal;
    return await Promise.race([expiry, work(signal)]);
  } finally {
    clearTimeout(timer);
  }
}
