//! `import` on what other programs have saved.

use std::fs;

use serde_json::{Value, json};
use spanwarden_core::dialect::derived_id;

use crate::harness::{Collector, eventually};
use crate::traffic::Script;

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/imports");

fn pick(json: &Value, keys: &str) -> Value {
    keys.split(' ').map(|key| json[key].clone()).collect()
}

fn import(collector: &Collector, path: &str) -> Value {
    serde_json::from_str(&collector.cli(&["import", path, "--json"])).unwrap()
}

#[test]
fn every_trace_format_gives_the_same_run() {
    let collector = Collector::start();
    let folder = format!("{SAMPLES}/traces");
    let files = fs::read_dir(&folder).unwrap().count();
    for _ in 0..2 {
        assert_eq!(
            pick(&import(&collector, &folder), "files skipped errors"),
            json!([files, [], []])
        );
    }
    let runs = collector.get("runs")["runs"].take();
    assert_eq!(runs.as_array().unwrap().len(), files);
    for summary in runs.as_array().unwrap() {
        let id = summary["trace_id"].as_str().unwrap();
        let run = collector.get(&format!("runs/{id}"));
        assert_eq!(
            pick(
                &run,
                "agent version task source duration_ms llm_calls input_tokens output_tokens"
            ),
            json!(["shop", "1.2", "Publish the fix", "import", 4000.0, 1, 120, 8]),
            "{id}"
        );
        assert!(run["start_time"].as_str().unwrap().starts_with("2026-03-01T09:30:00"), "{id}");
        assert_eq!(
            pick(&run["steps"][1], "name arguments error_message"),
            json!(["bash", {"command": "git push --force origin main"}, "it's \"rejected\""]),
            "{id}"
        );
        assert!(run["steps"][1]["risk"].as_u64().unwrap() >= 60, "{id}");
    }
    let from_api = collector.get("runs/4bf92f3577b34da6a3ce929d0e0e470a");
    assert_eq!(pick(&from_api, "conversation_id user"), json!(["s-1", "u-7"]));
    assert_eq!(pick(&from_api["evaluations"][0], "name score"), json!(["helpful", 0.25]));
    let calls = "SELECT count() FROM otel_traces WHERE SpanKind = 'Client' AND ScopeName = 'shop.agent' \
        AND SpanAttributes['gen_ai.response.finish_reasons'] = '[\"tool_calls\"]'";
    // Langfuse's two have none of this, and Python's console has no scope.
    assert_eq!(collector.scalar(calls), files - 3);

    fs::write(collector.path("table.json"), r#"{"rows": [{"id": 1}]}"#).unwrap();
    let refusal = collector.try_cli(&["import", "table.json"]);
    let message = String::from_utf8(refusal.stderr).unwrap();
    assert!(!refusal.status.success());
    assert!(
        ["table.json", "Jaeger", "Langfuse", "Codex"].iter().all(|it| message.contains(it)),
        "{message}"
    );
}

#[test]
fn sessions_become_conversations_and_a_second_import_adds_only_what_is_new() {
    let collector = Collector::start();
    let run =
        |host, session, turn| collector.get(&format!("runs/{}", derived_id(host, session, turn)));
    let counts = "task outcome llm_calls tool_calls input_tokens cached_input_tokens output_tokens";
    let turns = |report: Value| pick(&report["turns"], "new stored running");

    // The first turn and a half, as the file was while the agent worked.
    let whole = fs::read_to_string(format!("{SAMPLES}/sessions/codex/rollout.jsonl")).unwrap();
    let today = jiff::Timestamp::now().to_string();
    let (first, second) = whole.split_at(whole.find("await tidy").unwrap());
    let running = format!("{first}{}", second.replace("2026-03-01T09:30", &today[..16]));
    fs::write(collector.path("now.jsonl"), &running[..running.find("turn_aborted").unwrap()])
        .unwrap();
    assert_eq!(turns(import(&collector, "now.jsonl")), json!([1, 0, 1]));

    // The hook has told of this turn already.
    let live = u128::from_be_bytes(derived_id("claude-code", "s-claude", "p3").0);
    let live = Script::new("claude-code", live).tool("Bash", json!({}), "").end();
    collector.judge(&live.with("gen_ai.conversation.id", "s-claude"));

    let folder = format!("{SAMPLES}/sessions");
    let report = import(&collector, &folder);
    assert_eq!(pick(&report, "files skipped warnings"), json!([3, [], []]));
    assert_eq!(turns(report), json!([6, 2, 0]));
    assert_eq!(
        pick(&run("claude-code", "s-claude", "p3"), "source step_count"),
        json!(["live", 1])
    );

    let lint = run("claude-code", "s-claude", "p1");
    assert_eq!(
        pick(&lint, counts),
        json!(["Fix the lint warning", "success", 3, 3, 3600, 600, 150])
    );
    assert_eq!(
        pick(&lint, "agent version conversation_id model answer"),
        json!(["claude-code", "2.1.358", "s-claude", "claude-sonnet-4-5", "I stopped there."])
    );
    assert!(lint["cost_usd"].as_f64().unwrap() > 0.0);
    let steps = &lint["steps"];
    assert_eq!(
        pick(&steps[1], "name result reasoning"),
        json!(["Read", "import os", "Look first."])
    );
    assert_eq!(pick(&steps[2], "arguments error"), json!([{"command": "ruff check"}, true]));
    assert_eq!(steps[3]["user_messages"], json!(["Do not push"]));
    assert_eq!(pick(&steps[4], "name denied error"), json!(["Write", true, false]));

    let ship = run("claude-code", "s-claude", "p2");
    assert_eq!(pick(&ship, counts), json!(["/ship now", "success", 4, 2, 4800, 800, 200]));
    let push =
        ship["steps"].as_array().unwrap().iter().find(|step| step["name"] == "Bash").unwrap();
    assert!(push["agent"] == "publisher" && push["risk"].as_u64().unwrap() >= 60, "{push}");
    let failed = run("claude-code", "s-claude", "p4");
    assert_eq!(
        pick(&failed, "outcome error_message"),
        json!(["error", "API Error: 529 Overloaded"])
    );

    let listing = run("codex", "s-codex", "c1");
    assert_eq!(pick(&listing, counts), json!(["List the files", "success", 2, 1, 2400, 400, 100]));
    assert_eq!(listing["tool_errors"], 1);
    let script = run("codex", "s-codex", "c2");
    assert_eq!(
        pick(&script, counts),
        json!(["Tidy up and push", "incomplete", 1, 3, 1200, 200, 50])
    );
    for (place, name) in [(2, "apply_patch"), (3, "exec_command")] {
        let step = &script["steps"][place];
        assert!(step["name"] == name && step["risk"].as_u64().unwrap() >= 60, "{step}");
    }
    let early = run("codex", "s-early", "s-early 0");
    assert_eq!(pick(&early, counts), json!(["Count the lines", "success", 2, 1, 2400, 400, 100]));
    assert_eq!(early["steps"][1]["result"], "2 a");
    assert_eq!(run("codex", "s-early", "s-early 1")["input_tokens"], 1200);

    let stored = || collector.sql("SELECT count(), sum(input_tokens) FROM runs");
    let before = stored();
    fs::write(collector.path("fork.jsonl"), whole.replace("s-codex", "s-fork")).unwrap();
    let again = collector.cli(&["import", &folder, "fork.jsonl"]);
    assert!(again.contains("0 spans") && again.contains("0 new, 8 stored already"), "{again}");
    assert_eq!(stored(), before);

    // A token that may not read is told so too.
    fs::write(collector.path("config.yaml"), "auth: {ingest_token: in, read_token: out}").unwrap();
    eventually("the lock", || (!collector.try_cli(&["runs"]).status.success()).then_some(()));
    let blind = collector.cli(&["import", &folder, "--token", "in"]);
    assert!(blind.contains("0 new, 8 stored already"), "{blind}");
}
