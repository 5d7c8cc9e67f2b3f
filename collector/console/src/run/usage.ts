import type { Step } from "../api/schema";
import { count } from "../format";

type Tokens = Pick<Step, "input_tokens" | "cached_input_tokens" | "output_tokens">;

export interface Usage extends Tokens {
  cost_usd: number | null;
  /** Some of the tokens have no price. */
  cost_partial: boolean;
}

export function usageOf(steps: Step[]): Usage {
  const sum = (part: (step: Step) => number) => steps.reduce((all, it) => all + part(it), 0);
  const isPriced = steps.some((it) => it.cost_usd !== null);
  const lacksPrice = (it: Step) => it.cost_usd === null && it.input_tokens + it.output_tokens > 0;
  return {
    input_tokens: sum((it) => it.input_tokens),
    cached_input_tokens: sum((it) => it.cached_input_tokens),
    output_tokens: sum((it) => it.output_tokens),
    cost_usd: isPriced ? sum((it) => it.cost_usd ?? 0) : null,
    cost_partial: isPriced && steps.some(lacksPrice),
  };
}

export function tokenCounts(usage: Tokens): string {
  const cached = usage.cached_input_tokens ? ` (${count(usage.cached_input_tokens)} cached)` : "";
  return `${count(usage.input_tokens)} in${cached}, ${count(usage.output_tokens)} out`;
}
