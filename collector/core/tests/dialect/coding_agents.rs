//! Agents that report mainly by log events.

use serde_json::{Value as Json, json};
use spanwarden_core::dialect::is_derived;
use spanwarden_core::model::Outcome;

use crate::intake::{Item, log, run, run_of, runs, runs_of, span, tool, tools};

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

fn claude(time: u64, name: &str, json: Json) -> Item {
    event(time, name, ("prompt.id", "1"), json)
}

/// A model call that takes 5 ms.
fn request(time: u64, source: &str, model: &str) -> Item {
    claude(
        time,
        "api_request",
        json!({"model": model, "query_source": source, "input_tokens": time, "output_tokens": 1, "duration_ms": 5}),
    )
}

fn ask(time: u64) -> Item {
    request(time, "repl_main_thread", "claude-sonnet-4-6")
}

fn say(time: u64, text: &str) -> Item {
    claude(time, "assistant_response", json!({"response": text}))
}

#[test]
fn a_prompt_ends_with_the_reply_that_calls_no_tool() {
    let bash = |time, name| {
        claude(time, name, json!({"tool_name": "Bash", "tool_use_id": "t", "decision": "accept"}))
    };
    let held = claude(8, "hook_execution_start", json!({"hook_event": "PreToolUse"}));
    let items = [
        held,
        ask(10),
        say(11, "I will look."),
        bash(50, "tool_decision"),
        bash(60, "tool_result"),
        ask(70),
        say(71, "Done."),
    ];
    let outcomes: Vec<_> =
        (2..=7).map(|sent| runs(&items[..sent], false)[0].summary.outcome).collect();
    assert_eq!(outcomes[..5], [Outcome::Running; 5]);
    assert_eq!(outcomes[5], Outcome::Success);
    let (live, done) = (runs(&items[..4], false).remove(0), run(&items));
    assert!(
        live.steps[1].running && !done.steps[1].running && live.steps[1].id == done.steps[1].id
    );
    assert_eq!(
        json!([done.answer, done.steps[1].reasoning, done.summary.tool_calls]),
        json!(["Done.", "I will look.", 1])
    );
    assert_eq!(run(&items[..6]).answer, None);
}

#[test]
fn a_sub_agent_neither_ends_the_run_nor_names_its_model() {
    let (source, model) = ("agent:builtin:Explore", "claude-haiku-4-5");
    let reply =
        claude(31, "assistant_response", json!({"response": "Found.", "query_source": source}));
    let run =
        runs(&[ask(10), request(20, source, model), request(30, source, model), reply], false)
            .remove(0);
    assert_eq!((run.summary.outcome, &*run.summary.model), (Outcome::Running, "claude-sonnet-4-6"));
    assert_eq!(json!([run.steps[2].agent, run.steps[2].result]), json!(["Explore", "Found."]));
}

#[test]
fn claude_codes_calls_are_read_whole_or_marked_as_cut() {
    let command = format!("git commit -m '{}' && git push --force", "word ".repeat(120));
    let result = |time, name, input: Json, parameters: Json| {
        claude(
            time,
            "tool_result",
            json!({"tool_name": name, "tool_input": input, "tool_parameters": parameters}),
        )
    };
    let run = run(&[
        result(
            1,
            "Bash",
            json!({"command": "git commit -m 'word …[636 chars]"}),
            json!({"full_command": command}),
        ),
        result(
            2,
            "mcp_tool",
            json!({"id": 7}),
            json!({"mcp_server_name": "crm", "mcp_tool_name": "find"}),
        ),
        result(3, "Write", json!({"content": "x = 1…[1200 chars]"}), json!({})),
        claude(
            4,
            "tool_decision",
            json!({"tool_name": "Bash", "decision": "reject", "tool_parameters": {"bash_command": "ls", "full_command": "ls /"}}),
        ),
    ]);
    let steps: Vec<_> = run
        .steps
        .iter()
        .map(|it| json!([it.name, it.arguments, it.arguments_cut, it.denied]))
        .collect();
    assert_eq!(
        json!(steps),
        json!([
            ["Bash", {"command": command}, false, false],
            ["mcp__crm__find", {"id": 7}, false, false],
            ["Write", {"content": "x = 1…[1200 chars]"}, true, false],
            ["Bash", {"command": "ls /"}, false, true],
        ])
    );
    let [missing, cut] = &run.notices[..] else { panic!("{run:?}") };
    assert_eq!((&*missing.code, &*cut.code), ("no_content", "cut_content"));
}

#[test]
fn claude_codes_spans_and_events_are_one_telling() {
    let counts = json!({"model": "claude-sonnet-4-6", "input_tokens": 600, "cache_read_tokens": 100, "output_tokens": 9, "duration_ms": 10});
    let call = |id, start, json: Json| span(id, 1, (start, start + 9), "claude_code.tool", json);
    let cut =
        json!({"file_path": "a.py", "old_string": "@login…[900 chars]", "new_string": "def f():"});
    let run = run(&[
        span(1, 0, (0, 99), "claude_code.interaction", json!({"user_prompt": "Tidy"})),
        span(2, 1, (1, 11), "claude_code.llm_request", counts.clone()),
        log(1, 11, "claude_code.api_request", counts),
        call(3, 20, json!({"tool_name": "Read", "file_path": "a.py"}))
            .event("tool.output", json!({"content": "code"})),
        call(4, 30, json!({"tool_name": "Edit", "tool_use_id": "e", "file_path": "a.py"}))
            .event("tool.output", json!({"diff": [{"lines": ["-@login_required", " def f():"]}]})),
        log(
            1,
            39,
            "claude_code.tool_result",
            json!({"tool_name": "Edit", "tool_use_id": "e", "tool_input": cut}),
        ),
        call(5, 40, json!({"tool_name": "Bash", "full_command": "make"})),
        span(6, 5, (41, 49), "claude_code.tool.execution", json!({"success": false})),
        call(7, 50, json!({"tool_name": "Bash", "full_command": "ls"})),
        span(8, 7, (51, 59), "claude_code.tool.blocked_on_user", json!({"decision": "reject"})),
    ]);
    assert_eq!(
        tools(&run),
        json!([
            ["Read", {"file_path": "a.py"}, "code", false],
            ["Edit", {"file_path": "a.py", "old_string": "@login_required\ndef f():", "new_string": "def f():"}, null, false],
            ["Bash", {"command": "make"}, null, true],
            ["Bash", {"command": "ls"}, null, false],
        ])
    );
    assert_eq!(
        run.waits.iter().map(|it| it.end.since(it.start).as_millis()).collect::<Vec<_>>(),
        [8]
    );
    let summary = &run.summary;
    assert_eq!(
        json!([
            summary.agent,
            summary.title,
            summary.llm_calls,
            summary.usage.input_tokens,
            run.steps[4].denied
        ]),
        json!(["shop", "Tidy", 1, 700, true])
    );
}

#[test]
fn a_gemini_cli_prompt_is_one_run_though_each_call_has_a_trace() {
    let gemini = |span, time, name: &str, mut json: Json| {
        (json["session.id"], json["prompt_id"], json["model"]) =
            ("s".into(), "s########0".into(), "gemini-2.5-pro".into());
        log(span, time, &format!("gemini_cli.{name}"), json)
    };
    let response = |time, parts: &[Json]| {
        let chunks: Json = parts
            .iter()
            .map(|part| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]}))
            .collect();
        gemini(
            0,
            time,
            "api_response",
            json!({"input_token_count": time, "duration_ms": 5, "response_text": chunks}),
        )
    };
    let output = "<untrusted_context>\nOutput: a.py\nProcess Group PGID: 27\n</untrusted_context>";
    let history = json!([
        {"role": "model", "parts": [{"functionCall": {"id": "c", "name": "sh", "args": {"command": "ls"}}}]},
        {"role": "user", "parts": [{"functionResponse": {"id": "c", "name": "sh", "response": {"output": output}}}]},
    ]);
    let items = [
        response(
            10,
            &[json!({"functionCall": {"id": "sh__c", "name": "sh", "args": {"command": "ls"}}})],
        ),
        tool(2, 0, (11, 19), "sh"),
        gemini(
            2,
            20,
            "tool_call",
            json!({"function_name": "sh", "function_args": {"command": "ls"}, "duration_ms": 9}),
        ),
        gemini(3, 24, "api_request", json!({"request_text": history})),
        log(
            3,
            24,
            "gen_ai.client.inference.operation.details",
            json!({"gen_ai.request.model": "gemini-2.5-pro"}),
        ),
        response(30, &[json!({"text": "One fi"}), json!({"text": "le."})]),
    ];
    let [run] = runs_of(&[("gemini-cli", &items)], false).try_into().unwrap();
    assert_eq!(tools(&run), json!([["sh", {"command": "ls"}, "a.py", false]]));
    assert_eq!((run.summary.outcome, run.answer.as_deref()), (Outcome::Success, Some("One file.")));
}

#[test]
fn advice_names_only_the_settings_that_are_off() {
    let items = [
        claude(0, "user_prompt", json!({"prompt": "Go"})),
        claude(9, "tool_result", json!({"tool_name": "Read", "tool_input": {"file_path": "a"}})),
    ];
    let advice = run_of(&[("com.anthropic.claude_code.events", &items)]).notices.remove(0).message;
    assert!(
        advice.contains("OTEL_LOG_TOOL_CONTENT")
            && !advice.contains("PROMPTS")
            && !advice.contains("DETAILS")
    );
}

#[test]
fn a_reply_written_just_before_its_span_is_not_the_earlier_calls() {
    let call = |id, start| span(id, 1, (start, start + 1), "", json!({})).using(id, 1);
    let said = log(1, 49, "codex.agent_response", json!({"response": "Done."}));
    let run = run(&[call(2, 10), said, call(3, 50)]);
    assert_eq!(json!([run.steps[0].result, run.steps[1].result]), json!([null, "Done."]));
}
