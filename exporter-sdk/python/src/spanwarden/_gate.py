"""Asks the gate about a call, and waits while it is held."""

import logging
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
_UNREACHABLE = "This call was not run: the safety gate that must approve it cannot be reached."


@dataclass(frozen=True)
class Verdict:
    # Words for the model, if the tool must not run.
    denial: str | None = None
    # What an operator wants the tool to be called with instead.
    arguments: dict[str, Any] | None = None


def decide(
    state: RunState,
    tool: str,
    arguments: dict[str, Any],
    call_id: str | None,
    cancelled: threading.Event,
) -> Verdict:
    """Blocks until there is a decision. Nudges and operators' messages go to `state.notes`."""
    settings = _settings.current()
    question = {
        "run_id": state.id,
        "agent": state.agent or settings.service,
        "tool": tool,
        "arguments": arguments,
        "call_id": call_id,
        "reasoning": (state.reasoning or None) if settings.content else None,
    }
    question = {key: value for key, value in question.items() if value is not None}
    try:
        answer = _http.request(f"{settings.api}/api/v1/gate", question, headers=settings.headers)
        _keep_messages(state, answer)
        if answer.get("decision") == "hold":
            answer = _await_hold(state, str(answer.get("hold_id")), cancelled)
    except _http.Away as away:
        action = "is denied" if settings.fail_closed else "runs unchecked"
        _log.warning("the gate at %s is away, so %s %s: %s", settings.api, tool, action, away)
        return Verdict(denial=_UNREACHABLE if settings.fail_closed else None)
    except _http.Refused as refusal:
        raise refused(refusal) from None
    return _verdict(state, answer)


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
