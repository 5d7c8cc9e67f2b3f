import { runPath } from "../api/control";
import { useAgents } from "../api/runs";
import type { Hold, Order } from "../api/schema";
import { setQuery, useQuery } from "../router";
import { Risk } from "../ui/badges";
import { Action, Select } from "../ui/controls";
import { Card, Empty, Loaded, Page } from "../ui/page";
import { gist } from "../ui/text";
import { Ago } from "../ui/time";
import { DecisionBadge } from "./decisions";
import { giveOrder, OrderBadge, OrderButtons, useOrders } from "./orders";
import { useHolds, WaitingLine } from "./waiting";

const SHOWN = 200;

function Decided({ holds }: { holds: Hold[] }) {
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
          <Risk risk={hold.risk} long />
          <span class="muted number">
            <Ago time={hold.decided_at ?? hold.created_at} />
          </span>
        </a>
      ))}
    </Card>
  );
}

function Standing({ orders }: { orders: Order[] }) {
  return (
    <Card title="Paused and stopped">
      {orders.map((order) => {
        const { id, run_id, agent, message, time } = order;
        return (
          <div key={id} class="item">
            <div class="grow">
              <div class="title">
                {run_id ? <a href={runPath(run_id)}>Run {run_id}</a> : `Every run of ${agent}`}
              </div>
              <div class="muted title">
                <Ago time={time} />
                {message && ` · “${message}”`}
              </div>
            </div>
            <OrderBadge order={order} />
            <Action
              icon="play"
              run={() => giveOrder(run_id ? { run_id } : { agent: agent ?? "" }, "resume")}
            >
              Resume
            </Action>
          </div>
        );
      })}
    </Card>
  );
}

export function ApprovalsPage() {
  const { agent } = useQuery();
  const reply = useHolds({ agent, limit: SHOWN });
  const orders = useOrders();
  // An order on one run does not name its agent, so no filter may hide it.
  const standing = orders.filter((order) => !agent || order.run_id || order.agent === agent);
  // An agent may ask the gate and send no runs.
  const known = [
    ...useAgents(),
    ...[...(reply.data?.holds ?? []), ...orders].flatMap((it) => it.agent || []),
  ];
  const agents = [...new Set(known)].sort();
  const actions = (
    <>
      {agent && <OrderButtons target={{ agent }} orders={orders} />}
      <Select
        label="Agent"
        none="All agents"
        value={agent}
        options={agents}
        onChange={(agent) => setQuery({ agent })}
      />
    </>
  );
  return (
    <Page title="Approvals" actions={actions}>
      <Loaded reply={reply}>
        {({ holds }) => {
          const waiting = holds.filter((hold) => hold.decision === "hold");
          const decided = holds.filter((hold) => hold.decision !== "hold");
          return (
            <>
              <Card title="Waiting">
                {waiting.map((hold) => (
                  <WaitingLine key={hold.hold_id} hold={hold} />
                ))}
                {waiting.length === 0 && (
                  <Empty
                    icon="hold"
                    title={agent ? `No call of ${agent} is waiting` : "Nothing is waiting for you"}
                  >
                    When an agent asks the gate about a risky call, the call waits here.
                    {!agent && " To pause or stop a whole agent, choose it above."}
                  </Empty>
                )}
              </Card>
              {standing.length > 0 && <Standing orders={standing} />}
              {decided.length > 0 && <Decided holds={decided} />}
              {holds.length === SHOWN && (
                <p class="muted">These are the latest {SHOWN}; choose an agent to see others.</p>
              )}
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}
