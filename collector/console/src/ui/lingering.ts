import { useRef } from "preact/hooks";
import { useNow } from "./time";

const LINGER_MS = 10_000;

export interface Lingering<T> {
  item: T;
  /** When it left the list. */
  goneAt?: number;
}

/**
 * The items, each in the place where it first appeared. One that has left stays there for a while,
 * or the next row's button would slide under the pointer.
 */
export function useLingering<T extends { id: string }>(items: T[]): Lingering<T>[] {
  const rows = useRef<Lingering<T>[]>([]);
  const fresh = new Map(items.map((item) => [item.id, item]));
  const now = Date.now();
  const isAiming = document.querySelector(".item:has(button):hover") !== null;
  const kept = rows.current.flatMap(({ item, goneAt = now }): Lingering<T>[] => {
    const current = fresh.get(item.id);
    fresh.delete(item.id);
    if (current) return [{ item: current }];
    return isAiming || now - goneAt < LINGER_MS ? [{ item, goneAt }] : [];
  });
  rows.current = [...kept, ...[...fresh.values()].map((item) => ({ item }))];
  useNow(kept.some((row) => row.goneAt) ? 1000 : null);
  return rows.current;
}
