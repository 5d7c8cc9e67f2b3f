import type { ComponentChildren } from "preact";
import type { Measures, Overview } from "../api/schema";
import { count, duration, money, percent, plural, short } from "../format";
import { navigate, type Query } from "../router";
import { FAILED, FINISHED, FLAGGED, runsLink, UNHEALTHY, WITH_FAILED_CALLS } from "../runs/link";
import { Chart } from "../ui/chart";

/** With fewer runs in either period, a change is mostly chance. */
const RUNS_TO_COMPARE = 20;

export function orDash(value: number | null, format: (value: number) => string): string {
  return value === null ? "–" : format(value);
}

/** Some runs' prices are unknown, so the sum is only the least that was spent. */
export function cost({ cost_usd, unpriced_runs, runs }: Measures): string {
  if (runs === 0) return "–";
  return `${unpriced_runs && cost_usd !== null ? "≥ " : ""}${money(cost_usd)}`;
}

const SLOWEST_FIRST: Query = { ...FINISHED, sort: "duration" };

/** What narrows a period's runs to those that made each figure. Nothing, if no run did. */
export function runsBehind(it: Measures) {
  // A percentile may be the time of the slowest run, which belongs in its list.
  const justUnder = (ms: number) => `${Math.max(0, Math.ceil(ms * 1e3) - 1) / 1e6}s`;
  return {
    flagged: it.flagged_runs ? FLAGGED : undefined,
    failed: it.failed_runs ? FAILED : undefined,
    unhealthy: it.unhealthy_runs ? UNHEALTHY : undefined,
    failedCalls: it.tool_errors ? WITH_FAILED_CALLS : undefined,
    median: it.median_ms === null ? undefined : SLOWEST_FIRST,
    p95: it.p95_ms ? { ...SLOWEST_FIRST, slower_than: justUnder(it.p95_ms) } : undefined,
  };
}

interface ChangeProps {
  now: number | null;
  before: number | null;
  /** The values are shares, so the change is in points. */
  points?: boolean;
  better?: "higher" | "lower";
}

function Change({ now, before, points, better }: ChangeProps) {
  if (now === null || before === null || (!points && before === 0)) return null;
  const change = 100 * (points ? now - before : now / before - 1);
  if (Math.abs(change) < 0.5) return null;
  const tone = !better ? "info" : change > 0 === (better === "higher") ? "good" : "critical";
  return (
    <span class={`change tinted ${tone}`} title="Against the period before">
      {change > 0 ? "↑" : "↓"} {short(Math.abs(change))}
      {points ? " pt" : "%"}
    </span>
  );
}

interface TileProps {
  title: string;
  to: string;
  value: string;
  change: ChangeProps;
  note: ComponentChildren;
  children: ComponentChildren;
}

function Tile({ title, to, value, change, note, children }: TileProps) {
  return (
    <section class="card tile" aria-label={title}>
      <a href={to}>
        <h2>{title}</h2>
        <div class="line">
          <strong>{value}</strong>
          <Change {...change} />
        </div>
      </a>
      <p class="muted">{note}</p>
      {children}
    </section>
  );
}

/** The four core measures. Each leads to the runs behind it. */
export function MeasureTiles({ overview, filter }: { overview: Overview; filter: Query }) {
  const { total, previous, times, series } = overview;
  const over = (name: keyof Measures) => series.map((measures) => measures[name]);
  const comparable = Math.min(total.runs, previous.runs) >= RUNS_TO_COMPARE;
  const change = (name: keyof Measures) => ({
    now: total[name],
    before: comparable ? previous[name] : null,
  });
  const behind = runsBehind(total);
  const runs = (narrowing: Query = {}) => runsLink(filter, narrowing);
  const figure = (text: string, narrowing: Query | undefined) =>
    narrowing ? (
      <a class="figure" href={runs(narrowing)}>
        {text}
      </a>
    ) : (
      text
    );
  const picking = (narrowing: (point: Measures) => Query | undefined) => ({
    times,
    onPick: (from: Date, to: Date) => {
      const point = series[times.indexOf(from.getTime() / 1000)];
      // The first point begins before the period, and counts only the runs within it.
      const since = new Date(Math.max(from.getTime(), overview.since * 1000)).toISOString();
      navigate(runs({ ...(point && narrowing(point)), since, until: to.toISOString() }));
    },
  });
  const unpriced = total.unpriced_runs ? `, ${plural(total.unpriced_runs, "run")} unpriced` : "";
  return (
    <div class="tiles">
      <Tile
        title="Reported success"
        to={runs(behind.failed)}
        value={orDash(total.success_rate, percent)}
        change={{ ...change("success_rate"), points: true, better: "higher" }}
        note={
          <>
            {figure(`${count(total.failed_runs)} failed`, behind.failed)},{" "}
            {figure(`${orDash(total.healthy_rate, percent)} healthy`, behind.unhealthy)}, of{" "}
            {figure(plural(total.runs, "run"), {})}
          </>
        }
      >
        <Chart
          label="Success over time"
          {...picking((it) => runsBehind(it).unhealthy)}
          format={percent}
          shares
          lines={[
            { label: "reported", tone: "accent", values: over("success_rate") },
            { label: "healthy", tone: "good", values: over("healthy_rate") },
          ]}
        />
      </Tile>
      <Tile
        title="Median latency"
        to={runs(behind.median)}
        value={orDash(total.median_ms, duration)}
        change={{ ...change("median_ms"), better: "lower" }}
        note={figure(`${orDash(total.p95_ms, duration)} at p95`, behind.p95)}
      >
        <Chart
          label="Latency over time"
          {...picking(() => SLOWEST_FIRST)}
          format={duration}
          lines={[
            { label: "median", tone: "accent", values: over("median_ms") },
            { label: "p95", tone: "info", values: over("p95_ms") },
          ]}
        />
      </Tile>
      <Tile
        title="Cost and tokens"
        to={runs({ sort: "cost" })}
        value={cost(total)}
        change={change("cost_usd")}
        note={
          <>
            {figure(`${short(total.tokens)} tokens`, { sort: "tokens" })}
            {unpriced}
          </>
        }
      >
        <Chart
          label="Tokens over time"
          {...picking(() => ({ sort: "tokens" }))}
          format={short}
          bars
          lines={[{ label: "tokens", tone: "accent", values: over("tokens") }]}
        />
      </Tile>
      <Tile
        title="Tool failure rate"
        to={runs(behind.failedCalls)}
        value={orDash(total.tool_failure_rate, percent)}
        change={{ ...change("tool_failure_rate"), points: true, better: "lower" }}
        note={figure(
          `${count(total.tool_errors)} of ${plural(total.tool_calls, "call")}`,
          behind.failedCalls,
        )}
      >
        <Chart
          label="Tool failures over time"
          {...picking((it) => runsBehind(it).failedCalls)}
          format={percent}
          shares
          lines={[{ label: "failed calls", tone: "high", values: over("tool_failure_rate") }]}
        />
      </Tile>
    </div>
  );
}
