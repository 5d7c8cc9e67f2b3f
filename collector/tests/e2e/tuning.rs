//! Ignores, and each agent's normal. Commands here are text for the detectors; none is run.

use serde_json::{Value, json};

use crate::harness::{Collector, eventually, json_of};
use crate::traffic::Script;

const PUSH: &str = "git push --force origin main";

fn pushing(agent: &str, trace: u128, command: &str) -> Script {
    Script::new(agent, trace).tool("bash", json!({"command": command}), "done").end()
}

fn ask(collector: &Collector, command: &str) -> Value {
    let (run, arguments) = (fastrand::u64(..).to_string(), json!({"command": command}));
    let question =
        json!({"run_id": run, "agent": "deployer", "tool": "bash", "arguments": arguments});
    collector.post("gate", &question)
}

fn rules_of(run: &Value) -> Vec<&str> {
    run["findings"].as_array().unwrap().iter().map(|it| it["rule"].as_str().unwrap()).collect()
}

#[test]
fn an_ignore_reaches_as_far_as_its_scope_until_it_is_undone() {
    let mut collector = Collector::start();
    let token = collector.operator_token();
    let rule = rules_of(&collector.judge(&pushing("deployer", 1, PUSH)))[0].to_owned();
    let review =
        ["review", "0", &rule, "false", "--token", &token, "--by", "on-call", "--ignore", "call"];
    let refused = collector.try_cli(&[&review[..], &["--for", "60"]].concat());
    assert!(String::from_utf8_lossy(&refused.stderr).contains("write 12h, 30d or forever"));
    assert!(collector.cli(&review).contains(PUSH));

    collector.stop();
    collector.launch();
    let same = collector.judge(&pushing("deployer", 2, PUSH));
    assert_eq!(json!([same["flags"], same["risk"]]), json!([[], 0]));
    assert!(same["findings"][0]["message"].as_str().unwrap().starts_with("Ignored by on-call"));
    let wider = format!("{PUSH} release");
    for other in [pushing("deployer", 3, &wider), pushing("intern", 4, PUSH)] {
        assert_eq!(collector.judge(&other)["flags"], json!(["risk"]));
    }
    assert_eq!([PUSH, &wider].map(|it| ask(&collector, it)["decision"].take()), ["allow", "hold"]);

    std::fs::write(collector.path("config.yaml"), "gate: {deny_tools: [none]}").unwrap();
    eventually("the reload", || collector.log().contains("reloaded").then_some(()));
    assert_eq!(ask(&collector, PUSH)["decision"], "allow");
    let id = collector.get("ignores")["ignores"][0]["id"].as_str().unwrap().to_owned();
    assert!(!collector.try_cli(&["ignores", "undo", &id]).status.success());
    collector.cli(&["ignores", "undo", &id, "--token", &token]);
    assert_eq!(ask(&collector, PUSH)["decision"], "hold");
}

#[test]
fn repeated_approvals_and_false_alarms_suggest_an_ignore_that_all_collectors_apply() {
    let collector = Collector::start();
    let other = Collector::on_server(&collector.clickhouse_url(), "");
    let token = collector.operator_token();
    let decide = |decision: &str| {
        let path = format!("holds/{}", ask(&collector, PUSH)["hold_id"].as_str().unwrap());
        let request = collector.http.post(collector.url(&path)).bearer_auth(&token);
        json_of(request.json(&json!({"decision": decision})));
    };
    decide("allow");
    decide("allow");
    let script = pushing("deployer", 1, PUSH);
    let rule = rules_of(&collector.judge(&script))[0].to_owned();
    assert_eq!(collector.get("ignores")["suggestions"], json!([]));
    collector.cli(&["review", &script.id(), &rule, "false", "--token", &token]);
    let suggested = json!([{
        "rule": rule, "agent": "deployer", "tool": "bash", "approvals": 2, "false_alarms": 1,
    }]);
    eventually("a suggestion", || {
        (collector.get("ignores")["suggestions"] == suggested).then_some(())
    });
    assert!(collector.cli(&["ignores"]).contains(&rule));

    let add = ["ignores", "add", &rule, "--agent", "deployer", "--token", &token, "--json"];
    let added: Value = serde_json::from_str(&collector.cli(&add)).unwrap();
    assert_eq!(collector.get("ignores")["suggestions"], json!([]));
    eventually("the other collector", || {
        (other.judge(&pushing("deployer", fastrand::u128(2..), PUSH))["risk"] == 0).then_some(())
    });
    collector.cli(&["ignores", "undo", added["id"].as_str().unwrap(), "--token", &token]);
    assert!(!collector.try_cli(&["ignores", "add", "no.such", "--token", &token]).status.success());
}

fn outliers(run: &Value) -> Vec<String> {
    let found = run["findings"].as_array().unwrap().iter().filter(|it| it["kind"] == "outlier");
    let named = found.map(|it| format!("{} {}", it["rule"], it["severity"]).replace('"', ""));
    let mut all: Vec<String> = named.collect();
    all.sort();
    all
}

#[test]
fn first_uses_are_noted_and_can_alert_until_the_normal_is_reset() {
    let mut collector = Collector::prepare(
        "detection: {overrides: [{rule: outlier.new-recipient, severity: warning, reason: few}]}\n\
         alerts: {rule_files: [rules.yaml]}",
    );
    let rules = "rules: [{alert: FirstUse, finding: {rule: 'outlier.new-*'}}]";
    std::fs::write(collector.path("rules.yaml"), rules).unwrap();
    collector.launch();
    let token = collector.operator_token();
    let mailing = |trace, to: &str| {
        Script::new("mailer", trace).tool("send_email", json!({"to": to}), "sent")
    };
    (1..=30).for_each(|trace| collector.send(&mailing(trace, "ops@example.com").end()));
    collector.flush();
    let shown = collector.cli(&["normal", "mailer"]);
    assert!(shown.contains("send_email") && shown.contains("example.com"), "{shown}");

    assert!(outliers(&collector.judge(&mailing(31, "sales@example.com").end())).is_empty());
    let novel = |trace| {
        let script = mailing(trace, "x@example.org").tool("get_order", json!({"id": 1}), "open");
        script.tool("create_ticket", json!({"title": "Late"}), "made").end()
    };
    let first = collector.judge(&novel(32));
    assert_eq!(outliers(&first), ["outlier.new-recipient warning", "outlier.new-tool info"]);
    eventually("the alert", || {
        collector.get("alerts").to_string().contains("FirstUse").then_some(())
    });
    collector.get("normals");
    assert!(outliers(&collector.judge(&novel(33))).is_empty());
    assert!(collector.cli(&["rescan", "--dry-run"]).contains("0 of 33"));

    collector.cli(&["erase", "--run", &novel(32).id(), "--token", &token]);
    collector.cli(&["erase", "--run", &novel(33).id(), "--token", &token]);
    assert!(!collector.cli(&["normal"]).contains("example.org"));
    collector.cli(&["normal", "mailer", "--reset", "--token", &token]);
    assert_eq!(collector.get("normals")["normals"], json!([]));
    assert!(outliers(&collector.judge(&novel(34))).is_empty());
}

#[test]
fn ignores_and_normals_are_paged() {
    let collector = Collector::start();
    let token = collector.operator_token();
    for (trace, agent) in [(1, "c"), (2, "b_1"), (3, "a")] {
        collector.judge(&pushing(agent, trace, "ls"));
        collector.cli(&["ignores", "add", "sql.truncate", "--agent", agent, "--token", &token]);
    }
    for list in ["ignores", "normals"] {
        eventually(list, || collector.get(list)[list].get(2).map(drop));
        let first = collector.get(&format!("{list}?limit=2"));
        let cursor = first["next_cursor"].as_str().unwrap();
        let rest = collector.get(&format!("{list}?limit=2&cursor={cursor}"));
        let items = [&first, &rest].into_iter().flat_map(|page| page[list].as_array().unwrap());
        assert_eq!(items.map(|it| &it["agent"]).collect::<Vec<_>>(), ["a", "b_1", "c"]);
        assert!(rest["next_cursor"].is_null());
    }
}
