"""The image's, Compose's and Kubernetes' files: their own tools read them, and then the binary."""

import hashlib
import json
import re
import shutil
import subprocess
import urllib.request

import pytest
import yaml

from collector_process import BINARY, ROOT, ApiError, Collector, clean_environment, eventually

DEPLOY = ROOT / "deploy"
COMPOSE = DEPLOY / "compose"
SERVER = {"url": "https://db.example:8443", "readerUser": "grafana", "existingSecret": "db"}


def run(*command, **environment):
    ours = clean_environment() | environment
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, env=ours)


def output(*command, **environment):
    done = run(*command, **environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def check_config(folder, text, names):
    """Loads a config with only the named variables, each a secret that looks like a number."""
    (folder / "config.yaml").write_text(text)
    return run(BINARY, "config", "check", folder / "config.yaml", **dict.fromkeys(names, "12e34"))


def test_the_image_is_not_root_and_does_not_start_without_tokens(tmp_path):
    dockerfile = (DEPLOY / "Dockerfile").read_text()
    assert re.findall(r"^USER (.*)", dockerfile, re.MULTILINE) == ["10001:10001"]
    for source in re.findall(r"^COPY (?!--)(\S+)", dockerfile, re.MULTILINE):
        assert (ROOT / source).exists()
    assert (
        f"rust:{re.search('rust-version = .([0-9.]+)', (ROOT / 'Cargo.toml').read_text())[1]}-"
        in dockerfile
    )

    config = (DEPLOY / "container.yaml").read_text()
    assert "SPANWARDEN_INGEST_TOKEN is not set" in check_config(tmp_path, config, []).stderr
    tokens = ["SPANWARDEN_INGEST_TOKEN", "SPANWARDEN_READ_TOKEN"]
    assert check_config(tmp_path, config, tokens).returncode == 0


def compose_services(**environment):
    command = ("docker-compose", "-f", COMPOSE / "compose.yaml", "config", "--format", "json")
    return json.loads(output(*command, **environment))["services"]


def test_compose_needs_no_input_and_publishes_only_on_loopback():
    services = compose_services()
    assert services["spanwarden"]["command"] == ["serve"]
    assert compose_services(SPANWARDEN_DEMO="1")["spanwarden"]["command"] == ["serve", "--demo"]
    assert "ports" not in services["clickhouse"]
    for variables, anonymous in [
        ({}, ""),
        ({"SPANWARDEN_DEMO": "1"}, "true"),
        ({"SPANWARDEN_DEMO": "1", "GRAFANA_ANONYMOUS": "false"}, "false"),
    ]:
        grafana = compose_services(**variables)["grafana"]["environment"]
        assert grafana["GF_AUTH_ANONYMOUS_ENABLED"] == anonymous
    for service in services.values():
        assert {port["host_ip"] for port in service.get("ports", [])} <= {"127.0.0.1"}
        assert not [name for name in service["environment"] if name.endswith(("PASSWORD", "TOKEN"))]
        for volume in service["volumes"]:
            assert volume["type"] == "volume" or (ROOT / volume["source"]).exists()


def compose_setup(out):
    """Runs the `setup` service's script, and returns the collector's environment."""
    environment = compose_services()["setup"]["environment"]
    environment["SPANWARDEN_CONFIG"] = str(COMPOSE / "spanwarden.yaml")
    path = f"{BINARY.parent}:{clean_environment()['PATH']}"
    output(COMPOSE / "setup", out, PATH=path, **environment)
    return environment | dict(re.findall(r"export (\w+)=(.*)", (out / "collector/env").read_text()))


def test_compose_makes_its_secrets_once_and_provisions_grafana(tmp_path):
    first, other = compose_setup(tmp_path / "a"), compose_setup(tmp_path / "b")
    assert compose_setup(tmp_path / "a") == first
    secrets = [first[name] for name in first if first[name] != other[name]]
    secrets.append((tmp_path / "a/grafana/admin-password").read_text())
    assert len(set(secrets)) == 5 and {len(it) for it in secrets} == {48}

    (source,) = yaml.safe_load((tmp_path / "a/grafana/datasources/spanwarden.yaml").read_text())[
        "datasources"
    ]
    assert [source["jsonData"][it] for it in ("host", "port", "username")] == [
        "clickhouse",
        8123,
        "grafana",
    ]
    assert source["secureJsonData"]["password"] == first["CLICKHOUSE_READER_PASSWORD"]
    for name, value in compose_services()["grafana"]["environment"].items():
        if name.endswith(("_PATH", "__FILE")):
            assert (
                tmp_path / "a/grafana" / value.removeprefix("/etc/grafana/provisioning/")
            ).is_file()


def test_composes_config_and_users_serve_the_demo(tmp_path, monkeypatch):
    """An embedded engine, given Compose's users, stands in for the ClickHouse container."""
    environment = compose_setup(tmp_path / "out")
    server = Collector(tmp_path / "server")
    (users := server.data_dir / "engine/users.d").mkdir(parents=True)
    shutil.copy(tmp_path / "out/clickhouse/spanwarden.xml", users)
    with server:
        access = json.loads((server.data_dir / "engine/access.json").read_text())
        url = f"http://127.0.0.1:{access['http_port']}"
        login = {"x-clickhouse-user": "writer", "x-clickhouse-key": access["writer_password"]}
        # So that Compose's user has to create it.
        urllib.request.urlopen(
            urllib.request.Request(url, b"DROP DATABASE spanwarden SYNC", login)
        ).close()

        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        config = yaml.safe_load((COMPOSE / "spanwarden.yaml").read_text())
        flags = ("--demo", "--clickhouse-url", url)
        with Collector(
            tmp_path / "client", config, *flags, token=environment["SPANWARDEN_READ_TOKEN"]
        ) as client:
            query = "SELECT currentUser() AS who FROM runs WHERE source = 'demo' LIMIT 1"
            assert eventually(lambda: client.sql(query), "a run", 300) == [{"who": "grafana"}]


def helm_template(folder, values):
    (folder / "values.json").write_text(json.dumps({"image": {"repository": "r"}} | values))
    return run("helm", "template", "gw", DEPLOY / "helm/spanwarden", "-f", folder / "values.json")


def rendered(folder, values):
    done = helm_template(folder, values)
    assert done.returncode == 0, done.stderr
    return {it["kind"]: it for it in yaml.safe_load_all(done.stdout) if it}


@pytest.mark.parametrize(
    "values",
    [
        {},
        {
            "replicas": 3,
            "publicUrl": "https://spanwarden.example",
            "clickhouse": SERVER,
            "auth": {"existingSecret": "mine", "operateTokenSha256": "1" * 64},
            "config": {"retention": {"runs": "7d"}, "limits": {"journal_size": 8_000_000_000}},
            "files": {"notes.txt": "a: b\n"},
            "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
            "podAnnotations": {"a": "b"},
            "env": [{"name": "EXTRA", "value": "x"}],
            "storage": {"className": "fast"},
        },
    ],
    ids=["embedded", "server"],
)
def test_the_charts_config_loads_with_the_variables_that_its_pod_has(tmp_path, values):
    made = rendered(tmp_path, values)
    pod = made["StatefulSet"]["spec"]["template"]
    (container,) = pod["spec"]["containers"]
    names = [it["name"] for it in container["env"]]
    checked = check_config(tmp_path, made["ConfigMap"]["data"]["config.yaml"], names)
    assert checked.returncode == 0, checked.stderr
    assert made["Service"]["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    assert ("Secret" in made, "ServiceMonitor" in made) == (not values, bool(values))
    assert set(made["ConfigMap"]["data"]) == {"config.yaml", *values.get("files", {})}


def test_the_two_teams_values_keep_the_teams_apart(tmp_path, monkeypatch):
    """An embedded engine stands in for the server, with the users that the manual asks for."""
    made = rendered(tmp_path, yaml.safe_load((DEPLOY / "helm/two-teams.yaml").read_text()))
    (container,) = made["StatefulSet"]["spec"]["template"]["spec"]["containers"]
    for name in (it["name"] for it in container["env"]):
        is_hash = name.endswith("SHA256")
        monkeypatch.setenv(name, hashlib.sha256(name.encode()).hexdigest() if is_hash else name)
    server = Collector(tmp_path / "server")
    (users := server.data_dir / "engine/users.d").mkdir(parents=True)
    manual = "".join((ROOT / "docs" / it).read_text() for it in ("security.md", "deploy.md"))
    grants = re.findall(r"^(GRANT .*payments.*) TO (\w+);", manual, re.MULTILINE)
    grants += [
        (it.replace("payments", "search"), to.replace("payments", "search")) for it, to in grants
    ]
    setup = re.findall(r"<query>(.*)</query>$", (COMPOSE / "setup").read_text(), re.MULTILINE)
    grants += [(it, "spanwarden") for it in setup]

    def user(name, password):
        own = "".join(f"<query>{it}</query>" for it, to in grants if to == name)
        return f"<{name}><password>{password}</password><grants>{own}</grants></{name}>"

    readers = [
        user(f"grafana_{it}", f"{it.upper()}_READER_PASSWORD") for it in ("payments", "search")
    ]
    all_users = user("spanwarden", "CLICKHOUSE_PASSWORD") + "".join(readers)
    (users / "teams.xml").write_text(f"<clickhouse><users>{all_users}</users></clickhouse>")
    with server:
        port = json.loads((server.data_dir / "engine/access.json").read_text())["http_port"]
        config = json.loads(made["ConfigMap"]["data"]["config.yaml"])
        config["clickhouse"]["url"] = f"http://127.0.0.1:{port}"
        with Collector(tmp_path / "client", config, token="SPANWARDEN_READ_TOKEN") as client:

            def ask(project, query):
                return client.post(f"/p/{project}/api/v1/sql", {"query": query})["rows"]

            who = "SELECT currentUser() AS who, count() AS runs FROM runs"
            assert ask("payments", who) == [{"who": "grafana_payments", "runs": 0}]
            with pytest.raises(ApiError, match="ACCESS_DENIED"):
                ask("search", "SELECT * FROM spanwarden_payments.runs")


def test_the_chart_has_no_default_secret_and_refuses_what_cannot_work(tmp_path):
    made, again = rendered(tmp_path, {}), rendered(tmp_path, {})
    assert len({*made["Secret"]["data"].values(), *again["Secret"]["data"].values()}) == 6
    (container,) = made["StatefulSet"]["spec"]["template"]["spec"]["containers"]
    wanted = {it["valueFrom"]["secretKeyRef"]["key"] for it in container["env"]}
    assert wanted == set(made["Secret"]["data"])
    assert "needs clickhouse.url" in helm_template(tmp_path, {"replicas": 2}).stderr
    no_password = {"clickhouse": {"url": SERVER["url"]}}
    assert "clickhouse.existingSecret" in helm_template(tmp_path, no_password).stderr
    assert "image.repository" in helm_template(tmp_path, {"image": {}}).stderr


def test_the_sidecars_config_loads_with_the_secret_that_it_describes(tmp_path):
    text = (DEPLOY / "kubernetes/sidecar.yaml").read_text()
    config, _deployment = yaml.safe_load_all(text)
    names = re.findall(r"--from-literal=(\w+)", text)
    checked = check_config(tmp_path, config["data"]["config.yaml"], names)
    assert checked.returncode == 0, checked.stderr
