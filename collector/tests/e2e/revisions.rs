//! A later revision never knows less, whatever expired, what the clock says or how long the run
//! is. The commands in here are text for the detectors.

use serde_json::{Value, json};

use crate::harness::{Collector, eventually};
use crate::traffic::Script;

const PUSH: &str = "git push --force origin main";

fn bash(script: Script, command: &str) -> Script {
    script.tool("bash", json!({"command": command, "why": "as was asked ".repeat(20)}), "done")
}

fn verdict(run: &Value) -> Value {
    let fields = ["outcome", "risk", "flags", "user", "findings", "cost_usd", "health", "agent"];
    fields.iter().map(|field| run[field].clone()).collect()
}

#[test]
fn a_run_keeps_its_verdict_when_its_spans_or_content_have_expired() {
    let collector = Collector::start();
    let steps =
        "SELECT name, risk, shape, result_bytes FROM steps WHERE position <= 2 AND trace_id";
    for (trace, expired) in [(1, &["content_rows"][..]), (2, &["content_rows", "span_rows"])] {
        let script = bash(Script::new("a", trace).llm("gpt-4o", 900, 10), PUSH).end();
        let script = script.with("user.id", "u-7");
        let (id, before) = (script.id(), collector.judge(&script));
        let steps = || collector.sql(&format!("{steps} = '{id}'"));
        let steps_before = steps();
        assert_eq!(before["flags"], json!(["risk"]));
        expired.iter().for_each(|table| _ = collector.as_writer(&format!("TRUNCATE {table}")));

        let evaluation = json!({"name": "ci", "label": "pass"});
        collector.post(&format!("runs/{id}/evaluations"), &evaluation);
        collector.flush();
        let run = collector.get(&format!("runs/{id}"));
        assert_eq!(verdict(&run), verdict(&before));
        assert_eq!(run["evaluations"][0]["name"], "ci");

        // Each late span is added once, however often it comes.
        let late = bash(bash(script, "ls"), "rm -rf /");
        for span in [3, 4, 4] {
            collector.send_spans("a", vec![late.spans[span].clone()]);
            collector.flush();
        }
        let run = collector.get(&format!("runs/{id}"));
        let told = ["outcome", "user", "tool_calls", "cost_usd"].map(|field| run[field].clone());
        assert_eq!(json!(told), json!(["success", "u-7", 3, before["cost_usd"]]));
        assert_eq!(run["findings"][0], before["findings"][0]);
        assert!(run["risk"].as_u64() > before["risk"].as_u64(), "{run}");
        assert_eq!(run["steps"][1]["arguments"], Value::Null);
        assert_eq!(run["steps"][3]["arguments"]["command"], "rm -rf /");
        assert_eq!((run["evaluations"].as_array().unwrap().len(), steps()), (1, steps_before));
    }
}

#[test]
fn reviews_and_evaluations_count_when_spans_or_content_have_expired() {
    let collector = Collector::start();
    let token = collector.operator_token();
    for (trace, expired) in [(1, &["content_rows"][..]), (2, &["content_rows", "span_rows"])] {
        let script = bash(Script::new("a", trace).llm("gpt-4o", 900, 10), PUSH).end();
        let (id, open) = (script.id(), collector.judge(&script));
        let rule = open["findings"][0]["rule"].as_str().unwrap();
        let told = |run: &Value| (verdict(run), run["steps"][1]["quality"].clone());
        let review = |mark: &str| {
            collector.cli(&["review", &id, rule, mark, "--token", &token]);
            told(&collector.get(&format!("runs/{id}")))
        };
        let dismissed = review("false");
        assert_eq!(dismissed.0[2], json!([]));
        expired.iter().for_each(|table| _ = collector.as_writer(&format!("TRUNCATE {table}")));

        for _ in 0..2 {
            assert_eq!(review("open"), told(&open));
            assert_eq!(review("false"), dismissed);
        }
        collector.post(&format!("runs/{id}/evaluations"), &json!({"name": "ci", "label": "fail"}));
        collector.flush();
        assert!(collector.get(&format!("runs/{id}"))["health"].as_f64().unwrap() <= 0.25);
    }
}

#[test]
fn a_revision_outranks_one_from_a_clock_that_was_ahead() {
    let mut collector = Collector::start();
    let script = bash(bash(Script::new("a", 1), "ls"), PUSH).end();
    collector.send_spans("a", script.spans[..1].to_vec());
    collector.stop();
    collector.launch();
    collector.flush();
    collector.as_writer(
        "INSERT INTO run_rows SELECT * REPLACE (revision + 3600000000000 AS revision) FROM run_rows FINAL",
    );
    collector.judge(&script);
    let runs = collector.sql("SELECT outcome, flags FROM runs");
    assert_eq!(runs, [json!({"outcome": "success", "flags": ["risk"]})]);
}

#[test]
fn every_step_of_a_run_that_outgrows_its_memory_is_counted_and_judged() {
    const CALLS: usize = 60;
    let mut collector = Collector::with_config("limits: {open_runs_memory: 2MiB}");
    let (mut script, mut history) = (Script::new("a", 1), String::new());
    for call in 0..CALLS {
        history += &format!("Observation {call}: all is well.\n").repeat(60);
        script = script.llm("gpt-4o", 1000, 100).with("gen_ai.prompt", &history);
    }
    let script = bash(script, PUSH).end();
    for (index, spans) in script.spans.chunks(8).enumerate() {
        collector.send_spans("a", spans.to_vec());
        if index == 5 {
            collector.kill();
            collector.launch();
            collector.send_spans("a", spans.to_vec());
        }
    }
    collector.flush();
    let one = collector.judge(&Script::new("b", 2).llm("gpt-4o", 1000, 100).end());
    let cost = CALLS as f64 * one["cost_usd"].as_f64().unwrap();

    for _ in 0..2 {
        let run = collector.get(&format!("runs/{}", script.id()));
        let told = ["outcome", "llm_calls", "tool_calls", "input_tokens"].map(|it| run[it].clone());
        assert_eq!(json!(told), json!(["success", CALLS, 1, 1000 * CALLS]));
        assert!(run["flags"].as_array().unwrap().contains(&json!("risk")));
        assert!((run["cost_usd"].as_f64().unwrap() - cost).abs() < 1e-9);
        assert!(run["notices"].to_string().contains("too_large"), "{}", run["notices"]);
        collector.judge(&script);
    }
}

#[test]
fn a_history_that_is_one_growing_string_is_stored_once() {
    let collector = Collector::start();
    let (mut script, mut history) = (Script::new("a", 1), String::new());
    for call in 0..60 {
        history += &format!("Observation {call}: all is well.\n").repeat(60);
        script = script.llm("gpt-4o", 1000, 100).with("gen_ai.prompt", &history);
    }
    // The second half finds the first one's start in ClickHouse.
    for spans in script.end().spans.chunks(31) {
        collector.send_spans("a", spans.to_vec());
        collector.flush();
    }
    let stored = collector.scalar("SELECT sum(length(text)) FROM content").as_u64().unwrap();
    assert!(stored < 2 * history.len() as u64, "{stored}");
    assert!(collector.cli(&["export"]).contains(&json!(history).to_string()));
}

#[test]
fn new_traces_are_told_from_stored_ones_without_a_search() {
    let mut collector = Collector::start();
    let old = bash(bash(Script::new("a", 1), PUSH), "ls").end();
    collector.send_spans("a", old.spans[..1].to_vec());
    collector.flush();
    collector.as_writer(
        "INSERT INTO span_rows (arrived, trace_id, span_id) \
         SELECT now(), lower(hex(MD5(toString(intDiv(number, 20))))), number FROM numbers(200000)",
    );
    collector.stop();
    collector.launch();
    let rows_read = || -> u64 {
        let read = "SELECT sum(value) FROM system.events WHERE event = 'SelectedRows'";
        collector.as_writer(read).trim().parse().unwrap()
    };
    let mut traces = 2..;
    eventually("new runs that read few rows", || {
        let before = rows_read();
        let runs = traces.by_ref().take(1000).map(|trace| Script::new("a", trace).end().spans);
        collector.send_spans("a", runs.flatten().collect());
        collector.flush();
        (rows_read() - before < 20_000).then_some(())
    });
    collector.send_spans("a", old.spans[1..].to_vec());
    collector.flush();
    assert_eq!(collector.get(&format!("runs/{}", old.id()))["tool_calls"], 2);
}
