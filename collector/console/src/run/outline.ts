import { SEVERITIES } from "../api/runs";
import type { DecisionEntry, Finding, RunView, Severity, Step } from "../api/schema";
import { isNotable } from "../approvals/decisions";
import { milliseconds } from "../format";
import { gist, visible } from "../ui/text";

/** A step with its place in the run. */
export interface Entry {
  step: Step;
  /** Its position in order of start. */
  index: number;
  parent?: Entry;
  children: Entry[];
  depth: number;
  /** Milliseconds from the run's start. */
  start: number;
  end: number;
  /** Worst first. Includes those that it only bears out. */
  findings: Finding[];
  /** Those that a person has marked as false, which can be taken back. */
  mistaken: Finding[];
  /** What the gate and operators made of the call, oldest first. */
  decisions: DecisionEntry[];
}

export interface Outline {
  run: RunView;
  entries: Entry[];
  byId: Map<string, Entry>;
  /** Worst first, without those that a person has marked as false. */
  findings: Finding[];
  /** Milliseconds from the run's start to its last end. */
  length: number;
}

/** What the three views of a run share. */
export interface ViewProps {
  outline: Outline;
  selected?: Entry;
  /** In playback, the steps after this index have not happened yet. */
  horizon: number;
  onSelect: (entry: Entry) => void;
}

export function worstFirst(a: Finding, b: Finding): number {
  return (
    SEVERITIES.indexOf(b.severity) - SEVERITIES.indexOf(a.severity) || (b.risk ?? 0) - (a.risk ?? 0)
  );
}

/** The step that a decision was about: by its call id, else the call of that tool then under way. */
function callOf(
  { call_id, tool, time }: DecisionEntry,
  entries: Entry[],
  origin: number,
): Entry | undefined {
  if (call_id)
    return entries.findLast(({ step }) => step.call_id === call_id && step.name === tool);
  const at = milliseconds(time) - origin;
  const calls = entries.filter(
    ({ step, start, end }) => step.name === tool && start <= at && (step.running || at <= end),
  );
  return calls.length === 1 ? calls[0] : undefined;
}

export function outlineOf(run: RunView): Outline {
  const origin = milliseconds(run.start_time);
  const entries = run.steps.map((step, index): Entry => {
    const start = Math.max(0, milliseconds(step.start_time) - origin);
    const end = Math.max(start, milliseconds(step.end_time) - origin);
    return {
      step,
      index,
      children: [],
      depth: 0,
      start,
      end,
      findings: [],
      mistaken: [],
      decisions: [],
    };
  });
  const byId = new Map(entries.map((entry) => [entry.step.id, entry]));
  for (const entry of entries) {
    entry.parent = byId.get(entry.step.parent_id ?? "");
    entry.parent?.children.push(entry);
  }
  const mistaken = new Set(
    run.reviews.filter((it) => it.verdict === "false").map((it) => it.finding_id),
  );
  const findings = run.findings.filter((it) => !mistaken.has(it.id)).sort(worstFirst);
  for (const finding of findings) {
    for (const id of new Set(finding.steps)) byId.get(id)?.findings.push(finding);
  }
  for (const finding of run.findings.filter((it) => mistaken.has(it.id))) {
    for (const id of new Set(finding.steps)) byId.get(id)?.mistaken.push(finding);
  }
  for (const decision of run.decisions.filter(isNotable)) {
    callOf(decision, entries, origin)?.decisions.push(decision);
  }
  const length = entries.reduce((longest, entry) => Math.max(longest, entry.end), run.duration_ms);
  return { run, entries, byId, findings, length };
}

/** The tree from top to bottom, without what is inside a folded step. Sets each entry's depth. */
export function treeRows({ entries }: Outline, folded: Set<string>): Entry[] {
  const rows: Entry[] = [];
  const waiting = entries.filter((entry) => !entry.parent).reverse();
  for (let entry = waiting.pop(); entry; entry = waiting.pop()) {
    entry.depth = entry.parent ? entry.parent.depth + 1 : 0;
    rows.push(entry);
    if (folded.has(entry.step.id)) continue;
    for (const child of entry.children.toReversed()) waiting.push(child);
  }
  return rows;
}

/** A step and all that happened inside it. */
export function stepsWithin(entry: Entry): Step[] {
  const all = [entry];
  for (const { children } of all) for (const child of children) all.push(child);
  return all.map((it) => it.step);
}

/** The worst finding that is about this very step, or a loop that it is part of. */
export function chiefFinding({ findings, step }: Entry): Finding | undefined {
  return findings.find(
    (it) => it.severity !== "info" && (it.steps[0] === step.id || it.kind === "loop"),
  );
}

export function toneOf(entry: Entry): Severity | undefined {
  return chiefFinding(entry)?.severity ?? (entry.step.error ? "critical" : undefined);
}

/** One line that tells the step from its neighbours. */
export function caption(step: Step): string {
  const said = (step.result || step.reasoning || "").slice(0, 200);
  return gist(step.arguments) || (step.kind === "tool" ? "" : visible(said.replace(/\s+/g, " ")));
}
