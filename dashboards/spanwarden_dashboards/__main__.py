"""Writes dashboards/json or, with --check, fails if it differs from the code."""

import argparse
import json
import sys
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import Dashboard

from . import collector, drift, gate, logs, metrics, overview, patterns, risk, run, runs, tools

FOLDER = Path(__file__).resolve().parent.parent / "json"
MODULES = (overview, runs, run, tools, risk, gate, patterns, drift, logs, metrics, collector)


def as_text(dashboard: Dashboard) -> str:
    """Without `placement`, which the SDK sets on every link and which hides it in a menu."""

    def placed_as_usual(entry: dict[str, object]) -> dict[str, object]:
        return {key: it for key, it in entry.items() if it != "inControlsMenu"}

    model = json.loads(json.dumps(dashboard, cls=JSONEncoder), object_hook=placed_as_usual)
    return json.dumps(model, indent=1) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    arguments = parser.parse_args()

    built = [module.build().build() for module in MODULES]
    wanted = {f"{it.uid}.json": as_text(it) for it in built}
    found = {path.name: path.read_text() for path in FOLDER.iterdir()}
    stale = sorted(name for name in wanted | found if wanted.get(name) != found.get(name))
    if arguments.check and stale:
        sys.exit(f"stale: {', '.join(stale)}; run `scripts/suites/dashboards build`")
    for name in stale:
        if name in wanted:
            (FOLDER / name).write_text(wanted[name])
        else:
            (FOLDER / name).unlink()


main()
