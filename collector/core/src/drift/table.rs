//! Two samples side by side: a column for each feature, scored by rank so that no one run decides.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::change::Unit;
use super::profile::{Feature, Measure, Profile};

/// Fewer runs than this cannot show a change, and would only add to the tests to correct for.
const MIN_SEEN: usize = 5;
const MAX_COLUMNS: usize = 400;

pub(super) struct Column<'a> {
    pub feature: &'a Feature,
    pub baseline: f64,
    pub candidate: f64,
    /// One a run, scaled so that under no change their sum over either sample has mean 0 and
    /// variance 1. A run with no value scores 0.
    pub scores: Vec<f64>,
    /// That sum over the candidate.
    pub z: f64,
}

pub(super) struct Table<'a> {
    pub columns: Vec<Column<'a>>,
    pub runs: usize,
    /// The size of the smaller sample.
    pub smaller: usize,
}

impl<'a> Table<'a> {
    pub fn new(baseline: &[&'a Profile], candidate: &[&'a Profile]) -> Self {
        let runs = [baseline, candidate].concat();
        let mut seen: HashMap<&Feature, Vec<(usize, f64)>> = HashMap::default();
        for (row, run) in runs.iter().enumerate() {
            for (feature, value) in &run.values {
                seen.entry(feature).or_default().push((row, *value));
            }
        }
        let mut seen: Vec<_> =
            seen.into_iter().filter(|(_, rows)| rows.len() >= MIN_SEEN).collect();
        seen.sort_by_key(|(feature, rows)| (Reverse(rows.len()), *feature));
        let columns = seen.into_iter().take(MAX_COLUMNS).filter_map(|(feature, rows)| {
            let mut values: Vec<_> = runs.iter().map(|run| when_left_out(feature, run)).collect();
            for (row, value) in rows {
                values[row] = Some(value);
            }
            Column::new(feature, &values, baseline.len())
        });
        Self {
            columns: columns.collect(),
            runs: runs.len(),
            smaller: baseline.len().min(candidate.len()),
        }
    }
}

pub(super) fn when_left_out(feature: &Feature, run: &Profile) -> Option<f64> {
    use Measure::{ArgumentShape, Findings, ReplyShape, ToolCalls, ToolErrors, ToolOrder};
    match feature.measure {
        Findings | ToolCalls | ToolErrors | ToolOrder => Some(0.0),
        ArgumentShape | ReplyShape => run.shaped.contains(&feature.subject).then_some(0.0),
        _ => None,
    }
}

impl<'a> Column<'a> {
    /// The baseline is `values[..split]`. `None` if a side has no value.
    fn new(feature: &'a Feature, values: &[Option<f64>], split: usize) -> Option<Self> {
        let known = values.iter().enumerate().filter_map(|(row, value)| Some((row, (*value)?)));
        let mut known: Vec<(usize, f64)> = known.collect();
        known.sort_by(|a, b| a.1.total_cmp(&b.1));
        let (mut scores, mut squares) = (vec![0.0; values.len()], 0.0);
        let (mut below, mut sides) = (0, [Vec::new(), Vec::new()]);
        for ties in known.chunk_by(|a, b| a.1 == b.1) {
            let centred_rank = (2 * below + ties.len()) as f64 - known.len() as f64;
            for &(row, value) in ties {
                scores[row] = centred_rank;
                sides[usize::from(row >= split)].push(value);
            }
            squares += centred_rank.powi(2) * ties.len() as f64;
            below += ties.len();
        }
        let (all, one) = (values.len() as f64, split as f64);
        let deviation = (squares * one * (all - one) / (all * (all - 1.0))).sqrt();
        if deviation > 0.0 {
            scores.iter_mut().for_each(|score| *score /= deviation);
        }
        let typical = |sorted: &[f64]| match Unit::of(feature.measure) {
            _ if sorted.is_empty() => None,
            Unit::Share | Unit::PerRun | Unit::Score => {
                Some(sorted.iter().sum::<f64>() / sorted.len() as f64)
            }
            _ => Some(sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])),
        };
        Some(Self {
            feature,
            baseline: typical(&sides[0])?,
            candidate: typical(&sides[1])?,
            z: scores[split..].iter().sum(),
            scores,
        })
    }
}
