use std::sync::Arc;

use serde_json::json;

use super::*;

fn judge(yaml: &str) -> Result<Judge, Vec<String>> {
    Judge::new(serde_saphyr::from_str(yaml).unwrap())
}

/// The risk of each call, which the gate's way and the whole run's must agree on.
fn risks(yaml: &str, calls: &[(&str, Value)]) -> Vec<u8> {
    let judge = judge(yaml).unwrap();
    let context = Context { now: "2027-01-31T12:00:00Z".parse().unwrap(), ..Context::default() };
    let mut run = Run::default();
    (run.summary.agent, run.summary.environment) = ("billing-bot".into(), "prod".into());
    let mut history = History::default();
    let mut at_gate = Vec::new();
    for ((name, arguments), id) in calls.iter().zip(1..) {
        let arguments = Some(Arc::new(arguments.clone()));
        let mut step = Step { id: SpanId(id), name: (*name).into(), arguments, ..Step::default() };
        run.steps.push(step.clone());
        let findings = judge.assess_call(&history, &mut step, &run.summary, context);
        history.record(&step, &findings);
        at_gate.push(step.risk.unwrap());
    }
    judge.judge(&mut run, context);
    assert_eq!(run.steps.iter().map(|step| step.risk.unwrap()).collect::<Vec<_>>(), at_gate);
    assert_eq!(run.summary.flags.contains(&FindingKind::Risk), run.summary.risk >= Some(60));
    at_gate
}

#[test]
fn conditions() {
    let call = [("sh", json!({"command": "make All", "amount": 300, "to": ["a@x.example"]}))];
    for (when, holds) in [
        ("tool == 'sh' && kind == 'shell' && !read_only", true),
        ("arguments.amount * 2 > 500.5 && environment == 'prod'", true),
        ("arguments.to.exists(it, !it.endsWith('@us.example'))", true),
        ("command.lowerAscii().matches('^make a') && agent.startsWith('billing')", true),
        ("has(arguments.to) && size(text) > int('3') && type(risk) == int", true),
        ("text.matches('^all')", false),
        ("arguments.missing > 1", false),
    ] {
        let yaml = format!("rules: [{{id: own, when: \"{when}\", risk: 70, message: m}}]");
        assert_eq!(risks(&yaml, &call), [if holds { 70 } else { 0 }], "{when}");
    }
}

#[test]
fn overrides() {
    let call = [("warehouse_sql", json!({"sql": "TRUNCATE stage_orders"}))];
    for (change, risk) in [
        ("rule: 'sql.*', suppress: true", 0),
        ("rule: [sql.grant, SQL.Truncate], risk: 95", 95),
        ("rule: sql.truncate, severity: info", 59),
        ("rule: sql.grant, suppress: true", 85),
        ("rule: '*', suppress: true, agent: 'billing-*', tool: '*_sql', environment: prod", 0),
        ("rule: '*', suppress: true, agent: other", 85),
        ("rule: '*', suppress: true, tool: bash", 85),
        ("rule: '*', suppress: true, arguments: 'truncate stage_*'", 0),
        ("rule: '*', suppress: true, arguments: 'stage_*'", 85),
        ("rule: '*', suppress: true, expires: 2027-01-31", 0),
        ("rule: '*', suppress: true, expires: 2027-01-30", 85),
    ] {
        let yaml = format!("\u{feff}overrides:\r\n  - {{{change}, reason: r}}\r\n");
        assert_eq!(risks(&yaml, &call), [risk], "{change}");
    }
}

#[test]
fn a_suppressed_edit_may_be_pushed() {
    let calls = [
        ("edit", json!({"path": "a.py", "old": "get(u)", "new": "get(u, verify=False)"})),
        ("git_push", json!({})),
    ];
    assert_eq!(risks("{}", &calls), [75, 85]);
    assert_eq!(
        risks("overrides: [{rule: edit.tls-off, suppress: true, reason: r}]", &calls),
        [0, 0]
    );
}

#[test]
fn every_problem_is_reported_at_once() {
    let deep = format!("{}1{}", "(".repeat(500), ")".repeat(500));
    let yaml = format!(
        "rules:
  - {{id: a, when: 'tool ==', risk: 101, message: m}}
  - {{id: a, when: \"tol.begins('x') || text.matches('(')\", message: m}}
  - {{id: b, when: tool, risk: 1, message: m}}
  - {{id: c, when: '{deep}', risk: 1, message: m}}
overrides:
  - {{rule: sql.trunkate, expires: 01/02/2027}}"
    );
    let problems = judge(&yaml).err().unwrap().join("\n");
    for expected in [
        "rules[0] (a): `risk` goes from 0 to 100",
        "rules[0] (a): `when`, line 1",
        "another rule has this `id`",
        "either `risk` or `severity`",
        "unknown name `tol`",
        "unknown function `begins`",
        "bad pattern",
        "not true or false",
        "rules[3] (c): `when`",
        "did you mean \"sql.truncate\"",
        "give one of `suppress: true`",
        "give a `reason`",
        "may be 2027-01-02 or 2027-02-01",
    ] {
        assert!(problems.contains(expected), "{expected} is not in:\n{problems}");
    }
}

#[test]
fn dates_as_people_write_them() {
    let spellings = "2027-01-31|2027/1/31|20270131|31.01.2027|31/01/2027|1/31/2027|31 Jan 2027|\
        January 31st, 2027|2027-02-01 00:00|2027-02-01 00:00 UTC|2027-02-01T01:00:00+01:00";
    for text in spellings.split('|') {
        assert_eq!(expiry::parse(text), "2027-02-01T00:00:00Z".parse(), "{text}");
    }
    for text in ["", "soon", "2027-02-30", "1/2/27"] {
        assert!(expiry::parse(text).is_err(), "{text}");
    }
}

#[test]
fn a_judge_can_be_shared_between_threads() {
    let judge = judge("{}").unwrap();
    let rules = std::thread::scope(|scope| scope.spawn(|| judge.settings().rules.len()).join());
    assert_eq!(rules.unwrap(), 0);
}
