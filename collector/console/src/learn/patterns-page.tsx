import { CATEGORIES, type Pattern, type PatternList, STATES } from "../api/patterns";
import type { Labels } from "../api/runs";
import { named, useApi } from "../api/use-api";
import { count, percent, plural } from "../format";
import { href, setQuery, useQuery } from "../router";
import { Badge, Meter } from "../ui/badges";
import { Chart } from "../ui/chart";
import { Select } from "../ui/controls";
import { Card, Empty, Loaded, Page } from "../ui/page";
import { visible } from "../ui/text";
import { Ago } from "../ui/time";
import { evenly } from "./hours";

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
      <Card title="Errors" aside={<strong>{count(list.errors)}</strong>}>
        <Chart
          label="Errors over time"
          times={times}
          bars
          format={count}
          lines={[{ label: "errors", tone: "accent", values: errors }]}
        />
      </Card>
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

function PatternTable({ list: { patterns, total } }: { list: PatternList }) {
  const most = patterns[0]?.errors || 1;
  return (
    <Card
      title={
        patterns.length < total
          ? `The largest ${patterns.length} of ${plural(total, "pattern")}`
          : plural(total, "pattern")
      }
    >
      <table>
        <thead>
          <tr>
            {["Pattern", "State", "Category", "Agents"].map((name) => (
              <th key={name}>{name}</th>
            ))}
            {["Errors", "Runs", "Last seen"].map((name) => (
              <th key={name} class="number">
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {patterns.map((pattern) => (
            <tr key={pattern.id}>
              <td class="wide">
                <div class="title">
                  <a href={`/patterns/${pattern.id}`}>{pattern.name}</a>
                </div>
                <div class="title mono faint">{visible(pattern.example.slice(0, 200))}</div>
              </td>
              <td>
                <PatternState pattern={pattern} />
              </td>
              <td class="muted">{pattern.category}</td>
              <td class="muted">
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
              <td class="number">{count(pattern.runs)}</td>
              <td class="number muted">{pattern.last_seen && <Ago time={pattern.last_seen} />}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </Card>
  );
}

export function PatternsPage() {
  const { agent, state, category, since } = useQuery();
  const reply = useApi<PatternList>(href("/patterns", { agent, state, category, since }), {
    on: named("pattern"),
    gapMs: 3000,
    everyMs: 30_000,
  });
  const agents = useApi<Labels>("/overview/labels").data?.agent ?? [];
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
      <Select
        label="Since"
        none="Any time"
        value={since}
        options={["24h", "7d", "30d"]}
        onChange={(since) => setQuery({ since })}
      />
    </>
  );
  return (
    <Page title="Error patterns" actions={actions}>
      <Loaded reply={reply}>
        {(list) => (
          <>
            {list.errors > 0 && <Explained list={list} />}
            {list.patterns.length > 0 ? (
              <PatternTable list={list} />
            ) : (
              <Empty icon="pattern" title="No patterns here">
                Errors that recur are grouped by their cause, whatever ids, numbers and paths they
                hold.
              </Empty>
            )}
            {list.unexplained.length > 0 && (
              <Card title="Errors that no pattern explains yet">
                {list.unexplained.map((bucket) => (
                  <div key={bucket.id} class="item">
                    {bucket.tool}
                    <span class="grow mono muted title">{visible(bucket.template)}</span>
                    <span class="number">{plural(bucket.errors, "error")}</span>
                    <span class="muted number">
                      <Ago time={bucket.last_seen} />
                    </span>
                  </div>
                ))}
              </Card>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}
