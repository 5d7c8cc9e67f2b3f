"""Wraps tools so that each call is traced, asks the gate, and keeps to its time-out."""

import asyncio
import functools
import inspect
from collections.abc import Awaitable, Callable, Collection, Coroutine, Mapping
from concurrent.futures import wait
from typing import Any, ParamSpec, Protocol, TypeVar, overload

from ._call import Tool, begin
from ._errors import ToolTimeout
from ._scopes import refuse_generator
from ._threads import spawn

P = ParamSpec("P")
R = TypeVar("R")
Arguments = dict[str, Any]


def call_tool(
    name: str,
    arguments: Mapping[str, Any],
    function: Callable[[Arguments], R],
    *,
    call_id: str | None = None,
    timeout: float | None = None,
    idempotent: bool | None = None,
) -> R | str:
    """Guards one call, as `tool` does, where tools are dispatched by name.

    `function` gets the arguments to use, which an operator may have changed.
    """
    return _call(Tool(name, timeout, idempotent), arguments, function, call_id)


async def acall_tool(
    name: str,
    arguments: Mapping[str, Any],
    function: Callable[[Arguments], Awaitable[R]],
    *,
    call_id: str | None = None,
    timeout: float | None = None,
    idempotent: bool | None = None,
) -> R | str:
    """`call_tool` for asyncio."""
    return await _acall(Tool(name, timeout, idempotent), arguments, function, call_id)


def _call(
    tool: Tool,
    arguments: Mapping[str, Any],
    function: Callable[[Arguments], R],
    call_id: str | None = None,
) -> R | str:
    with begin(tool, arguments, call_id) as call:
        if call.admit():
            try:
                call.result = _in_time(tool, lambda: function(call.arguments))
            except Exception as error:
                call.report(error)
                raise
            call.report()
        reply: R | str = call.reply()
        return reply


async def _acall(
    tool: Tool,
    arguments: Mapping[str, Any],
    function: Callable[[Arguments], Awaitable[R]],
    call_id: str | None = None,
) -> R | str:
    with begin(tool, arguments, call_id) as call:
        if await asyncio.wrap_future(spawn(call.admit)):
            try:
                call.result = await _ain_time(tool, function(call.arguments))
            except Exception as error:
                await asyncio.wrap_future(spawn(functools.partial(call.report, error)))
                raise
            await asyncio.wrap_future(spawn(call.report))
        reply: R | str = call.reply()
        return reply


def _in_time(tool: Tool, work: Callable[[], R]) -> R:
    if tool.timeout is None:
        return work()
    running = spawn(work)
    if not wait([running], tool.timeout).done:
        raise _timed_out(tool)
    return running.result()


async def _ain_time(tool: Tool, work: Awaitable[R]) -> R:
    try:
        async with asyncio.timeout(tool.timeout) as limit:
            return await work
    except TimeoutError:
        if limit.expired():
            raise _timed_out(tool) from None
        raise


def _timed_out(tool: Tool) -> ToolTimeout:
    return ToolTimeout(f"{tool.name} timed out after {tool.timeout:g} s")


class _Decorator(Protocol):
    @overload
    def __call__(
        self, function: Callable[P, Coroutine[Any, Any, R]], /
    ) -> Callable[P, Coroutine[Any, Any, R | str]]: ...
    @overload
    def __call__(self, function: Callable[P, R], /) -> Callable[P, R | str]: ...


@overload
def tool(
    function: Callable[P, Coroutine[Any, Any, R]], /
) -> Callable[P, Coroutine[Any, Any, R | str]]: ...
@overload
def tool(function: Callable[P, R], /) -> Callable[P, R | str]: ...
@overload
def tool(
    *,
    name: str | None = None,
    timeout: float | None = None,
    idempotent: bool | None = None,
    omit: Collection[str] = (),
) -> _Decorator: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    timeout: float | None = None,
    idempotent: bool | None = None,
    omit: Collection[str] = (),
) -> Any:
    """Makes a sync or async function a guarded tool.

    It returns text for the model when the call is denied, and its result followed by text when
    there is a nudge or an operator's message. `timeout` is in seconds and starts after any hold.
    `omit` names parameters that do not come from the model, such as a framework's context.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        refuse_generator(function)
        signature = inspect.signature(function)
        returns = signature.return_annotation
        returns_text = None if returns in (signature.empty, Any, "Any") else returns in (str, "str")
        spec = Tool(name or function.__name__, timeout, idempotent, returns_text)
        hidden = {"self", "cls", *([omit] if isinstance(omit, str) else omit)}

        def split(args: Any, kwargs: Any) -> tuple[Arguments, Callable[[Arguments], Any]]:
            given = _by_name(signature, args, kwargs)
            kept = {key: value for key, value in given.items() if key in hidden}
            shown = {key: value for key, value in given.items() if key not in hidden}
            return shown, lambda chosen: _invoke(function, signature, chosen | kept)

        def sync(*args: Any, **kwargs: Any) -> Any:
            return _call(spec, *split(args, kwargs))

        async def awaited(*args: Any, **kwargs: Any) -> Any:
            return await _acall(spec, *split(args, kwargs))

        return functools.wraps(function)(awaited if inspect.iscoroutinefunction(function) else sync)

    return decorate if function is None else decorate(function)


def _by_name(signature: inspect.Signature, args: Any, kwargs: Any) -> Arguments:
    named: Arguments = {}
    for key, value in signature.bind(*args, **kwargs).arguments.items():
        is_rest = signature.parameters[key].kind is inspect.Parameter.VAR_KEYWORD
        named |= value if is_rest else {key: value}
    return named


def _invoke(function: Callable[..., R], signature: inspect.Signature, named: Arguments) -> R:
    """The inverse of `_by_name`: positional-only parameters and `*args` cannot go by keyword."""
    args: list[Any] = []
    for key, parameter in signature.parameters.items():
        if key not in named or parameter.kind >= parameter.KEYWORD_ONLY:
            break
        value = named.pop(key)
        args += value if parameter.kind is parameter.VAR_POSITIONAL else [value]
    return function(*args, **named)
