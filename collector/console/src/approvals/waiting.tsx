import { isPaused } from "../api/control";
import type { Hold, HoldList } from "../api/schema";
import { named, type Reply, useApi } from "../api/use-api";
import { count, duration, plural } from "../format";
import { href, type Query } from "../router";
import { Badge, Risk } from "../ui/badges";
import { Icon } from "../ui/icon";
import { Card } from "../ui/page";
import { gist, Sentence } from "../ui/text";
import { useNow } from "../ui/time";

/** Another collector's holds cause no event here, so the list is also polled. */
export const HOLD_REFRESH = { on: named("hold"), everyMs: 10_000, evenIfHidden: true };

export function useHolds(filter: Query): Reply<HoldList> {
  return useApi(href("/holds", filter), HOLD_REFRESH);
}

/** How many calls wait for a person's decision. */
export function useAwaitingApproval(): number | undefined {
  return useHolds({ state: "waiting", limit: 1 }).data?.waiting;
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
    <a
      class={paused || hold.abandoned_at ? "item waiting idle" : "item waiting"}
      href={`/approvals/${hold.hold_id}`}
    >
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
      {hold.abandoned_at && <Badge title="The agent may have died">agent not waiting</Badge>}
      {hold.quorum && hold.quorum.people > 1 && (
        <Badge>
          {hold.approved_by.length} of {hold.quorum.people} approvals
        </Badge>
      )}
      {paused ? <Badge>paused</Badge> : <Risk risk={hold.risk} long />}
      <TimeLeft hold={hold} />
      {!paused && <span class="call-to-action">Review</span>}
    </a>
  );
}

const SHOWN = 5;

/** For home. Calls that wait only for a resume need no decision, so they share one line. */
export function Waiting({ agent }: { agent?: string }) {
  const list = useHolds({ agent, state: "waiting", limit: SHOWN }).data;
  if (!list || list.holds.length === 0) return null;
  const { holds, waiting, paused } = list;
  const all = href("/approvals", { agent });
  return (
    <Card
      title={waiting > 0 ? "Waiting for approval" : "Paused"}
      aside={<a href={all}>{waiting > SHOWN ? `All ${count(waiting)}` : "Approvals"}</a>}
    >
      {holds
        .filter((hold) => !isPaused(hold))
        .map((hold) => (
          <WaitingLine key={hold.hold_id} hold={hold} />
        ))}
      {paused > 0 && (
        <a class="item" href={all}>
          <span class="tinted info">
            <Icon name="pause" />
          </span>
          <span class="grow">
            {plural(paused, "call")} {paused === 1 ? "is" : "are"} held only by a pause
          </span>
        </a>
      )}
    </Card>
  );
}
