import { useState } from "preact/hooks";
import { operate } from "../api/client";
import type { Evaluation } from "../api/schema";
import { href } from "../router";
import { Badge } from "../ui/badges";
import { Dialog } from "../ui/controls";
import { visible } from "../ui/text";

function author({ labelled_by, by }: Evaluation): string {
  if (labelled_by === "model") return `model-labelled, by ${by}`;
  return by ? `by ${by}` : "";
}

/** The latest of each name. */
export function Evaluations({ runId, all }: { runId: string; all: Evaluation[] }) {
  const latest = [...new Map(all.map((it) => [it.name, it])).values()];
  return (
    <>
      {latest.map((it) => (
        <div key={it.name} class="evaluation">
          <div class="line wrap">
            <a title="Runs with this evaluation" href={href("/runs", { evaluation: it.name })}>
              {visible(it.name)}
            </a>
            <Badge tone={it.failed ? "critical" : "good"}>
              {[it.label, it.score].filter((part) => part !== null).join(" · ")}
            </Badge>
            <span class="faint">{visible(author(it))}</span>
            {it.step_id && <a href={href(`/runs/${runId}`, { step: it.step_id })}>the step</a>}
          </div>
          {it.explanation && <p class="muted">{visible(it.explanation)}</p>}
        </div>
      ))}
    </>
  );
}

export function ScoreButton({ runId }: { runId: string }) {
  const [scoring, setScoring] = useState(false);
  const run = (field: (name: string) => string) => {
    const label = field("label");
    const given = { name: field("name"), label, score: Number(label === "good") };
    const explanation = field("comment") || undefined;
    return operate("POST", `/runs/${runId}/evaluations`, (by) => ({ ...given, explanation, by }));
  };
  return (
    <>
      <button type="button" class="quiet" onClick={() => setScoring(true)}>
        Score…
      </button>
      {scoring && (
        <Dialog
          title="Score this run"
          onClose={() => setScoring(false)}
          submit={{ label: "Save the score", run }}
        >
          <label>
            How was it?
            <select name="label">
              <option value="good">Good</option>
              <option value="bad">Bad</option>
            </select>
          </label>
          <label>
            Comment (optional)
            <textarea name="comment" rows={3} />
          </label>
          <label>
            The score's name
            <input name="name" required defaultValue="review" />
          </label>
          <p class="muted">It replaces an earlier score of that name. A bad one lowers health.</p>
        </Dialog>
      )}
    </>
  );
}
