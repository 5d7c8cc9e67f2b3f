import { useState } from "preact/hooks";
import { CATEGORIES, STATES } from "../api/patterns";
import { useAgents } from "../api/runs";
import type { Pattern, PatternList } from "../api/schema";
import { named } from "../api/use-api";
import { itemsOf, type Pages, usePages } from "../api/use-pages";
import { count, percent, plural } from "../format";
import { href, type Query, setQuery, useQuery } from "../router";
import { runsLink, UNEXPLAINED } from "../runs/link";
import { Badge, Meter } from "../ui/badges";
import { Chart } from "../ui/chart";
import { Select } from "../ui/controls";
import { Icon } from "../ui/icon";
import { More } from "../ui/more";
import { Card, Empty, Loaded, Page } from "../ui/page";
import { visible } from "../ui/text";
import { Ago } from "../ui/time";
import { BucketLine, errorsInRuns } from "./buckets";
import { ErrorsCard } from "./errors-card";
import { evenly } from "./hours";
import { BLANK, CreateDialog, type Draft, draftFor, MergeDialog } from "./pattern-dialogs";
import { ANY_TIME, Period, useCounted } from "./period";

const PAGE = 100;

export function PatternState({ pattern: { state, returned_at } }: { pattern: Pattern }) {
  if (state === "open" && returned_at) return <Badge tone="critical">returned</Badge>;
  return (
    <Badge tone={state === "fixed" ? "good" : state === "open" ? "warning" : "info"}>{state}</Badge>
  );
}

function Explained({ list }: { list: PatternList }) {
  const { times, errors, explained } = evenly(list.hours);
  const shares = errors.map((all, index) => (all ? (explained[index] ?? 0) / all : null));
  return (
    <div class="columns even">
      <ErrorsCard total={list.errors} hours={list.hours} />
      <Card
        title="Explained by a pattern"
        aside={<strong>{percent(list.explained / list.errors)}</strong>}
      >
        <Chart
          label="Share explained over time"
          times={times}
          shares
          format={percent}
          lines={[{ label: "explained", tone: "good", values: shares }]}
        />
      </Card>
    </div>
  );
}

function PatternTable({ reply, filter }: { reply: Pages<PatternList>; filter: Query }) {
  const { agent, since } = useQuery();
  const lists = reply.pages.map((page) => page.patterns);
  const patterns = itemsOf(lists, (pattern) => pattern.id);
  const total = reply.data?.total ?? 0;
  const most = patterns[0]?.errors || 1;
  const [ticked, setTicked] = useState<string[]>([]);
  const [merging, setMerging] = useState<Pattern[] | null>(null);
  const chosen = patterns.filter((it) => ticked.includes(it.id));
  const tick = (id: string) =>
    setTicked(ticked.includes(id) ? ticked.filter((it) => it !== id) : [...ticked, id]);
  const merge = patterns.length > 1 && (
    <>
      <span class="muted spare">
        {chosen.length < 2 ? "Tick patterns that share a cause" : `${chosen.length} ticked`}
      </span>
      <button type="button" disabled={chosen.length < 2} onClick={() => setMerging(chosen)}>
        Merge
      </button>
    </>
  );
  return (
    <Card
      title={
        patterns.length < total
          ? `The largest ${patterns.length} of ${plural(total, "pattern")}`
          : plural(total, "pattern")
      }
      aside={merge}
    >
      {merging && <MergeDialog patterns={merging} onClose={() => setMerging(null)} />}
      <table>
        <thead>
          <tr>
            <th>Pattern</th>
            <th class="spare">State</th>
            <th class="optional">Category</th>
            <th class="optional">Agents</th>
            <th class="number">Errors</th>
            <th class="number optional">Runs</th>
            <th class="number spare">Last seen</th>
          </tr>
        </thead>
        <tbody>
          {patterns.map((pattern) => (
            <tr key={pattern.id}>
              <td class="wide">
                <div class="line">
                  <input
                    type="checkbox"
                    aria-label={`Merge ${pattern.name}`}
                    checked={ticked.includes(pattern.id)}
                    onChange={() => tick(pattern.id)}
                  />
                  <div class="grow">
                    <div class="title">
                      <a href={href(`/patterns/${pattern.id}`, { agent, since })}>
                        {visible(pattern.name)}
                      </a>
                    </div>
                    <div class="title mono faint">{visible(pattern.example.slice(0, 200))}</div>
                    <div class="phone-only">
                      <PatternState pattern={pattern} />
                    </div>
                  </div>
                </div>
              </td>
              <td class="spare">
                <PatternState pattern={pattern} />
              </td>
              <td class="muted optional">{pattern.category}</td>
              <td class="muted optional">
                {pattern.agents.length > 1
                  ? plural(pattern.agents.length, "agent")
                  : pattern.agents[0]}
              </td>
              <td class="number">
                <span class="health">
                  {count(pattern.errors)}
                  <Meter share={pattern.errors / most} tone="accent" />
                </span>
              </td>
              <td class="number optional">
                <a href={runsLink(filter, { pattern: pattern.id })}>{count(pattern.runs)}</a>
              </td>
              <td class="number muted spare">
                {pattern.last_seen && <Ago time={pattern.last_seen} />}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
      <More read={reply.more} />
    </Card>
  );
}

export function PatternsPage() {
  const { agent, state, category } = useQuery();
  const filter = useCounted();
  const reply = usePages<PatternList>(
    "/patterns",
    { ...filter, state, category, limit: PAGE },
    {
      on: named("pattern"),
      gapMs: 3000,
      everyMs: 30_000,
    },
  );
  const agents = useAgents();
  const [draft, setDraft] = useState<Draft | null>(null);
  const actions = (
    <>
      <Select
        label="Agent"
        value={agent}
        options={agents}
        onChange={(agent) => setQuery({ agent })}
      />
      <Select
        label="State"
        value={state}
        options={STATES}
        onChange={(state) => setQuery({ state })}
      />
      <Select
        label="Category"
        value={category}
        options={CATEGORIES}
        onChange={(category) => setQuery({ category })}
      />
      <Period />
      <button type="button" onClick={() => setDraft(BLANK)}>
        <Icon name="plus" />
        New pattern
      </button>
    </>
  );
  return (
    <Page title="Error patterns" actions={actions}>
      <Loaded reply={reply}>
        {(list) => (
          <>
            {list.errors > 0 && <Explained list={list} />}
            {list.patterns.length > 0 ? (
              <PatternTable reply={reply} filter={filter} />
            ) : (
              <Empty icon="pattern" title="No patterns here">
                Errors that recur are grouped by their cause, whatever ids, numbers and paths they
                hold.{" "}
                {filter.since && (
                  <a href={href("/patterns", { agent, state, category, since: ANY_TIME })}>
                    Look at older and imported runs too.
                  </a>
                )}
              </Empty>
            )}
            {list.unexplained.length > 0 && (
              <Card
                title="Errors that no pattern explains yet"
                aside={
                  <a href={runsLink(filter, UNEXPLAINED)}>
                    {errorsInRuns({
                      errors: list.errors - list.explained,
                      runs: list.unexplained_runs,
                    })}
                  </a>
                }
              >
                {list.unexplained.map((bucket) => (
                  <BucketLine key={bucket.id} bucket={bucket} filter={filter}>
                    <button type="button" onClick={() => setDraft(draftFor(bucket))}>
                      Make a pattern
                    </button>
                  </BucketLine>
                ))}
              </Card>
            )}
          </>
        )}
      </Loaded>
      {draft && <CreateDialog draft={draft} onClose={() => setDraft(null)} />}
    </Page>
  );
}
