import { type Query, setQuery, useQuery } from "../router";
import { Tabs } from "../ui/controls";

/** A page costs what its period holds, so none counts all that is stored unless it is asked to. */
const USUAL = "7d";
export const ANY_TIME = "all";
const PERIODS = { "24h": "24 h", [USUAL]: "7 d", "30d": "30 d", [ANY_TIME]: "Any time" };

/** The runs that the patterns' pages count, as a filter of the runs API. */
export function useCounted(): Query {
  const { agent, since } = useQuery();
  return { agent, since: since === ANY_TIME ? null : since || USUAL };
}

export function Period() {
  const since = useQuery().since || USUAL;
  return (
    <Tabs
      label="Period"
      value={since}
      options={since in PERIODS ? PERIODS : { [since]: since, ...PERIODS }}
      onChange={(since) => setQuery({ since })}
    />
  );
}
