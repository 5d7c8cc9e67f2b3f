import { download } from "../api/client";
import type { RunView } from "../api/schema";
import { OrderBadge, OrderButtons, useOrders } from "../approvals/orders";
import { Action } from "../ui/controls";

export function RunActions({ run }: { run: RunView }) {
  const { standing } = useOrders({ run_id: run.trace_id });
  const running = run.outcome === "running";
  // A run that was quiet for a while counts as incomplete, and may yet go on.
  const reachable = running || (!run.root_span_id && run.decisions.length > 0);
  return (
    <>
      {reachable && standing.map((order) => <OrderBadge key={order.id} order={order} />)}
      {reachable && <OrderButtons target={{ run_id: run.trace_id }} orders={standing} />}
      {!running && (
        <Action
          icon="download"
          title="A file for spanwarden replay"
          run={() => download(`/runs/${run.trace_id}/recording`)}
        >
          Recording
        </Action>
      )}
    </>
  );
}
