import type { Finding, Waste } from "../api/schema";
import { duration, money, plural, short, words } from "../format";
import { href, setQuery } from "../router";
import { Badge, riskLevel } from "../ui/badges";
import { Passage, Sentence } from "../ui/text";
import type { Entry, Outline } from "./outline";
import { Reviewing } from "./reviewing";

const SHOWN_STEPS = 6;

export function wasted({ steps, tokens, cost_usd, duration_ms }: Waste): string {
  const price = cost_usd === null ? "an unknown cost" : money(cost_usd);
  return `${plural(steps, "step")}, ${short(tokens)} tokens, ${duration(duration_ms)} and ${price}`;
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
        {finding.earlier_steps.map(({ trace_id, step_id }) => (
          <a key={trace_id + step_id} href={href(`/runs/${trace_id}`, { step: step_id })}>
            a step of an earlier turn
          </a>
        ))}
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
      <Reviewing run={outline.run} finding={finding} />
    </article>
  );
}
