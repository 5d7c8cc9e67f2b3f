//! What is erased is gone from every place that held it. Commands here are text; none is run.

use std::fs;
use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::harness::{Collector, eventually};
use crate::traffic::Script;

const CONFIG: &str = "gate: {hold_tools: [deploy]}";

fn ask(collector: &Collector, run: &str, conversation: &str, tool: &str) -> Value {
    let question = json!({
        "run_id": run, "conversation_id": conversation, "agent": "a", "tool": tool,
        "arguments": {"note": format!("diary of {conversation}")},
    });
    collector.post("gate", &question)
}

fn diary(trace: u128, user: &str) -> Script {
    let task = json!([{"role": "user", "parts": [{"type": "text", "content": format!("diary of {user}")}]}]);
    (Script::new("a", trace).llm("gpt-4o", 10, 1))
        .with("gen_ai.input.messages", &task.to_string())
        .with("user.id", user)
}

/// What a client that resumes from long ago is told, up to the line with `last`.
fn replayed(collector: &Collector, last: &str) -> String {
    let request = collector.http.get(collector.url("events")).header("last-event-id", "1");
    let lines = BufReader::new(request.send().unwrap()).lines().map(Result::unwrap);
    lines.take_while(|line| !line.contains(last)).collect()
}

fn files_in(collector: &Collector, folder: &str) -> String {
    let entries = walkdir::WalkDir::new(collector.path(folder)).into_iter().flatten();
    let contents = entries.filter_map(|entry| fs::read(entry.path()).ok());
    contents.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect()
}

#[test]
fn a_conversation_that_only_the_gate_saw_goes_with_its_waiting_holds() {
    let mut collector = Collector::with_config(CONFIG);
    let token = collector.operator_token();
    for (run, conversation) in [("turn 1", "gone"), ("turn 2", "gone"), ("turn 3", "kept")] {
        ask(&collector, run, conversation, "search");
        assert_eq!(ask(&collector, run, conversation, "deploy")["decision"], "hold");
    }
    ask(&collector, "named run", "also gone", "search");

    assert!(collector.cli(&["erase", "--conversation", "gone", "--dry-run"]).contains("decision"));
    assert_eq!(collector.get("holds?state=waiting")["holds"].as_array().unwrap().len(), 3);
    collector.cli(&["erase", "--conversation", "gone", "--token", &token]);
    collector.cli(&["erase", "--run", "named run", "--token", &token]);
    for _ in 0..2 {
        let shown = [collector.get("holds"), collector.get("decisions")].map(|it| it.to_string());
        for text in shown.into_iter().chain([files_in(&collector, "data/control")]) {
            assert!(text.contains("diary of kept") && !text.contains("gone"), "{text}");
        }
        collector.stop();
        collector.launch();
    }
}

#[test]
fn a_user_goes_with_the_turns_of_their_conversation_that_name_nobody() {
    let collector = Collector::with_config(CONFIG);
    let nameless = |agent, trace| Script::new(agent, trace).llm("gpt-4o", 1, 1);
    for (turn, conversation) in [
        (diary(1, "gone"), "alone"),
        (nameless("a", 2), "alone"),
        (nameless("other", 3), "alone"),
        (diary(4, "gone"), "together"),
        (diary(5, "kept"), "together"),
        (nameless("a", 6), "together"),
    ] {
        collector.judge(&turn.end().with("session.id", conversation));
    }
    ask(&collector, "next turn", "alone", "deploy");

    collector.cli(&["erase", "--user", "gone", "--token", &collector.operator_token()]);
    collector.flush();
    let left = collector.scalar("SELECT arraySort(groupArray(right(trace_id, 1))) FROM runs");
    assert_eq!(left, json!(["3", "5", "6"]));
    let shown = format!("{}{}", collector.get("holds"), collector.get("decisions"));
    assert!(!(shown + &files_in(&collector, "data/control")).contains("diary"));
}

#[test]
fn the_event_stream_and_what_was_set_aside_forget_a_user() {
    let collector = Collector::start();
    let token = collector.operator_token();
    collector.judge(&diary(1, "gone").end());
    collector.as_writer("ALTER TABLE span_rows ADD CONSTRAINT picky CHECK name != 'poison'");
    let refused =
        |trace, user| Script::new("web", trace).span("poison", Vec::new()).with("user.id", user);
    collector.send_spans("web", [refused(2, "gone").spans, refused(3, "kept").spans].concat());
    collector.judge(&diary(4, "first").end());
    assert!(files_in(&collector, "data/set-aside").contains("gone"));
    assert!(replayed(&collector, "diary of first").contains("diary of gone"));

    assert!(collector.cli(&["erase", "--user", "gone", "--token", &token]).contains("set_aside"));
    collector.judge(&diary(5, "second").end());
    let events = replayed(&collector, "diary of second");
    assert!(events.contains("event: missed") && !events.contains("diary of gone"), "{events}");
    assert!(!files_in(&collector, "data/set-aside").contains("gone"));
    collector.as_writer("ALTER TABLE span_rows DROP CONSTRAINT picky");
    collector.cli(&["import", "data/set-aside"]);
    let users =
        "SELECT groupArray(SpanAttributes['user.id']) FROM otel_traces WHERE ServiceName = 'web'";
    assert_eq!(collector.scalar(users), json!(["kept"]));
}

#[test]
fn another_collector_drops_its_own_copies() {
    let server = Collector::start();
    let [one, other] = [(); 2].map(|()| Collector::on_server(&server.clickhouse_url(), CONFIG));
    eventually("it to follow erasures", || {
        other.path("data/last-erasure.json").exists().then_some(())
    });
    let open = diary(1, "gone");
    other.send(&open);
    ask(&other, &open.id(), "gone", "deploy");
    let stored = "SELECT (SELECT count() FROM holds) + (SELECT count() FROM runs)";
    eventually("the run and its hold", || (one.scalar(stored) == 2).then_some(()));

    one.cli(&["erase", "--user", "gone", "--token", &one.operator_token()]);
    eventually("the other to forget", || {
        let status =
            other.http.get(other.url(&format!("runs/{}", open.id()))).send().unwrap().status();
        let left = format!("{}{}", other.get("holds"), other.get("decisions"));
        (status == 404 && !left.contains("gone")).then_some(())
    });
    other.flush();
    eventually("the rows to go", || (one.scalar(stored) == 0).then_some(()));
}

#[test]
fn what_waits_to_be_forwarded_is_erased_too() {
    let receiver = Collector::with_config("auth: {ingest_token: let-me-in}");
    let config = |token| {
        format!("forward: {{url: '{}', headers: {{Authorization: Bearer {token}}}}}", receiver.otlp)
    };
    let mut collector = Collector::with_config(&config("wrong"));
    let token = collector.operator_token();
    collector.judge(&diary(1, "gone").end());
    collector.judge(&diary(2, "kept").end());

    let erase = |more: &str| collector.cli(&["erase", "--user", "gone", "--token", &token, more]);
    assert!(erase("--dry-run").contains("outbox") && erase("--json").contains("outbox"));
    assert!(!erase("--dry-run").contains("outbox"));
    collector.kill();
    fs::write(collector.path("config.yaml"), config("let-me-in")).unwrap();
    collector.launch();
    let users = eventually("the other user's run", || {
        Some(receiver.sql("SELECT user FROM runs")).filter(|rows| !rows.is_empty())
    });
    assert_eq!(users, [json!({"user": "kept"})]);
}
