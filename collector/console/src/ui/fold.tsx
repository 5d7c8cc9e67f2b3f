import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

/** What it holds is drawn, and so read, only while it is open. */
export function Fold({
  title,
  children,
}: {
  title: ComponentChildren;
  children: ComponentChildren;
}) {
  const [open, setOpen] = useState(false);
  return (
    <details class="fold" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{title}</summary>
      {open && <div class="stack">{children}</div>}
    </details>
  );
}
