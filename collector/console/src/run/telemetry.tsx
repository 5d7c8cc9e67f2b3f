import type { Happening, StepTelemetry } from "../api/schema";
import { useApi } from "../api/use-api";
import { exactTime } from "../format";
import { Loaded, Section } from "../ui/page";
import { Arguments, visible } from "../ui/text";

function Happenings({ title, all }: { title: string; all: Happening[] }) {
  if (all.length === 0) return null;
  return (
    <Section title={title}>
      {all.map(({ time, name, severity, body, attributes }, at) => (
        <article key={at} class="message">
          <h4>{visible([exactTime(time), severity, name].filter(Boolean).join(" · "))}</h4>
          {body != null && <Arguments value={body} />}
          {Object.keys(attributes).length > 0 && <Arguments value={attributes} />}
        </article>
      ))}
    </Section>
  );
}

/** A step's span and log records as they arrived. */
export function Telemetry({ runId, stepId }: { runId: string; stepId: string }) {
  const reply = useApi<StepTelemetry>(`/runs/${runId}/steps/${stepId}/telemetry`);
  return (
    <Loaded reply={reply}>
      {({ span_name, attributes, resource, scope, events, logs }) =>
        span_name === null && logs.length === 0 ? (
          <p class="faint">None is stored: it has not arrived yet, or is past its retention.</p>
        ) : (
          <>
            {span_name !== null && (
              <Section title="Attributes" aside={<code>{visible(span_name)}</code>}>
                <Arguments value={attributes} />
              </Section>
            )}
            <Happenings title="Events" all={events} />
            <Happenings title="Logs" all={logs} />
            <Section title="Resource" aside={scope && <code>{visible(scope)}</code>}>
              <Arguments value={resource} />
            </Section>
          </>
        )
      }
    </Loaded>
  );
}
