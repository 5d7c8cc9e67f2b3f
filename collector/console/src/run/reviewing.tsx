import { useState } from "preact/hooks";
import { operate } from "../api/client";
import type { Finding, ReviewMark, RunView } from "../api/schema";
import { href } from "../router";
import { DurationField } from "../tuning/ignores";
import { Action, Dialog } from "../ui/controls";
import { Sentence } from "../ui/text";
import { Ago } from "../ui/time";

interface Props {
  run: RunView;
  finding: Finding;
}

function review({ run, finding }: Props, verdict: ReviewMark, more: object = {}) {
  const path = `/runs/${run.trace_id}/findings/${finding.id}/review`;
  return operate("PUT", path, (by) => ({ verdict, by, ...more }));
}

function FalseAlarmDialog({ run, finding, onClose }: Props & { onClose: () => void }) {
  const [scope, setScope] = useState("");
  const step = run.steps.find((it) => it.id === finding.steps[0]);
  const dispute = (field: (name: string) => string) =>
    review({ run, finding }, "false", {
      note: field("note"),
      ignore: scope ? { scope, duration: field("duration") } : undefined,
    });
  return (
    <Dialog
      title="Mark as a false alarm"
      onClose={onClose}
      submit={{ label: "Mark as false", run: dispute }}
    >
      <p>
        <Sentence text={finding.message} />
      </p>
      <p class="muted">
        It stays on this run, and no longer counts towards its flags, risk or health.
      </p>
      <label>
        Why is it wrong? (optional)
        <textarea name="note" rows={3} />
      </label>
      <label>
        Ignore these in future
        <select value={scope} onChange={(event) => setScope(event.currentTarget.value)}>
          <option value="">No, only this one</option>
          {step?.arguments != null && <option value="call">This very call by {run.agent}</option>}
          {step && (
            <option value="tool">
              Any call of {step.name} by {run.agent}
            </option>
          )}
          <option value="agent">Anything that {run.agent} does</option>
          <option value="everywhere">For every agent</option>
        </select>
      </label>
      {scope && (
        <>
          <DurationField />
          <p class="muted">
            There <code>{finding.rule}</code> raises no flag or alert, and holds no call. You can
            undo this under Tuning.
          </p>
        </>
      )}
    </Dialog>
  );
}

/** What people have said of a finding, or the means to say it. */
export function Reviewing({ run, finding }: Props) {
  const [disputing, setDisputing] = useState(false);
  const said = run.reviews.find((it) => it.finding_id === finding.id && it.verdict !== "open");
  if (said) {
    return (
      <div class="line wrap">
        <span class="grow muted">
          {said.verdict === "false" ? "Marked as false" : "Acknowledged"} by{" "}
          {said.by || "an operator"} <Ago time={said.time} />
          {said.note && `: ${said.note}`}
        </span>
        <Action look="quiet" run={() => review({ run, finding }, "open")}>
          Reopen
        </Action>
      </div>
    );
  }
  return (
    <div class="line review">
      <a
        class="grow mono faint"
        title="Other runs with this rule"
        href={href("/runs", { rule: finding.rule })}
      >
        {finding.rule}
      </a>
      <Action look="quiet" run={() => review({ run, finding }, "acknowledged")}>
        Acknowledge
      </Action>
      <button type="button" class="quiet" onClick={() => setDisputing(true)}>
        False alarm
      </button>
      {disputing && (
        <FalseAlarmDialog run={run} finding={finding} onClose={() => setDisputing(false)} />
      )}
    </div>
  );
}
