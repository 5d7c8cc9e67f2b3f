import { useState } from "preact/hooks";
import { operate, parseExactly } from "../api/client";
import type { Hold } from "../api/control";
import { Action, attempt, Dialog } from "../ui/controls";
import { Icon } from "../ui/icon";
import { Card } from "../ui/page";
import { TimeLeft } from "./waiting";

function parseArguments(text: string): unknown {
  try {
    return parseExactly(text);
  } catch (error) {
    throw new Error(
      `The arguments are not JSON: ${error instanceof Error ? error.message : error}`,
    );
  }
}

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
  const approveChanged = (field: (name: string) => string) =>
    attempt(() => {
      // The collector would read null as "no change", and run the call as it was.
      const changed = parseArguments(field("arguments"));
      if (changed === null) throw new Error("The arguments must be a JSON object.");
      return decide("allow", changed);
    });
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
        <div class="line wrap">
          <Action look="danger" icon="error" run={() => decide("deny")}>
            Deny
          </Action>
          <span class="grow" />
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
        <Dialog
          title={`Call ${hold.tool} with other arguments`}
          onClose={() => setEditing(false)}
          submit={{ label: "Approve with these", run: approveChanged }}
        >
          <label>
            Arguments, as JSON
            <textarea
              name="arguments"
              class="mono"
              rows={12}
              spellcheck={false}
              defaultValue={JSON.stringify(hold.arguments, null, 2)}
            />
          </label>
        </Dialog>
      )}
    </Card>
  );
}
