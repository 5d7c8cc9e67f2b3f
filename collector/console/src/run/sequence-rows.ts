import type { IconName } from "../ui/icon";
import { momentsOf } from "./moments";
import { caption, type Entry, type Outline } from "./outline";

export const ARROW_HEIGHT = 22;
const ROW_GAP = 6;
const MAX_LANES = 16;

export interface Lane {
  name: string;
  icon: IconName;
  /** From top to bottom, when it had a call that it had not answered. */
  busy: { top: number; bottom: number }[];
}

/** A call, a reply, or both if nothing happened between them. `from` is the caller's lane. */
export interface Row {
  from: number;
  to: number;
  entry?: Entry;
  call?: string;
  reply?: string;
  top: number;
  height: number;
}

export interface SequenceChart {
  lanes: Lane[];
  rows: Row[];
  height: number;
}

function callText({ step }: Entry, isOwn: boolean): string {
  if (isOwn) return step.name;
  return step.kind === "llm" ? "" : caption(step);
}

function replyText({ step }: Entry): string {
  return step.error_message || step.result || (step.kind === "llm" && step.reasoning) || "";
}

function markBusy(lanes: Lane[], rows: Row[], height: number): void {
  const unanswered = lanes.map(() => 0);
  for (const { entry, from, to, call, reply, top, height: own } of rows) {
    const busy = lanes[to]?.busy;
    if (!entry || !busy || from === to) continue;
    const before = unanswered[to] ?? 0;
    if (before === 0) busy.push({ top: top + ARROW_HEIGHT, bottom: height });
    unanswered[to] = before + Number(call !== undefined) - Number(reply !== undefined);
    const last = busy.at(-1);
    if (last && unanswered[to] === 0) last.bottom = top + own - ROW_GAP;
  }
}

/** Calls and replies in the order in which they happened. */
export function sequenceOf(outline: Outline): SequenceChart {
  const { run } = outline;
  const lanes: Lane[] = [];
  const laneOf = (icon: IconName, name: string): number => {
    const known = lanes.findIndex((lane) => lane.icon === icon && lane.name === name);
    if (known >= 0) return known;
    if (lanes.length < MAX_LANES) lanes.push({ name, icon, busy: [] });
    else if (lanes.length === MAX_LANES) lanes.push({ name: "others", icon: "step", busy: [] });
    return lanes.length - 1;
  };
  const rows: Row[] = [];
  const add = (row: Omit<Row, "top" | "height">) => rows.push({ ...row, top: 0, height: 0 });

  const user = laneOf("conversation", "User");
  const agent = laneOf("agent", run.agent);
  add({ from: user, to: agent, call: run.task ?? "task" });
  for (const { entry, ends } of momentsOf(outline)) {
    const { step } = entry;
    const actor = step.kind === "agent" ? entry.parent?.step.agent : step.agent;
    const from = actor ? laneOf("agent", actor) : agent;
    const isOwn = step.kind === "step" || step.kind === "reflection";
    const to = isOwn ? from : laneOf(step.kind, step.name);
    if (!ends) {
      // What a sub-agent is told comes from the agent that it works for, along with its call.
      const said = step.agent ? [] : step.user_messages;
      for (const call of said) add({ from: user, to: from, call });
      add({ from, to, entry, call: callText(entry, from === to) });
    } else if (from !== to && !step.running) {
      const last = rows.at(-1);
      if (last?.entry === entry) last.reply = replyText(entry);
      else add({ from, to, entry, reply: replyText(entry) });
    }
  }
  if (run.outcome !== "running") add({ from: agent, to: user, call: run.answer ?? run.outcome });

  let height = 0;
  for (const row of rows) {
    const arrows = Number(row.call !== undefined) + Number(row.reply !== undefined);
    row.top = height;
    row.height = arrows * ARROW_HEIGHT + ROW_GAP;
    height += row.height;
  }
  markBusy(lanes, rows, height);
  return { lanes, rows, height };
}
