"""Trace an AI agent with OpenTelemetry, and let Spanwarden's gate guard its tools."""

from ._errors import (
    GateError,
    RecordedError,
    ReplayDiverged,
    ReplayError,
    RunStopped,
    SpanwardenError,
    ToolTimeout,
)
from ._experience import aexperience, experience
from ._scopes import ModelCall, Run, model_call, reasoning, run, step
from ._setup import flush, setup
from ._tools import acall_tool, call_tool, tool

__all__ = [
    "GateError",
    "ModelCall",
    "RecordedError",
    "ReplayDiverged",
    "ReplayError",
    "Run",
    "RunStopped",
    "SpanwardenError",
    "ToolTimeout",
    "acall_tool",
    "aexperience",
    "call_tool",
    "experience",
    "flush",
    "model_call",
    "reasoning",
    "run",
    "setup",
    "step",
    "tool",
]
