/** The base of every error that this package throws. */
export class SpanwardenError extends Error {
  override name = "SpanwardenError";
}

/** The collector refused the request, for a wrong token say. The tool did not run. */
export class GateError extends SpanwardenError {
  override name = "GateError";
}

/** The run must end. Each later step, model call and tool call in it throws this again. */
export class RunStopped extends SpanwardenError {
  override name = "RunStopped";
}

/** A tool outlasted its time-out, or the recording says that it did. */
export class ToolTimeout extends SpanwardenError {
  override name = "ToolTimeout";
}

/** In a replay, the error that the recorded tool call ended with. */
export class RecordedError extends SpanwardenError {
  override name = "RecordedError";
}

/** A replay gave no result for the call. The real tool did not run. */
export class ReplayError extends SpanwardenError {
  override name = "ReplayError";
}

/** The agent made a call that the recording does not have. */
export class ReplayDiverged extends ReplayError {
  override name = "ReplayDiverged";
}
