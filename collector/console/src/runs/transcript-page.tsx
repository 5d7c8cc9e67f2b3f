import { useState } from "preact/hooks";
import type {
  ConversationList,
  Finding,
  Transcript,
  TranscriptLine,
  TranscriptTurn,
} from "../api/schema";
import { useApi } from "../api/use-api";
import { Cell } from "../cell";
import { count, duration, plural, short, spent, words } from "../format";
import { href } from "../router";
import { Evaluations, ScoreButton } from "../run/feedback";
import { Badge, Flags, OutcomeMark, SourceBadge } from "../ui/badges";
import { Fold } from "../ui/fold";
import { Callout, Empty, Facts, Loaded, Page } from "../ui/page";
import { Passage, Sentence, visible } from "../ui/text";
import { Ago } from "../ui/time";

type Call = Extract<TranscriptLine, { type: "call" }>;

function Findings({ turn, at }: { turn: TranscriptTurn; at: (finding: Finding) => boolean }) {
  return (
    <>
      {turn.findings.filter(at).map((finding) => (
        <article key={finding.id} class={`finding ${finding.severity}`}>
          <div class="line wrap">
            <Badge tone={finding.severity}>{words(finding.kind)}</Badge>
            <a href={href(`/runs/${turn.trace_id}`, { step: finding.steps[0] })}>Open</a>
          </div>
          <p>
            <Sentence text={finding.message} />
          </p>
        </article>
      ))}
    </>
  );
}

/** Calls in a row, folded, and after them what was found in them. */
function Calls({ turn, calls }: { turn: TranscriptTurn; calls: Call[] }) {
  const names = [...new Set(calls.map((call) => call.name))];
  const failed = calls.filter((call) => call.error).length;
  const title = `${plural(calls.length, "call")}${failed ? `, ${failed} failed` : ""}: ${names.join(", ")}`;
  return (
    <>
      <Fold title={visible(title)}>
        {calls.map(({ step_id, name, gist, error, denied }) => (
          <a key={step_id} class="line" href={href(`/runs/${turn.trace_id}`, { step: step_id })}>
            <code>{visible(name)}</code>
            <span class="grow title mono muted">{visible(gist)}</span>
            {(error || denied) && <Badge tone="critical">{denied ? "denied" : "failed"}</Badge>}
          </a>
        ))}
      </Fold>
      <Findings turn={turn} at={(it) => calls.some((call) => call.step_id === it.steps[0])} />
    </>
  );
}

function TurnView({ turn }: { turn: TranscriptTurn }) {
  const groups: (Exclude<TranscriptLine, Call> | Call[])[] = [];
  for (const line of turn.lines) {
    const last = groups.at(-1);
    if (line.type !== "call") groups.push(line);
    else if (Array.isArray(last)) last.push(line);
    else groups.push([line]);
  }
  const isAtCall = ({ steps }: Finding) =>
    turn.lines.some((line) => line.type === "call" && line.step_id === steps[0]);
  return (
    <section class="card turn" aria-label={turn.title || turn.trace_id}>
      <header>
        <div class="line wrap muted">
          <OutcomeMark outcome={turn.outcome} />
          <Ago time={turn.start_time} /> · {duration(turn.duration_ms)} ·{" "}
          {turn.cost_usd === null && "cost "}
          {spent(turn)}
          <SourceBadge source={turn.source} />
        </div>
        <div class="actions">
          <ScoreButton runId={turn.trace_id} />
          <a href={`/runs/${turn.trace_id}`}>Open the run</a>
        </div>
      </header>
      <div class="stack">
        {groups.map((group, at) =>
          Array.isArray(group) ? (
            <Calls key={at} turn={turn} calls={group} />
          ) : (
            <article key={at} class={`message role-${group.type}`}>
              <h4>{visible(group.type === "user" ? turn.user || "user" : turn.agent)}</h4>
              <Passage text={group.text} prose />
            </article>
          ),
        )}
        {groups.length === 0 && <p class="faint">The agent exported no words of this turn.</p>}
        {turn.more_calls > 0 && <p class="faint">And {plural(turn.more_calls, "more call")}.</p>}
        {turn.error_message && <Callout tone="critical">{turn.error_message}</Callout>}
        <Findings turn={turn} at={(finding) => !isAtCall(finding)} />
        <Evaluations runId={turn.trace_id} all={turn.evaluations} />
      </div>
    </section>
  );
}

function Turns({ conversation, cursor }: { conversation: string; cursor?: string }) {
  const [goesOn, setGoesOn] = useState(false);
  const reply = useApi<Transcript>(href("/transcript", { conversation, cursor }), {
    on: ({ run }) => run?.conversation_id === conversation,
    gapMs: 2000,
  });
  return (
    <Loaded reply={reply}>
      {({ turns, next_cursor }) => (
        <>
          {turns.length === 0 && (
            <Empty icon="conversation" title="There is no such conversation" />
          )}
          {turns.map((turn) => (
            <TurnView key={turn.trace_id} turn={turn} />
          ))}
          {next_cursor &&
            (goesOn ? (
              <Turns conversation={conversation} cursor={next_cursor} />
            ) : (
              <button type="button" onClick={() => setGoesOn(true)}>
                Show the next turns
              </button>
            ))}
        </>
      )}
    </Loaded>
  );
}

function Totals({ conversation }: { conversation: string }) {
  const reply = useApi<ConversationList>(href("/conversations", { conversation }), {
    on: ({ run }) => run?.conversation_id === conversation,
    gapMs: 2000,
  });
  const [all] = reply.data?.conversations ?? [];
  if (!all) return null;
  return (
    <section class="vitals" aria-label="The whole conversation">
      <Facts
        rows={{
          Agent: <a href={href("/runs", { agent: all.agent })}>{visible(all.agent)}</a>,
          User: all.user && (
            <a href={href("/conversations", { user: all.user })}>{visible(all.user)}</a>
          ),
          Turns: count(all.runs),
          Tokens: short(all.tokens),
          Cost: spent(all),
          Flags: all.flags.length > 0 && <Flags flags={all.flags} />,
        }}
      />
    </section>
  );
}

/** The list of conversations as it was last shown, with its filters. */
export const lastConversations = new Cell("/conversations");

export function transcriptPath(conversation: string): string {
  return `/conversations/${encodeURIComponent(conversation)}`;
}

export function TranscriptPage({ id }: { id: string }) {
  const conversation = decodeURIComponent(id);
  return (
    <Page
      title={conversation}
      parent={{ title: "Conversations", href: lastConversations.get() }}
      actions={<a href={href("/runs", { conversation })}>As a list of runs</a>}
    >
      <div class="transcript">
        <Totals conversation={conversation} />
        <Turns conversation={conversation} />
      </div>
    </Page>
  );
}
