//! One thing that happened is one step.

use serde_json::json;

use crate::intake::{Item, agent, chat, log, run, run_of, span, tool, tools};

#[test]
fn two_instrumentations_side_by_side_bill_a_call_once() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..200 {
        let calls = random.u64(1..12);
        let (mut framework, mut client, mut tokens) = (Vec::new(), Vec::new(), 0);
        for at in 0..calls {
            // Calls overlap, and often have the same counts.
            let (start, input) = (random.u64(..300), random.u64(10..13));
            let told = |id, margin| {
                let call = span(
                    id,
                    1,
                    (start + margin, start + 100 - margin),
                    "",
                    json!({"gen_ai.request.model": "m"}),
                );
                call.using(input, 5)
            };
            framework.push(told(100 + at, 0));
            client.push(told(200 + at, 2));
            tokens += input;
        }
        let summary = run_of(&[("framework", &framework), ("client", &client)]).summary;
        assert_eq!((u64::from(summary.llm_calls), summary.usage.input_tokens), (calls, tokens));
    }
}

#[test]
fn calls_that_only_look_alike_stay_apart() {
    let count = |a: Item, b: Item| run_of(&[("a", &[a]), ("b", &[b])]).summary.llm_calls;
    let call = |id, start| chat(id, 1, start).using(10, 1);
    let named = |id, response: &str| call(id, 0).with(json!({"gen_ai.response.id": response}));
    assert_eq!(run(&[call(2, 0), call(3, 0)]).summary.llm_calls, 2);
    assert_eq!(count(call(2, 0), call(3, 6)), 2);
    assert_eq!(count(call(2, 0), chat(3, 1, 0).using(11, 1)), 2);
    assert_eq!(count(named(2, "chatcmpl-1"), named(3, "chatcmpl-2")), 2);
    assert_eq!(count(named(2, "chatcmpl-1"), named(3, "run-7")), 1);
    assert_eq!(count(named(2, "r"), named(3, "r").using(10, 2)), 1);
}

#[test]
fn the_fullest_telling_is_kept() {
    let said = json!({"gen_ai.output.messages": [{"role": "assistant", "content": "Hi."}]});
    let run = run_of(&[("a", &[chat(2, 1, 0).with(said)]), ("b", &[chat(3, 1, 0).using(10, 1)])]);
    let [step] = &run.steps[..] else { panic!("{run:?}") };
    assert_eq!((step.result.as_deref(), step.usage.input_tokens), (Some("Hi."), 10));
}

#[test]
fn a_details_event_is_its_span_wherever_it_hangs() {
    let counts = json!({"gen_ai.response.id": "r", "gen_ai.usage.input_tokens": 10});
    let details = log(1, 16, "gen_ai.client.inference.operation.details", counts.clone());
    let summary = run(&[agent(1, 0, (0, 50), "a"), chat(2, 1, 10).with(counts), details]).summary;
    assert_eq!((summary.llm_calls, summary.usage.input_tokens), (1, 10));
}

#[test]
fn an_mcp_client_its_server_and_the_request_are_one_call() {
    let part = json!({"type": "tool_call", "id": "c", "name": "find", "arguments": {"id": 7}});
    let run = run(&[
        chat(2, 1, 0)
            .with(json!({"gen_ai.output.messages": [{"role": "assistant", "parts": [part]}]})),
        span(3, 1, (10, 20), "MCP send tools/call find", json!({"mcp.method.name": "tools/call"})),
        tool(4, 3, (11, 19), "find"),
    ]);
    assert_eq!(tools(&run), json!([["find", {"id": 7}, null, false]]));
}

#[test]
fn a_hooks_span_takes_the_exit_code_from_the_hosts_event() {
    let told = json!({"gen_ai.tool.call.id": "c", "gen_ai.tool.call.arguments": {"command": "make"}, "gen_ai.tool.call.result": "no"});
    let output = "Process exited with code 2\nOutput:\nno";
    let event = json!({"tool_name": "exec_command", "call_id": "c", "arguments": {"cmd": "make"}, "output": output});
    let run = run(&[tool(2, 1, (0, 9), "Bash").with(told), log(1, 10, "codex.tool_result", event)]);
    assert_eq!(
        tools(&run),
        json!([["Bash", {"command": "make"}, "Process exited with code 2\nno", false]])
    );
}
