import type { DecisionEntry, Hold } from "../api/schema";
import { Badge, type Tone } from "../ui/badges";
import { Section } from "../ui/page";
import { Sentence } from "../ui/text";
import { Ago } from "../ui/time";

const SHOWN = 50;

const WORDING: Record<string, [string, Tone]> = {
  allow: ["approved", "good"],
  change: ["changed", "accent"],
  deny: ["denied", "critical"],
  hold: ["held", "warning"],
  pause: ["paused", "warning"],
  resume: ["resumed", "good"],
  stop: ["stopped", "critical"],
  message: ["message", "accent"],
  withdraw: ["withdrawn", "info"],
};

/** Anything but the gate letting a call through without remark. */
export function isNotable({ decision, by, would }: DecisionEntry): boolean {
  return decision !== "allow" || by !== "gate" || (would !== null && would !== "allow");
}

export function DecisionBadge({ of }: { of: DecisionEntry | Hold }) {
  const would = "would" in of && of.would;
  const changed =
    "arguments_changed" in of ? of.arguments_changed : of.rules.includes("gate.changed-arguments");
  const stopped = "stop" in of && of.stop;
  const kind = changed ? "change" : stopped ? "stop" : would || of.decision;
  const [text, tone] = WORDING[kind] ?? [of.decision, "info"];
  return would ? (
    <span class="badge outline">would be {text}</span>
  ) : (
    <Badge tone={tone}>{text}</Badge>
  );
}

export function Decisions({ decisions }: { decisions: DecisionEntry[] }) {
  if (decisions.length === 0) return null;
  return (
    <Section title={decisions.length > SHOWN ? `The latest ${SHOWN} decisions` : "Decisions"}>
      {decisions.slice(-SHOWN).map((it) => (
        <div key={it.id}>
          <div class="line">
            <DecisionBadge of={it} />
            {it.hold_id ? <a href={`/approvals/${it.hold_id}`}>{it.tool}</a> : it.tool}
            {it.run_id === "" && "whole agent"}
            <span class="faint">
              by {it.ordered_by ?? it.by}, <Ago time={it.time} />
            </span>
          </div>
          {it.message && <p>“{it.message}”</p>}
          {it.decision !== "hold" && it.reasons.length > 0 && (
            <p class="muted">
              <Sentence text={it.reasons.join(" ")} />
            </p>
          )}
        </div>
      ))}
    </Section>
  );
}
