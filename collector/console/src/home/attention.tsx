import { ALERT_CHANGES, AlertLine, urgentFirst } from "../alerts/alert-list";
import type { AlertList, RunSummary, Attention as WorstRuns } from "../api/schema";
import { named, type Reply, useApi } from "../api/use-api";
import { href, type Query } from "../router";
import { FLAGGED, runsLink } from "../runs/link";
import { Flags, Health, OutcomeMark, Risk, SourceBadge } from "../ui/badges";
import { Card, Empty, Loaded } from "../ui/page";
import { Ago } from "../ui/time";

function RunLine({ run }: { run: RunSummary }) {
  // A hijack is why its run leads the list, so that flag is never the one left out.
  const flags = run.flags
    .filter((flag) => flag !== "risk")
    .toSorted((a, b) => Number(b === "hijack") - Number(a === "hijack"));
  return (
    <a class="item" href={`/runs/${run.trace_id}`}>
      <OutcomeMark outcome={run.outcome} />
      <div class="grow">
        <div class="title">{run.title || run.trace_id}</div>
        <div class="muted title">
          {run.agent} · <Ago time={run.start_time} />
        </div>
      </div>
      <SourceBadge source={run.source} />
      {run.flags.includes("risk") && <Risk risk={run.risk} long />}
      <Flags flags={flags.slice(0, 2)} />
      <Health health={run.health} />
    </a>
  );
}

const SHOWN = 5;

/** An alert is firing now, so the period does not narrow these. */
export function Firing({ filter: { agent, environment } }: { filter: Query }) {
  const firing = { agent, environment, state: "firing", sort: "severity" };
  const reply = useApi<AlertList>(href("/alerts", firing), ALERT_CHANGES);
  const all = <a href={href("/alerts", { agent, environment })}>All alerts</a>;
  return (
    <Card title="Firing alerts" aside={all}>
      <Loaded reply={reply}>
        {({ alerts }) =>
          alerts.length ? (
            alerts
              .toSorted(urgentFirst)
              .slice(0, SHOWN)
              .map((alert) => <AlertLine key={alert.id} alert={alert} />)
          ) : (
            <Empty icon="alert" title="No alert is firing" />
          )
        }
      </Loaded>
    </Card>
  );
}

export function useWorstRuns(filter: Query): Reply<WorstRuns> {
  return useApi(href("/overview/attention", filter), {
    on: named("finding"),
    gapMs: 2000,
    everyMs: 30_000,
  });
}

export function Attention({ filter, reply }: { filter: Query; reply: Reply<WorstRuns> }) {
  return (
    <Card title="Needs attention" aside={<a href={runsLink(filter, FLAGGED)}>All flagged runs</a>}>
      <Loaded reply={reply}>
        {({ runs }) =>
          runs.length ? (
            runs.map((run) => <RunLine key={run.trace_id} run={run} />)
          ) : (
            <Empty icon="success" title="No finding in this period is waiting for review" />
          )
        }
      </Loaded>
    </Card>
  );
}
