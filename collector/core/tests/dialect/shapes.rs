//! Shapes of messages, arguments and results that the captures do not hold.

use serde_json::{Value as Json, json};

use crate::intake::{Item, agent, chat, run, span, tool, tools};

fn asking(calls: &[(&str, &str, Json)]) -> Item {
    let part = |(id, name, arguments): &(&str, &str, Json)| json!({"type": "tool_call", "id": id, "name": name, "arguments": arguments});
    let parts: Vec<_> = calls.iter().map(part).collect();
    chat(2, 1, 0).with(json!({"gen_ai.output.messages": [{"role": "assistant", "parts": parts}]}))
}

#[test]
fn tool_calls_are_recovered_from_every_providers_messages() {
    let (args, text) = (json!({"q": "a"}), r#"{"q": "a"}"#);
    let function =
        json!({"id": "c", "type": "function", "function": {"name": "find", "arguments": text}});
    let turns = [
        (
            "OpenAI",
            json!({"role": "assistant", "reasoning_content": "Look.", "tool_calls": [function]}),
            json!({"role": "tool", "tool_call_id": "c", "content": "found"}),
        ),
        (
            "Responses",
            json!([{"type": "reasoning", "summary": [{"text": "Look."}]}, {"type": "function_call", "id": "fc", "call_id": "c", "name": "find", "arguments": text}]),
            json!({"type": "function_call_output", "call_id": "c", "output": "found"}),
        ),
        (
            "Anthropic",
            json!({"role": "assistant", "content": [{"type": "thinking", "thinking": "Look."}, {"type": "tool_use", "id": "c", "name": "find", "input": args}]}),
            json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": "found"}]}]}),
        ),
        (
            "Bedrock",
            json!({"role": "assistant", "content": [{"text": "Look."}, {"toolUse": {"toolUseId": "c", "name": "find", "input": args}}]}),
            json!({"role": "user", "content": [{"toolResult": {"toolUseId": "c", "content": [{"text": "found"}]}}]}),
        ),
        (
            "Gemini",
            json!({"role": "model", "parts": [{"text": "Look.", "thought": true}, {"functionCall": {"name": "find", "args": args}}]}),
            json!({"role": "user", "parts": [{"functionResponse": {"name": "find", "response": {"result": "found"}}}]}),
        ),
        (
            "LlamaIndex",
            json!({"role": "assistant", "blocks": [{"block_type": "text", "text": "Look."}], "additional_kwargs": {"tool_calls": [function]}}),
            json!({"role": "tool", "blocks": [{"block_type": "text", "text": "found"}], "additional_kwargs": {"tool_call_id": "c"}}),
        ),
    ];
    for (provider, turn, response) in turns {
        let task = json!({"role": "user", "content": "Find a. ".repeat(20)});
        let exchange = |input: Json, output: &Json| json!({"gen_ai.prompt": {"system": "Be brief.", "messages": input}, "gen_ai.completion": {"choices": [{"message": output}]}});
        let run = run(&[
            chat(2, 1, 0).with(exchange(json!([task]), &turn)),
            chat(3, 1, 5).with(exchange(
                json!([task, turn, response]),
                &json!({"role": "assistant", "content": "Here."}),
            )),
        ]);
        assert_eq!(tools(&run), json!([["find", args, "found", false]]), "{provider}");
        let texts = json!([
            run.steps[1].reasoning,
            run.system_prompt,
            run.answer,
            run.steps[2].user_messages
        ]);
        assert_eq!(texts, json!(["Look.", "Be brief.", "Here.", []]), "{provider}");
    }
}

#[test]
fn flattened_prompts_and_parallel_calls_are_read() {
    let first = json!({
        "llm.request.type": "chat", "gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": "Go.",
        "gen_ai.completion.0.tool_calls.0.id": "x", "gen_ai.completion.0.tool_calls.0.name": "get", "gen_ai.completion.0.tool_calls.0.arguments": {"n": 1},
        "gen_ai.completion.0.tool_calls.1.id": "y", "gen_ai.completion.0.tool_calls.1.name": "get", "gen_ai.completion.0.tool_calls.1.arguments": {"n": 2},
    });
    let second = json!({
        "llm.request.type": "chat", "gen_ai.prompt.9.role": "assistant",
        "gen_ai.prompt.10.role": "tool", "gen_ai.prompt.10.tool_call_id": "y", "gen_ai.prompt.10.content": "two",
        "gen_ai.prompt.11.role": "tool", "gen_ai.prompt.11.tool_call_id": "x", "gen_ai.prompt.11.content": "one",
    });
    let run = run(&[span(2, 1, (0, 5), "", first), span(3, 1, (9, 12), "", second)]);
    assert_eq!(
        tools(&run),
        json!([["get", {"n": 1}, "one", false], ["get", {"n": 2}, "two", false]])
    );
}

#[test]
fn parallel_spans_without_ids_find_their_requests() {
    let get =
        |id, input: &str| tool(id, 1, (id + 10, 30), "get").with(json!({"input.value": input}));
    let asked = asking(&[
        ("x", "get", json!({"path": "a"})),
        ("y", "get", json!({"path": "b"})),
        ("z", "never", json!({})),
    ]);
    let run = run(&[asked, get(3, "b"), get(4, r#"{"path": "a", "limit": 10}"#)]);
    assert_eq!(
        tools(&run),
        json!([["get", {"path": "b"}, null, false], ["get", {"path": "a"}, null, false]])
    );
    assert_eq!(run.steps[1].call_id.as_deref(), Some("y"));
}

#[test]
fn arguments_that_were_changed_or_cut_are_kept() {
    let sent = |arguments: &str| {
        tool(3, 1, (10, 20), "sh").with(json!({"gen_ai.tool.call.arguments": arguments}))
    };
    let asked = asking(&[("x", "sh", json!({"command": "ls"}))]);
    assert_eq!(
        tools(&run(&[asked, sent(r#"{"command": "pwd"}"#)]))[0][1],
        json!({"command": "pwd"})
    );
    assert_eq!(
        tools(&run(&[sent(r#"{"command": "git push --for"#)]))[0][1],
        r#"{"command": "git push --for"#
    );
}

#[test]
fn results_come_out_of_their_envelopes_and_data_stays_whole() {
    let read = |result: &Json| {
        let run = run(&[tool(1, 0, (0, 1), "t").with(json!({"gen_ai.tool.call.result": result}))]);
        (run.steps[0].result.as_deref().unwrap().to_owned(), run.steps[0].error)
    };
    for (envelope, failed) in [
        (json!({"content": [{"type": "text", "text": "it"}], "isError": true}), true),
        (
            json!({"blocks": [{"block_type": "text", "text": "it"}], "tool_name": "t", "raw_output": "it", "is_error": false}),
            false,
        ),
        (json!({"type": "error-text", "value": "it"}), true),
        (json!({"output": {"content": "it", "type": "tool", "tool_call_id": "c"}}), false),
        (
            json!([{"role": "tool", "parts": [{"type": "tool_call_response", "id": "c", "response": [{"text": "it"}]}]}]),
            false,
        ),
        (json!("content='it' name='t' tool_call_id='c'"), false),
        (json!("Exit code: 0\nWall time: 0.2 seconds\nOutput:\nit"), false),
    ] {
        assert_eq!(read(&envelope), ("it".into(), failed), "{envelope}");
    }
    assert_eq!(
        read(&json!("Exit code: 2\nWall time: 1 seconds\nOutput:\nit")).0,
        "Exit code: 2\nit"
    );
    for data in [
        json!({"content": "a", "path": "b"}),
        json!({"status": "error", "why": 1}),
        json!([{"text": "a", "url": "b"}]),
        json!([]),
    ] {
        assert_eq!(read(&data), (data.to_string(), false));
    }
}

#[test]
fn an_mcp_call_is_one_step_across_client_and_server() {
    let mcp = json!({"mcp.method.name": "tools/call", "gen_ai.tool.name": "read"});
    let run = run(&[
        agent(1, 0, (0, 50), "a"),
        tool(2, 1, (10, 30), "files_read").with(json!({"gen_ai.tool.call.arguments": {"p": 1}})),
        span(3, 2, (11, 29), "tools/call read", mcp.clone()),
        span(4, 3, (12, 28), "tools/call read", mcp).raising("OSError", "gone"),
        span(5, 1, (2, 3), "tools/list", json!({"mcp.method.name": "tools/list"})),
    ]);
    assert_eq!(tools(&run), json!([["files_read", {"p": 1}, null, true]]));
}

#[test]
fn other_frameworks_names_are_read() {
    let stacks = [
        (
            json!({"langsmith.span.kind": "llm", "gen_ai.usage.input_tokens": 9, "gen_ai.usage.input_token_details": "{'cache_read': 4}"}),
            json!({"langsmith.span.kind": "tool", "gen_ai.prompt": {"n": 1}, "gen_ai.completion": {"output": {"content": "ok", "tool_call_id": "c"}}}),
        ),
        (
            json!({"mlflow.spanType": "\"CHAT_MODEL\"", "mlflow.chat.tokenUsage": {"input_tokens": 9, "cache_read_input_tokens": 4}}),
            json!({"mlflow.spanType": "\"TOOL\"", "mlflow.spanInputs": {"n": 1}, "mlflow.spanOutputs": "\"ok\""}),
        ),
        (
            json!({"gen_ai.usage.prompt_tokens": 9, "gen_ai.usage.cache_read_input_tokens": 4}),
            json!({"traceloop.span.kind": "tool", "traceloop.entity.input": {"args": [], "kwargs": {"n": 1}}, "traceloop.entity.output": "\"ok\""}),
        ),
        (
            json!({"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 9, "gen_ai.usage.cache_read.input_tokens": 4}),
            json!({"gen_ai.operation.name": "framework", "spring.ai.kind": "tool_call", "spring.ai.tool.call.arguments": {"n": 1}, "spring.ai.tool.call.result": "\"ok\""}),
        ),
    ];
    for (call, tool) in stacks {
        let run = run(&[span(2, 1, (0, 5), "", call), span(3, 1, (6, 9), "get", tool.clone())]);
        assert_eq!(tools(&run), json!([["get", {"n": 1}, "ok", false]]), "{tool}");
        let usage = run.summary.usage;
        assert_eq!(
            (run.summary.llm_calls, usage.input_tokens, usage.cached_input_tokens),
            (1, 9, 4),
            "{tool}"
        );
    }
}

#[test]
fn a_denied_call_is_no_failed_tool() {
    let denial = json!({"spanwarden.tool.denied": true, "error.type": "RunStopped"});
    let run = run(&[agent(1, 0, (0, 9), "a"), tool(2, 1, (1, 2), "bash").with(denial)]);
    assert_eq!(
        (run.steps[0].denied, run.steps[0].error, run.summary.tool_errors),
        (true, false, 0)
    );
}

#[test]
fn a_call_that_an_operator_changed_has_both_sets_of_arguments() {
    let (asked, changed) = (json!({"branch": "main", "force": true}), json!({"branch": "main"}));
    let call = tool(3, 1, (5, 6), "push").with(json!({
        "gen_ai.tool.call.arguments": asked.to_string(),
        "spanwarden.tool.changed_arguments": changed.to_string(),
    }));
    let run = run(&[asking(&[("c", "push", asked.clone())]), call]);
    let step = &run.steps[1];
    assert_eq!(json!([step.arguments, step.changed_arguments]), json!([asked, changed]));
    assert_eq!(run.steps[0].requests[0].step, Some(step.id));
}

#[test]
fn a_call_of_the_last_reply_lacks_a_result_without_any_setting_being_at_fault() {
    let run = run(&[asking(&[("c", "find", json!({"q": "a"}))])]);
    assert_eq!(run.steps[1].result, None);
    assert!(run.notices.iter().all(|notice| notice.code != "no_content"), "{:?}", run.notices);
}
