import { useState } from "preact/hooks";
import { SEVERITIES, useAgents } from "../api/runs";
import type { Alert, AlertList, AlertSetup } from "../api/schema";
import { useApi } from "../api/use-api";
import { setQuery, useQuery } from "../router";
import { Chip } from "../runs/filters";
import { Select, Tabs } from "../ui/controls";
import { Icon } from "../ui/icon";
import { Callout, Card, Empty, Page } from "../ui/page";
import { Paged } from "../ui/paged";
import { ALERT_CHANGES, AlertLine, PAGE_LENGTH, urgentFirst } from "./alert-list";
import { Rules } from "./rules";
import { matchersOf, SilenceDialog } from "./silence-dialog";
import { Silences } from "./silences";

const TABS = { active: "Active", history: "History", silences: "Silences", rules: "Rules" };

function Alerts({
  history,
  onSilence,
}: {
  history: boolean;
  onSilence: (matchers: string[]) => void;
}) {
  const { agent, environment, severity, rule, match } = useQuery();
  const filter = { agent, environment, severity, rule, match };
  const agents = useAgents();
  const rules = useApi<AlertSetup>("/alerts/rules").data?.rules ?? [];
  const silence = (alert: Alert) =>
    onSilence(matchersOf(alert, rules.find((it) => it.name === alert.rule)?.label_names ?? []));
  const filters = (
    <>
      {match && <Chip name="match" value={match} />}
      {environment && <Chip name="environment" value={environment} />}
      <Select
        label="Rule"
        value={rule}
        options={rules.map((it) => it.name)}
        onChange={(rule) => setQuery({ rule })}
      />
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
  const none = history ? "No alerts so far" : "No alert is active";
  const query = {
    ...filter,
    ...(!history && { state: "active", sort: "severity" }),
    limit: PAGE_LENGTH,
  };
  return (
    <Card title={history ? "All alerts" : "Pending and firing"} aside={filters}>
      <Paged<AlertList> path="/alerts" query={query} refresh={ALERT_CHANGES}>
        {({ alerts, partial }, isFirst) => (
          <>
            {isFirst && partial && (
              <Callout tone="warning">
                ClickHouse is away, so these are only the alerts that this collector holds.
              </Callout>
            )}
            {isFirst && alerts.length === 0 && (
              <Empty
                icon="alert"
                title={
                  Object.values(filter).some(Boolean) ? "No alert matches these filters" : none
                }
              />
            )}
            {(history ? alerts : alerts.toSorted(urgentFirst)).map((alert) => (
              <AlertLine key={alert.id} alert={alert}>
                <button
                  type="button"
                  class="slot"
                  aria-label={`Silence ${alert.rule}${alert.agent && ` for ${alert.agent}`}`}
                  disabled={rules.length === 0}
                  onClick={() => silence(alert)}
                >
                  Silence
                </button>
              </AlertLine>
            ))}
          </>
        )}
      </Paged>
    </Card>
  );
}

export function AlertsPage() {
  const { tab = "active" } = useQuery();
  const [silencing, setSilencing] = useState<string[] | null>(null);
  const actions = (
    <>
      <Tabs label="Part" value={tab} options={TABS} onChange={(tab) => setQuery({ tab })} />
      <button type="button" onClick={() => setSilencing([])}>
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
      {silencing && <SilenceDialog matchers={silencing} onClose={() => setSilencing(null)} />}
    </Page>
  );
}
