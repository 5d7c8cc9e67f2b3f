//! Splits a change of cost into its causes.
//!
//! Input costs runs × calls a run × tokens a call × price a token × what the cache leaves of that,
//! and output the same without the cache. The logarithmic mean Divisia index (Ang, 2005) gives each
//! factor its share of a product's change, with no remainder and whatever their order.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::Usage;

/// The priced model calls of some runs.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Spend {
    pub runs: u64,
    pub calls: u64,
    #[serde(flatten)]
    pub usage: Usage,
    pub cost_usd: f64,
    #[serde(skip)]
    output_usd: f64,
    /// What the input would have cost with no cache.
    #[serde(skip)]
    uncached_usd: f64,
}

/// US dollars that each cause added, or saved if negative. They add up to the change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Causes {
    pub runs: f64,
    pub calls: f64,
    pub prompts: f64,
    pub replies: f64,
    pub cache: f64,
    /// Other models, or other prices.
    pub prices: f64,
}

impl Spend {
    /// Adds calls of one model. `list` is its list price for a usage. That only apportions
    /// `cost_usd`, which stays what was stored; with none, all of it counts as input.
    pub fn add(&mut self, calls: u64, usage: Usage, cost_usd: f64, list: impl Fn(&Usage) -> f64) {
        let each = |tokens: u64| tokens.div_ceil(calls.max(1));
        let plain = Usage { input_tokens: each(usage.input_tokens), ..Usage::default() };
        let input = Usage {
            cached_input_tokens: each(usage.cached_input_tokens),
            cache_write_tokens: each(usage.cache_write_tokens),
            ..plain
        };
        let whole = list(&Usage { output_tokens: each(usage.output_tokens), ..input });
        let (output, uncached) = match whole > 0.0 {
            true => (1.0 - list(&input) / whole, list(&plain) / whole),
            false => (0.0, 1.0),
        };
        self.calls += calls;
        self.usage.add(&usage);
        self.cost_usd += cost_usd;
        self.output_usd += cost_usd * output;
        self.uncached_usd += cost_usd * uncached;
    }

    /// Running products, of which the last is the cost.
    fn input_chain(&self) -> [f64; 5] {
        let [runs, calls, tokens] =
            [self.runs, self.calls, self.usage.input_tokens].map(|it| it as f64);
        [runs, calls, tokens, self.uncached_usd, self.cost_usd - self.output_usd]
    }

    fn output_chain(&self) -> [f64; 5] {
        let [runs, calls, tokens] =
            [self.runs, self.calls, self.usage.output_tokens].map(|it| it as f64);
        [runs, calls, tokens, self.output_usd, self.output_usd]
    }
}

/// What starts from nothing, or ends there, goes to the first factor that is zero.
fn split(before: [f64; 5], after: [f64; 5]) -> [f64; 5] {
    let (old, new) = (before[4], after[4]);
    if let Some(zero) = (0..5).position(|at| before[at] <= 0.0 || after[at] <= 0.0) {
        return std::array::from_fn(|at| if at == zero { new - old } else { 0.0 });
    }
    let growth = |at: usize| (after[at] / before[at]).ln();
    let weight = if growth(4).abs() < 1e-9 { old } else { (new - old) / growth(4) };
    std::array::from_fn(|at| weight * (growth(at) - at.checked_sub(1).map_or(0.0, growth)))
}

impl std::iter::Sum for Causes {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, it| Self {
            runs: sum.runs + it.runs,
            calls: sum.calls + it.calls,
            prompts: sum.prompts + it.prompts,
            replies: sum.replies + it.replies,
            cache: sum.cache + it.cache,
            prices: sum.prices + it.prices,
        })
    }
}

impl Causes {
    pub fn between(before: &Spend, after: &Spend) -> Self {
        let [runs, calls, prompts, prices, cache] =
            split(before.input_chain(), after.input_chain());
        let output = split(before.output_chain(), after.output_chain());
        Self {
            runs: runs + output[0],
            calls: calls + output[1],
            prompts,
            replies: output[2],
            cache,
            prices: prices + output[3] + output[4],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Input costs `price` a token, a tenth of that from the cache, and output five times as much.
    fn spend([runs, calls, input, cached, output, price]: [u64; 6]) -> Spend {
        let list = |it: &Usage| {
            let tenths = 10 * it.input_tokens - 9 * it.cached_input_tokens + 50 * it.output_tokens;
            (price * tenths) as f64 / 1e7
        };
        let calls = runs * calls;
        let usage = Usage {
            input_tokens: calls * input,
            cached_input_tokens: calls * input / 100 * cached,
            output_tokens: calls * output,
            ..Usage::default()
        };
        let mut spend = Spend { runs, ..Spend::default() };
        spend.add(calls, usage, list(&usage), list);
        spend
    }

    fn parts(before: &Spend, after: &Spend) -> [f64; 6] {
        let it = Causes::between(before, after);
        [it.runs, it.calls, it.prompts, it.cache, it.replies, it.prices]
    }

    #[test]
    fn one_cause_gets_all_of_its_change() {
        let usual = [10, 3, 1000, 40, 50, 2];
        for cause in 0..6 {
            let [before, after] = [1, 2].map(|times| {
                spend(std::array::from_fn(|at| usual[at] * if at == cause { times } else { 1 }))
            });
            for (at, part) in parts(&before, &after).into_iter().enumerate() {
                let expected = if at == cause { after.cost_usd - before.cost_usd } else { 0.0 };
                assert!((part - expected).abs() < 1e-9, "cause {cause}, part {at}: {part}");
            }
        }
    }

    #[test]
    fn the_causes_add_up_to_any_change() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let [before, after] =
                [(); 2].map(|()| spend([4, 4, 3000, 100, 3, 3].map(|most| random.u64(..most))));
            let sum: f64 = parts(&before, &after).iter().sum();
            assert!(
                (sum - (after.cost_usd - before.cost_usd)).abs() < 1e-9,
                "{before:?} {after:?}"
            );
        }
    }
}
