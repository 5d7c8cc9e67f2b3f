import { useEffect, useState } from "preact/hooks";
import { read } from "../api/client";
import type { ChatMessage, ChatPart, Step, StepPrompt } from "../api/schema";
import { useApi } from "../api/use-api";
import { plural, short } from "../format";
import { Badge } from "../ui/badges";
import { Fold } from "../ui/fold";
import { Facts, Loaded, Section } from "../ui/page";
import { Arguments, Passage, visible } from "../ui/text";

/** So that a long history opens at once, earlier messages are drawn on request. */
const SHOWN_MESSAGES = 20;

/** As an image if the browser can draw it. The bytes are never given a type that could run. */
function Media({ id, load, size }: { id: string; load: () => Promise<Blob>; size: number }) {
  const [state, setState] = useState<{ url?: string; drawn?: boolean; problem?: string }>({});
  useEffect(() => {
    const loading = Promise.resolve()
      .then(load)
      .then((blob) => URL.createObjectURL(new Blob([blob], { type: "application/octet-stream" })));
    loading.then(
      (url) => setState({ url, drawn: true }),
      (error) => setState({ problem: error instanceof Error ? error.message : String(error) }),
    );
    return () => void loading.then(URL.revokeObjectURL, () => {});
  }, [id]);
  if (!state.url) return <p class="faint">{state.problem ?? "Loading…"}</p>;
  return state.drawn ? (
    <img
      class="attachment"
      alt="Given to the model"
      src={state.url}
      onError={() => setState({ ...state, drawn: false })}
    />
  ) : (
    <a href={state.url} download="attachment">
      A file of {short(size)} bytes
    </a>
  );
}

function MessagePart({ part, runId }: { part: ChatPart; runId: string }) {
  switch (part.type) {
    case "text":
      return <Passage text={part.text} prose />;
    case "reasoning":
      return (
        <Fold title="Thinking">
          <Passage text={part.text} prose />
        </Fold>
      );
    case "call":
      return (
        <div>
          <span class="muted">calls</span> <code>{visible(part.name)}</code>
          {part.arguments != null && <Arguments value={part.arguments} />}
        </div>
      );
    case "result":
      return (
        <div>
          {part.failed && <Badge tone="critical">failed</Badge>}
          <Passage text={part.text} />
        </div>
      );
    case "media": {
      const load = async () => (await read(`/runs/${runId}/media/${part.hash}`)).blob();
      return <Media id={part.hash} size={part.bytes} load={load} />;
    }
    case "image": {
      const load = async () =>
        new Blob([Uint8Array.from(atob(part.base64), (it) => it.charCodeAt(0))]);
      return <Media id={part.base64} size={part.base64.length * 0.75} load={load} />;
    }
    case "link":
      return <Passage text={`An image at ${part.url}`} />;
  }
}

function Messages({ messages, runId }: { messages: ChatMessage[]; runId: string }) {
  const [shown, setShown] = useState(SHOWN_MESSAGES);
  const first = Math.max(0, messages.length - shown);
  return (
    <>
      {first > 0 && (
        <button type="button" onClick={() => setShown(shown * 4)}>
          Show more of the {plural(first, "earlier message")}
        </button>
      )}
      {messages.slice(first).map(({ role, parts }, at) => (
        <article key={first + at} class={`message role-${role}`} aria-label={role}>
          <h4>{role}</h4>
          {parts.map((part, index) => (
            <MessagePart key={index} part={part} runId={runId} />
          ))}
        </article>
      ))}
    </>
  );
}

function Given({ prompt, runId }: { prompt: StepPrompt; runId: string }) {
  const { messages, tools, settings, previous_step } = prompt;
  const known = messages.filter((it) => !it.new && it.role !== "system");
  const system = messages.filter((it) => it.role === "system");
  const fresh = messages.filter((it) => it.new && it.role !== "system");
  const changed = previous_step !== null && system.some((it) => it.new);
  return (
    <>
      {system.length > 0 && (
        <Fold title={changed ? "System prompt, changed since the previous call" : "System prompt"}>
          <Messages messages={system} runId={runId} />
        </Fold>
      )}
      {tools.length > 0 && (
        <Fold title={`${plural(tools.length, "tool")} offered`}>
          {tools.map(({ name, description, parameters }) => (
            <Fold key={name} title={visible(name)}>
              {description && <Passage text={description} prose />}
              {parameters != null && <Passage text={JSON.stringify(parameters, null, 2)} />}
            </Fold>
          ))}
        </Fold>
      )}
      {Object.keys(settings).length > 0 && (
        <Fold title="Settings">
          <Facts
            rows={Object.fromEntries(
              Object.entries(settings).map(([name, value]) => [name, JSON.stringify(value)]),
            )}
          />
        </Fold>
      )}
      {known.length > 0 && (
        <Fold title={`${plural(known.length, "message")} that the previous call had too`}>
          <Messages messages={known} runId={runId} />
        </Fold>
      )}
      <Section
        title={previous_step && messages.length ? "New since the previous call" : "Messages"}
      >
        <Messages messages={fresh} runId={runId} />
        {fresh.length === 0 && (
          <p class="faint">
            {messages.length ? "Nothing." : "Not exported by the agent, or past their retention."}
          </p>
        )}
      </Section>
      {prompt.reply.length > 0 && (
        <Section title="The whole reply">
          <Messages messages={prompt.reply} runId={runId} />
        </Section>
      )}
    </>
  );
}

function Documents({ documents }: { documents: StepPrompt["documents"] }) {
  if (documents.length === 0) return null;
  return (
    <Section title="Documents">
      {documents.map(({ id, score, content }, at) => (
        <article key={at} class="message">
          <div class="line">
            <h4 class="grow title">{visible(id ?? `#${at + 1}`)}</h4>
            {score !== null && <Badge>score {Number(score.toPrecision(3))}</Badge>}
          </div>
          <Passage text={content} prose />
        </article>
      ))}
    </Section>
  );
}

/** What a model call was given, or what a retrieval found. */
export function Prompt({ runId, step }: { runId: string; step: Step }) {
  const reply = useApi<StepPrompt>(`/runs/${runId}/steps/${step.id}/prompt`);
  return (
    <Loaded reply={reply}>
      {(prompt) =>
        step.kind === "llm" ? (
          <Given prompt={prompt} runId={runId} />
        ) : (
          <Documents documents={prompt.documents} />
        )
      }
    </Loaded>
  );
}
