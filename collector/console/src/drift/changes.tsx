import type { Change } from "../api/schema";
import { count, duration, money, percent, plural, words } from "../format";
import { Meter } from "../ui/badges";
import { Sentence } from "../ui/text";

function amount(value: number, unit: string): string {
  if (unit === "share") return percent(value);
  if (unit === "milliseconds") return duration(value);
  if (unit === "dollars") return money(value);
  if (unit === "score") return value.toFixed(2);
  return unit === "per_run" ? `${value.toFixed(1)} a run` : `${count(value)} ${words(unit)}`;
}

export function chance(p: number): string {
  return p < 0.001 ? "p < 0.001" : `p = ${p.toFixed(3)}`;
}

/** A measure in words, beside a bar for each side. */
export function ChangeLine({ change, moved }: { change: Change; moved?: boolean }) {
  const { baseline, candidate, unit } = change;
  const most = unit === "share" ? 1 : Math.max(baseline, candidate) || 1;
  return (
    <div class="item">
      <div class="grow">
        <p>
          <Sentence text={change.summary} />
        </p>
        {moved && (
          <div class="muted">
            {chance(change.p_value)}
            {change.runs_path && (
              <>
                {" · "}
                <a href={change.runs_path}>
                  {plural(change.shown_by, "run")} {change.shown_by === 1 ? "shows" : "show"} it
                </a>
              </>
            )}
          </div>
        )}
      </div>
      <div class="pair">
        <Meter share={baseline / most} tone="info" />
        <span class="muted">{amount(baseline, unit)}</span>
        <Meter share={candidate / most} tone={moved ? "high" : "accent"} />
        <span>{amount(candidate, unit)}</span>
      </div>
    </div>
  );
}
