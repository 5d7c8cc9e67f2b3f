"""What the panels say of the runs and metrics in known_runs.py."""

import pytest

from known_runs import PLAIN, QUOTED, START, span_id, trace_id

OPTION = QUOTED.replace("\\", "\\\\")
BY_VERSION = {"agent": OPTION, "compare": "version"}


def run_ids(page):
    return [row["Run"] for row in page["Runs"].rows]


def totals(frame):
    return {name: sum(values) for name, values in frame.series.items()}


def test_the_overview_of_one_agent_of_two_and_of_all(browser, filled):
    page = browser.open("overview", agent=OPTION)
    expected = {
        "Runs": 4,
        "Reported success": 3 / 4,
        "Success, yet unhealthy": 1,
        "Risky runs": 1,
        "Tool failure rate": 1 / 8,
        "Mean latency": 4000,
        "Median latency": 3000,
        "p95 latency": 10000,
        "Tokens": 4400,
        "Cost": 0.008,
        "Runs without a price": 0,
    }
    assert {title: page.number(title) for title in expected} == pytest.approx(expected)
    healthy = [run["health"] >= 0.8 for run in filled.get("/api/v1/runs", agent=QUOTED)["runs"]]
    assert page.number("Healthy") == sum(healthy) / 4

    both = browser.open("overview", agent=[OPTION, PLAIN])
    assert (both.number("Runs"), both.number("Runs without a price")) == (5, 1)
    assert browser.open("overview", agent=PLAIN).number("Cost") is None
    assert browser.open("overview", tenant="t3").number("Mean latency") == 3000
    everything = filled.get("/api/v1/runs", limit=1000)["runs"]
    assert browser.open("overview").number("Runs") == len(everything) > 300


def test_versions_are_compared_and_their_deployment_is_marked(browser):
    page = browser.open("overview", **BY_VERSION)
    table = {row["Name"]: row["Reported success"] for row in page["By ${compare}"].rows}
    assert table == {f"{QUOTED} 1": 0.5, f"{QUOTED} 2": 1}
    assert totals(page["Tokens by ${compare}"]) == {f"{QUOTED} 1": 2200, f"{QUOTED} 2": 2200}
    (mark,) = page.marks("Deployments").rows
    assert mark["time"] == (START + 30) * 1000
    assert mark["text"].endswith("&lt;b&gt;&quot;, a\\: version 2, after 1")

    drift = browser.open("drift", agent=OPTION)
    (change,) = drift["Tool calls a run, from one version to the next"].rows
    assert list(change.values())[:6] == [QUOTED, "1", "2", "bash", 1.5, 2.5]
    assert drift.url("Versions", "After", drift["Versions"].rows[0]).endswith(
        "&baseline=1&candidate=2"
    )


def test_a_number_leads_to_its_runs_a_run_to_its_trace_and_a_span_to_its_logs(browser):
    overview = browser.open("overview", **BY_VERSION)
    assert run_ids(overview.click("Success, yet unhealthy")) == [trace_id(4)]
    title = "p95 latency by ${compare}"
    (point,) = overview[title].points(f"{QUOTED} 2")
    slowest = overview.click(title, row=point)
    assert run_ids(slowest) == [trace_id(4), trace_id(3)]

    runs = overview.click("Tool failure rate")
    (row,) = runs["Runs"].rows
    run = runs.click("Runs", "Run", row)
    spans = run["Waterfall"].rows
    assert [it["statusCode"] for it in spans if it["spanID"] == span_id(4)] == [2]
    assert sorted(it["duration"] for it in spans) == [50, 50, 100, 2000]
    assert run["Steps and reasoning"].rows[0]["Reasoning"] == "List the files first."
    assert len(run["Logs"].rows) == 4

    step, record = run.click("Steps and reasoning", "Span", {"Span": span_id(4)})["Logs"].rows
    assert step["body"] == f"{QUOTED} tool bash failed in 50 ms: no such file"
    assert (step["level"], step["traceID"]) == ("error", trace_id(2))
    assert (record["body"], record["level"]) == ("notes are missing", "error")


def test_one_run_is_found_by_prefix_whatever_the_time_range(browser):
    run = browser.open("run", seconds=(10**9, 10**9 + 60), trace=" 040404 ")
    assert run["Findings"].rows[0]["Severity"] == "critical"
    graph = run.frames("Step graph")
    assert [it["arc__risky"] for it in graph["nodes"].rows] == [0, 0.5]
    edges = {(it["source"], it["target"]) for it in graph["edges"].rows}
    assert edges == {("llm known-model", "tool bash"), ("tool bash", "tool bash")}
    assert browser.open("run", agent=PLAIN).values["run"] == trace_id(5)
    assert browser.open("run", trace="x'\\")["Run"].rows == []


def test_tools_models_findings_and_logs(browser):
    page = browser.open("tools", agent=OPTION)
    ((tool,), (model,)) = page["Tools"].rows, page["Models"].rows
    assert (tool["Name"], tool["Calls"], tool["Failure rate"], tool["p95"]) == (
        "bash",
        8,
        1 / 8,
        50,
    )
    assert (model["Input tokens"], model["Cost"]) == (4000, pytest.approx(0.008))
    assert run_ids(page.click("Tools", "Failure rate", tool)) == [trace_id(2)]

    risk = browser.open("risk", agent=OPTION)
    assert totals(risk["Runs by risk"]) == {"low": 3, "critical": 1}
    (point,) = risk["Findings by kind"].points("risk")
    assert run_ids(risk.click("Findings by kind", row=point)) == [trace_id(4)]

    logs = browser.open("logs", agent=OPTION, level="error")
    assert [it["Error"] for it in logs["Step log"].rows] == ["no such file"]
    assert [it["Message"] for it in logs["Records"].rows] == ["notes are missing"]
    assert browser.open("logs", agent=PLAIN)["Records"].rows == []
    assert len(browser.open("logs", search="ARE MISSING")["Records"].rows) == 1


def metrics(browser, since=0, **chosen):
    return browser.open("metrics", seconds=(START + since, START + 300), agent=PLAIN, **chosen)


@pytest.mark.parametrize("name", ["delta", "cumulative", "restarted", "reset", "old"])
def test_a_counter_gains_the_same_however_it_is_reported(browser, name):
    assert metrics(browser, 1, counter=name)["Increase of ${counter}"].series == {
        "known": [5, 7, 3]
    }
    assert metrics(browser, 90, counter=name)["Increase of ${counter}"].series == {"known": [7, 3]}


@pytest.mark.parametrize("name", ["queue.delta", "queue.cumulative"])
def test_an_up_down_counter_has_the_same_level(browser, name):
    assert metrics(browser, 90, gauge=name)["Level of ${gauge}"].series == {"known": [12, 3]}


@pytest.mark.parametrize(
    ("name", "counts", "means", "medians", "highest"),
    [
        ("time.delta", [4, 7], [0.5, 12], [1, 10], [1, 100]),
        ("time.cumulative", [4, 7], [0.5, 12], [1, 10], [1, 100]),
        ("time.exponential", [2, 9], [1.25, 41.5 / 9], [2**0.5, 4], [2, 16]),
    ],
)
def test_a_histogram_shows_each_intervals_own_values(
    browser, name, counts, means, medians, highest
):
    page = metrics(browser, distribution=name)
    assert page["Observations of ${distribution}"].series == {"known": counts}
    assert page["Mean of ${distribution}"].series["known"] == pytest.approx(means)
    percentiles = page["Percentiles of ${distribution}"].series
    assert (percentiles["p50"], percentiles["p99"]) == (
        pytest.approx(medians),
        pytest.approx(highest),
    )


def test_the_collector_reports_what_it_accepted(browser):
    page = browser.open("collector")
    (accepted,) = page["Accepted"].series.values()
    (memory,) = page["Resident memory"].series.values()
    assert max(accepted) > 0
    assert min(memory) > 1 << 20
    assert page.marks("Starts").rows
