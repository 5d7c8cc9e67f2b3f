//! The comparisons that nobody asked for.
//!
//! The answer depends only on the runs and the time, so it is the same after a restart, on another
//! collector, and in a backtest. Samples end on whole hours or at fixed counts of runs: between
//! those there is nothing new to test, and [`Trial`]s repeat, so their verdicts can be kept.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use serde::Deserialize;

use super::{By, DriftResult, Pick, Selection};
use crate::model::Time;

const HOUR_NANOS: u64 = 3_600_000_000_000;
const DAY: u64 = 24;
const BASELINE_HOURS: u64 = 7 * DAY;
/// How far back [`find`] needs tallies. A value is new if it is absent from the first half.
pub const HISTORY: Duration = Duration::from_hours(2 * BASELINE_HOURS);
/// A window is tested 720 times a month.
const WINDOW_LEVEL: f64 = 0.0002;
/// A release is tested once at each of these multiples of the fewest runs.
const LOOKS: [usize; 4] = [1, 2, 4, 8];
const RELEASE_LEVEL: f64 = 0.001;
const MAX_RELEASES: usize = 4;
const SAMPLE: usize = 250;

/// An agent's finished runs that started in one hour and have the same labels.
#[derive(Clone, Debug, Deserialize)]
pub struct Tally {
    /// In the order of [`By::LABELS`].
    pub labels: [String; 3],
    /// Since 1970.
    pub hour: u64,
    pub runs: usize,
    pub first_start: Time,
}

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub window_hours: u64,
    pub min_runs: usize,
}

/// A comparison to make. Equal trials have equal verdicts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Trial {
    pub baseline: Selection,
    pub candidate: Selection,
    /// The runs that the two cover, so that late arrivals make it another trial.
    covered: usize,
    by: By,
}

impl Trial {
    /// For [`compare`](super::compare).
    pub fn level(&self) -> f64 {
        if self.by == By::Time { WINDOW_LEVEL } else { RELEASE_LEVEL }
    }
}

#[derive(Clone, Debug)]
pub struct Found {
    pub by: By,
    pub trial: Trial,
    pub verdict: DriftResult,
}

/// The drifts of one agent that last at `now`. `tallies` are in order of their hour.
pub fn find<E>(
    tallies: &[Tally],
    now: Time,
    plan: Plan,
    judge: &mut impl FnMut(&Trial) -> Result<DriftResult, E>,
) -> Result<Vec<Found>, E> {
    let history = History { tallies, hour: now.0 / HOUR_NANOS, plan };
    let (mut found, mut explained) = (Vec::new(), Vec::new());
    let mut labels = Labels::default();
    for (label, by) in By::LABELS.into_iter().enumerate() {
        labels[label] = history.value_being_replaced(label).map(Into::into);
        for (value, start) in history.new_values(label) {
            // A release that changes the prompt or the model too is still one release.
            if explained.contains(&start) {
                continue;
            }
            for (hour, trial) in history.looks(label, value, start) {
                let verdict = judge(&trial)?;
                if !verdict.drifted() {
                    continue;
                }
                explained.push(start);
                // Or the window would report the same change again.
                labels[label] = history.usual_value(label, Time(u64::MAX)).map(Into::into);
                if history.hour <= hour + DAY && history.is_in_use(label, value) {
                    found.push(Found { by, trial, verdict });
                }
                break;
            }
        }
    }
    // A drift begins at a strict verdict and lasts while milder ones follow, so it does not flap.
    for end in (history.hour.saturating_sub(2 * DAY)..=history.hour).rev() {
        let Some(trial) = history.window(&labels, end) else { break };
        let verdict = judge(&trial)?;
        if verdict.drifted() {
            found.push(Found { by: By::Time, trial, verdict });
            break;
        } else if !verdict.lingers {
            break;
        }
    }
    Ok(found)
}

type Labels = [Option<String>; 3];

fn only(label: usize, value: &str) -> Labels {
    std::array::from_fn(|at| (at == label).then(|| value.to_owned()))
}

fn time(hour: u64) -> Time {
    Time(hour.saturating_mul(HOUR_NANOS))
}

struct History<'a> {
    tallies: &'a [Tally],
    /// The hour under way.
    hour: u64,
    plan: Plan,
}

impl<'a> History<'a> {
    fn within(
        &self,
        hours: Range<u64>,
        labels: &Labels,
    ) -> impl DoubleEndedIterator<Item = &Tally> {
        let [from, to] =
            [hours.start, hours.end].map(|hour| self.tallies.partition_point(|it| it.hour < hour));
        self.tallies[from..to].iter().filter(move |tally| {
            let mut pairs = labels.iter().zip(&tally.labels);
            pairs.all(|(wanted, value)| wanted.as_ref().is_none_or(|wanted| wanted == value))
        })
    }

    fn runs(&self, hours: Range<u64>, labels: &Labels) -> usize {
        self.within(hours, labels).map(|tally| tally.runs).sum()
    }

    /// Each with its first run's start, the newest first.
    fn new_values(&self, label: usize) -> Vec<(&'a str, Time)> {
        let mut values = BTreeMap::new();
        for same in self.tallies.chunk_by(|a, b| a.labels[label] == b.labels[label]) {
            let first = &same[0];
            let of_hour = same.iter().take_while(|tally| tally.hour == first.hour);
            let start = of_hour.map(|it| it.first_start).fold(first.first_start, Time::min);
            let (earliest, runs) = values.entry(first.labels[label].as_str()).or_insert((start, 0));
            *earliest = start.min(*earliest);
            *runs += same.iter().map(|tally| tally.runs).sum::<usize>();
        }
        let since = time(self.hour.saturating_sub(BASELINE_HOURS));
        values.retain(|value, (start, runs)| {
            !value.is_empty() && *start >= since && *runs >= self.plan.min_runs
        });
        let mut values: Vec<_> =
            values.into_iter().map(|(value, (start, _))| (value, start)).collect();
        values.sort_by_key(|(_, start)| std::cmp::Reverse(*start));
        values.truncate(MAX_RELEASES);
        values
    }

    /// The value that first has enough runs, going back from `before`.
    fn usual_value(&self, label: usize, before: Time) -> Option<&'a str> {
        let mut counts = BTreeMap::new();
        let mut earlier = self.tallies.iter().rev().filter(|tally| tally.first_start < before);
        let reached = earlier.find(|tally| {
            let runs = counts.entry(&tally.labels[label]).or_insert(0);
            *runs += tally.runs;
            *runs >= self.plan.min_runs && !tally.labels[label].is_empty()
        });
        Some(&reached?.labels[label])
    }

    /// The usual value, while others have had a few runs in the last day but too few for a look.
    /// The window keeps to it, or it would report a release just before the release's own look.
    fn value_being_replaced(&self, label: usize) -> Option<&'a str> {
        let usual = self.usual_value(label, Time(u64::MAX))?;
        let all = Labels::default();
        let recent = self.within(self.hour.saturating_sub(DAY)..u64::MAX, &all);
        let others = recent.filter(|it| !it.labels[label].is_empty() && it.labels[label] != usual);
        (1..self.plan.min_runs).contains(&others.map(|it| it.runs).sum()).then_some(usual)
    }

    /// False once others have had a whole window, and enough runs, without it: it was withdrawn.
    fn is_in_use(&self, label: usize, value: &str) -> bool {
        let last = self.tallies.iter().rfind(|tally| tally.labels[label] == value);
        last.is_some_and(|last| {
            self.hour <= last.hour + self.plan.window_hours
                || self.runs(last.hour + 1..u64::MAX, &Labels::default()) < self.plan.min_runs
        })
    }

    /// The first runs of a new value against the last before it, with the hour that completed them.
    fn looks(&self, label: usize, value: &str, start: Time) -> Vec<(u64, Trial)> {
        let Some(previous) = self.usual_value(label, start) else { return Vec::new() };
        let first_hour = start.0 / HOUR_NANOS;
        let since = first_hour.saturating_sub(BASELINE_HOURS);
        let (old, new) = (only(label, previous), only(label, value));
        let look = |multiple: usize| {
            let (limit, mut runs) = (multiple * self.plan.min_runs, 0);
            let last = self.within(first_hour..u64::MAX, &new).find(|tally| {
                runs += tally.runs;
                runs >= limit
            })?;
            let side = |labels: &Labels, period, pick, limit| Selection {
                labels: labels.clone(),
                daily: None,
                period,
                pick,
                limit,
            };
            let baseline_limit = SAMPLE.max(self.plan.min_runs);
            let trial = Trial {
                baseline: side(&old, time(since)..start, Pick::Latest, baseline_limit),
                candidate: side(&new, start..time(last.hour + 1), Pick::Earliest, limit),
                covered: self.runs(since..first_hour + 1, &old) + runs,
                by: By::LABELS[label],
            };
            Some((last.hour, trial))
        };
        LOOKS.into_iter().map_while(look).collect()
    }

    /// The window that ends at the hour `end`, against the week before it.
    fn window(&self, labels: &Labels, end: u64) -> Option<Trial> {
        let Plan { window_hours, min_runs } = self.plan;
        // A quiet agent's window reaches back until it has enough runs.
        let (reach, mut runs) = (end.saturating_sub(BASELINE_HOURS / 2)..end, 0);
        let enough = self.within(reach, labels).rev().find(|tally| {
            runs += tally.runs;
            runs >= min_runs
        })?;
        let start = enough.hour.min(end.saturating_sub(window_hours));
        let (since, length) = (start.checked_sub(BASELINE_HOURS)?, end - start);
        // Nights are compared with nights, where there have been enough of them.
        let same_hours =
            self.within(since..start, labels).filter(|it| (it.hour - since) % DAY < length);
        let is_daily = length < DAY && same_hours.map(|it| it.runs).sum::<usize>() >= min_runs;
        let side = |hours: Range<u64>, daily| Selection {
            labels: labels.clone(),
            period: time(hours.start)..time(hours.end),
            pick: Pick::Spread,
            limit: SAMPLE.max(min_runs),
            daily,
        };
        let before = self.runs(since..start, labels);
        (before >= min_runs).then(|| Trial {
            baseline: side(since..start, is_daily.then(|| Duration::from_hours(length))),
            candidate: side(start..end, None),
            covered: before + self.runs(start..end, labels),
            by: By::Time,
        })
    }
}
