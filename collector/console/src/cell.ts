import { useLayoutEffect, useState } from "preact/hooks";

/** A value that lives outside the component tree. */
export class Cell<T> {
  readonly watchers = new Set<() => void>();
  #value: T;

  constructor(value: T) {
    this.#value = value;
  }

  get(): T {
    return this.#value;
  }

  set(value: T): void {
    this.#value = value;
    for (const watcher of this.watchers) watcher();
  }
}

export function useCell<T>(cell: Cell<T>): T {
  const [, setSeen] = useState(cell.get());
  useLayoutEffect(() => {
    const watcher = () => setSeen(cell.get());
    cell.watchers.add(watcher);
    watcher();
    return () => void cell.watchers.delete(watcher);
  }, [cell]);
  return cell.get();
}
