import { useState } from "preact/hooks";
import { operate } from "../api/client";
import { me } from "../api/me";
import type { Hold } from "../api/schema";
import { logins } from "../api/tokens";
import { useCell } from "../cell";
import { plural } from "../format";
import { Action } from "../ui/controls";
import { Icon } from "../ui/icon";
import { Callout, Card } from "../ui/page";
import { ChangeDialog } from "./change-dialog";
import { TimeLeft } from "./waiting";

function Quorum({ hold: { quorum, owner, approved_by, message } }: { hold: Hold }) {
  if (!quorum) return null;
  const others = quorum.not_by_owner ? `, other than ${owner ?? "the agent's owner"}` : "";
  return (
    <Callout tone="accent">
      This call needs {plural(quorum.people, "approval")} by name{others}.{" "}
      {approved_by.length > 0 && `Approved so far by ${approved_by.join(" and ")}.`}
      {message && ` For the agent: “${message}”`}
    </Callout>
  );
}

/** Why this person's approval would not count, if that is plain already. */
function barOf({ quorum, owner, approved_by }: Hold, name?: string | null): string | undefined {
  const isThem = (other: string | null) =>
    Boolean(name) && other?.toLowerCase() === name?.toLowerCase();
  if (approved_by.some(isThem)) return "You have approved it, and it waits for somebody else.";
  if (quorum?.not_by_owner && isThem(owner))
    return "Your own agent asks, so somebody else must approve.";
}

export function Decide({ hold }: { hold: Hold }) {
  const [message, setMessage] = useState("");
  const [editing, setEditing] = useState(false);
  const [reader, operator] = [useCell(me), useCell(logins.operate)];
  const bar = barOf(hold, operator ? operator.name : reader?.can_operate ? reader.name : null);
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
        <Quorum hold={hold} />
        <textarea
          aria-label="Message for the agent"
          placeholder="Message for the agent (optional)"
          rows={3}
          value={message}
          onInput={(event) => setMessage(event.currentTarget.value)}
        />
        {bar && <p class="muted">{bar}</p>}
        <div class="decide">
          <Action look="danger" icon="error" run={() => decide("deny")}>
            Deny
          </Action>
          <button
            type="button"
            disabled={Boolean(bar) || (hold.quorum?.people ?? 1) > 1}
            onClick={() => setEditing(true)}
          >
            <Icon name="edit" />
            Change arguments
          </button>
          <Action icon="success" disabled={Boolean(bar)} run={() => decide("allow")}>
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
