export const UNKNOWN = "unknown";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const significant = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });
const day = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

export function count(value: number): string {
  return value < 100_000 ? Math.round(value).toLocaleString("en") : compact.format(value);
}

export function short(value: number): string {
  return compact.format(value);
}

export function plural(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** Rounding never turns "some" into 0% or "not all" into 100%. */
export function percent(share: number): string {
  if (share > 0 && share < 0.001) return "<0.1%";
  if (share < 1 && share > 0.999) return ">99.9%";
  return `${Number((share * 100).toFixed(1))}%`;
}

export function money(usd: number | null): string {
  if (usd === null) return UNKNOWN;
  if (usd >= 1000) return `$${count(usd)}`;
  return `$${usd >= 0.1 || usd === 0 ? usd.toFixed(2) : significant.format(usd)}`;
}

/** With calls that have no price, a sum is only the least that was spent. */
export function spent(it: { cost_usd: number | null; cost_partial: boolean }): string {
  return `${it.cost_partial ? "≥ " : ""}${money(it.cost_usd)}`;
}

export function duration(ms: number): string {
  if (ms < 999.5) return `${ms < 10 ? Number(ms.toFixed(1)) : Math.round(ms)} ms`;
  if (ms < 59_950) return `${Number((ms / 1000).toFixed(1))} s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes}m ${seconds % 60}s`;
  const hours = Math.floor(minutes / 60);
  return hours < 48 ? `${hours}h ${minutes % 60}m` : `${Math.round(hours / 24)} d`;
}

export function age(time: string, now: number): string {
  const ahead = Date.parse(time) - now;
  const minutes = Math.abs(ahead) / 60_000;
  // A browser's clock may be a little behind the collector's.
  if (minutes < 1) return ahead > 20_000 ? "in under a minute" : "just now";
  if (minutes > 30 * 1440) return day.format(new Date(time));
  const [size, unit] = minutes < 60 ? [1, "min"] : minutes < 2880 ? [60, "h"] : [1440, "d"];
  const amount = minutes / size;
  return ahead > 0 ? `in ${Math.round(amount)} ${unit}` : `${Math.floor(amount)} ${unit} ago`;
}

export function exactTime(time: string): string {
  return moment.format(new Date(time));
}

/** Milliseconds since the epoch, with the fraction that `Date` drops. */
export function milliseconds(time: string): number {
  return Date.parse(time) + Number(`0.${/\.\d{3}(\d+)/.exec(time)?.[1] ?? 0}`);
}

/** A name from the API, such as `silent_failure`, as words. */
export function words(name: string): string {
  return name.replaceAll("_", " ");
}

export function clip(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1).toWellFormed()}…` : text;
}
