"""Turns an agent's values into the text and messages of the GenAI conventions."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if isinstance(value, Mapping):
        return dict(value)
    return str(value)


def to_json(value: Any) -> str:
    try:
        return json.dumps(value, default=_plain, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError):
        # A cycle, a NaN or a tuple as a key must not fail the agent that we only watch.
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            return json.dumps({k: v if isinstance(v, str) else repr(v) for k, v in value.items()})
        return json.dumps(repr(value))


def to_text(value: Any) -> str:
    text = value if isinstance(value, str) else to_json(value)
    # Lone surrogates, as in undecodable file names, would make protobuf drop the attribute.
    return text.encode(errors="replace").decode()


def message(role: str, text: str) -> dict[str, Any]:
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def conventional(given: Any) -> Any:
    """Gives `{"role", "content"}` its parts. The collector reads other shapes as they are."""
    plain = isinstance(given, Mapping) and given.keys() == {"role", "content"}
    if plain and isinstance(given["content"], str):
        return message(given["role"], given["content"])
    return given
