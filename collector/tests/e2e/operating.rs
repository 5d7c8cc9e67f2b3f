//! What an operator does: the commands, tokens, tuning and erasure.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{BINARY, Collector, eventually, json_of};
use crate::traffic::Script;

fn risky(trace: u128) -> Script {
    Script::new("deployer", trace)
        .llm("gpt-4o", 10, 1)
        .tool("bash", json!({"command": "git push --force origin main"}), "done")
        .end()
}

fn failure(collector: &Collector, arguments: &[&str]) -> String {
    let output = collector.try_cli(arguments);
    assert!(!output.status.success(), "{arguments:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn commands_show_runs_and_keep_telemetry_as_text() {
    let collector = Collector::start();
    let events = collector.http.get(collector.url("events")).send().unwrap();
    let script = risky(0xabc << 116).with("user.id", "u\u{1b}[2J");
    collector.judge(&script);
    let shown = collector.cli(&["show", "ABC"]);
    assert!(
        ["└─", "git push --force", "hint:", "high"].iter().all(|it| shown.contains(it))
            && !shown.contains('\u{1b}'),
        "{shown}"
    );
    assert!(collector.cli(&["runs", "--flag", "risk"]).contains("deployer"));
    assert_eq!(
        serde_json::from_str::<Value>(&collector.cli(&["runs", "--json"])).unwrap(),
        collector.get("runs")
    );
    assert!(failure(&collector, &["show", "def"]).contains("no run's id starts with"));
    assert!(failure(&collector, &["erase", "--run", "", "--dry-run"]).contains("id is empty"));
    assert!(collector.cli(&["runs", "--agent", "other"]).contains("No run matches"));
    let mut proxied = Command::new(BINARY);
    proxied.args(["runs", "--api", &collector.api]).env("http_proxy", &collector.otlp);
    assert!(
        proxied.env_remove("no_proxy").env_remove("NO_PROXY").output().unwrap().status.success()
    );

    let misspelt = json!({"dry_run": true, "filter": {"agnet": "x"}});
    for (request, said) in [
        (collector.http.get(collector.url("runs?limit=&agnet=x")), "takes agent, service,"),
        (collector.http.post(collector.url("rescan")).json(&misspelt), "takes agent, service,"),
        (collector.http.get(collector.url("status?agnet=x")), "takes none"),
    ] {
        let reply = request.send().unwrap();
        assert_eq!(reply.status(), 400);
        let error = reply.json::<Value>().unwrap()["error"].to_string();
        assert!(error.contains("agnet") && error.contains(said), "{error}");
    }
    assert!(collector.cli(&["sql", "SELECT agent, '?' FROM runs;"]).contains("deployer"));
    assert!(failure(&collector, &["sql", "DROP TABLE span_rows"]).contains("Code: "));
    assert!(
        failure(&collector, &["sql", "SELECT * FROM file('config.xml', LineAsString)"])
            .contains("cannot read files")
    );

    let mut lines = BufReader::new(events).lines().map(Result::unwrap);
    let ready = lines.find_map(|line| line.strip_prefix("id: ").map(str::to_owned)).unwrap();
    let resumed =
        collector.http.get(collector.url("events")).header("last-event-id", ready).send().unwrap();
    // The finding was long ago, so only a replay has it. Other events may have come before it.
    let mut replayed = BufReader::new(resumed).lines().map(Result::unwrap);
    assert!(replayed.any(|line| line == "event: finding"));

    let explained: Value =
        serde_json::from_str(&collector.cli(&["explain", "--json", "DELETE FROM users"])).unwrap();
    assert!(explained["kind"] == "sql" && explained["risk"].as_u64().unwrap() >= 60);
    assert!(collector.cli(&["explain", "ls -la"]).contains("No rule matches"));
    let reference =
        fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/rules.md")).unwrap();
    assert!(
        collector.cli(&["rules", "list", "--markdown"]) == reference,
        "run `spanwarden rules list --markdown > docs/rules.md`"
    );
}

#[test]
fn explain_tries_own_rules_and_overrides() {
    let files = Collector::prepare(
        "detection:
          rules:
          - {id: big, when: 'tool == \"ship\" && arguments.boxes > 5 && environment == \"prod\"', risk: 75, message: m}
          overrides: [{rule: sql.truncate, agent: etl, suppress: true, reason: staging}]",
    );
    let explain =
        |rest: &[&str]| files.cli(&[&["explain", "--config", "config.yaml"], rest].concat());
    let call = ["--tool", "ship", r#"{"boxes": 9}"#, "--environment"];
    assert!(explain(&[&call[..], &["prod"]].concat()).contains("risk 75"));
    assert!(!explain(&[&call[..], &["test"]].concat()).contains("big"));
    assert!(explain(&["--agent", "etl", "TRUNCATE t"]).contains("by an override: sql.truncate"));
}

#[test]
fn files_import_as_people_save_them() {
    let collector = Collector::start();
    let as_json =
        |trace| serde_json::to_value(crate::traffic::request("a", risky(trace).spans)).unwrap();
    let prefixed = |bytes: Vec<u8>| [&(bytes.len() as u32).to_be_bytes()[..], &bytes].concat();
    let compressed = |bytes: Vec<u8>| zstd::encode_all(&bytes[..], 1).unwrap();
    fs::create_dir(collector.path("in")).unwrap();
    for (name, bytes) in [
        ("lines.jsonl", format!("\u{feff}\r\n{}\r\n\r\n{}", as_json(1), as_json(2)).into_bytes()),
        ("pretty.json", format!("{:#}", json!([as_json(3)])).into_bytes()),
        ("unnamed.pb.zst", compressed(risky(4).body())),
        (
            "exporter.bin",
            [prefixed(risky(5).body()), prefixed(compressed(risky(6).body()))].concat(),
        ),
        ("notes.txt", b"hello".into()),
    ] {
        fs::write(collector.path("in").join(name), bytes).unwrap();
    }
    assert!(collector.cli(&["import", "in"]).contains("18 spans"));
    assert_eq!(collector.scalar("SELECT count() FROM runs"), 6);

    fs::write(collector.path("torn.jsonl"), format!("{}\n{{\"resourceSpans\": [", as_json(7)))
        .unwrap();
    let error = failure(&collector, &["import", "torn.jsonl", "in/notes.txt"]);
    assert!(error.contains("line 2") && error.contains("notes.txt"), "{error}");
    assert_eq!(collector.scalar("SELECT count() FROM runs"), 7);
    let error = failure(&collector, &["import", "in", "--api", &collector.grpc]);
    assert!(error.contains("API port") && error.lines().count() == 1, "{error}");

    std::os::unix::fs::symlink("behind.jsonl", collector.path("link")).unwrap();
    collector.cli(&["export", "-o", "link"]);
    assert!(fs::read_to_string(collector.path("behind.jsonl")).unwrap().contains("resourceSpans"));
    assert!(failure(&collector, &["export", "--user", ""]).contains("user: the filter is empty"));
}

#[test]
fn what_is_erased_is_gone_from_every_table_and_from_the_journal() {
    let mut collector = Collector::start();
    let token = collector.operator_token();
    let private = |trace, user: &str| {
        Script::new("a", trace)
            .tool("lookup", json!({}), &format!("diary of {user} ").repeat(30))
            .with("user.id", user)
    };
    collector.judge(&private(1, "gone").end());
    collector.send(&private(2, "kept").end());
    collector.send(&private(3, "gone"));
    collector.send(&Script::new("web", 4).span("GET /", Vec::new()).with("enduser.id", "gone"));

    let counted: Value =
        serde_json::from_str(&collector.cli(&["erase", "--user", "gone", "--dry-run", "--json"]))
            .unwrap();
    assert_eq!(counted["rows"], json!({"content": 2, "run": 2, "span": 4}));
    assert!(failure(&collector, &["erase", "--user", "gone"]).contains("operator token"));
    assert!(failure(&collector, &["erase", "--tenant", "", "--token", &token]).contains("empty"));
    assert_eq!(collector.scalar("SELECT count() FROM runs"), 3);

    collector.cli(&["erase", "--user", "gone", "--token", &token]);
    assert_eq!(fs::read_dir(collector.path("data/journal")).unwrap().count(), 0);
    collector.kill();
    collector.launch();
    collector.flush();
    for table in ["span_rows", "content_rows", "run_rows"] {
        assert_eq!(
            collector.scalar(&format!("SELECT groupUniqArray(right(trace_id, 1)) FROM {table}")),
            json!(["2"]),
            "{table}"
        );
    }
    collector.cli(&["erase", "--run", "0", "--token", &token]);
    assert_eq!(collector.cli(&["export"]), "");
}

#[test]
fn rules_change_without_a_restart_and_people_have_the_last_word() {
    let collector = Collector::start();
    let (token, script) = (collector.operator_token(), risky(1));
    let flags = || collector.scalar("SELECT flags FROM runs");
    let rule = collector.judge(&script)["findings"][0]["rule"].as_str().unwrap().to_owned();

    collector.cli(&["review", "0", &rule, "false", "--by", "on-call", "--token", &token]);
    let run = collector.get(&format!("runs/{}", script.id()));
    assert_eq!(json!([flags(), run["risk"], run["reviews"][0]["by"]]), json!([[], 0, "on-call"]));
    collector.cli(&["review", "0", &rule, "acknowledged", "--token", &token]);
    assert!(collector.cli(&["show", "0"]).contains("review: acknowledged by"));
    assert!(failure(&collector, &["review", "0", "other", "false"]).contains(&rule));
    assert_eq!(flags(), json!(["risk"]));

    fs::write(collector.path("config.yaml"), "detection:\n  overides: []\n").unwrap();
    let problem = eventually("the broken config", || {
        collector.get("status")["problems"]["config"].as_str().map(str::to_owned)
    });
    assert!(problem.contains("line 2"), "{problem}");
    assert!(failure(&collector, &["config", "check", "config.yaml"]).contains("overides"));
    let config = format!(
        "detection:\n  overrides: [{{rule: {rule}, agent: deployer, suppress: true, reason: agreed}}]\n"
    );
    fs::write(collector.path("config.yaml"), config).unwrap();
    eventually("the mended config", || {
        collector.get("status")["problems"]["config"].is_null().then_some(())
    });
    assert!(collector.cli(&["rescan", "--dry-run"]).contains(&format!("-{rule}")));
    assert_eq!(flags(), json!(["risk"]));
    assert!(collector.cli(&["rescan", "--token", &token]).contains("1 of 1 run changed"));
    assert_eq!(flags(), json!([]));

    fs::write(collector.path("config.yaml"), "retention: {runs: 1y}").unwrap();
    let problem = eventually("the notice", || {
        collector.get("status")["problems"]["config"].as_str().map(str::to_owned)
    });
    assert_eq!(problem, "the change to retention takes a restart");

    let healthy = collector.scalar("SELECT health FROM runs").as_f64().unwrap();
    collector.post(
        &format!("runs/{}/evaluations", script.id()),
        &json!({"name": "ci", "label": "fail"}),
    );
    collector.flush();
    let run = collector.get(&format!("runs/{}", script.id()));
    assert!(run["evaluations"][0]["name"] == "ci" && run["health"].as_f64().unwrap() < healthy);
}

#[test]
fn baselines_and_retention_survive_a_restart() {
    let mut collector = Collector::with_config("retention: {content: 2days}");
    let run = |trace, tokens| Script::new("a", trace).llm("gpt-4o", tokens, 10).end();
    (1..=40).for_each(|trace| collector.send(&run(trace, 1000)));
    collector.flush();
    collector.stop();
    // A start that sets no retention leaves it as it is.
    fs::write(collector.path("config.yaml"), "").unwrap();
    collector.launch();
    assert_eq!(collector.judge(&run(99, 90_000))["flags"], json!(["outlier"]));
    assert!(
        collector
            .as_writer("SHOW CREATE content_rows")
            .contains("arrived + toIntervalSecond(172800)")
    );
}

#[test]
fn a_backup_starts_beside_its_original_and_keeps_to_its_own_data() {
    let mut original = Collector::start();
    original.judge(&risky(1));
    original.stop();
    let mut restored = Collector::prepare("");
    let copy =
        Command::new("cp").arg("-a").args([original.path("data"), restored.path("data")]).status();
    assert!(copy.unwrap().success());
    original.launch();
    restored.launch();
    restored.judge(&risky(2));
    assert_eq!([&original, &restored].map(|it| it.scalar("SELECT count() FROM runs")), [1, 2]);
}

#[test]
fn roles_are_separate_and_other_origins_are_kept_out() {
    let mut exposed = Collector::prepare("");
    fs::write(exposed.path("open.yaml"), "listen: {api: '0.0.0.0:1'}").unwrap();
    let checked = failure(&exposed, &["config", "check", "open.yaml"]);
    assert!(
        checked.contains("auth.ingest_token") && checked.contains("auth.read_token"),
        "{checked}"
    );
    exposed.launch();
    let get = |name, value| {
        exposed.http.get(exposed.url("runs")).header(name, value).send().unwrap().status()
    };
    assert_eq!(
        [
            get("origin", "https://other.example"),
            get("host", "rebound.example:4320"),
            get("origin", &exposed.api)
        ],
        [403, 403, 200]
    );
    assert_eq!(fs::metadata(exposed.path("data")).unwrap().permissions().mode() & 0o077, 0);

    let collector =
        Collector::with_config("auth: {ingest_token: for-agents, read_token: for-people}");
    let operator = collector.operator_token();
    let erase = json!({"subject": {"user": "u"}});
    for (token, expected) in [
        ("wrong", [401, 401, 401]),
        ("for-agents", [200, 401, 401]),
        ("for-people", [401, 200, 401]),
        (&operator, [200, 200, 200]),
    ] {
        let calls = [
            collector.export_as("traces", "application/x-protobuf"),
            collector.http.get(collector.url("runs")),
            collector.http.post(collector.url("erase")).json(&erase),
        ];
        assert_eq!(
            calls.map(|call| call.bearer_auth(token).send().unwrap().status().as_u16()),
            expected,
            "{token}"
        );
    }
    json_of(
        collector.http.post(collector.url("flush")).basic_auth("public-key", Some("for-agents")),
    );
    assert!(
        !["for-agents", "for-people", &operator]
            .iter()
            .any(|token| collector.log().contains(token))
    );
    assert!(
        !fs::read_to_string(collector.path("data/operator-token.sha256"))
            .unwrap()
            .contains(&operator)
    );
}
