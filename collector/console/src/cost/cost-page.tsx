import type { CostReport, Labels } from "../api/schema";
import { useApi } from "../api/use-api";
import { plural } from "../format";
import { href, setQuery, useQuery } from "../router";
import { Select, Tabs } from "../ui/controls";
import { EnvironmentSelect } from "../ui/environment-select";
import { Callout, Empty, Loaded, Page } from "../ui/page";
import { CauseCard, GroupCard, isComparable } from "./report";

const BY = { time: "Time", version: "Version", prompt_version: "Prompt", model: "Model" };
const USUAL_PERIOD = "7d..now";
const PERIODS = { "8h..now": "8h", "24h..now": "24h", [USUAL_PERIOD]: "7d", "30d..now": "30d" };
const AFRESH = { baseline: null, candidate: null };

function Periods() {
  const { baseline, candidate } = useQuery();
  const input = (name: string, label: string, value: string | undefined, usual: string) => (
    <label class="line">
      {label}
      <input
        key={value}
        title="FROM..TO, such as 14d..7d or 2026-03-01..now"
        placeholder={usual}
        defaultValue={value}
        onChange={(event) => setQuery({ [name]: event.currentTarget.value })}
      />
    </label>
  );
  return (
    <>
      <Tabs
        label="The latest period"
        value={baseline ? undefined : (candidate ?? USUAL_PERIOD)}
        options={PERIODS}
        onChange={(candidate) => setQuery({ ...AFRESH, candidate })}
      />
      {input("baseline", "Before", baseline, "the period before")}
      {input("candidate", "After", candidate, USUAL_PERIOD)}
    </>
  );
}

function Sides({ values }: { values: string[] }) {
  const query = useQuery();
  return (
    <>
      {Object.entries({ baseline: "Before", candidate: "After" }).map(([name, label]) => (
        <span key={name} class="line">
          {label}
          <Select
            label={label}
            none="Choose…"
            value={query[name]}
            options={values}
            onChange={(value) => setQuery({ [name]: value })}
          />
        </span>
      ))}
    </>
  );
}

function Report({ report, by, group }: { report: CostReport; by: string; group: string }) {
  const { total, unpriced_calls } = report;
  const side = total.baseline.calls > 0 ? "later" : "earlier";
  return (
    <>
      {unpriced_calls > 0 && (
        <Callout tone="warning">
          This leaves out {plural(unpriced_calls, "call")} with no known price.
        </Callout>
      )}
      {isComparable(total) ? (
        <CauseCard report={report} />
      ) : (
        <Callout tone="accent">
          The {side} side has no model call with a price, so there is nothing to compare.{" "}
          {by === "time" &&
            side === "earlier" &&
            total.candidate.calls > 0 &&
            "Try a shorter period."}
        </Callout>
      )}
      {report.groups.length > 0 && <GroupCard report={report} group={group} />}
    </>
  );
}

export function CostPage() {
  const { agent, environment, by = "time", baseline, candidate, group = "agent" } = useQuery();
  const all = useApi<Labels>("/overview/labels").data;
  const own = useApi<Labels>(agent ? href("/overview/labels", { agent }) : null).data;
  const labels = agent ? own : all;
  const isAsked = by === "time" || (baseline && candidate);
  const reply = useApi<CostReport>(
    isAsked ? href("/cost", { agent, environment, by, baseline, candidate, group }) : null,
  );
  const actions = (
    <>
      <Tabs
        label="Compare by"
        value={by}
        options={BY}
        onChange={(by) => setQuery({ ...AFRESH, by })}
      />
      <Select
        label="Agent"
        none="All agents"
        value={agent}
        options={all?.agent ?? []}
        onChange={(agent) => setQuery({ ...(by === "time" ? {} : AFRESH), agent })}
      />
      <EnvironmentSelect value={environment} options={all?.environment} />
    </>
  );
  return (
    <Page title="Cost" actions={actions}>
      <div class="line wrap cost-sides">
        {by === "time" ? <Periods /> : <Sides values={labels?.[by as keyof Labels] ?? []} />}
      </div>
      {isAsked ? (
        <Loaded reply={reply}>
          {(report) => <Report report={report} by={by} group={group} />}
        </Loaded>
      ) : (
        <Empty icon="cost" title="Choose the two to compare" />
      )}
    </Page>
  );
}
