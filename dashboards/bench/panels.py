"""Times every panel over a week of made-up runs, all in the time range. Linux only."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
import urllib.parse
import urllib.request
from pathlib import Path

from browser import Browser
from collector_process import BINARY, Collector, Process

WEEK = 7 * 86_400
# Each is a part, so that FINAL has several to merge, as it has in use.
INSERTS = 20
# The tables that the fill leaves empty are all that these read.
NOT_FILLED = ("metrics", "collector", "gate")


def fill(collector: Collector, runs: int) -> None:
    access = json.loads((collector.data_dir / "engine/access.json").read_text())
    login = {"x-clickhouse-user": "writer", "x-clickhouse-key": access["writer_password"]}
    statements = Path(__file__).with_name("fill.sql").read_text().split(";\n")[:-1]
    now, count = int(time.time()), runs // INSERTS
    for first in range(0, runs, count):
        values = {"now": now, "runs": runs, "first": first, "count": count}
        query = urllib.parse.urlencode({f"param_{key}": it for key, it in values.items()})
        for statement in statements:
            url = f"http://127.0.0.1:{access['http_port']}/?{query}"
            urllib.request.urlopen(urllib.request.Request(url, statement.encode(), login)).close()


def measure(collector: Collector, browser: Browser, names: list[str]) -> None:
    (span,) = collector.sql("SELECT toUnixTimestamp(max(start_time)) AS end FROM runs")
    engine = Process(collector.process.pid).only_child()
    walls, cpus = [], []
    print(" wall s  CPU s  panel")
    for name in names:
        page = browser.open(name, seconds=(span["end"] - WEEK, span["end"]))
        for title in page.panels:
            browser.answers.clear()
            wall, cpu = time.monotonic(), engine.cpu_seconds()
            page.frames(title)
            walls.append(time.monotonic() - wall)
            cpus.append(engine.cpu_seconds() - cpu)
            print(f"{walls[-1]:7.2f}{cpus[-1]:7.2f}  {name}: {title}", flush=True)
    for label, summary in (("median", statistics.median), ("slowest", max)):
        print(f"{summary(walls):7.2f}{summary(cpus):7.2f}  {label} of {len(walls)}")
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500_000, help="of 20 spans each")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the data between calls")
    parser.add_argument("dashboards", nargs="*", help="such as overview; by default all")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch, Collector(arguments.keep or Path(scratch)) as it:
        if not it.sql("SELECT 1 FROM span_rows LIMIT 1"):
            fill(it, arguments.runs)
        folder = Path(scratch, "provisioning")
        provision = ["grafana", "provision", str(folder), "--data-dir", str(it.data_dir)]
        subprocess.run([BINARY, *provision], check=True, stdout=subprocess.DEVNULL)
        with Browser(folder) as browser:
            known = sorted(uid.removeprefix("spanwarden-") for uid in browser.dashboards)
            filled = [name for name in known if name not in NOT_FILLED]
            measure(it, browser, arguments.dashboards or filled)


if __name__ == "__main__":
    main()
