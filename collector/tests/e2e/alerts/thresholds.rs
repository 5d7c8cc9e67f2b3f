//! Thresholds, SQL rules, backtests and the measures on `/metrics`.

use std::fs;

use serde_json::{Value, json};

use super::{Inbox, config, listed, metrics, prepare, run, settle, wait_listed, write_rules};
use crate::harness::{Collector, eventually};
use crate::traffic::Script;

const MINUTE: u64 = 60_000_000_000;
const RULES: &str = r#"rules:
  - {alert: Failing, expr: success_rate < 50%, window: 1h, min_runs: 3, match: ['agent!~"toy\d"']}
  - {alert: Patient, expr: error_rate > 50%, window: 1h, for: 1h, match: {agent: "it's"}}
  - alert: Costly
    sql: |
      SELECT agent, sum(input_tokens) AS value FROM runs
      WHERE end_time <= {now: DateTime} GROUP BY agent HAVING value > 5000;
    annotations: {summary: "{{ $labels.agent }} read {{ $value }} tokens"}
"#;

#[test]
fn a_threshold_fires_once_outlives_a_restart_and_resolves() {
    let inbox = Inbox::open();
    let mut collector = prepare(&config(&inbox, ""), RULES);
    collector.launch();
    let agents = ["it's", "it's", "it's", "it's", "few", "few", "toy1", "toy1", "toy1"];
    for (trace, agent) in (1..).zip(agents) {
        collector.send(&run(agent, trace, trace == 1));
    }
    collector.flush();
    settle(&collector, "Failing");
    inbox.expect("Failing", "firing", 1);
    let alert = wait_listed(&collector, "rule=Failing");
    assert_eq!(
        alert["summary"],
        "it's: success_rate is 25% over the last 1h (4 runs), which is below 50%."
    );
    let culprits = collector.get(alert["path"].as_str().unwrap().trim_start_matches('/'));
    assert_eq!(culprits["runs"].as_array().unwrap().len(), 3);
    let pending = wait_listed(&collector, "rule=Patient&state=pending");
    let text = eventually("measures", || {
        Some(metrics(&collector)).filter(|it| it.contains(r#"agent_runs{agent="toy1"} 3"#))
    });
    for line in [r#"success_rate{agent="it's"} 0.25"#, r#"tokens{agent="few"} 2200"#] {
        assert!(text.contains(&format!("\nspanwarden_agent_{line}")), "{text}");
    }
    assert!(!text.contains("tool_failure_rate{"), "{text}");

    write_rules(&collector, &RULES.replace("50%, window: 1h, min", "50, window: 1h, min"));
    let problem = eventually("the problem", || {
        collector.get("alerts/rules")["problem"].as_str().map(String::from)
    });
    assert!(problem.contains("rules.yaml: line 2: Failing: expr:"), "{problem}");
    for command in [&["config", "check", "config.yaml"], &["alerts", "check", "rules.yaml"]] {
        let output = collector.try_cli(command);
        assert!(
            !output.status.success() && String::from_utf8_lossy(&output.stderr).contains(&problem)
        );
    }
    settle(&collector, "Failing");
    assert_eq!(listed(&collector, "rule=Failing&state=firing").len(), 1);

    collector.stop();
    write_rules(&collector, RULES);
    collector.launch();
    settle(&collector, "Failing");
    assert_eq!(wait_listed(&collector, "rule=Patient")["started_at"], pending["started_at"]);
    (20..25).for_each(|trace| collector.send(&run("it's", trace, true)));
    assert_eq!(inbox.expect("Failing", "resolved", 1)["id"], alert["id"]);
    inbox.expect("Failing", "firing", 1);
    collector.flush();
    settle(&collector, "Costly");
    inbox.expect("Costly", "firing", 1);
    assert_eq!(wait_listed(&collector, "rule=Costly")["summary"], "it's read 9000 tokens");
    assert_eq!(listed(&collector, "rule=Patient"), [Value::Null; 0]);

    write_rules(&collector, "rules: [{alert: Broken, sql: SELECT nonsense FROM runs}]");
    inbox.expect("Costly", "resolved", 1);
    let told = eventually("the error", || {
        Some(collector.cli(&["alerts", "rules"])).filter(|it| it.contains("Broken fails"))
    });
    assert!(told.contains("nonsense") && !told.contains("demo"), "{told}");
}

/// Each alert as its agent, and the minutes before `until` at which it fired and resolved.
fn spells(reply: &Value, rule: &str) -> Vec<(String, i64, Option<i64>)> {
    let time =
        |value: &Value| value.as_str().map(|it| it.parse::<jiff::Timestamp>().unwrap().as_second());
    let ago = |value: &Value| Some((time(&reply["until"]).unwrap() - time(value)?) / 60);
    let test = reply["rules"].as_array().unwrap().iter().find(|it| it["rule"] == rule).unwrap();
    assert!(test["error"].is_null(), "{test}");
    let spell = |it: &Value| {
        (
            it["agent"].as_str().unwrap().into(),
            ago(&it["fired_at"]).unwrap(),
            ago(&it["resolved_at"]),
        )
    };
    test["alerts"].as_array().unwrap().iter().map(spell).collect()
}

#[test]
fn a_backtest_tells_what_would_have_fired() {
    let collector = Collector::start();
    let until = Script::new("", 0).start / MINUTE * MINUTE;
    // A run ends half a minute before each of these minutes ago. Those from 80 to 71 fail.
    for ago in 31..=100 {
        let script =
            Script { start: until - ago * MINUTE - MINUTE / 2, ..Script::new("a", ago.into()) };
        let script = script.llm("gpt-4o", 10, 10).end();
        collector.send(&if (71..=80).contains(&ago) { script.failed("no") } else { script });
    }
    collector.flush();
    let rules = "rules:
      - {alert: Failing, expr: success_rate < 50%, window: 10m}
      - {alert: Patient, expr: success_rate < 50%, window: 10m, for: 3m, keep_firing_for: 5m}
      - {alert: Gone, expr: latency_p95 > 1m, window: 10m, no_data: alert}
      - {alert: Few, expr: runs < 1, window: 5m}
      - {alert: Never, expr: runs < 1, by: [], match: {agent: b}}
      - {alert: Dropped, expr: runs > 8, window: 10m, min_runs: 9}
      - {alert: Kept, expr: runs > 8, window: 10m, min_runs: 9, no_data: keep}
      - alert: Query
        sql: >
          SELECT agent FROM runs WHERE outcome = 'error'
          AND end_time BETWEEN {now: DateTime} - INTERVAL 1 MINUTE AND {now: DateTime} GROUP BY agent
        interval: 20m
      - {alert: Timeless, sql: SELECT now()}";
    fs::write(collector.path("try.yaml"), rules).unwrap();
    let time = |nanos: u64| spanwarden_core::model::Time(nanos).to_string();
    let (since, until) = (time(until - 120 * MINUTE), time(until));
    let command =
        ["alerts", "backtest", "try.yaml", "--since", &since, "--until", &until, "--json"];
    let reply: Value = serde_json::from_str(&collector.cli(&command)).unwrap();
    for (rule, agent, fired, resolved) in [
        ("Failing", "a", 75, Some(66)),
        ("Patient", "a", 72, Some(62)),
        ("Gone", "a", 21, None),
        ("Few", "a", 26, None),
        ("Never", "", 120, None),
        ("Dropped", "a", 92, Some(29)),
        ("Kept", "a", 92, None),
        ("Query", "a", 80, Some(60)),
    ] {
        assert_eq!(spells(&reply, rule), [(agent.into(), fired, resolved)], "{rule}");
    }
    assert!(reply["rules"][8]["skipped"].is_string());
    assert_eq!(listed(&collector, "rule=Failing"), [Value::Null; 0]);

    let mistyped = "rules: [{alert: A, finding: {rule: [edit.auth_removed, 'edit.auth-*']}}]";
    fs::write(collector.path("try.yaml"), mistyped).unwrap();
    let notes = String::from_utf8(collector.try_cli(&["alerts", "check", "try.yaml"]).stderr);
    assert_eq!(
        notes.unwrap(),
        "note: A: no detector's rule matches \"edit.auth_removed\"; see `spanwarden rules list`\n"
    );

    let prying = json!({"rules": "rules: [{alert: '${env:PATH}', expr: runs > 0}]"});
    let refused =
        collector.http.post(collector.url("alerts/backtest")).json(&prying).send().unwrap();
    assert_eq!(refused.status(), 400);
}
