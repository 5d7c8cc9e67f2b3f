"""The collectors' own health, from the samples that they write every 15 seconds."""

from grafana_foundation_sdk.builders import timeseries
from grafana_foundation_sdk.builders.dashboard import Dashboard

from . import colors, links
from .board import as_html, bare_board, marks, several
from .charts import sampled
from .panels import lines
from .sql import one_of, ratio
from .tables import Column, listing, prose

OURS = f"FROM spanwarden.collector_samples WHERE {one_of('collector', 'collector')}"
SAMPLES = f"{OURS} AND $__timeFilter(time)"


def level(title: str, description: str, unit: str, value: str) -> timeseries.Panel:
    sql = sampled("time", "collector", value, SAMPLES)
    panel = lines(title, description, unit, sql, span=8)
    return panel.max(1) if unit == "percentunit" else panel


def rate(title: str, description: str, total: str) -> timeseries.Panel:
    rows = f"""FROM (
  SELECT time, collector, {total} - lagInFrame({total}) OVER earlier AS added,
    time - lagInFrame(time, 1, started) OVER earlier AS seconds
  {OURS} AND time BETWEEN $__fromTime - 60 AND $__toTime
  WINDOW earlier AS (PARTITION BY collector, started ORDER BY time ROWS 1 PRECEDING)
) WHERE time >= $__fromTime"""
    sql = sampled("time", "collector", ratio("sum(added)", "sum(seconds)"), rows)
    return lines(title, description, "cps", sql, span=8).axis_soft_max(1)


def latest(column: str) -> str:
    return f"argMax({column}, time)"


def build() -> Dashboard:
    collectors = listing(
        "Collectors",
        "Each collector's latest sample. One that has been silent for a minute is down or cannot "
        "reach ClickHouse. `spanwarden doctor` says what was refused and why.",
        [
            Column(
                "Collector", "collector", link=links.console("Open the console", "/"), width=420
            ),
            Column("Version", latest("version"), width=100),
            Column(
                "Silent for",
                "toFloat64($__toTime - max(time))",
                "s",
                colors=((None, "green"), (60, "red")),
            ),
            Column("Up for", f"toFloat64({latest('time - started')})", "s"),
            Column("Accepted", latest("accepted"), "short"),
            Column("Refused", latest("refused"), "short", colors=colors.NONE_IS_GOOD),
            Column("Set aside", latest("set_aside_batches"), "short", colors=colors.NONE_IS_GOOD),
            Column("Lag", latest("lag_seconds"), "s", colors=((None, "green"), (10, "red"))),
            prose("Problems", latest("problems")),
        ],
        f"{SAMPLES}\nGROUP BY collector ORDER BY max(time) DESC LIMIT 200",
        height=6,
    )
    starts = f"SELECT DISTINCT started AS time, {as_html('collector')} AS text, 'start' AS tags"
    return bare_board(
        "collector",
        "Collector health",
        "What the collectors take in, how far behind they are, and what they hold.",
        {
            "": [collectors],
            "Intake": [
                rate("Accepted", "Spans, log records and metrics acknowledged.", "accepted"),
                rate("Refused", "Requests refused, and spans rejected for their ids.", "refused"),
                rate("Duplicates", "Spans and log records dropped as repeats.", "duplicates"),
            ],
            "Storage": [
                level(
                    "Ingest lag",
                    "The age of the oldest request that is not yet in ClickHouse.",
                    "s",
                    "max(lag_seconds)",
                ),
                level(
                    "Journal used",
                    "At 100% of `limits.journal_size`, exporters are told to retry.",
                    "percentunit",
                    "max(journal_bytes / journal_limit_bytes)",
                ),
                level(
                    "ClickHouse reachable",
                    "The share of samples at which ClickHouse answered. The last hour of an outage "
                    "is written when it ends.",
                    "percentunit",
                    "avg(clickhouse_up)",
                ),
            ],
            "Memory": [
                level("Open runs", "Traces held in memory.", "short", "max(open_runs)"),
                level(
                    "Memory of open runs",
                    "Bounded by `limits.open_runs_memory`.",
                    "bytes",
                    "max(open_runs_bytes)",
                ),
                level(
                    "Resident memory",
                    "Of the collector's process, without the embedded engine.",
                    "bytes",
                    "max(memory_bytes)",
                ),
            ],
        },
        [several("collector", "FROM spanwarden.collector_samples WHERE $__timeFilter(time)")],
    ).annotation(
        marks(
            "Starts",
            "blue",
            f"{starts}\nFROM (SELECT started, collector {SAMPLES})\nWHERE $__timeFilter(started)",
        )
    )
