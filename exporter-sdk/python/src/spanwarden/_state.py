"""What the calls of one run share, whether `run` or a framework opened it."""

import functools
import itertools
import uuid
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from opentelemetry import context, trace

from ._errors import RunStopped

KEY = context.create_key("spanwarden-run")


@dataclass
class RunState:
    id: str
    agent: str = ""
    conversation_id: str = ""
    # The outermost run's task. That of a sub-agent is a model's words, not the user's.
    user_message: str = ""
    reasoning: str = ""
    stopped: str | None = None
    steps: Iterator[int] = field(default_factory=lambda: itertools.count(1))
    # The gate says each thing once, so words for the model wait here if their call raised.
    notes: deque[str] = field(default_factory=lambda: deque(maxlen=100))

    def raise_if_stopped(self) -> None:
        if self.stopped is not None:
            raise RunStopped(self.stopped)

    def take_notes(self) -> list[str]:
        taken = []
        try:
            while True:
                taken.append(self.notes.popleft())
        except IndexError:
            return taken


@functools.lru_cache(maxsize=4096)
def of_trace(trace_id: int) -> RunState:
    return RunState(trace.format_trace_id(trace_id))


def current() -> RunState:
    state = context.get_value(KEY)
    if isinstance(state, RunState):
        return state
    trace_id = trace.get_current_span().get_span_context().trace_id
    # With tracing off there is no trace id, and the gate still needs to tell runs apart.
    return of_trace(trace_id) if trace_id else RunState(uuid.uuid4().hex)
