//! The prices of one model.

use super::Price;
use crate::model::{Time, Usage};

const DAY: u64 = 86_400;

/// Dollars a million tokens. Past a tier's input size, its rate holds for all of a call's tokens.
#[derive(Clone, Debug)]
struct Rate {
    base: f64,
    tiers: Vec<(u64, f64)>,
}

#[derive(Debug)]
enum When {
    Always,
    /// Seconds since 1970.
    Since(u64),
    /// Seconds into the UTC day. The end may be before the start.
    Daily(u64, u64),
}

#[derive(Debug)]
struct Period {
    when: When,
    input: Rate,
    output: Rate,
    cached_input: Option<Rate>,
    cache_write: Option<Rate>,
}

/// The last period that applies holds, else the first.
#[derive(Debug)]
pub struct Tariff(Vec<Period>);

impl Tariff {
    pub(super) fn flat(price: &Price) -> Self {
        let rate = |base| Rate { base, tiers: Vec::new() };
        Self(vec![Period {
            when: When::Always,
            input: rate(price.input),
            output: rate(price.output),
            cached_input: price.cached_input.map(rate),
            cache_write: price.cache_write.map(rate),
        }])
    }

    /// Reads the price columns of a line of the table.
    pub(super) fn parse(columns: &str) -> Option<Self> {
        columns.split('\t').map(Period::parse).collect::<Option<_>>().map(Self)
    }

    /// US dollars for one call made at `time`.
    pub fn cost(&self, usage: &Usage, time: Time) -> f64 {
        let second = time.0 / 1_000_000_000;
        let period = self.0.iter().rfind(|period| period.when.holds(second)).unwrap_or(&self.0[0]);
        let cache = usage.cached_input_tokens.saturating_add(usage.cache_write_tokens);
        let charges = [
            (usage.input_tokens.saturating_sub(cache), &period.input),
            (usage.cached_input_tokens, period.cached_input.as_ref().unwrap_or(&period.input)),
            (usage.cache_write_tokens, period.cache_write.as_ref().unwrap_or(&period.input)),
            (usage.output_tokens, &period.output),
        ];
        charges
            .iter()
            .map(|(tokens, rate)| *tokens as f64 * rate.at(usage.input_tokens))
            .sum::<f64>()
            / 1e6
    }
}

impl Period {
    fn parse(column: &str) -> Option<Self> {
        let mut words = column.split(' ');
        let mut rate = || words.next().and_then(Rate::parse);
        let (input, output, cached_input, cache_write) = (rate()?, rate()?, rate(), rate());
        let when = match words.next().map(|when| (when, when.split_once(".."))) {
            None => When::Always,
            Some((_, Some((from, to)))) => When::Daily(from.parse().ok()?, to.parse().ok()?),
            Some((since, None)) => When::Since(since.parse().ok()?),
        };
        Some(Self { when, input, output, cached_input, cache_write })
    }
}

impl When {
    fn holds(&self, second: u64) -> bool {
        match *self {
            Self::Always => true,
            Self::Since(start) => second >= start,
            Self::Daily(from, to) if to < from => !(to..from).contains(&(second % DAY)),
            Self::Daily(from, to) => (from..to).contains(&(second % DAY)),
        }
    }
}

impl Rate {
    fn parse(word: &str) -> Option<Self> {
        let mut parts = word.split(',');
        let base = parts.next()?.parse().ok()?;
        let tiers = parts.map(|tier| {
            let (start, rate) = tier.split_once(':')?;
            Some((start.parse().ok()?, rate.parse().ok()?))
        });
        Some(Self { base, tiers: tiers.collect::<Option<_>>()? })
    }

    fn at(&self, input_tokens: u64) -> f64 {
        self.tiers.iter().rfind(|(start, _)| input_tokens > *start).map_or(self.base, |tier| tier.1)
    }
}
