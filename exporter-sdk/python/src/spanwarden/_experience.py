import asyncio
import logging
from urllib.parse import urlencode

from . import _gate, _http, _settings, _state
from ._threads import spawn

_log = logging.getLogger("spanwarden")

# The task travels in a URL, and its start is enough to find similar ones.
_TASK_CHARS = 1000


def experience(task: str, *, agent: str | None = None) -> str:
    """A few lines for the prompt: what worked on similar tasks, and what to avoid.

    Empty if there are none or the collector is away. `agent` defaults to the current run's.
    """
    settings = _settings.current()
    agent = agent or _state.current().agent or settings.service
    query = urlencode({"agent": agent, "task": task[:_TASK_CHARS]}, errors="replace")
    try:
        answer = _http.request(
            f"{settings.api}/api/v1/experience?{query}", headers=settings.headers
        )
    except _http.Away as away:
        _log.warning("the collector at %s is away, so no experience: %s", settings.api, away)
        return ""
    except _http.Refused as refusal:
        raise _gate.refused(refusal) from None
    return str(answer.get("text") or "")


async def aexperience(task: str, *, agent: str | None = None) -> str:
    """`experience` for asyncio."""
    return await asyncio.wrap_future(spawn(lambda: experience(task, agent=agent)))
