import { operate } from "../api/client";
import type { SilenceList } from "../api/schema";
import { named, useApi } from "../api/use-api";
import { setQuery } from "../router";
import { Action, Dialog } from "../ui/controls";
import { Card, Empty, Loaded } from "../ui/page";
import { Ago, useNow } from "../ui/time";

/** `labels` are those that the silence starts out matching. */
export function SilenceDialog({
  labels,
  onClose,
}: {
  labels: Record<string, string>;
  onClose: () => void;
}) {
  const given = Object.entries(labels).filter(([, value]) => value);
  const run = async (field: (name: string) => string) => {
    const matchers = field("matchers")
      .split("\n")
      .map((line) => line.trim())
      .filter(Boolean);
    const silence = { matchers, duration: field("duration"), comment: field("comment") };
    await operate("POST", "/silences", (created_by) => ({ ...silence, created_by }));
    // Nothing in the list of alerts need show a silence that began from none of them.
    if (given.length === 0) setQuery({ tab: "silences" });
  };
  return (
    <Dialog title="Silence alerts" onClose={onClose} submit={{ label: "Silence", run }}>
      <p class="muted">
        An alert that meets every matcher is recorded, and not sent. Match on <code>alertname</code>
        , <code>agent</code>, <code>severity</code> or any other label, with <code>=</code>,{" "}
        <code>!=</code>, or <code>=~</code> for a regular expression.
      </p>
      <label>
        Matchers, one a line
        <textarea
          name="matchers"
          class="mono"
          rows={3}
          required
          spellcheck={false}
          placeholder='agent=~"support-.*"'
          defaultValue={given.map(([name, value]) => `${name}=${JSON.stringify(value)}`).join("\n")}
        />
      </label>
      <label>
        For how long, such as 30m or 7d
        <input name="duration" required defaultValue="2h" />
      </label>
      <label>
        Why (optional)
        <input name="comment" />
      </label>
    </Dialog>
  );
}

export function Silences() {
  const reply = useApi<SilenceList>("/silences", {
    on: named("alert"),
    everyMs: 30_000,
  });
  const now = useNow(10_000);
  return (
    <Loaded reply={reply}>
      {({ silences }) => (
        <Card title="Silences">
          {silences.length === 0 && (
            <Empty icon="alert" title="No silences">
              A silence keeps the alerts that it matches from being sent, for a while.
            </Empty>
          )}
          {silences.map((silence) => {
            const over = Date.parse(silence.ends_at) <= now;
            return (
              <div key={silence.id} class="item">
                <div class="grow">
                  <div class="line wrap">
                    {silence.matchers.map((matcher) => (
                      <code key={matcher}>{matcher}</code>
                    ))}
                  </div>
                  <div class="muted clamped">
                    {[silence.created_by && `by ${silence.created_by}`, silence.comment]
                      .filter(Boolean)
                      .join(" · ")}
                  </div>
                </div>
                {Date.parse(silence.starts_at) > now && (
                  <span class="muted">
                    starts <Ago time={silence.starts_at} />
                  </span>
                )}
                <span class="muted">
                  {over ? "ended" : "ends"} <Ago time={silence.ends_at} />
                </span>
                {!over && (
                  <Action run={() => operate("DELETE", `/silences/${silence.id}`, () => undefined)}>
                    End now
                  </Action>
                )}
              </div>
            );
          })}
        </Card>
      )}
    </Loaded>
  );
}
