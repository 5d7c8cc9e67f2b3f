/** The example in the real framework, with a scripted model and a fake tool. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { generateText, stepCountIs, tool } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import * as spanwarden from "spanwarden";
import { z } from "zod";
import { guard } from "../examples/vercel-ai.js";
import { ALLOW, answers, DENY, HOLD, requests, spans } from "./scripted-server.js";

const usage = {
  inputTokens: { total: 9, noCache: 9, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 2, text: 2, reasoning: 0 },
};

/** An agent whose model calls `push` and then repeats what it read. */
function agent(isEnabled: boolean) {
  const pushed: string[] = [];
  const push = tool({
    inputSchema: z.object({ branch: z.string() }),
    execute: ({ branch }) => `pushed ${pushed.push(branch) && branch}`,
  });
  const model = new MockLanguageModelV3({
    doGenerate: async ({ prompt, abortSignal }) => {
      // As a provider's `fetch` would.
      abortSignal?.throwIfAborted();
      const read = prompt.find((message) => message.role === "tool")?.content[0];
      const call = { toolCallId: "call_1", toolName: "push", input: '{"branch":"main"}' };
      const text = read?.type === "tool-result" && read.output.type === "text" && read.output.value;
      return {
        content: [read ? { type: "text", text: String(text) } : { type: "tool-call", ...call }],
        finishReason: { unified: read ? "stop" : "tool-calls", raw: undefined },
        usage,
        warnings: [],
      };
    },
  });
  const answer = spanwarden.run("ops", async (run) => {
    const { text } = await generateText({
      model,
      prompt: "Ship it",
      tools: guard({ push }),
      abortSignal: run.signal,
      stopWhen: stepCountIs(3),
      experimental_telemetry: { isEnabled },
    });
    return text;
  });
  return { pushed, answer };
}

for (const traced of [false, true]) {
  test(`the model reads the denial, with its own telemetry ${traced ? "on" : "off"}`, async () => {
    answers.push(HOLD, { ...DENY, messages: ["Use dev."] });
    const { pushed, answer } = agent(traced);
    assert.equal(await answer, "Not on main.\n\nMessage from the operator: Use dev.");
    assert.deepEqual(pushed, []);
    assert.equal(requests[0]?.body.call_id, "call_1");
    const toolSpans = spans().filter((span) => /tool/.test(span.name));
    assert.deepEqual(
      toolSpans.map((span) => span.name),
      [traced ? "ai.toolCall" : "execute_tool push"],
    );
  });
}

test("the tool gets changed arguments", async () => {
  answers.push(HOLD, { ...ALLOW, arguments_changed: true, arguments: { branch: "dev" } });
  assert.equal(await agent(true).answer, "pushed dev");
});

test("a stop ends the run", async () => {
  answers.push({ ...DENY, stop: true });
  const { pushed, answer } = agent(true);
  await assert.rejects(answer, spanwarden.RunStopped);
  assert.deepEqual(pushed, []);
});
