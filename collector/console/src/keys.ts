import { useEffect, useRef } from "preact/hooks";

/** Whether the key is meant for the focused control or the browser, and not for the page. */
export function isTaken(event: KeyboardEvent): boolean {
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return true;
  const owners = "input:not([type=range]), textarea, select, dialog";
  const pressed = event.key === "Enter" || event.key === " ";
  const selector = pressed ? `${owners}, a, button, summary` : owners;
  return event.target instanceof Element && event.target.closest(selector) !== null;
}

/** Binds single keys, by `KeyboardEvent.key`, while the component is shown. */
export function useKeys(bindings: Record<string, () => void>): void {
  const latest = useRef(bindings);
  latest.current = bindings;
  useEffect(() => {
    const listener = (event: KeyboardEvent) => {
      const action = latest.current[event.key];
      if (!action || isTaken(event)) return;
      event.preventDefault();
      action();
    };
    addEventListener("keydown", listener);
    return () => removeEventListener("keydown", listener);
  }, []);
}
