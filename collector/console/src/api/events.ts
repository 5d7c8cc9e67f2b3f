import { createParser } from "eventsource-parser";
import { Cell } from "../cell";
import { ApiError, read } from "./client";
import type { RunSummary } from "./schema";
import { unlocked } from "./tokens";

export interface Happening {
  /** The event's name. After `missed`, anything may have changed. */
  name: string;
  run?: RunSummary;
}

const RETRY_MS = 2000;

export const listeners = new Set<(happening: Happening) => void>();
export const connection = new Cell<"connecting" | "live" | "away">("connecting");

export function announce(happening: Happening): void {
  for (const listener of listeners) listener(happening);
}

let lastId: string | undefined;

async function readStream(signal: AbortSignal): Promise<void> {
  const response = await read("/events", {
    signal,
    headers: lastId ? { "last-event-id": lastId } : {},
  });
  if (connection.get() === "away") announce({ name: "missed" });
  connection.set("live");
  const parser = createParser({
    onEvent({ id, event, data }) {
      // Whatever changed between the page's first requests and this stream was never announced.
      if (event === "ready" && !lastId) announce({ name: "ready" });
      lastId = id ?? lastId;
      if (event && event !== "ready") announce({ name: event, run: JSON.parse(data).run });
    },
  });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let part = await reader?.read(); part?.value !== undefined; part = await reader?.read()) {
    parser.feed(part.value);
  }
}

async function keepReading(signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    const failure = await readStream(signal).catch((error: unknown) => error);
    if (signal.aborted) return;
    connection.set("away");
    if (failure instanceof ApiError && failure.status === 401) await unlocked();
    else await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

/**
 * Reads the event stream while the tab is visible. A browser opens six connections to a host, so
 * six tabs that each held a stream would block every other request.
 */
export function followEvents(): void {
  let reading: AbortController | undefined;
  const follow = () => {
    reading?.abort();
    reading = new AbortController();
    if (!document.hidden) void keepReading(reading.signal);
  };
  document.addEventListener("visibilitychange", follow);
  follow();
}
