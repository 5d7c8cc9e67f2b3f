use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::learn::Category::{self, Harness, Model, Provider, Unknown, User};
use crate::model::{Outcome, SpanId, StepKind};

#[test]
fn an_error_is_reduced_to_its_cause() {
    let frames = "  File \"/srv/app.py\", line 9, in pay\n    total = cart['vat']\n".repeat(200);
    let traceback = format!("Traceback (most recent call last):\n{frames}KeyError: 'vat'\n");
    let cases: &[(&str, &str, &str, u16, Category)] = &[
        ("pay", &traceback, "KeyError: 'vat'", 0, Harness),
        ("bash", &traceback, "KeyError: <value>", 0, Model),
        ("pay", "Error: invoice 8812 not found", "invoice <n> not found", 0, User),
        ("pay", "Member Ada Byron does not exist", "Member <name> does not exist", 0, User),
        ("pay", "Rows 1, 2, 3 are locked by 'ada'", "Rows <n> are locked by <value>", 0, Unknown),
        ("pay", "can't open \"a b\": it's 'locked", "can't open <value>: it's <value>", 0, Unknown),
        (
            "pay",
            "db.OperationalError: no such table: old_rates",
            "OperationalError: no such table: <name>",
            0,
            Model,
        ),
        ("pay", "HTTP 503 from https://pay.example/v1?id=4", "HTTP <n> from <url>", 503, Provider),
        ("pay", "Bad API key [secret:openai:1f3a]", "Bad API key <secret>", 0, Harness),
        (
            "pay",
            r#"{"status": 404, "error": {"message": "No plan 'gold' found"}}"#,
            "No plan <value> found",
            404,
            User,
        ),
        (
            "pay",
            r#"{"ok": false, "code": "card_expired", "who": "Ada"}"#,
            "{'ok': false, 'code': 'card_expired', 'who': <value>}",
            0,
            User,
        ),
        (
            "pay",
            "Error code: 429 - {'error': {'message': 'Slow down, org-9k2'}}",
            "Error code: <n> - Slow down, org-<id>",
            429,
            Provider,
        ),
        (
            "pay",
            "TypeError: x is not a function\n    at pay (/srv/a.js:4:2)",
            "TypeError: x is not a function",
            0,
            Harness,
        ),
        (
            "pay",
            "1 validation error for Pay\nsum\n  Field required [type=missing, input_value={}]",
            "<n> validation error for Pay: Field required",
            0,
            Model,
        ),
        (
            "bash",
            "ok 1\nE  KeyError: 1\n=== 2 failed, 9 passed in 0.31s ===\nbye",
            "tests failed",
            0,
            Model,
        ),
        (
            "bash",
            "Compiling\nerror[E0425]: cannot find value `x`\n --> a.rs:1:1",
            "error[<id>]: cannot find value <value>",
            0,
            Model,
        ),
        ("bash", "sh: 1: jq: command not found", "sh: <n>: jq: command not found", 0, Harness),
        (
            "bash",
            "cut: give a list of fields\nTry 'cut --help'.",
            "cut: give a list of fields",
            0,
            Model,
        ),
        ("bash", "parse error near ;", "parse error near <value>", 0, Model),
    ];
    assert!(bucket("pay", "41 /tmp/a").is_mute());
    for (tool, result, text, status, category) in cases {
        let found = bucket(tool, result);
        assert_eq!(
            (&*found.text(), found.status, Category::of(&found)),
            (*text, *status, *category)
        );
    }
}

#[test]
fn a_bucket_keeps_its_id_however_the_error_is_reported() {
    let in_attributes = Step {
        error_type: Some("builtins.KeyError".into()),
        error_message: Some("'vat'".into()),
        ..failed("pay", "")
    };
    let id = bucket("pay", "KeyError: 'vat'").id();
    assert_eq!(bucket_of(in_attributes).id(), id);
    assert_ne!(bucket("pay", "KeyError: 'total'").id(), id);
    assert_ne!(bucket("refund", "KeyError: 'vat'").id(), id);
    // Users keep ids in links, scripts and branch names.
    assert_eq!(format!("{id:016x}"), "193dd731279634ec");
}

#[test]
fn a_model_call_is_known_by_its_provider_and_status() {
    let call = |model: &str| Step {
        kind: StepKind::Llm,
        provider: Some("acme".into()),
        error_type: Some("529".into()),
        ..failed(model, "Overloaded")
    };
    let found = bucket_of(call("small"));
    assert_eq!((&*found.tool, &*found.provider, found.status), ("", "acme", 529));
    assert_eq!(found.id(), bucket_of(call("large")).id());
}

#[test]
fn a_failure_counts_once_where_it_began() {
    let count = |steps: Vec<Step>, message: &str| {
        let mut run = Run { steps, error_message: Some(message.into()), ..Run::default() };
        run.summary.outcome = Outcome::Error;
        errors_of(&run).iter().map(|error| error.message.clone()).collect::<Vec<_>>()
    };
    let helper = Step { id: SpanId(1), kind: StepKind::Agent, ..failed("helper", "it broke") };
    let call = Step { parent_id: Some(SpanId(1)), ..failed("pay", "card 4 declined") };
    assert_eq!(count(vec![helper, call.clone()], "gave up"), ["card 4 declined"]);
    let went_on = vec![call, Step::default()];
    assert_eq!(count(went_on.clone(), "Tool said: card 4 declined"), ["card 4 declined"]);
    assert_eq!(count(went_on, "Out of turns"), ["card 4 declined", "Out of turns"]);
    assert_eq!(count(Vec::new(), "Out of turns"), ["Out of turns"]);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_text_gives_one_short_line(
        pieces in prop::collection::vec(prop_oneof![
            "[ '\"`{}:\n\\\\]", "\\PC{0,4}", Just("\n  File \"".to_owned()), Just("\"message\": \"".to_owned()),
            Just(" not ".to_owned()), Just("Error: ".to_owned()), Just("HTTP 500".to_owned()),
        ], 0..60),
    ) {
        let run = Run { steps: vec![failed("pay", &pieces.concat())], ..Run::default() };
        let error = errors_of(&run).remove(0);
        prop_assert!(error.message.len() <= 400 && !error.message.contains('\n'));
        prop_assert!(error.bucket.template.split(' ').count() <= 20);
    }

    #[test]
    fn what_varies_does_not_split_a_bucket(
        number in any::<u32>(), quoted in "[a-zA-Z0-9 /.-]{0,20}", path in "(/[a-z]{1,8}){2,4}", id in "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    ) {
        let found = bucket("pay", &format!("job {id} lost '{quoted}' in {path} after {number} tries"));
        prop_assert_eq!(found.template, "job <id> lost <value> in <path> after <n> tries");
    }
}
