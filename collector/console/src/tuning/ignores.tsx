import { useState } from "preact/hooks";
import { operate } from "../api/client";
import type { Ignore, IgnoreList, Suggestion } from "../api/schema";
import { named } from "../api/use-api";
import { itemsOf, usePages } from "../api/use-pages";
import { plural } from "../format";
import { href } from "../router";
import { Action, Dialog } from "../ui/controls";
import { More } from "../ui/more";
import { Card, Empty, Loaded } from "../ui/page";
import { Ago } from "../ui/time";

interface Reach {
  rule: string;
  agent: string | null;
  tool: string | null;
}

export function DurationField() {
  return (
    <label>
      For how long, such as 7d or forever
      <input name="duration" required defaultValue="30d" />
    </label>
  );
}

function Reaching({ of: { rule, agent, tool } }: { of: Reach }) {
  return (
    <div class="title">
      <a class="mono" href={href("/runs", { rule, agent: agent ?? undefined })}>
        {rule}
      </a>{" "}
      for <strong>{agent ?? "every agent"}</strong>
      {tool && (
        <>
          {" "}
          in <strong>{tool}</strong>
        </>
      )}
    </div>
  );
}

function Suggested({ suggestion }: { suggestion: Suggestion }) {
  const [taking, setTaking] = useState(false);
  const { rule, agent, tool, approvals, false_alarms } = suggestion;
  const grounds = [
    approvals > 0 && `approved ${plural(approvals, "time")}`,
    false_alarms > 0 && `marked false ${plural(false_alarms, "time")}`,
  ]
    .filter(Boolean)
    .join(" and ");
  const run = (field: (name: string) => string) => {
    const terms = { duration: field("duration"), reason: field("reason") };
    return operate("POST", "/ignores", (by) => ({ rule, agent, tool, by, ...terms }));
  };
  return (
    <div class="item">
      <div class="grow">
        <Reaching of={suggestion} />
        <div class="muted">In the last 30 days it was {grounds}, and never upheld.</div>
      </div>
      <button type="button" onClick={() => setTaking(true)}>
        Ignore…
      </button>
      {taking && (
        <Dialog
          title="Ignore in future"
          onClose={() => setTaking(false)}
          submit={{ label: "Ignore", run }}
        >
          <Reaching of={suggestion} />
          <p class="muted">It then raises no flag or alert there, and holds no call.</p>
          <DurationField />
          <label>
            Why (optional)
            <input name="reason" defaultValue={`It was ${grounds}.`} />
          </label>
        </Dialog>
      )}
    </div>
  );
}

function Ignored({ ignore }: { ignore: Ignore }) {
  return (
    <div class="item">
      <div class="grow">
        <Reaching of={ignore} />
        {ignore.call && <div class="mono clamped">{ignore.call.text}</div>}
        <div class="muted clamped">
          by {ignore.by}
          {ignore.reason && ` · ${ignore.reason}`}
        </div>
      </div>
      <span class="muted">
        {ignore.expires_at ? (
          <>
            ends <Ago time={ignore.expires_at} />
          </>
        ) : (
          "never ends"
        )}
      </span>
      <Action run={() => operate("DELETE", `/ignores/${ignore.id}`, () => undefined)}>Undo</Action>
    </div>
  );
}

export function Ignores() {
  const reply = usePages<IgnoreList>(
    "/ignores",
    {},
    { on: named("hold"), gapMs: 5000, everyMs: 30_000 },
  );
  const ignores = itemsOf(
    reply.pages.map((page) => page.ignores),
    (ignore) => ignore.id,
  );
  return (
    <Loaded reply={reply}>
      {({ suggestions }) => (
        <>
          {suggestions.length > 0 && (
            <Card title="Suggested">
              {suggestions.map((it) => (
                <Suggested key={JSON.stringify([it.rule, it.agent, it.tool])} suggestion={it} />
              ))}
            </Card>
          )}
          <Card title="Ignored">
            {ignores.length === 0 && (
              <Empty icon="tuning" title="Nothing is ignored">
                When you mark a finding as a false alarm, you can ignore its like in future.
              </Empty>
            )}
            {ignores.map((ignore) => (
              <Ignored key={ignore.id} ignore={ignore} />
            ))}
            <More read={reply.more} />
          </Card>
        </>
      )}
    </Loaded>
  );
}
