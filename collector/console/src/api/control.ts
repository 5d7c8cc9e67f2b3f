import type { Hold } from "./schema";

/** Whether the call waits only for its run to resume, and so needs no decision. */
export function isPaused(hold: Hold): boolean {
  return hold.rules.length === 1 && hold.rules[0] === "gate.paused";
}

/** A client of the gate may name its run anything; only a trace id has a page. */
export function runPath(runId: string): string | undefined {
  return /^[0-9a-f]{32}$/i.test(runId) ? `/runs/${runId}` : undefined;
}
