use serde_json::json;

use super::*;
use crate::learn::Category;
use crate::learn::inspection::{ask_for_label, ask_for_review, read_label, read_review};
use crate::learn::pattern::{Author, Definition, MatchRule, Matcher};
use crate::model::{SpanId, Time};

#[test]
fn a_persons_rule_comes_first_and_a_models_last() {
    let lost = bucket("pay", "invoice 7 not found");
    let wide = |name: &str, by, tool: Option<&str>| {
        let rule = MatchRule {
            message: Some(r"INVOICE \d".into()),
            tool: tool.map(Into::into),
            ..MatchRule::default()
        };
        Definition::new(name.into(), Category::User, vec![rule], by, Time(1))
    };
    let found = Definition { name: "found".into(), ..Definition::of_bucket(&lost, Time(1)) };
    let edited = Definition { name: "edited".into(), edited_at: Some(Time(0)), ..found.clone() };
    let winner = |patterns: &[Definition]| {
        Matcher::new(patterns).pattern_of(&lost, "invoice 7 not found").map(|it| it.name.clone())
    };
    let (model, person) =
        (wide("model", Author::Model, Some("pay")), wide("person", Author::Person, None));
    assert_eq!(winner(&[model.clone(), found.clone()]).unwrap(), "found");
    assert_eq!(winner(&[model, found, person.clone()]).unwrap(), "person");
    assert_eq!(winner(&[person.clone(), edited]).unwrap(), "edited");
    assert_eq!(winner(&[person, wide("narrow", Author::Person, Some("pay"))]).unwrap(), "narrow");
    assert_eq!(winner(&[wide("elsewhere", Author::Person, Some("refund"))]), None);
}

#[test]
fn a_models_rule_must_take_its_examples_and_nothing_else() {
    let texts = [
        "the ledger is locked by a backup",
        "sorry, ledger is locked",
        "the ledger is corrupt",
        "by a backup job",
    ];
    let buckets = texts.map(|text| bucket("pay", text));
    let cases: Vec<_> = buckets.iter().zip(texts).collect();
    let (error, others, explained) = (cases[0], &cases[1..3], &cases[3..]);
    let schema = jsonschema::validator_for(&ask_for_label(error, others).schema).unwrap();
    let reply = |same_cause: &[usize], phrase: &str| json!({"name": "Locked", "category": "harness", "same_cause": same_cause, "phrase": phrase});
    let read = |reply: &serde_json::Value| read_label(&reply.to_string(), error, others, explained);

    let good = reply(&[1], "ledger is locked");
    assert!(schema.is_valid(&good) && read(&good).unwrap().rule.is_some());
    assert!(read(&reply(&[1, 2], "ledger is locked")).unwrap_err().contains("its own examples"));
    assert!(read(&reply(&[1], ".* |.*|.*|.*")).unwrap_err().contains("its own examples"));
    assert!(read(&reply(&[1], "locked")).unwrap_err().contains("too short"));
    assert!(read(&reply(&[2], "ledger is l")).is_err());
    assert_eq!(read(&reply(&[], "by a backup")).unwrap().rule, None);
    assert_eq!(read(&reply(&[], "the ledger is")).unwrap().rule, None);
    for (key, value) in [
        ("same_cause", json!([3])),
        ("state", json!("ignored")),
        ("category", json!("fine")),
        ("name", json!("x".repeat(49))),
    ] {
        let mut bad = good.clone();
        bad[key] = value;
        assert!(!schema.is_valid(&bad) && read(&bad).is_err(), "{bad}");
    }
}

#[test]
fn a_review_names_only_steps_that_were_shown() {
    let steps = (1..=40).map(|id| Step { id: SpanId(id), ..failed("pay", "no") }).collect();
    let run = Run { task: Some("Pay".into()), steps, ..Run::default() };
    assert_eq!(ask_for_review(&run).unwrap().data["steps"].as_array().unwrap().len(), 30);
    let read = |step: usize, reason: &str| {
        read_review(
            &json!({"summary": "Paid.", "unneeded": [{"step": step, "reason": reason}]})
                .to_string(),
            &run,
        )
    };
    assert_eq!(read(30, "Twice.").unwrap().unneeded[0].step_id, SpanId(40));
    assert!(
        read(0, "Twice.").is_err() && read(31, "Twice.").is_err() && read(1, "\u{1b}[2J").is_err()
    );
    assert!(ask_for_review(&Run { task: None, ..run }).is_none());
}
