import { type Entry, type Outline, treeRows } from "./outline";

/** Some stacks round times to this, so that a step seems to start before the last has ended. */
const ROUNDING_MS = 1;

/** A step's start or its end. */
export interface Moment {
  entry: Entry;
  ends: boolean;
}

/** Each step's start, then those of the steps inside it, then its end. */
function walk(rows: Entry[]): Moment[] {
  const moments: Moment[] = [];
  const open: Entry[] = [];
  const closeTo = (depth: number) => {
    for (const entry of open.splice(depth).reverse()) moments.push({ entry, ends: true });
  };
  for (const entry of rows) {
    closeTo(entry.depth);
    open.push(entry);
    moments.push({ entry, ends: false });
  }
  closeTo(0);
  return moments;
}

/**
 * All starts and ends in order of time. Whatever the clocks say, a step starts after the one that
 * holds it, and a sub-agent ends after its work. A step that still runs ends last.
 */
export function momentsOf(outline: Outline): Moment[] {
  const starts = new Map<Entry | undefined, number>();
  const ends = new Map<Entry, number>();
  const timed = walk(treeRows(outline, new Set())).map((moment) => {
    const { entry } = moment;
    const start = Math.max(entry.start, starts.get(entry.parent) ?? 0);
    starts.set(entry, start);
    if (!moment.ends) return { moment, time: start };

    const slack = Math.min(ROUNDING_MS, (entry.end - entry.start) / 2);
    let end = entry.step.running ? Number.MAX_VALUE : Math.max(start, entry.end - slack);
    for (const child of entry.children) {
      // A tool may return while what it began goes on.
      const isAwaited = entry.step.kind === "agent" || child.end <= entry.end + ROUNDING_MS;
      if (isAwaited) end = Math.max(end, ends.get(child) ?? 0);
    }
    ends.set(entry, end);
    return { moment, time: end };
  });
  // The sort is stable, so the walk decides between equal times.
  return timed.sort((a, b) => a.time - b.time).map((it) => it.moment);
}
