import { useState } from "preact/hooks";
import { operate } from "../api/client";
import type { ControlList, Order } from "../api/schema";
import { named, useApi } from "../api/use-api";
import { Badge } from "../ui/badges";
import { Action, Dialog } from "../ui/controls";
import { Icon } from "../ui/icon";

export type Target = { run_id: string } | { agent: string };

/** The runs and agents that are paused or stopped. */
export function useOrders(): Order[] {
  return (
    useApi<ControlList>("/controls", { on: named("hold"), everyMs: 5000 }).data?.controls ?? []
  );
}

export function giveOrder(target: Target, action: string, message?: string): Promise<Response> {
  return operate("POST", "/controls", (by) => ({
    ...target,
    action,
    by,
    message: message || undefined,
  }));
}

export function OrderBadge({ order }: { order: Order }) {
  return (
    <Badge tone={order.action === "stop" ? "critical" : "warning"}>
      {order.agent !== null && "agent "}
      {order.action === "stop" ? "stopped" : "paused"} by {order.by}
    </Badge>
  );
}

/** Pause, resume, stop and message, for one run or for every run of an agent. */
export function OrderButtons({ target, orders }: { target: Target; orders: Order[] }) {
  const [asking, setAsking] = useState<"stop" | "message" | null>(null);
  const isRun = "run_id" in target;
  const standing = orders.find((order) =>
    isRun ? order.run_id === target.run_id : order.agent === target.agent,
  );
  const whole = !isRun && " agent";
  const subject = isRun ? "this run" : `every run of ${target.agent}`;
  const send = (field: (name: string) => string) =>
    asking && giveOrder(target, asking, field("message"));
  const stopping = asking === "stop";
  return (
    <>
      <button type="button" onClick={() => setAsking("message")}>
        <Icon name="conversation" />
        Message
      </button>
      {standing ? (
        <Action icon="play" run={() => giveOrder(target, "resume")}>
          Resume{whole}
        </Action>
      ) : (
        <Action icon="pause" run={() => giveOrder(target, "pause")}>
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
              ? { label: isRun ? "Stop the run" : "Stop the agent", look: "danger", run: send }
              : { label: "Send", run: send }
          }
        >
          <p class="muted">
            {stopping
              ? "A call that waits is denied now, and so is each later one that asks the gate."
              : "It arrives with the gate's next answer."}{" "}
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
