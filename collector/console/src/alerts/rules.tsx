import type { AlertSetup } from "../api/schema";
import { useApi } from "../api/use-api";
import { plural } from "../format";
import { href } from "../router";
import { Badge } from "../ui/badges";
import { Callout, Card, Empty, Loaded } from "../ui/page";
import { Ago } from "../ui/time";

export function Rules() {
  return (
    <Loaded reply={useApi<AlertSetup>("/alerts/rules", { everyMs: 15_000 })}>
      {({ rules, receivers, problem }) => (
        <>
          {problem && <Callout tone="critical">The old rules are still running: {problem}</Callout>}
          <Card title="Receivers">
            {receivers.length === 0 && (
              <Empty icon="alert" title="Alerts are sent nowhere">
                Add a webhook, Slack or Alertmanager receiver to the collector's config.
              </Empty>
            )}
            {receivers.map((it) => (
              <div key={it.name} class="item">
                <div class="grow">
                  {it.name} <span class="faint">{it.kind}</span>
                  {it.error && <p class="tinted critical">Sending fails: {it.error}</p>}
                </div>
                {it.queued > 0 && <Badge tone="warning">{plural(it.queued, "alert")} queued</Badge>}
                <span class="muted">
                  {it.sent_at ? (
                    <>
                      last sent <Ago time={it.sent_at} />
                    </>
                  ) : (
                    "nothing sent yet"
                  )}
                </span>
              </div>
            ))}
          </Card>
          <Card title="Rules">
            <table>
              <thead>
                <tr>
                  <th>Rule</th>
                  <th class="spare">Severity</th>
                  <th class="optional">Kind</th>
                  <th>Fires on</th>
                  <th class="spare">From</th>
                </tr>
              </thead>
              <tbody>
                {rules.map((rule) => (
                  <tr key={rule.name}>
                    <td>
                      <a href={href("/alerts", { tab: "history", rule: rule.name })}>{rule.name}</a>
                    </td>
                    <td class="spare">
                      <Badge tone={rule.severity}>{rule.severity}</Badge>
                    </td>
                    <td class="muted optional">{rule.kind}</td>
                    <td class="wide">
                      <p class={["threshold", "sql"].includes(rule.kind) ? "mono" : undefined}>
                        {rule.condition}
                      </p>
                      {rule.error && <p class="tinted critical">{rule.error}</p>}
                    </td>
                    <td class="muted spare">{rule.origin}</td>
                  </tr>
                ))}
              </tbody>
            </table>
          </Card>
        </>
      )}
    </Loaded>
  );
}
