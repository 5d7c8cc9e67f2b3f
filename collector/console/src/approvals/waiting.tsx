import { isPaused } from "../api/control";
import type { Hold, HoldList } from "../api/schema";
import { named, type Reply, useApi } from "../api/use-api";
import { duration } from "../format";
import { href, type Query } from "../router";
import { Badge, Risk } from "../ui/badges";
import { Icon } from "../ui/icon";
import { Card } from "../ui/page";
import { gist, Sentence } from "../ui/text";
import { useNow } from "../ui/time";

/** Another collector's holds cause no event here, so the list is also polled. */
export function useHolds(filter: Query): Reply<HoldList> {
  return useApi(href("/holds", filter), { on: named("hold"), everyMs: 10_000, evenIfHidden: true });
}

/** How many calls wait for a person's decision. */
export function useAwaitingApproval(): number | undefined {
  return useHolds({ state: "waiting" }).data?.holds.filter((hold) => !isPaused(hold)).length;
}

export function TimeLeft({ hold }: { hold: Hold }) {
  const seconds = Math.round((Date.parse(hold.expires_at) - useNow(1000)) / 1000);
  return (
    <span class="muted number">
      {seconds > 0 ? `auto-deny in ${duration(seconds * 1000)}` : "timing out"}
    </span>
  );
}

export function WaitingLine({ hold }: { hold: Hold }) {
  const paused = isPaused(hold);
  return (
    <a class="item waiting" href={`/approvals/${hold.hold_id}`}>
      <span class="tinted warning">
        <Icon name={paused ? "pause" : "hold"} />
      </span>
      <div class="grow">
        <div class="title">
          <strong>{hold.agent}</strong> wants to call <strong>{hold.tool}</strong>{" "}
          <span class="mono muted">{gist(hold.arguments)}</span>
        </div>
        <div class="muted title">
          <Sentence text={hold.reasons.join(" ")} />
        </div>
      </div>
      {paused ? <Badge>paused</Badge> : <Risk risk={hold.risk} long />}
      <TimeLeft hold={hold} />
      <span class="call-to-action">Review</span>
    </a>
  );
}

const SHOWN = 5;

export function Waiting({ agent }: { agent?: string }) {
  const holds = useHolds({ agent, state: "waiting" }).data?.holds ?? [];
  if (holds.length === 0) return null;
  return (
    <Card
      title="Waiting for approval"
      aside={<a href="/approvals">{holds.length > SHOWN ? `All ${holds.length}` : "Approvals"}</a>}
    >
      {holds.slice(0, SHOWN).map((hold) => (
        <WaitingLine key={hold.hold_id} hold={hold} />
      ))}
    </Card>
  );
}
