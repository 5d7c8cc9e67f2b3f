import type { Labels, Severity } from "./schema";
import { useApi } from "./use-api";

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

/** The agents that have runs. */
export function useAgents(): string[] {
  return useApi<Labels>("/overview/labels").data?.agent ?? [];
}
