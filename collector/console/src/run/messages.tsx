import { useEffect, useState } from "preact/hooks";
import { read } from "../api/client";
import type { ChatMessage, ChatPart } from "../api/schema";
import { plural, short } from "../format";
import { Badge } from "../ui/badges";
import { Fold } from "../ui/fold";
import { Arguments, Passage, readable, visible } from "../ui/text";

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

export function MessagePart({ part, runId }: { part: ChatPart; runId: string }) {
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
        <div class="call">
          <div>
            <span class="muted">calls</span> <code>{visible(part.name)}</code>
          </div>
          {part.arguments != null && <Arguments value={part.arguments} />}
        </div>
      );
    case "result":
      return (
        <div>
          {part.failed && <Badge tone="critical">failed</Badge>}
          <Passage text={readable(part.text)} />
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

export function Messages({ messages, runId }: { messages: ChatMessage[]; runId: string }) {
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
