import { useMemo, useRef, useState } from "preact/hooks";
import type { RunPage, RunSummary } from "../api/runs";
import { named, useApi } from "../api/use-api";
import { count, duration, short, spent } from "../format";
import { href, type Query } from "../router";
import { Flags, Health, OutcomeMark, Risk, SourceBadge } from "../ui/badges";
import { Callout, Empty, Loaded, Page } from "../ui/page";
import { Ago } from "../ui/time";
import { Filters, useFilter } from "./filters";
import { type Column, LinkTable } from "./link-table";

const COLUMNS: Column<RunSummary>[] = [
  {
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
  },
  {
    title: "Agent",
    look: "name",
    cell: (run) => (
      <>
        {run.agent} <span class="faint">{run.version}</span>
      </>
    ),
  },
  { title: "Risk", look: "number medium", cell: (run) => <Risk risk={run.risk} /> },
  { title: "Health", look: "number medium", cell: (run) => <Health health={run.health} /> },
  { title: "Steps", look: "number optional", cell: (run) => count(run.step_count) },
  {
    title: "Tokens",
    look: "number optional",
    cell: (run) => short(run.input_tokens + run.output_tokens),
  },
  {
    title: "Cost",
    look: "number optional",
    cell: (run) => <span class={run.cost_usd === null ? "faint" : ""}>{spent(run)}</span>,
  },
  { title: "Took", look: "number optional", cell: (run) => duration(run.duration_ms) },
  { title: "Started", look: "number medium muted", cell: (run) => <Ago time={run.start_time} /> },
];

/** The pages read so far under a fresh first page, or that page alone if runs are missing between. */
function withFirstPage(known: RunPage | undefined, first: RunPage): RunPage {
  const last = first.runs.at(-1)?.trace_id;
  const join = known?.runs.findIndex((run) => run.trace_id === last) ?? -1;
  if (!known || join < 0 || !first.next_cursor) return first;
  const fresh = new Set(first.runs.map((run) => run.trace_id));
  const older = known.runs.slice(join).filter((run) => !fresh.has(run.trace_id));
  return { runs: [...first.runs, ...older], next_cursor: known.next_cursor };
}

function RunList({ filter }: { filter: Query }) {
  const [cursor, setCursor] = useState<string | null>(null);
  // While the person reads further down, new runs would push the rows away under their eyes.
  const [scrolled, setScrolled] = useState(false);
  const first = useApi<RunPage>(href("/runs", filter), {
    on: named("run"),
    gapMs: 700,
    everyMs: 20_000,
  });
  const next = useApi<RunPage>(cursor && href("/runs", { ...filter, cursor }));
  const known = useRef<RunPage | undefined>(undefined);
  known.current = useMemo(() => {
    const shown = known.current;
    if (next.data && shown?.next_cursor === cursor) {
      return { runs: [...shown.runs, ...next.data.runs], next_cursor: next.data.next_cursor };
    }
    return first.data && !(scrolled && shown) ? withFirstPage(shown, first.data) : shown;
  }, [first.data, next.data, cursor, scrolled]);

  const filtered = Object.keys(filter).length > 0;
  return (
    <div
      class="fill"
      onScrollCapture={({ target }) =>
        setScrolled(target instanceof Element && target.scrollTop > 0)
      }
    >
      <Loaded reply={{ data: known.current, error: first.error }}>
        {({ runs, next_cursor }) =>
          runs.length ? (
            <LinkTable
              items={runs}
              columns={COLUMNS}
              linkOf={(run) => `/runs/${run.trace_id}`}
              onNearEnd={() => setCursor(next_cursor)}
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
  return (
    <Page title="Runs" fixed>
      <Filters />
      <RunList key={href("", filter)} filter={filter} />
    </Page>
  );
}
