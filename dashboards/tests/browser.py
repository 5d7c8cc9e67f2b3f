"""Stands in for Grafana's front end: variables, links, and the queries that a dashboard sends.

Variable formats follow @grafana/scenes, and `$__conditionalAll` the plugin's front end.
"""

import json
import re
import subprocess
import threading
import time
import urllib.parse
from datetime import datetime
from functools import cached_property
from pathlib import Path

from collector_process import ROOT

ALL = "$__all"
VARIABLE = re.compile(r"\$\{(\w+)(?:\.([^:}]+))?(?::(\w+))?\}")
CONDITIONAL = re.compile(r"\$__conditionalAll\(((?:[^(),]|\([^()]*\))*), \$(\w+)\)")


def provisioned(path):
    """A provisioning file, as Grafana reads it."""
    text = re.sub(r"^#.*\n", "", path.read_text())
    return json.loads(re.sub(r"\$(\$|\w+)", lambda it: "$" if it[1] == "$" else "", text))


def encoded(text):
    return urllib.parse.quote(text, safe="")


def as_millis(text):
    return int(text) if text.isdigit() else datetime.fromisoformat(text).timestamp() * 1000


class Frame:
    def __init__(self, frame):
        self.fields = frame["schema"].get("fields", [])
        self.columns = frame.get("data", {}).get("values", [])
        self.types = {field["name"]: field["type"] for field in self.fields}
        self.view = frame["schema"].get("meta", {}).get("preferredVisualisationType")
        self.not_finite = frame.get("data", {}).get("entities")

    @property
    def rows(self):
        names = [field["name"] for field in self.fields]
        return [dict(zip(names, row, strict=True)) for row in zip(*self.columns, strict=True)]

    @property
    def series(self):
        """The values of each line, without its gaps."""
        return {
            field["labels"]["Series"]: [value for value in values if value is not None]
            for field, values in zip(self.fields[1:], self.columns[1:], strict=True)
        }

    def points(self, name):
        """A line's points as rows, each with what a link can use: its Time and its labels."""
        lines = zip(self.fields[1:], self.columns[1:], strict=True)
        ((field, values),) = (it for it in lines if it[0]["labels"]["Series"] == name)
        pairs = zip(self.columns[0], values, strict=True)
        return [field["labels"] | {"Time": at, "Value": it} for at, it in pairs if it is not None]


class Browser:
    """Reads a provisioning folder as Grafana does, and connects as its data source says."""

    def __init__(self, folder):
        (provider,) = provisioned(folder / "dashboards/spanwarden.yaml")["providers"]
        files = Path(provider["options"]["path"]).glob("*.json")
        self.dashboards = {it["uid"]: it for it in (json.loads(f.read_text()) for f in files)}
        (self.source,) = provisioned(folder / "datasources/spanwarden.yaml")["datasources"]
        program = ROOT / "target/grafana-datasource"
        self.backend = subprocess.Popen(
            [program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        print(json.dumps(self.source), file=self.backend.stdin)
        self.lock, self.answers = threading.Lock(), {}

    def __enter__(self):
        return self

    def __exit__(self, *_error):
        self.backend.communicate()

    def ask(self, target, seconds, interval_ms):
        """The data source's answer. The data stands still, so no query is run twice."""
        start, end = (1000 * int(it) for it in seconds)
        sql = target["rawSql"]
        request = {"from": start, "to": end, "target": target | {"refId": "A"}}
        key = (sql, target["format"], start, end, "$__timeInterval" in sql and interval_ms)
        with self.lock:
            if key not in self.answers:
                line = json.dumps(request | {"intervalMs": interval_ms})
                print(line, file=self.backend.stdin, flush=True)
                self.answers[key] = json.loads(self.backend.stdout.readline())["results"]["A"]
            return self.answers[key]

    def query(self, target, seconds):
        result = self.ask(target, seconds, 1000 * (int(seconds[1]) - int(seconds[0])) // 60)
        assert "error" not in result, f"{result['error']}\n{target['rawSql']}"
        (frame,) = result.get("frames") or [{"schema": {}}]
        return Frame(frame)

    @cached_property
    def last_day(self):
        now = int(time.time())
        return (now - 25 * 3600, now + 60)

    def open(self, name, seconds=None, **variables):
        model = self.dashboards[f"spanwarden-{name}"]
        return Page(self, model, seconds or self.last_day, variables)

    def follow(self, url):
        """Opens the dashboard that a link names."""
        url = urllib.parse.urlsplit(url)
        query = urllib.parse.parse_qs(url.query, keep_blank_values=True)
        query.pop("timezone", None)
        if "time" in query:
            middle, window = int(query.pop("time")[0]), int(query.pop("time.window")[0])
            millis = (middle - window / 2, middle + window / 2)
        else:
            millis = (as_millis(query.pop("from")[0]), as_millis(query.pop("to")[0]))
        chosen = {key.removeprefix("var-"): it if it[1:] else it[0] for key, it in query.items()}
        seconds = tuple(int(it // 1000) for it in millis)
        return self.open(url.path.removeprefix("/d/spanwarden-"), seconds, **chosen)


class Page:
    """An open dashboard. `chosen` is what the URL or the user sets."""

    def __init__(self, browser, model, seconds, chosen):
        self.browser, self.model, self.seconds = browser, model, seconds
        self.panels = {it["title"]: it for it in model["panels"] if it["type"] != "row"}
        self.variables = {it["name"]: it for it in model["templating"]["list"]}
        self.values = {}
        for name, variable in self.variables.items():
            value = chosen.pop(name, variable.get("current", {}).get("value"))
            if variable["type"] == "query":
                value = value or next(iter(self.options(name)), "")
            elif variable["type"] == "custom":
                assert value in variable["query"].split(","), f"{name} has no option {value}"
            self.values[name] = [value] if variable.get("multi") and type(value) is str else value
        assert not chosen, f"{model['uid']} has no such variables: {chosen}"

    def options(self, name):
        (values,) = self.query(self.variables[name]["query"] | {"format": 1}).columns or [[]]
        return values

    def interpolate(self, text, **clicked):
        def replace(match):
            name, path, form = match.groups()
            if name == "__url_time_range":
                return f"from={self.seconds[0] * 1000}&to={self.seconds[1] * 1000}"
            value = clicked[name.lstrip("_")][path.split(".")[-1]] if path else self.values[name]
            values = value if type(value) is list else [value]
            if form == "queryparam":
                return "&".join(f"var-{name}={encoded(it)}" for it in values)
            if form == "sqlstring":
                escaped = (it.replace("'", "''").replace('"', '\\"') for it in values)
                return ",".join(f"'{it}'" for it in escaped)
            return {"percentencode": encoded, "raw": str, None: str}[form](value)

        return VARIABLE.sub(replace, text)

    def query(self, target):
        def conditional(match):
            return "1=1" if self.values[match[2]] in ([ALL], [], [""]) else match[1]

        sql = self.interpolate(CONDITIONAL.sub(conditional, target["rawSql"]))
        return self.browser.query(target | {"rawSql": sql}, self.seconds)

    def frames(self, title):
        return {it["refId"]: self.query(it) for it in self.panels[title]["targets"]}

    def __getitem__(self, title):
        return self.frames(title)["A"]

    def number(self, title):
        return self[title].rows[0][title]

    def marks(self, name):
        (found,) = (it for it in self.model["annotations"]["list"] if it["name"] == name)
        return self.query(found["target"])

    def links(self, title):
        """A panel's links by column; None stands for every field."""
        config = self.panels[title].get("fieldConfig", {})
        found = {}
        for link in config.get("defaults", {}).get("links", []):
            found[None] = link["url"]
        for override in config.get("overrides", []):
            for setting in override["properties"]:
                if setting["id"] == "links":
                    found[override["matcher"]["options"]] = setting["value"][0]["url"]
        return found

    def url(self, title, column=None, row=None):
        """`row` is one of a table's, or a point of a chart."""
        value = {"raw": row.get(column), "time": row.get("Time")} if row else {}
        return self.interpolate(self.links(title)[column], data=row, field=row, value=value)

    def click(self, title, column=None, row=None):
        return self.browser.follow(self.url(title, column, row))
