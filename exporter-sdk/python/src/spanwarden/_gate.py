"""Asks the gate about a call, waits while it is held, and tells how it went."""

import logging
import os
import platform
import threading
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from . import _http, _settings
from ._errors import GateError
from ._state import RunState

_log = logging.getLogger("spanwarden")

_POLL_SECONDS = 25
_RETRY_SECONDS = 1.0
# Holds survive a restart of the collector, so an outage is waited out for this long.
_OUTAGE_SECONDS = 300.0
_MAX_MESSAGE_CHARS = 1 << 16
# Even escaped, this fits in a request. The gate reads the rest from the span.
_MAX_RESULT_CHARS = 1 << 20
_UNREACHABLE = "This call was not run: the safety gate that must approve it cannot be reached."


@dataclass(frozen=True)
class Verdict:
    # Words for the model, if the tool must not run.
    denial: str | None = None
    # What an operator wants the tool to be called with instead.
    arguments: dict[str, Any] | None = None
    # The gate was away, so there is nobody to tell the result.
    unchecked: bool = False


def _place() -> dict[str, str]:
    """Where the agent runs, for the person who decides a hold."""
    try:
        return {"host": platform.node(), "folder": os.getcwd()}
    except OSError:
        # The agent may have deleted its own folder.
        return {"host": platform.node()}


def _question(
    state: RunState, tool: str, arguments: dict[str, Any], call_id: str | None
) -> dict[str, Any]:
    settings = _settings.current()
    words = {"reasoning": state.reasoning, "user_message": state.user_message[:_MAX_MESSAGE_CHARS]}
    known = {"call_id": call_id, "conversation_id": state.conversation_id, **_place()}
    optional = known | words if settings.content else known
    return {
        "run_id": state.id,
        "agent": state.agent or settings.service,
        "tool": tool,
        "arguments": arguments,
        **{key: value for key, value in optional.items() if value},
    }


def decide(
    state: RunState,
    tool: str,
    arguments: dict[str, Any],
    call_id: str | None,
    span_id: int,
    cancelled: threading.Event,
) -> Verdict:
    """Blocks until there is a decision. Nudges and operators' messages go to `state.notes`."""
    settings = _settings.current()
    question = _question(state, tool, arguments, call_id) | {"span_id": f"{span_id:016x}"}
    try:
        answer = _http.request(f"{settings.api}/api/v1/gate", question, headers=settings.headers)
        _keep_messages(state, answer)
        if answer.get("decision") == "hold":
            answer = _await_hold(state, str(answer.get("hold_id")), cancelled)
    except _http.Away as away:
        action = "is denied" if settings.fail_closed else "runs unchecked"
        _log.warning("the gate at %s is away, so %s %s: %s", settings.api, tool, action, away)
        return Verdict(denial=_UNREACHABLE if settings.fail_closed else None, unchecked=True)
    except _http.Refused as refusal:
        raise refused(refusal) from None
    return _verdict(state, answer)


def report(
    state: RunState,
    tool: str,
    arguments: dict[str, Any],
    call_id: str | None,
    *,
    result: str,
    error: bool,
) -> None:
    """Returns once the gate knows how a call went: its span could lose the race with the next."""
    settings = _settings.current()
    told = _question(state, tool, arguments, call_id) | {"error": error}
    if settings.content:
        told["result"] = result[:_MAX_RESULT_CHARS]
    try:
        _http.request(f"{settings.api}/api/v1/gate/results", told, headers=settings.headers)
    except (_http.Away, _http.Refused) as trouble:
        _log.warning(
            "the gate at %s was not told the result of %s: %s", settings.api, tool, trouble
        )


def refused(refusal: _http.Refused) -> GateError:
    setting = "SPANWARDEN_TOKEN" if refusal.status in (401, 403) else "SPANWARDEN_API"
    advice = f" (check {setting})" if refusal.status in (200, 401, 403, 404) else ""
    return GateError(f"{_settings.current().api} answered {refusal}{advice}")


def _await_hold(state: RunState, hold_id: str, cancelled: threading.Event) -> dict[str, Any]:
    """A held call never fails open: the gate has already said that it needs a person."""
    settings = _settings.current()
    url = f"{settings.api}/api/v1/holds/{quote(hold_id, safe='')}?wait={_POLL_SECONDS}"
    _log.info("waiting for a decision on hold %s", hold_id)
    last_heard = time.monotonic()
    while not cancelled.is_set() and time.monotonic() - last_heard < _OUTAGE_SECONDS:
        try:
            answer = _http.request(url, headers=settings.headers, timeout=_POLL_SECONDS + 10)
        except _http.Away:
            cancelled.wait(_RETRY_SECONDS)
            continue
        last_heard = time.monotonic()
        _keep_messages(state, answer)
        if answer.get("decision") != "hold":
            return answer
    return {"decision": "deny", "hint": _UNREACHABLE}


def _keep_messages(state: RunState, answer: dict[str, Any]) -> None:
    state.notes.extend(f"Message from the operator: {m}" for m in answer.get("messages") or ())


def _verdict(state: RunState, answer: dict[str, Any]) -> Verdict:
    decision, hint = answer.get("decision"), answer.get("hint")
    if answer.get("stop"):
        state.stopped = "\n\n".join([hint or "This run was stopped.", *state.take_notes()])
        return Verdict(denial=state.stopped)
    if decision == "deny":
        return Verdict(denial=hint or "This call was denied and did not run.")
    if decision != "allow":
        raise GateError(f"the gate's decision is unknown to this SDK: {decision!r}")
    if hint:
        state.notes.append(hint)
    if not answer.get("arguments_changed"):
        return Verdict()
    if not isinstance(answer.get("arguments"), dict):
        raise GateError("the operator's changed arguments are not a JSON object")
    return Verdict(arguments=answer["arguments"])
