"""Times the console's opening of a long run and of a long prompt."""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from chromium import launch
from collector_process import Collector
from made_runs import send_long_prompt, send_long_run

# Resolves in the frame after the element is drawn, with the time from the start of navigation and
# the time for which the requests under the run waited.
WATCH = """(selector) => { window.opened = new Promise((resolve) => {
    const report = () => {
        const entries = performance.getEntriesByType("resource");
        const ours = entries.filter((entry) => entry.name.includes("/api/v1/runs/"));
        const waited = ours.reduce((sum, it) => sum + it.responseStart - it.requestStart, 0);
        resolve([performance.now(), waited]);
    };
    const look = () => requestAnimationFrame(document.querySelector(selector) ? report : look);
    look();
})}"""


def time_opening(browser: Browser, url: str, selector: str, times: int) -> str:
    timings = []
    for _ in range(times):
        with browser.new_page() as page:
            page.add_init_script(f"({WATCH})({json.dumps(selector)})")
            page.goto(url)
            timings.append(page.evaluate("window.opened"))
    total = statistics.median(total for total, _ in timings)
    server = statistics.median(server for _, server in timings)
    browser_share = statistics.median(total - server for total, server in timings)
    return f"{total:.0f} ms (server {server:.0f} ms, browser {browser_share:.0f} ms)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--tokens", type=int, default=200_000)
    parser.add_argument("--times", type=int, default=5)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Collector(Path(folder)) as collector,
        sync_playwright() as playwright,
    ):
        cases = {
            "A run of 10 steps": (send_long_run(collector, 10), "button.step-row"),
            f"A run of {options.steps} steps": (
                send_long_run(collector, options.steps),
                "button.step-row",
            ),
        }
        for calls in (1, 100):
            run, step = send_long_prompt(collector, options.tokens, calls)
            name = f"A call of {options.tokens} tokens, the last of {calls}"
            cases[name] = (f"{run}?step={step}", ".inspector .message.role-user")
        collector.flush()
        browser = launch(playwright)
        print(f"From navigation until it is drawn, the median of {options.times} fresh tabs:")
        for name, (path, selector) in cases.items():
            took = time_opening(browser, f"{collector.api}/runs/{path}", selector, options.times)
            print(f"{name}: {took}")


if __name__ == "__main__":
    main()
