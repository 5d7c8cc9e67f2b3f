import type { Step, StepPrompt } from "../api/schema";
import { useApi } from "../api/use-api";
import { Badge } from "../ui/badges";
import { Loaded, Section } from "../ui/page";
import { Passage, readable, visible } from "../ui/text";

interface Props {
  runId: string;
  step: Step;
  marks: string[];
}

/** What a retrieval found: its documents, or its result as it is if that lists none. */
export function Documents({ runId, step, marks }: Props) {
  const reply = useApi<StepPrompt>(`/runs/${runId}/steps/${step.id}/prompt`);
  const documents = reply.data?.documents ?? [];
  const isPlain = documents.length === 0 && (reply.data || reply.error);
  return (
    <>
      <Loaded reply={reply}>
        {() =>
          documents.length > 0 && (
            <Section title="Documents">
              {documents.map(({ id, score, content }, at) => (
                <article key={at} class="message role-tool">
                  <div class="line">
                    <h4 class="grow title">{visible(id ?? `#${at + 1}`)}</h4>
                    {score !== null && <Badge>score {Number(score.toPrecision(3))}</Badge>}
                  </div>
                  {content && <Passage text={content} marks={marks} prose />}
                </article>
              ))}
            </Section>
          )
        }
      </Loaded>
      {isPlain && step.result !== null && (
        <Section title="Result">
          <Passage text={readable(step.result, marks)} marks={marks} />
        </Section>
      )}
    </>
  );
}
