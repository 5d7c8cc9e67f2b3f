//! Tokens and cost.

use serde_json::{Value as Json, json};

use crate::intake::{Item, agent, chat, run, span, tool};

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
fn an_unknown_price_is_null_and_named() {
    let known = chat(2, 1, 10).using(1_000_000, 0);
    assert_eq!(run(std::slice::from_ref(&known)).summary.cost_usd, Some(0.25));
    let unknown = chat(3, 1, 20).using(5, 5).with(json!({"gen_ai.request.model": "in-house"}));
    let run = run(&[known, unknown]);
    assert_eq!(
        (run.summary.cost_usd, run.steps[0].cost_usd, run.steps[1].cost_usd),
        (None, Some(0.25), None)
    );
    assert!(
        run.notices.iter().any(|it| it.code == "unknown_price" && it.message.contains("in-house"))
    );
}
