class SpanwardenError(Exception):
    """The base of every error that this package raises."""


class GateError(SpanwardenError):
    """The collector refused the request, for a wrong token say. The tool did not run."""


class RunStopped(SpanwardenError):
    """The run must end. Each later step, model call and tool call in it raises this again."""


class ToolTimeout(SpanwardenError, TimeoutError):
    """A tool outlasted its time-out, or the recording says that it did."""


class RecordedError(SpanwardenError):
    """In a replay, the error that the recorded tool call ended with."""


class ReplayError(SpanwardenError):
    """A replay gave no result for the call. The real tool did not run."""


class ReplayDiverged(ReplayError):
    """The agent made a call that the recording does not have."""
