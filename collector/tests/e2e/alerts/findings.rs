//! Alerts on findings and events, and how they reach receivers.

use std::fs;

use prost::Message;
use serde_json::{Value, json};
use spanwarden_core::otlp::text_pair;

use super::{Inbox, config, dangerous, listed, metrics, prepare, settle, wait_listed, write_rules};
use crate::harness::{Collector, eventually, json_of};
use crate::traffic::{Script, request};

fn saved_state(collector: &Collector) -> Value {
    serde_json::from_slice(&fs::read(collector.path("data/alerts.json")).unwrap()).unwrap()
}

#[test]
fn a_finding_is_sent_once_whatever_befalls_the_collector() {
    let inbox = Inbox::open();
    let mut collector = prepare(&config(&inbox, ""), "rules: [{alert: RiskyStep, enabled: false}]");
    collector.launch();

    // The run is still open, and nothing is flushed.
    let first = dangerous("ops", 1);
    collector.send_spans("ops", first.spans[..1].to_vec());
    let alert = inbox.expect("CriticalFinding", "firing", 1);
    assert_eq!(alert["url"], format!("https://warden.example/runs/{}", first.id()));
    assert_eq!(
        (&alert["severity"], &alert["labels"]["kind"]),
        (&json!("critical"), &json!("risk"))
    );
    assert!(alert["description"].as_str().unwrap().contains("rm -rf /"), "{alert}");
    assert_eq!(inbox.authorization("/hook"), "Bearer hush");
    collector.send(&first);

    let import = collector.http.post(collector.url("import/traces"));
    let import = import.header("content-type", "application/x-protobuf");
    assert!(import.body(dangerous("old", 2).body()).send().unwrap().status().is_success());
    // Stored with no alert, as if its event had been lost.
    let forced = json!({"command": "git push --force origin feature && git reset --hard HEAD~3"});
    let lost = collector.judge(&Script::new("ops", 3).tool("bash", forced, "ok").end());
    let high =
        lost["findings"].as_array().unwrap().iter().filter(|it| it["severity"] == "high").count();
    assert!(high > 0, "{lost}");

    inbox.refuse(true);
    collector.send(&dangerous("ops", 4));
    eventually("retries", || (inbox.refused() >= 2).then_some(()));
    let report = collector.get("alerts/rules");
    assert_eq!(report["receivers"][0]["error"], "it answered 429 Too Many Requests");
    assert!(
        metrics(&collector).contains(r#"notifications_total{receiver="hook",result="sent"} 1"#)
    );
    eventually("the outbox on disk", || {
        let queue = saved_state(&collector)["outboxes"]["hook"]["queue"].to_string();
        (queue.contains(&format!("{:032x}", 4)) && !queue.contains(&first.id())).then_some(())
    });
    collector.kill();
    inbox.refuse(false);
    write_rules(&collector, "");
    collector.launch();
    inbox.expect("RiskyStep", "firing", high);
    inbox.expect("CriticalFinding", "firing", 2);

    // With its own memory of them gone, the history still knows.
    collector.stop();
    let mut state = saved_state(&collector);
    state["raised"] = json!([]);
    fs::write(collector.path("data/alerts.json"), state.to_string()).unwrap();
    collector.launch();
    collector.send(&first);
    settle(&collector, "LowSuccessRate");
    inbox.expect("RiskyStep", "firing", high);
    inbox.expect("CriticalFinding", "firing", 2);
    assert_eq!(collector.scalar("SELECT count() FROM alerts WHERE state = 'firing'"), 2 + high);
    assert!(
        collector.cli(&["alerts", "list", "--severity", "critical"]).contains("CriticalFinding")
    );

    let past = collector.post("alerts/backtest", &json!({"rule": "CriticalFinding"}));
    assert_eq!(past["rules"][0]["fired"], 2, "{past}");
    let told = collector.log() + &report.to_string() + &collector.get("status").to_string();
    assert!(!told.contains(&inbox.url) && !told.contains("hush"), "{told}");
}

#[test]
fn slack_silences_and_holds() {
    let inbox = Inbox::open();
    let more = format!(
        "    - {{name: chat, type: slack, url: '{}/chat'}}\ngate: {{mode: confirm}}",
        inbox.url
    );
    let rules = "rules:
      - alert: CriticalFinding
        finding: {min_risk: 90}
        severity: critical
        annotations: {runbook_url: 'https://wiki.example/a?b=1&c=2'}";
    let mut collector = prepare(&config(&inbox, &more), rules);
    collector.launch();
    let token = collector.operator_token();

    let hostile = format!("<!channel> @here <https://evil.example|click> {}", "<".repeat(5000));
    collector.send(&dangerous(&hostile, 1));
    let message = eventually("Slack", || inbox.messages("/chat").pop());
    let (text, links) =
        (&message["blocks"][0]["text"], &message["blocks"][1]["elements"][0]["text"]);
    for untrusted in [&text["text"], &message["text"]].map(|it| it.as_str().unwrap()) {
        assert!(untrusted.contains("&lt;!channel&gt;") && untrusted.chars().count() <= 3000);
        assert!(["<", "@here", "://"].iter().all(|bad| !untrusted.contains(bad)), "{untrusted}");
    }
    assert_eq!(text["verbatim"], true);
    let page = format!("<https://warden.example/runs/{:032x}|Open in Spanwarden>", 1);
    assert_eq!(*links, format!("{page} · <https://wiki.example/a?b=1&amp;c=2|Runbook>"));

    for command in [&["alerts", "test"][..], &["alerts", "silence", "agent=quiet"]] {
        let refused = collector.try_cli(command);
        assert!(String::from_utf8_lossy(&refused.stderr).contains("operator token"), "{refused:?}");
    }
    assert_eq!(collector.cli(&["alerts", "test", "hook", "--token", &token]), "hook: sent\n");
    inbox.expect("Test", "firing", 1);
    let everything = collector.try_cli(&["alerts", "silence", "agent=~.*", "--token", &token]);
    assert!(!everything.status.success());

    collector.cli(&[
        "alerts",
        "silence",
        "CriticalFinding",
        "agent=quiet",
        "-c",
        "known",
        "--token",
        &token,
    ]);
    collector.send(&dangerous("quiet", 2));
    let silenced = wait_listed(&collector, "agent=quiet");
    assert_eq!((&silenced["silenced"], &silenced["notified_at"]), (&json!(true), &Value::Null));
    assert!(collector.cli(&["alerts", "silences"]).contains("known"));
    let id = collector.get("silences")["silences"][0]["id"].take();
    collector.cli(&["alerts", "unsilence", id.as_str().unwrap(), "--token", &token]);
    collector.send(&dangerous("quiet", 3));
    assert_eq!(inbox.expect("CriticalFinding", "firing", 2)["trace_id"], format!("{:032x}", 3));

    // Whoever paused an agent knows that its calls wait.
    collector.cli(&["pause", "--agent", "idle", "--token", &token]);
    let call = json!({"run_id": "p", "agent": "idle", "tool": "ls", "arguments": {}});
    assert_eq!(collector.post("gate", &call)["decision"], "hold");
    let arguments = json!({"command": "git reset --hard HEAD~3"});
    let call = json!({"run_id": "r", "agent": "ops", "tool": "bash", "arguments": arguments});
    let hold = collector.post("gate", &call)["hold_id"].take();
    let path = format!("holds/{}", hold.as_str().unwrap());
    let alert = inbox.expect("ApprovalNeeded", "firing", 1);
    assert_eq!(alert["path"], format!("/approvals/{}", hold.as_str().unwrap()));
    json_of(
        collector
            .http
            .post(collector.url(&path))
            .bearer_auth(&token)
            .json(&json!({"decision": "deny"})),
    );
    assert_eq!(inbox.expect("ApprovalNeeded", "resolved", 1)["id"], alert["id"]);
    assert_eq!(listed(&collector, "rule=ApprovalNeeded&state=resolved").len(), 1);
    assert_eq!(listed(&collector, "rule=ApprovalNeeded&agent=idle").len(), 0);

    // As if the collector had died between opening a hold and saving its alert.
    let call = json!({"run_id": "s", "agent": "ops", "tool": "bash", "arguments": arguments});
    collector.post("gate", &call);
    inbox.expect("ApprovalNeeded", "firing", 2);
    collector.stop();
    fs::remove_file(collector.path("data/alerts.json")).unwrap();
    collector.launch();
    inbox.expect("ApprovalNeeded", "firing", 3);
}

#[test]
fn an_agent_that_calls_itself_the_demo_is_not_believed() {
    let inbox = Inbox::open();
    let mut collector = prepare(&config(&inbox, ""), "");
    // The demo has played in this folder, and is over.
    fs::create_dir(collector.path("data")).unwrap();
    let calendar = json!({"format": 1, "first_start": 1, "ended": 2});
    fs::write(collector.path("data/demo.json"), calendar.to_string()).unwrap();
    collector.launch();
    let mut claim = request("ops", dangerous("ops", 1).spans);
    let resource = claim.resource_spans[0].resource.as_mut().unwrap();
    resource.attributes.push(text_pair("spanwarden.source", "demo"));
    assert_eq!(collector.export("traces", claim.encode_to_vec()).status(), 200);
    assert_eq!(inbox.expect("CriticalFinding", "firing", 1)["source"], "live");
}

#[test]
fn the_demo_raises_alerts_that_reach_nobody() {
    let inbox = Inbox::open();
    let rules = "rules:
      - {alert: AnyRun, expr: runs > 0, by: [], window: 1d}
      - {alert: AnyRow, sql: SELECT count() AS value FROM runs HAVING value > 0}";
    let mut collector = prepare(&config(&inbox, ""), rules);
    crate::demo::launch(&mut collector);
    for rule in [
        "RiskyStep",
        "AgentHijacked",
        "SecretExposed",
        "SilentFailure",
        "RunLoop",
        "AnyRun",
        "BehaviourDrift",
    ] {
        assert_eq!(wait_listed(&collector, &format!("rule={rule}"))["source"], "demo");
    }
    let drift = wait_listed(&collector, "rule=BehaviourDrift");
    assert!(drift["summary"].as_str().unwrap().contains("went from"), "{drift}");
    assert!(drift["path"].as_str().unwrap().starts_with("/drift?agent="), "{drift}");
    settle(&collector, "AnyRow");
    assert_eq!(inbox.messages("/hook"), [Value::Null; 0]);
}
