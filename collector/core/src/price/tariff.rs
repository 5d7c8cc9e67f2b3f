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
    /// Such as `flex`. Empty for the standard service.
    service_tier: String,
    input: Rate,
    output: Rate,
    cached_input: Option<Rate>,
    cache_write: Option<Rate>,
    hour_cache_write: Option<Rate>,
    audio_input: Option<Rate>,
    cached_audio: Option<Rate>,
    audio_output: Option<Rate>,
}

/// The parts of a call's [`Usage`] that have rates of their own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct DearTokens {
    pub hour_cache_writes: u64,
    /// Includes `cached_audio`.
    pub audio_input: u64,
    pub cached_audio: u64,
    pub audio_output: u64,
}

/// Of a service tier's periods, the last that applies holds, else the first.
#[derive(Debug)]
pub struct Tariff {
    periods: Vec<Period>,
    is_users_own: bool,
}

impl Tariff {
    pub(super) fn flat(price: &Price) -> Self {
        let rate = |base| Rate { base, tiers: Vec::new() };
        let period = Period {
            cached_input: price.cached_input.map(rate),
            cache_write: price.cache_write.map(rate),
            ..Period::new(rate(price.input), rate(price.output))
        };
        Self { periods: vec![period], is_users_own: true }
    }

    /// Reads the price columns of a line of the table.
    pub(super) fn parse(columns: &str) -> Option<Self> {
        let periods = columns.split('\t').map(Period::parse).collect::<Option<_>>()?;
        Some(Self { periods, is_users_own: false })
    }

    pub fn is_users_own(&self) -> bool {
        self.is_users_own
    }

    /// US dollars for one call made at `time`. A tier with no prices costs what the standard does.
    pub fn cost(&self, usage: &Usage, dear: &DearTokens, service_tier: &str, time: Time) -> f64 {
        let second = time.0 / 1_000_000_000;
        let in_tier = |tier: &str| {
            let mut periods = self.periods.iter().filter(|period| period.service_tier == tier);
            periods.clone().rfind(|period| period.when.holds(second)).or_else(|| periods.next())
        };
        let period = in_tier(service_tier).or_else(|| in_tier("")).unwrap_or(&self.periods[0]);
        let (read, written) = (usage.cached_input_tokens, usage.cache_write_tokens);
        let fresh = usage.input_tokens.saturating_sub(read.saturating_add(written));
        let fresh_audio = dear.audio_input.saturating_sub(dear.cached_audio).min(fresh);
        // Each count, its rate, and the part of it that has another.
        let or_input =
            |rate: &Option<Rate>| rate.as_ref().unwrap_or(&period.input).at(usage.input_tokens);
        let charges = [
            (fresh, period.input.at(usage.input_tokens), fresh_audio, &period.audio_input),
            (
                read,
                or_input(&period.cached_input),
                dear.audio_input - fresh_audio,
                &period.cached_audio,
            ),
            (
                written,
                or_input(&period.cache_write),
                dear.hour_cache_writes,
                &period.hour_cache_write,
            ),
            (
                usage.output_tokens,
                period.output.at(usage.input_tokens),
                dear.audio_output,
                &period.audio_output,
            ),
        ];
        let charge = |(count, rate, part, other): (u64, f64, u64, &Option<Rate>)| {
            let (part, other) =
                (part.min(count), other.as_ref().map_or(rate, |it| it.at(usage.input_tokens)));
            (count - part) as f64 * rate + part as f64 * other
        };
        charges.into_iter().map(charge).sum::<f64>() / 1e6
    }
}

impl Period {
    fn new(input: Rate, output: Rate) -> Self {
        Self {
            when: When::Always,
            service_tier: String::new(),
            input,
            output,
            cached_input: None,
            cache_write: None,
            hour_cache_write: None,
            audio_input: None,
            cached_audio: None,
            audio_output: None,
        }
    }

    fn parse(column: &str) -> Option<Self> {
        let mut words = column.split(' ');
        let mut period = Self::new(Rate::parse(words.next()?)?, Rate::parse(words.next()?)?);
        for word in words {
            let (key, value) = word.split_once('=')?;
            match key {
                "read" => period.cached_input = Some(Rate::parse(value)?),
                "write" => period.cache_write = Some(Rate::parse(value)?),
                "write_1h" => period.hour_cache_write = Some(Rate::parse(value)?),
                "audio_in" => period.audio_input = Some(Rate::parse(value)?),
                "audio_read" => period.cached_audio = Some(Rate::parse(value)?),
                "audio_out" => period.audio_output = Some(Rate::parse(value)?),
                "tier" => value.clone_into(&mut period.service_tier),
                "since" => period.when = When::Since(value.parse().ok()?),
                "daily" => {
                    let (from, to) = value.split_once("..")?;
                    period.when = When::Daily(from.parse().ok()?, to.parse().ok()?);
                }
                _ => return None,
            }
        }
        Some(period)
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
