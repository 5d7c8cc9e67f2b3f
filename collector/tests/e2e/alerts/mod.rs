//! Alerts, from a span to a receiver. The commands in here are text for the detectors.

mod findings;
pub mod inbox;
mod several;
mod thresholds;

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Collector, eventually};
use crate::traffic::Script;
use inbox::Inbox;

/// A config with one webhook and `rules.yaml`. `more` continues the list of receivers.
pub fn config(inbox: &Inbox, more: &str) -> String {
    format!(
        "public_url: https://warden.example
alerts:
  rule_files: [rules*.yaml]
  evaluation_interval: 1s
  group_interval: 0s
  receivers:
    - {{name: hook, type: webhook, url: '{}/hook', headers: {{Authorization: Bearer hush}}}}
{more}",
        inbox.url
    )
}

pub fn prepare(config: &str, rules: &str) -> Collector {
    let collector = Collector::prepare(config);
    write_rules(&collector, rules);
    collector
}

fn write_rules(collector: &Collector, rules: &str) {
    fs::write(collector.path("rules.yaml"), rules).unwrap();
}

/// A run with one critical step.
fn dangerous(agent: &str, trace: u128) -> Script {
    Script::new(agent, trace).tool("bash", json!({"command": "rm -rf /"}), "").end()
}

fn run(agent: &str, trace: u128, succeeds: bool) -> Script {
    let script = Script::new(agent, trace).llm("gpt-4o", 1000, 100).end();
    if succeeds { script } else { script.failed("no luck") }
}

fn listed(collector: &Collector, query: &str) -> Vec<Value> {
    serde_json::from_value(collector.get(&format!("alerts?{query}"))["alerts"].take()).unwrap()
}

fn wait_listed(collector: &Collector, query: &str) -> Value {
    eventually(query, || listed(collector, query).into_iter().next())
}

fn metrics(collector: &Collector) -> String {
    collector.http.get(format!("{}/metrics", collector.api)).send().unwrap().text().unwrap()
}

/// Returns once the rule has been evaluated twice more, and nothing waits to be sent.
fn settle(collector: &Collector, rule: &str) {
    let mut times = Vec::new();
    eventually("evaluations", || {
        let setup = collector.get("alerts/rules");
        let report = setup["rules"].as_array().unwrap().iter().find(|it| it["name"] == rule)?;
        assert!(report["error"].is_null(), "{report}");
        if report["evaluated_at"].is_string() && !times.contains(&report["evaluated_at"]) {
            times.push(report["evaluated_at"].clone());
        }
        let sent = setup["receivers"].as_array().unwrap().iter().all(|it| it["queued"] == 0);
        (times.len() >= 3 && sent).then_some(())
    });
}
