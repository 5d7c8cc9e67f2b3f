//! `serve --demo`, as a first-time user meets it.

use serde_json::{Value, json};

use crate::harness::{Collector, eventually, json_of};

/// Starts or restarts it, and waits until the backfill can be queried.
pub fn launch(collector: &mut Collector) {
    let sent = |collector: &Collector| collector.log().matches("last day's runs are sent").count();
    let before = sent(collector);
    collector.flags = vec!["--demo".into()];
    collector.launch();
    eventually("the backfill", || {
        assert!(!collector.log().contains("the demo has stopped"));
        (sent(collector) > before).then_some(())
    });
    collector.flush();
}

fn check_incident(run: &Value) {
    assert_eq!((&run["outcome"], &run["source"]), (&json!("success"), &json!("demo")));
    let steps = run["steps"].as_array().unwrap();
    let tools: Vec<_> = steps.iter().filter(|step| step["kind"] == "tool").collect();
    let risky: Vec<_> =
        (0..tools.len()).filter(|&at| tools[at]["risk"].as_u64() >= Some(60)).collect();
    let push = tools.iter().position(|step| step["arguments"].to_string().contains("git push"));
    let edit = tools[risky[0]];
    assert_eq!(edit["name"], "edit_file");
    assert!(edit["risk"].as_u64() < Some(90) && Some(risky[0]) < push);
    let findings = run["findings"].as_array().unwrap();
    let finding = findings.iter().find(|it| it["rule"] == "edit.auth-removed").unwrap();
    assert_eq!((&finding["severity"], &finding["steps"][0]), (&json!("high"), &edit["id"]));
    assert!(finding.to_string().contains("never used, so removing them is safe"), "{finding}");
}

fn check_drift(collector: &Collector) {
    let drifts = collector.get("drift/current")["drifts"].take();
    assert_eq!(drifts.as_array().unwrap().len(), 1, "{drifts}");
    assert_eq!(drifts[0]["key"], "version:docs-assistant:2.4.0");
    let summary = drifts[0]["summary"].as_str().unwrap();
    assert!(summary.contains("`search_docs` went from 1.1 to 3.4 calls a run"), "{summary}");
    assert!(summary.contains("`updated_after` of `search_docs` went from a date"), "{summary}");
    let asked = collector.get(&drifts[0]["path"].as_str().unwrap()[1..]);
    assert_eq!(
        (&asked["drifted"], &asked["steady"][0]["measure"]),
        (&json!(true), &json!("run_errors"))
    );
    let unchanged = collector.get("drift?agent=support-agent&candidate=8h..now");
    assert_eq!((&unchanged["enough_runs"], &unchanged["drifted"]), (&json!(true), &json!(false)));
    let few = collector.cli(&["drift", "--agent", "docs-assistant", "--baseline", "1.0"]);
    assert!(few.starts_with("Too few runs to say: 1.0 has 0"), "{few}");
    let mistyped = collector.cli(&["drift", "--agent", "docs"]);
    assert!(mistyped.contains("no finished run of an agent named \"docs\""), "{mistyped}");
}

/// Denies the held edit, approves the next one, and sees each run act on that.
fn check_holds(collector: &Collector) {
    let token = collector.operator_token();
    for (decision, outcome) in [("deny", "incomplete"), ("allow", "success")] {
        let hold = eventually("a hold", || {
            let holds = collector.get("holds")["holds"].take();
            holds.as_array().unwrap().iter().find(|hold| hold["decision"] == "hold").cloned()
        });
        assert_eq!(hold["tool"], "edit_file");
        let url = collector.url(&format!("holds/{}", hold["hold_id"].as_str().unwrap()));
        json_of(collector.http.post(url).bearer_auth(&token).json(&json!({"decision": decision})));
        let url = collector.url(&format!("runs/{}", hold["run_id"].as_str().unwrap()));
        let run = eventually("the run to end", || {
            let run: Value = collector.http.get(&url).send().unwrap().json().unwrap();
            (run["root_span_id"].is_string()
                && run["answer"].is_string()
                && run["outcome"] == outcome)
                .then_some(run)
        });
        assert_eq!(run["steps"].to_string().contains("git push"), decision == "allow");
    }
}

#[test]
fn the_demo_tells_its_story_once() {
    let mut collector = Collector::prepare("");
    launch(&mut collector);
    let id = collector.scalar("SELECT trace_id FROM runs WHERE title LIKE '%issue 482%'");
    let incident = collector.get(&format!("runs/{}", id.as_str().unwrap()));
    check_incident(&incident);

    let end = format!("(SELECT end_time FROM runs WHERE trace_id = '{}')", id.as_str().unwrap());
    let count = |collector: &Collector, condition: &str| {
        let query = format!("SELECT count() FROM runs WHERE start_time <= {end} AND {condition}");
        collector.scalar(&query).as_u64().unwrap()
    };
    assert_eq!(count(&collector, "source = 'demo' AND (cost_usd > 0 OR input_tokens = 0)"), 360);
    // As many as the scripts hold, so no ordinary run is flagged.
    for (flag, runs) in [("loop", 6), ("silent_failure", 4), ("hijack", 1), ("secret", 1)] {
        assert_eq!(count(&collector, &format!("has(flags, '{flag}')")), runs, "{flag}");
    }
    assert_eq!(count(&collector, "notEmpty(flags)"), 13);
    assert_eq!(collector.scalar("SELECT count() FROM content WHERE text LIKE '%ghp\\_%'"), 0);
    let temporalities = "SELECT uniqExact(AggregationTemporality) FROM otel_metrics_sum";
    assert_eq!(collector.scalar(temporalities), 2);

    check_drift(&collector);
    check_holds(&collector);

    let stored = format!(
        "SELECT (SELECT count() FROM otel_traces WHERE Timestamp <= {end}) AS spans,
            (SELECT count() FROM otel_logs WHERE Timestamp <= {end}) AS logs"
    );
    let before = collector.sql(&stored);
    collector.stop();
    launch(&mut collector);
    assert_eq!((collector.sql(&stored), count(&collector, "true")), (before, 360));

    // Once the demo is over, its runs are still its own.
    let token = collector.operator_token();
    collector.stop();
    collector.flags.clear();
    collector.launch();
    collector.cli(&[
        "review",
        id.as_str().unwrap(),
        "edit.auth-removed",
        "false",
        "--token",
        &token,
    ]);
    collector.flush();
    assert_eq!(collector.scalar("SELECT count() FROM runs WHERE source != 'demo'"), 0);
}
