import type { ComponentType } from "preact";
import { useEffect, useMemo } from "preact/hooks";
import type { RunView as Run, RunPage } from "../api/schema";
import { useApi } from "../api/use-api";
import { RunOrders } from "../approvals/order-lines";
import { useHolds, WaitingLine } from "../approvals/waiting";
import { count, duration, plural, short, spent } from "../format";
import { useKeys } from "../keys";
import { href, setQuery, useQuery } from "../router";
import { lastList } from "../runs/runs-page";
import { transcriptPath } from "../runs/transcript-page";
import { Flags, Health, OutcomeBadge, Risk, SourceBadge } from "../ui/badges";
import { Tabs } from "../ui/controls";
import { Empty, Facts, Loaded, Page } from "../ui/page";
import { Ago } from "../ui/time";
import { FlowView } from "./flow";
import { type Entry, outlineOf, type ViewProps } from "./outline";
import { Playback } from "./playback";
import { RunActions } from "./run-actions";
import { RunDetails } from "./run-details";
import { Sequence } from "./sequence";
import { StepDetails } from "./step-details";
import { Timeline } from "./timeline";

const VIEWS = new Map<string, ComponentType<ViewProps>>([
  ["flow", FlowView],
  ["sequence", Sequence],
]);
const VIEW_NAMES = { timeline: "Timeline", flow: "Flow", sequence: "Sequence" };

function Vitals({ run }: { run: Run }) {
  const unseen = run.risk !== null && run.unassessed_steps > 0;
  return (
    <div class="vitals">
      <Facts
        rows={{
          Agent: (
            <>
              <a href={href("/runs", { agent: run.agent })}>{run.agent}</a>{" "}
              <span class="faint">{run.version}</span>
            </>
          ),
          Outcome: (
            <>
              <OutcomeBadge outcome={run.outcome} /> <SourceBadge source={run.source} />
            </>
          ),
          Flags: run.flags.length > 0 && <Flags flags={run.flags} />,
          Risk: (
            <>
              <Risk risk={run.risk} />{" "}
              {unseen && (
                <span class="faint">{plural(run.unassessed_steps, "step")} not assessed</span>
              )}
            </>
          ),
          Health: <Health health={run.health} />,
          Steps: count(run.step_count),
          Tokens: short(run.input_tokens + run.output_tokens),
          Cost: spent(run),
          Took: run.outcome !== "running" && duration(run.duration_ms),
          Started: <Ago time={run.start_time} />,
          Conversation: run.conversation_id && (
            <a href={transcriptPath(run.conversation_id)}>Transcript</a>
          ),
        }}
      />
    </div>
  );
}

/** In a narrow window the details are below the steps. */
function revealDetails(): void {
  requestAnimationFrame(() =>
    document.querySelector(".inspector")?.scrollIntoView({ block: "nearest" }),
  );
}

function Workbench({ run }: { run: Run }) {
  const { view = "timeline", step = "", replay } = useQuery();
  const outline = useMemo(() => outlineOf(run), [run]);
  const selected = outline.byId.get(step);
  const View = VIEWS.get(view) ?? Timeline;
  const show = (view: string) => setQuery({ view: view === "timeline" ? null : view });
  const select = ({ step }: Entry) => {
    setQuery({ step: step.id, replay: null });
    revealDetails();
  };
  useEffect(() => {
    if (selected) revealDetails();
  }, []);
  useKeys({
    1: () => show("timeline"),
    2: () => show("flow"),
    3: () => show("sequence"),
    Escape: () => setQuery({ step: null, replay: null }),
  });
  return (
    <div class="workbench">
      <section class="stage" aria-label="Steps">
        <header>
          <Tabs label="View" value={view} options={VIEW_NAMES} onChange={show} />
          {run.steps.length > 0 && <Playback outline={outline} selected={selected} />}
        </header>
        {run.steps.length > 0 ? (
          <View
            outline={outline}
            selected={selected}
            horizon={replay && selected ? selected.index : Infinity}
            onSelect={select}
          />
        ) : (
          <Empty
            icon="runs"
            title={run.outcome === "running" ? "No steps yet" : "This run has no steps"}
          />
        )}
      </section>
      {selected ? (
        // The diff is read once, and a held call's changes with its arguments.
        <StepDetails
          key={`${step} ${selected.step.changed_arguments != null}`}
          outline={outline}
          entry={selected}
        />
      ) : (
        <RunDetails outline={outline} />
      )}
    </div>
  );
}

/** The start of an id opens the one run that has it. */
export function RunView({ id }: { id: string }) {
  const start = id.toLowerCase();
  const reply = useApi<RunPage>(start.length < 32 ? href("/runs", { id: start, limit: 2 }) : null);
  if (start.length >= 32) return <WholeRun traceId={start} />;
  const [only, other] = reply.data?.runs ?? [];
  if (reply.data && !other) return <WholeRun traceId={only?.trace_id ?? start} />;
  return (
    <Page title={start} parent={{ title: "Runs", href: lastList.get() }}>
      <Loaded reply={reply}>
        {() => (
          <Empty icon="runs" title="Several runs' ids start like this">
            <a href={href("/runs", { id: start })}>List them</a>
          </Empty>
        )}
      </Loaded>
    </Page>
  );
}

function WholeRun({ traceId }: { traceId: string }) {
  const reply = useApi<Run>(`/runs/${traceId}`, {
    on: ({ name, run }) => name === "hold" || run?.trace_id === traceId,
    everyMs: 10_000,
    until: (run) => run.outcome !== "running",
  });
  const holds = useHolds({ run_id: traceId, state: "waiting" }).data?.holds;
  const missing = !reply.data && reply.error?.status === 404;
  return (
    <Page
      title={reply.data?.title || traceId}
      parent={{ title: "Runs", href: lastList.get() }}
      actions={reply.data && <RunActions run={reply.data} />}
      fixed
    >
      <RunOrders runId={traceId} />
      {holds?.map((hold) => (
        <WaitingLine key={hold.hold_id} hold={hold} />
      ))}
      {missing ? (
        <Empty icon="runs" title="There is no such run">
          It has not arrived yet, has expired or was erased. If it arrives, it will appear here.
        </Empty>
      ) : (
        <Loaded reply={reply}>
          {(run) => (
            <>
              <Vitals run={run} />
              <Workbench run={run} />
            </>
          )}
        </Loaded>
      )}
    </Page>
  );
}
