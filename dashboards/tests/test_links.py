"""Each figure leads to exactly the runs behind it, which are found here through other views."""

import pytest

from known_runs import PLAIN

TOOL = "steps WHERE kind = 'tool' AND name = {Name}"
MODEL = "steps WHERE kind IN ('llm', 'embedding') AND model = {Name}"
OF_AGENT = "runs WHERE agent = {Name}"
FINISHED = "outcome != 'running'"
ASKED = "runs WHERE trace_id IN (SELECT run_id FROM decisions WHERE decided_by = 'gate' AND "

# Dashboard, panel, column, and FROM onwards for the runs. A row's cells fill the braces.
FIGURES = [
    ("overview", "p95 latency", None, f"runs WHERE {FINISHED}"),
    ("overview", "Cost", None, "runs WHERE cost_usd IS NOT NULL"),
    ("overview", "Tool failure rate", None, "steps WHERE kind = 'tool' AND error"),
    ("overview", "By ${compare}", "Healthy", f"{OF_AGENT} AND {FINISHED} AND health >= 0.8"),
    ("overview", "Evaluations", "Failed", "evaluations WHERE name = {Evaluation} AND failed"),
    ("tools", "Tools", "Calls", TOOL),
    ("tools", "Tools", "Failure rate", f"{TOOL} AND error"),
    ("tools", "Models", "Calls", MODEL),
    ("tools", "Models", "Failure rate", f"{MODEL} AND error"),
    ("tools", "Models", "Cost", f"{MODEL} AND cost_usd IS NOT NULL"),
    (
        "tools",
        "Commonest errors",
        "Count",
        "steps WHERE error AND name = {Step} AND error_type = {Type}",
    ),
    ("risk", "Cost of loops", None, "findings WHERE kind = 'loop' AND severity != 'info'"),
    ("risk", "Rules", "Findings", "findings WHERE rule = {Rule}"),
    ("gate", "Held", None, ASKED + "decision = 'hold')"),
    (
        "gate",
        "Rules that stop calls",
        "Calls",
        ASKED + "decision != 'allow' AND has(rules, {Rule}))",
    ),
    ("patterns", "Errors", None, "errors"),
    ("patterns", "Explained", None, "errors WHERE pattern_id != ''"),
    ("patterns", "Top patterns", "Errors", "errors WHERE pattern_id = {Id}"),
    ("patterns", "Commonest errors", "Count", "errors WHERE bucket = {Id}"),
    (
        "drift",
        "Tool calls a run, from one version to the next",
        "Before",
        "steps WHERE kind = 'tool' AND name = {Tool} AND agent = {Agent} AND version = {From}",
    ),
]


def listed(page):
    return {row["Run"] for row in page["Runs"].rows}


@pytest.mark.parametrize(("name", "title", "column", "rows"), FIGURES)
def test_a_figure_lists_its_runs_and_no_others(browser, filled, name, title, column, rows):
    page = browser.open(name)
    row = next(it for it in page[title].rows if it[column or title])
    literals = {key: repr(it) for key, it in row.items()}
    behind = filled.sql(f"SELECT DISTINCT trace_id FROM {rows.format(**literals)}")
    assert listed(page.click(title, column, row)) == {it["trace_id"] for it in behind} != set()


@pytest.mark.parametrize(
    ("name", "title", "column"),
    [
        *(("overview", it, None) for it in ("Runs", "Success, yet unhealthy", "Risky runs")),
        *(("risk", it, None) for it in ("Flagged runs", "Looping runs", "Silent failures")),
        ("patterns", "Runs with errors", None),
        ("patterns", "Commonest paths", "Runs"),
        ("drift", "Versions", "Runs"),
    ],
)
def test_a_count_of_runs_lists_that_many(browser, name, title, column):
    page = browser.open(name)
    row = page[title].rows[0]
    assert len(listed(page.click(title, column, row))) == row[column or title] > 0


def test_the_bars_of_a_chart_share_out_its_runs(browser):
    # No interval of this range is a whole number of seconds.
    _, end = browser.last_day
    page = browser.open("risk", seconds=(end - 4001, end))
    points = page["Runs by risk"].points("low")
    assert sum(it["Value"] for it in points) == len(
        listed(browser.open("runs", page.seconds, by="risk_level", value="low"))
    )
    for point in points[:3] + points[-3:]:
        assert len(listed(page.click("Runs by risk", row=point))) == point["Value"]


def test_a_rate_has_points_of_many_runs_which_it_lists(browser):
    page, title = browser.open("overview"), "Reported success by ${compare}"
    busy, quiet = (page[title].points(it) for it in ("docs-assistant", "code-fixer"))
    assert len(busy) > len(quiet) > 2
    for point in (busy[1], quiet[1]):
        successes = page.click(title, row=point)
        finished = browser.open("runs", successes.seconds, show="finished", value=point["Series"])
        assert len(listed(finished)) >= 20
        assert point["Value"] == len(listed(successes)) / len(listed(finished))


def test_the_gates_figures_drop_the_filters_that_they_do_not_obey(browser):
    everything, narrowed = browser.open("gate"), browser.open("gate", tenant="nobody")
    assert listed(narrowed.click("Held")) == listed(everything.click("Held")) != set()
    assert listed(browser.open("gate", agent=PLAIN).click("Held")) == set()


def test_an_alert_opens_the_page_that_the_console_gives_it(browser, filled):
    def paths(condition):
        return {it["path"] for it in filled.sql(f"SELECT path FROM alerts WHERE {condition}")}

    # The rules go on running, so an alert may come after the range's end, or while the page opens.
    start, end = browser.last_day
    before = paths(f"toUnixTimestamp(started_at) BETWEEN {start + 1} AND {end - 1}")
    page = browser.open("drift")
    urls = {page.url("Alerts", "Rule", it) for it in page["Alerts"].rows}
    assert all(it.startswith(page.values["console"]) for it in urls)
    assert (
        set() < before <= {it.removeprefix(page.values["console"]) for it in urls} <= paths("true")
    )
