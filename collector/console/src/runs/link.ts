/** Links to the runs behind a figure. The server builds its own with `RunFilter::link`. */

import { href, type Query } from "../router";

/** The filter that made a figure, then whatever narrows it to one part of that figure. */
export function runsLink(...filters: Query[]): string {
  const match = filters.map((filter) => filter.match).filter(Boolean);
  return href("/runs", { ...Object.assign({}, ...filters), match: match.join(",") });
}

/** The runs of one group. An empty label is a value too, which as a plain filter would mean any. */
export function labelled(labels: Record<string, string>): Query {
  const missing = Object.keys(labels).filter((name) => labels[name] === "");
  return { ...labels, match: missing.map((name) => `${name}=""`).join(",") };
}

export const FINISHED: Query = { outcome: "finished" };
export const FAILED: Query = { outcome: "error" };
export const FLAGGED: Query = { flag: "any" };
export const UNHEALTHY: Query = { ...FINISHED, max_health: 0.8 };
export const WITH_FAILED_CALLS: Query = { failed_tool: "any" };
/** Runs with an error that no pattern explains. `{ bucket }` is one kind of error. */
export const UNEXPLAINED: Query = { pattern: "none" };
