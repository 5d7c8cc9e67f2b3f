import type { ErrorsInHour } from "../api/schema";

const HOUR = 3600;
const RECENT = 30 * 24 * HOUR;
const MAX_POINTS = 72;

/** Hours that had errors, summed over evenly spaced periods. */
export function evenly(hours: ErrorsInHour[]): {
  times: number[];
  errors: number[];
  explained: number[];
} {
  const seconds = hours.map(({ hour }) => Date.parse(hour) / 1000);
  const latest = seconds.at(-1) ?? 0;
  const now = Math.floor(Date.now() / 1000 / HOUR) * HOUR;
  // Going on to the present shows that errors have stopped, but would squeeze an old import flat.
  const end = (now - latest < RECENT ? Math.max(now, latest) : latest) + HOUR;
  const span = Math.max(24 * HOUR, end - (seconds[0] ?? 0));
  const step = Math.ceil(span / MAX_POINTS / HOUR) * HOUR;
  const length = Math.ceil(span / step);
  const start = end - length * step;
  const summed = (name: "errors" | "explained") => {
    const sums = new Array<number>(length).fill(0);
    for (const [index, hour] of hours.entries()) {
      const at = Math.floor(((seconds[index] ?? 0) - start) / step);
      sums[at] = (sums[at] ?? 0) + hour[name];
    }
    return sums;
  };
  const times = Array.from({ length }, (_, index) => start + index * step);
  return { times, errors: summed("errors"), explained: summed("explained") };
}
