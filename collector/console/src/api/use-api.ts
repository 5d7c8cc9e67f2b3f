import { useEffect, useRef, useState } from "preact/hooks";
import { ApiError, get } from "./client";
import { type Happening, listeners } from "./events";
import { unlocked } from "./tokens";

export interface Reply<T> {
  data?: T;
  /** Of the latest attempt; `data` may still hold an earlier answer. */
  error?: ApiError;
}

export interface Refresh<T> {
  /** The events that change the answer. */
  on?: (happening: Happening) => boolean;
  /** The least time between two readings that events cause. */
  gapMs?: number;
  /** For what changes without an event, or on another collector. */
  everyMs?: number;
  evenIfHidden?: boolean;
  /** An answer that needs no more polling. */
  until?: (data: T) => boolean;
}

/** An event can come before ClickHouse has its rows, so the answer is read once more after this. */
const SETTLE_MS = 2000;

/** After these, any answer may have changed. A review has its run judged again. */
const GENERAL = ["missed", "ready", "review"];

/** A costly answer is asked for less often: it may take up this share of the time. */
const BUSY_SHARE = 0.25;

/** Reads `path` under `/api/v1`, and keeps the answer fresh. A null path reads nothing. */
export function useApi<T>(path: string | null, refresh: Refresh<T> = {}): Reply<T> {
  const [state, setState] = useState<Reply<T> & { path?: string }>({});
  const options = useRef(refresh);
  options.current = refresh;

  useEffect(() => {
    if (path === null) return;
    const stop = new AbortController();
    let latest: T | undefined;
    let wanted = false;
    let busy = false;
    let resting: number | undefined;
    let settling: number | undefined;

    const load = async () => {
      wanted = busy || resting !== undefined;
      if (wanted || stop.signal.aborted) return;
      busy = true;
      const began = performance.now();
      const reply: Reply<T> = await get<T>(path, stop.signal).then(
        (data) => ({ data }),
        (error) => ({ error: error instanceof ApiError ? error : new ApiError(0, String(error)) }),
      );
      if (stop.signal.aborted) return;
      setState((old) => ({ path, data: old.path === path ? old.data : undefined, ...reply }));
      latest = reply.data;
      busy = false;
      if (reply.error?.status === 401) void unlocked().then(load);
      const fairRest = (performance.now() - began) * (1 / BUSY_SHARE - 1);
      resting = setTimeout(
        wake,
        Math.min(Math.max(options.current.gapMs ?? 300, fairRest), 15_000),
      );
    };
    const wake = () => {
      clearTimeout(resting);
      resting = undefined;
      if (wanted) void load();
    };
    const listener = (happening: Happening) => {
      const { on } = options.current;
      const ownAction = happening.name === "acted";
      const general = ownAction || GENERAL.includes(happening.name);
      if (!on || !(general || on(happening))) return;
      if (ownAction) wake();
      void load();
      clearTimeout(settling);
      if (happening.name !== "ready") settling = setTimeout(load, SETTLE_MS);
    };
    const { everyMs, evenIfHidden, until } = options.current;
    const poll = () => {
      const final = latest !== undefined && until?.(latest);
      if (!final && (evenIfHidden || !document.hidden)) void load();
    };
    const polling = everyMs && setInterval(poll, everyMs);

    listeners.add(listener);
    void load();
    return () => {
      stop.abort();
      listeners.delete(listener);
      clearInterval(polling);
    };
  }, [path]);

  return state.path === path ? state : {};
}

export function named(...names: string[]): (happening: Happening) => boolean {
  return (happening) => names.includes(happening.name);
}
