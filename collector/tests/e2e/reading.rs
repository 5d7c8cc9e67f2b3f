//! What a reader gets, and what one can take up.

use std::io::Read;

use serde_json::json;

use crate::harness::{Collector, json_of};
use crate::traffic::Script;

#[test]
fn a_hold_shows_its_call_only_to_a_reader() {
    let collector =
        Collector::with_config("auth: {read_token: reader}\ngate: {hold_tools: [deploy]}");
    let question = json!({
        "run_id": "r", "agent": "a", "tool": "deploy",
        "arguments": {"to": "private place"}, "reasoning": "private thought",
    });
    let path = format!("holds/{}", collector.post("gate", &question)["hold_id"].as_str().unwrap());
    for path in [path.clone(), format!("{path}?wait=0")] {
        let reply = collector.get(&path);
        assert!(reply["decision"] == "hold" && !reply.to_string().contains("private"), "{reply}");
    }
    let read = json_of(collector.http.get(collector.url(&path)).bearer_auth("reader"));
    assert_eq!(read["arguments"], question["arguments"]);

    let ruling = json!({"decision": "allow", "arguments": {"to": "staging"}});
    let token = collector.operator_token();
    json_of(collector.http.post(collector.url(&path)).bearer_auth(token).json(&ruling));
    let reply = collector.get(&format!("{path}?wait=0"));
    assert!(reply["arguments"] == ruling["arguments"] && !reply.to_string().contains("private"));
}

#[test]
fn a_slow_reader_of_a_large_run_holds_up_no_small_one_and_frees_its_turn() {
    let mut collector = Collector::start();
    let result = "0123456789".repeat(2_000_000);
    let large = Script::new("a", 1).tool("dump", json!({}), &result).end();
    let small = Script::new("a", 2).tool("dump", json!({}), "little").end();
    collector.send(&large);
    collector.judge(&small);
    collector.stop();
    collector.launch();
    let path = format!("runs/{}", large.id());

    let mut slow = collector.http.get(collector.url(&path)).send().unwrap();
    slow.read_exact(&mut [0; 100]).unwrap();
    assert!(!slow.headers().contains_key("content-length"), "it is sent as it is made");
    assert_eq!(collector.get(&format!("runs/{}", small.id()))["steps"][0]["result"], "little");
    drop(slow);
    assert!(collector.get(&path)["steps"][0]["result"] == result.as_str());
}
