import { isPaused, runPath } from "../api/control";
import type { Hold, HoldList, RunView } from "../api/schema";
import { named, useApi } from "../api/use-api";
import { exactTime } from "../format";
import { href } from "../router";
import { caption } from "../run/outline";
import { Risk, SourceBadge } from "../ui/badges";
import { Icon } from "../ui/icon";
import { Callout, Card, Facts, Loaded, Page, Section } from "../ui/page";
import { Arguments, Diff, Passage, quotes, Sentence } from "../ui/text";
import { Ago } from "../ui/time";
import { Decide } from "./decide";
import { DecisionBadge } from "./decisions";
import { RunOrders } from "./order-lines";
import { OrderBadge, OrderButtons, useOrders } from "./orders";

const STEPS_BEFORE = 8;

/** The task, and the last steps before the held call. */
function LeadUp({ hold }: { hold: Hold }) {
  const path = runPath(hold.run_id);
  const run = useApi<RunView>(path ?? null, {
    on: (it) => it.run?.trace_id === hold.run_id,
    gapMs: 1000,
  }).data;
  if (!run) return null;
  const before = run.steps.filter(
    (step) => Date.parse(step.start_time) <= Date.parse(hold.created_at),
  );
  return (
    <Card
      title="What led here"
      aside={
        <>
          <SourceBadge source={run.source} />
          <a href={path}>Open the run</a>
        </>
      }
    >
      {run.task && (
        <div class="item">
          <Section title="Task">
            <Passage text={run.task} prose />
          </Section>
        </div>
      )}
      {before.slice(-STEPS_BEFORE).map((step) => (
        <a
          key={step.id}
          class={`item kind-${step.kind}`}
          href={href(path ?? "", { step: step.id })}
        >
          <span class="tinted">
            <Icon name={step.kind} />
          </span>
          <span class="step-name">{step.name}</span>
          <span class="caption">{caption(step)}</span>
        </a>
      ))}
    </Card>
  );
}

function Outcome({ hold }: { hold: Hold }) {
  return (
    <Card title="Decision" aside={<DecisionBadge of={hold} />}>
      <div class="stack">
        <Facts
          rows={{
            By: hold.by === "timeout" ? "nobody: it timed out" : hold.by,
            Why: hold.stop && "It was waiting when the run was stopped.",
            When: hold.decided_at && exactTime(hold.decided_at),
            Message: hold.message,
          }}
        />
        {hold.arguments_changed && (
          <Section title="Changed arguments">
            <Arguments value={hold.arguments} />
          </Section>
        )}
      </div>
    </Card>
  );
}

function Abandoned({ hold, since }: { hold: Hold; since: string }) {
  const gone = (
    <>
      The agent stopped waiting for this call <Ago time={since} />, and may have died.
    </>
  );
  if (hold.decision === "deny") return null;
  return (
    <Callout tone="warning">
      {gone}{" "}
      {hold.decision === "hold"
        ? "An approval runs nothing unless it comes back."
        : "It has not come for the approval, so nothing has run."}
    </Callout>
  );
}

function RunButtons({ runId }: { runId: string }) {
  const { standing } = useOrders({ run_id: runId });
  return (
    <>
      {standing.map((order) => (
        <OrderBadge key={order.id} order={order} />
      ))}
      <OrderButtons target={{ run_id: runId }} orders={standing} />
    </>
  );
}

function HeldCall({ hold }: { hold: Hold }) {
  const marks = quotes(hold.findings.map((finding) => finding.evidence));
  const waiting = hold.decision === "hold";
  return (
    <div class="columns">
      <div class="stack">
        <Card title="Why it was held" aside={<Risk risk={hold.risk} long />}>
          <div class="stack">
            {hold.reasons.map((reason, index) => (
              <Callout key={reason} tone="warning">
                <Sentence text={reason} />
                <div class="mono faint">{hold.rules[index]}</div>
              </Callout>
            ))}
            {waiting && isPaused(hold) && (
              <p class="muted">It goes ahead by itself when the pause is lifted.</p>
            )}
          </div>
        </Card>
        <Card
          title={hold.arguments_changed ? "The action that it asked for" : "The action"}
          aside={<code>{hold.tool}</code>}
        >
          <div class="stack">
            <Facts rows={{ "Whose agent": hold.owner, Host: hold.host, Folder: hold.folder }} />
            <Section title="The agent's reasoning">
              {hold.reasoning ? (
                <Passage text={hold.reasoning} prose />
              ) : (
                <p class="faint">It gave none.</p>
              )}
            </Section>
            {hold.diff && (
              <Section title="Diff">
                <Diff diff={hold.diff} marks={marks} />
              </Section>
            )}
            <Section title="Arguments">
              <Arguments value={hold.original_arguments ?? hold.arguments} marks={marks} />
            </Section>
          </div>
        </Card>
      </div>
      <div class="stack">
        {hold.abandoned_at && <Abandoned hold={hold} since={hold.abandoned_at} />}
        {waiting ? <Decide hold={hold} /> : <Outcome hold={hold} />}
        <LeadUp hold={hold} />
      </div>
    </div>
  );
}

export function HoldPage({ id }: { id: string }) {
  // The hold's own route also answers agents, so it would never ask for the read token.
  const reply = useApi<HoldList>(href("/holds", { id }), {
    on: named("hold"),
    everyMs: 5000,
  });
  const hold = reply.data?.holds.find((it) => it.hold_id === id);
  const waiting = hold?.decision === "hold";
  return (
    <Page
      title={hold ? `${hold.agent} ${waiting ? "wants" : "wanted"} to call ${hold.tool}` : id}
      parent={{ title: "Approvals", href: "/approvals" }}
      actions={hold && waiting && <RunButtons runId={hold.run_id} />}
    >
      <Loaded reply={reply}>
        {() =>
          hold ? (
            <>
              <RunOrders runId={hold.run_id} />
              <HeldCall hold={hold} />
            </>
          ) : (
            <Callout tone="critical">There is no such hold.</Callout>
          )
        }
      </Loaded>
    </Page>
  );
}
