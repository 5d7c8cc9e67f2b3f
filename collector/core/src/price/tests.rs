use super::*;
use crate::model::{Time, Usage};

const NOW: &str = "2026-01-15T12:00:00Z";

fn usage(input: u64, cached: u64, written: u64, output: u64) -> Usage {
    Usage {
        input_tokens: input,
        cached_input_tokens: cached,
        cache_write_tokens: written,
        output_tokens: output,
        reasoning_tokens: 0,
    }
}

/// In millionths of a dollar.
fn cost(prices: &Prices, provider: &str, names: &[&str], usage: Usage) -> Option<u64> {
    let cost = prices.tariff(provider, names)?.cost(
        &usage,
        &DearTokens::default(),
        "",
        NOW.parse().unwrap(),
    );
    Some((cost * 1e6).round() as u64)
}

fn with(overrides: &[(&str, f64)]) -> Result<Prices, Vec<String>> {
    let price = |input| Price { input, output: 0.0, cached_input: None, cache_write: None };
    Prices::new(&overrides.iter().map(|(name, input)| (name.to_string(), price(*input))).collect())
}

#[test]
fn a_model_is_found_however_stacks_spell_it() {
    let prices = with(&[]).unwrap();
    for (provider, model) in [
        ("openai", "gpt-5-mini"),
        ("", "GPT-5-mini-2025-08-07"),
        ("openai.chat", "gpt-5-mini-20250807"),
        ("gcp.vertex.agent", "openai/gpt-5-mini"),
        ("langchain", "gpt-5-mini"),
        ("azure.ai.openai", "gpt-5-mini"),
    ] {
        assert_eq!(
            cost(&prices, provider, &[model], usage(1374, 1024, 0, 74)),
            Some(261),
            "{provider} {model}"
        );
    }
    assert_eq!(cost(&prices, "openai", &["in-house-7b"], usage(10, 0, 0, 1)), None);
    assert!(cost(&prices, "", &["mistral-large-latest"], usage(10, 0, 0, 1)).is_some());
    assert_eq!(cost(&prices, "ollama", &["mistral-small"], usage(10, 0, 0, 1)), None);
}

#[test]
fn a_clouds_id_for_a_model_is_priced_as_on_that_cloud() {
    let prices = with(&[]).unwrap();
    let input = |names: &[&str]| cost(&prices, "anthropic", names, usage(1000, 0, 0, 0));
    assert_eq!(input(&["claude-sonnet-4-6"]), Some(3000));
    assert_eq!(input(&["claude-sonnet-4-6", "eu.anthropic.claude-sonnet-4-6"]), Some(3300));
    assert_eq!(input(&["bedrock/converse/global.anthropic.claude-sonnet-4-6"]), Some(3000));
    let arn = "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-sonnet-4-6";
    assert_eq!(input(&[arn]), Some(3300));
    let path = "projects/p/locations/l/publishers/google/models/gemini-2.5-flash";
    assert_eq!([input(&[path]), input(&["models/gemini-2.5-flash"])], [Some(300); 2]);
    assert_eq!(input(&["publishers/anthropic/models/claude-haiku-4-5@20251001"]), Some(1000));
}

#[test]
fn cache_reads_and_writes_have_their_own_rates() {
    let cost = cost(
        &with(&[]).unwrap(),
        "anthropic",
        &["claude-haiku-4-5"],
        usage(13_000, 10_000, 2_000, 100),
    );
    assert_eq!(cost, Some(1000 + 1000 + 2500 + 500));
}

#[test]
fn a_large_input_moves_the_whole_call_to_the_next_tier() {
    let prices = with(&[]).unwrap();
    assert_eq!(
        cost(&prices, "gcp.gemini", &["gemini-2.5-pro"], usage(200_000, 0, 0, 10)),
        Some(250_100)
    );
    assert_eq!(
        cost(&prices, "gcp.gemini", &["gemini-2.5-pro"], usage(200_002, 0, 0, 10)),
        Some(500_155)
    );
}

#[test]
fn the_price_is_that_of_the_time_of_the_call() {
    let tariff = Tariff::parse("1 0\t2 0 since=172800\t3 0 daily=82800..3600").unwrap();
    let at = |second: u64| {
        tariff.cost(
            &usage(1_000_000, 0, 0, 0),
            &DearTokens::default(),
            "",
            Time(second * 1_000_000_000),
        )
    };
    assert_eq!([at(7200), at(180_000), at(83_000), at(86_500)], [1.0, 2.0, 3.0, 3.0]);
}

#[test]
fn the_users_prices_come_first() {
    let prices = with(&[
        ("GPT-5-mini", 7.0),
        ("azure/gpt-5-mini", 8.0),
        ("house-*", 2.0),
        ("house-xl*", 3.0),
        ("prod", 4.0),
    ])
    .unwrap();
    let one = |provider, names: &[&str]| cost(&prices, provider, names, usage(1, 1, 0, 0));
    assert_eq!(one("", &["openai/gpt-5-mini-2025-08-07"]), Some(7));
    assert_eq!(one("azure", &["gpt-5-mini"]), Some(8));
    assert_eq!((one("ollama", &["house-s"]), one("", &["house-xl2"])), (Some(2), Some(3)));
    assert_eq!(one("azure", &["gpt-4o", "prod"]), Some(4));
}

#[test]
fn every_bad_price_is_named() {
    let errors =
        with(&[("a", -1.0), ("b", f64::NAN), ("*c", 1.0), ("D", 1.0), ("d", 1.0)]).err().unwrap();
    assert_eq!(errors.len(), 4);
    assert!(errors.iter().any(|error| error.starts_with("prices.a.input is -1")));
}

#[test]
fn the_whole_table_can_be_read() {
    let lines = table::TABLE.lines().filter(|line| !line.starts_with(['#', '@']));
    let prices: Vec<_> = lines.map(|line| line.split_once('\t').unwrap().1).collect();
    assert!(prices.len() > 1000);
    assert!(prices.iter().all(|prices| *prices == "?" || Tariff::parse(prices).is_some()));
    table::regexes().for_each(|source| drop(regex::Regex::new(source).unwrap()));
}
