import type { ChatPart, Step, StepPrompt } from "../api/schema";
import { useApi } from "../api/use-api";
import { plural } from "../format";
import { href } from "../router";
import { Fold } from "../ui/fold";
import { Loaded, Section } from "../ui/page";
import { Arguments, Passage, visible } from "../ui/text";
import { MessagePart, Messages } from "./messages";

interface Props {
  runId: string;
  step: Step;
}

/** The step's panel has its words and reasoning above. These are its calls, and whatever else. */
function RestOfReply({ prompt, step, runId }: Props & { prompt: StepPrompt }) {
  const isShown = (part: ChatPart) =>
    (part.type === "text" || part.type === "reasoning") &&
    [step.result, step.reasoning].some((shown) => shown?.includes(part.text.trim()));
  const rest = prompt.reply.flatMap((message) => message.parts).filter((part) => !isShown(part));
  if (rest.length === 0) return null;
  return (
    <Section title={step.result ? "Also in the reply" : "Reply"}>
      {rest.map((part, index) => (
        <MessagePart key={index} part={part} runId={runId} />
      ))}
    </Section>
  );
}

function Tools({ tools }: Pick<StepPrompt, "tools">) {
  return (
    <Fold title={`${plural(tools.length, "tool")} offered`}>
      {tools.map(({ name, description, parameters }) => (
        <Fold
          key={name}
          title={
            <>
              <code>{visible(name)}</code>{" "}
              <span class="gist">{visible(description?.slice(0, 200) ?? "")}</span>
            </>
          }
        >
          {description && <Passage text={description} prose />}
          {parameters != null && <Passage text={JSON.stringify(parameters, null, 2)} />}
        </Fold>
      ))}
    </Fold>
  );
}

function Given({ prompt, runId }: { prompt: StepPrompt; runId: string }) {
  const { messages, tools, settings, previous_run, previous_step } = prompt;
  const firstSaid = messages.findIndex((it) => it.role !== "system");
  const system = firstSaid < 0 ? messages : messages.slice(0, firstSaid);
  const history = messages.slice(system.length);
  const known = history.filter((it) => !it.new);
  const fresh = history.filter((it) => it.new);
  const isChanged = previous_step !== null && system.some((it) => it.new);
  const previous = previous_step && (
    <a href={href(`/runs/${previous_run}`, { step: previous_step })}>
      {previous_run === runId ? "Previous call" : "Previous call, a turn earlier"}
    </a>
  );
  const hasFolds = system.length + tools.length + known.length + Object.keys(settings).length > 0;
  return (
    <>
      {hasFolds && (
        <Section title="Prompt">
          <div class="folds">
            {system.length > 0 && (
              <Fold title={`System prompt${isChanged ? ", changed since the previous call" : ""}`}>
                <Messages messages={system} runId={runId} />
              </Fold>
            )}
            {tools.length > 0 && <Tools tools={tools} />}
            {Object.keys(settings).length > 0 && (
              <Fold title="Settings">
                <Arguments value={settings} />
              </Fold>
            )}
            {known.length > 0 && (
              <Fold title={`${plural(known.length, "message")} that the previous call had too`}>
                <Messages messages={known} runId={runId} />
              </Fold>
            )}
          </div>
        </Section>
      )}
      <Section
        title={previous && messages.length ? "New since the previous call" : "Messages"}
        aside={previous}
      >
        <Messages messages={fresh} runId={runId} />
        {fresh.length === 0 && (
          <p class="faint">
            {messages.length ? "Nothing." : "Not exported by the agent, or past their retention."}
          </p>
        )}
      </Section>
    </>
  );
}

/** What a model call was given, and what it asked for. */
export function Prompt({ runId, step }: Props) {
  const reply = useApi<StepPrompt>(`/runs/${runId}/steps/${step.id}/prompt`);
  return (
    <Loaded reply={reply}>
      {(prompt) => (
        <>
          <RestOfReply prompt={prompt} step={step} runId={runId} />
          <Given prompt={prompt} runId={runId} />
        </>
      )}
    </Loaded>
  );
}
