export {
  GateError,
  RecordedError,
  ReplayDiverged,
  ReplayError,
  RunStopped,
  SpanwardenError,
  ToolTimeout,
} from "./errors.js";
export { experience } from "./experience.js";
export type {
  ModelCall,
  ModelCallOptions,
  Reply,
  Run,
  RunOptions,
  StepOptions,
} from "./scopes.js";
export { modelCall, reasoning, run, step } from "./scopes.js";
export type { Options } from "./settings.js";
export { flush, setup, spanProcessor } from "./setup.js";
export type { CallOptions, ToolOptions } from "./tool.js";
export { tool } from "./tool.js";
