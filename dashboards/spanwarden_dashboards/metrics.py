"""The metrics that agents send themselves, whether delta or cumulative."""

from grafana_foundation_sdk.builders.dashboard import Dashboard, QueryVariable

from . import colors
from .board import MAX_OPTIONS, board, queried
from .charts import amounts, sampled
from .panels import bars, lines
from .sql import of_selected_runs, ratio, typed
from .tables import Column, listing, prose

KINDS = {
    "counter": "type = 'sum' AND monotonic",
    "gauge": "(type = 'gauge' OR (type = 'sum' AND NOT monotonic))",
    "distribution": "type IN ('histogram', 'exponential_histogram', 'summary')",
}
POINTS = f"FROM spanwarden.metric_points WHERE {of_selected_runs('service', 'service')}"
SERIES = (
    "trimRight(concat(service, ' ', arrayStringConcat(arraySort(arrayMap("
    "(key, text) -> concat(key, '=', text), mapKeys(attributes), mapValues(attributes))), ' ')))"
)
# How far before the range a cumulative series' last point is sought.
SINCE = "$__fromTime - INTERVAL 1 HOUR"


def chosen(kind: str) -> str:
    return f"{POINTS} AND {KINDS[kind]} AND name = {typed(kind)} AND time < $__toTime"


def increases(kind: str, total: str) -> str:
    """FROM and WHERE for points with what each added: `added`, `added_count`, and buckets.

    A delta point adds all that it holds. A cumulative one adds what it holds beyond the one before,
    unless `total` fell, which is a restart. The first in sight counts only if its series began in
    sight too, since it may otherwise hold days of history.

    The buckets leave as `bounds` and `counts`: on pairs, ClickHouse 26.3 plans for ever (code 572).
    """
    return f"""FROM (
  SELECT time, service, attributes,
    row_number() OVER earlier = 1 AS is_first,
    NOT (is_delta OR is_first OR {total} < lagInFrame({total}) OVER earlier) AS continues,
    is_delta OR NOT is_first OR start_time >= {SINCE} AS is_known,
    value - if(continues, lagInFrame(value) OVER earlier, 0) AS added,
    count - if(continues, lagInFrame(count) OVER earlier, 0) AS added_count,
    arrayConcat(
      arrayZip(bucket_bounds, arrayMap(n -> toInt64(n), bucket_counts)),
      if(continues, lagInFrame(arrayZip(bucket_bounds, arrayMap(n -> -toInt64(n), bucket_counts))) OVER earlier, [])
    ) AS added_buckets,
    added_buckets.1 AS bounds, added_buckets.2 AS counts
  {chosen(kind)} AND time >= {SINCE}
  WINDOW earlier AS (PARTITION BY series, start_time ORDER BY time ROWS 1 PRECEDING)
) WHERE is_known AND time >= $__fromTime"""  # noqa: E501


OBSERVED = increases("distribution", "count")

# An up-down counter's deltas are summed from its first stored point. As a constant, this bound lets
# every other metric skip its past.
LEVELS_SINCE = f"""(SELECT if(max(is_delta), toDateTime(0), $__fromTime)
    {chosen("gauge")} AND time >= $__fromTime)"""
# Instances' sums add up.
LEVELS = f"""FROM (
  SELECT $__timeInterval(time) AS at, series, any(type) AS kind, any({SERIES}) AS label,
    if(any(is_delta), sum(sum(value)) OVER (PARTITION BY series ORDER BY at), argMax(value, time)) AS level,
    max(time) AS last
  {chosen("gauge")} AND time >= {LEVELS_SINCE}
  GROUP BY at, series
) WHERE last >= $__fromTime"""  # noqa: E501

PERCENTILES = f"""SELECT Time, concat('p', percent) AS Series,
  ifNotFinite(buckets.1[arrayFirstIndex(n -> 100 * n >= percent * total, arrayCumSum(buckets.2))], NULL) AS Value
FROM (
  SELECT $__timeInterval(time) AS Time,
    sumMap(bounds, counts) AS buckets, arraySum(buckets.2) AS total
  {OBSERVED}
  GROUP BY Time HAVING total > 0
) ARRAY JOIN [50, 95, 99] AS percent
ORDER BY Time"""  # noqa: E501


def picker(kind: str) -> QueryVariable:
    rows = f"{POINTS} AND {KINDS[kind]} AND $__timeFilter(time)"
    return queried(kind, f"SELECT DISTINCT name {rows} ORDER BY name LIMIT {MAX_OPTIONS}")


def build() -> Dashboard:
    catalogue = listing(
        "Metrics",
        "What arrived in the time range. Choose among them with the last three variables. "
        "With a filter set, only the services of the selected runs count.",
        [
            Column("Metric", "name", width=320),
            Column("Type", "type", width=180),
            Column(
                "Temporality",
                "multiIf(type = 'gauge', '', is_delta, 'delta', 'cumulative')",
                width=120,
            ),
            Column("Unit", "unit", width=110),
            Column("Series", "uniq(series)", "short"),
            Column("Points", "count()", "short"),
            prose("Description", "any(description)"),
        ],
        f"{POINTS} AND $__timeFilter(time)\nGROUP BY ALL ORDER BY Metric LIMIT {MAX_OPTIONS}",
    )
    mean = ratio("sum(added)", "sum(added_count)")
    return board(
        "metrics",
        "Agents' metrics",
        "The counters, gauges and histograms that agents send. Values are in each metric's unit.",
        {
            "": [
                bars(
                    "Increase of ${counter}",
                    "What the counter gained in each interval, across restarts.",
                    "short",
                    amounts("time", SERIES, "sum(added)", increases("counter", "value")),
                ),
                lines(
                    "Level of ${gauge}",
                    "The last value in each interval: a gauge's mean over instances, "
                    "or an up-down counter's sum.",
                    "short",
                    sampled("at", "label", "if(any(kind) = 'sum', sum(level), avg(level))", LEVELS),
                ),
                bars(
                    "Observations of ${distribution}",
                    "How many values were recorded in each interval.",
                    "short",
                    amounts("time", SERIES, "sum(added_count)", OBSERVED),
                    span=8,
                ).height(10),
                lines(
                    "Mean of ${distribution}",
                    "The mean of the values recorded in each interval.",
                    "short",
                    sampled("time", SERIES, mean, OBSERVED),
                    span=8,
                ).height(10),
                lines(
                    "Percentiles of ${distribution}",
                    "The upper bound of the bucket that holds each percentile, over all series. "
                    "A gap is a percentile above the last bound.",
                    "short",
                    PERCENTILES,
                    span=8,
                    words=colors.PERCENTILES,
                ).height(10),
                catalogue,
            ]
        },
        [picker(kind) for kind in KINDS],
    )
