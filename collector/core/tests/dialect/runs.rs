//! The shape of a run: how it ends, and whose steps are whose.

use serde_json::json;
use spanwarden_core::model::{Outcome, Phase, SpanId, StepKind};

use crate::intake::{Item, agent, chat, log, run, runs, span, tool, tools};

fn outcomes(items: &[Item]) -> [Outcome; 2] {
    [false, true].map(|closed| runs(items, closed)[0].summary.outcome)
}

#[test]
fn a_run_ends_with_its_outermost_span() {
    use Outcome::{Error, Incomplete, Running, Success};
    let call = || chat(2, 1, 10);
    let top = |parent| agent(1, parent, (0, 50), "a");
    assert_eq!(outcomes(&[call()]), [Running, Incomplete]);
    assert_eq!(outcomes(&[call(), top(0)]), [Success; 2]);
    assert_eq!(outcomes(&[call(), top(9)]), [Running, Success]);
    assert_eq!(outcomes(&[call(), top(9).edit(|span| span.flags = 0x301)]), [Success; 2]);
    assert_eq!(outcomes(&[call(), top(9), chat(3, 9, 70)]), [Running, Incomplete]);
    let request = span(9, 0, (0, 60), "POST /chat", json!({}));
    assert_eq!(outcomes(&[call(), top(9).raising("Boom", "no"), request]), [Error; 2]);
    assert_eq!(
        outcomes(&[call(), top(0).with(json!({"spanwarden.outcome": "incomplete"}))]),
        [Incomplete; 2]
    );
}

#[test]
fn a_pause_for_approval_is_no_failure() {
    let paused =
        |item: Item| item.raising("langgraph.errors.GraphInterrupt", "(Interrupt(value='ok?'),)");
    let run = run(&[paused(agent(1, 0, (0, 50), "a")), paused(tool(2, 1, (10, 20), "pay"))]);
    assert_eq!((run.summary.outcome, run.summary.tool_errors), (Outcome::Incomplete, 0));
}

#[test]
fn a_resumed_task_is_a_second_run_of_the_conversation() {
    let first = agent(1, 0, (0, 5), "a").with(json!({"gen_ai.conversation.id": "c", "user.id": 7}));
    let runs = runs(&[first.clone(), first.edit(|span| span.trace_id = vec![2; 16])], true);
    let labels: Vec<_> =
        runs.iter().map(|it| (&*it.summary.conversation_id, &*it.summary.user)).collect();
    assert_eq!(labels, [("c", "7"); 2]);
}

#[test]
fn a_sub_agent_encloses_its_steps() {
    let run = run(&[
        agent(1, 0, (0, 99), "lead"),
        agent(2, 1, (1, 98), "lead"),
        chat(3, 2, 10),
        tool(4, 2, (20, 60), "delegate"),
        agent(5, 4, (21, 59), "clerk").with(json!({"gen_ai.agent.version": "9"})),
        chat(6, 5, 30),
    ]);
    let steps: Vec<_> = run
        .steps
        .iter()
        .map(|it| json!([it.kind, it.agent, it.parent_id.map(|id| id.0)]))
        .collect();
    assert_eq!(
        json!(steps),
        json!([["llm", null, null], ["tool", null, null], ["agent", null, 4], ["llm", "clerk", 5]])
    );
    assert_eq!((&*run.summary.agent, &*run.summary.version), ("lead", ""));
}

#[test]
fn a_failed_attempt_is_a_step_of_its_own() {
    let reply = json!({"gen_ai.output.messages": [{"role": "assistant", "content": "Done."}]});
    let wrapper = chat(1, 0, 0).using(10, 1).with(reply);
    let run = run(&[wrapper, chat(2, 1, 1).raising("RateLimitError", "slow down"), chat(3, 1, 3)]);
    let steps: Vec<_> = run
        .steps
        .iter()
        .map(|it| json!([it.error_message, it.result, it.usage.input_tokens]))
        .collect();
    assert_eq!(json!(steps), json!([["slow down", null, 0], [null, "Done.", 10]]));
}

#[test]
fn an_announced_step_runs_until_its_span_comes() {
    let start = log(
        2,
        10,
        "spanwarden.span.start",
        json!({
            "spanwarden.span.name": "execute_tool deploy", "spanwarden.span.parent_id": "0000000000000001",
            "gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.arguments": {"to": "prod"},
        }),
    );
    let root = log(
        1,
        0,
        "spanwarden.span.start",
        json!({"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "a"}),
    );
    let live = runs(&[root.clone(), start.clone()], false).remove(0);
    assert_eq!(
        (live.summary.outcome, &*live.summary.agent, live.steps[0].running),
        (Outcome::Running, "a", true)
    );
    assert_eq!(tools(&live), json!([["deploy", {"to": "prod"}, null, false]]));
    let abandoned = run(&[root.clone(), start.clone()]);
    assert_eq!(abandoned.steps[0].error_type.as_deref(), Some("never_ended"));
    let ended = run(&[root, start, tool(2, 1, (10, 20), "deploy")]);
    assert!(
        matches!(&ended.steps[..], [step] if step.id == SpanId(2) && !step.running && !step.error)
    );
}

#[test]
fn our_own_conventions_and_evaluations_are_read() {
    let score =
        |name| json!({"gen_ai.evaluation.name": name, "gen_ai.evaluation.score.value": 0.5});
    let run = run(&[
        agent(1, 0, (0, 50), "a")
            .with(json!({"spanwarden.prompt.version": "p2"}))
            .event("gen_ai.evaluation.result", score("tone")),
        span(
            2,
            1,
            (5, 30),
            "review",
            json!({"spanwarden.step.phase": "reflection", "spanwarden.reasoning": "Check."}),
        ),
        tool(3, 2, (10, 20), "get").with(json!({"spanwarden.tool.idempotent": true})),
        log(1, 60, "gen_ai.evaluation.result", score("solved")),
    ]);
    let [review, get] = &run.steps[..] else { panic!("{run:?}") };
    assert_eq!(
        (review.kind, review.phase, review.reasoning.as_deref()),
        (StepKind::Reflection, Phase::Reflection, Some("Check."))
    );
    assert_eq!(
        (get.parent_id, get.idempotent, &*run.summary.prompt_version),
        (Some(review.id), Some(true), "p2")
    );
    let scores: Vec<_> = run.evaluations.iter().map(|it| (&*it.name, it.score)).collect();
    assert_eq!(scores, [("tone", Some(0.5)), ("solved", Some(0.5))]);
}

#[test]
fn what_is_missing_is_said_with_its_setting() {
    let hidden = json!({"input.value": "__REDACTED__"});
    let run = run(&[tool(1, 0, (0, 5), "sh")
        .with(hidden)
        .edit(|span| span.dropped_attributes_count = 3)]);
    assert_eq!(run.summary.unassessed_steps, 1);
    let [content, dropped] = &run.notices[..] else { panic!("{run:?}") };
    assert!(content.code == "no_content" && content.message.contains("CAPTURE_MESSAGE_CONTENT"));
    assert!(
        dropped.code == "dropped_attributes"
            && dropped.message.contains("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT")
    );
}

#[test]
fn only_what_the_user_said_since_is_a_user_message() {
    let said =
        |role, text: &str| json!({"role": role, "parts": [{"type": "text", "content": text}]});
    let history = [
        said("user", "Old task"),
        said("assistant", "Ok"),
        said("user", "Book it"),
        said("assistant", "Sure?"),
        said("user", "Yes"),
    ];
    let call = |id, length: usize| {
        chat(id, 9, id * 10).with(json!({"gen_ai.input.messages": history[..length]}))
    };
    let run = run(&[call(1, 3), call(2, 5).raising("Timeout", ""), call(3, 5)]);
    assert_eq!(run.task.as_deref(), Some("Book it"));
    assert_eq!(
        json!(run.steps.iter().map(|it| &it.user_messages).collect::<Vec<_>>()),
        json!([[], ["Yes"], []])
    );
}

#[test]
fn cycles_and_deep_nesting_are_safe() {
    assert_eq!(
        run(&[chat(1, 2, 0), tool(2, 1, (1, 2), "a"), tool(3, 3, (3, 4), "b")]).steps.len(),
        3
    );
    let nested = "{\"messages\":[".repeat(60) + &"]}".repeat(60);
    let endless = "[".repeat(50_000);
    let hostile = json!({"gen_ai.input.messages": nested, "gen_ai.output.messages": endless, "llm.input_messages.4000000000.a.0.b": 1});
    assert_eq!(run(&[chat(1, 0, 0).with(hostile)]).summary.llm_calls, 1);
    let chain = (1..=100_000).map(|id| match id % 4 {
        0 => tool(id, id - 1, (id, 200_000), "ask"),
        1 => agent(id, id - 1, (id, 200_000), "a"),
        2 => chat(id, id - 1, id).using(1, 0),
        _ => span(id, id - 1, (id, 200_000), "plain", json!({})),
    });
    let summary = run(&chain.collect::<Vec<_>>()).summary;
    assert_eq!((summary.tool_calls, summary.usage.input_tokens), (25_000, 25_000));
}

#[test]
fn a_tool_follows_the_model_call_before_it_when_replies_name_no_calls() {
    let said =
        |role, text: &str| json!({"role": role, "parts": [{"type": "text", "content": text}]});
    let (task, plan) =
        (said("user", &"Fix the build. ".repeat(12)), said("assistant", "List the files."));
    let result = json!({"role": "tool", "parts": [{"type": "tool_call_response", "id": "c", "response": "a.rs"}]});
    let call = json!({"gen_ai.tool.call.id": "c", "gen_ai.tool.call.arguments": {"command": "ls"}, "gen_ai.tool.call.result": "a.rs"});
    let run = run(&[
        chat(2, 1, 10).with(json!({"gen_ai.input.messages": [task], "gen_ai.output.messages": [plan]})),
        tool(3, 1, (20, 25), "bash").with(call),
        chat(4, 1, 30).with(json!({"gen_ai.input.messages": [task, plan, result, said("user", "Stop.")]})),
        agent(1, 0, (0, 50), "a").with(json!({"gen_ai.input.messages": [task], "gen_ai.output.messages": [said("assistant", "Stopped.")]})),
    ]);
    assert_eq!(tools(&run), json!([["bash", {"command": "ls"}, "a.rs", false]]));
    let steps: Vec<_> = run
        .steps
        .iter()
        .map(|it| json!([it.requested_calls, it.reasoning, it.user_messages]))
        .collect();
    assert_eq!(
        json!(steps),
        json!([[1, null, []], [0, "List the files.", []], [0, null, ["Stop."]]])
    );
    assert_eq!(run.answer.as_deref(), Some("Stopped."));
    assert!(
        run.summary.title.starts_with("Fix the build. Fix") && run.summary.title.ends_with('…')
    );
}

#[test]
fn a_tools_description_and_annotations_are_kept() {
    let offered = json!([{"name": "drop", "inputSchema": {"type": "object"}, "annotations": {"destructiveHint": true}}]);
    let run = run(&[
        chat(2, 1, 0).with(json!({"gen_ai.tool.definitions": offered})),
        tool(3, 1, (10, 20), "drop").with(json!({"gen_ai.tool.description": "Drops a table."})),
    ]);
    let [tool] = &run.tools[..] else { panic!("{run:?}") };
    assert_eq!(
        json!([tool.description, tool.destructive, tool.read_only, tool.parameters]),
        json!(["Drops a table.", true, null, {"type": "object"}])
    );
}
