"""Fills a store with a month of copies of the runs that it holds, without sending them."""

import time
from collections.abc import Callable, Container
from concurrent.futures import ThreadPoolExecutor

DAY = 86_400
NANOS = 10**9

NEW_ID = "lower(hex(sipHash128(it.trace_id, copy))) AS trace_id"
STARTED = "it.start_time - toIntervalSecond(earlier) AS start_time"
JUDGED = f"toUInt64(toUInt32(moment)) * {NANOS} AS revision"
# What a copy has in place of the original's, beside its id and its arrival.
CHANGES = {
    "span_rows": [STARTED],
    "content_rows": [],
    "run_rows": [
        STARTED,
        JUDGED,
        "if(it.conversation_id = '', '', concat(it.conversation_id, '-', copy)) AS conversation_id",
    ],
    "turn_rows": [
        JUDGED,
        "lower(hex(sipHash128(it.conversation, copy))) AS conversation",
        f"toUInt64(it.start_time - earlier * {NANOS}) AS start_time",
        f"toUInt64(it.end_time - earlier * {NANOS}) AS end_time",
    ],
}
# Compressing these is most of what a row costs to insert.
WITHOUT_TEXTS = {
    "span_rows": ["mapFilter((key, value) -> false, it.attributes) AS attributes", "'' AS rest"],
    "content_rows": ["'' AS text"],
    "run_rows": [],
    "turn_rows": ["'' AS memory"],
}
# So that a day is one part, as it would be once merged.
SETTINGS = (
    "SETTINGS min_insert_block_size_rows = 4000000, min_insert_block_size_bytes = 2000000000, "
    "optimize_on_insert = 0, max_threads = 1"
)


def copied(table: str, more: list[str]) -> str:
    """The columns of a copy, given `copy`, the `moment` of its arrival and how much `earlier`."""
    changes = [NEW_ID, "moment AS arrived", *CHANGES[table], *more]
    return f"SELECT it.* REPLACE ({', '.join(changes)})"


def fill(
    sql: Callable[[str], str],
    copies_a_day: int,
    days: int = 30,
    with_texts: Container[int] | None = None,
) -> None:
    """`sql` runs a statement as the writer. Each copy gets new ids and a time of its own.

    `with_texts` are the days, counted back from today, whose rows keep their texts; all do without
    it. No collector learns of the copies before it is started again.
    """
    now = int(time.time())

    def make_a_day(table: str) -> None:
        sql(
            f"CREATE TABLE one_day.{table} ENGINE = Memory AS WITH number AS copy, "
            f"toDateTime({now - now % DAY} + cityHash64(it.trace_id, copy) % {DAY}) AS moment, "
            f"{now} - toInt64(toUInt32(moment)) AS earlier {copied(table, [])} "
            f"FROM numbers({copies_a_day}) AS copies CROSS JOIN spanwarden.{table} AS it"
        )

    def insert(day: int, table: str) -> None:
        blanks = [] if with_texts is None or day in with_texts else WITHOUT_TEXTS[table]
        sql(
            f"INSERT INTO spanwarden.{table} WITH {day} AS copy, {day * DAY} AS earlier, "
            f"it.arrived - earlier AS moment {copied(table, blanks)} "
            f"FROM one_day.{table} AS it "
            f"WHERE moment BETWEEN {now - days * DAY} AND {now} {SETTINGS}"
        )

    sql("CREATE DATABASE one_day")
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(make_a_day, CHANGES))
        inserts = [pool.submit(insert, day, table) for day in range(days + 1) for table in CHANGES]
        for it in inserts:
            it.result()
    sql("DROP DATABASE one_day SYNC")
