import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { RunPage, RunSummary } from "../api/schema";
import { named, useApi } from "../api/use-api";
import { Cell } from "../cell";
import { count, duration, short, spent } from "../format";
import { href, setQuery, useQuery } from "../router";
import { Flags, Health, OutcomeMark, Risk, SourceBadge } from "../ui/badges";
import { Select } from "../ui/controls";
import { Callout, Empty, Loaded, Page } from "../ui/page";
import { Marked } from "../ui/text";
import { Ago } from "../ui/time";
import { Filters, useFilter } from "./filters";
import { type Column, LinkTable } from "./link-table";

const SORTS = ["oldest", "cost", "duration", "risk", "health", "tokens", "steps"];
const MATCH_LEAD = 24;
const OWN_LABELS = ["user", "tenant"] as const;

/** The list as it was last shown, with its filters. */
export const lastList = new Cell("/runs");
/** Its pages, so that going back finds the same row. */
let lastPages: { address: string; pages: RunPage } | undefined;

const TASK: Column<RunSummary> = {
  title: "Task",
  look: "wide",
  cell: (run) => (
    <>
      <OutcomeMark outcome={run.outcome} />
      <span class={run.title ? "title" : "title mono muted"}>{run.title || run.trace_id}</span>
      <SourceBadge source={run.source} />
      <span class="grow" />
      <Flags flags={run.flags.slice(0, 3)} />
    </>
  ),
};

/** Starts shortly before what was searched for, so that a narrow row still shows it. */
function Match({ found = "", searched }: { found?: string; searched: string }) {
  const at = found.toLowerCase().indexOf(searched.toLowerCase());
  const start = Math.max(0, at - MATCH_LEAD);
  const text = `${start ? "…" : ""}${found.slice(start).toWellFormed()}`;
  return <Marked text={text} marks={at < 0 ? [] : [found.slice(at, at + searched.length)]} />;
}

function addedColumn({ columns }: RunPage, name: string): Column<RunSummary> {
  const own = OWN_LABELS.find((label) => label === name);
  const cell = (run: RunSummary) => (own ? run[own] : columns?.[run.trace_id]?.[name]);
  return { title: name, look: "name added muted", cell };
}

function joined(earlier: RunPage, later: RunPage, runs: RunSummary[]): RunPage {
  const matches = { ...earlier.matches, ...later.matches };
  const columns = { ...later.columns, ...earlier.columns };
  return { runs, next_cursor: later.next_cursor, matches, columns };
}

const COLUMNS: Column<RunSummary>[] = [
  {
    title: "Agent",
    look: "name",
    cell: (run) => (
      <>
        {run.agent} <span class="faint">{run.version}</span>
      </>
    ),
  },
  { title: "Risk", sort: "risk", look: "number medium", cell: (run) => <Risk risk={run.risk} /> },
  {
    title: "Health",
    sort: "health",
    look: "number medium",
    cell: (run) => <Health health={run.health} />,
  },
  { title: "Steps", sort: "steps", look: "number optional", cell: (run) => count(run.step_count) },
  {
    title: "Tokens",
    sort: "tokens",
    look: "number optional",
    cell: (run) => short(run.input_tokens + run.output_tokens),
  },
  {
    title: "Cost",
    sort: "cost",
    look: "number optional",
    cell: (run) => <span class={run.cost_usd === null ? "faint" : ""}>{spent(run)}</span>,
  },
  {
    title: "Took",
    sort: "duration",
    look: "number optional",
    cell: (run) => duration(run.duration_ms),
  },
  {
    title: "Started",
    sort: "oldest",
    look: "number medium muted",
    cell: (run) => <Ago time={run.start_time} />,
  },
];

/** The pages read so far under a fresh first page, or that page alone if runs are missing between. */
function withFirstPage(known: RunPage | undefined, first: RunPage): RunPage {
  const last = first.runs.at(-1)?.trace_id;
  const join = known?.runs.findIndex((run) => run.trace_id === last) ?? -1;
  if (!known || join < 0 || !first.next_cursor) return first;
  const fresh = new Set(first.runs.map((run) => run.trace_id));
  const older = known.runs.slice(join).filter((run) => !fresh.has(run.trace_id));
  return joined(first, known, [...first.runs, ...older]);
}

function RunList({ filter: chosen }: { filter: Record<string, string | undefined> }) {
  const { sort, columns = "" } = useQuery();
  const address = href("/runs", { ...chosen, sort, columns });
  const added = [...new Set(columns.split(",").map((name) => name.trim()))].filter(Boolean);
  const attributes = added.filter((name) => !OWN_LABELS.some((label) => label === name));
  const filter = { ...chosen, sort, columns: attributes.join() };
  const [cursor, setCursor] = useState<string | null>(null);
  // While the person reads further down, new runs would push the rows away under their eyes.
  const [scrolled, setScrolled] = useState(false);
  const first = useApi<RunPage>(href("/runs", filter), {
    on: named("run"),
    gapMs: 700,
    everyMs: 20_000,
  });
  const next = useApi<RunPage>(cursor && href("/runs", { ...filter, cursor }));
  const known = useRef(lastPages?.address === address ? lastPages.pages : undefined);
  known.current = useMemo(() => {
    const shown = known.current;
    if (next.data && shown?.next_cursor === cursor) {
      return joined(shown, next.data, [...shown.runs, ...next.data.runs]);
    }
    return first.data && !(scrolled && shown) ? withFirstPage(shown, first.data) : shown;
  }, [first.data, next.data, cursor, scrolled]);

  useEffect(() => {
    lastList.set(address);
    lastPages = known.current && { address, pages: known.current };
  });

  const { q } = chosen;
  const filtered = Object.keys(chosen).length > 0;
  return (
    <div
      class="fill"
      onScrollCapture={({ target }) =>
        setScrolled(target instanceof Element && target.scrollTop > 0)
      }
    >
      <Loaded reply={{ data: known.current, error: first.error }}>
        {(page) =>
          page.runs.length ? (
            <LinkTable
              items={page.runs}
              columns={[TASK, ...added.map((name) => addedColumn(page, name)), ...COLUMNS]}
              linkOf={(run) => `/runs/${run.trace_id}`}
              note={
                q ? (run) => <Match found={page.matches?.[run.trace_id]} searched={q} /> : undefined
              }
              onNearEnd={() => setCursor(page.next_cursor)}
            />
          ) : (
            <Empty icon="runs" title={filtered ? "No run matches these filters" : "No runs yet"}>
              {filtered ? (
                "Runs that match will appear here as they arrive."
              ) : (
                <a href="/">Connect an agent</a>
              )}
            </Empty>
          )
        }
      </Loaded>
      {next.error && (
        <Callout tone="critical">Older runs could not be read: {next.error.message}</Callout>
      )}
    </div>
  );
}

export function RunsPage() {
  const filter = useFilter();
  const { sort, columns } = useQuery();
  const order = (
    <Select
      label="Sort"
      none="Newest first"
      value={sort}
      options={SORTS}
      onChange={(sort) => setQuery({ sort })}
    />
  );
  return (
    <Page title="Runs" actions={order} fixed>
      <Filters columns />
      <RunList key={href("", { ...filter, sort, columns })} filter={filter} />
    </Page>
  );
}
