import { useState } from "preact/hooks";
import { operate } from "../api/client";
import type { Hold } from "../api/schema";
import { Action } from "../ui/controls";
import { Icon } from "../ui/icon";
import { Card } from "../ui/page";
import { ChangeDialog } from "./change-dialog";
import { TimeLeft } from "./waiting";

export function Decide({ hold }: { hold: Hold }) {
  const [message, setMessage] = useState("");
  const [editing, setEditing] = useState(false);
  const decide = (decision: string, changed?: unknown) =>
    operate("POST", `/holds/${hold.hold_id}`, (by) => ({
      decision,
      by,
      message: message.trim() || undefined,
      arguments: changed,
    }));
  return (
    <Card title="Your decision" aside={<TimeLeft hold={hold} />}>
      <div class="stack">
        <textarea
          aria-label="Message for the agent"
          placeholder="Message for the agent (optional)"
          rows={3}
          value={message}
          onInput={(event) => setMessage(event.currentTarget.value)}
        />
        <div class="decide">
          <Action look="danger" icon="error" run={() => decide("deny")}>
            Deny
          </Action>
          <button type="button" onClick={() => setEditing(true)}>
            <Icon name="edit" />
            Change arguments
          </button>
          <Action icon="success" run={() => decide("allow")}>
            Approve
          </Action>
        </div>
      </div>
      {editing && (
        <ChangeDialog
          hold={hold}
          approve={(changed) => decide("allow", changed)}
          onClose={() => setEditing(false)}
        />
      )}
    </Card>
  );
}
