import { useEffect, useState } from "preact/hooks";
import { href, type Query } from "../router";
import { ApiError, get } from "./client";
import { type Refresh, type Reply, useApi } from "./use-api";

export interface Pages<T> extends Reply<T> {
  /** The first page, which is also `data`, and those read after it. */
  pages: T[];
  /** Reads one more. Absent on the last page. */
  more?: () => void;
}

/** A list that has a cursor. Whenever its first page is read again, so are the others. */
export function usePages<T extends { next_cursor?: string | null }>(
  path: string,
  query: Query,
  refresh: Refresh<T>,
): Pages<T> {
  const address = href(path, query);
  const first = useApi<T>(address, refresh);
  const [wanted, setWanted] = useState({ address, count: 0 });
  const [later, setLater] = useState<Reply<T[]> & { address?: string }>({});
  const count = wanted.address === address ? wanted.count : 0;

  useEffect(() => {
    if (!first.data || count === 0) return;
    const stop = new AbortController();
    const readAll = async () => {
      const pages: T[] = [];
      let cursor = first.data?.next_cursor;
      while (cursor && pages.length < count) {
        const page = await get<T>(href(path, { ...query, cursor }), stop.signal);
        pages.push(page);
        cursor = page.next_cursor;
      }
      return pages;
    };
    readAll().then(
      (data) => stop.signal.aborted || setLater({ address, data }),
      (cause) => {
        if (stop.signal.aborted) return;
        const error = cause instanceof ApiError ? cause : new ApiError(0, String(cause));
        setLater((old) => ({ address, data: old.address === address ? old.data : [], error }));
      },
    );
    return () => stop.abort();
  }, [first.data, count]);

  const rest = count > 0 && later.address === address ? later : {};
  const pages = first.data ? [first.data, ...(rest.data ?? [])] : [];
  const more = () => setWanted({ address, count: count + 1 });
  return {
    data: first.data,
    error: first.error ?? rest.error,
    pages,
    more: pages.at(-1)?.next_cursor ? more : undefined,
  };
}

/** The items of all pages. One that moved while they were read is kept once. */
export function itemsOf<T>(lists: T[][], idOf: (item: T) => string): T[] {
  return [...new Map(lists.flat().map((item) => [idOf(item), item])).values()];
}
