import { useAgents } from "../api/runs";
import type { Hold, HoldList } from "../api/schema";
import { itemsOf, type Pages, usePages } from "../api/use-pages";
import { count } from "../format";
import { type Query, setQuery, useQuery } from "../router";
import { Badge, Risk } from "../ui/badges";
import { Select } from "../ui/controls";
import { useLingering } from "../ui/lingering";
import { More } from "../ui/more";
import { Card, Empty, Loaded, Page } from "../ui/page";
import { gist } from "../ui/text";
import { Ago } from "../ui/time";
import { DecisionBadge } from "./decisions";
import { OrderLine } from "./order-lines";
import { OrderButtons, type Orders, useOrders } from "./orders";
import { HOLD_REFRESH, WaitingLine } from "./waiting";

const PAGE = 50;

interface Holds extends Pages<HoldList> {
  holds: Hold[];
}

function useHoldPages(filter: Query): Holds {
  const reply = usePages<HoldList>("/holds", { ...filter, limit: PAGE }, HOLD_REFRESH);
  const lists = reply.pages.map((page) => page.holds);
  return { ...reply, holds: itemsOf(lists, (hold) => hold.hold_id) };
}

function WaitingLines({ holds, more }: Holds) {
  return (
    <>
      {holds.map((hold) => (
        <WaitingLine key={hold.hold_id} hold={hold} />
      ))}
      <More read={more} />
    </>
  );
}

function Decided({ holds, more }: Holds) {
  return (
    <Card title="Decided">
      {holds.map((hold) => (
        <a key={hold.hold_id} class="item" href={`/approvals/${hold.hold_id}`}>
          <span class="lead">
            <DecisionBadge of={hold} />
          </span>
          <div class="grow">
            <div class="title">
              {hold.tool} <span class="mono muted">{gist(hold.arguments)}</span>
            </div>
            <div class="muted title">
              {hold.agent} · {hold.by === "timeout" ? "nobody answered in time" : `by ${hold.by}`}
              {hold.arguments_changed && ", who approved other arguments"}
              {hold.message && ` · “${hold.message}”`}
            </div>
          </div>
          {hold.abandoned_at && hold.decision === "allow" && (
            <Badge title="The agent did not come for the decision">not run</Badge>
          )}
          <Risk risk={hold.risk} long />
          <span class="muted number">
            <Ago time={hold.decided_at ?? hold.created_at} />
          </span>
        </a>
      ))}
      <More read={more} />
    </Card>
  );
}

function Standing({ standing, messages, more, error }: Orders) {
  const rows = useLingering([...standing, ...messages]);
  if (rows.length === 0) return null;
  return (
    <Card title="Orders in force" aside={error && <span class="muted">{error.message}</span>}>
      {rows.map((row) => (
        <OrderLine key={row.item.id} {...row} />
      ))}
      <More read={more} />
    </Card>
  );
}

export function ApprovalsPage() {
  const { agent } = useQuery();
  const waiting = useHoldPages({ agent, state: "waiting", paused: "false" });
  const paused = useHoldPages({ agent, state: "waiting", paused: "true" });
  const decided = useHoldPages({ agent, state: "decided" });
  const orders = useOrders({ agent });
  // An agent may ask the gate and send no runs.
  const gated = [...waiting.holds, ...paused.holds, ...decided.holds, ...orders.standing];
  const agents = [...new Set([...useAgents(), ...gated.flatMap((it) => it.agent || [])])].sort();
  const actions = (
    <>
      {agent && <OrderButtons target={{ agent }} orders={orders.standing} />}
      <Select
        label="Agent"
        none="All agents"
        value={agent}
        options={agents}
        onChange={(agent) => setQuery({ agent })}
      />
    </>
  );
  const total = (value = 0) => value > 0 && <strong>{count(value)}</strong>;
  return (
    <Page title="Approvals" actions={actions}>
      <Loaded reply={{ data: waiting.data, error: waiting.error ?? paused.error ?? decided.error }}>
        {(list) => (
          <>
            <Card title="Waiting" aside={total(list.waiting)}>
              <WaitingLines {...waiting} />
              {list.holds.length === 0 && (
                <Empty
                  icon="hold"
                  title={
                    agent ? `No call of ${agent} needs approval` : "Nothing is waiting for you"
                  }
                >
                  When an agent asks the gate about a risky call, the call waits here.
                  {!agent && " To pause or stop a whole agent, choose it above."}
                </Empty>
              )}
            </Card>
            {/* Above the lists that a resume changes, so that its rows stay where they are. */}
            <Standing key={agent} {...orders} />
            {paused.holds.length > 0 && (
              <Card title="Held only by a pause" aside={total(paused.data?.paused)}>
                <WaitingLines {...paused} />
              </Card>
            )}
            {decided.holds.length > 0 && <Decided {...decided} />}
          </>
        )}
      </Loaded>
    </Page>
  );
}
