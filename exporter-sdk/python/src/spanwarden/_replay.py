"""Serves a tool's result from `spanwarden replay`, in place of the tool."""

import json
from typing import Any

from . import _http
from ._errors import RecordedError, ReplayDiverged, ReplayError, ToolTimeout


def recorded(url: str, tool: str, arguments: dict[str, Any], returns_text: bool | None) -> Any:
    """`returns_text` is what the tool's annotation says, if it has one."""
    call = {"tool": tool, "arguments": arguments}
    try:
        answer = _http.request(f"{url.rstrip('/')}/tool", call, headers={}, timeout=60)
    except (_http.Away, _http.Refused, ValueError) as error:
        if isinstance(error, _http.Refused) and error.status == 409:
            raise ReplayDiverged(error.message) from None
        raise ReplayError(f"the replay at {url} gave no result for {tool}: {error}") from error
    if answer.get("timeout"):
        raise ToolTimeout(answer.get("error") or f"{tool} timed out")
    if answer.get("error") is not None:
        raise RecordedError(answer["error"])
    if "result" not in answer:
        raise ReplayError(f"the replay at {url} gave no result for {tool}")

    result, is_json = answer["result"], answer.get("json")
    if result is None or returns_text:
        return result
    if is_json is None:
        is_json = returns_text is False or result.startswith(("{", "["))
    try:
        return json.loads(result) if is_json else result
    except ValueError:
        return result
