import { type Hold, runPath } from "../api/control";
import type { Labels } from "../api/runs";
import { useApi } from "../api/use-api";
import { setQuery, useQuery } from "../router";
import { Risk } from "../ui/badges";
import { Action, Select } from "../ui/controls";
import { Card, Empty, Loaded, Page } from "../ui/page";
import { gist } from "../ui/text";
import { Ago } from "../ui/time";
import { DecisionBadge } from "./decisions";
import { giveOrder, OrderBadge, OrderButtons, useOrders } from "./orders";
import { useHolds, WaitingLine } from "./waiting";

function Decided({ holds }: { holds: Hold[] }) {
  return (
    <Card title="Decided">
      {holds.map((hold) => (
        <a key={hold.hold_id} class="item" href={`/approvals/${hold.hold_id}`}>
          <span class="lead">
            <DecisionBadge decision={hold.decision} />
          </span>
          <div class="grow">
            <div class="title">
              {hold.tool} <span class="mono muted">{gist(hold.arguments)}</span>
            </div>
            <div class="muted title">
              {hold.agent} · by {hold.by}
              {hold.arguments_changed && ", with changed arguments"}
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

export function ApprovalsPage() {
  const { agent } = useQuery();
  const reply = useHolds({ agent, limit: 200 });
  const orders = useOrders();
  const agents = useApi<Labels>("/overview/labels").data?.agent ?? [];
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
                  <Empty icon="hold" title="Nothing is waiting for you">
                    When an agent asks the gate about a risky call, the call waits here. To pause or
                    stop a whole agent, choose it above.
                  </Empty>
                )}
              </Card>
              {orders.length > 0 && (
                <Card title="Paused and stopped">
                  {orders.map((order) => (
                    <div key={order.id} class="item">
                      <OrderBadge order={order} />
                      <span class="grow title">
                        {order.run_id ? (
                          <a href={runPath(order.run_id)}>Run {order.run_id}</a>
                        ) : (
                          order.agent
                        )}
                      </span>
                      <span class="muted">
                        <Ago time={order.time} />
                      </span>
                      <Action
                        icon="play"
                        run={() =>
                          giveOrder(
                            order.run_id ? { run_id: order.run_id } : { agent: order.agent ?? "" },
                            "resume",
                          )
                        }
                      >
                        Resume
                      </Action>
                    </div>
                  ))}
                </Card>
              )}
              {decided.length > 0 && <Decided holds={decided} />}
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}
