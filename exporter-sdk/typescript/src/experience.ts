import { explained, warn } from "./gate.js";
import { Away, request } from "./http.js";
import { settings } from "./settings.js";
import { agentOf, currentRun } from "./state.js";

/** The task travels in a URL, and its start is enough to find similar ones. */
const TASK_CHARS = 1000;

/**
 * A few lines for the prompt: what worked on similar tasks, and what to avoid. Empty if there are
 * none or the collector is away. `agent` defaults to the current run's.
 */
export async function experience(task: string, options: { agent?: string } = {}): Promise<string> {
  const { api, headers } = settings();
  const agent = options.agent ?? agentOf(currentRun());
  const query = new URLSearchParams({ agent, task: task.slice(0, TASK_CHARS) });
  try {
    const url = `${api}/api/v1/experience?${query}`;
    return (await request<{ text?: string }>(url, { headers })).text ?? "";
  } catch (error) {
    if (!(error instanceof Away)) throw explained(error);
    warn(`the collector at ${api} is away, so no experience: ${error.message}`);
    return "";
  }
}
