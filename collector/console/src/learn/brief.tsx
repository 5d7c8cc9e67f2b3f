import { useState } from "preact/hooks";
import type { Brief } from "../api/schema";
import { useApi } from "../api/use-api";
import { Snippet } from "../home/connect";
import { Dialog } from "../ui/controls";
import { Loaded } from "../ui/page";

/** Opens the brief at `path`, which a person or a coding agent can work from. */
export function BriefButton({ path }: { path: string }) {
  const [open, setOpen] = useState(false);
  const reply = useApi<Brief>(open ? path : null);
  return (
    <>
      <button type="button" onClick={() => setOpen(true)}>
        Fix brief
      </button>
      {open && (
        <Dialog title="Fix brief" wide onClose={() => setOpen(false)}>
          <p class="muted">
            Hand this to a coding agent, or let <code>spanwarden fix</code> do so on a branch and
            check the result against recordings.
          </p>
          <Loaded reply={reply}>{({ text }) => <Snippet text={text} />}</Loaded>
        </Dialog>
      )}
    </>
  );
}
