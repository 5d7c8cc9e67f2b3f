//! Rules on a measure over a window.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use anyhow::ensure;
use serde::Deserialize;
use spanwarden_core::model::Time;
use spanwarden_store::Store;
use spanwarden_store::listing::Sort;
use spanwarden_store::matcher::Matchers;
use spanwarden_store::runs::RunFilter;

use super::{Case, MAX_CASES, Reading, show_time};
use crate::alert::measure::Comparison;
use crate::alert::model::Labels;
use crate::alert::series::{self, Points, Sample, SeriesQuery};

/// How long a group that has gone quiet is still expected, beyond the window.
const REMEMBERED: Duration = Duration::from_hours(24);
const MAX_SAMPLES: usize = 200_000;

/// What becomes of a group with no runs, too few, or nothing to measure.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoData {
    #[default]
    Ok,
    Keep,
    Alert,
}

pub struct Threshold {
    pub comparison: Comparison,
    pub window: Duration,
    /// Ends with `source`.
    pub by: Vec<String>,
    pub min_runs: u64,
    pub no_data: NoData,
}

impl Threshold {
    /// A reading for each of the points.
    pub async fn read(
        &self,
        store: &Store,
        matchers: &Matchers,
        points: Points,
    ) -> anyhow::Result<impl Iterator<Item = Reading> + Send> {
        let mut matchers = matchers.clone();
        if !matchers.admit_imports() {
            matchers.0.extend("source!=import".parse());
        }
        let ask = async |window, points| {
            let (by, measures) = (&self.by, &[&self.comparison.measure]);
            let limit = MAX_SAMPLES + 1;
            let question = SeriesQuery { measures, by, matchers: &matchers, window, points, limit };
            let samples = series::ask(store, &question).await?;
            ensure!(
                samples.len() <= MAX_SAMPLES,
                "too many groups; narrow `by` or `match`, or backtest less time"
            );
            Ok(samples.into_iter().peekable())
        };
        let mut samples = ask(self.window, points).await?;

        let memory = REMEMBERED + self.window;
        let (past_step, last) = (memory / 24, points.time(points.count - 1));
        let past_points = Points::between(points.first.minus(memory), last, past_step);
        let mut past = match self.minds_silence() {
            true => ask(past_step, past_points).await?,
            false => Vec::new().into_iter().peekable(),
        };
        // With no label to group by, the one group is expected even if it was never seen.
        let is_lone =
            self.by.len() == 1 && self.minds_silence() && matchers.allow("source", "live");
        let lone = is_lone.then(|| vec!["live".to_owned()]);
        let mut heard: BTreeMap<Vec<String>, Time> = BTreeMap::new();

        Ok(points.times().enumerate().map(move |(point, now)| {
            while let Some(sample) = past.next_if(|it| past_points.time(it.point) <= now) {
                let known = heard.entry(sample.labels).or_default();
                *known = past_points.time(sample.point).max(*known);
            }
            heard.extend(lone.clone().map(|group| (group, now)));
            heard.retain(|_, time| now.since(*time) < memory);
            let mut groups: BTreeMap<Vec<String>, Option<Sample>> =
                heard.keys().map(|group| (group.clone(), None)).collect();
            while let Some(sample) = samples.next_if(|sample| sample.point == point) {
                if self.minds_silence() {
                    heard.insert(sample.labels.clone(), now);
                }
                groups.insert(sample.labels.clone(), Some(sample));
            }
            self.judge(groups, &matchers, now)
        }))
    }

    /// Whether a group without runs matters.
    fn minds_silence(&self) -> bool {
        let zero_counts = self.comparison.measure.is_total && self.min_runs == 0;
        self.no_data != NoData::Ok || (zero_counts && self.comparison.holds(0.0))
    }

    fn judge(
        &self,
        groups: BTreeMap<Vec<String>, Option<Sample>>,
        matchers: &Matchers,
        now: Time,
    ) -> Reading {
        let (measure, window) = (&self.comparison.measure, show_time(self.window));
        let mut reading = Reading::default();
        for (group, sample) in groups {
            let runs = sample.as_ref().map_or(0, |sample| sample.run_count);
            let value = match sample {
                Some(sample) => sample.measured.first().copied().flatten(),
                None => measure.is_total.then_some(0.0),
            };
            let value = value.filter(|_| runs >= self.min_runs);
            let labels = || self.by.iter().cloned().zip(group.iter().cloned()).collect::<Labels>();
            let counted = || format!("{runs} run{}", if runs == 1 { "" } else { "s" });
            let what = match (value, self.no_data) {
                (Some(value), _) if self.comparison.holds(value) => format!(
                    "{} is {} over the last {window} ({}), which is {}.",
                    measure.name,
                    measure.unit.show(value),
                    counted(),
                    self.comparison.bound()
                ),
                (_, NoData::Alert) if value.is_none() || runs == 0 => {
                    format!("no data for {}: {} in the last {window}.", measure.name, counted())
                }
                (None, NoData::Keep) => {
                    reading.undecided.push(labels());
                    continue;
                }
                _ => continue,
            };
            if reading.cases.len() < MAX_CASES {
                let labels = labels();
                let summary = format!("{}: {what}", self.subject(&labels));
                let path = self.path(&labels, matchers, value.is_some(), now);
                reading.cases.push(Case { labels, summary, value, path, ..Case::default() });
            }
        }
        reading
    }

    /// Such as `support, version 1.4`.
    fn subject(&self, labels: &Labels) -> String {
        let named = self.by.iter().filter(|name| *name != "source").map(|name| {
            match (name.as_str(), labels.get(name).map_or("", String::as_str)) {
                (name, "") => format!("no {name}"),
                ("agent", value) => value.to_owned(),
                (name, value) => format!("{name} {value}"),
            }
        });
        let subject = named.collect::<Vec<_>>().join(", ");
        if subject.is_empty() { "All runs".into() } else { subject }
    }

    /// Without a figure there is no window to keep to, and the group's latest runs say most.
    fn path(&self, group: &Labels, matchers: &Matchers, measured: bool, now: Time) -> String {
        let (mut runs, mut sort) = (RunFilter::default(), Sort::Newest);
        if measured {
            (runs, sort) = self.comparison.culprits();
            runs.ended_after = Some(now.minus(self.window).to_string());
            runs.ended_by = Some(now.to_string());
        }
        let runs = group.iter().fold(runs, |runs, (label, value)| runs.with_label(label, value));
        let not_implied = matchers.0.iter().filter(|it| !group.contains_key(&it.label));
        not_implied.fold(runs, RunFilter::with_matcher).link(sort)
    }
}

impl fmt::Display for Threshold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} over {}", self.comparison, show_time(self.window))?;
        if let [by @ .., _source] = &self.by[..]
            && !by.is_empty()
        {
            write!(f, " by {}", by.join(", "))?;
        }
        if self.min_runs > 1 {
            write!(f, ", given {} runs", self.min_runs)?;
        }
        Ok(())
    }
}
