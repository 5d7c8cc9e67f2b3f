import { useState } from "preact/hooks";
import { operate } from "../api/client";
import type { Finding, Verdict, Waste } from "../api/runs";
import { duration, money, plural, short, words } from "../format";
import { href, setQuery } from "../router";
import { Badge, riskLevel } from "../ui/badges";
import { Action, Dialog } from "../ui/controls";
import { Passage, Sentence } from "../ui/text";
import { Ago } from "../ui/time";
import type { Entry, Outline } from "./outline";

const SHOWN_STEPS = 6;

export function wasted({ steps, tokens, cost_usd, duration_ms }: Waste): string {
  const price = cost_usd === null ? "an unknown cost" : money(cost_usd);
  return `${plural(steps, "step")}, ${short(tokens)} tokens, ${duration(duration_ms)} and ${price}`;
}

function Reviewing({ outline: { run }, finding }: { outline: Outline; finding: Finding }) {
  const [disputing, setDisputing] = useState(false);
  const review = run.reviews.find((it) => it.finding_id === finding.id && it.verdict !== "open");
  const judge = (verdict: Verdict, note?: string) =>
    operate("PUT", `/runs/${run.trace_id}/findings/${finding.id}/review`, (by) => ({
      verdict,
      note,
      by,
    }));
  if (review) {
    return (
      <div class="line wrap">
        <span class="grow muted">
          {review.verdict === "false" ? "Marked as false" : "Acknowledged"} by{" "}
          {review.by || "an operator"} <Ago time={review.time} />
          {review.note && `: ${review.note}`}
        </span>
        <Action look="quiet" run={() => judge("open")}>
          Reopen
        </Action>
      </div>
    );
  }
  const dispute = (field: (name: string) => string) => judge("false", field("note"));
  return (
    <div class="line review">
      <a
        class="grow mono faint"
        title="Other runs with this rule"
        href={href("/runs", { rule: finding.rule })}
      >
        {finding.rule}
      </a>
      <Action look="quiet" run={() => judge("acknowledged")}>
        Acknowledge
      </Action>
      <button type="button" class="quiet" onClick={() => setDisputing(true)}>
        False alarm
      </button>
      {disputing && (
        <Dialog
          title="Mark as a false alarm"
          onClose={() => setDisputing(false)}
          submit={{ label: "Mark as false", run: dispute }}
        >
          <p>
            <Sentence text={finding.message} />
          </p>
          <p class="muted">
            It stays on this run, and no longer counts towards its flags, risk or health. The rule
            goes on judging other runs.
          </p>
          <label>
            Why is it wrong? (optional)
            <textarea name="note" rows={3} />
          </label>
        </Dialog>
      )}
    </div>
  );
}

interface Props {
  outline: Outline;
  finding: Finding;
  /** The step beside which the card is shown. */
  beside?: Entry;
  /** Its evidence is marked in that step, so the card need not repeat it. */
  marked?: boolean;
}

export function FindingCard({ outline, finding, beside, marked }: Props) {
  const entries = finding.steps
    .map((id) => outline.byId.get(id))
    .filter((entry) => entry !== undefined);
  const others = entries.filter((entry) => entry !== beside);
  const scored = finding.kind === "risk" && finding.risk !== null ? riskLevel(finding.risk) : null;
  const tone = outline.findings.includes(finding) ? (scored?.tone ?? finding.severity) : "info";
  return (
    <article class={`finding ${tone}`}>
      <div class="line wrap">
        <Badge tone={tone} title={`Severity: ${finding.severity}`}>
          {scored ? `${scored.name} risk ${finding.risk}` : words(finding.kind)}
        </Badge>
        {beside && others.length > 0 && <span class="faint">with</span>}
        {others.slice(0, SHOWN_STEPS).map(({ step, index }, position) => (
          <button
            type="button"
            key={step.id}
            class="link"
            onClick={() => setQuery({ step: step.id })}
          >
            #{index + 1} {position === 0 && step.name}
          </button>
        ))}
        {others.length > SHOWN_STEPS && (
          <span class="faint">and {others.length - SHOWN_STEPS} more</span>
        )}
      </div>
      <p>
        <Sentence text={finding.message} />
      </p>
      {finding.evidence && !marked && <Passage text={finding.evidence} />}
      {finding.waste && <p class="muted">Wasted {wasted(finding.waste)}.</p>}
      {beside && finding.hint && (
        <p class="muted">
          Hint for the model: <Sentence text={finding.hint} />
        </p>
      )}
      <Reviewing outline={outline} finding={finding} />
    </article>
  );
}
