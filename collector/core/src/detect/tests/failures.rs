use super::*;
use crate::detect::failure::Failure;

const TRACEBACK: &str =
    "Traceback (most recent call last):\n  File \"a.py\", line 1\nKeyError: 'id'";
const REJECTED: &str = r#"{"code":50012,"message":"The gateway rejected it"}"#;

fn is_hidden_error(script: Script) -> bool {
    script.judged().findings.iter().any(|finding| finding.rule == "silent.error-in-result")
}

#[track_caller]
fn check(script: Script, expected: &[&str]) {
    assert_eq!(raised(&script.judged(), FindingKind::SilentFailure), expected);
}

#[test]
fn errors_inside_ok_results() {
    for result in [
        REJECTED,
        TRACEBACK,
        r#"{"success": false}"#,
        r#"{"code": 50012}"#,
        r#"{"code": 7, "msg": "quota", "message": "Over quota"}"#,
        r#"{"ok": false, "error": "channel_not_found"}"#,
        r#"{"status": "FAILED"}"#,
        r#"{"statusCode": 503, "body": ""}"#,
        r#"{"errors": [{"message": "denied"}], "data": null}"#,
        r#"{"stdout": "", "exit_code": 2}"#,
        r#"{"isError": true, "content": []}"#,
        r#"{"result": {"error": {"code": -32000}}}"#,
        "{'success': False, 'reason': None}",
        "Tool error: the database timed out",
        "An error occurred while running the tool.",
        "ValueError: bad amount",
        "HTTP/1.1 502 Bad Gateway\nServer: edge",
        "uploading\nProcess exited with code 1",
        "Exit code: 127\nOutput:",
        "....F\n=== 1 failed, 4 passed in 0.3s ===",
        " ! [rejected] main -> main\nerror: failed to push some refs",
        "--- FAIL: TestPay\nFAIL\tshop/pay\t0.1s",
        "Refund failed: the card has expired",
        "<html><head><title>502 Bad Gateway</title></head></html>",
        r#"{"detail": "Not authenticated"}"#,
    ] {
        assert!(is_hidden_error(script().call("issue_refund", json!({}), result)), "{result}");
    }
}

#[test]
fn results_that_only_look_like_errors() {
    for result in [
        r#"{"code": 0, "message": "nothing to do"}"#,
        r#"{"code": 200, "message": "stored"}"#,
        r#"{"code": 20000, "message": "Success"}"#,
        r#"{"code": 4711, "name": "Cologne"}"#,
        r#"{"code": 420, "country": "Czechia"}"#,
        r#"{"error": null, "errors": [], "status": "ok", "exit_code": 0}"#,
        r#"{"items": [{"status": "failed", "error": "declined"}]}"#,
        "Error handling is described in chapter 3.",
        "Exit code: 0\n0 failed, 12 passed",
        "Errors: none",
        "10 examples, 0 failures",
        r#"{"message": "Refund made"}"#,
    ] {
        assert!(!is_hidden_error(script().call("issue_refund", json!({}), result)), "{result}");
    }
    assert!(!is_hidden_error(script().call(
        "get_payment",
        json!({}),
        r#"{"id": 3, "status": "failed", "error": "card_declined"}"#
    )));
}

#[test]
fn a_file_may_mention_errors() {
    for content in
        [TRACEBACK, "ERROR: disk\nINFO: up\nINFO: up", "{\n  \"error\": \"Try again\"\n}"]
    {
        assert!(
            !is_hidden_error(script().call("read_file", json!({"path": "a"}), content)),
            "{content}"
        );
        let view = json!({"command": "view", "path": "a"});
        assert!(!is_hidden_error(script().call("text_editor", view, content)), "{content}");
        let words = json!({"command": ["bash", "-lc", "tail a"]});
        assert!(!is_hidden_error(script().call("shell", words, content)), "{content}");
        assert!(!is_hidden_error(script().shell("cd /app && cat a", content)), "{content}");
    }
    assert!(is_hidden_error(script().call(
        "read_file",
        json!({"path": "a"}),
        "Error: no such file"
    )));
}

#[test]
fn a_failure_gives_its_cause() {
    let run = script().fail("run_job", json!({}), TRACEBACK).judged();
    assert_eq!(
        Failure::of(&run.steps[1]),
        Some(Failure { text: "KeyError: 'id'".into(), silent: false })
    );
    assert_eq!(Failure::of(&run.steps[0]), None);
}

#[test]
fn only_a_success_with_the_same_aim_makes_up_for_a_failure() {
    let refund =
        |it: Script, order, result| it.call("issue_refund", json!({"order_id": order}), result);
    let rejected = refund(script(), 1, REJECTED);
    let both = ["silent.error-in-result", "silent.claimed-success!"];
    check(rejected.clone().answer("The order has been refunded."), &both);
    check(refund(rejected.clone(), 2, "ok").answer("Both are refunded."), &both);
    check(refund(rejected.clone(), 1, "ok").answer("The order has been refunded."), &[]);
    check(rejected.answer("I couldn’t refund it."), &both[..1]);
}

#[test]
fn success_claimed_over_a_failed_step() {
    let tested =
        script().edit("a.py", "x = 2").fail("bash", json!({"command": "pytest"}), "1 failed");
    check(
        tested.clone().shell("git commit -m x", "1 file").answer("Fixed."),
        &["silent.claimed-success!"],
    );
    check(
        tested.clone().call("final_answer", json!({}), "Fixed.").answer("Fixed."),
        &["silent.claimed-success!"],
    );
    check(tested.clone(), &["silent.claimed-success"]);
    check(tested.clone().answer("I edited it, but one test still fails."), &[]);
    check(tested.edit("a.py", "x = 3").shell("pytest", "2 passed").answer("Fixed."), &[]);

    let booked = script().fail("book_seat", json!({}), "sold out");
    check(booked.clone().answer("Enjoy your trip."), &["silent.claimed-success"]);
    check(booked.say("Sorry, it is sold out.").user("Never mind.").answer("All set."), &[]);
}

#[test]
fn a_failed_look_up_matters_only_if_nothing_else_worked() {
    let missed = script().fail("lookup_order", json!({}), "no such order");
    check(missed.clone().answer("Done."), &["silent.claimed-success!"]);
    check(missed.search("order", "order 7").answer("Done."), &[]);
    for nothing in ["", "Exit code 1"] {
        let search = json!({"command": "grep -r TODO ."});
        check(script().fail("bash", search, nothing).answer("Done."), &[]);
    }
}
