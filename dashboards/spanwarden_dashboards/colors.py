"""Colours with a meaning: of a figure by its size, and of each fixed word wherever it is shown."""

Colors = tuple[tuple[float | None, str], ...]
Words = dict[str, str]

PLAIN: Colors = ((None, "text"),)
HIGH_IS_GOOD: Colors = ((None, "red"), (0.8, "orange"), (0.95, "green"))
LOW_IS_GOOD: Colors = ((None, "green"), (0.05, "orange"), (0.2, "red"))
NONE_IS_GOOD: Colors = ((None, "green"), (1, "red"))
NONE_IS_BETTER: Colors = ((None, "green"), (1, "orange"))
RISK: Colors = ((None, "text"), (30, "yellow"), (60, "orange"), (90, "red"))
HEALTH: Colors = ((None, "red"), (0.8, "green"))

GREY = "#8e8e98"
OUTCOMES = {"success": "green", "error": "red", "incomplete": "orange", "running": "blue"}
STATUSES = {"ok": "text", "error": "red"}
SEVERITIES = {"info": "blue", "warning": "yellow", "high": "orange", "critical": "red"}
RISK_LEVELS = {
    "not assessed": GREY,
    "low": "green",
    "medium": "yellow",
    "high": "orange",
    "critical": "red",
}
FINDING_KINDS = {
    "risk": "red",
    "hijack": "dark-purple",
    "injection": "super-light-purple",
    "secret": "super-light-red",
    "loop": "orange",
    "silent_failure": "yellow",
    "budget": "green",
    "outlier": "super-light-blue",
    "anomaly": "blue",
}
LOG_LEVELS = {
    "unknown": GREY,
    "trace": "super-light-blue",
    "debug": "blue",
    "info": "green",
    "warning": "yellow",
    "error": "red",
    "critical": "purple",
}
DECISIONS = {"allow": "green", "hold": "orange", "deny": "red"}
ALERT_STATES = {"pending": "yellow", "firing": "red", "resolved": "green"}
PERCENTILES = {"p50": "green", "p95": "yellow", "p99": "orange"}
