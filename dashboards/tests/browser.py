"""Stands in for Grafana's front end: variables, links, and the queries that a dashboard sends.

Variable formats follow @grafana/scenes, and `$__conditionalAll` the plugin's front end.
"""

import json
import re
import subprocess
import time
import urllib.parse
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

    def __enter__(self):
        return self

    def __exit__(self, *_error):
        self.backend.communicate()

    def query(self, target, seconds):
        start, end = (1000 * int(it) for it in seconds)
        request = {"from": start, "to": end, "intervalMs": (end - start) // 60, "target": target}
        print(json.dumps(request), file=self.backend.stdin, flush=True)
        result = json.loads(self.backend.stdout.readline())["results"]["A"]
        assert "error" not in result, f"{result['error']}\n{target['rawSql']}"
        (frame,) = result.get("frames") or [{"schema": {}}]
        return Frame(frame)

    def open(self, name, seconds=None, **variables):
        now = time.time()
        seconds = seconds or (now - 26 * 3600, now + 60)
        return Page(self, self.dashboards[f"spanwarden-{name}"], seconds, variables)


class Page:
    """An open dashboard. `chosen` is what the URL or the user sets."""

    def __init__(self, browser, model, seconds, chosen):
        self.browser, self.model, self.seconds = browser, model, seconds
        self.panels = {it["title"]: it for it in model["panels"] if it["type"] != "row"}
        self.values, self.options = {}, {}
        for variable in model["templating"]["list"]:
            name = variable["name"]
            value = chosen.pop(name, variable.get("current", {}).get("value"))
            if variable["type"] == "query":
                (self.options[name],) = self.query(variable["query"] | {"format": 1}).columns or [
                    []
                ]
                value = value or next(iter(self.options[name]), "")
            elif variable["type"] == "custom":
                assert value in variable["query"].split(","), f"{name} has no option {value}"
            self.values[name] = [value] if variable.get("multi") and type(value) is str else value
        assert not chosen, f"{model['uid']} has no such variables: {chosen}"

    def interpolate(self, text, **clicked):
        def replace(match):
            name, path, form = match.groups()
            if name == "__url_time_range":
                return f"from={self.seconds[0]:.0f}&to={self.seconds[1]:.0f}"
            value = clicked[name][path.split(".")[-1]] if path else self.values[name]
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
        (row,) = self[title].rows
        return row[title]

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

    def url(self, title, column=None, row=None, series=None):
        clicked = {"__data": row, "__field": {"Series": series}}
        clicked["__value"] = {"raw": (row or {}).get(column)}
        return self.interpolate(self.links(title)[column], **clicked)

    def click(self, title, column=None, row=None, series=None):
        url = urllib.parse.urlsplit(self.url(title, column, row, series))
        query = urllib.parse.parse_qs(url.query, keep_blank_values=True)
        seconds = (int(query.pop("from")[0]), int(query.pop("to")[0]))
        chosen = {key.removeprefix("var-"): it if it[1:] else it[0] for key, it in query.items()}
        return self.browser.open(url.path.removeprefix("/d/spanwarden-"), seconds, **chosen)
