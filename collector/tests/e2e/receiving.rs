//! What exporters send, checked in the stored rows.

use serde_json::json;

use crate::harness::Collector;
use crate::traffic::Script;

#[test]
fn a_batch_sent_again_is_stored_once_billed_once_and_no_loop() {
    let mut collector = Collector::start();
    let script = Script::new("a", 1)
        .llm("gpt-4o", 100, 10)
        .tool("search", json!({"q": "x"}), &"found ".repeat(50))
        .end();
    let first = collector.judge(&script);
    assert_eq!((&first["input_tokens"], &first["flags"]), (&json!(100), &json!([])));
    collector.send(&script);
    collector.stop();
    collector.launch();
    assert_eq!(collector.judge(&script), first);
    assert_eq!(collector.scalar("SELECT count() FROM span_rows"), 3);
    assert_eq!(collector.scalar("SELECT count() FROM content_rows"), 1);
    assert_eq!(collector.scalar("SELECT sum(input_tokens) FROM runs"), 100);
    assert_eq!(collector.get("runs")["runs"].as_array().unwrap().len(), 1);
}
