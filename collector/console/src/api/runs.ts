/** What the console reads of runs. `/api/v1/openapi.json` describes each field. */

import type { Decision } from "./control";
import { useApi } from "./use-api";

export type Outcome = "running" | "success" | "error" | "incomplete";
export type Severity = "info" | "warning" | "high" | "critical";
export type StepKind =
  "llm" | "tool" | "embedding" | "retrieval" | "memory" | "reflection" | "agent" | "step";
export type Verdict = "acknowledged" | "false" | "open";

export const OUTCOMES = ["running", "success", "error", "incomplete"];
export const FLAGS = [
  "risk",
  "loop",
  "silent_failure",
  "secret",
  "injection",
  "hijack",
  "budget",
  "outlier",
  "anomaly",
];
export const SEVERITIES: Severity[] = ["info", "warning", "high", "critical"];
export const HEALTHY = 0.8;

export interface Usage {
  input_tokens: number;
  cached_input_tokens: number;
  output_tokens: number;
  reasoning_tokens: number;
  cost_usd: number | null;
}

export interface RunSummary extends Usage {
  trace_id: string;
  agent: string;
  service: string;
  version: string;
  prompt_version: string;
  model: string;
  environment: string;
  user: string;
  tenant: string;
  conversation_id: string;
  source: "live" | "import" | "demo";
  title: string;
  start_time: string;
  end_time: string;
  duration_ms: number;
  outcome: Outcome;
  step_count: number;
  llm_calls: number;
  tool_calls: number;
  tool_errors: number;
  risk: number | null;
  cost_partial: boolean;
  unassessed_steps: number;
  health: number;
  flags: string[];
}

export interface RunPage {
  runs: RunSummary[];
  next_cursor: string | null;
  matches?: Record<string, string>;
  columns?: Record<string, Record<string, string>>;
}

export interface Step extends Usage {
  id: string;
  span_id: string;
  parent_id: string | null;
  kind: StepKind;
  phase: string;
  name: string;
  agent: string | null;
  start_time: string;
  end_time: string;
  running: boolean;
  call_id: string | null;
  arguments: unknown;
  changed_arguments: unknown;
  result: string | null;
  reasoning: string | null;
  user_messages: string[];
  denied: boolean;
  cost_reported: boolean;
  error: boolean;
  error_type: string | null;
  error_message: string | null;
  provider: string | null;
  finish_reason: string | null;
  tool_kind: string | null;
  risk: number | null;
  quality: {
    reasonable: boolean | null;
    correct: boolean | null;
    necessary: boolean | null;
    reason: string;
  };
}

export interface Waste {
  steps: number;
  tokens: number;
  cost_usd: number | null;
  duration_ms: number;
}

export interface Finding {
  id: string;
  kind: string;
  rule: string;
  severity: Severity;
  risk: number | null;
  steps: string[];
  earlier_steps: { trace_id: string; step_id: string }[];
  evidence: string;
  message: string;
  hint: string;
  waste: Waste | null;
}

export interface Review {
  finding_id: string;
  verdict: Verdict;
  note: string;
  by: string;
  time: string;
}

export interface Evaluation {
  name: string;
  score: number | null;
  label: string | null;
  explanation: string | null;
  failed: boolean;
  labelled_by: "program" | "person" | "model";
  by: string | null;
  step_id: string | null;
}

export interface Run extends RunSummary {
  host: string | null;
  folder: string | null;
  task: string | null;
  system_prompt: string | null;
  answer: string | null;
  error_message: string | null;
  steps: Step[];
  findings: Finding[];
  reviews: Review[];
  decisions: Decision[];
  health_parts: { name: string; score: number; reason: string }[];
  waste: Waste;
  touched: { files: string[]; hosts: string[]; tables: string[]; recipients: string[] };
  evaluations: Evaluation[];
  notices: { code: string; message: string }[];
}

export interface Labels {
  agent: string[];
  version: string[];
  prompt_version: string[];
  model: string[];
  environment: string[];
}

/** The agents that have runs. */
export function useAgents(): string[] {
  return useApi<Labels>("/overview/labels").data?.agent ?? [];
}
