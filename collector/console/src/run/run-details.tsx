import { useState } from "preact/hooks";
import type { RunView } from "../api/schema";
import { Decisions, isNotable } from "../approvals/decisions";
import { count, exactTime, words } from "../format";
import { href } from "../router";
import { transcriptPath } from "../runs/transcript-page";
import { Health } from "../ui/badges";
import { Copy } from "../ui/controls";
import { Callout, Facts, Section } from "../ui/page";
import { Passage, Sentence } from "../ui/text";
import { Evaluations, ScoreButton } from "./feedback";
import { FindingCard, wasted } from "./finding-card";
import { type Outline, worstFirst } from "./outline";
import { tokenCounts } from "./usage";

const FINDINGS_A_PAGE = 20;

function Findings({ outline }: { outline: Outline }) {
  const [shown, setShown] = useState(FINDINGS_A_PAGE);
  const findings = outline.run.findings.toSorted(worstFirst);
  return (
    <Section title="Findings">
      {findings.length === 0 && (
        <p class="muted">
          {outline.run.risk === null && outline.run.tool_calls > 0
            ? "None, but no step could be assessed."
            : "None."}
        </p>
      )}
      {findings.slice(0, shown).map((finding) => (
        <FindingCard key={finding.id} outline={outline} finding={finding} />
      ))}
      {findings.length > shown && (
        <button type="button" onClick={() => setShown(shown + FINDINGS_A_PAGE)}>
          Show more of {count(findings.length)}
        </button>
      )}
    </Section>
  );
}

function Labels({ run }: { run: RunView }) {
  const link = (name: string, value: string) =>
    value && <a href={href("/runs", { [name]: value })}>{value}</a>;
  return (
    <Section title="Details" aside={<Copy text={run.trace_id} />}>
      <Facts
        rows={{
          Trace: <span class="mono">{run.trace_id}</span>,
          Started: exactTime(run.start_time),
          Service: run.service,
          Machine: run.host,
          Folder: run.folder,
          Version: link("version", run.version),
          Prompt: link("prompt_version", run.prompt_version),
          Model: link("model", run.model),
          Environment: link("environment", run.environment),
          Conversation: run.conversation_id && (
            <a href={transcriptPath(run.conversation_id)}>{run.conversation_id}</a>
          ),
          User: link("user", run.user),
          Tenant: link("tenant", run.tenant),
          Calls: `${count(run.llm_calls)} to models, ${count(run.tool_calls)} to tools (${count(run.tool_errors)} failed)`,
          Tokens: tokenCounts(run),
        }}
      />
    </Section>
  );
}

/** What is known of the run as a whole. */
export function RunDetails({ outline }: { outline: Outline }) {
  const { run } = outline;
  const touched = Object.entries(run.touched).filter(([, names]) => names.length > 0);
  return (
    <aside class="inspector" aria-label="Summary">
      <header>
        <h2>Summary</h2>
        <span class="grow" />
        <span class="faint">
          {run.outcome === "running"
            ? "Provisional until the run ends"
            : "Select a step for its details"}
        </span>
      </header>
      {run.error_message && <Callout tone="critical">{run.error_message.slice(0, 2000)}</Callout>}
      {run.notices.map((notice) => (
        <Callout key={notice.code} tone="warning">
          <Sentence text={notice.message} />
        </Callout>
      ))}
      <Findings outline={outline} />
      <Decisions decisions={run.decisions.filter(isNotable)} />
      {run.task && (
        <Section title="Task">
          <Passage text={run.task} prose />
        </Section>
      )}
      {run.answer && (
        <Section title="Answer">
          <Passage text={run.answer} prose />
        </Section>
      )}
      <Section title="Evaluations" aside={<ScoreButton runId={run.trace_id} />}>
        <Evaluations runId={run.trace_id} all={run.evaluations} />
        {run.evaluations.length === 0 && <p class="muted">None.</p>}
      </Section>
      {run.health_parts.length > 0 && (
        <Section title="Health is the product of">
          {run.health_parts.map(({ name, score, reason }) => (
            <div key={name} class="health-part">
              <Health health={score} />
              <span>
                {words(name)}:{" "}
                <span class="muted">
                  <Sentence text={reason} />
                </span>
              </span>
            </div>
          ))}
        </Section>
      )}
      {run.waste.steps > 0 && (
        <Section title="Waste">
          <p>{wasted(run.waste)}</p>
        </Section>
      )}
      {touched.length > 0 && (
        <Section title="Touched">
          <Facts
            rows={Object.fromEntries(
              touched.map(([kind, names]) => [
                kind,
                <Passage key={kind} text={names.join("\n")} />,
              ]),
            )}
          />
        </Section>
      )}
      <Labels run={run} />
      {run.system_prompt && (
        <details>
          <summary>System prompt</summary>
          <Passage text={run.system_prompt} prose />
        </details>
      )}
    </aside>
  );
}
