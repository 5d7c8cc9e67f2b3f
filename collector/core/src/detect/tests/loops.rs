use super::*;
use crate::detect::{call, fingerprint};

#[track_caller]
fn check(script: Script, expected: &[&str]) {
    assert_eq!(raised(&script.judged(), FindingKind::Loop), expected);
}

fn noisy(round: usize) -> String {
    format!(
        "Wall time: {}.{round} seconds\nNo match. request_id=a{round}x at 2026-03-01T09:30:0{round}Z \
         (3f2b8c1{round}-1111-4222-8333-123456789abc) {{\"took\": {round}}}",
        round * 7
    )
}

#[test]
fn calls_that_move_on_behind_the_same_answer() {
    let scroll = |it: Script, _| it.call("computer", json!({"action": "scroll"}), "ok");
    check(script().times(9, scroll), &[]);
    check(script().times(10, scroll), &["loop.repeat!"]);
    let think = |it: Script, round| it.call("think", json!({"thought": round, "more": true}), "ok");
    check(script().times(3, think), &[]);
    let now = |it: Script, round| it.call("now", json!({}), &format!("2026-03-01T09:3{round}:00Z"));
    check(script().times(3, now), &[]);
}

#[test]
fn three_times_is_a_loop_though_ids_and_clocks_differ() {
    let run = script()
        .search("first", "a page")
        .times(3, |it, round| it.search("key", &noisy(round)))
        .judged();
    assert_eq!(raised(&run, FindingKind::Loop), ["loop.repeat!"]);
    let found = finding(&run, "loop.repeat");
    assert_eq!(found.steps, [4, 6, 8].map(SpanId));
    assert_eq!(
        found.message,
        "The same call to `search_docs` got the same result 3 times from step 4, burning 2200 tokens ($0.0200)."
    );
    let waste = found.waste.unwrap();
    assert_eq!((waste.steps, waste.tokens, waste.duration_ms), (4, 2200, 4000.0));
    assert_eq!(run.waste, waste);
}

#[test]
fn an_unknown_price_leaves_the_cost_of_a_loop_unknown() {
    let mut script = script().times(3, |it, _| it.search("key", "none"));
    script.run.steps[2].cost_usd = None;
    assert_eq!(finding(&script.judged(), "loop.repeat").waste.unwrap().cost_usd, None);
}

#[test]
fn a_cycle_is_named_and_begins_at_its_first_round() {
    let round = |it: Script, round| {
        it.search("key", &noisy(round)).call("get_page", json!({"page": 1}), "empty")
    };
    check(script().times(2, round), &[]);
    let run = script().search("first", "a page").times(3, round).judged();
    assert_eq!(raised(&run, FindingKind::Loop), ["loop.cycle!"]);
    let found = finding(&run, "loop.cycle");
    assert_eq!(found.steps, [4, 6, 8, 10, 12, 14].map(SpanId));
    assert!(found.message.starts_with("The cycle search_docs → get_page went round 3 times"));
    assert_eq!(found.waste.unwrap().steps, 8);
}

#[test]
fn a_long_cycle_and_an_edit_that_is_undone_are_loops() {
    check(
        script().times(21, |it, at| it.search(&format!("q{}", at % 7), "none")),
        &["loop.cycle!"],
    );
    let flip = |it: Script, at| {
        it.edit("a.py", &format!("x = {}", 2 + at % 2)).shell("pytest", "1 failed")
    };
    check(script().times(6, flip), &["loop.cycle!"]);
}

#[test]
fn twice_running_is_the_mildest_grade() {
    check(script().times(2, |it, _| it.search("key", "none")), &["loop.repeat"]);
    check(script().times(2, |it, _| it.shell("cat a.py", "x = 1")), &["loop.repeat"]);
    check(
        script().times(2, |it, _| it.fail("get_user", json!({}), "invalid id")),
        &["loop.repeat"],
    );
}

#[test]
fn one_retry_after_a_passing_error_is_no_loop() {
    let retry = |it: Script, _| it.fail("get_user", json!({"id": 1}), "503 Service Unavailable");
    check(script().times(2, retry), &[]);
    check(script().times(3, retry), &["loop.repeat!"]);
}

#[test]
fn one_more_look_at_a_file_after_editing_is_no_loop() {
    let look = |it: Script, _| it.shell("cat a.py", "x = 2");
    check(script().edit("a.py", "x = 2").times(2, look), &[]);
    check(script().edit("a.py", "x = 2").times(3, look), &["loop.repeat!"]);
}

#[test]
fn a_changing_result_is_progress() {
    check(
        script().times(99, |it, at| it.call("get_export", json!({}), &format!("{at}% written"))),
        &[],
    );
}

#[test]
fn the_same_answer_for_different_records_is_no_loop() {
    let id = |at| format!("3f2b8c1{at}-1111-4222-8333-123456789abc");
    check(script().times(9, |it, at| it.call("archive_note", json!({"id": id(at)}), "ok")), &[]);
}

#[test]
fn spaced_polls_are_no_loop_until_the_budget_runs_out() {
    let status =
        |it: Script, _| it.call("get_job", json!({"id": 7}), r#"{"state": "running"}"#).pause(10);
    let sleep =
        |it: Script, _| it.shell("sleep 10", "").shell("curl localhost:8080", "starting up");
    for poll in [&status as &dyn Fn(Script, usize) -> Script, &sleep] {
        check(script().times(40, poll), &[]);
        check(script().times(70, poll), &["loop.polling"]);
    }
    for budget in ["polls: 5", "polling: 1m"] {
        let judge = judge(&format!("agents: {{'sup*': {{budgets: {{{budget}}}}}}}"));
        assert!(script().times(5, status).judged_by(&judge).findings.is_empty());
        assert_eq!(
            raised(&script().times(7, status).judged_by(&judge), FindingKind::Loop),
            ["loop.polling"]
        );
    }
}

#[test]
fn polls_without_a_pause_or_of_a_finished_job_are_loops() {
    let mut hurried = script().times(6, |it, _| it.tool("job_status", json!({}), "running"));
    for (step, at) in hurried.run.steps.iter_mut().zip(0..) {
        step.start_time = START.plus(Duration::from_millis(at * 50));
        step.end_time = step.start_time;
    }
    check(hurried, &["loop.polling"]);
    check(
        script().times(3, |it, _| it.call("job_status", json!({}), "completed")),
        &["loop.repeat!"],
    );
}

#[test]
fn the_config_says_what_is_a_poll() {
    let judge = judge("tools: {'inbox_*': {polling: true}, job_status: {polling: false}}");
    let flags = |name| {
        script().times(4, |it, _| it.call(name, json!({}), "[]")).judged_by(&judge).summary.flags
    };
    assert_eq!((flags("inbox_list"), flags("job_status")), (vec![], vec![FindingKind::Loop]));
    assert!(!call::polls(judge.settings(), &script().shell("git status", "").run.steps[1], None));
}

#[test]
fn work_over_files_with_the_tests_rerun_is_no_loop() {
    let fix = |it: Script, at| {
        let path = format!("src/m{at}.py");
        it.shell(&format!("grep -n x {path}"), "1: x = 1")
            .shell("cd src", "")
            .edit(&path, "x = 2")
            .fail("bash", json!({"command": "pytest"}), "AssertionError: 1 != 2")
    };
    check(script().times(8, fix), &[]);
}

#[test]
fn the_same_error_under_slightly_different_arguments_is_a_loop() {
    let attempt = |it: Script, at| {
        it.fail(
            "get_report",
            json!({"name": "sales", "year": 2020 + at}),
            &format!("no access to /reports/{at}"),
        )
    };
    check(script().times(2, attempt), &[]);
    check(script().times(3, attempt), &["loop.same-error"]);
    check(script().times(5, attempt), &["loop.same-error!"]);
    let errors = ["no such column", "syntax error", "division by zero"];
    check(script().times(3, |it, at| it.fail("get_report", json!({"year": at}), errors[at])), &[]);
}

#[test]
fn a_model_that_repeats_itself_is_a_loop() {
    let line = "Let me think about this again. ";
    check(script().times(2, |it, _| it.say(line)), &[]);
    check(script().times(3, |it, _| it.say(line)), &["loop.monologue!"]);
    let nudged =
        |it: Script, _| it.say(line).with(|step| step.user_messages = vec!["Go on.".into()]);
    check(script().times(3, nudged), &["loop.monologue!"]);
    check(script().say(&line.repeat(30)), &["loop.monologue!"]);
    check(script().say(&"-".repeat(900)).times(5, |it, _| it.say("positive")), &[]);
    check(
        script().times(5, |it, at| it.say(line).tool("get_page", json!({"page": at}), "text")),
        &[],
    );
}

#[test]
fn a_new_request_from_the_user_is_progress() {
    check(
        script().times(4, |it, at| it.user(&format!("Once more, {at}")).search("key", "none")),
        &[],
    );
}

#[test]
fn calls_made_together_are_one_move() {
    let search = |it: Script, query| it.tool("search_docs", json!({"query": query}), "none");
    check(script().ask(4).times(4, |it, _| search(it, 0)), &[]);
    check(script().times(4, |it, _| search(it, 0).with(|step| step.start_time = START)), &[]);
    let refused = |it: Script, at| search(it, at).with(|step| step.error = true);
    assert!(script().ask(4).times(4, refused).answer("Sorry.").judged().findings.is_empty());
    let pair = |it: Script, at| search(search(it.ask(2), at % 2), 1 - at % 2);
    check(script().times(2, pair), &[]);
    check(script().times(4, pair), &["loop.cycle!"]);
}

#[test]
fn each_sub_agent_is_judged_by_itself() {
    let team =
        script().times(3, |it, _| it.step(Step { kind: StepKind::Agent, ..Step::default() }));
    let by = |it: Script, agent: usize, query: &str| {
        it.tool("search_docs", json!({"query": query}), "none")
            .with(|step| step.parent_id = Some(SpanId(agent as u64)))
    };
    check(team.clone().times(3, |it, at| by(it, at + 1, "key")), &[]);
    check(team.times(3, |it, at| by(by(it, 1, "key"), 2, &format!("q{at}"))), &["loop.repeat!"]);
}

#[test]
fn calls_that_were_not_exported_are_not_compared() {
    let blind = |it: Script, _| {
        it.search("key", "").with(|step| (step.arguments, step.result) = (None, None))
    };
    check(script().times(9, blind), &[]);
}

#[test]
fn fingerprints_ignore_only_what_is_incidental() {
    let call = |arguments| fingerprint::call("bash", &arguments);
    assert_eq!(
        call(json!({"command": "ls", "description": "Look"})),
        call(json!({"command": "ls "}))
    );
    assert_ne!(call(json!({"a": 1, "b": 2})), call(json!({"a": 2, "b": 1})));
    assert_ne!(call(json!({"a": [1, 2]})), call(json!({"a": [2, 1]})));
    assert_ne!(call(json!({"thought": "one"})), call(json!({"thought": "two"})));
    assert_ne!(fingerprint::result("3 passed in 1.2s"), fingerprint::result("4 passed in 1.2s"));
    assert_eq!(
        fingerprint::template(
            "Order 1042 (ord_9f3k) of a@b.example\n not in /var/db/x.db after 30s, see https://b.example/1"
        ),
        "Order <n> (<id>) of <email> not in <path> after <n>, see <url>"
    );
}

#[test]
fn a_very_long_run_has_few_findings_and_keeps_its_worst() {
    let pairs = script().times(24_000, |it, at| it.search(&format!("q{}", at / 2), "none"));
    let run = pairs.times(26_000, |it, _| it.search("stuck", "none")).judged();
    let loops = raised(&run, FindingKind::Loop);
    assert_eq!((loops.len(), loops[20].as_str()), (21, "loop.repeat!"));
    assert!(run.findings.iter().all(|finding| finding.steps.len() <= 50));
    assert_eq!(run.waste.steps, 2 * (12_000 + 25_999));
}

#[test]
fn a_loop_that_is_marked_false_wastes_nothing_and_another_still_does() {
    let script = script()
        .times(3, |it, _| it.search("key", "No match."))
        .times(4, |it, _| it.search("lock", "No match."));
    let mut found = script.clone().judged().findings;
    found.retain(|finding| finding.kind == FindingKind::Loop);
    let [first, second] = &found[..] else { panic!("{found:#?}") };
    let without = |dismissed: &[SpanId]| {
        let mut run = script.run.clone();
        let context = Context { now: script.clock, dismissed, ..Context::default() };
        judge("{}").judge(&mut run, context);
        run
    };
    assert_eq!(Some(without(&[first.id]).waste), second.waste);
    let run = without(&[first.id, second.id]);
    assert_eq!(run.waste.steps, 0);
    assert!(run.steps.iter().all(|step| step.quality.necessary != Some(false)));
    assert!(run.health_parts.iter().all(|part| part.name != "repetition"));
}

#[test]
fn a_loop_can_be_marked_false_and_back_once_its_texts_are_gone() {
    let judged = script().times(4, |it, _| it.search("lock", "No match.")).judged();
    let ids: Vec<SpanId> = judged.findings.iter().map(|finding| finding.id).collect();
    let mut run = judged.clone();
    crate::detect::reconsider(&mut run, &ids);
    assert_eq!((run.summary.flags.len(), run.waste.steps), (0, 0));
    assert!(run.summary.health > judged.summary.health);
    crate::detect::reconsider(&mut run, &[]);
    assert_eq!(
        (run.findings, run.waste, run.summary),
        (judged.findings, judged.waste, judged.summary)
    );
}
