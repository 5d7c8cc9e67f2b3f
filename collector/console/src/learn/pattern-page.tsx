import { useState } from "preact/hooks";
import { operate } from "../api/client";
import type { PatternDetail } from "../api/schema";
import { named, useApi } from "../api/use-api";
import { count, plural } from "../format";
import { href, type Query, setQuery } from "../router";
import { FAILED, labelled, runsLink } from "../runs/link";
import { Badge, SourceBadge } from "../ui/badges";
import { Action, Select } from "../ui/controls";
import { Icon } from "../ui/icon";
import { useLingering } from "../ui/lingering";
import { Callout, Card, Empty, Facts, Loaded, Page, Section } from "../ui/page";
import { visible } from "../ui/text";
import { Ago } from "../ui/time";
import { BriefButton } from "./brief";
import { BucketLine, errorsInRuns } from "./buckets";
import { ErrorsCard } from "./errors-card";
import { DeleteDialog, EditDialog } from "./pattern-dialogs";
import { PatternState } from "./patterns-page";
import { Period, useCounted } from "./period";
import { RuleFacts } from "./rule-editor";

const AUTHORS = {
  collector: "the collector",
  model: "a model (model-labelled)",
  person: "an operator",
};

function PatternActions({ pattern }: { pattern: PatternDetail }) {
  const [asking, setAsking] = useState<"edit" | "delete" | null>(null);
  const close = () => setAsking(null);
  const edit = (changes: object) => operate("PATCH", `/patterns/${pattern.id}`, () => changes);
  return (
    <>
      <BriefButton path={`/patterns/${pattern.id}/brief`} />
      <button type="button" onClick={() => setAsking("edit")}>
        <Icon name="edit" />
        Edit
      </button>
      {pattern.edited_at && (
        <button type="button" onClick={() => setAsking("delete")}>
          Delete
        </button>
      )}
      {pattern.state === "open" ? (
        <>
          <Action run={() => edit({ state: "ignored" })}>Ignore</Action>
          <Action
            look="primary"
            title="It reopens if the error returns"
            run={() => edit({ state: "fixed" })}
          >
            Mark as fixed
          </Action>
        </>
      ) : (
        <Action run={() => edit({ state: "open" })}>Reopen</Action>
      )}
      {asking === "edit" && <EditDialog pattern={pattern} onClose={close} />}
      {asking === "delete" && <DeleteDialog pattern={pattern} onClose={close} />}
    </>
  );
}

function Examples({ examples }: { examples: PatternDetail["examples"] }) {
  return (
    <Card title="Latest examples">
      {examples.map((it) => (
        <a key={it.trace_id} class="item" href={href(`/runs/${it.trace_id}`, { step: it.step_id })}>
          <div class="grow">
            <div class="mono clamped">{visible(it.message)}</div>
            <div class="muted title">
              {[it.agent, it.tool].filter(Boolean).join(" · ")} · <Ago time={it.time} />
            </div>
          </div>
          <SourceBadge source={it.source} />
          {it.silent && <Badge tone="warning">reported as fine</Badge>}
        </a>
      ))}
    </Card>
  );
}

function Merged({ pattern }: { pattern: PatternDetail }) {
  const part = (id: string) =>
    operate("POST", `/patterns/${pattern.id}/unmerge`, () => ({ patterns: [id] }));
  const rows = useLingering(pattern.merged);
  if (rows.length === 0) return null;
  return (
    <Card title="Merged into it">
      {rows.map(({ item: { id, name, note }, goneAt }) => (
        <div key={id} class="item">
          <div class="grow">
            <div class="title">
              {goneAt ? <a href={`/patterns/${id}`}>{visible(name)}</a> : visible(name)}
            </div>
            {note && <div class="muted clamped">{visible(note)}</div>}
          </div>
          {goneAt && <Badge>its own pattern again</Badge>}
          <Action disabled={goneAt !== undefined} run={() => part(id)}>
            Undo merge
          </Action>
        </div>
      ))}
    </Card>
  );
}

interface DetailsProps {
  id: string;
  pattern: PatternDetail;
  /** The runs that it was counted over. */
  filter: Query;
}

function Details({ id, pattern, filter }: DetailsProps) {
  const its = { ...filter, pattern: pattern.id };
  return (
    <div class="columns">
      <div class="stack">
        {!pattern.id.startsWith(id.toLowerCase()) && (
          <Callout tone="accent">
            Pattern <code>{id}</code> was merged into this one.
          </Callout>
        )}
        {pattern.hours.length > 0 && <ErrorsCard total={pattern.errors} hours={pattern.hours} />}
        {pattern.errors > 0 ? (
          <Examples examples={pattern.examples} />
        ) : (
          <Empty
            icon="pattern"
            title={filter.since ? "It takes no error in this period" : "It takes no stored error"}
          >
            None meets its rules, or those that do belong to a pattern with a closer rule.
          </Empty>
        )}
      </div>
      <div class="stack">
        <Card title="Pattern" aside={<PatternState pattern={pattern} />}>
          <div class="stack">
            <Facts
              rows={{
                Category: pattern.category,
                Runs: (
                  <>
                    <a href={runsLink(its)}>{plural(pattern.runs, "run")}</a>, of which{" "}
                    <a href={runsLink(its, FAILED)}>{count(pattern.failed_runs)} failed</a>
                  </>
                ),
                [filter.since ? "First in period" : "First seen"]: pattern.first_seen && (
                  <Ago time={pattern.first_seen} />
                ),
                "Last seen": pattern.last_seen && <Ago time={pattern.last_seen} />,
                Returned: pattern.returned_at && <Ago time={pattern.returned_at} />,
                "Named by": AUTHORS[pattern.labelled_by],
                Note: pattern.note,
                Id: <span class="mono">{pattern.id}</span>,
              }}
            />
            <Section title="Matches">
              {pattern.rules.map((rule) => (
                <RuleFacts key={JSON.stringify(rule)} rule={rule} />
              ))}
            </Section>
          </div>
        </Card>
        <Merged key={pattern.id} pattern={pattern} />
        {pattern.buckets.length > 0 && (
          <Card title="Kinds of error that it takes">
            {pattern.buckets.map((bucket) => (
              <BucketLine key={bucket.id} bucket={bucket} filter={filter} />
            ))}
          </Card>
        )}
        {pattern.by_version.length > 0 && (
          <Card title="Versions affected">
            {pattern.by_version.map(({ agent, version, errors, runs, last_seen }) => (
              <a
                key={`${agent} ${version}`}
                class="item"
                href={runsLink(its, labelled({ agent, version }))}
              >
                <span class="grow title">
                  {agent} <span class="faint">{version}</span>
                </span>
                <span class="number">{errorsInRuns({ errors, runs })}</span>
                <span class="muted number">
                  <Ago time={last_seen} />
                </span>
              </a>
            ))}
          </Card>
        )}
      </div>
    </div>
  );
}

export function PatternPage({ id }: { id: string }) {
  const filter = useCounted();
  const reply = useApi<PatternDetail>(href(`/patterns/${id}`, filter), {
    on: named("pattern"),
    gapMs: 3000,
    everyMs: 30_000,
  });
  return (
    <Page
      title={reply.data?.name ?? id}
      parent={{ title: "Patterns", href: "/patterns" }}
      actions={
        <>
          {filter.agent && (
            <Select
              label="Agent"
              none="All agents"
              value={String(filter.agent)}
              options={[]}
              onChange={(agent) => setQuery({ agent })}
            />
          )}
          <Period />
          {reply.data && <PatternActions pattern={reply.data} />}
        </>
      }
    >
      <Loaded reply={reply}>
        {(pattern) => <Details id={id} pattern={pattern} filter={filter} />}
      </Loaded>
    </Page>
  );
}
