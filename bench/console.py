"""Times the console's opening of a long run: the server's share, and the browser's."""

import argparse
import statistics
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from chromium import launch
from collector_process import Collector
from made_runs import send_long_run

# Resolves in the frame after the first step is drawn, with times from the start of navigation.
WATCH = """window.opened = new Promise((resolve) => {
    const report = () => {
        const entries = performance.getEntriesByType("resource");
        const run = entries.find((entry) => entry.name.includes("/api/v1/runs/"));
        resolve([performance.now(), run.responseStart - run.requestStart]);
    };
    const drawn = () => document.querySelector("button.step-row");
    const look = () => requestAnimationFrame(drawn() ? report : look);
    look();
})"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--times", type=int, default=5)
    options = parser.parse_args()
    timings = []
    with (
        tempfile.TemporaryDirectory() as folder,
        Collector(Path(folder)) as collector,
        sync_playwright() as playwright,
    ):
        trace_id = send_long_run(collector, options.steps)
        collector.flush()
        browser = launch(playwright)
        for _ in range(options.times):
            with browser.new_page() as page:
                page.add_init_script(WATCH)
                page.goto(f"{collector.api}/runs/{trace_id}")
                timings.append(page.evaluate("window.opened"))
    total = statistics.median(total for total, _ in timings)
    server = statistics.median(server for _, server in timings)
    browser_share = statistics.median(total - server for total, server in timings)
    print(f"{options.steps} steps open in {total:.0f} ms, the median of {options.times}:")
    print(f"server {server:.0f} ms, browser {browser_share:.0f} ms")


if __name__ == "__main__":
    main()
