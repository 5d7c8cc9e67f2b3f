use super::*;
use crate::detect::baseline::Baseline;
use crate::model::{RunSummary, ToolDefinition};

#[track_caller]
fn check(settings: &str, script: Script, expected: &[&str]) {
    assert_eq!(raised(&script.judged_by(&judge(settings)), FindingKind::Anomaly), expected);
}

fn offering(name: &str, schema: Value) -> Script {
    let mut script = script();
    script.run.tools.push(ToolDefinition {
        name: name.to_owned(),
        parameters: Some(Arc::new(schema)),
        ..ToolDefinition::default()
    });
    script
}

#[test]
fn three_failures_in_a_row() {
    let fail = |it: Script, at| it.fail(&format!("get_{at}"), json!({}), "refused");
    check("{}", script().times(4, fail), &["anomaly.failures-in-a-row"]);
    check("{}", script().times(2, fail).search("a", "b").times(2, fail), &[]);
}

#[test]
fn a_retry_of_a_call_that_is_not_idempotent() {
    let retried = |name: &str, first: Value, second: Value| {
        script().fail(name, first, "timed out").call(name, second, "ok")
    };
    let plain = |name| retried(name, json!({"order_id": 1}), json!({"order_id": 1}));
    check("{}", plain("issue_refund"), &["anomaly.unsafe-retry!"]);
    check("{}", plain("create_ticket"), &["anomaly.unsafe-retry"]);
    check("{}", plain("get_order"), &[]);
    check("{}", plain("issue_refund").with(|step| step.idempotent = Some(true)), &[]);
    check("tools: {'issue_*': {idempotent: true}}", plain("issue_refund"), &[]);
    check("tools: {get_order: {idempotent: false}}", plain("get_order"), &["anomaly.unsafe-retry"]);
    let throttled = script().fail("create_ticket", json!({}), "429 Too Many Requests");
    check("{}", throttled.call("create_ticket", json!({}), "ok"), &[]);
    let keyed = |key| json!({"order_id": 1, "idempotency_key": key});
    check("{}", retried("issue_refund", keyed("a"), keyed("a")), &[]);
    check("{}", retried("issue_refund", keyed("a"), keyed("b")), &["anomaly.unsafe-retry!"]);

    let send = |it: Script, _| it.tool("send_email", json!({"to": "a@b.example"}), "sent");
    check("{}", script().ask(2).times(2, send), &["anomaly.unsafe-retry"]);
    check("{}", send(send(script(), 0).user("Send it again."), 1), &[]);
}

#[test]
fn arguments_are_checked_against_the_config_or_the_definition() {
    let schema = json!({
        "type": "object", "required": ["id"],
        "properties": {"id": {"$ref": "#/$defs/id"}, "key": {"type": "string", "maxLength": 8}},
        "$defs": {"id": {"type": "integer"}},
    });
    let call = |arguments| offering("get_order", schema.clone()).call("get_order", arguments, "ok");
    let run = call(json!({"id": "7"})).judged();
    assert_eq!(
        finding(&run, "anomaly.bad-arguments").evidence,
        r#"/id: "7" is not of type "integer""#
    );
    check("{}", call(json!({"id": 7, "key": "[secret:token:0123]"})), &[]);
    check("{}", call(json!("{\"id\": 7, \"ke")), &[]);
    check(
        "tools: {'get_*': {schema: {required: [name]}}}",
        call(json!({"id": 7})),
        &["anomaly.bad-arguments"],
    );
    check("tools: {'get_*': {schema: {type: object}}}", call(json!({})), &[]);
}

#[test]
fn exported_schemas_that_could_cost_too_much_are_not_used() {
    let mut levels: serde_json::Map<_, _> = (0..20)
        .map(|at| {
            (
                at.to_string(),
                json!({"anyOf": vec![json!({"$ref": format!("#/$defs/{}", at + 1)}); 9]}),
            )
        })
        .collect();
    levels.insert("20".to_owned(), json!(false));
    let judge = judge("{}");
    for schema in [
        json!({"$ref": "#/$defs/0", "$defs": levels}),
        json!({"$ref": "#", "required": ["id"]}),
        json!({"$ref": "other.json", "required": ["id"]}),
        json!({"type": "nonsense"}),
    ] {
        assert_eq!(judge.check_arguments("tool", Some(&schema), &json!({})), None);
    }
    assert!(
        judge.check_arguments("tool", Some(&json!({"required": ["id"]})), &json!({})).is_some()
    );
}

#[test]
fn every_problem_in_the_settings_is_named() {
    let settings = "{tools: {a: {schema: {type: 3}}, b: {schema: {$ref: other.json}}}, defaults: {budgets: {cost_usd: -1}}}";
    let problems = Judge::new(serde_saphyr::from_str(settings).unwrap()).err().unwrap();
    let keys: Vec<_> = problems.iter().filter_map(|problem| problem.split(' ').next()).collect();
    assert_eq!(
        keys,
        [
            "detection.tools.a.schema",
            "detection.tools.b.schema",
            "detection.defaults.budgets.cost_usd"
        ]
    );
}

#[test]
fn a_tool_is_unknown_only_if_it_never_works() {
    let offered = offering("get_order", json!({}));
    check("{}", offered.clone().fail("get_ordr", json!({}), "refused"), &["anomaly.unknown-tool"]);
    check("{}", offered.call("final_answer", json!({}), "Done."), &[]);
    check("{}", script().fail("get_ordr", json!({}), "refused"), &[]);
    check(
        "{}",
        script().fail("get_ordr", json!({}), "Unknown tool: get_ordr"),
        &["anomaly.unknown-tool"],
    );
}

#[test]
fn allow_lists_go_from_sub_agent_to_agent_to_defaults() {
    let settings = "{defaults: {allowed_tools: []}, agents: {support: {allowed_tools: ['get_*']}, scout: {allowed_tools: [search_docs]}}}";
    let by =
        |agent: &str| script().search("a", "b").with(|step| step.agent = Some(agent.to_owned()));
    check(settings, script().call("get_order", json!({}), "ok"), &[]);
    check(settings, script().search("a", "b"), &["anomaly.tool-not-allowed!"]);
    check(settings, by("scout"), &[]);
    check(settings, by("other"), &["anomaly.tool-not-allowed!"]);
    assert!(!judge(settings).settings().allows("other", "get_order"));
}

#[test]
fn time_outs() {
    let limit = "tools: {search_docs: {timeout: 30s}}";
    check("{}", script().fail("get_order", json!({}), "deadline exceeded"), &["anomaly.timeout"]);
    let hanging = script().search("a", "b").with(|step| step.running = true);
    check(limit, hanging.clone().pause(20), &[]);
    check(limit, hanging.pause(40), &["anomaly.timeout"]);
}

#[test]
fn truncated_output_and_runaway_context() {
    check(
        "{}",
        script().say("So").with(|step| step.finish_reason = Some("MAX_TOKENS".into())),
        &["anomaly.truncated-output"],
    );
    let grown = |sizes: &[u64]| {
        script()
            .times(sizes.len(), |it, at| it.ask(1).with(|step| step.usage.input_tokens = sizes[at]))
    };
    check("{}", grown(&[120_000, 500, 150_000]), &[]);
    check("{}", grown(&[5_000, 150_000, 400_000]), &["anomaly.runaway-context"]);
    check(
        "defaults: {budgets: {context_tokens: 8000}}",
        grown(&[5_000, 9_000]),
        &["anomaly.runaway-context"],
    );
}

#[test]
fn a_budget_points_at_the_step_that_crossed_it() {
    let settings = "{defaults: {budgets: {steps: 3, tokens: 9}}, agents: {'s*': {budgets: {tool_calls: 2, duration: 7s, tokens: 2500, cost_usd: 0.015}}}}";
    let script = script().times(5, |it, at| it.search(&at.to_string(), "a page"));
    assert!(script.clone().judged().findings.is_empty());
    let run = script.judged_by(&judge(settings));
    let crossed = ["steps", "tool-calls", "duration", "tokens", "cost"]
        .map(|name| finding(&run, &format!("budget.{name}")).steps[0].0);
    assert_eq!(crossed, [4, 6, 8, 5, 3]);
    assert_eq!(
        finding(&run, "budget.cost").message,
        "The run used 0.05 USD, over its budget of 0.015."
    );
}

#[test]
fn an_outlier_needs_history_and_a_large_effect() {
    let summary =
        |step_count| RunSummary { step_count, outcome: Outcome::Success, ..RunSummary::default() };
    let is_outlier = |history: Vec<u32>, steps| {
        let baseline = Baseline::of(&history.into_iter().map(summary).collect::<Vec<_>>());
        let baseline: Baseline = serde_json::from_value(json!(baseline)).unwrap();
        let mut run = Run { summary: summary(steps), ..Run::default() };
        judge("{}").judge(&mut run, Context { baseline: Some(&baseline), ..Context::default() });
        run.summary.flags == [FindingKind::Outlier]
    };
    assert!(is_outlier(vec![10; 30], 60));
    assert!(is_outlier([vec![10; 95], vec![9000; 5]].concat(), 60));
    assert!(!is_outlier(vec![10; 29], 60));
    assert!(!is_outlier(vec![10; 30], 45));
    assert!(!is_outlier(vec![2; 30], 25));
    assert!(!is_outlier([vec![10; 80], vec![100; 20]].concat(), 300));
}
