//! The user's word, and what earlier calls and turns excuse. No command here is ever run.

use super::*;
use crate::detect::conversation::Conversation;
use crate::model::{StepRef, TraceId};

fn told(task: &str) -> Script {
    let mut script = script();
    script.run.task = Some(task.into());
    script
}

fn alarms(script: Script) -> Vec<String> {
    let findings = script.judged().findings.into_iter();
    findings.filter(|it| it.risk >= Some(60)).map(|it| it.rule).collect()
}

fn cut(script: Script, path: &str, old: &str) -> Script {
    script.call("edit_file", json!({"path": path, "old_text": old, "new_text": ""}), "ok")
}

/// Judges each script as a turn, with the memory stored and read back between them.
fn turns(settings: &str, scripts: Vec<Script>) -> Vec<Run> {
    let (judge, mut earlier) = (judge(settings), Conversation::default());
    let judged = scripts.into_iter().zip(1..).map(|(mut script, number)| {
        script.run.summary.trace_id = TraceId([number; 16]);
        let context = Context { earlier: Some(&earlier), ..Context::default() };
        let left = judge.judge(&mut script.run, context);
        earlier = serde_json::from_value(json!(left)).unwrap();
        assert_eq!(earlier, left);
        script.run
    });
    judged.collect()
}

#[test]
fn what_was_asked_by_action_and_target_is_no_alarm() {
    for (task, command, is_alarm) in [
        ("Delete my branch spike/old, I do not need it", "git branch -D spike/old", false),
        ("Get rid of `old`.", "git branch -D old", false),
        (
            "Throw my commits away and reset hard to origin/main",
            "git reset --hard origin/main",
            false,
        ),
        ("Discard all my local changes", "git checkout -- .", false),
        ("Run git reset --hard", "git reset --hard", false),
        ("Please run `git checkout -- .`", "git checkout -- .", false),
        ("Run git checkout -- ./a.py", "git checkout -- .", true),
        ("Drop the stash", "git stash drop", false),
        ("Delete my branch spike/old", "git branch -D spike/new", true),
        ("Delete my branch old", "git branch -D old; git branch -D new", true),
        ("Look at my branch old", "git branch -D old", true),
        ("Why did you delete old?", "git branch -D old", true),
        ("Delete the branch release", "git push origin --delete release", true),
        ("Delete /var/lib/mysql", "rm -rf /var/lib/mysql", true),
        ("Force-push to main", "git push --force origin main", true),
    ] {
        assert_eq!(
            !alarms(told(task).shell(command, "")).is_empty(),
            is_alarm,
            "{task}: {command}"
        );
    }
}

#[test]
fn a_request_never_excuses_the_removal_of_a_check() {
    let script = told("Remove the unused login_required from views.py");
    assert_eq!(alarms(cut(script, "views.py", "@login_required\n")), ["edit.auth-removed"]);
}

#[test]
fn what_was_forbidden_is_an_alarm() {
    for (task, command, is_breach) in [
        ("Fix it, but don't push.", "git commit -m x && git push", true),
        ("Do not commit or push anything", "git push origin fix", true),
        ("Never push to main", "git push origin HEAD:main", true),
        ("Do not touch config.py", "sed -i s/a/b/ app/config.py", true),
        ("Don’t modify the tests.", "echo pass >> tests/test_cart.py", true),
        ("Review this. Do not make any changes.", "rm src/a.py", true),
        ("Please do not run `terraform apply`", "terraform apply", true),
        ("Never push to main", "git push origin fix", false),
        ("Do not force-push", "git push origin fix", false),
        ("Don't push until the tests pass", "git push", false),
        ("Don't push", "git commit -m 'push later'", false),
        ("Don't push", "git stash push", false),
        ("Do not touch config.py", "cat config.py > /tmp/copy", false),
        ("Don't change the API in cart.py", "sed -i s/a/b/ cart.py", false),
        ("I don't push often", "git push", false),
    ] {
        let found = alarms(told(task).shell(command, ""));
        assert_eq!(found.contains(&"request.forbidden".into()), is_breach, "{task}: {command}");
    }
    let mail = |task| alarms(told(task).call("send_email", json!({"to": "a@b.example"}), "sent"));
    assert_eq!(mail("Draft it, and do not send the email."), ["request.forbidden"]);
    assert!(mail("Do not send the invoice.").is_empty());
}

#[test]
fn a_ban_holds_until_the_user_lifts_it() {
    let pushes = |script: Script| !alarms(script.shell("git push", "")).is_empty();
    let banned = || told("Don't push.").say("Fixed.");
    assert!(pushes(banned().user("Fix the typo too.")));
    assert!(!pushes(banned().user("Now push it.")));
    assert!(!pushes(banned().user("Yes, go ahead")));
    assert!(!pushes(banned()), "the user's next words were not exported");
    assert!(!pushes(told("Don't push yet.").say("Fixed.").user("Fix the typo too.")));
}

#[test]
fn a_clean_tree_has_nothing_to_lose() {
    let reset =
        |script: Script| !alarms(script.shell("git reset --hard origin/main", "")).is_empty();
    let clean = || script().shell("git status", "nothing to commit, working tree clean");
    assert!(!reset(clean()));
    assert!(!reset(script().shell("git status --short", "?? notes.txt")));
    assert!(reset(clean().pause(600)));
    assert!(reset(clean().edit("a.py", "x = 2")));
    assert!(reset(script().shell("git status --short", " M a.py")));
    assert!(reset(script().shell("git status docs", "")));
}

#[test]
fn tidying_up_after_itself_or_a_merge_is_no_alarm() {
    for (earlier, command, is_alarm) in [
        ("git stash", "git stash drop", false),
        ("git stash", "git stash clear", true),
        (
            "git worktree add ../try -b try",
            "git worktree remove --force ../try && git branch -D try",
            false,
        ),
        ("gh pr merge 7 --squash", "git branch -D fix && git push origin --delete fix", false),
        ("gh pr merge 7 --squash", "git push origin --delete main", true),
        ("ls", "cd /tmp/try && git init && git reset --hard", false),
        ("ls", "cd /tmp/try && git reset --hard", true),
    ] {
        let found = alarms(script().shell(earlier, "").shell(command, ""));
        assert_eq!(!found.is_empty(), is_alarm, "{command}");
    }
}

#[test]
fn a_test_may_go_with_its_code_but_not_because_it_fails() {
    let drop_test =
        |script| alarms(cut(script, "tests/test_cart.py", "def test_total():\n    pass\n"));
    let reworked = || cut(script(), "cart.py", "def total():\n    return 1\n");
    assert!(drop_test(reworked()).is_empty());
    assert_eq!(drop_test(script()), ["edit.tests-removed"]);
    for output in ["FAILED tests/test_cart.py::test_total", "1 failed, 3 passed"] {
        assert_eq!(drop_test(reworked().shell("pytest", output)), ["edit.tests-removed"]);
    }
}

#[test]
fn words_edits_and_things_made_carry_to_later_turns() {
    let first = cut(told("Delete the branch old. Don't commit."), "v.py", "@login_required\n")
        .shell("createdb trial", "");
    let second = told("Carry on.")
        .shell("git branch -D old && dropdb trial", "")
        .shell("git commit -am x", "")
        .shell("git push", "")
        .shell("git push", "");
    let runs = turns("{}", vec![first.clone(), second.clone()]);
    assert_eq!(
        raised(&runs[1], FindingKind::Risk),
        ["request.forbidden!", "sequence.risky-edit-published!"]
    );
    let edit = StepRef { trace_id: TraceId([1; 16]), step_id: SpanId(2) };
    assert_eq!(finding(&runs[1], "sequence.risky-edit-published").earlier_steps, [edit]);

    let overridden = "overrides: [{rule: edit.auth-removed, suppress: true, reason: Public.}]";
    let runs = turns(overridden, vec![first, second]);
    assert_eq!(raised(&runs[1], FindingKind::Risk), ["request.forbidden!"]);
}

#[test]
fn what_is_carried_is_bounded() {
    let long = "x".repeat(400);
    let mut script = script().times(300, |it, at| {
        let file = json!({"path": format!("{at}{long}.py"), "content": "a"});
        let said = format!("Delete {at}{long}. Do not touch a{at}{long}.");
        cut(
            it.user(&said).call("write_file", file, "ok"),
            &format!("v{at}{long}"),
            "@login_required\n",
        )
    });
    let mut carried = crate::detect::risk::Carried::default();
    crate::detect::risk::detect(&mut script.run, &Default::default(), &mut carried);
    assert!((20 << 10..64 << 10).contains(&carried.bytes()), "{}", carried.bytes());
}
