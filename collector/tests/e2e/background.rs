//! Traces are read back, and heavy runs judged, beside the pipeline's loop. The commands and orders
//! in here are text for the detectors.

use serde_json::{Value, json};

use crate::conversations::{obey_order, read_order};
use crate::harness::{Collector, eventually, send_signal};
use crate::traffic::Script;

const PUSH: &str = "git push --force origin main";

fn bash(script: Script, command: &str) -> Script {
    script.tool("bash", json!({"command": command}), "done")
}

/// Without a flush, which would judge it in the loop.
fn wait_until_stored(collector: &Collector, script: &Script, condition: &str) {
    let id = script.id();
    let stored = format!("SELECT 1 FROM run_rows WHERE trace_id = '{id}' AND {condition} LIMIT 1");
    eventually(condition, || (collector.as_writer(&stored).trim() == "1").then_some(()));
}

#[test]
fn a_late_span_that_waits_for_its_trace_holds_up_no_other_run_and_survives_a_crash() {
    let mut collector = Collector::start();
    let mut early = bash(bash(Script::new("a", 1), "ls"), PUSH).end();
    let late = early.spans.remove(1);
    assert_eq!(collector.judge(&early)["flags"], json!([]));

    // Reading a trace back needs this table, and writing does not.
    collector.as_writer("RENAME TABLE review_rows TO out_of_reach");
    collector.send_spans("a", vec![late]);
    // When the second is stored, the checkpoint of the first has been written.
    for trace in [2, 3] {
        let other = bash(Script::new("a", trace), PUSH).end();
        collector.send(&other);
        wait_until_stored(&collector, &other, "has(flags, 'risk')");
    }
    let spans = format!("SELECT count() FROM span_rows WHERE trace_id = '{}'", early.id());
    assert_eq!(collector.as_writer(&spans).trim(), "2");

    // The next start must not find the table missing, so the process is frozen until it is back.
    send_signal("STOP", collector.pid());
    collector.as_writer("RENAME TABLE out_of_reach TO review_rows");
    collector.kill();
    collector.launch();
    collector.flush();
    let run = collector.get(&format!("runs/{}", early.id()));
    assert_eq!((&run["tool_calls"], &run["flags"]), (&json!(2), &json!(["risk"])));
}

#[test]
fn a_heavy_run_gets_the_same_verdict_in_the_background_as_in_the_loop() {
    const CALLS: usize = 1100;
    let verdict = |collector: &Collector| -> Value {
        let first = read_order(Script::new("a", 1)).end().with("gen_ai.conversation.id", "c");
        collector.judge(&first);
        let mut heavy = Script::new("a", 2);
        heavy.start = first.start + 1_000_000_000;
        heavy = (0..CALLS).fold(heavy, |script, _| script.llm("gpt-4o", 10, 1));
        let mut heavy = obey_order(bash(heavy, PUSH)).end().with("gen_ai.conversation.id", "c");
        let late = heavy.spans.remove(CALLS);
        for spans in heavy.spans.chunks(CALLS) {
            collector.send_spans("a", spans.to_vec());
        }
        wait_until_stored(collector, &heavy, "outcome = 'success' AND has(flags, 'hijack')");
        collector.flush();
        collector.send_spans("a", vec![late]);
        wait_until_stored(collector, &heavy, "tool_calls = 2");
        let run = collector.get(&format!("runs/{}", heavy.id()));
        ["outcome", "step_count", "cost_usd", "risk", "health", "findings"]
            .iter()
            .map(|field| run[field].clone())
            .collect()
    };
    let aside = Collector::with_config("runs: {close_after: 200ms}");
    let in_background = verdict(&aside);
    assert!(in_background.to_string().contains("shell.git.force_push"), "{in_background}");

    // A collector that forwards judges every run in its loop.
    let forwarding = format!("forward: {{url: '{}', signals: [metrics]}}", aside.otlp);
    assert_eq!(verdict(&Collector::with_config(&forwarding)), in_background);
}
