import type { RunSummary } from "./runs";

export const STATES = ["open", "ignored", "fixed"];
export const CATEGORIES = ["user", "provider", "harness", "model", "unknown"];

export interface MatchRule {
  tool?: string;
  provider?: string;
  error_type?: string;
  status?: number;
  template?: string;
  message?: string;
}

export interface Pattern {
  id: string;
  name: string;
  category: string;
  state: string;
  rules: MatchRule[];
  labelled_by: "collector" | "model" | "person";
  note: string;
  edited_at: string | null;
  returned_at: string | null;
  errors: number;
  runs: number;
  failed_runs: number;
  first_seen: string | null;
  last_seen: string | null;
  agents: string[];
  example: string;
}

export interface ErrorsInHour {
  hour: string;
  errors: number;
  explained: number;
}

export interface Bucket {
  id: string;
  tool: string;
  provider: string;
  error_type: string;
  status: number;
  template: string;
  errors: number;
  last_seen: string;
}

export interface PatternList {
  patterns: Pattern[];
  total: number;
  errors: number;
  explained: number;
  unexplained: Bucket[];
  hours: ErrorsInHour[];
}

export interface PatternDetail extends Pattern {
  examples: {
    trace_id: string;
    step_id: string;
    time: string;
    agent: string;
    source: RunSummary["source"];
    tool: string;
    message: string;
    silent: boolean;
  }[];
  buckets: Bucket[];
  by_version: { agent: string; version: string; errors: number; last_seen: string }[];
  hours: ErrorsInHour[];
}
