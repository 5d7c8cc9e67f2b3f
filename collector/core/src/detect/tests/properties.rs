use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::detect::fingerprint;

/// Few kinds of move, so that they recur.
fn play(moves: &[u8]) -> Script {
    script().times(moves.len(), |it, at| match moves[at] {
        0..3 => it.search(&moves[at].to_string(), "none"),
        3 => it.search(&format!("new {at}"), "a page"),
        4 => it.fail("get_report", json!({"year": 2000 + at}), "no access"),
        5 => it.say("Let me think."),
        6 => it.shell("sleep 5", ""),
        7 => it.call("job_status", json!({}), "running"),
        8 => it.user(&format!("Message {at}")),
        _ => it.edit("a.py", "x = 2"),
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_loop_keeps_its_id_as_the_run_grows(
        moves in prop::collection::vec(prop_oneof![0..2u8, 0..3u8, 4..8u8, 0..10u8], 0..40),
        cut in 0..40usize,
    ) {
        let judge = judge("defaults: {budgets: {polls: 2}}");
        let (early, late) = (play(&moves[..cut.min(moves.len())]).judged_by(&judge), play(&moves).judged_by(&judge));
        for found in early.findings.iter().filter(|finding| finding.kind == FindingKind::Loop) {
            prop_assert!(late.findings.iter().any(|it| it.id == found.id && it.severity >= found.severity), "{found:?}");
        }
    }

    #[test]
    fn verdicts_add_up_whatever_the_tree(moves in prop::collection::vec(0..10u8, 0..40), parents in prop::collection::vec(0..200u64, 80)) {
        let mut script = play(&moves);
        for (step, parent) in script.run.steps.iter_mut().zip(parents) {
            step.parent_id = Some(SpanId(parent));
        }
        let run = script.clone().judged();
        prop_assert_eq!(&run, &script.judged());
        prop_assert_eq!(run.summary.health, run.health_parts.iter().map(|part| part.score).product::<f64>());
        prop_assert!((0.0..=1.0).contains(&run.summary.health));
        prop_assert!(run.waste.steps as usize <= run.steps.len());
        let ids: foldhash::HashSet<_> = run.findings.iter().map(|finding| finding.id).collect();
        prop_assert_eq!(ids.len(), run.findings.len());
    }

    #[test]
    fn distinct_calls_that_work_are_never_a_loop(results in prop::collection::vec("[ab]{0,2}", 0..40)) {
        let run = script().times(results.len(), |it, at| it.search(&at.to_string(), &results[at])).judged();
        prop_assert!(run.findings.is_empty());
    }

    #[test]
    fn any_text_is_judged_without_a_panic(text in "(Error: |\\{'|exit code 1|\n|/a|1|é|語|\\PC){0,300}", failed: bool) {
        let step = |it: Script, at| it.shell(&format!("{text}{at}"), &text).with(|step| step.error = failed);
        let run = script().times(3, step).answer(&text).judged();
        prop_assert!(run.summary.health > 0.0);
        prop_assert!(!fingerprint::template(&text).contains('\n'));
    }
}
