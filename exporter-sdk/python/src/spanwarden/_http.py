"""JSON over HTTP, telling a server that is away from one that refuses."""

import json
import os
from collections.abc import Mapping
from typing import Any

import urllib3

from ._content import to_text

# The API hangs up on a larger body, which could pass for being away, and fail open.
_MAX_BODY_BYTES = 8 << 20

_pool = urllib3.PoolManager(maxsize=16)
if hasattr(os, "register_at_fork"):
    # A child that shared its parent's connection could read the parent's verdict.
    os.register_at_fork(after_in_child=_pool.clear)


class Away(Exception):
    """No connection, no answer in time, or a 5xx status."""


class Refused(Exception):
    """Any other answer than a JSON object with status 200."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"HTTP {status}: {message}")
        self.status = status
        self.message = message


def request(
    url: str, body: Any = None, *, headers: Mapping[str, str], timeout: float = 10
) -> dict[str, Any]:
    """Posts `body`, or gets `url` if there is none."""
    data = None if body is None else to_text(body).encode()
    if data and len(data) > _MAX_BODY_BYTES:
        raise Refused(413, "the call is larger than 8 MiB")
    try:
        response = _pool.request(
            "GET" if body is None else "POST",
            url,
            body=data,
            headers={"content-type": "application/json", **headers},
            timeout=timeout,
            retries=False,
            redirect=False,
        )
    except urllib3.exceptions.LocationValueError:
        raise
    except urllib3.exceptions.HTTPError as error:
        raise Away(str(error)) from error
    try:
        answer = json.loads(response.data)
    except ValueError:
        answer = None
    if response.status == 200 and isinstance(answer, dict):
        return answer
    message = answer.get("error") if isinstance(answer, dict) else None
    refusal = Refused(response.status, message or "not an answer of Spanwarden's API")
    raise Away(str(refusal)) if response.status >= 500 else refusal
