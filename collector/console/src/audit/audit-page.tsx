import type { AuditEntry, AuditPage as Entries } from "../api/schema";
import { named } from "../api/use-api";
import { words } from "../format";
import { href, useQuery } from "../router";
import { Badge } from "../ui/badges";
import { Card, Empty, Page } from "../ui/page";
import { Paged } from "../ui/paged";
import { visible } from "../ui/text";
import { Ago } from "../ui/time";

/** Each action as it is told when it was done, and after "tried to". */
const DEEDS: Record<string, [string, string?]> = {
  "sign-in": ["signed in"],
  "sign-out": ["signed out"],
  "token-create": ["made a token for"],
  "token-revoke": ["revoked the token of"],
  "POST /holds/{hold_id}": ["ruled on a hold", "rule on a hold"],
  "POST /controls": ["gave an order", "give an order"],
  "POST /silences": ["silenced alerts", "silence alerts"],
  "DELETE /silences/{id}": ["ended a silence", "end a silence"],
  "POST /alerts/test": ["sent a test alert", "send a test alert"],
  "POST /ignores": ["ignored a rule", "ignore a rule"],
  "DELETE /ignores/{id}": ["undid an ignore", "undo an ignore"],
  "POST /erase": ["asked for an erasure", "erase data"],
  "POST /runs/{trace_id}/evaluations": ["scored a run", "score a run"],
  "PUT /runs/{trace_id}/findings/{finding_id}/review": ["reviewed a finding", "review a finding"],
  "POST /rescan": ["rescanned runs", "rescan runs"],
  "POST /normals/reset": ["reset a normal", "reset a normal"],
  "POST /patterns": ["made a pattern", "make a pattern"],
  "PATCH /patterns/{id}": ["edited a pattern", "edit a pattern"],
  "DELETE /patterns/{id}": ["deleted a pattern", "delete a pattern"],
  "POST /patterns/{id}/merge": ["merged patterns", "merge patterns"],
  "POST /patterns/{id}/unmerge": ["undid a merge", "undo a merge"],
  "POST /inspection": ["started an inspection", "start an inspection"],
  "POST /judges/{name}/dry-run": ["tried out a judge", "try out a judge"],
};

function deedOf({ action, target, status }: AuditEntry): string {
  const request = `${action.split(" ")[0]} ${target}`;
  const [done = request, wanted = request] = DEEDS[action] ?? [];
  return status >= 400 ? `tried to ${wanted}` : done;
}

/** The page of what was acted on. */
function pageOf({ action, target }: AuditEntry): string | undefined {
  const [, kind = "", id] = target.split("/");
  const section = new Map([
    ["holds", "approvals"],
    ["runs", "runs"],
    ["patterns", "patterns"],
  ]).get(kind);
  return section && id && /^(POST|PUT|PATCH) /.test(action) ? `/${section}/${id}` : undefined;
}

/** The request's fields, which are JSON unless they were too long and were cut. */
function inWords(details: string): string {
  try {
    const told = Object.entries(JSON.parse(details)).filter(
      ([, value]) => value !== false && value !== "",
    );
    const shown = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));
    return told.map(([key, value]) => `${words(key)}: ${shown(value)}`).join(" · ");
  } catch {
    return details;
  }
}

function Line({ entry }: { entry: AuditEntry }) {
  const { actor, action, target, details, note, status } = entry;
  const [deed, page] = [deedOf(entry), pageOf(entry)];
  return (
    <div class="item">
      <div class="grow">
        <div class="title">
          <a href={href("/audit", { actor })}>
            <strong>{actor}</strong>
          </a>{" "}
          {page ? <a href={page}>{deed}</a> : deed} {action.startsWith("token") && target}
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
