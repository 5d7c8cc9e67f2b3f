import { useEffect, useState } from "preact/hooks";
import { operate } from "../api/client";
import type { Alert, SilencePreview } from "../api/schema";
import { useApi } from "../api/use-api";
import { plural } from "../format";
import { href, setQuery } from "../router";
import { Dialog } from "../ui/controls";
import { Callout } from "../ui/page";
import { Sentence } from "../ui/text";
import { ALERT_CHANGES } from "./alert-list";

const TYPING_MS = 300;
/** These name one occurrence, which is sent only once, so with them nothing would be silenced. */
const ONE_OFF = ["trace_id", "finding_id", "hold"];

/** A label of its rule that the alert lacks is matched as empty, or every tenant's would match. */
export function matchersOf(alert: Alert, labelsOfRule: string[]): string[] {
  const names = new Set(["alertname", ...labelsOfRule, ...Object.keys(alert.labels)]);
  return [...names]
    .filter((name) => !alert.expires_at || !ONE_OFF.includes(name))
    .map((name) => `${name}=${JSON.stringify(alert.labels[name] ?? "")}`);
}

function Coverage({ typed }: { typed: string }) {
  const [matchers, setMatchers] = useState(typed);
  useEffect(() => {
    const timer = setTimeout(() => setMatchers(typed), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  const path = matchers.trim() ? href("/silences/preview", { matchers }) : null;
  const { data, error } = useApi<SilencePreview>(path, ALERT_CHANGES);
  return (
    <section class="coverage" aria-label="What it covers" aria-live="polite">
      {error && <Callout tone="warning">{error.message}</Callout>}
      {data?.note && <Callout tone="warning">{data.note}</Callout>}
      {data && (
        <>
          <strong>
            Covers {data.covers ? plural(data.covers, "active alert") : "no active alert"}, and any
            later one that matches
          </strong>
          {data.examples.map((alert) => (
            <div key={alert.id} class="muted title">
              <Sentence text={alert.summary} />
            </div>
          ))}
          {data.covers > data.examples.length && (
            <div class="faint">and {data.covers - data.examples.length} more</div>
          )}
        </>
      )}
    </section>
  );
}

/** `matchers` are those that the silence starts out with. */
export function SilenceDialog({ matchers, onClose }: { matchers: string[]; onClose: () => void }) {
  const [typed, setTyped] = useState(matchers.join("\n"));
  const run = async (field: (name: string) => string) => {
    const silence = {
      matchers: typed.split("\n").filter((line) => line.trim()),
      duration: field("duration"),
      comment: field("comment"),
    };
    await operate("POST", "/silences", (created_by) => ({ ...silence, created_by }));
    // Nothing in the list of alerts need show a silence that began from none of them.
    if (matchers.length === 0) setQuery({ tab: "silences" });
  };
  return (
    <Dialog title="Silence alerts" tall onClose={onClose} submit={{ label: "Silence", run }}>
      <p class="muted">
        An alert that meets every matcher is recorded, and not sent. Remove a line to cover more, or
        use <code>!=</code>, or <code>=~</code> for a regular expression.
      </p>
      <label>
        Matchers, one a line
        <textarea
          class="mono"
          rows={Math.max(3, matchers.length)}
          required
          spellcheck={false}
          placeholder={'alertname="RunLoop"\nagent=~"support-.*"'}
          value={typed}
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
      </label>
      <Coverage typed={typed} />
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
