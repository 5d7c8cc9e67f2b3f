import { useState } from "preact/hooks";
import { operate } from "../api/client";
import { CATEGORIES, type PatternDetail } from "../api/patterns";
import { named, useApi } from "../api/use-api";
import { count, plural } from "../format";
import { href } from "../router";
import { Badge, SourceBadge } from "../ui/badges";
import { Chart } from "../ui/chart";
import { Action, attempt, Dialog } from "../ui/controls";
import { Icon } from "../ui/icon";
import { Callout, Card, Facts, Loaded, Page, Section } from "../ui/page";
import { Arguments, visible } from "../ui/text";
import { Ago } from "../ui/time";
import { BriefButton } from "./brief";
import { evenly } from "./hours";
import { PatternState } from "./patterns-page";

const AUTHORS = {
  collector: "the collector",
  model: "a model (model-labelled)",
  person: "an operator",
};

function PatternActions({ pattern }: { pattern: PatternDetail }) {
  const [editing, setEditing] = useState(false);
  const edit = (changes: object) => operate("PATCH", `/patterns/${pattern.id}`, () => changes);
  const save = async (field: (name: string) => string) => {
    const changes = () => ({
      name: field("name"),
      category: field("category"),
      note: field("note"),
      rules: JSON.parse(field("rules")),
    });
    setEditing(!(await attempt(() => edit(changes()))));
  };
  return (
    <>
      <BriefButton path={`/patterns/${pattern.id}/brief`} />
      <button type="button" onClick={() => setEditing(true)}>
        <Icon name="edit" />
        Edit
      </button>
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
      {editing && (
        <Dialog
          title="Edit the pattern"
          onClose={() => setEditing(false)}
          submit={{ label: "Save", run: save }}
        >
          <label>
            Name
            <input name="name" required defaultValue={pattern.name} />
          </label>
          <label>
            Category
            <select name="category">
              {CATEGORIES.map((name) => (
                <option key={name} selected={name === pattern.category}>
                  {name}
                </option>
              ))}
            </select>
          </label>
          <label>
            Note
            <textarea name="note" rows={2} defaultValue={pattern.note} />
          </label>
          <label>
            Match rules, as JSON
            <textarea
              name="rules"
              class="mono"
              rows={7}
              required
              spellcheck={false}
              defaultValue={JSON.stringify(pattern.rules, null, 2)}
            />
          </label>
        </Dialog>
      )}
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

function Details({ pattern }: { pattern: PatternDetail }) {
  const { times, errors } = evenly(pattern.hours);
  return (
    <div class="columns">
      <div class="stack">
        {pattern.merged_into && (
          <Callout tone="accent">
            This was merged into <a href={`/patterns/${pattern.merged_into}`}>another pattern</a>.
          </Callout>
        )}
        {pattern.hours.length > 0 && (
          <Card title="Errors" aside={<strong>{count(pattern.errors)}</strong>}>
            <Chart
              label="Errors over time"
              times={times}
              bars
              format={count}
              lines={[{ label: "errors", tone: "accent", values: errors }]}
            />
          </Card>
        )}
        <Examples examples={pattern.examples} />
      </div>
      <div class="stack">
        <Card title="Pattern" aside={<PatternState pattern={pattern} />}>
          <div class="stack">
            <Facts
              rows={{
                Category: pattern.category,
                Runs: `${count(pattern.runs)}, of which ${count(pattern.failed_runs)} failed`,
                "First seen": pattern.first_seen && <Ago time={pattern.first_seen} />,
                "Last seen": pattern.last_seen && <Ago time={pattern.last_seen} />,
                Returned: pattern.returned_at && <Ago time={pattern.returned_at} />,
                "Named by": AUTHORS[pattern.labelled_by],
                Note: pattern.note,
                Id: <span class="mono">{pattern.id}</span>,
              }}
            />
            <Section title="Matches">
              {pattern.rules.map((rule) => (
                <Arguments key={JSON.stringify(rule)} value={rule} />
              ))}
            </Section>
          </div>
        </Card>
        <Card title="Versions affected">
          {pattern.by_version.map(({ agent, version, errors, last_seen }) => (
            <a key={`${agent} ${version}`} class="item" href={href("/runs", { agent, version })}>
              <span class="grow title">
                {agent} <span class="faint">{version}</span>
              </span>
              <span class="number">{plural(errors, "error")}</span>
              <span class="muted number">
                <Ago time={last_seen} />
              </span>
            </a>
          ))}
        </Card>
      </div>
    </div>
  );
}

export function PatternPage({ id }: { id: string }) {
  const reply = useApi<PatternDetail>(`/patterns/${id}`, {
    on: named("pattern"),
    gapMs: 3000,
    everyMs: 30_000,
  });
  return (
    <Page
      title={reply.data?.name ?? id}
      parent={{ title: "Patterns", href: "/patterns" }}
      actions={reply.data && <PatternActions pattern={reply.data} />}
    >
      <Loaded reply={reply}>{(pattern) => <Details pattern={pattern} />}</Loaded>
    </Page>
  );
}
