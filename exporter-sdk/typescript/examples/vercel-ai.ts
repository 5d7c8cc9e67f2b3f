/**
 * Guards every tool of a Vercel AI call. It turns a tool's errors into results for the model, so
 * it needs the run's signal to learn of a stop:
 *
 *     spanwarden.setup({ serviceName: "ops-bot" });
 *     await spanwarden.run({ agent: "ops-bot", task: prompt }, (run) =>
 *       generateText({ model, prompt, tools: guard(tools), abortSignal: run.signal }),
 *     );
 */

import type { ToolSet } from "ai";
import * as spanwarden from "spanwarden";

export function guard(tools: ToolSet): ToolSet {
  const guarded: ToolSet = { ...tools };
  for (const [name, tool] of Object.entries(tools)) {
    const { execute } = tool;
    if (!execute) continue;
    guarded[name] = {
      ...tool,
      execute: (input, options) =>
        spanwarden.tool(name, (args, { signal }) =>
          execute(args, { ...options, abortSignal: signal }),
        )(input, { callId: options.toolCallId, signal: options.abortSignal }),
    };
  }
  return guarded;
}
