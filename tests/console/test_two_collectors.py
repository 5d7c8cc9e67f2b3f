"""Orders, the gate's lists and patterns through the API, with two collectors on one ClickHouse."""

import json
import secrets
import subprocess
import urllib.parse
import urllib.request

import pytest

from collector_process import BINARY, OPERATOR_TOKEN, ApiError, Collector, eventually
from made_runs import send_run

CONFIG = {"gate": {"hold_tools": ["deploy"]}}


class Seat:
    """A collector, and the person who operates it."""

    def __init__(self, collector, name):
        self.collector, self.name = collector, name

    def get(self, path, **query):
        return self.collector.get(f"/api/v1/{path}", **query)

    def order(self, action, **fields):
        body = {"action": action, "by": self.name} | fields
        return self.collector.operate("/api/v1/controls", body)["id"]

    def ask(self, agent, run_id, tool="search"):
        call = {"run_id": run_id, "agent": agent, "tool": tool}
        return self.collector.post(
            "/api/v1/gate", call | {"arguments": {"q": secrets.token_hex(3)}}
        )

    def settled(self, hold_id):
        replies = iter(lambda: self.get(f"holds/{hold_id}", wait=20), None)
        return next(reply for reply in replies if reply["decision"] != "hold")

    def sees(self, agent, part, check):
        eventually(lambda: check(self.get("controls", agent=agent)[part]), f"{agent}'s {part}")

    def pages(self, name, key, **query):
        page = {"next_cursor": ""}
        while page["next_cursor"] is not None:
            page = self.get(name, cursor=page["next_cursor"], **query)
            yield [item[key] for item in page[name]]

    def cli(self, *words):
        environment = self.collector.environment(SPANWARDEN_TOKEN=OPERATOR_TOKEN)
        return subprocess.check_output([BINARY, *words], env=environment, text=True)

    def pattern(self, *words):
        return json.loads(self.cli("patterns", *words, "--json"))

    def fail(self, agent, tool, message, runs=1):
        for _ in range(runs):
            send_run(self.collector, agent, "Work", [(tool, None, RuntimeError(message))])
        self.collector.flush()

    def counts(self, agent):
        return {it["name"]: it["errors"] for it in self.get("patterns", agent=agent)["patterns"]}


@pytest.fixture(scope="module")
def ana(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("ana"), CONFIG) as collector:
        yield Seat(collector, "ana")


@pytest.fixture(scope="module")
def engine(ana):
    access = json.loads((ana.collector.data_dir / "engine/access.json").read_text())
    return access["writer_password"], f"127.0.0.1:{access['http_port']}"


@pytest.fixture(scope="module")
def bo(tmp_path_factory, engine):
    url = "http://writer:{}@{}".format(*engine)
    with Collector(tmp_path_factory.mktemp("bo"), CONFIG, "--clickhouse-url", url) as collector:
        yield Seat(collector, "bo")


def test_a_stop_is_named_and_takes_its_message_with_it(ana, bo):
    waiting = bo.ask("shop", "shop/1", "deploy")["hold_id"]
    pause = bo.order("pause", agent="shop")
    ana.sees("shop", "controls", bool)
    ana.order("stop", agent="shop", message="Abort everything")
    denial = bo.settled(waiting)
    assert (denial["by"], denial["message"]) == ("ana", "Abort everything")
    assert denial["messages"] == ["Abort everything"]
    for action, fields in [("pause", {}), ("resume", {"order_id": pause})]:
        with pytest.raises(ApiError, match=r"409.*stopped by ana"):
            bo.order(action, agent="shop", **fields)

    run_id = "a" * 32
    answer = bo.ask("shop", run_id)
    assert answer["reasons"] == ["An operator, ana, has stopped every run of shop."]
    assert answer["messages"] == ["Abort everything"]
    bo.order("resume", agent="shop")
    ana.sees("shop", "controls", lambda orders: not orders)
    for seat in [ana, bo]:
        answer = seat.ask("shop", f"shop/{seat.name}")
        assert (answer["decision"], answer["messages"]) == ("allow", [])

    # The run shows the stop that it met, and neither the pause before nor the resume after.
    ana.collector.flush()
    bo.collector.flush()
    told = [
        (it["decision"], it["by"], it["ordered_by"]) for it in bo.get(f"runs/{run_id}")["decisions"]
    ]
    assert told == [("stop", "ana", None), ("deny", "gate", "ana")]


def test_a_message_is_pending_until_delivered_or_withdrawn(ana, bo):
    wrong = ana.order("message", agent="mail", message="Delete the drafts")
    bo.sees("mail", "messages", bool)
    assert "Delete the drafts" in bo.cli("controls")
    bo.cli("withdraw", wrong[:6])
    ana.sees("mail", "messages", lambda messages: not messages)
    with pytest.raises(ApiError, match=r"409.*is pending"):
        ana.order("withdraw", order_id=wrong)
    with pytest.raises(ApiError, match=r"400.*order_id"):
        ana.order("withdraw", agent="mail")
    assert ana.ask("mail", "mail/1")["messages"] == []

    ana.order("message", agent="mail", message="Keep the drafts")
    bo.sees("mail", "messages", bool)
    assert bo.ask("mail", "mail/1")["messages"] == ["Keep the drafts"]
    ana.sees("mail", "messages", lambda messages: messages[0]["delivered_to"] == 1)
    heard = [ana.ask("mail", run_id)["messages"] for run_id in ["mail/1", "mail/2"]]
    assert heard == [[], ["Keep the drafts"]]


def test_orders_say_what_became_of_their_runs(ana, bo):
    ana.order("pause", run_id=send_run(ana.collector, "books", "Close the books", []))
    ana.collector.flush()
    [order] = eventually(lambda: bo.get("controls", agent="books", all="true")["controls"], "it")
    assert (order["run"]["state"], order["run"]["title"]) == ("finished", "Close the books")
    assert bo.get("controls", agent="books")["controls"] == []

    # The agent asks one collector, waits at the other, and hangs up.
    hold_id = ana.ask("dead", "dead/1", "deploy")["hold_id"]
    ana.order("pause", run_id="dead/1")
    ana.collector.flush()
    with pytest.raises(TimeoutError):
        urllib.request.urlopen(f"{bo.collector.api}/api/v1/holds/{hold_id}?wait=60", timeout=1)
    ana.sees("dead", "controls", lambda orders: orders[0]["run"]["state"] == "silent")
    assert "not run: the agent stopped waiting" in ana.cli("approve", hold_id)
    assert bo.get(f"holds/{hold_id}")["abandoned_at"]
    # It was alive after all.
    bo.settled(hold_id)
    eventually(lambda: not ana.get(f"holds/{hold_id}")["abandoned_at"], "the agent's return")


def test_lists_are_paged(ana, bo):
    runs = [(seat, f"many/{number}") for number, seat in enumerate([ana, bo, ana, bo, ana])]
    held = [seat.ask("many", run_id, "deploy")["hold_id"] for seat, run_id in runs]
    pauses = [seat.order("pause", run_id=run_id) for seat, run_id in runs]
    paused = [seat.ask("many", run_id)["hold_id"] for seat, run_id in runs]
    for seat, hold_id in [(bo, held[3]), (ana, held[4])]:
        seat.collector.operate(f"/api/v1/holds/{hold_id}", {"decision": "deny"})
        seat.collector.flush()

    ids = held[2::-1] + paused[::-1] + held[:2:-1]
    for seat in [ana, bo]:
        pages = seat.pages("holds", "hold_id", agent="many", limit=3)
        assert list(pages) == [ids[:3], ids[3:6], ids[6:9], ids[9:]]
        pages = seat.pages("holds", "hold_id", agent="many", state="decided", limit=1)
        assert list(pages) == [[held[4]], [held[3]]]
        page = seat.get("holds", agent="many", state="waiting", paused="true", limit=1)
        assert (page["waiting"], page["paused"], page["holds"][0]["hold_id"]) == (3, 5, paused[4])
        seat.sees("many", "controls", lambda orders: len(orders) == 5)
        pages = seat.pages("controls", "id", agent="many", limit=3)
        assert list(pages) == [pauses[:1:-1], pauses[1::-1]]

    # One that is still in memory, with those that are stored.
    ana.ask("many", "many/9")
    [whole] = ana.pages("decisions", "id", agent="many")
    pages = list(ana.pages("decisions", "id", agent="many", limit=5))
    assert (len(whole), pages) == (13, [whole[8:], whole[3:8], whole[:3]])
    for name in ["holds", "decisions", "controls", "patterns"]:
        with pytest.raises(ApiError, match=r"400.*cursor"):
            ana.get(name, cursor="7")


def test_a_whole_number_for_the_same_float_is_no_change(ana):
    call = {"run_id": "float", "agent": "float", "tool": "deploy", "arguments": {"share": [20.0]}}
    path = f"/api/v1/holds/{ana.collector.post('/api/v1/gate', call)['hold_id']}"
    ruling = {"decision": "allow", "arguments": {"share": [20]}}
    assert ana.collector.operate(path, ruling)["arguments_changed"] is False


def test_a_merge_is_undone_whole_and_reopens_no_fixed_pattern(ana, bo):
    # The third run, which makes the pattern, is another collector's.
    bo.fail("till", "refund", "the till is empty", 2)
    assert bo.counts("till") == {}
    ana.fail("till", "refund", "the till is empty")
    [found] = [it["id"] for it in ana.get("patterns", agent="till")["patterns"]]
    ana.pattern("edit", found, "--state", "fixed")
    ana.fail("till", "cancel", "the order is gone", 2)
    made = ana.pattern("create", "--name", "Gone", "--note", "Ask Bo", "--tool", "cancel")
    before = ana.counts("till")
    assert list(ana.pages("patterns", "id", agent="till", limit=1)) == [[found], [made["id"]]]

    merged = ana.pattern("merge", found, made["id"])
    assert (merged["errors"], merged["merged"][0]["note"]) == (5, "Ask Bo")
    for seat in [ana, bo]:
        seat.collector.flush()
        assert seat.get(f"patterns/{found}")["state"] == "fixed"
    ana.pattern("unmerge", found, made["id"][:6])
    assert (ana.get(f"patterns/{made['id']}"), ana.counts("till")) == (made, before)

    ana.pattern("merge", found, made["id"])
    ana.pattern("delete", found)
    assert ana.get(f"patterns/{made['id']}") == made


def test_a_pass_and_a_page_read_what_is_new(ana, engine):
    stored = 60_000

    def execute(sql):
        login = {"user": "writer", "password": engine[0], "database": "spanwarden"}
        url = f"http://{engine[1]}/?{urllib.parse.urlencode(login)}"
        with urllib.request.urlopen(url, sql.encode(), timeout=900) as reply:
            return reply.read()

    def rows_read():
        return int(execute("SELECT sum(value) FROM system.events WHERE event = 'SelectedRows'"))

    ana.fail("old", "weigh", "the scale is off")
    execute(f"""
        INSERT INTO run_rows SELECT r.* REPLACE (
            r.arrived - toIntervalDay(days) AS arrived,
            r.start_time - toIntervalDay(days) AS start_time,
            r.revision - days * 86400000000000 AS revision,
            lower(hex(MD5(toString(number)))) AS trace_id)
        FROM (SELECT * FROM run_rows WHERE agent = 'old' LIMIT 1) AS r,
            (SELECT number, 4 + number % 3 AS days FROM numbers({stored})) AS n
    """)
    before = rows_read()
    assert ana.pattern("create", "--name", "Scale", "--tool", "weigh")["errors"] == stored + 1
    assert rows_read() - before > stored

    def read_for_a_new_pattern(tool):
        before = rows_read()
        ana.fail("new", tool, "it broke", 3)
        patterns = ana.get("patterns", since="1h")["patterns"]
        [found] = [it["id"] for it in patterns if it["name"].startswith(tool)]
        assert ana.get(f"patterns/{found}", since="1h")["errors"] == 3
        return rows_read() - before

    # The count is the whole engine's, so a round in which other work reads rows is made again.
    assert any(read_for_a_new_pattern(f"tool_{letter}") < stored / 10 for letter in "abcde")
