import type { Advice, Behaviour, BehaviourList } from "../api/schema";
import { useApi } from "../api/use-api";
import { duration, money, percent, plural, short } from "../format";
import { href, setQuery, useQuery } from "../router";
import { labelled, runsLink } from "../runs/link";
import { Badge, Health, Meter } from "../ui/badges";
import { Select } from "../ui/controls";
import { Card, Empty, Facts, Loaded, Page } from "../ui/page";
import { Sentence } from "../ui/text";
import { BriefButton } from "./brief";

function RunLinks({ ids }: { ids: string[] }) {
  return (
    <>
      {ids.slice(0, 3).map((id) => (
        <a key={id} class="mono" href={`/runs/${id}`}>
          {id.slice(0, 8)}
        </a>
      ))}
    </>
  );
}

function AdviceCard({ advice }: { advice: Advice }) {
  const tone = advice.level === "critical" ? "critical" : "warning";
  return (
    <article class={`finding advice ${tone}`}>
      <p>
        <Badge tone={tone}>{advice.level}</Badge> <Sentence text={advice.problem} />
      </p>
      <p class="muted">
        <Sentence text={advice.action} />
      </p>
      <div class="line wrap">
        <span class="faint">Seen in</span>
        <RunLinks ids={advice.examples} />
        {advice.pattern_id && <a href={`/patterns/${advice.pattern_id}`}>Error pattern</a>}
      </div>
    </article>
  );
}

function BehaviourItem({ behaviour: it }: { behaviour: Behaviour }) {
  return (
    <div class="behaviour">
      <div class="line">
        <div class="grow line wrap path">
          {it.name.split(" → ").map((part) => (
            <span key={part}>
              <code>{part}</code>
            </span>
          ))}
        </div>
        {it.advice.length > 0 && (
          <BriefButton path={href(`/behaviours/${it.id}/brief`, { agent: it.agent })} />
        )}
      </div>
      <div class="vitals">
        <Facts
          rows={{
            Share: (
              <>
                <Meter share={it.share} tone="accent" /> {percent(it.share)}{" "}
                <a href={it.runs_path}>{plural(it.runs, "run")}</a>
              </>
            ),
            "Reported success": it.success_rate === null ? "–" : percent(it.success_rate),
            Health: <Health health={it.health} />,
            "Cost a run": money(it.cost_usd),
            Tokens: short(it.tokens),
            Took: duration(it.duration_ms),
            Examples: <RunLinks ids={it.examples} />,
          }}
        />
      </div>
      {it.advice.map((advice) => (
        <AdviceCard key={advice.problem} advice={advice} />
      ))}
    </div>
  );
}

export function BehavioursPage() {
  const { agent } = useQuery();
  const reply = useApi<BehaviourList>(href("/behaviours", { agent }), { everyMs: 120_000 });
  const agents = reply.data?.agents.map((it) => it.agent) ?? [];
  return (
    <Page
      title="Behaviours"
      actions={
        <Select
          label="Agent"
          none="All agents"
          value={agent}
          options={agents}
          onChange={(agent) => setQuery({ agent })}
        />
      }
    >
      <Loaded reply={reply}>
        {({ behaviours }) =>
          behaviours.length ? (
            [...Map.groupBy(behaviours, (it) => it.agent)].map(([name, own]) => (
              <Card
                key={name}
                title={name}
                aside={<a href={runsLink(labelled({ agent: name }))}>All runs</a>}
              >
                {own.map((it) => (
                  <BehaviourItem key={it.id} behaviour={it} />
                ))}
              </Card>
            ))
          ) : (
            <Empty icon="behaviour" title="No behaviours yet">
              An agent's finished runs are grouped by the tools that they call, with advice for the
              groups that are unhealthy.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}
