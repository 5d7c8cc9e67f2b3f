import { useState } from "preact/hooks";
import { operate } from "../api/client";
import type { ControlList, ListedOrder } from "../api/schema";
import { named } from "../api/use-api";
import { itemsOf, type Pages, usePages } from "../api/use-pages";
import { Cell, useCell } from "../cell";
import { Badge } from "../ui/badges";
import { Action, Dialog } from "../ui/controls";
import { Icon } from "../ui/icon";

export type Target = { run_id: string } | { agent: string };

export interface Orders extends Pages<ControlList> {
  /** Pauses and stops. */
  standing: ListedOrder[];
  /** Those that may still be delivered. */
  messages: ListedOrder[];
}

/** The orders in force: all, those that reach a run, or those on an agent and its runs. */
export function useOrders(of: { run_id?: string; agent?: string }): Orders {
  const reply = usePages<ControlList>("/controls", of, { on: named("hold"), everyMs: 5000 });
  const standing = itemsOf(
    reply.pages.map((page) => page.controls),
    (order) => order.id,
  );
  return { ...reply, standing, messages: reply.data?.messages ?? [] };
}

const SETTLING_MS = 1200;
let settlingEnds: number | undefined;

/** An order was just given. Its button turns into another, which a slow double click would press. */
export const settling = new Cell(false);

async function send(fields: object): Promise<void> {
  await operate("POST", "/controls", (by) => ({ ...fields, by }));
  settling.set(true);
  clearTimeout(settlingEnds);
  settlingEnds = setTimeout(() => settling.set(false), SETTLING_MS);
}

/** Lifts this very order, and not one that a colleague has put in its place. */
export function resume({ id, run_id, agent }: ListedOrder): Promise<void> {
  return send({ action: "resume", run_id, agent, order_id: id });
}

export function withdraw({ id }: ListedOrder): Promise<void> {
  return send({ action: "withdraw", order_id: id });
}

export function OrderBadge({ order }: { order: ListedOrder }) {
  return (
    <Badge tone={order.action === "stop" ? "critical" : "warning"}>
      {order.agent !== null && "agent "}
      {order.action === "stop" ? "stopped" : "paused"} by {order.by}
    </Badge>
  );
}

/** Pause, resume, stop and message, for one run or for every run of an agent. */
export function OrderButtons({ target, orders }: { target: Target; orders: ListedOrder[] }) {
  const [asking, setAsking] = useState<"stop" | "message" | null>(null);
  const isRun = "run_id" in target;
  const standing = orders.find((order) =>
    isRun ? order.run_id === target.run_id : order.agent === target.agent,
  );
  const whole = !isRun && " agent";
  const subject = isRun ? "this run" : `every run of ${target.agent}`;
  const submit = (field: (name: string) => string) =>
    send({ ...target, action: asking, message: field("message") || undefined });
  const resting = useCell(settling);
  const stopping = asking === "stop";
  return (
    <>
      <button type="button" onClick={() => setAsking("message")}>
        <Icon name="conversation" />
        Message
      </button>
      {standing ? (
        <Action icon="play" disabled={resting} run={() => resume(standing)}>
          Resume{whole}
        </Action>
      ) : (
        <Action icon="pause" disabled={resting} run={() => send({ ...target, action: "pause" })}>
          Pause{whole}
        </Action>
      )}
      <button
        type="button"
        disabled={standing?.action === "stop"}
        onClick={() => setAsking("stop")}
      >
        <Icon name="stop" />
        Stop{whole}
      </button>
      {asking && (
        <Dialog
          title={stopping ? `Stop ${subject}?` : `Send a message to ${subject}`}
          onClose={() => setAsking(null)}
          submit={
            stopping
              ? { label: isRun ? "Stop the run" : "Stop the agent", look: "danger", run: submit }
              : { label: "Send", run: submit }
          }
        >
          <p class="muted">
            {stopping
              ? "A call that waits is denied now, and so is each later one that asks the gate."
              : "It arrives with the gate's next answer, and can be withdrawn until then."}{" "}
            An agent that only sends telemetry cannot be reached.
            {stopping && !isRun && " New runs are stopped too, until you resume the agent."}
          </p>
          <label>
            Message for the agent{stopping && " (optional)"}
            <textarea name="message" rows={3} required={!stopping} />
          </label>
        </Dialog>
      )}
    </>
  );
}
