/** Serves a tool's result from `spanwarden replay`, in place of the tool. */

import { RecordedError, ReplayDiverged, ReplayError, ToolTimeout } from "./errors.js";
import { Refused, request } from "./http.js";

interface Answer {
  result?: string | null;
  error?: string | null;
  timeout?: boolean;
  json?: boolean | null;
}

export async function recorded(url: string, tool: string, args: unknown): Promise<unknown> {
  const failure = `the replay at ${url} gave no result for ${tool}`;
  const { result, error, timeout, json } = await request<Answer>(`${url.replace(/\/$/, "")}/tool`, {
    body: { tool, arguments: args },
    timeoutMs: 60_000,
  }).catch((cause) => {
    if (cause instanceof Refused && cause.status === 409) throw new ReplayDiverged(cause.reason);
    throw new ReplayError(`${failure}: ${cause.message}`, { cause });
  });
  if (timeout) throw new ToolTimeout(error || `${tool} timed out`);
  if (typeof error === "string") throw new RecordedError(error);
  if (result === undefined) throw new ReplayError(failure);
  if (result === null || !(json ?? /^[{[]/.test(result))) return result;
  try {
    return JSON.parse(result);
  } catch {
    return result;
  }
}
