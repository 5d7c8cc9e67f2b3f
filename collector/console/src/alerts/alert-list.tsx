import type { ComponentChildren } from "preact";
import type { Severity } from "../api/runs";
import { named, type Reply, useApi } from "../api/use-api";
import { href, type Query } from "../router";
import { Badge, SourceBadge } from "../ui/badges";
import { Icon } from "../ui/icon";
import { Sentence } from "../ui/text";
import { Ago } from "../ui/time";

export interface Alert {
  id: string;
  rule: string;
  state: "pending" | "firing" | "resolved";
  severity: Severity;
  labels: Record<string, string>;
  agent: string;
  source: "live" | "import" | "demo";
  summary: string;
  description: string;
  runbook_url: string;
  path: string;
  silenced: boolean;
  started_at: string;
  resolved_at: string | null;
}

export function useAlerts(filter: Query): Reply<{ alerts: Alert[]; partial: boolean }> {
  return useApi(href("/alerts", filter), { on: named("alert"), gapMs: 2000, everyMs: 20_000 });
}

export function AlertLine({ alert, children }: { alert: Alert; children?: ComponentChildren }) {
  // Both come from rule files or stored rows, so neither is trusted to be a harmless address.
  const page = /^\/[a-z]/.test(alert.path) ? alert.path : "/alerts";
  const runbook = /^https?:\/\//.test(alert.runbook_url) && alert.runbook_url;
  return (
    <div class="item">
      <span
        class={`tinted ${alert.state === "firing" ? alert.severity : "info"}`}
        title={alert.severity}
      >
        <Icon name="alert" />
      </span>
      <a class="grow plain" href={page} title={alert.description}>
        <div class="clamped">
          <Sentence text={alert.summary} />
        </div>
        <div class="muted title">
          {[alert.rule, alert.agent].filter(Boolean).join(" · ")} · <Ago time={alert.started_at} />
        </div>
      </a>
      <SourceBadge source={alert.source} />
      {alert.silenced && <span class="badge outline">silenced</span>}
      <Badge tone={alert.state === "firing" ? alert.severity : "info"}>
        {alert.state === "firing" ? alert.severity : alert.state}
      </Badge>
      {runbook && (
        <a href={runbook} target="_blank" rel="noreferrer">
          Runbook
        </a>
      )}
      {children}
    </div>
  );
}
