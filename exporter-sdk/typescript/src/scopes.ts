/** Runs, steps and model calls, each a span around a function. */

import {
  type Attributes,
  context,
  type HrTime,
  type Span,
  SpanKind,
  SpanStatusCode,
  trace,
} from "@opentelemetry/api";
import { content, conventional, message, toText } from "./content.js";
import { RunStopped } from "./errors.js";
import { flush } from "./setup.js";
import { currentRun, RUN } from "./state.js";

type Work<Handle, T> = (handle: Handle) => T | PromiseLike<T>;
type Outcome = "success" | "error" | "incomplete";

const CRASH_FLUSH_MS = 1000;

let lastMicros = 0;

/** OpenTelemetry starts spans on whole milliseconds, which would lose the order of quick steps. */
function now(): HrTime {
  lastMicros = Math.max(lastMicros + 1, Date.now() * 1000);
  return [Math.floor(lastMicros / 1e6), (lastMicros % 1e6) * 1000];
}

export function inSpan<T>(
  name: string,
  attributes: Attributes,
  work: Work<Span, T>,
  kind = SpanKind.INTERNAL,
): Promise<T> {
  const options = { attributes, kind, startTime: now() };
  return trace.getTracer("spanwarden").startActiveSpan(name, options, async (span) => {
    try {
      return await work(span);
    } catch (thrown) {
      if (!(thrown instanceof RunStopped)) {
        const error = thrown instanceof Error ? thrown : new Error(String(thrown));
        span.recordException(error);
        span.setAttribute("error.type", error.name);
        span.setStatus({ code: SpanStatusCode.ERROR, message: error.message });
      }
      throw thrown;
    } finally {
      span.end(now());
    }
  });
}

export interface RunOptions {
  agent: string;
  task?: string;
  version?: string;
  promptVersion?: string;
  conversationId?: string;
  user?: string;
  tenant?: string;
}

export interface Run {
  /** The trace id, by which the console and the API know the run. */
  readonly id: string;
  readonly span: Span;
  /** Aborted when the run is stopped. Hand it to frameworks that swallow a tool's errors. */
  readonly signal: AbortSignal;
  /** Records the agent's last word and how it thinks the task went. */
  finish(answer?: string, outcome?: Outcome): void;
}

/** One task of one agent. Inside another run, it is a sub-agent. */
export async function run<T>(options: string | RunOptions, work: Work<Run, T>): Promise<T> {
  const given: RunOptions = typeof options === "string" ? { agent: options } : options;
  const attributes = {
    "gen_ai.operation.name": "invoke_agent",
    "gen_ai.agent.name": given.agent,
    "gen_ai.agent.version": given.version,
    "gen_ai.conversation.id": given.conversationId,
    "spanwarden.prompt.version": given.promptVersion,
    "user.id": given.user,
    "tenant.id": given.tenant,
    ...(given.task && content("gen_ai.input.messages", [message("user", given.task)])),
  };
  try {
    return await inSpan(`invoke_agent ${given.agent}`, attributes, (span) =>
      conduct(given, span, work),
    );
  } catch (error) {
    // Uncaught, this ends the process without `beforeExit`, and the error would never be seen.
    if (!context.active().getValue(RUN)) await flush(CRASH_FLUSH_MS);
    throw error;
  }
}

async function conduct<T>(given: RunOptions, span: Span, work: Work<Run, T>): Promise<T> {
  const state = currentRun();
  state.agent ||= given.agent;
  if (!context.active().getValue(RUN) && state.agent === given.agent) {
    state.conversationId = String(given.conversationId || state.conversationId);
    state.userMessage = toText(given.task ?? "");
  }
  const { signal } = state.stop;
  let outcome: Outcome = "success";
  const finish: Run["finish"] = (answer, reported = "success") => {
    // The collector would read any other word as no outcome, and so as a success.
    if (!["success", "error", "incomplete"].includes(reported)) {
      throw new TypeError(`outcome must be success, error or incomplete, not "${reported}"`);
    }
    outcome = reported;
    if (answer === undefined) return;
    const reply = { ...message("assistant", answer), finish_reason: "stop" };
    span.setAttributes(content("gen_ai.output.messages", [reply]));
  };
  try {
    const inside = context.active().setValue(RUN, state);
    return await context.with(inside, () => work({ id: state.id, span, signal, finish }));
  } catch (error) {
    outcome = "error";
    throw signal.aborted ? signal.reason : error;
  } finally {
    span.setAttribute("spanwarden.outcome", signal.aborted ? "incomplete" : outcome);
  }
}

export interface StepOptions {
  name: string;
  /** `action` unless given. */
  phase?: "perception" | "reasoning" | "action" | "memory" | "reflection";
}

/** A unit of the agent's work. Steps are numbered from 1 within their run. */
export async function step<T>(options: string | StepOptions, work: Work<Span, T>): Promise<T> {
  const { name, phase = "action" } = typeof options === "string" ? { name: options } : options;
  const state = currentRun();
  state.stop.signal.throwIfAborted();
  const attributes = { "spanwarden.step.index": ++state.steps, "spanwarden.step.phase": phase };
  return inSpan(name, attributes, work);
}

/** Records why the agent acts, on the current span and for whoever approves its next calls. */
export function reasoning(text: string): void {
  currentRun().reasoning = text;
  trace.getActiveSpan()?.setAttributes(content("spanwarden.reasoning", text));
}

export interface ModelCallOptions {
  model: string;
  provider?: string;
  messages?: readonly object[];
}

export interface Reply {
  text?: string;
  reasoning?: string;
  toolCalls?: readonly { id?: string; name: string; arguments: unknown }[];
  /** Cached tokens included. */
  inputTokens?: number;
  cachedInputTokens?: number;
  /** Reasoning tokens included. */
  outputTokens?: number;
  reasoningTokens?: number;
}

export interface ModelCall {
  readonly span: Span;
  reply(reply: Reply): void;
}

/** A call to a chat model, for clients that no instrumentation covers. */
export async function modelCall<T>(
  options: string | ModelCallOptions,
  work: Work<ModelCall, T>,
): Promise<T> {
  const given: ModelCallOptions = typeof options === "string" ? { model: options } : options;
  currentRun().stop.signal.throwIfAborted();
  const attributes = {
    "gen_ai.operation.name": "chat",
    "gen_ai.request.model": given.model,
    "gen_ai.provider.name": given.provider,
    ...content("gen_ai.input.messages", given.messages?.map(conventional)),
  };
  const call = (span: Span) => {
    const state = currentRun();
    const reply = (answer: Reply) => {
      state.reasoning = answer.reasoning ?? "";
      span.setAttributes(replyAttributes(answer));
    };
    return work({ span, reply });
  };
  return inSpan(`chat ${given.model}`, attributes, call, SpanKind.CLIENT);
}

function replyAttributes(reply: Reply): Attributes {
  const said = [
    { type: "reasoning", content: reply.reasoning },
    { type: "text", content: reply.text },
  ];
  const calls = (reply.toolCalls ?? []).map((call) => ({ ...call, type: "tool_call" }));
  const parts = [...said.filter((part) => part.content), ...calls];
  const finish_reason = calls.length > 0 ? "tool_call" : "stop";
  return {
    ...content("gen_ai.output.messages", [{ role: "assistant", parts, finish_reason }]),
    "gen_ai.usage.input_tokens": reply.inputTokens,
    "gen_ai.usage.cache_read.input_tokens": reply.cachedInputTokens,
    "gen_ai.usage.output_tokens": reply.outputTokens,
    "gen_ai.usage.reasoning.output_tokens": reply.reasoningTokens,
  };
}
