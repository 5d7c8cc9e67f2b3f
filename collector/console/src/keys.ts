import { useEffect, useRef } from "preact/hooks";

/**
 * Whether the person moves the focus with Tab. A click leaves the focus on a control too, but
 * whoever presses Space after that does not mean to press the control again.
 */
let tabbing = true;
addEventListener("pointerdown", () => (tabbing = false), true);
addEventListener("keydown", (event) => (tabbing ||= event.key === "Tab"), true);

const TYPED_INTO = "input:not([type=range], [type=checkbox], [type=radio]), textarea, dialog";

/** Whether the key is meant for the focused control or the browser, and not for the page. */
export function isTaken(event: KeyboardEvent): boolean {
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return true;
  const { target, key } = event;
  if (!(target instanceof Element)) return false;
  if (target.closest(TYPED_INTO)) return true;
  const presses = key === "Enter" || key === " ";
  const controls = presses ? "select, a, button, summary, input:not([type=range])" : "select";
  return tabbing && target.closest(controls) !== null;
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
