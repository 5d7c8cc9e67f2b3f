//! Token counts, brought to one meaning: input includes the cache, output includes reasoning.

use serde_json::Value as Json;

use super::aliases::Field;
use super::fields::Fields;
use crate::model::Usage;

/// More than any call uses, and small enough that sums and storage never overflow.
const MAX_TOKENS: u64 = 1 << 40;

#[derive(Default)]
struct Reported {
    usage: Usage,
    total: u64,
    cache_apart: bool,
    reasoning_apart: bool,
}

pub fn read(fields: &Fields<'_>) -> Usage {
    let count = |field| fields.count(field).min(MAX_TOKENS);
    let either = |within, apart| count(within).max(count(apart));
    let mut reported = Reported {
        usage: Usage {
            input_tokens: count(Field::InputTokens),
            output_tokens: count(Field::OutputTokens),
            cached_input_tokens: either(Field::CacheReadTokens, Field::ExtraCacheReadTokens),
            cache_write_tokens: either(Field::CacheWriteTokens, Field::ExtraCacheWriteTokens),
            reasoning_tokens: either(Field::ReasoningTokens, Field::ExtraReasoningTokens),
        },
        total: count(Field::TotalTokens),
        cache_apart: fields.has(Field::ExtraCacheReadTokens)
            || fields.has(Field::ExtraCacheWriteTokens),
        reasoning_apart: fields.has(Field::ExtraReasoningTokens),
    };
    let counted = reported.usage.total() > 0;
    for field in [Field::UsageJson, Field::InputUsageJson, Field::OutputUsageJson] {
        if field == Field::UsageJson && counted {
            continue;
        }
        // LangSmith writes its details as a Python dict.
        let json = fields.text(field).map(|text| serde_json::from_str(&text.replace('\'', "\"")));
        if let Some(Ok(json)) = json {
            reported.add(&json);
        }
    }
    reported.settle()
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
    fn settle(self) -> Usage {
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
