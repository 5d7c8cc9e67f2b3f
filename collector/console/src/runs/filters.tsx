import { useEffect, useRef, useState } from "preact/hooks";
import { FLAGS, OUTCOMES } from "../api/runs";
import type { Labels } from "../api/schema";
import { useApi } from "../api/use-api";
import { exactTime, words } from "../format";
import { href, setQuery, useQuery } from "../router";
import { Select } from "../ui/controls";
import { Icon } from "../ui/icon";
import { MoreFilters } from "./more-filters";

const TYPING_MS = 300;
const AGES = ["1h", "24h", "7d", "30d"];
const LABELS = ["agent", "version", "model", "environment"] as const;

const CONTROLLED = ["q", "outcome", "flag", "max_health", ...LABELS];
/** Parameters that arrange the list, and choose no runs. */
const LAYOUT = ["sort", "columns", "limit", "cursor"];
const TIMES = ["since", "until", "ended_after", "ended_by"];

/**
 * The filters that this page's address holds. The API is given all of them and refuses one that it
 * does not know, since without it the page would list more runs than the link promised.
 */
export function useFilter(): Record<string, string | undefined> {
  const given = Object.entries(useQuery());
  return Object.fromEntries(given.filter(([name, value]) => value && !LAYOUT.includes(name)));
}

function Search({ value = "" }: { value?: string }) {
  const [typed, setTyped] = useState<string | null>(null);
  const timer = useRef<number | undefined>(undefined);
  useEffect(() => () => clearTimeout(timer.current), []);
  const type = (text: string) => {
    setTyped(text);
    clearTimeout(timer.current);
    timer.current = setTimeout(() => setQuery({ q: text.trim() }), TYPING_MS);
  };
  return (
    <label class="search">
      <Icon name="retrieval" />
      <input
        id="search"
        type="search"
        aria-label="Search"
        placeholder="Search messages, results, errors"
        value={typed ?? value}
        onInput={(event) => type(event.currentTarget.value)}
        onBlur={() => setTyped(null)}
        onKeyDown={(event) => event.key === "Enter" && event.currentTarget.blur()}
      />
      <kbd>/</kbd>
    </label>
  );
}

function spelled(name: string, value: string): string {
  if (TIMES.includes(name) && /T.*Z$/.test(value) && Date.parse(value)) return exactTime(value);
  const [, measure, subject, sign, limit] = /^(\w+):?(.*)([<>])(-?[\d.]+)$/.exec(value) ?? [];
  if (name !== "shows" || !measure) return value;
  const side = sign === ">" ? "above" : "below";
  return `${words(measure)}${subject && ` of ${subject}`} ${side} ${Number(Number(limit).toPrecision(3))}`;
}

export function Chip({ name, value }: { name: string; value: string }) {
  return (
    <button
      type="button"
      class="chosen"
      title={`Remove the filter ${name}=${value}`}
      onClick={() => setQuery({ [name]: null })}
    >
      <span class="title">
        {words(name)}: {spelled(name, value)}
      </span>
      <Icon name="error" />
    </button>
  );
}

export function Filters({ columns }: { columns?: boolean }) {
  const [asking, setAsking] = useState(false);
  const filter = useFilter();
  const labels = useApi<Labels>(href("/overview/labels", { agent: filter.agent }), {
    everyMs: 60_000,
  }).data;
  const bind = (name: string) => ({
    label: name.charAt(0).toUpperCase() + name.slice(1),
    value: filter[name],
    onChange: (value: string) => setQuery({ [name]: value }),
  });
  const sinceIsAge = !filter.since || AGES.includes(filter.since);
  const isTimed = TIMES.some((name) => name !== "since" && filter[name]);
  const chips = Object.keys(filter).filter(
    (name) => !CONTROLLED.includes(name) && !(name === "since" && sinceIsAge),
  );
  return (
    <search class="filters">
      <Search value={filter.q} />
      {LABELS.map(
        (name) =>
          (name === "agent" || filter[name] || Boolean(labels?.[name].length)) && (
            <Select key={name} {...bind(name)} options={labels?.[name] ?? []} />
          ),
      )}
      <Select {...bind("outcome")} options={[...OUTCOMES, "finished"]} />
      <Select {...bind("flag")} options={["any", ...FLAGS]} named />
      {sinceIsAge && (
        <Select {...bind("since")} none={isTimed ? "Any start" : "Any time"} options={AGES} />
      )}
      <button
        type="button"
        class={filter.max_health && "chosen"}
        aria-pressed={Boolean(filter.max_health)}
        onClick={() => setQuery({ max_health: filter.max_health ? null : 0.8 })}
      >
        {filter.max_health ? `Health below ${filter.max_health}` : "Unhealthy"}
      </button>
      <button type="button" onClick={() => setAsking(true)}>
        More…
      </button>
      {asking && <MoreFilters columns={columns} onClose={() => setAsking(false)} />}
      {chips.map((name) => filter[name] && <Chip key={name} name={name} value={filter[name]} />)}
      {Object.keys(filter).length > 0 && (
        <button
          type="button"
          class="quiet"
          onClick={() =>
            setQuery(Object.fromEntries(Object.keys(filter).map((name) => [name, null])))
          }
        >
          Clear
        </button>
      )}
    </search>
  );
}
