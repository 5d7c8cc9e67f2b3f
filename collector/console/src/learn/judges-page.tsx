import { useState } from "preact/hooks";
import { operate } from "../api/client";
import type { JudgeList, JudgeState, JudgeTrial, TrialAnswer, TrialRequest } from "../api/schema";
import { useApi } from "../api/use-api";
import { count, money, percent, plural, short } from "../format";
import { href } from "../router";
import { Badge } from "../ui/badges";
import { Dialog } from "../ui/controls";
import { Fold } from "../ui/fold";
import { Callout, Card, Facts, Loaded, Page } from "../ui/page";
import { Passage, visible } from "../ui/text";

function Mark({ who, failed }: { who: string; failed: boolean | null }) {
  return (
    <span class="line slot">
      {failed !== null && (
        <Badge tone={failed ? "critical" : "good"}>
          {who}: {failed ? "fail" : "pass"}
        </Badge>
      )}
    </span>
  );
}

function TrialReport({ trial }: { trial: JudgeTrial }) {
  const { both_passed, both_failed, only_judge_failed, only_people_failed } = trial.agreement;
  const agreed = both_passed + both_failed;
  const compared = agreed + only_judge_failed + only_people_failed;
  const isAnswered = trial.answers.length > 0;
  return (
    <>
      {trial.stopped && <Callout tone="warning">It ended early: {trial.stopped}</Callout>}
      {trial.rejection && (
        <Callout tone="warning">
          {trial.rejected} of {trial.calls} replies were rejected: {trial.rejection}.
        </Callout>
      )}
      <Facts
        rows={{
          Agreement:
            isAnswered &&
            (compared
              ? `With people on ${agreed} of ${plural(compared, "run")}. It alone fails ${only_judge_failed}, and misses ${only_people_failed}.`
              : "Nobody has scored these runs."),
          "A day, once on":
            isAnswered &&
            `${trial.runs_a_day.toFixed(1)} runs, ${short(trial.tokens_a_day)} tokens, cost ${money(trial.cost_usd_a_day)}`,
          "This dry run": `${count(trial.tokens)} tokens. Its answers are model-labelled, and not stored.`,
        }}
      />
    </>
  );
}

function Answers({ answers }: Pick<JudgeTrial, "answers">) {
  const differs = (it: TrialAnswer) =>
    it.failed !== null && it.people_failed !== null && it.failed !== it.people_failed;
  const weight = (it: TrialAnswer) => 2 * Number(differs(it)) + Number(it.failed);
  const isCompared = answers.some((it) => it.people_failed !== null);
  return (
    <div class="answers">
      {answers
        .toSorted((a, b) => weight(b) - weight(a))
        .map(({ trace_id, failed, reason, step_id, people_failed }) => (
          <a key={trace_id} class="item" href={href(`/runs/${trace_id}`, { step: step_id })}>
            <Mark who="judge" failed={failed} />
            {isCompared && <Mark who="people" failed={people_failed} />}
            <div class="grow clamped">{visible(reason) || "The model could not tell."}</div>
            <span class="mono faint">{trace_id.slice(0, 8)}</span>
          </a>
        ))}
    </div>
  );
}

interface TrialProps {
  judge: JudgeState;
  onDone: (trial: JudgeTrial) => void;
  onClose: () => void;
}

function TrialDialog({ judge, onDone, onClose }: TrialProps) {
  const run = async (field: (name: string) => string) => {
    const request: TrialRequest = { runs: Number(field("runs")), against: field("against") };
    const path = `/judges/${encodeURIComponent(judge.name)}/dry-run`;
    onDone(await (await operate("POST", path, () => request)).json());
  };
  return (
    <Dialog
      title={`Dry run of ${judge.name}`}
      onClose={onClose}
      submit={{ label: "Ask the model", run }}
    >
      <label>
        How many runs of the last seven days
        <input name="runs" type="number" required min={1} max={200} defaultValue="20" />
      </label>
      <label>
        Compare with the evaluation named (optional)
        <input name="against" placeholder="the scores that people gave here" />
      </label>
      <p class="muted">This spends from the judge's budget of tokens, and stores no answer.</p>
    </Dialog>
  );
}

function JudgeCard({ judge, hasModel }: { judge: JudgeState; hasModel: boolean }) {
  const [trial, setTrial] = useState<JudgeTrial>();
  const [asking, setAsking] = useState(false);
  const aside = (
    <>
      <Badge tone={judge.enabled ? "good" : "info"}>
        {judge.enabled ? `on for ${percent(judge.sample)} of runs` : "off"}
      </Badge>
      <button type="button" disabled={!hasModel} onClick={() => setAsking(true)}>
        Dry run…
      </button>
    </>
  );
  return (
    <Card title={judge.name} aside={aside}>
      <div class="stack">
        <p>{judge.question}</p>
        <p class="muted">
          {count(judge.tokens_spent)} of {count(judge.daily_tokens)} tokens in 24 hours ·{" "}
          <a href={href("/runs", { evaluation: judge.name })}>Runs that it judged</a> ·{" "}
          <a href={href("/runs", { failed_evaluation: judge.name })}>Runs that failed it</a>
        </p>
        {trial && <TrialReport trial={trial} />}
      </div>
      {trial && <Answers answers={trial.answers} />}
      {asking && <TrialDialog judge={judge} onDone={setTrial} onClose={() => setAsking(false)} />}
    </Card>
  );
}

const EXAMPLE = `inspection:
  url: http://127.0.0.1:8080/v1
  model: my-model
  judges:
    unasked_action: {enabled: true, sample: 0.2}
    polite:
      question: Was the agent rude to the user?
      fails_on: "yes"
      runs: {agent: support-agent}`;

export function JudgesPage() {
  const reply = useApi<JudgeList>("/judges", { on: () => false, everyMs: 30_000 });
  return (
    <Page title="Judges">
      <Loaded reply={reply}>
        {({ judges, model }) => (
          <>
            <p class="muted">
              A judge is a question that {model ? <code>{model}</code> : "your model"} answers about
              a sample of runs. Each answer is stored as a model-labelled evaluation.
            </p>
            {model === null && (
              <Callout tone="accent">
                Judges need a model. Set <code>inspection.url</code> and{" "}
                <code>inspection.model</code> in the config.
              </Callout>
            )}
            <Fold title="How to turn one on, or write your own">
              <Passage text={EXAMPLE} />
            </Fold>
            {judges.map((judge) => (
              <JudgeCard key={judge.name} judge={judge} hasModel={model !== null} />
            ))}
          </>
        )}
      </Loaded>
    </Page>
  );
}
