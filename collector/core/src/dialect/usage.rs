//! Token counts, brought to one meaning: input includes the cache, output includes reasoning.

use serde_json::Value as Json;

use super::aliases::Field;
use super::fields::Fields;
use super::role::Role;
use crate::json;
use crate::model::Usage;
use crate::price::DearTokens;

/// More than any call uses, and small enough that sums and storage never overflow.
const MAX_TOKENS: u64 = 1 << 40;
const MAX_COST_USD: f64 = 1e6;

#[derive(Default)]
struct Reported {
    usage: Usage,
    dear: DearTokens,
    total: u64,
    cache_apart: bool,
    reasoning_apart: bool,
}

pub fn read(fields: &Fields<'_>, role: Role) -> (Usage, DearTokens) {
    let count = |field| fields.count(field).min(MAX_TOKENS);
    let either = |within, apart| count(within).max(count(apart));
    // Only Gemini CLI's is a part of the input. Codex has its total under the same name.
    let tool_prompt =
        if fields.has(Field::ExtraReasoningTokens) { count(Field::ExtraInputTokens) } else { 0 };
    let mut reported = Reported {
        usage: Usage {
            input_tokens: count(Field::InputTokens) + tool_prompt,
            output_tokens: count(Field::OutputTokens),
            cached_input_tokens: either(Field::CacheReadTokens, Field::ExtraCacheReadTokens),
            cache_write_tokens: either(Field::CacheWriteTokens, Field::ExtraCacheWriteTokens),
            reasoning_tokens: either(Field::ReasoningTokens, Field::ExtraReasoningTokens),
        },
        dear: DearTokens {
            hour_cache_writes: count(Field::HourCacheWriteTokens),
            audio_input: count(Field::InputAudioTokens),
            cached_audio: count(Field::CachedAudioTokens),
            audio_output: count(Field::OutputAudioTokens),
        },
        total: count(Field::TotalTokens),
        // Claude Code's spans have both kinds of count.
        cache_apart: !fields.has(Field::CacheReadTokens)
            && (fields.has(Field::ExtraCacheReadTokens)
                || fields.has(Field::ExtraCacheWriteTokens)),
        reasoning_apart: fields.has(Field::ExtraReasoningTokens),
    };
    let whole = if fields.has(Field::UsageJson) || role != Role::Llm {
        Field::UsageJson
    } else {
        Field::BareUsageJson
    };
    let whole = Some(whole).filter(|_| reported.usage.total() == 0);
    for field in whole.into_iter().chain([Field::InputUsageJson, Field::OutputUsageJson]) {
        // LangSmith writes its details as a Python dict.
        let json = fields.text(field).map(|text| serde_json::from_str(&text.replace('\'', "\"")));
        if let Some(Ok(json)) = json {
            reported.add(&json);
        }
    }
    let mut usage = reported.settle();
    let unexplained = reported.total.saturating_sub(usage.total());
    if unexplained > 0
        && usage.reasoning_tokens == 0
        && usage.input_tokens > 0
        && hides_thinking(fields)
    {
        usage.reasoning_tokens = unexplained;
        usage.output_tokens += unexplained;
    }
    (usage, reported.dear)
}

/// Google ADK adds the reasoning to the output, also where the provider has done so. The
/// provider's own total in the response shows that.
pub fn counts_reasoning_twice(fields: &Fields<'_>, usage: &Usage) -> bool {
    let stated_total = || {
        let response = fields.text(Field::OutputMessages)?;
        let after = response.rsplit_once(r#""total_token_count":"#)?.1.trim_start();
        after.split(|it: char| !it.is_ascii_digit()).next()?.parse::<u64>().ok()
    };
    (1..=usage.output_tokens / 2).contains(&usage.reasoning_tokens)
        && stated_total() == Some(usage.total() - usage.reasoning_tokens)
}

/// These models count their thinking in the total alone. Others have their cache there.
fn hides_thinking(fields: &Fields<'_>) -> bool {
    let models = [Field::RequestModel, Field::ResponseModel].map(|field| fields.word(field));
    models.iter().flatten().any(|model| model.contains("gemini") || model.contains("grok"))
}

pub fn service_tier(fields: &Fields<'_>, role: Role) -> Option<String> {
    let speed = fields.word(Field::Speed).filter(|speed| speed == "fast");
    let stated = speed.or_else(|| fields.word(Field::ServiceTier));
    // Inside a message the quotes would be escaped, so only the response's own field matches.
    let in_json = |(field, key): (Field, &str)| {
        let text = fields.text(field)?;
        let value = text.rsplit_once(key)?.1.trim_start().strip_prefix('"')?;
        Some(value.split_once('"')?.0.to_owned())
    };
    let places =
        [(Field::ProviderMetadata, r#""serviceTier":"#), (Field::Output, r#""service_tier":"#)];
    let in_response = || places.into_iter().filter(|_| role == Role::Llm).find_map(in_json);
    stated.map(String::from).or_else(in_response).map(|tier| tier.to_ascii_lowercase())
}

/// A stack that does not know a model's price reports 0.
pub fn reported_cost(fields: &Fields<'_>) -> Option<f64> {
    let parts = || Some(fields.number(Field::InputCost)? + fields.number(Field::OutputCost)?);
    let in_json = || {
        let costs: Json = json::from_str(&fields.text(Field::CostJson)?).ok()?;
        let sum = || costs.as_object().map(|map| map.values().filter_map(Json::as_f64).sum());
        costs["total"].as_f64().or(costs["total_cost"].as_f64()).or_else(sum)
    };
    let cost = fields.number(Field::Cost).or_else(parts).or_else(in_json);
    cost.filter(|cost| *cost > 0.0 && *cost < MAX_COST_USD)
}

impl Reported {
    fn add(&mut self, json: &Json) {
        for (key, value) in json.as_object().into_iter().flatten() {
            let Some(count) = value.as_u64().filter(|count| *count <= MAX_TOKENS) else {
                self.add(value);
                continue;
            };
            let usage = &mut self.usage;
            // Langfuse takes each `input_*` and `output_*` detail out of the count that it is part of.
            let apart = key.starts_with("input_") || key.starts_with("output_");
            match key.as_str() {
                "input" | "input_tokens" | "prompt_tokens" => usage.input_tokens = count,
                "output" | "output_tokens" | "completion_tokens" => usage.output_tokens = count,
                "total" | "total_tokens" => self.total = count,
                key if key.contains("1h") => self.dear.hour_cache_writes = count,
                key if key.contains("5m") => {}
                key if key.contains("cache_creation") || key.contains("cache_write") => {
                    usage.cache_write_tokens = count;
                    self.cache_apart |= apart;
                }
                key if key.contains("cache_read") || key.contains("cached") => {
                    usage.cached_input_tokens = count;
                    self.cache_apart |= apart;
                }
                key if key.contains("reasoning") => {
                    usage.reasoning_tokens = count;
                    self.reasoning_apart |= apart;
                }
                _ => {}
            }
        }
    }

    /// A part is added to its whole if it is the larger, or if the reported total needs it.
    fn settle(&self) -> Usage {
        let mut usage = self.usage;
        let cache = usage.cached_input_tokens + usage.cache_write_tokens;
        let reasoning = usage.reasoning_tokens;
        let gap = self.total.checked_sub(usage.total());
        let total_needs = |part| gap == Some(part) || gap == Some(cache + reasoning);
        let adds =
            |apart: bool, part, whole| part > whole || total_needs(part) || apart && gap != Some(0);
        if adds(self.cache_apart, cache, usage.input_tokens) {
            usage.input_tokens += cache;
        }
        if adds(self.reasoning_apart, reasoning, usage.output_tokens) {
            usage.output_tokens += reasoning;
        }
        usage
    }
}
