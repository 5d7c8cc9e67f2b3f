import type { CostReport, Labels, Spend } from "../api/schema";
import { useApi } from "../api/use-api";
import { count, money, percent, plural } from "../format";
import { href, type Query, setQuery, useQuery } from "../router";
import { labelled, runsLink } from "../runs/link";
import { Select, Tabs } from "../ui/controls";
import { Callout, Card, Empty, Loaded, Page } from "../ui/page";

type Cause = "runs" | "calls" | "prompts" | "replies" | "cache" | "prices";

const per = (amount: number, whole: number) => (whole ? amount / whole : 0);

/** Each cause, with the figure behind it. */
const CAUSES: [Cause, string, (it: Spend) => string][] = [
  ["runs", "Runs", (it) => count(it.runs)],
  ["calls", "Calls a run", (it) => per(it.calls, it.runs).toFixed(1)],
  ["prompts", "Prompt length", (it) => `${count(per(it.input_tokens, it.calls))} tokens`],
  ["replies", "Reply length", (it) => `${count(per(it.output_tokens, it.calls))} tokens`],
  ["cache", "Cache", (it) => `${percent(per(it.cached_input_tokens, it.input_tokens))} of input`],
  ["prices", "Models and prices", () => ""],
];
const BY = { time: "Time", version: "Version", prompt_version: "Prompt" };
const GROUPS = { agent: "Agent", model: "Model", user: "User", tenant: "Tenant" };
const DEAREST_FIRST = { sort: "cost" };
const NEGLIGIBLE = 5e-5;

function Signed({ usd }: { usd: number }) {
  if (Math.abs(usd) < NEGLIGIBLE) return <span class="faint">0</span>;
  return (
    <span class={usd > 0 ? "tinted high" : "tinted good"}>
      {usd > 0 ? "+" : "−"}
      {money(Math.abs(usd))}
    </span>
  );
}

function Causes({ report: { total, baseline, candidate } }: { report: CostReport }) {
  const largest = Math.max(...Object.values(total.causes).map(Math.abs), NEGLIGIBLE);
  const aside = (
    <span>
      <a href={runsLink(baseline, DEAREST_FIRST)}>{money(total.baseline.cost_usd)}</a> before,{" "}
      <a href={runsLink(candidate, DEAREST_FIRST)}>{money(total.candidate.cost_usd)}</a> after
    </span>
  );
  return (
    <Card title="What changed the cost" aside={aside}>
      {CAUSES.map(([cause, title, figure]) => {
        const usd = total.causes[cause];
        return (
          <div key={cause} class="item">
            <div class="grow">
              <strong>{title}</strong>
              {figure(total.baseline) && (
                <div class="muted">
                  {figure(total.baseline)} → {figure(total.candidate)}
                </div>
              )}
            </div>
            <span class={`swing ${usd > 0 ? "high" : "good"}`}>
              <span style={{ width: `${(50 * Math.abs(usd)) / largest}%` }} />
            </span>
            <span class="slot number">
              <Signed usd={usd} />
            </span>
          </div>
        );
      })}
    </Card>
  );
}

function Groups({ report, group }: { report: CostReport; group: string }) {
  // A run's model is only its main one, so the list cannot show the runs behind a model's calls.
  const side = (name: string, filter: Query, { cost_usd }: Spend) =>
    group !== "model" ? (
      <a href={runsLink(filter, labelled({ [group]: name }), DEAREST_FIRST)}>{money(cost_usd)}</a>
    ) : (
      money(cost_usd)
    );
  const tabs = (
    <Tabs
      label="Split by"
      value={group}
      options={GROUPS}
      onChange={(group) => setQuery({ group })}
    />
  );
  return (
    <Card title="Where" aside={tabs}>
      <table>
        <thead>
          <tr>
            <th />
            {["Before", "After", ...CAUSES.map(([, title]) => title)].map((title) => (
              <th key={title} class="number">
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {report.groups.map(({ name, baseline, candidate, causes }) => (
            <tr key={name}>
              <td>{name || <span class="faint">none</span>}</td>
              <td class="number">{side(name, report.baseline, baseline)}</td>
              <td class="number">{side(name, report.candidate, candidate)}</td>
              {CAUSES.map(([cause]) => (
                <td key={cause} class="number">
                  <Signed usd={causes[cause]} />
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </Card>
  );
}

export function CostPage() {
  const { agent, by = "time", baseline, candidate, group = "agent" } = useQuery();
  const agents = useApi<Labels>("/overview/labels").data?.agent ?? [];
  const labels = useApi<Labels>(href("/overview/labels", { agent })).data;
  const values = (by === "version" ? labels?.version : labels?.prompt_version) ?? [];
  const isAsked = by === "time" || (baseline && candidate);
  const reply = useApi<CostReport>(
    isAsked ? href("/cost", { agent, by, baseline, candidate, group }) : null,
  );
  const picker = (name: string, label: string, value: string | undefined, usual: string) =>
    by === "time" ? (
      <label class="line">
        {label}
        <input
          title="FROM..TO, such as 14d..7d or 2026-03-01..now"
          placeholder={usual}
          defaultValue={value}
          onChange={(event) => setQuery({ [name]: event.currentTarget.value })}
        />
      </label>
    ) : (
      <Select
        label={label}
        value={value}
        options={values}
        onChange={(it) => setQuery({ [name]: it })}
      />
    );
  const afresh = { baseline: null, candidate: null };
  const actions = (
    <>
      <Tabs
        label="Compare by"
        value={by}
        options={BY}
        onChange={(by) => setQuery({ ...afresh, by })}
      />
      <Select
        label="Agent"
        none="All agents"
        value={agent}
        options={agents}
        onChange={(agent) => setQuery({ agent })}
      />
    </>
  );
  return (
    <Page title="Cost" actions={actions}>
      <div class="line wrap">
        {picker("baseline", "Before", baseline, "the period before")}
        {picker("candidate", "After", candidate, "7d..now")}
      </div>
      {isAsked ? (
        <Loaded reply={reply}>
          {(report) => (
            <>
              {report.unpriced_calls > 0 && (
                <Callout tone="warning">
                  This leaves out {plural(report.unpriced_calls, "call")} with no known price.
                </Callout>
              )}
              <Causes report={report} />
              <Groups report={report} group={group} />
            </>
          )}
        </Loaded>
      ) : (
        <Empty icon="cost" title="Choose the two to compare" />
      )}
    </Page>
  );
}
