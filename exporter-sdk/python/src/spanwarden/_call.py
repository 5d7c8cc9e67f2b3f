"""The life of one guarded call, shared by the sync and async wrappers."""

import json
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from opentelemetry import trace

from . import _content, _gate, _replay, _settings, _state
from ._scopes import content, open_span


@dataclass(frozen=True)
class Tool:
    name: str
    timeout: float | None
    idempotent: bool | None
    returns_text: bool | None = None


@dataclass
class Call:
    tool: Tool
    arguments: dict[str, Any]
    call_id: str | None
    span: trace.Span
    state: _state.RunState
    result: Any = None
    cancelled: threading.Event = field(default_factory=threading.Event)
    # The arguments that the gate let through, if it awaits their result.
    allowed: dict[str, Any] | None = None

    def admit(self) -> bool:
        """Blocks until it is known whether the tool may run. If not, `result` stands in for it."""
        self._raise_if_stopped()
        name, sent = self.tool.name, json.loads(_content.to_json(self.arguments))
        if url := _settings.variable("SPANWARDEN_REPLAY"):
            self.result = _replay.recorded(url, name, sent, self.tool.returns_text)
            return False
        span_id = self.span.get_span_context().span_id
        verdict = _gate.decide(self.state, name, sent, self.call_id, span_id, self.cancelled)
        if verdict.denial is not None:
            self._deny(verdict.denial)
        # A parallel call may have been told to stop while this one waited.
        self._raise_if_stopped()
        if verdict.arguments is not None:
            self.span.set_attributes(
                content("spanwarden.tool.changed_arguments", verdict.arguments)
            )
            # Values that the operator left alone keep their Python types.
            self.arguments = {
                key: self.arguments[key] if key in sent and sent[key] == value else value
                for key, value in verdict.arguments.items()
            }
        if verdict.denial is None and not verdict.unchecked:
            self.allowed = sent if verdict.arguments is None else verdict.arguments
        return verdict.denial is None

    def report(self, error: Exception | None = None) -> None:
        """Blocks until the gate knows the result, or the error that the tool raised."""
        if self.allowed is not None:
            said = _content.to_text(self.result if error is None else str(error))
            failed = error is not None
            _gate.report(
                self.state, self.tool.name, self.allowed, self.call_id, result=said, error=failed
            )

    def _deny(self, denial: str) -> None:
        self.result = denial
        self.span.set_attribute("spanwarden.tool.denied", True)
        self.span.set_attributes(content("gen_ai.tool.call.result", denial))

    def _raise_if_stopped(self) -> None:
        if self.state.stopped is not None:
            self._deny(self.state.stopped)
            self.state.raise_if_stopped()

    def reply(self) -> Any:
        """What the model is to read. The span keeps the bare result, so that loops still show."""
        self.span.set_attributes(content("gen_ai.tool.call.result", self.result))
        notes = self.state.take_notes()
        return "\n\n".join([_content.to_text(self.result), *notes]) if notes else self.result


@contextmanager
def begin(tool: Tool, arguments: Mapping[str, Any], call_id: str | None) -> Iterator[Call]:
    if isinstance(arguments, str):
        raise TypeError(
            f"the arguments of {tool.name} must be a dict: parse the model's JSON first"
        )
    outer = trace.get_current_span()
    known = getattr(outer, "attributes", None) or {}
    reasoning = _state.current().reasoning
    ours: dict[str, Any] = {
        "spanwarden.tool.guarded": True,
        **({} if tool.idempotent is None else {"spanwarden.tool.idempotent": tool.idempotent}),
        **(content("spanwarden.reasoning", reasoning) if reasoning else {}),
    }
    # A framework's span for this very call is reused, or the call would count twice.
    adopt = (
        known.get("gen_ai.operation.name") == "execute_tool"
        and known.get("gen_ai.tool.name") == tool.name
        and "spanwarden.tool.guarded" not in known
    )
    if adopt:
        call_id = call_id or known.get("gen_ai.tool.call.id")
        outer.set_attributes(ours)
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": tool.name,
        "gen_ai.tool.call.id": call_id,
        **content("gen_ai.tool.call.arguments", dict(arguments)),
        **ours,
    }
    scope = nullcontext(outer) if adopt else open_span(f"execute_tool {tool.name}", attributes)
    with scope as span:
        call = Call(tool, dict(arguments), call_id, span, _state.current())
        try:
            yield call
        finally:
            call.cancelled.set()
