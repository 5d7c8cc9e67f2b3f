//! Feedback and cost as measures, and conversations as they were said.

use serde_json::{Value, json};

use crate::harness::{Collector, eventually, json_of};
use crate::traffic::Script;

fn turn(trace: u128, version: &str, cached: &str) -> Script {
    let said = |role: &str, text: String| {
        json!([{"role": role, "parts": [{"type": "text", "content": text}]}]).to_string()
    };
    (Script::new("shop", trace).llm("gpt-4o", 10_000, 100))
        .with("gen_ai.usage.cache_read.input_tokens", cached)
        .with("gen_ai.input.messages", &said("user", format!("question {trace}")))
        .with("gen_ai.output.messages", &said("assistant", format!("answer {trace}")))
        .end()
        .with("gen_ai.agent.version", version)
        .with("gen_ai.conversation.id", version)
}

#[test]
fn a_release_that_loses_its_cache_and_displeases_shows_in_every_measure() {
    let rule = "{alert: Displeased, expr: 'evaluation.user''s thumb.failure_rate > 25%', window: 1h, by: [version]},
        {alert: AnyFailed, expr: 'failed_evaluation_share > 25%', window: 1h},
        {alert: Vague, expr: 'evaluation.clarity.score < 0.9', window: 1h}";
    let mut collector =
        Collector::prepare("alerts: {rule_files: [rules.yaml], evaluation_interval: 1s}");
    std::fs::write(collector.path("rules.yaml"), format!("rules: [{rule}]")).unwrap();
    collector.launch();
    for trace in 1..=80 {
        collector.send(&if trace <= 40 { turn(trace, "1", "9000") } else { turn(trace, "2", "0") });
    }
    let scores = (1..=80).map(|trace| {
        let value = if (39..=63).contains(&trace) { "down" } else { "up" };
        let id = format!("{trace:032x}");
        [
            json!({"traceId": id, "name": "user's thumb", "value": value}),
            json!({"traceId": id, "name": "clarity", "value": 0.75}),
        ]
    });
    let url = format!("{}/api/public/scores", collector.otlp);
    json_of(collector.http.post(url).json(&scores.flatten().collect::<Value>()));
    collector.flush();

    let failures = "SELECT groupArray(failures) FROM (SELECT countIf(failed) AS failures FROM evaluations GROUP BY version ORDER BY version)";
    assert_eq!(collector.scalar(failures), json!([2, 23]));
    assert_eq!(
        collector.get("runs?failed_evaluation=any&version=1")["runs"].as_array().unwrap().len(),
        2
    );
    let drift = collector.get("drift?agent=shop")["changes"].take();
    let moved: Vec<&Value> = drift.as_array().unwrap().iter().map(|it| &it["measure"]).collect();
    assert_eq!(json!(moved), json!(["failed_evaluations", "cache_share", "cost", "health"]));
    let alert = eventually("the alert", || {
        let alerts = collector.get("alerts")["alerts"].take();
        alerts.as_array().unwrap().iter().find(|it| it.to_string().contains("is 57.5%")).cloned()
    });
    assert_eq!(alert["labels"]["version"], "2");
    for (rule, value) in [("AnyFailed", 25.0 / 80.0), ("Vague", 0.75)] {
        let alerts = || collector.get(&format!("alerts?rule={rule}"))["alerts"].take();
        eventually(rule, || (alerts()[0]["value"] == value).then_some(()));
    }

    let cost = collector.get("cost?by=version&baseline=1&candidate=2&group=model");
    let usd = |value: &Value| (value.as_f64().unwrap() * 1e4).round() / 1e4;
    // 40 calls, each with 9,000 tokens at $2.50 a million in place of $1.25.
    let causes = cost["total"]["causes"].as_object().unwrap();
    let causes: Vec<_> = causes.iter().filter(|(_, it)| usd(it) != 0.0).collect();
    assert_eq!((causes.len(), causes[0].0.as_str(), usd(causes[0].1)), (1, "cache", 0.45));
    assert_eq!(cost["groups"][0]["name"], "gpt-4o");
    let total = collector.scalar("SELECT sum(cost_usd) FROM runs");
    assert_eq!(usd(&collector.get("cost")["total"]["causes"]["runs"]), usd(&total));
    assert!(collector.cli(&["cost", "--group", "tenant"]).contains("(none)"));

    let transcript = collector.cli(&["conversation", "1"]);
    assert_eq!(transcript.matches("User: question").count(), 40);
    assert!(transcript.find("answer 39").unwrap() < transcript.find("thumb: down").unwrap());
    assert!(collector.cli(&["prompt", &format!("{:032x}", 2)]).contains("question 2"));
    let recording = collector.cli(&["record", &format!("{:032x}", 3), "-o", "-"]);
    let history = serde_saphyr::from_str::<Value>(&recording).unwrap()["history"].take();
    let said: Vec<&Value> = history.as_array().unwrap().iter().map(|it| &it["content"]).collect();
    assert_eq!(json!(said), json!(["question 1", "answer 1", "question 2", "answer 2"]));
}

#[test]
fn a_batch_of_langfuse_events_keeps_its_good_scores_and_only_a_token_makes_a_person() {
    let collector = Collector::start();
    let script = turn(1, "1", "0");
    let event = |id: &str, body| json!({"id": id, "type": "score-create", "body": body});
    let batch = json!({"batch": [
        event("a", json!({"traceId": script.id(), "name": "solved", "value": 0, "comment": "No."})),
        event("b", json!({"sessionId": "1", "name": "solved", "value": 1})),
    ]});
    let url = format!("{}/api/public/ingestion", collector.otlp);
    let reply = json_of(collector.http.post(url).json(&batch));
    assert_eq!([&reply["successes"][0]["id"], &reply["errors"][0]["id"]], ["a", "b"]);
    let run = collector.judge(&script);
    assert_eq!(json!([run["service"], run["evaluations"][0]["failed"]]), json!(["shop", true]));

    let url = collector.url(&format!("runs/{}/evaluations", script.id()));
    let score =
        || collector.http.post(&url).json(&json!({"name": "solved", "score": 1, "by": "on-call"}));
    assert_eq!(score().send().unwrap().status(), 401);
    json_of(score().bearer_auth(collector.operator_token()));
    collector.flush();
    let expected = json!({"labelled_by": "person", "by": "on-call", "failed": false});
    assert_eq!(collector.sql("SELECT labelled_by, by, failed FROM evaluations"), [expected]);
}

#[test]
fn more_work_for_a_cheap_agent_is_no_fall_in_prices() {
    let collector = Collector::start();
    let mut traces = 1..;
    for (version, cheap_calls) in [("1", 1), ("2", 9)] {
        for (agent, model, calls) in [("dear", "gpt-4o", 1), ("cheap", "gpt-4o-mini", cheap_calls)]
        {
            let run = Script::new(agent, traces.next().unwrap());
            let run = (0..calls).fold(run, |run, _| run.llm(model, 10_000, 100));
            collector.judge(&run.end().with("gen_ai.agent.version", version));
        }
    }
    for group in ["agent", "user"] {
        let cost = collector.get(&format!("cost?by=version&baseline=1&candidate=2&group={group}"));
        let causes = cost["total"]["causes"].as_object().unwrap().iter();
        let moved = causes.filter(|(_, usd)| usd.as_f64().unwrap().abs() > 1e-9);
        assert_eq!(moved.map(|(cause, _)| cause).collect::<Vec<_>>(), ["calls"]);
    }
    let typo = collector.cli(&["cost", "--by", "version", "--baseline", "9", "--candidate", "2"]);
    assert!(typo.contains("The baseline has no model call") && !typo.contains("RUNS"), "{typo}");
}
