import type { ListedOrder } from "../api/schema";
import { useCell } from "../cell";
import { plural } from "../format";
import { href } from "../router";
import { Badge } from "../ui/badges";
import { Action } from "../ui/controls";
import { Icon } from "../ui/icon";
import { type Lingering, useLingering } from "../ui/lingering";
import { visible } from "../ui/text";
import { Ago } from "../ui/time";
import { OrderBadge, resume, settling, useOrders, withdraw } from "./orders";

function Subject({ order: { run_id, agent, run } }: { order: ListedOrder }) {
  if (run_id === null) {
    return (
      <>
        Every run of <a href={href("/approvals", { agent })}>{agent}</a>
      </>
    );
  }
  const name = run?.title ? visible(run.title) : `Run ${visible(run_id)}`;
  return (
    <>
      {run?.agent && <strong>{run.agent} · </strong>}
      {run?.trace_id ? <a href={`/runs/${run.trace_id}`}>{name}</a> : name}
    </>
  );
}

function Progress({
  order: { run, agent, action, delivered_to, expires_at },
}: {
  order: ListedOrder;
}) {
  const isMessage = action === "message" || action === "resume";
  return (
    <>
      {isMessage && agent !== null && ` · delivered to ${plural(delivered_to, "run")}`}
      {isMessage && expires_at && (
        <>
          {" · expires "}
          <Ago time={expires_at} />
        </>
      )}
      {run?.state === "silent" && run.last_seen && (
        <>
          {" · last heard from "}
          <Ago time={run.last_seen} />
        </>
      )}
      {run?.state === "silent" && !run.last_seen && " · never heard from"}
    </>
  );
}

/** `onRun` is for a page about one run, whose own Resume button is in its heading. */
export function OrderLine({
  item: order,
  goneAt,
  onRun,
}: Lingering<ListedOrder> & { onRun?: boolean }) {
  const disabled = useCell(settling) || goneAt !== undefined;
  const { action, message, by, time, run, run_id } = order;
  const stands = action === "pause" || action === "stop";
  const isOwn = onRun && run_id !== null;
  return (
    <div class={goneAt ? "item order gone" : "item order"}>
      <span class={`tinted ${action === "stop" ? "critical" : stands ? "warning" : "accent"}`}>
        <Icon name={stands ? action : "conversation"} />
      </span>
      <div class="grow">
        <div class="title">{isOwn ? "This run" : <Subject order={order} />}</div>
        {message && <div class="clamped">“{visible(message)}”</div>}
        <div class="muted title">
          <Ago time={time} />
          <Progress order={order} />
        </div>
      </div>
      {goneAt ? (
        <Badge>{stands ? "no longer in force" : "no longer pending"}</Badge>
      ) : !stands ? (
        <Badge tone="accent">message from {by}</Badge>
      ) : run?.state === "silent" ? (
        <Badge title="The run may have died. If it asks the gate again, the order applies.">
          silent · {action === "stop" ? "stopped" : "paused"} by {by}
        </Badge>
      ) : (
        <OrderBadge order={order} />
      )}
      {!stands && (
        <Action disabled={disabled} run={() => withdraw(order)}>
          Withdraw
        </Action>
      )}
      {stands && !isOwn && (
        <Action icon="play" disabled={disabled} run={() => resume(order)}>
          Resume{onRun && " agent"}
        </Action>
      )}
    </div>
  );
}

/** What operators have told a run, or its whole agent, beyond the badge in the page's heading. */
export function RunOrders({ runId }: { runId: string }) {
  const { standing, messages } = useOrders({ run_id: runId });
  const telling = standing.filter((order) => order.run_id === null || order.message);
  const rows = useLingering([...telling, ...messages]);
  if (rows.length === 0) return null;
  return (
    <section class="run-orders" aria-label="Orders">
      {rows.map((row) => (
        <OrderLine key={row.item.id} {...row} onRun />
      ))}
    </section>
  );
}
