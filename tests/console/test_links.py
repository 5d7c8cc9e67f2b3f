"""Each figure leads to exactly the runs behind it.

The runs that a link must list are worked out here from what was sent, never from the API.
"""

import json
import time
import urllib.parse
from dataclasses import dataclass, field

import pytest
from playwright.sync_api import expect

from collector_process import ApiError, Collector, eventually
from made_runs import export, spans_of_run
from operator_steps import region

IN_PRODUCTION = {"agent": "shop", "environment": "production"}
RULES = [
    {"alert": "Failing", "expr": "error_rate > 10%", "match": IN_PRODUCTION},
    {
        "alert": "Together",
        "expr": "success_rate < 90%",
        "by": [],
        "match": ['agent=~"sh[a-z]{2,3}|till"', 'environment!="staging"'],
    },
    {"alert": "ByTenant", "expr": "error_rate > 10%", "by": ["tenant"], "match": IN_PRODUCTION},
    {"alert": "Slow", "expr": "latency_p95 > 30s", "match": IN_PRODUCTION},
    {"alert": "Calls", "expr": "tool_failure_rate > 10%", "match": IN_PRODUCTION},
    {"alert": "Fine", "expr": "error_rate < 90%", "match": IN_PRODUCTION},
    {"alert": "Anywhere", "expr": "runs > 0", "match": {"agent": ["shop", "till"]}},
]


@dataclass
class Sent:
    agent: str = "shop"
    environment: str = "production"
    tenant: str = "acme"
    version: str = ""
    outcome: str = "success"
    seconds: int = 1
    ended_minutes_ago: float = 1
    tools: list[str] = field(default_factory=lambda: ["look"])
    fault: str = ""
    id: str = ""

    def spans(self):
        calls = [(tool, {"n": n}, f"page {'abcdefgh'[n]}") for n, tool in enumerate(self.tools)]
        if self.fault:
            calls[0] = (self.tools[0], None, RuntimeError(self.fault))
        labels = {
            "deployment.environment.name": self.environment,
            "tenant.id": self.tenant,
            "gen_ai.agent.version": self.version,
            "spanwarden.outcome": self.outcome,
        }
        spans = spans_of_run(self.agent, "Serve", calls, {k: v for k, v in labels.items() if v})
        end = time.time_ns() - int(self.ended_minutes_ago * 60e9)
        shift = end - self.seconds * 10**9 - spans[0]["startTimeUnixNano"]
        for span in spans:
            span["startTimeUnixNano"] += shift
            span["endTimeUnixNano"] += shift
        spans[0]["endTimeUnixNano"] = end
        self.id = spans[0]["traceId"]
        return spans


def scribe(version, count, tools=("read",), **more):
    return [Sent("scribe", version=version, tools=list(tools), **more) for _ in range(count)]


RUNS = [
    *[Sent() for _ in range(4)],
    *[Sent(outcome="error") for _ in range(2)],
    Sent(outcome="error", tenant=""),
    # It started before the rules' window of an hour, and ended within it.
    Sent(outcome="error", seconds=7200),
    Sent(outcome="error", ended_minutes_ago=70),
    Sent(outcome="incomplete"),
    Sent(seconds=45, tools=["look", "pay"]),
    Sent(seconds=30, tools=["ship"]),
    *[Sent(fault="the shelf is jammed", version=version) for version in ("", "", "2", "2")],
    Sent(fault="quota of widgets exceeded", tools=["order"]),
    *[Sent(environment="staging", outcome="error", seconds=50) for _ in range(2)],
    Sent(environment="staging", fault="the shelf is jammed"),
    Sent("till", outcome="error"),
    Sent("kiosk", outcome="error"),
    *scribe("1", 25, ended_minutes_ago=200),
    *scribe("1", 3, environment="staging", ended_minutes_ago=200),
    *scribe("2", 20, tools=["read", "search", "search"], ended_minutes_ago=100),
    *scribe("2", 5, ended_minutes_ago=100),
    *scribe("2", 3, tools=["read", "search"], environment="staging", ended_minutes_ago=100),
]


def sent(test=lambda _run: True, **wanted):
    fitting = [it for it in RUNS if all(getattr(it, k) == v for k, v in wanted.items())]
    ids = {it.id for it in fitting if test(it)}
    assert ids, "a link to no runs would prove little"
    return ids


def in_window(run):
    return run.ended_minutes_ago < 60


def listed(collector, link):
    assert link.startswith("/runs?"), link
    page = collector.get(f"/api/v1{link}&limit=1000")
    return [run["trace_id"] for run in page["runs"]]


def shown(page, expected):
    """The console's own list holds these runs and no others."""
    rows = page.locator("a.row")
    expect(rows).to_have_count(len(expected))
    assert set(rows.evaluate_all("rows => rows.map(it => it.href.slice(-32))")) == expected


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("links")
    rules = folder / "rules.yaml"
    rules.write_text("rules: []")
    config = {"alerts": {"rule_files": [str(rules)], "default_rules": False}}
    with Collector(folder, config) as collector:
        export(collector, [span for run in RUNS for span in run.spans()])
        collector.flush()
        rules.write_text(json.dumps({"rules": [it | {"window": "1h"} for it in RULES]}))

        def firing():
            return {it["rule"] for it in collector.get("/api/v1/alerts")["alerts"]}

        eventually(lambda: len(firing()) == len(RULES), "every rule to fire")
        yield collector


def test_a_threshold_alert_leads_to_the_runs_that_tripped_it(shop, page):
    links = {}
    for alert in shop.get("/api/v1/alerts")["alerts"]:
        links[alert["rule"], alert["labels"].get("tenant")] = listed(shop, alert["path"])
    failed = sent(in_window, **IN_PRODUCTION, outcome="error")
    assert set(links["Failing", None]) == failed
    assert set(links["Together", None]) == failed | sent(agent="till")
    assert set(links["ByTenant", "acme"]) == failed - sent(tenant="")
    assert set(links["ByTenant", None]) == sent(tenant="")
    assert links["Slow", None] == [*sent(seconds=7200), *sent(seconds=45)]
    assert set(links["Calls", None]) == sent(lambda it: it.fault, **IN_PRODUCTION)
    assert set(links["Fine", None]) == sent(in_window, **IN_PRODUCTION)

    page.goto(f"{shop.api}/alerts?rule=Together")
    region(page, "Pending and firing").get_by_role("link", name="success_rate").click()
    shown(page, failed | sent(agent="till"))


def test_homes_figures_lead_to_their_runs_and_its_alerts_are_its_environments(shop, page):
    def link(scope, name):
        found = scope.get_by_role("link", name=name).first
        return listed(shop, found.get_attribute("href"))

    page.goto(f"{shop.api}/?agent=shop&environment=production")
    success, latency = region(page, "Reported success"), region(page, "Median latency")
    assert set(link(success, "5 failed")) == sent(**IN_PRODUCTION, outcome="error")
    assert set(link(success, "Reported success")) == sent(**IN_PRODUCTION, outcome="error")
    assert set(link(success, "17 runs")) == sent(**IN_PRODUCTION)
    assert link(latency, "Median latency")[:2] == [*sent(seconds=7200), *sent(seconds=45)]
    assert set(link(latency, "at p95")) == sent(seconds=7200)
    assert set(link(region(page, "Agents"), "68.8%")) == sent(**IN_PRODUCTION, outcome="error")
    expect(region(page, "Firing alerts")).to_contain_text("shop: ")
    region(page, "Tool failure rate").get_by_role("link", name="Tool failure rate").click()
    shown(page, sent(lambda it: it.fault, **IN_PRODUCTION))

    # Of the alerts that name no environment, only the one that counts staging's runs is left.
    page.goto(f"{shop.api}/?environment=staging")
    alerts = region(page, "Firing alerts").locator(".item")
    expect(alerts).to_have_count(1)
    expect(alerts).to_contain_text("Anywhere · shop")


def test_a_change_in_drift_leads_to_the_runs_that_show_it(shop, page):
    scope = {"agent": "scribe", "environment": "production"}
    found = shop.get("/api/v1/drift", **scope)
    for side, version in [("baseline", "1"), ("candidate", "2")]:
        assert set(listed(shop, found[side]["runs_path"])) == sent(**scope, version=version)
    searching = sent(lambda it: "search" in it.tools, **scope)
    assert len(found["changes"]) > 2
    for change in found["changes"]:
        assert set(listed(shop, change["runs_path"])) == searching, change
        assert change["shown_by"] == len(searching)

    by_time = shop.get("/api/v1/drift", **scope, baseline="1d..150m", candidate="150m..now")
    assert set(listed(shop, by_time["baseline"]["runs_path"])) == sent(**scope, version="1")
    one_hour = shop.get("/api/v1/drift", **scope, baseline="230m..now", by="time", daily="1h")
    assert set(listed(shop, one_hour["baseline"]["runs_path"])) == sent(**scope, version="1")

    page.goto(f"{shop.api}/drift?{urllib.parse.urlencode(scope)}")
    region(page, "What moved").get_by_role("link", name="20 runs show it").first.click()
    shown(page, searching)


def test_a_side_that_was_sampled_leads_to_its_sample(shop):
    many = [Sent("clerk", "test", version="1", ended_minutes_ago=10 + n / 10) for n in range(505)]
    export(shop, [span for run in many for span in run.spans()])
    shop.flush()
    latest = shop.get("/api/v1/drift", agent="clerk")["candidate"]
    assert listed(shop, latest["runs_path"]) == [run.id for run in many[:500]]
    spread = shop.get("/api/v1/drift", agent="clerk", by="time")["candidate"]
    by_hash = (
        "SELECT trace_id FROM runs WHERE agent = 'clerk' ORDER BY cityHash64(trace_id) LIMIT 500"
    )
    assert set(listed(shop, spread["runs_path"])) == {it["trace_id"] for it in shop.sql(by_hash)}


def test_a_behaviour_leads_to_its_runs_and_counts_success_as_home_does(shop, page):
    groups = shop.get("/api/v1/behaviours", **IN_PRODUCTION)["behaviours"]
    everything = []
    for group in groups:
        ids = listed(shop, group["runs_path"])
        assert len(ids) == group["runs"]
        everything += ids
        # The link's query is a filter of home's figures too.
        query = group["runs_path"].partition("?")[2]
        total = shop.get(f"/api/v1/overview?{query}")["total"]
        assert (total["runs"], total["success_rate"]) == (group["runs"], group["success_rate"])
    assert sorted(everything) == sorted(sent(**IN_PRODUCTION))
    assert set(listed(shop, groups[0]["runs_path"])) == sent(
        lambda it: it.tools[0] == "look", **IN_PRODUCTION
    )

    page.goto(f"{shop.api}/behaviours?agent=scribe")
    region(page, "scribe").get_by_role("link", name="23 runs").click()
    shown(page, sent(lambda it: "search" in it.tools))


def test_errors_lead_to_their_runs_and_no_filter_is_ignored(shop, page):
    found = shop.get("/api/v1/patterns", agent="shop")
    (jammed,) = [it for it in found["patterns"] if "jammed" in it["name"]]
    (quota,) = [it for it in found["unexplained"] if "quota" in it["template"]]
    rare = sent(tools=["order"])
    assert set(listed(shop, f"/runs?bucket={quota['id']}")) == rare
    assert set(listed(shop, "/runs?pattern=none&failed_tool=any")) == rare
    page.goto(f'{shop.api}/runs?pattern={jammed["id"]}&match=version=""')
    shown(page, sent(fault="the shelf is jammed", version=""))

    page.goto(f"{shop.api}/runs?patern={jammed['id']}")
    expect(page.get_by_role("alert")).to_contain_text('unknown parameter "patern"')
    for name, value, cause in [
        ("match", "colour=red", "a run has no label"),
        ("slower_than", "soon", "is not a length of time"),
        ("tool_path", "a|b", "hex digits"),
        ("shows", "mood>1", "not a measure of drift"),
    ]:
        with pytest.raises(ApiError, match=f"400.*{name}: .*{cause}"):
            shop.get("/api/v1/runs", **{name: value})
