use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::arguments::{Likeness, compare};
use super::player::{Mode, Player};
use super::provider::ModelRequest;
use super::recording::{FORMAT, Recorded, Recording, ToolStep};

fn player(steps: &str) -> Player {
    let recording = Recording::parse(&format!("format: 1\n{steps}")).unwrap();
    Player::new(Arc::new(recording), Mode::default())
}

fn say(player: &mut Player, text: &str) -> Result<String, String> {
    let question = ModelRequest::new(json!({"messages": [{"role": "user", "content": text}]}));
    player.model(&question).map(|reply| reply.text)
}

/// Texts that YAML could take for something else.
fn awkward() -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        Just("${env:HOME}".to_owned()),
        "(no|null|~|true|0123|1e3|0x1F|1_000|\\.inf|2026-01-01|<<|---|\\.\\.\\.|: | #|- |word )",
        "[ \\n\\r\\t\\x00\\x1b\\x{85}\\x{a0}\\x{2028}\\x{feff}'\"|>&*!%@`{}é]",
        "[a-z ]{90}",
    ];
    prop::collection::vec(piece, 0..6).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_saved_recording_reads_back_the_same(task in awkward(), key in awkward(), text in awkward()) {
        let tool = ToolStep {
            name: "t".into(),
            arguments: json!({key: [text, 1.5, -3, null, {}]}),
            result: text.clone().into(),
            ..ToolStep::default()
        };
        let steps = vec![Recorded::Tool(tool)];
        let recording = Recording { format: FORMAT, task, steps, ..Recording::default() };
        prop_assert_eq!(Recording::parse(&recording.to_text().unwrap()).unwrap(), recording);
    }
}

#[test]
fn a_bad_file_names_its_fault() {
    let error = |text| Recording::parse(text).unwrap_err().to_string();
    assert!(error("format: 2\nscenes: []").contains("has format 2"));
    assert!(error("services: {}").contains("not a recording"));
    let typo = error("format: 1\nsteps:\n- tool: {nme: x}");
    assert!(typo.contains("nme") && typo.contains("line 3"), "{typo}");
    assert_eq!(error("format: 1\nsteps:\n- tool: {}"), "step 1: the tool has no name");
}

#[test]
fn arguments_may_differ_as_frameworks_make_them() {
    for (recorded, given, likeness) in [
        (json!({"a": 1}), json!({"a": 1.0}), Likeness::Same),
        (json!({"a": "[secret:jwt:0123456789ab]"}), json!({"a": "real"}), Likeness::Same),
        (json!({"a": "3"}), json!({"a": 3}), Likeness::Alike),
        (json!({"a": 1}), json!({"a": 1, "b": 2}), Likeness::Alike),
        (json!("ls"), json!({"command": "ls"}), Likeness::Alike),
        (json!({"a": 1, "b": 2}), json!({"a": 1}), Likeness::Different),
        (json!({"a": [1, 2]}), json!({"a": [2, 1]}), Likeness::Different),
        (json!({"a": u64::MAX}), json!({"a": u64::MAX - 1}), Likeness::Different),
    ] {
        assert_eq!(compare(&recorded, &given), likeness, "{recorded} and {given}");
    }
}

#[test]
fn parallel_sub_agents_each_get_their_own_replies() {
    let mut player = player(
        "steps:
- model: {agent: a, prompt: Oslo, text: cold}
- model: {agent: b, prompt: Lima, text: warm}
- model: {text: both}",
    );
    let replies = ["And Lima?", "And Oslo?", "Sum up"].map(|it| say(&mut player, it).unwrap());
    assert_eq!(replies, ["warm", "cold", "both"]);
    assert!(say(&mut player, "More").unwrap_err().contains("after the last reply"));
}

#[test]
fn a_retry_gets_past_a_passing_failure_only() {
    for (error, retried) in [("503 unavailable", Value::from("fine")), ("no such row", Value::Null)]
    {
        let mut player = player(&format!(
            "expect: {{may_diverge: true}}
stand_ins: {{tools: {{t: fine}}}}
steps: [tool: {{name: t, arguments: {{id: 1}}, error: {error}}}]"
        ));
        assert_eq!(player.tool("t", &json!({"id": 1})).unwrap().error.as_deref(), Some(error));
        assert_eq!(player.tool("t", &json!({"id": 1})).unwrap().result, retried);
    }
}

#[test]
fn an_agent_that_never_stops_is_refused() {
    let mut player = player("expect: {may_diverge: true}\nsteps: [model: {text: hi}]");
    assert_eq!((0..100).take_while(|_| say(&mut player, "Again").is_ok()).count(), 51);
}
