/** Asks the gate about a call, waits while it is held, and tells how it went. */

import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { GateError, RunStopped } from "./errors.js";
import { Away, Refused, request } from "./http.js";
import { settings } from "./settings.js";
import { agentOf, type RunState } from "./state.js";

const POLL_SECONDS = 25;
const RETRY_MS = 1000;
/** Holds survive a restart of the collector, so an outage is waited out for this long. */
const OUTAGE_MS = 300_000;
const MAX_MESSAGE_CHARS = 1 << 16;
/** Even escaped, this fits in a request. The gate reads the rest from the span. */
const MAX_RESULT_CHARS = 1 << 20;
const UNREACHABLE =
  "This call was not run: the safety gate that must approve it cannot be reached.";

interface Answer {
  decision?: string;
  hold_id?: string;
  hint?: string;
  messages?: string[];
  stop?: boolean;
  arguments?: unknown;
  arguments_changed?: boolean;
}

export interface Verdict {
  /** Words for the model, if the tool must not run. */
  denial?: string;
  /** What an operator wants the tool to be called with instead. */
  arguments?: unknown;
  /** The gate was away, so there is nobody to tell the result. */
  unchecked?: boolean;
}

interface Call {
  tool: string;
  arguments: unknown;
  call_id?: string;
  span_id?: string;
}

/** The agent may have deleted its own. */
function folder(): string | undefined {
  try {
    return process.cwd();
  } catch {
    return undefined;
  }
}

function question(state: RunState, call: Call): object {
  const words = {
    reasoning: state.reasoning || undefined,
    user_message: state.userMessage.slice(0, MAX_MESSAGE_CHARS) || undefined,
  };
  return {
    run_id: state.id,
    agent: agentOf(state),
    conversation_id: state.conversationId || undefined,
    host: hostname(),
    folder: folder(),
    ...call,
    ...(settings().content && words),
  };
}

/** Resolves once there is a decision. Nudges and operators' messages go to `state.notes`. */
export async function decide(state: RunState, call: Call, signal?: AbortSignal): Promise<Verdict> {
  const { api, headers, failClosed } = settings();
  const body = question(state, call);
  try {
    const answer = await request<Answer>(`${api}/api/v1/gate`, { body, headers, signal });
    keepMessages(state, answer);
    const held = answer.decision === "hold";
    return verdict(state, held ? await awaitHold(state, String(answer.hold_id), signal) : answer);
  } catch (error) {
    if (!(error instanceof Away)) throw explained(error);
    const action = failClosed ? "is denied" : "runs unchecked";
    warn(`the gate at ${api} is away, so ${call.tool} ${action}: ${error.message}`);
    return failClosed ? { denial: UNREACHABLE } : { unchecked: true };
  }
}

/** Resolves once the gate knows how a call went: its span could lose the race with the next. */
export async function report(
  state: RunState,
  call: Call,
  said: string,
  error: boolean,
): Promise<void> {
  const { api, headers, content } = settings();
  const result = content ? said.slice(0, MAX_RESULT_CHARS) : undefined;
  const body = { ...question(state, call), result, error };
  try {
    await request(`${api}/api/v1/gate/results`, { body, headers });
  } catch (trouble) {
    warn(`the gate at ${api} was not told the result of ${call.tool}: ${trouble}`);
  }
}

export function warn(text: string): void {
  process.emitWarning(text, "SpanwardenWarning");
}

export function explained(error: unknown): unknown {
  if (!(error instanceof Refused)) return error;
  const setting = [401, 403].includes(error.status) ? "SPANWARDEN_TOKEN" : "SPANWARDEN_API";
  const advice = [200, 401, 403, 404].includes(error.status) ? ` (check ${setting})` : "";
  return new GateError(`${settings().api} answered ${error.message}${advice}`);
}

/** A held call never fails open: the gate has already said that it needs a person. */
async function awaitHold(state: RunState, holdId: string, signal?: AbortSignal): Promise<Answer> {
  const { api, headers } = settings();
  const url = `${api}/api/v1/holds/${encodeURIComponent(holdId)}?wait=${POLL_SECONDS}`;
  const timeoutMs = (POLL_SECONDS + 10) * 1000;
  let lastHeard = performance.now();
  while (performance.now() - lastHeard < OUTAGE_MS) {
    try {
      const answer = await request<Answer>(url, { headers, timeoutMs, signal });
      lastHeard = performance.now();
      keepMessages(state, answer);
      if (answer.decision !== "hold") return answer;
    } catch (error) {
      if (!(error instanceof Away)) throw error;
      await sleep(RETRY_MS, undefined, { signal });
    }
  }
  return { decision: "deny", hint: UNREACHABLE };
}

function keepMessages(state: RunState, answer: Answer): void {
  for (const text of answer.messages ?? []) state.notes.push(`Message from the operator: ${text}`);
}

function verdict(state: RunState, answer: Answer): Verdict {
  if (answer.stop) {
    const denial = [answer.hint || "This run was stopped.", ...state.notes.splice(0)].join("\n\n");
    state.stop.abort(new RunStopped(denial));
    return { denial };
  }
  if (answer.decision === "deny") {
    return { denial: answer.hint || "This call was denied and did not run." };
  }
  if (answer.decision !== "allow") {
    throw new GateError(`the gate's decision is unknown to this SDK: ${answer.decision}`);
  }
  if (answer.hint) state.notes.push(answer.hint);
  return answer.arguments_changed ? { arguments: answer.arguments ?? null } : {};
}
