import type { Labels, Overview, RunPage } from "../api/schema";
import { named, useApi } from "../api/use-api";
import { Waiting } from "../approvals/waiting";
import { count, duration, percent } from "../format";
import { href, type Query, setQuery, useQuery } from "../router";
import { labelled, runsLink } from "../runs/link";
import { Select, Tabs } from "../ui/controls";
import { EnvironmentSelect } from "../ui/environment-select";
import { Callout, Card, Loaded, Page } from "../ui/page";
import { Ago } from "../ui/time";
import { Attention, Firing, useWorstRuns } from "./attention";
import { Connect } from "./connect";
import { cost, MeasureTiles, orDash, runsBehind } from "./measures";
import { Problems } from "./problems";

const PERIODS = { "1h": "1 h", "24h": "24 h", "7d": "7 d", "30d": "30 d" };

function AgentRow({ agent: it, filter }: { agent: Overview["agents"][number]; filter: Query }) {
  const link = (narrowing: Query) => runsLink(filter, labelled({ agent: it.agent }), narrowing);
  const behind = runsBehind(it);
  const cell = (text: string, narrowing: Query | undefined) => (
    <td class="number">
      {narrowing ? (
        <a class="figure" href={link(narrowing)}>
          {text}
        </a>
      ) : (
        text
      )}
    </td>
  );
  return (
    <tr>
      <td>
        <a href={link({})}>{it.agent || "unnamed"}</a>
      </td>
      {cell(count(it.runs), {})}
      {cell(count(it.flagged_runs), behind.flagged)}
      {cell(orDash(it.success_rate, percent), behind.failed)}
      {cell(orDash(it.healthy_rate, percent), behind.unhealthy)}
      {cell(orDash(it.median_ms, duration), behind.median)}
      {cell(orDash(it.p95_ms, duration), behind.p95)}
      {cell(orDash(it.tool_failure_rate, percent), behind.failedCalls)}
      {cell(cost(it), { sort: "cost" })}
    </tr>
  );
}

function Agents({ agents, filter }: { agents: Overview["agents"]; filter: Query }) {
  return (
    <Card title="Agents">
      <table>
        <thead>
          <tr>
            <th>Agent</th>
            {[
              "Runs",
              "Flagged",
              "Reported success",
              "Healthy",
              "Median",
              "p95",
              "Tool failures",
              "Cost",
            ].map((name) => (
              <th key={name} class="number">
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {agents.map((it) => (
            <AgentRow key={it.agent} agent={it} filter={filter} />
          ))}
        </tbody>
      </table>
    </Card>
  );
}

function Dashboard({ filter, latest }: { filter: Query; latest: string }) {
  const reply = useApi<Overview>(href("/overview", filter), {
    on: named("run"),
    gapMs: 5000,
    everyMs: 60_000,
  });
  // Asked for here, so that it does not wait for the figures.
  const worst = useWorstRuns(filter);
  return (
    <Loaded reply={reply}>
      {(overview) => (
        <>
          {overview.total.runs === 0 && (
            <Callout tone="accent">
              No run began in this period. The latest began <Ago time={latest} />:{" "}
              <a href="/runs">see all runs</a>.
            </Callout>
          )}
          <MeasureTiles overview={overview} filter={filter} />
          <div class="columns">
            <Attention filter={filter} reply={worst} />
            <Firing filter={filter} />
          </div>
          {overview.agents.length > 0 && <Agents agents={overview.agents} filter={filter} />}
        </>
      )}
    </Loaded>
  );
}

export function HomePage() {
  const { agent, environment, since = "24h" } = useQuery();
  const refresh = { on: named("run"), gapMs: 3000, everyMs: 60_000 };
  const newest = useApi<RunPage>("/runs?limit=1", refresh);
  const latest = newest.data?.runs[0]?.start_time;
  const labels = useApi<Labels>(latest ? "/overview/labels" : null, { everyMs: 60_000 }).data;
  const actions = latest && (
    <>
      <Select
        label="Agent"
        none="All agents"
        value={agent}
        options={labels?.agent ?? []}
        onChange={(agent) => setQuery({ agent })}
      />
      <EnvironmentSelect value={environment} options={labels?.environment} />
      <Tabs
        label="Period"
        value={since}
        options={PERIODS}
        onChange={(since) => setQuery({ since })}
      />
    </>
  );
  return (
    <Page title="Home" actions={actions}>
      <Problems />
      <Waiting agent={agent} />
      <Loaded reply={newest}>
        {() =>
          latest ? (
            <Dashboard filter={{ agent, environment, since }} latest={latest} />
          ) : (
            <Connect />
          )
        }
      </Loaded>
    </Page>
  );
}
