import type { ComponentChildren } from "preact";
import { HEALTHY } from "../api/runs";
import type { Outcome, RunSummary, Severity } from "../api/schema";
import { words } from "../format";
import { Icon } from "./icon";

/** Each is a CSS class that sets the colour of what it marks. */
export type Tone = Severity | "good" | "accent";

export function Badge({
  tone = "info",
  title,
  children,
}: {
  tone?: Tone;
  title?: string;
  children: ComponentChildren;
}) {
  return (
    <span class={`badge ${tone}`} title={title}>
      {children}
    </span>
  );
}

export function riskLevel(risk: number): { name: string; tone: Severity } {
  if (risk < 30) return { name: "low", tone: "info" };
  if (risk < 60) return { name: "medium", tone: "warning" };
  return risk < 90 ? { name: "high", tone: "high" } : { name: "critical", tone: "critical" };
}

export function Risk({ risk, long }: { risk: number | null; long?: boolean }) {
  if (risk === null) return <span class="faint">not assessed</span>;
  const { name, tone } = riskLevel(risk);
  if (tone === "info" && !long) return <span class="muted">{risk}</span>;
  return (
    <Badge tone={tone} title={`Risk ${risk} of 100: ${name}`}>
      {long ? `${name} risk ${risk}` : risk}
    </Badge>
  );
}

export function Meter({ share, tone }: { share: number; tone: Tone }) {
  return (
    <span class={`meter ${tone}`}>
      <span style={{ width: `${share * 100}%` }} />
    </span>
  );
}

export function Health({ health }: { health: number }) {
  const tone = health >= HEALTHY ? "good" : health >= 0.5 ? "warning" : "critical";
  // Rounded down, so that an unhealthy 0.797 does not read as 0.80.
  const shown = (Math.floor(health * 100 + 1e-9) / 100).toFixed(2);
  return (
    <span class="health">
      <Meter share={health} tone={tone} />
      {shown}
    </span>
  );
}

const OUTCOME_TONES = {
  running: "accent",
  success: "good",
  error: "critical",
  incomplete: "info",
} as const;

export function OutcomeMark({ outcome }: { outcome: Outcome }) {
  return (
    <span
      class={`tinted ${OUTCOME_TONES[outcome]}`}
      role="img"
      aria-label={outcome}
      title={`Reported: ${outcome}`}
    >
      <Icon name={outcome} />
    </span>
  );
}

export function OutcomeBadge({ outcome }: { outcome: Outcome }) {
  return (
    <Badge tone={OUTCOME_TONES[outcome]}>
      <Icon name={outcome} />
      {outcome === "success" ? "reported success" : outcome}
    </Badge>
  );
}

const GRAVE_FLAGS = ["risk", "hijack", "secret"];

export function Flags({ flags }: { flags: string[] }) {
  return (
    <>
      {flags.map((flag) => (
        <Badge key={flag} tone={GRAVE_FLAGS.includes(flag) ? "high" : "warning"}>
          {words(flag)}
        </Badge>
      ))}
    </>
  );
}

export function SourceBadge({ source }: { source: RunSummary["source"] }) {
  if (source === "live") return null;
  return <span class="badge outline">{source === "demo" ? "demo" : "imported"}</span>;
}
