import { operate } from "../api/client";
import type { ListedSilence, SilenceList } from "../api/schema";
import { plural } from "../format";
import { href } from "../router";
import { Action } from "../ui/controls";
import { Card, Empty } from "../ui/page";
import { Paged } from "../ui/paged";
import { Ago, useNow } from "../ui/time";
import { ALERT_CHANGES, PAGE_LENGTH } from "./alert-list";

function SilenceLine({ silence }: { silence: ListedSilence }) {
  const now = useNow(10_000);
  const over = Date.parse(silence.ends_at) <= now;
  return (
    <div class="item">
      <div class="grow">
        <div class="line wrap">
          {silence.matchers.map((matcher) => (
            <code key={matcher}>{matcher}</code>
          ))}
        </div>
        <div class="muted clamped">
          {silence.covers ? (
            <a href={href("/alerts", { match: silence.matchers.join(",") })}>
              Covers {plural(silence.covers, "active alert")}
            </a>
          ) : (
            "Covers no active alert"
          )}
          {silence.created_by && ` · by ${silence.created_by}`}
          {silence.comment && ` · ${silence.comment}`}
        </div>
      </div>
      {Date.parse(silence.starts_at) > now && (
        <span class="muted">
          starts <Ago time={silence.starts_at} />
        </span>
      )}
      <span class="muted">
        {over ? "ended" : "ends"} <Ago time={silence.ends_at} />
      </span>
      {!over && (
        <Action run={() => operate("DELETE", `/silences/${silence.id}`, () => undefined)}>
          End now
        </Action>
      )}
    </div>
  );
}

export function Silences() {
  return (
    <Card title="Silences">
      <Paged<SilenceList> path="/silences" query={{ limit: PAGE_LENGTH }} refresh={ALERT_CHANGES}>
        {({ silences }, isFirst) =>
          isFirst && silences.length === 0 ? (
            <Empty icon="alert" title="No silences">
              A silence keeps the alerts that it matches from being sent, for a while.
            </Empty>
          ) : (
            silences.map((silence) => <SilenceLine key={silence.id} silence={silence} />)
          )
        }
      </Paged>
    </Card>
  );
}
