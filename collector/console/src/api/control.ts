import type { Finding } from "./runs";

export interface Hold {
  hold_id: string;
  decision: "hold" | "allow" | "deny";
  run_id: string;
  agent: string;
  tool: string;
  call_id: string | null;
  arguments: unknown;
  arguments_changed: boolean;
  original_arguments: unknown;
  diff: string | null;
  reasoning: string | null;
  risk: number | null;
  reasons: string[];
  rules: string[];
  findings: Finding[];
  created_at: string;
  expires_at: string;
  decided_at: string | null;
  by: string | null;
  message: string | null;
}

/** An answer of the gate, the end of a hold, or an operator's order. */
export interface Decision {
  id: string;
  time: string;
  tool: string;
  call_id: string | null;
  decision: string;
  would: string | null;
  reasons: string[];
  rules: string[];
  message: string | null;
  hold_id: string | null;
  by: string;
}

export interface Order {
  id: string;
  action: "pause" | "stop";
  run_id: string | null;
  agent: string | null;
  message: string | null;
  by: string;
  time: string;
}

/** Whether the call waits only for its run to resume, and so needs no decision. */
export function isPaused(hold: Hold): boolean {
  return hold.rules.length === 1 && hold.rules[0] === "gate.paused";
}

/** A client of the gate may name its run anything; only a trace id has a page. */
export function runPath(runId: string): string | undefined {
  return /^[0-9a-f]{32}$/i.test(runId) ? `/runs/${runId}` : undefined;
}
