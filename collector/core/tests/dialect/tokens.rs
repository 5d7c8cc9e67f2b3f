//! Tokens and cost.

use serde_json::{Value as Json, json};

use crate::intake::{Item, agent, chat, run, run_of, span, tool};

fn input_tokens(items: &[Item]) -> u64 {
    run(items).summary.usage.input_tokens
}

#[test]
fn usage_counts_at_the_lowest_place_that_reports_it() {
    let root = agent(1, 0, (0, 100), "a").using(30, 3);
    let calls = [chat(2, 1, 10).using(10, 1), chat(3, 1, 20).using(20, 2)];
    assert_eq!(input_tokens(&[root.clone(), calls[0].clone(), calls[1].clone()]), 30);
    assert_eq!(input_tokens(&[root.clone(), chat(2, 1, 10)]), 30);
    let under_a_missing_span = chat(3, 99, 20).using(30, 3);
    assert_eq!(input_tokens(&[root.clone(), under_a_missing_span]), 30);
    assert_eq!(input_tokens(&[root, tool(2, 1, (10, 50), "ask"), chat(3, 2, 20).using(7, 1)]), 37);

    let embed =
        |id, parent| span(id, parent, (id, 9), "", json!({"gen_ai.operation.name": "embeddings"}));
    let nested = run(&[embed(1, 0).using(8, 0), embed(2, 1).using(8, 0)]);
    assert_eq!((nested.summary.usage.input_tokens, nested.steps.len()), (8, 1));
}

#[test]
fn a_call_reported_by_two_instrumentations_counts_once() {
    let id = json!({"gen_ai.response.id": "r"});
    let call = |span, start| chat(span, 1, start).using(10, 1).with(id.clone());
    let summary = run(&[agent(1, 0, (0, 99), "a"), call(2, 10), call(3, 11), call(4, 30)]).summary;
    assert_eq!((summary.llm_calls, summary.usage.input_tokens), (2, 20));
}

#[test]
fn cache_and_reasoning_are_added_only_where_they_were_left_out() {
    let read = |counts: Json| {
        let named = counts.as_object().unwrap().iter();
        let named = named.map(|(key, count)| (format!("gen_ai.usage.{key}"), count.clone()));
        let usage = run(&[chat(1, 0, 0).with(named.collect())]).summary.usage;
        (
            usage.input_tokens,
            usage.cached_input_tokens + usage.cache_write_tokens,
            usage.output_tokens,
        )
    };
    let subsets = json!({"input_tokens": 130_213, "cache_read.input_tokens": 128_955, "cache_creation.input_tokens": 1253});
    assert_eq!(read(subsets), (130_213, 130_208, 0));
    assert_eq!(
        read(json!({"input_tokens": 19, "cache_read.input_tokens": 39_000})),
        (39_019, 39_000, 0)
    );
    assert_eq!(
        read(json!({"output_tokens": "1970", "reasoning.output_tokens": "956"})),
        (0, 0, 1970)
    );
    let by_total = json!({"input_tokens": 500, "cache_read_input_tokens": 100, "output_tokens": 5, "total_tokens": 605});
    assert_eq!(read(by_total), (600, 100, 5));
    assert_eq!(read(json!({"input_tokens": -4, "output_tokens": "NaN"})), (0, 0, 0));
}

#[test]
fn an_unknown_price_is_named_and_leaves_a_least_cost() {
    let known = chat(2, 1, 10).using(1_000_000, 0);
    assert_eq!(run(std::slice::from_ref(&known)).summary.cost_usd, Some(0.25));
    let unknown = chat(3, 1, 20).using(5, 5).with(json!({"gen_ai.request.model": "in-house"}));
    let run = run(&[known, unknown]);
    assert_eq!(
        (run.summary.cost_usd, run.steps[0].cost_usd, run.steps[1].cost_usd),
        (Some(0.25), Some(0.25), None)
    );
    assert!(run.summary.cost_partial);
    assert!(
        run.notices.iter().any(|it| it.code == "unknown_price" && it.message.contains("in-house"))
    );
}

/// In millionths of a dollar, and whether the stack reported it.
fn cost(model: &str, input: u64, output: u64, json: Json) -> (u64, bool) {
    let call = chat(1, 0, 0).with(json!({"gen_ai.request.model": model})).using(input, output);
    let run = run(&[call.with(json)]);
    ((run.summary.cost_usd.unwrap() * 1e6).round() as u64, run.steps[0].cost_reported)
}

#[test]
fn tiers_audio_long_caches_and_hidden_thinking_have_their_rates() {
    let tier = |asked, served| json!({"openai.request.service_tier": asked, "openai.response.service_tier": served});
    assert_eq!(cost("gpt-5-mini", 8000, 2000, tier("flex", "flex")).0, 3000);
    assert_eq!(cost("gpt-5-mini", 8000, 2000, tier("priority", "default")).0, 6000);
    let response = json!({"output.value": {"choices": [], "service_tier": "priority"}});
    assert_eq!(cost("gpt-5-mini", 8000, 2000, response).0, 10_800);
    let audio =
        json!({"gen_ai.usage.input_audio_tokens": 600, "gen_ai.usage.output_audio_tokens": 900});
    assert_eq!(cost("gpt-realtime", 1000, 1000, audio).0, 400 * 4 + 600 * 32 + 100 * 16 + 900 * 64);
    let hour = json!({"gen_ai.usage.cache_write.input_tokens": 1000, "anthropic.usage.cache_creation.ephemeral_1h_input_tokens": 600});
    assert_eq!(cost("claude-sonnet-4-6", 1000, 0, hour).0, 1500 + 600 * 6);
    let total = || json!({"gen_ai.usage.total_tokens": 1540});
    assert_eq!(cost("gemini-2.5-flash", 40, 500, total()).0, 12 + 3750);
    assert_eq!(cost("claude-sonnet-4-6", 40, 500, total()).0, 120 + 7500);
}

#[test]
fn a_reported_cost_is_used_unless_it_is_zero() {
    assert_eq!(cost("in-house", 10, 1, json!({"gen_ai.cost.total_cost": "0.5"})), (500_000, true));
    assert_eq!(cost("gpt-5-mini", 8, 0, json!({"gen_ai.usage.cost": 0})), (2, false));
}

#[test]
fn counting_tokens_is_free_and_mlflows_usage_counts() {
    let counting =
        chat(2, 1, 0).using(90, 0).with(json!({"gen_ai.operation.name": "count_tokens"}));
    let mlflow = span(
        3,
        1,
        (9, 12),
        "",
        json!({"mlflow.spanType": "\"CHAT_MODEL\"", "usage": {"input_tokens": 42}}),
    );
    let summary = run(&[counting, mlflow]).summary;
    assert_eq!((summary.llm_calls, summary.usage.input_tokens), (1, 42));
}

#[test]
fn spring_ai_1_reports_running_totals() {
    let asks = json!({"gen_ai.response.finish_reasons": ["TOOL_CALLS"]});
    let items = [
        chat(2, 1, 0).using(500, 30).with(asks),
        chat(3, 1, 10).using(1100, 70),
        chat(4, 1, 20).using(1200, 80),
    ];
    let input = |scope| run_of(&[(scope, &items)]).summary.usage.input_tokens;
    assert_eq!(
        [input("org.springframework.boot@3.5.6"), input("org.springframework.boot@4.0.0")],
        [2300, 2800]
    );
}
