import type { AuditEntry, AuditPage as Entries } from "../api/schema";
import { named } from "../api/use-api";
import { words } from "../format";
import { href, useQuery } from "../router";
import { Badge } from "../ui/badges";
import { Card, Empty, Page } from "../ui/page";
import { Paged } from "../ui/paged";
import { visible } from "../ui/text";
import { Ago } from "../ui/time";

const DEEDS: Record<string, string> = {
  "sign-in": "signed in",
  "sign-out": "signed out",
  "token-create": "made a token for",
  "token-revoke": "revoked the token of",
  "POST /holds/{hold_id}": "decided a hold",
  "POST /controls": "gave an order",
  "POST /silences": "silenced alerts",
  "POST /ignores": "ignored a rule",
  "POST /erase": "asked for an erasure",
};

/** The request's fields, which are JSON unless they were too long and were cut. */
function inWords(details: string): string {
  try {
    const told = Object.entries(JSON.parse(details)).filter(([, value]) => value !== false);
    const shown = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));
    return told.map(([key, value]) => `${words(key)}: ${shown(value)}`).join(" · ");
  } catch {
    return details;
  }
}

function Line({ entry }: { entry: AuditEntry }) {
  const { actor, action, target, details, note, status } = entry;
  const hold = target.startsWith("/holds/") && target.replace("holds", "approvals");
  const request = `${action.split(" ")[0]} ${target}`;
  const deed = status >= 400 ? `tried ${request}` : (DEEDS[action] ?? request);
  return (
    <div class="item">
      <div class="grow">
        <div class="title">
          <a href={href("/audit", { actor })}>
            <strong>{actor}</strong>
          </a>{" "}
          {hold ? <a href={hold}>{deed}</a> : deed} {action.startsWith("token") && target}
          {note && note !== actor && <span class="muted"> with the note “{note}”</span>}
        </div>
        <div class="muted title" title={details}>
          {visible(inWords(details))}
        </div>
      </div>
      {!entry.verified && <Badge title="No token or sign-in vouches for it">name unverified</Badge>}
      {status >= 400 && <Badge tone="warning">refused</Badge>}
      <span class="muted">
        <Ago time={entry.time} />
      </span>
    </div>
  );
}

export function AuditPage() {
  const { actor } = useQuery();
  return (
    <Page title="Audit log">
      <Card
        title={actor ? `What ${actor} did` : "What operators did"}
        aside={actor && <a href="/audit">Everybody</a>}
      >
        <Paged<Entries> path="/audit" query={{ actor }} refresh={{ on: named(), everyMs: 10_000 }}>
          {({ entries }) =>
            entries.length > 0 ? (
              entries.map((entry) => <Line key={entry.id} entry={entry} />)
            ) : (
              <Empty icon="audit" title="Nothing yet">
                Every decision, order, silence, review, erasure and sign-in is recorded here.
              </Empty>
            )
          }
        </Paged>
      </Card>
    </Page>
  );
}
