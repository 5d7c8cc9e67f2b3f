import type { Finding, Step, StepDiff, StepKind } from "../api/schema";
import { useApi } from "../api/use-api";
import { Decisions } from "../approvals/decisions";
import { count, duration, exactTime, spent, words } from "../format";
import { href, setQuery } from "../router";
import { Badge, Risk } from "../ui/badges";
import { Copy, IconButton } from "../ui/controls";
import { Fold } from "../ui/fold";
import { Icon } from "../ui/icon";
import { Callout, Facts, Section } from "../ui/page";
import { Arguments, Diff, Passage, quotes, readable } from "../ui/text";
import { Documents } from "./documents";
import { FindingCard } from "./finding-card";
import { chiefFinding, type Entry, type Outline, stepsWithin } from "./outline";
import { Prompt } from "./prompt";
import { Telemetry } from "./telemetry";
import { tokenCounts, usageOf } from "./usage";

const SHOWN_FINDINGS = 10;
const HEADINGS: Partial<Record<StepKind, [string, string]>> = {
  llm: ["Arguments", "Reply"],
  agent: ["Task", "Answer"],
  retrieval: ["Query", "Result"],
};

function Quality({ quality }: { quality: Step["quality"] }) {
  return (
    <Section title="Quality">
      <div class="line wrap">
        {(["reasonable", "correct", "necessary"] as const).map((question) => {
          const answer = quality[question];
          if (answer === null)
            return (
              <span key={question} class="badge outline">
                {question}: unknown
              </span>
            );
          return (
            <Badge key={question} tone={answer ? "good" : "critical"}>
              <Icon name={answer ? "success" : "error"} />
              {answer ? question : `not ${question}`}
            </Badge>
          );
        })}
      </div>
      {quality.reason && <p class="muted">{quality.reason}</p>}
    </Section>
  );
}

export function StepDetails({ outline, entry }: { outline: Outline; entry: Entry }) {
  const { step } = entry;
  const [given, returned] = HEADINGS[step.kind] ?? ["Arguments", "Result"];
  const isTool = step.kind === "tool";
  const edit = useApi<StepDiff>(
    isTool && step.arguments != null ? `/runs/${outline.run.trace_id}/steps/${step.id}/diff` : null,
  );
  const diff = edit.data?.diff;
  const marks = quotes(entry.findings.map((finding) => finding.evidence));
  const texts = [diff, step.result, step.reasoning, ...Object.values(step.arguments ?? {})].filter(
    (it) => typeof it === "string",
  );
  const isMarked = (evidence: string) =>
    quotes([evidence]).every((quote) => texts.some((text) => text.includes(quote)));
  // One finding leads, so that what the step did stays in view; the others follow it.
  const chief = chiefFinding(entry) ?? entry.findings.find((it) => it.steps[0] === step.id);
  const others = entry.findings.filter((it) => it !== chief).slice(0, SHOWN_FINDINGS);
  const card = (finding: Finding) => (
    <FindingCard
      key={finding.id}
      outline={outline}
      finding={finding}
      beside={entry}
      marked={isMarked(finding.evidence)}
    />
  );
  const within = stepsWithin(entry);
  const usage = usageOf(within);
  const usedTokens = usage.input_tokens + usage.output_tokens > 0;
  const inside = (kind: string) => count(within.slice(1).filter((it) => it.kind === kind).length);
  const more = others.length > 0 && <Section title="Other findings">{others.map(card)}</Section>;
  const notExported = (
    <p class="faint">{step.running ? "Still running." : "Not exported by the agent."}</p>
  );

  return (
    <aside class="inspector" aria-label="Step">
      <header class={`kind-${step.kind}`}>
        <Icon name={step.running ? "running" : step.kind} />
        <h2 class="title">{step.name || step.kind}</h2>
        <span class="faint">#{entry.index + 1}</span>
        <span class="grow" />
        {(isTool || step.risk !== null) && <Risk risk={step.risk} long />}
        <IconButton
          icon="error"
          label="Back to the run's summary"
          onClick={() => setQuery({ step: null, replay: null })}
        />
      </header>
      {chief && card(chief)}
      {entry.mistaken.slice(0, SHOWN_FINDINGS).map(card)}
      {step.error && (
        <Callout tone="critical">
          {[step.error_type, step.error_message].filter(Boolean).join(": ").slice(0, 2000) ||
            "The call failed."}
        </Callout>
      )}
      <Decisions decisions={entry.decisions} />
      {step.user_messages.length > 0 && (
        <Section title="The user said">
          <Passage text={step.user_messages.join("\n\n")} marks={marks} prose />
        </Section>
      )}
      {step.reasoning && (
        <Section title="Reasoning">
          <Passage text={step.reasoning} marks={marks} prose />
        </Section>
      )}
      {diff && (
        <Section title="Diff" aside={<Copy text={diff} />}>
          <Diff diff={diff} marks={marks} />
        </Section>
      )}
      {diff && more}
      {step.changed_arguments != null && (
        <Section title="Ran with, as changed">
          <Arguments value={step.changed_arguments} marks={marks} />
        </Section>
      )}
      {(isTool || step.arguments != null) && (
        <Section
          title={step.changed_arguments == null ? given : "Asked for, before the change"}
          aside={step.arguments != null && <Copy text={JSON.stringify(step.arguments, null, 2)} />}
        >
          {step.arguments == null ? (
            notExported
          ) : (
            <Arguments value={step.arguments} marks={marks} />
          )}
        </Section>
      )}
      {(isTool || step.result) && step.kind !== "retrieval" && (
        <Section title={returned} aside={step.result && <Copy text={step.result} />}>
          {step.result === null ? (
            notExported
          ) : (
            <Passage
              text={readable(step.result, marks)}
              marks={marks}
              prose={step.kind === "llm" || step.kind === "agent"}
            />
          )}
        </Section>
      )}
      {step.kind === "llm" && !step.running && <Prompt runId={outline.run.trace_id} step={step} />}
      {step.kind === "retrieval" && !step.running && (
        <Documents runId={outline.run.trace_id} step={step} marks={marks} />
      )}
      {!diff && more}
      <Quality quality={step.quality} />
      <Section title="Details">
        <Facts
          rows={{
            Kind: [
              step.kind === "llm" ? "model call" : step.kind,
              step.tool_kind && words(step.tool_kind),
            ]
              .filter(Boolean)
              .join(", "),
            Phase: step.phase,
            "Sub-agent": step.agent,
            Started: exactTime(step.start_time),
            Took: !step.running && duration(entry.end - entry.start),
            Provider: step.provider,
            Calls:
              step.kind === "agent" && `${inside("llm")} to models, ${inside("tool")} to tools`,
            Tokens: usedTokens && tokenCounts(usage),
            Cost:
              (usedTokens || Boolean(usage.cost_usd)) &&
              `${spent(usage)}${step.cost_reported ? ", reported" : ""}`,
            "Finish reason": step.finish_reason,
            Span: <span class="mono">{step.span_id}</span>,
            Elsewhere: isTool && (
              <a href={href("/runs", { tool: step.name })}>Runs that call this tool</a>
            ),
          }}
        />
      </Section>
      <Fold title="Raw telemetry">
        <div class="stack telemetry">
          <Telemetry runId={outline.run.trace_id} stepId={step.id} />
        </div>
      </Fold>
    </aside>
  );
}
