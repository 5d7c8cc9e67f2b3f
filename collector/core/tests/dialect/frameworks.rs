//! Frameworks that have no capture, as their sources write their spans.

use serde_json::{Value as Json, json};
use spanwarden_core::model::{Outcome, StepKind};
use spanwarden_core::otlp::{AnyValue, ArrayValue, KeyValueList, Value, pair};

use crate::intake::{Item, agent, chat, log, run, run_of, span, tool, tools};

fn kind(id: u64, parent: u64, name: &str, kind: &str) -> Item {
    span(id, parent, (id * 10, 200 - id), name, json!({"openinference.span.kind": kind}))
}

fn replying(id: u64, start: u64, parts: Json) -> Item {
    chat(id, 1, start)
        .with(json!({"gen_ai.output.messages": [{"role": "assistant", "parts": parts}]}))
}

fn structured(json: &Json) -> AnyValue {
    let value = match json {
        Json::Array(items) => {
            Value::ArrayValue(ArrayValue { values: items.iter().map(structured).collect() })
        }
        Json::Object(map) => {
            let values = map.iter().map(|(key, it)| pair(key, structured(it).value.unwrap()));
            Value::KvlistValue(KeyValueList { values: values.collect() })
        }
        text => Value::StringValue(text.as_str().unwrap().into()),
    };
    AnyValue { value: Some(value) }
}

#[test]
fn agentcore_has_a_spans_content_in_a_log_record() {
    let moved = |span, role, input: &str, output: &str| {
        let Item::Log(mut log) = log(span, 50, "strands.telemetry.tracer", json!({})) else {
            unreachable!()
        };
        log.body = Some(structured(&json!({
            "input": {"messages": [{"role": role, "content": {"content": input}}]},
            "output": {"messages": [{"role": "assistant", "content": {"message": output}}]},
        })));
        Item::Log(log)
    };
    let run = run(&[
        agent(1, 0, (0, 50), "a"),
        tool(2, 1, (10, 20), "sql"),
        moved(1, "user", r#"[{"text": "Count"}]"#, "Seven."),
        moved(2, "tool", r#"{"query": "SELECT 7"}"#, r#"[{"text": "7"}]"#),
    ]);
    assert_eq!(tools(&run), json!([["sql", {"query": "SELECT 7"}, "7", false]]));
    assert_eq!(json!([run.task, run.answer]), json!(["Count", "Seven."]));
}

#[test]
fn crewai_wraps_arguments_and_names_agents_by_role() {
    let input = json!({"tool_string": "Action: sh", "calling": r#"tool_name='sh' arguments={'command': "echo 'None'", 'quiet': True}"#});
    let run = run(&[
        kind(1, 0, "Sr. Clerk.tidy._execute_core", "AGENT")
            .with(json!({"graph.node.id": "Sr. Clerk"})),
        kind(2, 1, "sh._use", "TOOL").with(json!({"tool.name": "sh", "input.value": input})),
    ]);
    assert_eq!(tools(&run)[0][1], json!({"command": "echo 'None'", "quiet": true}));
    assert_eq!(run.summary.agent, "Sr. Clerk");
}

#[test]
fn an_agents_span_gives_its_name_and_its_model() {
    let top = kind(1, 0, "agent_run [clerk]", "AGENT")
        .with(json!({"llm.model_name": "claude-sonnet-4-6"}));
    let summary = run(&[top]).summary;
    assert_eq!((&*summary.agent, &*summary.model), ("clerk", "claude-sonnet-4-6"));
    let small = |id| chat(id, 3, id * 10).with(json!({"gen_ai.request.model": "small"}));
    let run = run(&[
        agent(1, 0, (0, 99), "a"),
        chat(2, 1, 1),
        agent(3, 1, (20, 90), "b"),
        small(4),
        small(5),
    ]);
    assert_eq!(run.summary.model, "gpt-5-mini");
}

#[test]
fn livekit_has_tools_and_speech() {
    let call = json!({"lk.function_tool.name": "book", "lk.function_tool.arguments": {"n": 2}, "lk.pii.function_tool.output": "Full", "lk.function_tool.is_error": true});
    let items = [
        span(1, 0, (0, 99), "agent_session", json!({"lk.agent_label": "host"})),
        span(2, 1, (1, 90), "agent_turn", json!({"lk.pii.user_input": "A table"})),
        span(3, 2, (10, 20), "function_tool", call),
        span(4, 2, (30, 40), "llm_node", json!({"lk.pii.response.text": "Sorry."})),
        chat(5, 4, 31),
        span(
            6,
            2,
            (50, 60),
            "tts_node",
            json!({"gen_ai.request.model": "sonic", "gen_ai.provider.name": "c"}),
        ),
    ];
    let run = run_of(&[("livekit-agents", &items)]);
    assert_eq!(tools(&run), json!([["book", {"n": 2}, "Full", true]]));
    assert_eq!(
        json!([run.summary.agent, run.task, run.answer, run.summary.llm_calls]),
        json!(["host", "A table", "Sorry.", 1])
    );
}

#[test]
fn monocle_has_its_facts_in_events() {
    let step = |id, kind: &str, input: &str, output: &str| {
        let entities = json!({"monocle_apptrace.version": "0.8", "span.type": kind, "entity.1.name": "book", "entity.2.name": "gpt-5-mini"});
        span(id, 9, (id * 10, id * 10 + 5), "", entities)
            .event("data.input", json!({"input": input}))
            .event("data.output", json!({"response": output}))
    };
    let run = run(&[
        step(1, "agentic.tool.invocation", "{'city': 'Porto'}", "Booked"),
        step(2, "inference", r#"{"user": "A room"}"#, r#"{"assistant": "Done."}"#)
            .event("metadata", json!({"prompt_tokens": 20})),
    ]);
    assert_eq!(tools(&run), json!([["book", {"city": "Porto"}, "Booked", false]]));
    assert_eq!(
        json!([run.task, run.answer, run.summary.model, run.summary.usage.input_tokens]),
        json!(["A room", "Done.", "gpt-5-mini", 20])
    );
}

#[test]
fn any_agent_and_litellm_have_calls_under_their_own_names() {
    let any_agent = json!({"gen_ai.operation.name": "call_llm", "gen_ai.output": [{"tool.name": "get", "tool.args": r#"{"n": 1}"#}]});
    let litellm = json!({"gen_ai.completion.0.function_call.name": "get", "gen_ai.completion.0.function_call.arguments": {"n": 1}});
    for call in [span(2, 0, (0, 5), "", any_agent), replying(2, 0, json!([])).with(litellm)] {
        assert_eq!(tools(&run(&[call])), json!([["get", {"n": 1}, null, false]]));
    }
}

#[test]
fn llamaindex_retrieves_once_and_prepares_no_call() {
    let found = json!({"retrieval.documents.1.document.content": "Two", "retrieval.documents.0.document.content": "One", "output.value": "[<Node>]"});
    let run = run(&[
        kind(1, 0, "Agent.run", "AGENT"),
        kind(2, 1, "OpenAI._prepare_chat_with_tools", "LLM"),
        kind(3, 1, "Index.retrieve", "RETRIEVER").with(found),
        kind(4, 3, "Index._retrieve", "RETRIEVER"),
    ]);
    let [step] = &run.steps[..] else { panic!("{run:?}") };
    assert_eq!((step.kind, step.result.as_deref()), (StepKind::Retrieval, Some("One\nTwo")));
}

#[test]
fn a_hand_off_is_the_call_that_asked_for_it() {
    let asked = replying(
        2,
        0,
        json!([{"type": "tool_call", "id": "c", "name": "escalate", "arguments": {}}]),
    );
    let handoff = kind(3, 1, "handoff to billing", "TOOL")
        .with(json!({"input.value": "triage", "output.value": "billing"}));
    assert_eq!(tools(&run(&[asked, handoff])), json!([["escalate", {}, "billing", false]]));
}

#[test]
fn a_tool_that_the_provider_ran_is_a_step() {
    let query = json!({"query": "q"});
    for [call, result] in [
        [
            json!({"type": "server_tool_call", "id": "s", "name": "search", "server_tool_call": query}),
            json!({"type": "server_tool_call_response", "id": "s", "server_tool_call_response": "page"}),
        ],
        [
            json!({"type": "server_tool_use", "id": "s", "name": "search", "input": query}),
            json!({"type": "web_search_tool_result", "tool_use_id": "s", "content": "page"}),
        ],
        [
            json!({"type": "tool_call", "id": "srvtoolu_1", "name": "search", "arguments": query}),
            json!({"type": "tool_call_response", "id": "srvtoolu_1", "response": "page"}),
        ],
        [
            json!({"type": "mcp_call", "id": "s", "name": "search", "arguments": query.to_string(), "output": "page"}),
            json!({}),
        ],
    ] {
        let reply = replying(3, 20, json!([call, result, {"type": "text", "content": "Found."}]));
        let run = run(&[tool(2, 1, (0, 5), "own"), reply]);
        assert_eq!(
            json!([tools(&run)[1], run.answer]),
            json!([["search", query, "page", false], "Found."])
        );
    }
}

#[test]
fn a_reader_that_leaves_cuts_the_run_short() {
    for class in ["GeneratorExit", "asyncio.exceptions.CancelledError"] {
        let run =
            run(&[agent(1, 0, (0, 50), "a").raising(class, ""), chat(2, 1, 10).raising(class, "")]);
        assert_eq!((run.summary.outcome, run.steps[0].error), (Outcome::Incomplete, false));
    }
}

#[test]
fn turns_under_a_remote_parent_end_as_the_last_does() {
    let turn = |id, start, words: &str| {
        agent(id, 9, (start, start + 20), "a")
            .with(json!({"input.value": words}))
            .edit(|span| span.flags = 0x301)
    };
    let run = run(&[turn(1, 0, "First"), chat(2, 1, 5), turn(3, 50, "Second"), chat(4, 3, 55)]);
    assert_eq!(
        json!([run.summary.outcome, run.task, run.steps[1].user_messages]),
        json!(["success", "First", ["Second"]])
    );
}

#[test]
fn agno_waits_for_a_confirmation_without_saying_so() {
    let asked = replying(3, 30, json!([{"type": "tool_call", "id": "c", "name": "refund"}]));
    let top = kind(1, 0, "clerk.run", "AGENT").with(json!({"output.value": "I will refund it."}));
    let items = [top, tool(2, 1, (15, 20), "find"), asked];
    let run = run_of(&[("openinference.instrumentation.agno", &items)]);
    assert_eq!(json!([run.summary.outcome, run.answer]), json!(["incomplete", null]));
}
