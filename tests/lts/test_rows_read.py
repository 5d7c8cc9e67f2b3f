"""What everyday work reads of a store that holds a month.

Budgets are in days' worth of a table's rows. A query that reads the whole month takes 30 or more.
"""

import json
import random
import re
import time
import urllib.request
from contextlib import ExitStack

import pytest
from metered_proxy import MeteredProxy

from collector_process import Collector, eventually
from filled_store import DAY, fill
from known_runs import attributes, export, span_id

ORIGINALS = 60
RUNS_A_DAY = 1200
SPANS_A_RUN = 3
SPANS_A_DAY = RUNS_A_DAY * SPANS_A_RUN
# Background work reads too, now and then, so the least of a few tries counts.
TRIES = 4
PADDING = "and so on " * 40


def span(trace, index, start, values):
    return {
        "traceId": trace,
        "spanId": span_id(index),
        "parentSpanId": span_id(1) if index > 1 else "",
        "name": "step",
        "startTimeUnixNano": str(int(start * 1e9)),
        "endTimeUnixNano": str(int(start * 1e9) + 10**6),
        "attributes": attributes(values),
    }


def tool_call(trace, index, start, result="done", note="nothing"):
    values = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "lookup"}
    return span(trace, index, start, values | {"gen_ai.tool.call.result": result, "note": note})


def run(start=None, conversation=None, **texts):
    trace, start = random.randbytes(16).hex(), start or time.time() - 5
    root = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "clerk"}
    root["gen_ai.conversation.id"] = conversation or trace
    return [
        tool_call(trace, 2, start, PADDING + trace),
        tool_call(trace, 3, start, **texts),
        span(trace, 1, start, root),
    ]


def send(collector, spans):
    export(collector, "traces", {"service.name": "office"}, spans)
    collector.flush()
    return spans[0]["traceId"]


class Month:
    def __init__(self, stack, folder):
        host = Collector(folder / "host", {"clickhouse": {"search_index": False}})
        stack.enter_context(host)
        access = json.loads((host.data_dir / "engine/access.json").read_text())
        self.url = f"http://127.0.0.1:{access['http_port']}"
        self.login = ("writer", access["writer_password"])
        self.proxy = MeteredProxy(self.url)
        stack.callback(self.proxy.stop)
        user, password = self.login
        login = {"user": user, "password": password}
        login |= {f"reader_{key}": value for key, value in login.items()}
        self.config = {"clickhouse": {"url": self.proxy.url, **login}}
        self.collector = stack.enter_context(Collector(folder / "collector", self.config))
        send(self.collector, [it for _ in range(ORIGINALS) for it in run()])
        self.collector.stop()
        # So that the copies are indexed for search as they are made, which costs less.
        for table in ("content_rows", "span_rows"):
            mark = f"ALTER TABLE spanwarden.{table} UPDATE indexed = true WHERE true"
            self.sql(f"{mark} SETTINGS mutations_sync = 1")
        fill(self.sql, RUNS_A_DAY // ORIGINALS)
        self.collector.start()
        self.collector.flush()

    def sql(self, statement):
        headers = dict(zip(("X-ClickHouse-User", "X-ClickHouse-Key"), self.login, strict=True))
        request = urllib.request.Request(self.url, statement.encode(), headers)
        with urllib.request.urlopen(request) as reply:
            return reply.read().decode().strip()

    def get(self, path, **query):
        return self.collector.get(f"/api/v1/{path}", **query)

    def ids(self, **query):
        return [it["trace_id"] for it in self.get("runs", **query)["runs"]]

    def started(self, ago):
        return self.get("runs", until=ago, limit=1)["runs"][0]

    def backdate(self, trace, days):
        """Makes what is stored of a trace arrive earlier, whatever its own times say."""
        for table in ("span_rows", "content_rows", "run_rows"):
            rows = f"spanwarden.{table} WHERE trace_id = '{trace}'"
            earlier = f"* REPLACE (arrived - {days * DAY} AS arrived)"
            self.sql(f"INSERT INTO spanwarden.{table} SELECT {earlier} FROM {rows}")
            recent = f"trace_id = '{trace}' AND arrived > now() - {DAY // 2}"
            self.sql(
                f"ALTER TABLE spanwarden.{table} DELETE WHERE {recent} SETTINGS mutations_sync = 1"
            )

    def assert_reads_at_most(self, rows, work):
        for _ in range(TRIES):
            before = len(self.proxy.reads)
            assert work()
            # Error patterns are looked for after every flush.
            reads = [it for it in self.proxy.reads[before:] if "FROM errors" not in it.request]
            if (total := sum(it.rows for it in reads)) <= rows:
                return
        worst = max(reads, key=lambda it: it.rows)
        pytest.fail(f"read {total} rows, not {rows}; {worst.rows} in {worst.request[-1500:]}")


@pytest.fixture(scope="module")
def month(tmp_path_factory):
    with ExitStack() as stack:
        yield Month(stack, tmp_path_factory.mktemp("month"))


def test_the_meter_sees_a_read_of_the_whole_month(month):
    before = len(month.proxy.reads)
    assert month.ids(sort="duration", limit=1)
    assert max(it.rows for it in month.proxy.reads[before:]) >= 29 * RUNS_A_DAY


@pytest.mark.parametrize(
    ("path", "query", "days"),
    [
        ("runs", {"limit": 20}, 5),
        ("runs", {"limit": 20, "until": "20d"}, 5),
        ("runs", {"limit": 20, "tool": "lookup"}, 10),
        ("runs", {"since": "1h", "sort": "duration"}, 5),
        ("overview", {}, 8),
        ("overview/attention", {"since": "24h"}, 10),
        ("overview/labels", {"since": "24h"}, 6),
    ],
)
def test_a_list_reads_the_days_of_its_period(month, path, query, days):
    month.assert_reads_at_most(days * RUNS_A_DAY, lambda: month.get(path, **query))


def test_a_server_is_asked_to_show_the_collector_its_own_writes(month):
    """ClickHouse Cloud's replicas do that only with this setting."""
    month.get("runs")
    lists = [it.request for it in month.proxy.reads if "FROM runs" in it.request]
    assert lists and all("select_sequential_consistency=1" in it for it in lists)


def test_conversations_read_the_days_of_the_latest(month):
    month.assert_reads_at_most(25 * RUNS_A_DAY, lambda: month.get("conversations")["more"])


@pytest.mark.parametrize("ago", ["1h", "20d"])
def test_one_run_and_its_conversation_read_its_own_day(month, ago):
    found = month.started(ago)
    trace, conversation = found["trace_id"], found["conversation_id"]

    def whole():
        return PADDING in json.dumps(month.get(f"runs/{trace}"))

    month.assert_reads_at_most(6 * SPANS_A_DAY, whole)
    month.assert_reads_at_most(
        5 * RUNS_A_DAY, lambda: month.ids(conversation=conversation) == [trace]
    )
    month.assert_reads_at_most(5 * RUNS_A_DAY, lambda: month.ids(id=trace[:8]) == [trace])


def test_an_alert_reads_its_window(month):
    def evaluate():
        asked = {"rule": "LowSuccessRate", "since": "1s"}
        return month.collector.post("/api/v1/alerts/backtest", asked)["rules"][0]["error"] is None

    month.assert_reads_at_most(5 * RUNS_A_DAY, evaluate)


def test_grafana_reads_the_days_of_its_range(month):
    query = """SELECT SpanAttributes['spanwarden.run.outcome'] AS outcome FROM otel_traces
        WHERE Timestamp > now() - INTERVAL 1 HOUR AND ParentSpanId = ''"""

    def ask():
        return {it["outcome"] for it in month.collector.sql(query)} == {"success"}

    month.assert_reads_at_most(6 * SPANS_A_DAY, ask)


def test_new_runs_are_told_from_stored_ones_without_reading_any(month):
    def burst():
        return send(month.collector, [it for _ in range(30) for it in run()])

    month.assert_reads_at_most(RUNS_A_DAY // 2, burst)


def test_a_late_span_finds_its_run_after_a_restart_and_on_another_collector(month, tmp_path):
    def steps(trace):
        return month.get(f"runs/{trace}")["step_count"]

    old = month.started("20d")["trace_id"]
    before = steps(old)
    send(month.collector, [tool_call(old, 4, time.time() - 20 * DAY)])
    assert steps(old) == before + 1

    begun = len(month.proxy.reads)
    with Collector(tmp_path, month.config) as other:

        def has_filter():
            return sum(
                "param_since=0" in it.request and "written_rows" in it.request
                for it in month.proxy.reads[begun:]
            )

        eventually(has_filter, "the other collector to read the stored ids", 60)
        spans = run()
        trace = send(month.collector, spans)
        send(other, [tool_call(trace, 4, time.time())])
        assert steps(trace) == before + 1
        send(month.collector, [*spans, tool_call(trace, 5, time.time())])
        assert steps(trace) == before + 2


def test_bounds_hold_whatever_a_clock_says_and_however_late_a_revision_comes(month):
    # It arrived ten days before its own clock says that it began.
    ahead = send(month.collector, run(start=time.time() - 1))
    month.backdate(ahead, 10)
    assert ahead in month.ids(since="10m", limit=1000)
    assert PADDING in json.dumps(month.get(f"runs/{ahead}"))

    # Its first revision lies ten days before the one that moved its start out of the period.
    began = time.time() - 10 * DAY
    moved = send(month.collector, run(start=began))
    month.backdate(moved, 10)
    around = {"since": f"{10 * DAY + 600}s", "until": f"{10 * DAY - 600}s", "limit": 1000}
    assert moved in month.ids(**around)
    send(month.collector, [tool_call(moved, 4, began - 3 * DAY)])
    assert moved not in month.ids(**around)


def test_pages_miss_no_run_where_the_days_read_change(month):
    listed, cursor = [], ""
    for _ in range(4):
        page = month.get("runs", limit=700, until="3d", cursor=cursor)
        listed += [it["trace_id"] for it in page["runs"]]
        cursor = page["next_cursor"]
    start = month.get(f"runs/{listed[0]}")["start_time"]
    newest = f"""SELECT trace_id FROM spanwarden.runs
        WHERE start_time <= parseDateTime64BestEffort('{start}', 9)
        ORDER BY start_time DESC, trace_id DESC LIMIT 2800"""
    assert listed == month.sql(newest).split()


def test_search_skips_the_texts_of_indexed_days(month):
    texts = {"result": PADDING + "Invoice 48213-QX", "note": "for Kangaroo_Ltd"}
    old = send(month.collector, run(start=time.time() - 5 * DAY, **texts))
    month.backdate(old, 5)
    needles = ["invoice 48213", "KANGAROO_ltd"]
    assert [month.ids(q=it) for it in needles] == [[old]] * 2

    month.collector.stop()
    month.collector.start()
    left = "SELECT count() FROM spanwarden.{} WHERE NOT indexed AND arrived < yesterday()"
    for table in ("content_rows", "span_rows"):
        eventually(lambda table=table: month.sql(left.format(table)) == "0", "the index")
    new = send(month.collector, run(**texts))
    for needle in needles:
        # Runs' own rows are all read, twice. Their spans and texts would be four times as many.
        def found(needle=needle):
            return month.ids(q=needle, sort="oldest") == [old, new]

        month.assert_reads_at_most(90 * RUNS_A_DAY, found)


def test_baselines_and_normals_read_only_what_was_judged_since(month):
    for name in ("AS earliest\n        FROM judged", "AS habit_kind"):

        def later(it, name=name):
            return name in it.request and re.search("judged=[1-9]", it.request)

        first = eventually(lambda later=later: next(filter(later, month.proxy.reads), None), name)
        assert first.rows <= 5 * RUNS_A_DAY


def test_a_start_takes_up_the_normals_where_they_were(month):
    learned = month.get("normals")
    assert "lookup" in json.dumps(learned)
    month.collector.stop()
    before = len(month.proxy.reads)
    month.collector.start()
    month.collector.flush()
    reads = [it.rows for it in month.proxy.reads[before:] if "AS habit_kind" in it.request]
    assert 0 < max(reads) <= 5 * RUNS_A_DAY
    assert "lookup" in json.dumps(month.get("normals"))


def test_a_start_without_retention_keeps_what_was_set(month, tmp_path):
    def seconds(table):
        definition = month.sql(f"SHOW CREATE spanwarden.{table}")
        return int(re.search(r"TTL arrived \+ toIntervalSecond\((\d+)", definition)[1])

    for retention in ({"content": "400days"}, {}):
        with Collector(tmp_path, month.config | {"retention": retention}) as other:
            other.flush()
        days = [seconds(it) // DAY for it in ("content_rows", "turn_rows", "run_rows")]
        assert days == [400, 400, 90]
    assert other.log_file.read_text().count("retention of content_rows changes") == 1
