"""Runs, steps and model calls, each a span that is a context manager or a decorator."""

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Generic, Literal, TypeVar, cast

from opentelemetry import context, trace
from opentelemetry.trace import Span, SpanKind, StatusCode

from . import _content, _settings, _state
from ._errors import RunStopped

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


class Scope(Generic[T]):
    """Use it with `with` or `async with`, or to decorate a sync or async function."""

    def __init__(self, opener: Callable[[], AbstractContextManager[T]]) -> None:
        self._opener = opener

    def __enter__(self) -> T:
        self._open = self._opener()
        return self._open.__enter__()

    def __exit__(self, *error: Any) -> None:
        self._open.__exit__(*error)

    async def __aenter__(self) -> T:
        return self.__enter__()

    async def __aexit__(self, *error: Any) -> None:
        self.__exit__(*error)

    def __call__(self, function: F) -> F:
        refuse_generator(function)

        def sync(*args: Any, **kwargs: Any) -> Any:
            with self._opener():
                return function(*args, **kwargs)

        async def awaited(*args: Any, **kwargs: Any) -> Any:
            with self._opener():
                return await function(*args, **kwargs)

        wrapper = awaited if inspect.iscoroutinefunction(function) else sync
        return cast(F, functools.wraps(function)(wrapper))


def refuse_generator(function: Callable[..., Any]) -> None:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"cannot wrap the generator {function.__name__}: it runs after it returns")


def content(key: str, value: Any) -> dict[str, str]:
    """The attribute, unless the user has turned the export of content off."""
    return {key: _content.to_text(value)} if _settings.current().content else {}


@contextmanager
def open_span(
    name: str, attributes: Mapping[str, Any], kind: SpanKind = SpanKind.INTERNAL
) -> Iterator[Span]:
    given = {key: value for key, value in attributes.items() if value is not None}
    with _settings.current().tracer.start_as_current_span(
        name, kind=kind, attributes=given, record_exception=False, set_status_on_exception=False
    ) as span:
        try:
            yield span
        except RunStopped:
            raise
        except Exception as error:
            span.record_exception(error)
            span.set_attribute("error.type", type(error).__name__)
            span.set_status(StatusCode.ERROR, str(error))
            raise


class Run:
    """An open run. `id` is its trace id, by which the console and the API know it."""

    def __init__(self, run_id: str, span: Span) -> None:
        self.id = run_id
        self.span = span
        self._outcome = "success"

    def finish(
        self,
        answer: str | None = None,
        outcome: Literal["success", "error", "incomplete"] = "success",
    ) -> None:
        """Records the agent's last word and how it thinks the task went."""
        if outcome not in ("success", "error", "incomplete"):
            # The collector would read any other word as no outcome, and so as a success.
            raise ValueError(f"outcome must be success, error or incomplete, not {outcome!r}")
        self._outcome = outcome
        if answer is not None:
            reply = _content.message("assistant", answer) | {"finish_reason": "stop"}
            self.span.set_attributes(content("gen_ai.output.messages", [reply]))


def run(
    agent: str,
    *,
    task: str | None = None,
    version: str | None = None,
    prompt_version: str | None = None,
    conversation_id: str | None = None,
    user: str | None = None,
    tenant: str | None = None,
) -> Scope[Run]:
    """One task of one agent. Inside another run, it is a sub-agent."""

    @contextmanager
    def opener() -> Iterator[Run]:
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": agent,
            "gen_ai.agent.version": version,
            "gen_ai.conversation.id": conversation_id,
            "spanwarden.prompt.version": prompt_version,
            "user.id": user,
            "tenant.id": tenant,
        }
        if task is not None:
            attributes |= content("gen_ai.input.messages", [_content.message("user", task)])
        with open_span(f"invoke_agent {agent}", attributes) as span:
            state = _state.current()
            state.agent = state.agent or agent
            if context.get_value(_state.KEY) is None and state.agent == agent:
                state.conversation_id = str(conversation_id or state.conversation_id)
                state.user_message = _content.to_text(task or "")
            opened = Run(state.id, span)
            token = context.attach(context.set_value(_state.KEY, state))
            # What stays if the run is cancelled or interrupted.
            outcome = "incomplete"
            try:
                yield opened
                outcome = opened._outcome
            except Exception:
                outcome = "error"
                raise
            finally:
                context.detach(token)
                stopped = state.stopped is not None
                span.set_attribute("spanwarden.outcome", "incomplete" if stopped else outcome)

    return Scope(opener)


def step(
    name: str,
    *,
    phase: Literal["perception", "reasoning", "action", "memory", "reflection"] = "action",
) -> Scope[Span]:
    """A unit of the agent's work. Steps are numbered from 1 within their run."""

    def opener() -> AbstractContextManager[Span]:
        state = _state.current()
        state.raise_if_stopped()
        index = next(state.steps)
        return open_span(name, {"spanwarden.step.index": index, "spanwarden.step.phase": phase})

    return Scope(opener)


def reasoning(text: str) -> None:
    """Records why the agent acts, on the current span and for whoever approves its next calls."""
    _state.current().reasoning = text
    trace.get_current_span().set_attributes(content("spanwarden.reasoning", text))


class ModelCall:
    """An open call to a model."""

    def __init__(self, span: Span, state: _state.RunState) -> None:
        self.span = span
        self._state = state

    def reply(
        self,
        text: str | None = None,
        *,
        reasoning: str | None = None,
        tool_calls: Iterable[Mapping[str, Any]] = (),
        input_tokens: int | None = None,
        cached_input_tokens: int | None = None,
        output_tokens: int | None = None,
        reasoning_tokens: int | None = None,
    ) -> None:
        """Records the answer. Each tool call is `{"id", "name", "arguments"}`.

        Input tokens include the cached ones, and output tokens those of reasoning.
        """
        self._state.reasoning = reasoning or ""
        said = {"reasoning": reasoning, "text": text}
        parts = [{"type": kind, "content": words} for kind, words in said.items() if words]
        calls = [{**call, "type": "tool_call"} for call in tool_calls]
        finish_reason = "tool_call" if calls else "stop"
        reply = {"role": "assistant", "parts": parts + calls, "finish_reason": finish_reason}
        self.span.set_attributes(content("gen_ai.output.messages", [reply]))
        usage = {
            "input_tokens": input_tokens,
            "cache_read.input_tokens": cached_input_tokens,
            "output_tokens": output_tokens,
            "reasoning.output_tokens": reasoning_tokens,
        }
        for key, count in usage.items():
            if count is not None:
                self.span.set_attribute(f"gen_ai.usage.{key}", count)


def model_call(
    model: str, *, provider: str | None = None, messages: Iterable[Any] | None = None
) -> Scope[ModelCall]:
    """A call to a chat model, for clients that no instrumentation covers."""

    @contextmanager
    def opener() -> Iterator[ModelCall]:
        state = _state.current()
        state.raise_if_stopped()
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": model,
            "gen_ai.provider.name": provider,
        }
        if messages is not None:
            sent = [_content.conventional(message) for message in messages]
            attributes |= content("gen_ai.input.messages", sent)
        with open_span(f"chat {model}", attributes, SpanKind.CLIENT) as span:
            yield ModelCall(span, state)

    return Scope(opener)
