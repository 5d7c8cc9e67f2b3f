//! Data folders as earlier versions left them. A folder under `tests/formats` never changes.

use std::process::Command;

use serde_json::json;

use crate::harness::{Collector, json_of};

/// Its collector never reached ClickHouse, and was killed. The hold's expiry is moved a century on.
#[test]
fn format_1_opens_with_an_undrained_journal_and_a_waiting_hold() {
    // Retention counts from when the folder was written.
    let mut collector = Collector::prepare("retention: {runs: 30y, spans: 30y, content: 30y}");
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/1");
    assert!(
        Command::new("cp")
            .arg("-R")
            .arg(folder)
            .arg(collector.path("data"))
            .status()
            .unwrap()
            .success()
    );
    collector.launch();
    collector.flush();
    assert_eq!(
        collector.scalar("SELECT (agent, outcome, step_count) FROM runs"),
        json!(["bench", "success", 4])
    );
    assert_eq!(collector.scalar("SELECT count() FROM otel_traces"), 5);

    let hold = "holds/b63f0ba80a6d5a19d2a04cad0ae5d24f";
    assert_eq!(collector.get(&format!("{hold}?wait=0"))["decision"], "hold");
    let decide = collector.http.post(collector.url(hold)).bearer_auth(collector.operator_token());
    json_of(decide.json(&json!({"decision": "allow"})));
    let decided = collector.get(hold);
    assert_eq!(
        json!([decided["decision"], decided["arguments"]]),
        json!(["allow", {"to": "production"}])
    );
}
