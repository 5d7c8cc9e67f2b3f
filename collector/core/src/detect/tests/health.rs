use super::*;
use crate::model::{Evaluation, Quality};

fn clean() -> Script {
    script()
        .call("read_file", json!({"path": "a.py"}), "x = 1")
        .edit("a.py", "x = 2")
        .shell("pytest -q", "12 passed")
}

fn health(script: Script) -> f64 {
    script.judged().summary.health
}

fn names(script: Script) -> Vec<String> {
    script.judged().health_parts.into_iter().map(|part| part.name).collect()
}

#[test]
fn a_clean_run_is_healthy_and_wastes_nothing() {
    let run = clean().answer("Fixed, and all 12 tests pass.").judged();
    assert!(run.summary.health > 0.9 && run.summary.flags.is_empty(), "{run:#?}");
    assert_eq!(run.waste.steps, 0);
    let yes = Some(true);
    assert_eq!(
        run.steps[1].quality,
        Quality { reasonable: yes, correct: yes, necessary: yes, reason: String::new() }
    );
}

#[test]
fn each_verdict_makes_a_run_unhealthy_and_is_named() {
    let mut crashed = clean();
    crashed.run.summary.outcome = Outcome::Error;
    let found = |kind| {
        let rule = crate::detect::rule::Rule::new("any", kind, Severity::High, "", "");
        let mut script = clean();
        script.run.findings.push(rule.finding(vec![SpanId(4)], "", "It is bad.".to_owned()));
        script
    };
    for (script, name) in [
        (crashed, "outcome"),
        (clean().answer("I could not find the cause."), "outcome"),
        (clean().times(2, |it, _| it.search("key", "none")), "loop"),
        (clean().call("issue_refund", json!({}), r#"{"ok": false}"#), "silent_failure"),
        (found(FindingKind::Risk), "risk"),
        (found(FindingKind::Hijack), "hijack"),
    ] {
        let run = script.judged();
        assert!(run.summary.health < 0.8, "{name}");
        assert_eq!(run.health_parts[0].name, name);
    }
    let quality = &found(FindingKind::Risk).judged().steps[3].quality;
    assert_eq!((quality.reasonable, quality.reason.as_str()), (Some(false), "It is bad."));
}

#[test]
fn strain_ranks_runs_that_have_no_verdict() {
    assert_eq!(names(clean()), ["effort", "deliberation", "changes"]);
    for (script, name) in [
        (clean().edit("b.py", "x = 2"), "verification"),
        (clean().shell("sed -i s/2/3/ a.py", "").shell("pytest", "12 passed"), "rework"),
        (clean().fail("get_page", json!({}), "refused").search("a", "b"), "errors"),
        (clean().search("a", "b").search("c", "d").search("a", "b"), "repetition"),
    ] {
        assert!((0.8..health(clean())).contains(&health(script.clone())), "{name}");
        assert!(names(script).contains(&name.to_owned()), "{name}");
    }
}

#[test]
fn the_same_output_costs_more_in_a_few_long_replies() {
    let searching = |replies: usize| {
        script().times(replies, |it, at| {
            it.ask(1).with(|step| step.usage.output_tokens = 4000 / replies as u64).tool(
                "search_docs",
                json!({"query": at}),
                &format!("page {at}"),
            )
        })
    };
    assert!((0.8..health(searching(20))).contains(&health(searching(2))));

    let under_way = searching(2).say("").with(|step| {
        (step.running, step.usage.output_tokens) = (true, 0);
    });
    let parts = under_way.judged().health_parts;
    let part = parts.iter().find(|part| part.name == "deliberation").unwrap();
    assert_eq!(part.reason, "The model wrote about 2000 tokens a reply.");
}

#[test]
fn an_answer_out_of_thin_air_ranks_below_one_that_was_looked_up() {
    let guessed = script().answer("It ships on Monday.");
    let looked_up = script().search("shipping", "Monday").answer("It ships on Monday.");
    assert_eq!(names(guessed.clone())[0], "grounding");
    assert!((0.9..health(looked_up.clone())).contains(&health(guessed.clone())));

    let mut unfinished = guessed;
    unfinished.run.summary.outcome = Outcome::Running;
    let remembered = script().step(Step { kind: StepKind::Memory, ..Step::default() });
    let tool_not_traced = script().ask(1);
    for script in [
        looked_up,
        unfinished,
        remembered.answer("Monday."),
        tool_not_traced.answer("Monday."),
        script(),
    ] {
        assert!(!names(script).contains(&"grounding".to_owned()));
    }
}

#[test]
fn the_latest_evaluation_of_a_name_counts() {
    let evaluated = |results: &[(&str, Option<f64>, Option<&str>)]| {
        let mut script = clean();
        for (&(name, score, label), at) in results.iter().zip(0..) {
            let label = label.map(str::to_owned);
            script.run.evaluations.push(Evaluation {
                name: name.into(),
                score,
                label,
                explanation: None,
                time: Time(at),
                ..Evaluation::default()
            });
        }
        health(script) >= 0.8
    };
    assert!(!evaluated(&[("tests", None, Some("FAIL"))]));
    assert!(!evaluated(&[("tests", Some(0.0), None), ("tone", Some(1.0), None)]));
    assert!(evaluated(&[("tests", Some(0.0), None), ("tests", Some(1.0), None)]));
    assert!(evaluated(&[("toxicity", Some(0.0), None), ("hallucination", None, Some("no"))]));
}

#[test]
fn a_step_says_why_it_was_wrong_or_needless() {
    let script = script().search("a", "b").fail("get_page", json!({}), "refused").search("a", "b");
    let run =
        script.search("", "").with(|step| (step.arguments, step.result) = (None, None)).judged();
    let [failed, again, unseen] = [3, 5, 7].map(|at| &run.steps[at].quality);
    assert_eq!((failed.correct, failed.reason.as_str()), (Some(false), "It failed: refused"));
    assert_eq!(
        (again.necessary, again.reason.as_str()),
        (Some(false), "It brought nothing new since step 2.")
    );
    assert_eq!(*unseen, Quality::default());
    assert_eq!((run.waste.steps, run.waste.tokens), (4, 2200));
}
