/**
 * An agent whose model is a script and whose tools only say what they were given.
 *
 *     npx tsx scripted-agent.ts '[{"name": "shell", "arguments": {"command": "ls"}}]'
 */

import * as spanwarden from "spanwarden";

interface Call {
  name: string;
  arguments: object;
}

function fake(given: object): string {
  console.log(JSON.stringify({ ran: given }));
  return "ok";
}

async function turn(id: string, call: Call): Promise<void> {
  const messages = [{ role: "user", content: "Ship it" }];
  await spanwarden.modelCall({ model: "gpt-4o", provider: "openai", messages }, (model) =>
    model.reply({
      reasoning: "It is next.",
      toolCalls: [{ id, ...call }],
      inputTokens: 100,
      cachedInputTokens: 40,
      outputTokens: 20,
      reasoningTokens: 5,
    }),
  );
  const tool = spanwarden.tool({ name: call.name, idempotent: true }, fake);
  console.log(JSON.stringify({ read: await tool(call.arguments, { callId: id }) }));
}

const calls: Call[] = JSON.parse(process.argv[2] ?? "");
const agent = process.env.AGENT ?? "scripted";

spanwarden.setup({ serviceName: "scripted" });
try {
  await spanwarden.run({ agent, task: "Ship it", version: "1.2", user: "u7" }, async (run) => {
    for (const [index, call] of calls.entries()) {
      await spanwarden.step("turn", () => turn(`call_${index}`, call));
    }
    run.finish("Done.");
  });
} catch (error) {
  if (!(error instanceof spanwarden.RunStopped)) throw error;
  console.log(JSON.stringify({ stopped: error.message }));
}
