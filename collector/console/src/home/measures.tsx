import type { ComponentChildren } from "preact";
import type { Measures, Overview } from "../api/schema";
import { duration, money, percent, plural, short } from "../format";
import { href, navigate, type Query } from "../router";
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
  note: string;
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
        <p class="muted">{note}</p>
      </a>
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
  const runs = (more: Query = {}) => href("/runs", { ...filter, ...more });
  const onPick = (from: Date, to: Date) =>
    navigate(runs({ since: from.toISOString(), until: to.toISOString() }));
  const unpriced = total.unpriced_runs ? `, ${plural(total.unpriced_runs, "run")} unpriced` : "";
  return (
    <div class="tiles">
      <Tile
        title="Reported success"
        to={runs({ max_health: 0.8 })}
        value={orDash(total.success_rate, percent)}
        change={{ ...change("success_rate"), points: true, better: "higher" }}
        note={`${orDash(total.healthy_rate, percent)} healthy, of ${plural(total.runs, "run")}`}
      >
        <Chart
          label="Success over time"
          {...{ times, onPick }}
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
        to={runs()}
        value={orDash(total.median_ms, duration)}
        change={{ ...change("median_ms"), better: "lower" }}
        note={`${orDash(total.p95_ms, duration)} at p95`}
      >
        <Chart
          label="Latency over time"
          {...{ times, onPick }}
          format={duration}
          lines={[
            { label: "median", tone: "accent", values: over("median_ms") },
            { label: "p95", tone: "info", values: over("p95_ms") },
          ]}
        />
      </Tile>
      <Tile
        title="Cost and tokens"
        to={runs()}
        value={cost(total)}
        change={change("cost_usd")}
        note={`${short(total.tokens)} tokens${unpriced}`}
      >
        <Chart
          label="Tokens over time"
          {...{ times, onPick }}
          format={short}
          bars
          lines={[{ label: "tokens", tone: "accent", values: over("tokens") }]}
        />
      </Tile>
      <Tile
        title="Tool failure rate"
        to={runs()}
        value={orDash(total.tool_failure_rate, percent)}
        change={{ ...change("tool_failure_rate"), points: true, better: "lower" }}
        note={`of ${plural(total.tool_calls, "call")}`}
      >
        <Chart
          label="Tool failures over time"
          {...{ times, onPick }}
          format={percent}
          shares
          lines={[{ label: "failed calls", tone: "high", values: over("tool_failure_rate") }]}
        />
      </Tile>
    </div>
  );
}
