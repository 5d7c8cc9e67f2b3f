// Written by `spanwarden connect opencode`, and removed by `spanwarden connect opencode --undo`.
// It tells `spanwarden hook` of each prompt, model call and tool call, and obeys its replies.

import { execFile } from "node:child_process";

const [program, ...words] = ["COMMAND"];
const failsClosed = words[words.indexOf("--fail") + 1] === "closed";
const STOPPED = "An operator has stopped this run.";

function runHook(event, signal) {
  return new Promise((resolve, reject) => {
    const child = execFile(program, words, { signal, maxBuffer: 64 << 20 }, (error, output) =>
      error ? reject(error) : resolve(output),
    );
    // The hook stops reading input that is too long, and its reply says so.
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify(event));
  }).then((output) => JSON.parse(output || "{}"));
}

function conventionalPart(part) {
  if (part.type !== "tool") return { type: part.type, content: part.text };
  return { type: "tool_call", id: part.callID, name: part.tool, arguments: part.state.input };
}

function failure({ name, data }) {
  const status = name === "MessageAbortedError" ? "aborted" : "error";
  return { status, error: data?.message ?? name };
}

function modelCall(info, parts) {
  const { input, output, reasoning, cache } = info.tokens;
  // A message is completed only once its tools have run.
  const toolStarts = parts.map((part) => part.state?.time?.start).filter(Boolean);
  return {
    provider: info.providerID,
    model: info.modelID,
    start: info.time.created,
    end: Math.min(info.time.completed, ...toolStarts),
    input_tokens: input + cache.read + cache.write,
    cache_read_tokens: cache.read,
    cache_write_tokens: cache.write,
    output_tokens: output + reasoning,
    reasoning_tokens: reasoning,
    parts: parts.map(conventionalPart),
    error: info.error && failure(info.error).error,
  };
}

function toolResult({ status, error, output, metadata }) {
  if (status === "error") return { error };
  if (metadata?.exit) return { error: `Exit code ${metadata.exit}\n${output}` };
  // The gate compares later edits with a file's own text, which has no line numbers.
  return { tool_response: metadata?.display?.type === "file" ? metadata.display.text : output };
}

export const Spanwarden = async ({ client, directory }) => {
  const parents = new Map(); // A sub-agent's session, and the one that started it.
  const turns = new Map(); // By the user's session: its answer so far, and how to end its waits.
  const replies = new Map(); // The parts of each model reply that is not complete.
  const running = new Map(); // The arguments of each call that was allowed.
  let told = Promise.resolve();

  const rootOf = (id) => (parents.has(id) ? rootOf(parents.get(id)) : id);
  const eventOf = (name, session, fields) => ({
    hook_event_name: name,
    session_id: rootOf(session),
    agent_id: parents.has(session) ? session : undefined,
    cwd: directory,
    ...fields,
  });
  const warn = (message) => {
    if (message) client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {});
  };
  const tell = (name, session, fields) => {
    const event = eventOf(name, session, fields);
    told = told
      .then(() => runHook(event))
      .then(
        (reply) => warn(reply.systemMessage),
        (error) => warn(`Spanwarden's hook failed: ${error.message}`),
      );
    return told;
  };

  function onMessage(info) {
    if (info.role !== "assistant") return;
    if (!info.time.completed) return replies.set(info.id, replies.get(info.id) ?? new Map());
    if (!replies.has(info.id)) return;
    const parts = [...replies.get(info.id).values()];
    replies.delete(info.id);
    const call = modelCall(info, parts);
    if (call.error?.includes(STOPPED)) return;
    tell("ModelCall", info.sessionID, call);
    const turn = turns.get(info.sessionID);
    if (!turn) return;
    const texts = parts.filter((part) => part.type === "text").map((part) => part.text);
    turn.end = info.error ? failure(info.error) : { last_assistant_message: texts.join("\n") };
  }

  function onPart(part) {
    if (["text", "reasoning", "tool"].includes(part.type)) {
      replies.get(part.messageID)?.set(part.id, part);
    }
    const hasEnded = ["completed", "error"].includes(part.state?.status);
    if (!hasEnded || !running.has(part.callID)) return;
    const call = { tool_name: part.tool, tool_use_id: part.callID };
    const tool_input = running.get(part.callID);
    running.delete(part.callID);
    tell("PostToolUse", part.sessionID, { ...call, tool_input, ...toolResult(part.state) });
  }

  function onError({ sessionID, error }) {
    const turn = turns.get(sessionID);
    if (turn && error) turn.end = failure(error);
  }

  function onIdle(session) {
    const turn = turns.get(session);
    if (!turn) return;
    turns.delete(session);
    turn.waits.abort();
    tell("Stop", session, turn.end);
  }

  return {
    "chat.message": async ({ sessionID }, { message, parts }) => {
      if (parents.has(sessionID)) return;
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      // What is typed while the agent works joins the turn that goes on.
      const turn = turns.get(sessionID) ?? {
        id: message.id,
        waits: new AbortController(),
        end: { status: "aborted" },
      };
      turns.set(sessionID, turn);
      const prompt = typed.map((part) => part.text).join("\n");
      await tell("UserPromptSubmit", sessionID, { prompt_id: turn.id, prompt });
    },

    // A stop takes hold at the next model call. An abort would lose the last one's tokens.
    "chat.params": async ({ sessionID }) => {
      if (turns.get(rootOf(sessionID))?.isStopped) throw new Error(STOPPED);
    },

    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      await told;
      const call = { tool_name: tool, tool_use_id: callID, tool_input: args };
      const turn = turns.get(rootOf(sessionID));
      const signal = turn?.waits.signal;
      const reply = await runHook(eventOf("PreToolUse", sessionID, call), signal).catch((error) => {
        const why = `Spanwarden did not check this call: ${error.message}`;
        if (failsClosed || signal?.aborted) throw new Error(why);
        return { systemMessage: why };
      });
      warn(reply.systemMessage);
      if (turn && reply.continue === false) turn.isStopped = true;
      if (reply.decision === "deny") throw new Error(reply.reason);
      const changed = reply.hookSpecificOutput?.tool_input;
      if (changed) {
        // opencode goes on with this very object.
        for (const key of Object.keys(args)) delete args[key];
        Object.assign(args, changed);
      }
      running.set(callID, args);
    },

    event: async ({ event: { type, properties } }) => {
      const { info, part, sessionID } = properties;
      const isSession = type === "session.created" || type === "session.updated";
      if (isSession && info.parentID) parents.set(info.id, info.parentID);
      if (type === "message.updated") onMessage(info);
      if (type === "message.part.updated") onPart(part);
      if (type === "session.error") onError(properties);
      if (type === "session.idle") onIdle(sessionID);
    },

    dispose: async () => {
      for (const session of [...turns.keys()]) onIdle(session);
      await told;
    },
  };
};
