import { useAgents } from "../api/runs";
import type { Comparison, Drifts } from "../api/schema";
import { useApi } from "../api/use-api";
import { plural, words } from "../format";
import { href, setQuery, useQuery } from "../router";
import { Badge } from "../ui/badges";
import { Select, Tabs } from "../ui/controls";
import { Icon } from "../ui/icon";
import { Card, Empty, Loaded, Page } from "../ui/page";
import { Sentence } from "../ui/text";
import { ChangeLine, chance } from "./changes";

const BY = { version: "Version", prompt_version: "Prompt", model: "Model", time: "Time" };
const NARROWING = ["environment", "version", "prompt_version", "model", "daily"];

function Current({ agents }: { agents: string[] }) {
  const reply = useApi<Drifts>("/drift/current", { everyMs: 120_000 });
  return (
    <>
      <Card title="Drifting now">
        <Loaded reply={reply}>
          {({ drifts }) =>
            drifts.length ? (
              drifts.map((drift) => (
                <a key={drift.key} class="item" href={`/drift?${drift.path.split("?")[1]}`}>
                  <span class="tinted high">
                    <Icon name="drift" />
                  </span>
                  <div class="grow">
                    <strong>{drift.agent}</strong>
                    <p>
                      <Sentence text={drift.summary} />
                    </p>
                  </div>
                  <Badge>by {words(drift.by)}</Badge>
                </a>
              ))
            ) : (
              <Empty icon="drift" title="No drift found">
                Each agent's newest version, prompt and model are compared with the ones before, and
                its recent runs with last week's, once there are enough runs.
              </Empty>
            )
          }
        </Loaded>
      </Card>
      {agents.length > 0 && (
        <Card title="Compare an agent">
          {agents.map((agent) => (
            <a key={agent} class="item" href={href("/drift", { agent })}>
              <span class="grow">{agent}</span>
              <Icon name="right" />
            </a>
          ))}
        </Card>
      )}
    </>
  );
}

function Period({
  label,
  value,
  onChange,
}: {
  label: string;
  value?: string | null;
  onChange: (value: string) => void;
}) {
  return (
    <input
      aria-label={label}
      title="FROM..TO, such as 7d..1d"
      size={Math.max(10, value?.length ?? 0)}
      defaultValue={value ?? ""}
      onChange={(event) => onChange(event.currentTarget.value)}
    />
  );
}

/** The periods of a comparison that was refused, so that a typo can be mended. */
function Periods() {
  const query = useQuery();
  return (
    <Card title="Comparison">
      <div class="stack">
        <div class="line wrap sides">
          {Object.entries({ baseline: "Baseline", candidate: "Candidate" }).map(([name, label]) => (
            <div key={name} class="line">
              <span class={`legend ${name === "baseline" ? "info" : "accent"}`}>{label}</span>
              <Period
                label={label}
                value={query[name]}
                onChange={(value) => setQuery({ [name]: value })}
              />
            </div>
          ))}
        </div>
      </div>
    </Card>
  );
}

function SidePicker({
  name,
  comparison,
}: {
  name: "baseline" | "candidate";
  comparison: Comparison;
}) {
  const { by, values } = comparison;
  const { value, runs, runs_path } = comparison[name];
  const label = name === "baseline" ? "Baseline" : "Candidate";
  // Both are kept, or the other side's default would move with this one.
  const onChange = (chosen: string) =>
    setQuery({
      by,
      baseline: comparison.baseline.value,
      candidate: comparison.candidate.value,
      [name]: chosen,
    });
  return (
    <div class="line">
      <span
        class={`legend ${name === "baseline" ? "info" : comparison.drifted ? "high" : "accent"}`}
      >
        {label}
      </span>
      {by === "time" ? (
        <Period label={label} value={value} onChange={onChange} />
      ) : (
        <Select
          label={label}
          none={value === null ? "none" : null}
          value={value ?? ""}
          options={values.map((it) => it.value)}
          onChange={onChange}
        />
      )}
      {runs_path ? (
        <a href={runs_path}>{plural(runs, "run")}</a>
      ) : (
        <span class="muted">no runs</span>
      )}
    </div>
  );
}

function Compared({ comparison }: { comparison: Comparison }) {
  const { drifted, enough_runs, p_value, changes, steady } = comparison;
  const verdict = (
    <Badge tone={drifted ? "high" : enough_runs ? "good" : "info"}>
      {drifted ? "drifted" : enough_runs ? "no drift" : "too few runs to say"}
    </Badge>
  );
  return (
    <>
      <Card
        title="Comparison"
        aside={
          <>
            {p_value !== null && <span class="muted">{chance(p_value)}</span>}
            {verdict}
          </>
        }
      >
        <div class="stack">
          <div class="line wrap sides">
            <SidePicker name="baseline" comparison={comparison} />
            <SidePicker name="candidate" comparison={comparison} />
          </div>
          <p>
            <Sentence text={comparison.summary} />
          </p>
        </div>
      </Card>
      {changes.length > 0 && (
        <Card title="What moved">
          {changes.map((change) => (
            <ChangeLine key={change.summary} change={change} moved />
          ))}
        </Card>
      )}
      {steady.length > 0 && (
        <Card title="No clear change">
          {steady.map((change) => (
            <ChangeLine key={change.summary} change={change} />
          ))}
        </Card>
      )}
    </>
  );
}

export function DriftPage() {
  const query = useQuery();
  const agents = useAgents();
  const sides = ["baseline", "candidate", ...NARROWING];
  const question = Object.fromEntries(["agent", "by", ...sides].map((name) => [name, query[name]]));
  const reply = useApi<Comparison>(query.agent ? href("/drift", question) : null);
  const afresh = Object.fromEntries(sides.map((name) => [name, null]));
  const actions = (
    <>
      {NARROWING.map(
        (name) =>
          query[name] && (
            <Select
              key={name}
              label={words(name)}
              none={`Any ${words(name)}`}
              value={query[name]}
              options={[]}
              onChange={(value) => setQuery({ [name]: value })}
            />
          ),
      )}
      {query.agent && (
        <Tabs
          label="Compare by"
          value={query.by ?? reply.data?.by ?? "version"}
          options={BY}
          onChange={(by) => setQuery({ ...afresh, by })}
        />
      )}
      <Select
        label="Agent"
        none="All agents"
        value={query.agent}
        options={agents}
        onChange={(agent) => setQuery({ ...afresh, agent })}
      />
    </>
  );
  return (
    <Page title="Drift" actions={actions}>
      {query.agent ? (
        <Loaded reply={reply}>{(comparison) => <Compared comparison={comparison} />}</Loaded>
      ) : (
        <Current agents={agents} />
      )}
      {query.by === "time" && reply.error && <Periods />}
    </Page>
  );
}
