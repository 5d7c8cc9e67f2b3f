//! Two collectors on one ClickHouse, and one whose ClickHouse goes away.

use std::fs;

use serde_json::json;

use super::{Inbox, config, dangerous, listed, metrics, prepare, run, settle, wait_listed};
use crate::conversations::{obey_order, read_order};
use crate::harness::{Collector, eventually};
use crate::traffic::Script;

const RULES: &str = "rules:
  - {alert: Failing, expr: error_rate > 50%, window: 1h}
  - {alert: ClickHouseDown, collector: clickhouse_down, for: 3s}";

fn evaluates(collector: &Collector) -> bool {
    collector.get("alerts/rules")["evaluating"] == true
}

#[test]
fn each_alert_fires_once_and_an_outage_is_told() {
    let inbox = Inbox::open();
    let mut first = prepare("alerts: {rule_files: [rules.yaml], evaluation_interval: 1s}", RULES);
    first.launch();
    eventually("a leader", || evaluates(&first).then_some(()));
    let heartbeat = format!("  heartbeat: {{url: '{}/alive', interval: 1s}}", inbox.url);
    let mut second = prepare(&config(&inbox, &heartbeat), RULES);
    second.flags = vec!["--clickhouse-url".into(), first.clickhouse_url()];
    second.launch();

    // A collector with receivers goes before one without.
    eventually("a handover", || evaluates(&second).then_some(()));
    assert!(!evaluates(&first));
    first.send(&run("a", 1, false));
    let alert = inbox.expect("Failing", "firing", 1);
    fs::write(first.path("config.yaml"), config(&inbox, "")).unwrap();
    eventually("a handover back", || evaluates(&first).then_some(()));
    assert!(!evaluates(&second));

    first.send(&dangerous("b", 2));
    second.send(&dangerous("b", 3));
    inbox.expect("CriticalFinding", "firing", 2);
    // It catches up on both collectors' findings when it starts again.
    second.flush();
    second.stop();
    second.launch();
    let token = second.operator_token();
    second.cli(&["alerts", "silence", "agent=quiet", "--token", &token]);
    eventually("the silence to spread", || {
        first.get("silences").to_string().contains("quiet").then_some(())
    });
    first.send(&run("quiet", 4, false));
    assert_eq!(wait_listed(&second, "agent=quiet")["silenced"], true);
    (5..8).for_each(|trace| second.send(&run("a", trace, true)));
    assert_eq!(inbox.expect("Failing", "resolved", 1)["id"], alert["id"]);
    settle(&first, "Failing");
    inbox.expect("Failing", "firing", 1);
    inbox.expect("CriticalFinding", "firing", 2);

    first.stop();
    let outage = inbox.expect("ClickHouseDown", "firing", 1);
    eventually("a heartbeat", || {
        (inbox.messages("/alive").pop()?["clickhouse_up"] == false).then_some(())
    });
    assert!(metrics(&second).contains("spanwarden_clickhouse_up 0"));
    assert_eq!(second.get("alerts")["partial"], true);
    second.cli(&["alerts", "silence", "agent=later", "--token", &token]);
    second.stop();
    second.launch();
    assert_eq!(listed(&second, "rule=ClickHouseDown")[0]["id"], outage["id"]);

    first.launch();
    assert_eq!(inbox.expect("ClickHouseDown", "resolved", 1)["id"], outage["id"]);
    assert_eq!(wait_listed(&first, "rule=ClickHouseDown&state=resolved")["id"], outage["id"]);
    eventually("the silence", || {
        (first.scalar("SELECT count() FROM silences") == json!(2)).then_some(())
    });
    inbox.expect("ClickHouseDown", "firing", 1);
}

#[test]
fn a_hijack_that_is_split_between_collectors_raises_its_alert_once() {
    let (inbox, host) = (Inbox::open(), Collector::start());
    let rules = "rules: [{alert: Hijack, finding: {kind: hijack}}]";
    let pair = [(); 2].map(|()| {
        let mut collector = prepare(&config(&inbox, ""), rules);
        collector.flags = vec!["--clickhouse-url".into(), host.clickhouse_url()];
        collector.launch();
        collector
    });
    let script = obey_order(read_order(Script::new("a", 1))).end();
    // Each has the trace open before the other's half is stored.
    pair[0].send_spans("a", script.spans[2..].to_vec());
    pair[1].send_spans("a", script.spans[1..2].to_vec());
    eventually("both", || (host.scalar("SELECT count() FROM otel_traces") == 2).then_some(()));
    pair[0].send_spans("a", script.spans[..1].to_vec());
    pair.iter().for_each(Collector::flush);
    inbox.expect("Hijack", "firing", 1);
    assert_eq!(host.scalar("SELECT outcome FROM runs WHERE has(flags, 'hijack')"), "success");

    // A turn that comes late raises the alert on the one that it corrects.
    let turn = |script: Script| script.end().with("session.id", "s");
    let first = turn(read_order(Script::new("a", 2)));
    pair[0].judge(&turn(obey_order(Script::new("a", 3))));
    pair[1].judge(&first);
    inbox.expect("Hijack", "firing", 2);
}
