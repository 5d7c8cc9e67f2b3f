"""Queries that cut the time range into intervals, for charts and for the trend of a tile."""

import re

MAX_SERIES = 20
SLOTS = 48
TREND_SLOTS = 12
# A rate's point joins this many slots: the fewest with which most points have enough rows.
JOINS = [1, 2, 4, 8, 16]
ENOUGH_RUNS, ENOUGH_STEPS = 20, 100

SECONDS = "greatest($__toTime - $__fromTime, 1)"
START_MS = "toInt64($__fromTime) * 1000"
AGGREGATE = re.compile(r"\b((?:count|sum|avg|quantileExact)(?:If)?)(\([\d.]+\))?\(")


def slot_of(time: str, slots: int) -> str:
    """From 0. Slots divide the time range evenly, so that none at its ends is only partly read."""
    return f"intDiv((toDateTime({time}) - $__fromTime + 1) * {slots} - 1, {SECONDS})"


def point(first_slot: str, slots: str) -> str:
    """Time, Series and Window. A link hands Grafana the interval as that middle and length in ms.

    The plugin cuts a range down to whole seconds, so 5 ms more keep a rounding out of the second
    before. Lines are sorted and coloured by their first label, which is therefore Series.
    """
    middle = f"intDiv((2 * {first_slot} + {slots}) * {SECONDS} * 500, {SLOTS}) + 5"
    length = f"intDiv({slots} * {SECONDS} * 1000, {SLOTS})"
    time = f"fromUnixTimestamp64Milli({START_MS} + {middle})"
    return f"{time} AS Time, Series,\n  toString({length}) AS Window"


def amounts(time: str, series: str, value: str, rows: str) -> str:
    """Bars for the commonest values of `series`. Empty slots are sent, to set a bar's width."""
    return f"""SELECT {point("slot", "1")},
  amounts[indexOf(slots, slot)].1 AS Value
FROM (
  SELECT Series, groupArray(at) AS slots, groupArray(tuple(amount::Nullable(Float64))) AS amounts
  FROM (
SELECT {slot_of(time, SLOTS)} AS at, {series} AS Series, {value} AS amount, count() AS size
{rows}
GROUP BY at, Series)
  GROUP BY Series ORDER BY sum(size) DESC, Series LIMIT {MAX_SERIES}
) ARRAY JOIN range({SLOTS}) AS slot
ORDER BY Time"""


def in_two_steps(value: str) -> tuple[list[str], str]:
    """The states of an expression's aggregates, and the expression over `state0`, `state1`..."""
    states: list[str] = []
    merged = ""
    while call := AGGREGATE.search(value):
        function, level = call[1], call[2] or ""
        end, depth = call.end(), 1
        while depth:
            depth += {"(": 1, ")": -1}.get(value[end], 0)
            end += 1
        merged += f"{value[: call.start()]}{function}Merge{level}(state{len(states)})"
        states.append(f"{function}State{level}({value[call.end() : end]}")
        value = value[end:]
    return states, merged + value


def rates(time: str, series: str, value: str, rows: str, enough: int) -> str:
    """Lines of a share, mean or percentile. A quiet series gets fewer, longer intervals."""
    states, merged = in_two_steps(value)
    numbers = range(len(states))
    sizes = "arrayReduce('sumMap', [arrayMap(slot -> intDiv(slot, n), slots)], [sizes]).2"
    suffice = f"arrayReduce('quantileExactLow(0.25)', {sizes}) >= {enough}"
    return f"""SELECT {point("intDiv(slot, joined) * joined", "joined")},
  {merged} AS Value
FROM (
  SELECT Series, groupArray(at) AS slots, groupArray(size) AS sizes,
    {", ".join(f"groupArray(part{it}) AS states{it}" for it in numbers)},
    arrayFirst(n -> n = {JOINS[-1]} OR {suffice}, {JOINS}) AS joined
  FROM (
SELECT {slot_of(time, SLOTS)} AS at, {series} AS Series, count() AS size,
  {", ".join(f"{states[it]} AS part{it}" for it in numbers)}
{rows}
GROUP BY at, Series)
  GROUP BY Series ORDER BY sum(size) DESC, Series LIMIT {MAX_SERIES}
) ARRAY JOIN slots AS slot, {", ".join(f"states{it} AS state{it}" for it in numbers)}
GROUP BY Time, Window, Series
ORDER BY Time"""


def with_trend(time: str, name: str, value: str, rows: str, *, adds_up: bool) -> str:
    """A tile shows the first row, which is of the whole range, and draws all of them.

    The drawing has no axis, so amounts are scaled up to the whole. It would flatten them otherwise.
    """
    figure = "figures[indexOf(slots, slot)].1"
    if adds_up:
        figure = f"if(slot = 0, {figure}, ifNull({figure}, 0) * {TREND_SLOTS})"
    offset = f"if(slot = 0, -1, intDiv((slot - 1) * {SECONDS} * 1000, {TREND_SLOTS - 1}))"
    return f"""SELECT fromUnixTimestamp64Milli({START_MS} + {offset}) AS Time,
  {figure} AS "{name}"
FROM (
  SELECT groupArray(at) AS slots, groupArray(tuple(figure)) AS figures
  FROM (
SELECT {slot_of(time, TREND_SLOTS)} + 1 AS at, {value} AS figure
{rows}
GROUP BY at WITH ROLLUP)
) ARRAY JOIN range({TREND_SLOTS + 1}) AS slot
ORDER BY Time"""


def sampled(time: str, series: str, value: str, rows: str) -> str:
    """For what is measured at regular times, in Grafana's own intervals."""
    return f"""SELECT Time, Series, Value FROM (
SELECT $__timeInterval({time}) AS Time, {series} AS Series, {value} AS Value,
  sum(count()) OVER (PARTITION BY Series) AS weight
{rows}
GROUP BY Time, Series)
QUALIFY dense_rank() OVER (ORDER BY weight DESC, Series) <= {MAX_SERIES}
ORDER BY Time"""
