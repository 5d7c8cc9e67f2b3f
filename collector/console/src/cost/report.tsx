import type { Causes, CostChange, CostReport, RunFilter, Spend } from "../api/schema";
import { count, money, percent } from "../format";
import { setQuery } from "../router";
import { labelled, runsLink } from "../runs/link";
import { Tabs } from "../ui/controls";
import { Card } from "../ui/page";
import { visible } from "../ui/text";

interface Cause {
  key: keyof Causes;
  title: string;
  /** What it is called when it raises the cost, and when it lowers it. */
  words: [string, string];
  /** The figure behind it. */
  figure?: (it: Spend) => string;
}

const per = (amount: number, whole: number) => (whole ? amount / whole : 0);

const CAUSES: Cause[] = [
  {
    key: "runs",
    title: "Runs",
    words: ["more runs", "fewer runs"],
    figure: (it) => count(it.runs),
  },
  {
    key: "calls",
    title: "Calls a run",
    words: ["more calls a run", "fewer calls a run"],
    figure: (it) => per(it.calls, it.runs).toFixed(1),
  },
  {
    key: "prompts",
    title: "Prompt length",
    words: ["longer prompts", "shorter prompts"],
    figure: (it) => `${count(per(it.input_tokens, it.calls))} tokens`,
  },
  {
    key: "replies",
    title: "Reply length",
    words: ["longer replies", "shorter replies"],
    figure: (it) => `${count(per(it.output_tokens, it.calls))} tokens`,
  },
  {
    key: "cache",
    title: "Cache",
    words: ["less cache", "more cache"],
    figure: (it) => `${percent(per(it.cached_input_tokens, it.input_tokens))} of input`,
  },
  { key: "prices", title: "Models and prices", words: ["dearer models", "cheaper models"] },
];
const GROUPS = { agent: "Agent", model: "Model", user: "User", tenant: "Tenant" };
const MAX_GROUPS = 50;
const NEGLIGIBLE = 5e-5;
const DEAREST_FIRST = { sort: "cost" };

/** Without calls on both sides, there is a total but no causes. */
export function isComparable({ baseline, candidate }: CostChange): boolean {
  return baseline.calls > 0 && candidate.calls > 0;
}

function Signed({ usd }: { usd: number }) {
  if (Math.abs(usd) < NEGLIGIBLE) return <span class="faint">0</span>;
  return (
    <span class={usd > 0 ? "tinted high" : "tinted good"}>
      {usd > 0 ? "+" : "−"}
      {money(Math.abs(usd))}
    </span>
  );
}

function moved(before: number, after: number): string {
  const change = Math.round(100 * per(after - before, before));
  if (change === 0) return before === 0 && after > 0 ? "rose" : "stayed level";
  return `${change > 0 ? "rose" : "fell"} ${count(Math.abs(change))}%`;
}

/** Two versions seldom have as many runs, so the cost of one run is told beside the total. */
function Headline({ report: { total, baseline, candidate } }: { report: CostReport }) {
  const [before, after] = [total.baseline, total.candidate];
  const [eachBefore, eachAfter] = [
    per(before.cost_usd, before.runs),
    per(after.cost_usd, after.runs),
  ];
  const direction = Math.sign(eachAfter - eachBefore);
  const within = CAUSES.filter((it) => it.key !== "runs").map((it) => ({
    usd: total.causes[it.key],
    words: it.words[direction > 0 ? 0 : 1],
  }));
  // What changed within no agent comes from which agents had the runs.
  const whole = ((eachAfter - eachBefore) * (before.runs + after.runs)) / 2;
  const mix = {
    usd: within.reduce((rest, it) => rest - it.usd, whole),
    words: `a larger share for ${direction > 0 ? "dearer" : "cheaper"} agents`,
  };
  const [chief] = [...within, mix].sort((a, b) => direction * (b.usd - a.usd));
  const eachMoved = moved(eachBefore, eachAfter);
  const reason = eachMoved !== "stayed level" && chief?.words;
  return (
    <p class="headline">
      <strong>Cost {moved(before.cost_usd, after.cost_usd)}</strong>, from{" "}
      <a href={runsLink(baseline, DEAREST_FIRST)}>{money(before.cost_usd)}</a> to{" "}
      <a href={runsLink(candidate, DEAREST_FIRST)}>{money(after.cost_usd)}</a>. The cost of one run{" "}
      {eachMoved}, from {money(eachBefore)} to {money(eachAfter)}
      {reason && `, above all through ${reason}`}.
    </p>
  );
}

export function CauseCard({ report }: { report: CostReport }) {
  const { total } = report;
  const largest = Math.max(...Object.values(total.causes).map(Math.abs), NEGLIGIBLE);
  return (
    <Card title="What changed the cost">
      <div class="item">
        <Headline report={report} />
      </div>
      {CAUSES.map(({ key, title, figure }) => {
        const usd = total.causes[key];
        return (
          <div key={key} class="item">
            <div class="grow">
              <strong>{title}</strong>
              {figure && (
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

export function GroupCard({ report, group }: { report: CostReport; group: string }) {
  // A run's model is only its main one, so the list cannot show the runs behind a model's calls.
  const side = (name: string, filter: RunFilter, { cost_usd, runs }: Spend) =>
    runs > 0 && group !== "model" ? (
      <a href={runsLink(filter, labelled({ [group]: name }), DEAREST_FIRST)}>{money(cost_usd)}</a>
    ) : (
      money(cost_usd)
    );
  const causes = isComparable(report.total) ? CAUSES : [];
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
            <th class="number">Before</th>
            <th class="number">After</th>
            <th class="number">Change</th>
            {causes.map(({ title }) => (
              <th key={title} class="number spare">
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {report.groups.map((it) => (
            <tr key={it.name}>
              <td>{visible(it.name) || <span class="faint">none</span>}</td>
              <td class="number">{side(it.name, report.baseline, it.baseline)}</td>
              <td class="number">{side(it.name, report.candidate, it.candidate)}</td>
              <td class="number">
                <strong>
                  <Signed usd={it.candidate.cost_usd - it.baseline.cost_usd} />
                </strong>
              </td>
              {causes.map(({ key }) => (
                <td key={key} class="number spare">
                  <Signed usd={it.causes[key]} />
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {report.groups.length === MAX_GROUPS && (
        <div class="item muted">These are the {MAX_GROUPS} that changed most.</div>
      )}
    </Card>
  );
}
