import { useState } from "preact/hooks";
import { operate } from "../api/client";
import type { Habit, AgentNormal as Normal, NormalList } from "../api/schema";
import { named } from "../api/use-api";
import { exactTime, plural } from "../format";
import { Badge } from "../ui/badges";
import { Dialog } from "../ui/controls";
import { Card, Empty, Facts } from "../ui/page";
import { Paged } from "../ui/paged";

function AgentNormal({ normal: { agent, runs_lacking, habits } }: { normal: Normal }) {
  const [resetting, setResetting] = useState(false);
  const of = (kind: Habit["kind"]) => {
    const chosen = habits.filter((habit) => habit.kind === kind);
    return (
      chosen.length > 0 && (
        <div class="line wrap">
          {chosen.map(({ value, first_seen }) => (
            <code key={value} title={`First seen ${exactTime(first_seen)}`}>
              {value}
            </code>
          ))}
        </div>
      )
    );
  };
  const reset = () => operate("POST", "/normals/reset", () => ({ agent }));
  return (
    <Card
      title={agent}
      aside={
        <>
          {runs_lacking > 0 && <Badge>learning for {plural(runs_lacking, "more run")}</Badge>}
          <button type="button" onClick={() => setResetting(true)}>
            Reset…
          </button>
        </>
      }
    >
      <div class="stack">
        {habits.length === 0 && <p class="muted">It has called no tool.</p>}
        <Facts
          rows={{
            Tools: of("tool"),
            Hosts: of("host"),
            "Sends to": of("recipient"),
            "Recurring texts": of("text"),
          }}
        />
      </div>
      {resetting && (
        <Dialog
          title="Reset this normal"
          onClose={() => setResetting(false)}
          submit={{ label: "Reset", look: "danger", run: reset }}
        >
          <p>
            What is normal for <strong>{agent}</strong> is learned anew from its next runs. Until
            then, no first use is reported. Its stored runs stay as they are.
          </p>
        </Dialog>
      )}
    </Card>
  );
}

export function Normals() {
  return (
    <Paged<NormalList> path="/normals" query={{}} refresh={{ on: named("run"), gapMs: 15_000 }}>
      {({ normals }) =>
        normals.length === 0 ? (
          <Empty icon="agent" title="Nothing is learned yet">
            An agent's normal is learned from its finished runs of the last 30 days.
          </Empty>
        ) : (
          normals.map((normal) => <AgentNormal key={normal.agent} normal={normal} />)
        )
      }
    </Paged>
  );
}
