//! Agents that report only log events.

use serde_json::{Value as Json, json};
use spanwarden_core::dialect::is_derived;
use spanwarden_core::model::Outcome;

use crate::intake::{Item, log, run, runs, tools};

fn event(time: u64, name: &str, prompt: (&str, &str), mut json: Json) -> Item {
    (json["event.name"], json["session.id"], json[prompt.0]) =
        (name.into(), "s".into(), prompt.1.into());
    log(0, time, "", json)
}

#[test]
fn claude_code_gives_a_run_for_each_prompt() {
    let (first, second) = (("prompt.id", "1"), ("prompt.id", "2"));
    let request = json!({"model": "claude-haiku-4-5", "input_tokens": "900", "cache_read_tokens": "100", "cache_creation_tokens": "0", "output_tokens": "7", "duration_ms": "5"});
    let mut runs = runs(
        &[
            event(0, "user_prompt", first, json!({"prompt": "Run the tests"})),
            event(10, "api_request", first, request.clone()),
            event(12, "tool_decision", first, json!({"tool_name": "Bash", "decision": "accept"})),
            event(
                20,
                "tool_result",
                first,
                json!({"tool_name": "Bash", "success": "false", "error": "exit 1", "tool_input": {"command": "make test"}}),
            ),
            event(30, "api_request", first, request),
            event(40, "user_prompt", second, json!({"prompt": "<REDACTED>"})),
            event(
                50,
                "api_error",
                second,
                json!({"model": "claude-haiku-4-5", "error": "Overloaded", "status_code": "529"}),
            ),
        ],
        true,
    );
    runs.sort_by_key(|run| run.summary.start_time);
    let [first, second] = &runs[..] else { panic!("{runs:?}") };
    assert!(
        is_derived(first)
            && first.summary.conversation_id == "s"
            && first.summary.cost_usd.is_some()
    );
    assert_eq!((&*first.summary.title, first.summary.usage.input_tokens), ("Run the tests", 2000));
    assert_eq!(tools(first), json!([["Bash", {"command": "make test"}, null, true]]));
    assert_eq!((first.summary.outcome, second.summary.outcome), (Outcome::Success, Outcome::Error));
    assert_eq!((&second.task, second.error_message.as_deref()), (&None, Some("Overloaded")));
}

#[test]
fn gemini_cli_counts_a_call_once_with_its_thoughts() {
    let prompt = ("prompt_id", "1");
    let run = run(&[
        event(1, "gemini_cli.api_request", prompt, json!({"model": "gemini-2.5-pro"})),
        event(
            9,
            "gemini_cli.api_response",
            prompt,
            json!({"model": "gemini-2.5-pro", "status_code": 200, "input_token_count": 50, "output_token_count": 8, "thoughts_token_count": 4}),
        ),
        event(
            9,
            "gen_ai.client.inference.operation.details",
            prompt,
            json!({"gen_ai.usage.input_tokens": 50}),
        ),
        event(
            20,
            "gemini_cli.tool_call",
            prompt,
            json!({"function_name": "read_file", "function_args": {"path": "a"}, "success": true}),
        ),
    ]);
    assert_eq!(
        (run.summary.llm_calls, run.summary.usage.output_tokens, run.summary.unassessed_steps),
        (1, 12, 1)
    );
    assert_eq!(tools(&run), json!([["read_file", {"path": "a"}, null, false]]));
}

#[test]
fn a_web_apps_events_are_no_run() {
    assert_eq!(
        runs(&[event(1, "api_request", ("url", "/cart"), json!({"status_code": 500}))], true),
        []
    );
}
