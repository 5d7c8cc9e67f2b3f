/** JSON over HTTP, telling a server that is away from one that refuses. */

import { context } from "@opentelemetry/api";
import { suppressTracing } from "@opentelemetry/core";
import { toJson } from "./content.js";

/** The API hangs up on a larger body, which could pass for being away, and fail open. */
const MAX_BODY_BYTES = 8 << 20;

/** No connection, no answer in time, or a 5xx status. */
export class Away extends Error {}

/** Any other answer than a JSON object with status 200. */
export class Refused extends Error {
  constructor(
    readonly status: number,
    readonly reason: string,
  ) {
    super(`HTTP ${status}: ${reason}`);
  }
}

interface RequestOptions {
  /** Posted if given. */
  body?: object;
  headers?: Record<string, string>;
  timeoutMs?: number;
  signal?: AbortSignal;
}

export async function request<T>(url: string, options: RequestOptions): Promise<T> {
  const { body, headers, timeoutMs = 10_000, signal } = options;
  const data = body && toJson(body);
  if (data && Buffer.byteLength(data) > MAX_BODY_BYTES) {
    throw new Refused(413, "the call is larger than 8 MiB");
  }
  // Built outside the `try`: a malformed URL or token is not a server that is away.
  const prepared = new Request(url, {
    method: body ? "POST" : "GET",
    headers: { "content-type": "application/json", ...headers },
    body: data,
    redirect: "manual",
  });
  const limit = AbortSignal.timeout(timeoutMs);
  let response: Response;
  let text: string;
  try {
    response = await context.with(suppressTracing(context.active()), () =>
      fetch(prepared, { signal: signal ? AbortSignal.any([signal, limit]) : limit }),
    );
    text = await response.text();
  } catch (error) {
    signal?.throwIfAborted();
    // Reading `limit` here also keeps it alive: `AbortSignal.any` holds its sources weakly.
    const cause = limit.aborted ? "no answer in time" : ((error as Error).cause ?? error);
    throw new Away(String(cause));
  }
  const answer = parsed(text);
  if (response.status === 200 && answer) return answer as T;
  const refusal = new Refused(
    response.status,
    answer?.error ?? "not an answer of Spanwarden's API",
  );
  throw response.status >= 500 ? new Away(refusal.message) : refusal;
}

function parsed(text: string): { error?: string } | undefined {
  try {
    const value = JSON.parse(text);
    return typeof value === "object" ? value : undefined;
  } catch {
    return undefined;
  }
}
