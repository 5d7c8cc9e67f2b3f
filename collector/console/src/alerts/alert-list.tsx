import type { ComponentChildren } from "preact";
import { SEVERITIES } from "../api/runs";
import type { Alert, AlertList } from "../api/schema";
import { named, type Reply, useApi } from "../api/use-api";
import { duration } from "../format";
import { href, type Query } from "../router";
import { Badge, SourceBadge } from "../ui/badges";
import { Icon } from "../ui/icon";
import { Sentence, visible } from "../ui/text";
import { Ago } from "../ui/time";

export function useAlerts(filter: Query): Reply<AlertList> {
  return useApi(href("/alerts", filter), { on: named("alert"), gapMs: 2000, everyMs: 20_000 });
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
          {[alert.rule, alert.agent].filter(Boolean).join(" · ")} · <Ago time={alert.started_at} />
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
