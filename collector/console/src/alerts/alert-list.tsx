import type { ComponentChildren } from "preact";
import { SEVERITIES } from "../api/runs";
import type { Alert, AlertList } from "../api/schema";
import { named, useApi } from "../api/use-api";
import { duration } from "../format";
import { Badge, SourceBadge } from "../ui/badges";
import { Icon } from "../ui/icon";
import { Sentence, visible } from "../ui/text";
import { Ago } from "../ui/time";

export const PAGE_LENGTH = 100;
/** The poll is for what ends by the clock, of which no event tells. */
export const ALERT_CHANGES = { on: named("alert"), gapMs: 1000, everyMs: 20_000 };

/** Of the firing alerts, those that are not silenced. */
export function useFiringCount(): number | undefined {
  const list = useApi<AlertList>(`/alerts?state=firing&limit=${PAGE_LENGTH}`, ALERT_CHANGES).data;
  return list?.alerts.filter((alert) => !alert.silenced).length;
}

/** What someone is being told about comes first, and then the gravest. */
export function urgentFirst(a: Alert, b: Alert): number {
  const quiet = (it: Alert) => Number(it.silenced || it.state !== "firing");
  return quiet(a) - quiet(b) || SEVERITIES.indexOf(b.severity) - SEVERITIES.indexOf(a.severity);
}

export function AlertLine({ alert, children }: { alert: Alert; children?: ComponentChildren }) {
  // Both come from rule files or stored rows, so neither is trusted to be a harmless address.
  const page = /^\/[a-z]/.test(alert.path) ? alert.path : "/alerts";
  const runbook = /^https?:\/\//.test(alert.runbook_url) && alert.runbook_url;
  const tone = alert.state === "firing" && !alert.silenced ? alert.severity : "info";
  const about = [alert.rule, alert.agent, alert.labels.environment, alert.labels.tenant];
  return (
    <div class="item">
      <span class={`tinted ${tone}`}>
        <Icon name="alert" />
      </span>
      <a class="grow plain" href={page}>
        <div class="clamped">
          <Sentence text={alert.summary} />
        </div>
        {alert.description && (
          <div class="muted title quoted" title={alert.description}>
            {visible(alert.description)}
          </div>
        )}
        <div class="muted title">
          {about.filter(Boolean).join(" · ")} · <Ago time={alert.started_at} />
          {alert.resolved_at &&
            ` · lasted ${duration(Date.parse(alert.resolved_at) - Date.parse(alert.started_at))}`}
        </div>
      </a>
      <SourceBadge source={alert.source} />
      {runbook && (
        <a href={runbook} target="_blank" rel="noreferrer">
          Runbook
        </a>
      )}
      <Badge tone={tone}>{alert.severity}</Badge>
      {alert.state === "pending" && <span class="badge outline">pending</span>}
      {alert.state === "resolved" || alert.silenced ? (
        <span class="badge outline slot">{alert.resolved_at ? "resolved" : "silenced"}</span>
      ) : (
        children
      )}
    </div>
  );
}
