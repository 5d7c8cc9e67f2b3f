use serde_json::json;

use super::Decision::{Allow, Deny, Hold};
use super::*;
use crate::detect::baseline::{Baseline, Usual};
use crate::detect::{Context, Judge};
use crate::gate::NOT_RUN;

fn at(second: u64) -> Time {
    Time((1_800_000_000 + second) * 1_000_000_000)
}

fn call(call_id: Option<&str>, to: &str) -> Step {
    let arguments = Some(json!({ "to": to }).into());
    Step { name: "send".into(), call_id: call_id.map(Into::into), arguments, ..Step::default() }
}

fn span(id: u64, second: u64, call: Step, result: Option<&str>) -> Step {
    let (id, time, result) = (SpanId(id), at(second), result.map(Into::into));
    Step { id, span_id: id, start_time: time, end_time: time, result, ..call }
}

/// The question with the id 99 was asked at second 10.
fn record(call: Step, decision: Decision, decided: u64) -> Record {
    let rule = crate::detect::rules().find(|rule| rule.kind == FindingKind::Hijack).unwrap();
    let findings = vec![rule.finding(vec![SpanId(99), SpanId(98)], "evidence", "message".into())];
    let (asked_at, decided_at, hint) = (at(10), at(decided), NOT_RUN.to_owned());
    Record {
        agent: "a".into(),
        conversation_id: Some("c7".into()),
        user_message: (decision == Hold).then(|| "Sum it up".into()),
        call,
        ruled: Ruled {
            step: SpanId(99),
            span: None,
            decision,
            asked_at,
            decided_at,
            hint,
            findings,
        },
    }
}

fn merged(steps: Vec<Step>, records: &[Record]) -> Run {
    let (mut all, id) = (Records::default(), TraceId([7; 16]));
    for record in records {
        all.add(&record.to_log(id), &Content::new(1));
    }
    let run = (!steps.is_empty()).then(|| Run { steps, ..Run::default() });
    all.merge(run, id, false).unwrap()
}

fn judged(mut run: Run, settings: Value, baseline: Option<&Baseline>) -> Run {
    let judge = Judge::new(serde_json::from_value(settings).unwrap()).unwrap();
    judge.judge(&mut run, Context { baseline, ..Context::default() });
    run
}

#[test]
fn waiting_for_a_person_breaks_no_budget_and_makes_no_outlier() {
    let usual = Usual { runs: 100, median: 10.0, p90: 20.0 };
    let baseline = Baseline { seconds: Some(usual), ..Baseline::default() };
    let is_slow = |mut run: Run| {
        let summary = &mut run.summary;
        (summary.start_time, summary.end_time, summary.duration_ms) = (at(0), at(3600), 3.6e6);
        let run =
            judged(run, json!({"defaults": {"budgets": {"duration": "5m"}}}), Some(&baseline));
        ["budget.duration", "outlier.duration"]
            .map(|rule| run.findings.iter().any(|it| it.rule == rule))
    };
    let long = Step { end_time: at(3600), ..span(1, 10, call(None, "bo"), Some("sent")) };
    assert_eq!(is_slow(merged(vec![long.clone()], &[])), [true; 2]);
    let approved = record(call(None, "bo"), Allow, 3590);
    assert_eq!(is_slow(merged(vec![long.clone()], &[approved])), [false; 2]);
    assert_eq!(is_slow(merged(vec![Step { name: "ask_user".into(), ..long }], &[])), [false; 2]);
    let answered =
        Step { user_messages: vec!["Yes".into()], ..span(2, 3600, call(None, "al"), None) };
    assert_eq!(
        is_slow(merged(vec![span(1, 10, call(None, "bo"), None), answered], &[])),
        [false; 2]
    );
}

#[test]
fn a_hold_and_its_end_are_one_step_in_either_order() {
    let [opened, ended] = [(Hold, 10), (Deny, 70)].map(|(it, at)| record(call(None, "bo"), it, at));
    assert!(merged(vec![], std::slice::from_ref(&opened)).steps[0].running);
    let run = merged(vec![], &[opened.clone(), ended.clone()]);
    assert_eq!(run, merged(vec![], &[ended, opened]));
    let [step] = &run.steps[..] else { panic!("{:?}", run.steps) };
    assert_eq!((step.denied, step.running, step.duration().as_secs()), (true, false, 60));
    assert_eq!((&*run.summary.title, &*run.summary.conversation_id), ("Sum it up", "c7"));
    assert_eq!((run.summary.tool_calls, &run.findings[0].steps), (1, &vec![step.id]));
}

#[test]
fn a_call_that_telemetry_tells_of_is_one_step_and_no_other_is_taken_for_it() {
    let (first, same) = (Some("c1"), Some("0"));
    // The span, the gate's record, and whether each step is then denied.
    let cases: [(_, _, &[bool]); 8] = [
        (span(1, 10, call(first, "bo"), None), record(call(first, "bo"), Deny, 10), &[true]),
        (
            span(1, 10, call(first, "bo"), Some(NOT_RUN)),
            record(call(None, "bo"), Deny, 10),
            &[true],
        ),
        (
            span(1, 40, call(None, "bo"), Some("sent")),
            record(call(None, "bo"), Allow, 40),
            &[false],
        ),
        // The client ran it all the same.
        (
            span(1, 10, call(first, "bo"), Some("sent")),
            record(call(first, "bo"), Deny, 10),
            &[false],
        ),
        (
            span(1, 9, call(None, "bo"), Some("sent")),
            record(call(None, "bo"), Deny, 10),
            &[false, true],
        ),
        (
            span(1, 9, call(same, "al"), Some("sent")),
            record(call(same, "bo"), Deny, 10),
            &[false, true],
        ),
        (span(1, 9, call(same, "bo"), None), record(call(first, "bo"), Deny, 10), &[false, true]),
        (
            span(1, 1, call(None, "bo"), Some("sent")),
            record(call(None, "bo"), Allow, 40),
            &[false, false],
        ),
    ];
    for (index, (span, record, expected)) in cases.into_iter().enumerate() {
        let run = merged(vec![span], &[record]);
        assert_eq!(Vec::from_iter(run.steps.iter().map(|it| it.denied)), expected, "{index}");
        assert_eq!(run.findings[0].steps, [run.steps.last().unwrap().id], "{index}");
    }
}

#[test]
fn a_held_call_keeps_its_id_when_a_span_comes_that_was_not_announced() {
    let held = [record(call(None, "bo"), Allow, 40)];
    let child = Step { parent_id: Some(SpanId(1)), ..span(2, 41, Step::default(), None) };
    let before = merged(vec![], &held);
    let after = merged(vec![span(1, 40, call(None, "bo"), Some("sent")), child], &held);
    assert_eq!(after.findings, before.findings);
    assert_eq!(after.steps[0].span_id, SpanId(1));
    assert_eq!(after.steps[1].parent_id, Some(before.steps[0].id));
}

#[test]
fn the_gates_findings_are_not_doubled_and_do_not_outlive_a_change() {
    let mut run = merged(vec![], &[record(call(None, "bo"), Deny, 10)]);
    let judged = judged(run.clone(), json!({}), None).summary;
    assert!(
        judged.flags == [FindingKind::Hijack] && judged.risk >= Some(60) && judged.health < 0.8
    );
    let found = std::mem::take(&mut run.findings);
    for _ in 0..2 {
        adopt(&mut run, found.clone(), &Settings::default());
        assert_eq!(run.findings, found);
    }
    let changed = Step { changed_arguments: Some(json!({"to": "al"}).into()), ..call(None, "bo") };
    assert_eq!(merged(vec![], &[record(changed, Allow, 40)]).findings, []);
}
