"""A span is exported when it ends, so its start goes out as a log event."""

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.logs import Logger
from opentelemetry.sdk.trace import Span, SpanProcessor

from . import _state

_AGENT_MARKS = ("gen_ai.operation.name", "openinference.span.kind", "spanwarden.step.index")


class Announcer(SpanProcessor):
    def __init__(self, logger: Logger) -> None:
        self._logger = logger

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        attributes = dict(span.attributes or {})
        if not any(mark in attributes for mark in _AGENT_MARKS):
            return
        if agent := attributes.get("gen_ai.agent.name") or attributes.get("agent.name"):
            state = _state.of_trace(span.context.trace_id)
            state.agent = state.agent or str(agent)
        if conversation := attributes.get("gen_ai.conversation.id") or attributes.get("session.id"):
            state = _state.of_trace(span.context.trace_id)
            state.conversation_id = state.conversation_id or str(conversation)
        if not span.context.trace_flags.sampled:
            return
        attributes["spanwarden.span.name"] = span.name
        if span.parent:
            attributes["spanwarden.span.parent_id"] = trace.format_span_id(span.parent.span_id)
        self._logger.emit(
            event_name="spanwarden.span.start",
            timestamp=span.start_time,
            context=trace.set_span_in_context(span),
            attributes=attributes,
        )
