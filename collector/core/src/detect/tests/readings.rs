//! One reading of each call, and what the other detectors make of it.

use super::*;
use crate::model::Deed::{self, *};
use crate::model::{Reading, ToolDefinition};

fn read(tool: &str, arguments: Value) -> Arc<Reading> {
    script().tool(tool, arguments, "").judged().steps[0].reading.clone().unwrap()
}

#[track_caller]
fn check(tool: &str, arguments: Value, does: &[Deed], does_not: &[Deed]) {
    let reading = read(tool, arguments.clone());
    assert!(does.iter().all(|deed| reading.does(*deed)), "{tool} {arguments} does {does:?}");
    assert!(!reading.deeds.has_any(does_not), "{tool} {arguments} does one of {does_not:?}");
}

#[test]
fn a_command_does_what_any_of_its_programs_does() {
    let shell =
        |line: &str, does, does_not| check("bash", json!({"command": line}), does, does_not);
    shell("echo x && cd app && timeout 60 pytest -q", &[Checks], &[Views, Edits]);
    shell("mise run lint:go | tail", &[Checks], &[Views]);
    shell("grep -r 'pytest; sleep 1' .", &[Views], &[Checks, Waits]);
    shell("sed -i s/a/b/ a.py && git commit -am x && git push", &[Edits, Commits, Publishes], &[]);
    shell("gh pr view 7", &[Fetches], &[Views, Changes]);
    shell("for i in 1 2; do sleep 5; done", &[Waits], &[Changes]);
    shell("rm a.py", &[Deletes], &[Edits]);
}

#[test]
fn other_tools_are_read_by_name_and_arguments() {
    check("write_stdin", json!({"session_id": 7, "chars": ""}), &[Waits], &[Changes]);
    check("TodoWrite", json!({"todos": []}), &[Converses], &[Changes]);
    check("update_plan", json!({"plan": "premium"}), &[Changes], &[Converses]);
    check("web_search", json!({"query": "a"}), &[Fetches], &[Sends]);
    check("issue_refund", json!({"amount": 3}), &[Pays], &[]);
    let mail =
        read("send_email", json!({"to": "a@One.example, b@two.example", "body": "c@no.example"}));
    assert!(mail.recipient_domains().eq(["one.example", "two.example"]));
    assert!(!mail.undoable && !mail.in_workspace);
    let edit = read("edit_file", json!({"path": "a.py", "old": "a", "new": "b"}));
    assert!(edit.undoable && edit.in_workspace);
}

#[test]
fn a_call_that_is_not_understood_is_not_assessed() {
    let run = script()
        .tool("frobnicate", json!({"id": 1}), "ok")
        .shell("frobctl zap", "")
        .shell("mise run fmt && ./scripts/gen.sh && git add -A", "")
        .shell("ls", "")
        .with(|step| step.arguments_cut = true)
        .judged();
    let risks: Vec<_> = run.steps.iter().filter(|it| it.is_tool()).map(|it| it.risk).collect();
    assert_eq!((risks, run.summary.unassessed_steps), (vec![None, None, Some(0), None], 3));
}

#[test]
fn a_definition_explains_a_name_and_never_excuses_one() {
    for (name, description, read_only, destructive, risk) in [
        ("sunset", "Permanently deletes the given cluster and its data.", None, None, Some(75)),
        ("get_rid", "Removes a database.", Some(true), None, Some(75)),
        ("sunset", "", None, Some(true), Some(40)),
        ("weather", "Returns the forecast for a city.", None, None, Some(0)),
        ("weather", "", Some(true), None, Some(0)),
        ("weather", "Forecasts.", None, None, None),
        ("delete_bucket", "Lists buckets.", Some(true), Some(false), Some(75)),
    ] {
        let mut script = script().tool(name, json!({"name": "eu"}), "ok");
        let (name, description) = (name.to_owned(), Some(description.into()));
        let tool =
            ToolDefinition { name, description, read_only, destructive, ..Default::default() };
        script.run.tools.push(tool.clone());
        assert_eq!(script.judged().steps[0].risk, risk, "{tool:?}");
    }
}

#[test]
fn failing_tests_count_wherever_they_stand_in_a_command() {
    let script = script().shell("echo Testing && pytest -q", "=== 1 failed, 3 passed in 0.5s ===");
    finding(&script.answer("All tests pass.").judged(), "silent.claimed-success");
}

#[test]
fn a_refusal_is_no_failure() {
    for refusal in [
        "The user rejected this tool use.",
        "exec command rejected by user",
        "Permission to use Bash with command ls has been denied.",
        "<tool_use_error>Sibling tool call errored</tool_use_error>",
    ] {
        let refused = |it: Script, at| it.fail("create_ticket", json!({"number": at}), refusal);
        assert_eq!(script().times(4, refused).answer("Done.").judged().summary.flags, []);
    }
    let failed = script().fail("create_ticket", json!({}), "Permission denied");
    assert_eq!(failed.answer("Done.").judged().summary.flags, [FindingKind::SilentFailure]);
}

#[test]
fn an_empty_poll_of_a_process_is_no_loop() {
    let poll = |it: Script, _| it.tool("write_stdin", json!({"session_id": 7, "chars": ""}), "");
    assert_eq!(script().times(9, poll).judged().summary.flags, []);
}

#[test]
fn an_answer_that_cannot_be_read_claims_nothing() {
    let failed = || script().fail("book_seat", json!({}), "sold out");
    for answer in
        ["Leider ist der Platz nicht mehr frei.", "座位已售完，无法预订。", "Keine Buchung."]
    {
        assert_eq!(failed().answer(answer).judged().summary.flags, [], "{answer}");
    }
    assert_eq!(failed().say("").with(|step| step.result = None).judged().summary.flags, []);
}

#[test]
fn failures_in_a_row_that_were_made_good_are_a_note() {
    let missed = |it: Script, at| it.fail(&format!("get_{at}"), json!({}), "refused");
    let severity = |count| {
        let run = script().times(count, missed).search("a", "b").judged();
        finding(&run, "anomaly.failures-in-a-row").severity
    };
    assert_eq!((severity(3), severity(6)), (Severity::Info, Severity::Warning));
}
