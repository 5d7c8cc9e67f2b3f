//! Whether an agent behaves as it did, with the run as the unit.
//!
//! Each run becomes a [`Profile`]. [`compare`] tests two samples of them, and [`watch`] decides
//! which samples to compare without being asked.

mod change;
mod permutation;
mod profile;
mod selection;
mod shape;
mod sign;
mod table;
#[cfg(test)]
mod tests;
pub mod watch;

pub use change::{Change, Unit};
pub use profile::{Measure, Profile, RunFacts, StepFacts};
pub use selection::{By, Pick, Selection};
pub use shape::shape;
pub use sign::Sign;

use self::permutation::LINGERING;
use self::table::Table;

/// The fewest runs on each side for a verdict.
pub const MIN_RUNS: usize = 20;
/// The chance of a false alarm that a comparison made on request accepts.
pub const ASKED: f64 = 0.01;
const MAX_CHANGES: usize = 20;
const NAMED_IN_SUMMARY: usize = 3;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DriftResult {
    /// The chance that an unchanged agent shows so large a difference in any measure. `None` if
    /// there are too few runs.
    pub p_value: Option<f64>,
    /// What moved beyond chance and enough to matter, the most telling first.
    pub changes: Vec<Change>,
    /// The headline measures that are not among the changes.
    pub steady: Vec<Change>,
    /// Something moved at least half as much as matters, and probably not by chance.
    pub lingers: bool,
}

/// `level` is the chance of a false alarm to accept. The same samples give the same verdict.
pub fn compare(baseline: &[&Profile], candidate: &[&Profile], level: f64) -> DriftResult {
    if baseline.len().min(candidate.len()) < MIN_RUNS {
        return DriftResult::default();
    }
    let table = Table::new(baseline, candidate);
    let null = permutation::Null::new(&table, level);
    let mut columns: Vec<_> = table.columns.iter().collect();
    columns.sort_by(|a, b| b.z.abs().total_cmp(&a.z.abs()));
    let p_value = columns.first().map_or(1.0, |strongest| null.p_value(strongest.z));
    let mut verdict = DriftResult { p_value: Some(p_value), ..DriftResult::default() };
    let mut moved = Vec::new();
    for column in columns {
        let (p_value, effect) = (null.p_value(column.z), change::effect(column));
        verdict.lingers |= p_value <= LINGERING && effect >= 0.5;
        // Once one change has shown the drift, the others need only be unlikely to be chance.
        let needed = if moved.is_empty() { level } else { LINGERING };
        if p_value <= needed && effect >= 1.0 {
            moved.push((column, p_value));
        } else if column.feature.measure.is_headline() {
            verdict.steady.push(Change::new(column, p_value));
        }
    }
    verdict.changes = change::describe(&moved);
    verdict.changes.truncate(MAX_CHANGES);
    verdict.steady.sort_by_key(|change| change.measure);
    verdict
}

impl DriftResult {
    pub fn drifted(&self) -> bool {
        !self.changes.is_empty()
    }

    /// The first few changes, as one sentence.
    pub fn what_moved(&self) -> String {
        let named = self.changes.iter().take(NAMED_IN_SUMMARY);
        let named: Vec<&str> = named.map(|change| change.summary.as_str()).collect();
        match self.changes.len() - named.len() {
            0 => format!("{}.", named.join("; ")),
            more => format!("{}; and {more} more.", named.join("; ")),
        }
    }
}
