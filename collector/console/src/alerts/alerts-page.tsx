import { useState } from "preact/hooks";
import { SEVERITIES, useAgents } from "../api/runs";
import type { AlertSetup } from "../api/schema";
import { useApi } from "../api/use-api";
import { setQuery, useQuery } from "../router";
import { Select, Tabs } from "../ui/controls";
import { Icon } from "../ui/icon";
import { Callout, Card, Empty, Loaded, Page } from "../ui/page";
import { AlertLine, urgentFirst, useAlerts } from "./alert-list";
import { Rules } from "./rules";
import { SilenceDialog, Silences } from "./silences";

const TABS = { active: "Active", history: "History", silences: "Silences", rules: "Rules" };
const SHOWN = 200;

function Alerts({
  history,
  onSilence,
}: {
  history: boolean;
  onSilence: (labels: Record<string, string>) => void;
}) {
  const { agent, severity, rule } = useQuery();
  const reply = useAlerts({
    agent,
    severity,
    rule,
    state: history ? null : "active",
    limit: SHOWN,
  });
  const agents = useAgents();
  const rules = useApi<AlertSetup>("/alerts/rules").data?.rules.map((it) => it.name) ?? [];
  const filters = (
    <>
      <Select label="Rule" value={rule} options={rules} onChange={(rule) => setQuery({ rule })} />
      <Select
        label="Agent"
        value={agent}
        options={agents}
        onChange={(agent) => setQuery({ agent })}
      />
      <Select
        label="Severity"
        value={severity}
        options={SEVERITIES}
        onChange={(severity) => setQuery({ severity })}
      />
    </>
  );
  return (
    <Card title={history ? "All alerts" : "Pending and firing"} aside={filters}>
      <Loaded reply={reply}>
        {({ alerts, partial }) => (
          <>
            {partial && (
              <Callout tone="warning">
                ClickHouse is away, so these are only the alerts that this collector holds.
              </Callout>
            )}
            {alerts.length === 0 && (
              <Empty
                icon="alert"
                title={
                  agent || severity || rule
                    ? "No alert matches these filters"
                    : history
                      ? "No alerts so far"
                      : "No alert is active"
                }
              />
            )}
            {(history ? alerts : alerts.toSorted(urgentFirst)).map((alert) => (
              <AlertLine key={alert.id} alert={alert}>
                <button
                  type="button"
                  class="slot"
                  aria-label={`Silence ${alert.rule}${alert.agent && ` for ${alert.agent}`}`}
                  onClick={() =>
                    onSilence({ alertname: alert.rule, agent: alert.labels.agent ?? "" })
                  }
                >
                  Silence
                </button>
              </AlertLine>
            ))}
            {alerts.length === SHOWN && (
              <p class="item muted">These are the latest {SHOWN}; filter to see others.</p>
            )}
          </>
        )}
      </Loaded>
    </Card>
  );
}

export function AlertsPage() {
  const { tab = "active" } = useQuery();
  const [silencing, setSilencing] = useState<Record<string, string> | null>(null);
  const actions = (
    <>
      <Tabs label="Part" value={tab} options={TABS} onChange={(tab) => setQuery({ tab })} />
      <button type="button" onClick={() => setSilencing({})}>
        <Icon name="plus" />
        New silence
      </button>
    </>
  );
  return (
    <Page title="Alerts" actions={actions}>
      {tab === "silences" ? (
        <Silences />
      ) : tab === "rules" ? (
        <Rules />
      ) : (
        <Alerts history={tab === "history"} onSilence={setSilencing} />
      )}
      {silencing && <SilenceDialog labels={silencing} onClose={() => setSilencing(null)} />}
    </Page>
  );
}
