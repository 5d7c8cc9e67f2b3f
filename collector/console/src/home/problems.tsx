import type { Report } from "../api/schema";
import { useApi } from "../api/use-api";
import { plural, words } from "../format";
import { Callout } from "../ui/page";

const RECENT_MS = 15 * 60_000;

/** What is wrong with the collector itself, and exports that it has lately refused. */
export function Problems() {
  const { data } = useApi<Report>("/status", { everyMs: 10_000 });
  if (!data) return null;
  const refusals = data.refusals.filter((it) => Date.now() - Date.parse(it.last_seen) < RECENT_MS);
  return (
    <>
      {Object.entries(data.problems).map(([part, problem]) => (
        <Callout key={part} tone="critical">
          <strong class="sentence">{words(part)}:</strong> {problem}
        </Callout>
      ))}
      {refusals.slice(0, 3).map(({ detail, count }) => (
        <Callout key={detail} tone="warning">
          <strong>Refused {plural(count, "time")}:</strong> {detail}
        </Callout>
      ))}
    </>
  );
}
