//! Runs and tokens, checked in the stored rows and through the API.

use std::collections::BTreeSet;

use opentelemetry_proto::tonic::logs::v1::{LogsData, ResourceLogs, ScopeLogs};
use prost::Message;
use serde_json::{Value, json};
use spanwarden_core::otlp::{LogRecord, text_pair};

use crate::harness::{Collector, eventually};
use crate::traffic::{Script, resource};

fn stored(collector: &Collector, columns: &str, script: &Script) -> Value {
    collector
        .scalar(&format!("SELECT tuple({columns}) FROM runs WHERE trace_id = '{}'", script.id()))
}

fn with_usage(script: Script, usage: &[(&str, &str)]) -> Script {
    usage
        .iter()
        .fold(script, |script, (name, count)| script.with(&format!("gen_ai.usage.{name}"), count))
}

#[test]
fn one_call_without_a_price_leaves_the_rest_as_the_least_cost() {
    let collector = Collector::with_config("prices: {house-model: {input: 2, output: 10}}");
    let turn = |trace| {
        let priced = Script::new("a", trace).llm("house-model", 1_000_000, 0);
        priced.with("gen_ai.conversation.id", "c").with("gen_ai.usage.cost", "9")
    };
    let mixed = turn(1).llm("nobody-knows", 5, 5).end();
    collector.send(&mixed);
    collector.send(&turn(2).end());
    collector.flush();
    let cost = |it: &Value| json!([it["cost_usd"], it["cost_partial"]]);
    assert_eq!(cost(&collector.get(&format!("runs/{}", mixed.id()))), json!([2.0, true]));
    assert_eq!(cost(&collector.get("conversations")["conversations"][0]), json!([4.0, true]));
    let total = &collector.get("overview")["total"];
    assert_eq!(json!([total["cost_usd"], total["unpriced_runs"]]), json!([4.0, 1]));
    assert_eq!(collector.cli(&["runs"]).matches("≥ $2.00").count(), 1);
}

#[test]
fn tokens_and_cost() {
    let collector =
        Collector::with_config("prices: {house-model: {input: 2, cached_input: 1, output: 10}}");
    let cached = |trace, input, usage| {
        with_usage(Script::new("a", trace).llm("house-model", input, 0), usage).end()
    };
    let subsets = cached(
        1,
        130_213,
        &[("cache_read.input_tokens", "128955"), ("cache_creation.input_tokens", "1253")],
    );
    let additive = cached(2, 19, &[("cache_read.input_tokens", "39000")]);
    let chat = Script::new("a", 3)
        .span("chat", vec![text_pair("gen_ai.operation.name", "chat")])
        .with("gen_ai.request.model", "nobody-knows");
    let as_strings =
        with_usage(chat, &[("output_tokens", "1970"), ("reasoning.output_tokens", "956")]).end();
    let repeated = with_usage(
        Script::new("a", 4).llm("house-model", 70, 7).end(),
        &[("input_tokens", "70"), ("output_tokens", "7")],
    );
    for script in [&subsets, &additive, &as_strings] {
        collector.send(script);
    }
    // The parent settles alone, and its child comes late.
    for span in repeated.spans.iter().rev() {
        collector.send_spans("a", vec![span.clone()]);
        collector.flush();
        assert_eq!(stored(&collector, "input_tokens, output_tokens", &repeated), json!([70, 7]));
    }
    assert_eq!(
        stored(&collector, "input_tokens - cached_input_tokens - cache_write_tokens", &subsets),
        json!([5])
    );
    assert_eq!(
        stored(&collector, "input_tokens, round(cost_usd * 1e6)", &additive),
        json!([39_019, 39_038])
    );
    assert_eq!(stored(&collector, "output_tokens, cost_usd", &as_strings), json!([1970, null]));
    assert!(collector.cli(&["show", &as_strings.id()]).contains("cost unknown"));
    assert_eq!(
        collector.scalar(
            "SELECT (SELECT sum(input_tokens) FROM steps) = (SELECT sum(input_tokens) FROM runs)"
        ),
        1
    );
}

#[test]
fn runs_close_by_themselves_whatever_is_missing() {
    let collector = Collector::with_config("runs: {idle_timeout: 1s, close_after: 100ms}");
    let steps =
        |trace| Script::new("a", trace).llm("gpt-4o", 5, 1).tool("search", json!({"q": 1}), "ok");
    let rootless = steps(1).with("gen_ai.conversation.id", "c");
    let mut resumed = steps(2).end().with("gen_ai.conversation.id", "c");
    resumed.spans[1].parent_span_id = vec![9; 8];
    let paused = steps(3)
        .with("error.type", "GraphInterrupt")
        .failed("GraphInterrupt: approve?")
        .end()
        .failed("GraphInterrupt: approve?");
    [&rootless, &resumed, &paused].into_iter().for_each(|script| collector.send(script));

    let event = |name: &str, more: &[(&str, &str)], time| LogRecord {
        observed_time_unix_nano: rootless.start + time,
        attributes: [("event.name", name), ("session.id", "s"), ("prompt.id", "p")]
            .iter()
            .chain(more)
            .map(|(k, v)| text_pair(*k, *v))
            .collect(),
        ..Default::default()
    };
    let log_records = vec![
        event(
            "api_request",
            &[("model", "gpt-4o"), ("input_tokens", "40"), ("output_tokens", "4")],
            1,
        ),
        event("tool_result", &[("tool_name", "Read"), ("success", "true")], 2),
    ];
    let scope_logs = vec![ScopeLogs { log_records, ..Default::default() }];
    let logs = LogsData {
        resource_logs: vec![ResourceLogs {
            resource: resource("coder"),
            scope_logs,
            ..Default::default()
        }],
    };
    assert_eq!(collector.export("logs", logs.encode_to_vec()).status(), 200);

    let closed = "SELECT countIf(outcome != 'running' AND step_count = 2) FROM runs";
    eventually("four closed runs", || (collector.scalar(closed) == 4).then_some(()));
    assert_eq!(stored(&collector, "outcome", &rootless), json!(["incomplete"]));
    assert_eq!(stored(&collector, "outcome", &resumed), json!(["success"]));
    assert_eq!(
        stored(&collector, "outcome, tool_errors, flags", &paused),
        json!(["incomplete", 0, []])
    );
    assert_eq!(collector.get("runs?conversation=c")["runs"].as_array().unwrap().len(), 2);
    let logged = &collector.get("runs?agent=coder")["runs"][0];
    assert_eq!(
        json!([logged["llm_calls"], logged["input_tokens"], logged["risk"]]),
        json!([1, 40, null])
    );
    assert!(collector.cli(&["doctor"]).contains("OTEL_"));
}

#[test]
fn a_run_of_ten_thousand_spans_is_whole_and_is_listed_without_them() {
    let collector = Collector::start();
    let step = |script: Script, n| {
        script.llm("gpt-4o", 3, 1).tool(
            "read_file",
            json!({"path": format!("src/{n}.rs")}),
            "fn main() {}",
        )
    };
    let script = (0..5000).fold(Script::new("a", 1), step).end();
    script.spans.chunks(512).for_each(|spans| collector.send_spans("a", spans.to_vec()));
    collector.flush();
    assert_eq!(
        collector.get(&format!("runs/{}", script.id()))["steps"].as_array().unwrap().len(),
        10_000
    );
    let plan = collector.sql("EXPLAIN SELECT * FROM runs");
    assert!(
        json!(plan).to_string().contains("run_rows")
            && !json!(plan).to_string().contains("span_rows")
    );

    collector.as_writer("TRUNCATE TABLE span_rows");
    assert_eq!(collector.get("runs")["runs"][0]["input_tokens"], 15_000);
    assert_eq!(collector.get(&format!("runs/{}", script.id()))["steps"][9999]["name"], "read_file");
}

#[test]
fn filters_paging_and_bad_requests() {
    let collector = Collector::start();
    let awkward = "o'brien \\ \"q\"\t?";
    for n in 1..=7 {
        let mut script = Script::new(if n == 7 { awkward } else { "a" }, n);
        script.start = 1_700_000_000_000_000_000 + n as u64 / 2;
        let command = if n == 3 { "git push --force origin main" } else { "ls" };
        let script = script.tool(
            "bash",
            json!({"command": command}),
            &format!("{} Needle{n}", "hay ".repeat(n as usize * 10)),
        );
        collector.send(
            &script
                .end()
                .with("user.id", &format!("u{}", n % 2))
                .with("tenant.id", "t")
                .with("deployment.environment.name", "prod"),
        );
    }
    collector.flush();
    let list = |query: &[(&str, &str)]| {
        collector.http.get(collector.url("runs")).query(query).send().unwrap()
    };
    let ids = |page: &Value| {
        page["runs"]
            .as_array()
            .unwrap()
            .iter()
            .map(|run| &run["trace_id"].as_str().unwrap()[31..])
            .collect::<String>()
    };
    for (name, value, expected) in [
        ("agent", awkward, "7"),
        ("agent", "", "7654321"),
        ("user", "u0", "642"),
        ("tenant", "other", ""),
        ("environment", "prod", "7654321"),
        ("flag", "risk", "3"),
        ("flag", "any", "3"),
        ("min_risk", "60", "3"),
        ("max_health", "0.8", "3"),
        ("outcome", "ERROR", ""),
        ("tool", "bash", "7654321"),
        ("q", "needle1", "1"),
        ("q", "NEEDLE6", "6"),
        ("since", "2023-11-14T22:13:20.000000003Z", "76"),
        ("until", "2023-11-14", ""),
        ("since", "1h", ""),
    ] {
        assert_eq!(ids(&list(&[(name, value)]).json().unwrap()), expected, "{name}={value}");
    }
    let (mut seen, mut cursor) = (String::new(), Some(String::new()));
    while let Some(after) = cursor {
        let page: Value = list(&[("limit", "2"), ("cursor", &after)]).json().unwrap();
        seen += &ids(&page);
        cursor = page["next_cursor"].as_str().map(str::to_owned);
    }
    assert_eq!(seen, "7654321");
    for (name, value) in
        [("limit", "x"), ("cursor", "x"), ("flag", "nope"), ("since", "03/04/2026")]
    {
        let response = list(&[(name, value)]);
        assert_eq!(response.status(), 400);
        assert!(response.json::<Value>().unwrap()["error"].as_str().unwrap().starts_with(name));
    }
    for id in ["ff".repeat(16), "nonsense".into()] {
        assert_eq!(
            collector.http.get(collector.url(&format!("runs/{id}"))).send().unwrap().status(),
            404
        );
    }

    let document = collector.get("openapi.json");
    assert!(document["paths"]["/api/v1/runs/{trace_id}"]["get"].is_object());
    let text = document.to_string();
    let named: BTreeSet<_> = text
        .split("#/components/schemas/")
        .skip(1)
        .map(|rest| rest.split('"').next().unwrap())
        .collect();
    let missing: Vec<_> =
        named.iter().filter(|name| document["components"]["schemas"][**name].is_null()).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn a_step_that_never_ends_fails_though_its_run_was_judged_with_its_root() {
    let collector = Collector::with_config("runs: {close_after: 1h, idle_timeout: 1h}");
    let script = Script::new("a", 1).llm("gpt-4o", 1, 1).tool("search", json!({}), "").end();
    let mut ended = script.spans.clone();
    let begun = ended.remove(1);
    let start = LogRecord {
        event_name: "spanwarden.span.start".into(),
        time_unix_nano: begun.start_time_unix_nano,
        trace_id: begun.trace_id,
        span_id: begun.span_id,
        attributes: begun.attributes,
        ..Default::default()
    };
    let scope_logs = vec![ScopeLogs { log_records: vec![start], ..Default::default() }];
    let logs = ResourceLogs { resource: resource("a"), scope_logs, ..Default::default() };
    collector.export("logs", LogsData { resource_logs: vec![logs] }.encode_to_vec());
    collector.send_spans("a", ended);
    eventually("a verdict with the root", || {
        (collector.sql("SELECT 1 FROM runs WHERE outcome = 'success'").len() == 1).then_some(())
    });
    collector.flush();
    assert_eq!(collector.scalar("SELECT error_type FROM steps WHERE kind = 'tool'"), "never_ended");
}
