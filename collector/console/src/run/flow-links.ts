import type { Moment } from "./moments";
import type { Entry } from "./outline";

/** One step led to another. No `from` is the run's start, and no `to` its end. */
export interface Link {
  from?: Entry;
  to?: Entry;
}

/** The steps directly inside the run, or inside one step. */
interface Level {
  /** For each step that has ended, in that order, the last steps inside it, or else itself. */
  ended: Entry[][];
  /** So many of `ended` came before a step that has itself ended, and so lead nowhere else. */
  followed: number;
  /** What the next step to start follows. Kept, since many may start at once. */
  latest?: Entry[];
}

/**
 * Links each step to the last that had ended beside it when it started. So calls that overlap fork
 * and join, and a sub-agent's steps lie between it and what came after it.
 *
 * `nodeOf` names the node of each step that is drawn.
 */
export function* linksOf(moments: Moment[], nodeOf: Map<Entry, string>): Generator<Link> {
  const levels = new Map<Entry | undefined, Level>();
  const holders = new Map<Entry, Entry | undefined>();
  const endedBefore = new Map<Entry, number>();

  const latestIn = (level: Level): Entry[] => {
    const onePerNode = (entries: Entry[]) => new Map(entries.map((it) => [nodeOf.get(it), it]));
    level.latest ??= [...onePerNode(level.ended.slice(level.followed).flat()).values()];
    return level.latest;
  };

  for (const { entry, ends } of moments) {
    const { parent } = entry;
    const holder = !parent || nodeOf.has(parent) ? parent : holders.get(parent);
    holders.set(entry, holder);
    if (!nodeOf.has(entry)) continue;
    const level = levels.get(holder) ?? { ended: [], followed: 0 };
    levels.set(holder, level);

    if (!ends) {
      endedBefore.set(entry, level.ended.length);
      const sources = latestIn(level);
      for (const from of sources.length ? sources : [holder]) yield { from, to: entry };
      continue;
    }
    const inside = levels.get(entry);
    const last = inside ? latestIn(inside) : [];
    if (inside) Object.assign(inside, { followed: inside.ended.length, latest: undefined });
    level.followed = Math.max(level.followed, endedBefore.get(entry) ?? 0);
    level.ended.push(last.length ? last : [entry]);
    level.latest = undefined;
  }
  for (const level of levels.values()) {
    for (const from of latestIn(level)) yield { from };
  }
}
