import { useState } from "preact/hooks";
import { operate } from "../api/client";
import type { JudgeList, JudgeState, JudgeTrial } from "../api/schema";
import { useApi } from "../api/use-api";
import { count, money, percent, short } from "../format";
import { href } from "../router";
import { Badge } from "../ui/badges";
import { Action } from "../ui/controls";
import { Callout, Card, Facts, Loaded, Page } from "../ui/page";
import { visible } from "../ui/text";

function Verdict({ who, failed }: { who: string; failed: boolean | null }) {
  if (failed === null) return null;
  return (
    <Badge tone={failed ? "critical" : "good"}>
      {who}: {failed ? "fail" : "pass"}
    </Badge>
  );
}

function TrialReport({ trial }: { trial: JudgeTrial }) {
  const { both_passed, both_failed, only_judge_failed, only_people_failed } = trial.agreement;
  const agreed = both_passed + both_failed;
  const compared = agreed + only_judge_failed + only_people_failed;
  return (
    <>
      {trial.stopped && <Callout tone="warning">It ended early: {trial.stopped}</Callout>}
      <Facts
        rows={{
          Agreement: compared
            ? `With people on ${agreed} of ${compared} runs. It alone fails ${only_judge_failed}, and misses ${only_people_failed}.`
            : "Nobody has scored these runs.",
          "A day": `${trial.runs_a_day.toFixed(1)} runs, ${short(trial.tokens_a_day)} tokens, cost ${money(trial.cost_usd_a_day)}`,
          "This dry run": `${count(trial.tokens)} tokens. Its answers are model-labelled, and not stored.`,
        }}
      />
      {trial.answers.map(({ trace_id, failed, reason, step_id, people_failed }) => (
        <a key={trace_id} class="line" href={href(`/runs/${trace_id}`, { step: step_id })}>
          <Verdict who="judge" failed={failed} />
          <Verdict who="people" failed={people_failed} />
          <span class="grow">{visible(reason)}</span>
        </a>
      ))}
    </>
  );
}

function JudgeCard({ judge }: { judge: JudgeState }) {
  const [trial, setTrial] = useState<JudgeTrial>();
  const dryRun = async () =>
    setTrial(await (await operate("POST", `/judges/${judge.name}/dry-run`, () => ({}))).json());
  const aside = (
    <>
      <Badge tone={judge.enabled ? "good" : "info"}>
        {judge.enabled ? `on for ${percent(judge.sample)} of runs` : "off"}
      </Badge>
      <Action run={dryRun}>Dry run</Action>
    </>
  );
  return (
    <Card title={judge.name} aside={aside}>
      <div class="stack">
        <p>{judge.question}</p>
        <p class="muted">
          {count(judge.tokens_spent)} of {count(judge.daily_tokens)} tokens in 24 hours ·{" "}
          <a href={href("/runs", { failed_evaluation: judge.name })}>Runs that failed it</a>
        </p>
        {trial && <TrialReport trial={trial} />}
      </div>
    </Card>
  );
}

export function JudgesPage() {
  const reply = useApi<JudgeList>("/judges", { on: () => false, everyMs: 30_000 });
  return (
    <Page title="Judges">
      <p class="muted">
        A judge is a question that your model answers about a sample of runs. Write one, or turn one
        on, under <code>inspection.judges</code> in the config.
      </p>
      <Loaded reply={reply}>
        {({ judges }) => judges.map((judge) => <JudgeCard key={judge.name} judge={judge} />)}
      </Loaded>
    </Page>
  );
}
