//! How large the largest difference gets by chance, found by dealing the same runs out again.
//!
//! Taking the largest over all features corrects for testing many, however they are correlated,
//! and the agent's own runs set the scale.

use super::change::effect;
use super::table::Table;

/// Dealing stops once chance has matched the real difference this often (Besag and Clifford's rule).
const ENOUGH_MATCHES: usize = 20;
/// How many deals may match at the level asked for, which sets the number of deals.
const RESOLUTION: f64 = 20.0;
const MAX_DEALS: usize = 20_000;
const SEED: u64 = 1;
/// Sums of the same scores in another order differ by rounding.
const ROUNDING: f64 = 1e-9;

/// For the measures beyond the first change, which need only be unlikely to be chance.
pub(super) const LINGERING: f64 = 0.05;

pub(super) struct Null {
    /// For each column: the variance with replacement, and the largest score.
    spreads: Vec<(f64, f64)>,
    /// The largest difference of each deal, among the columns that are in doubt.
    maxima: Vec<f64>,
    /// A difference of this size is beyond doubt, and needs no deals.
    sure: f64,
}

fn deals_for(level: f64) -> usize {
    ((RESOLUTION / level) as usize).min(MAX_DEALS)
}

impl Null {
    /// The columns that are beyond doubt are left out of the deals, as in Westfall and Young's
    /// step-down, so that one strong change does not hide the others.
    pub fn new(table: &Table<'_>, level: f64) -> Self {
        let variance = (table.runs - 1) as f64 / (table.runs - table.smaller) as f64;
        let largest = |scores: &[f64]| scores.iter().fold(0.0, |most, it| it.abs().max(most));
        let spreads = table.columns.iter().map(|column| (variance, largest(&column.scores)));
        let mut null = Self { spreads: spreads.collect(), maxima: Vec::new(), sure: f64::MAX };
        let (sure, doubtful): (Vec<_>, Vec<_>) = (table.columns.iter())
            .partition(|column| null.bound(column.z) * (deals_for(level) as f64) < 1.0);
        null.sure = sure.iter().map(|column| column.z.abs()).fold(f64::MAX, f64::min);
        let has_drifted = sure.iter().any(|column| effect(column) >= 1.0);
        let deals = deals_for(if has_drifted { LINGERING } else { level });
        let observed = doubtful.iter().map(|column| column.z.abs()).fold(0.0, f64::max);

        let (mut random, mut rows) =
            (fastrand::Rng::with_seed(SEED), Vec::from_iter(0..table.runs));
        let mut matches = 0;
        while null.maxima.len() < deals && matches < ENOUGH_MATCHES {
            for at in 0..table.smaller {
                rows.swap(at, random.usize(at..table.runs));
            }
            let hand = &rows[..table.smaller];
            let sum = |scores: &[f64]| hand.iter().map(|&row| scores[row]).sum::<f64>().abs();
            let most = doubtful.iter().map(|column| sum(&column.scores)).fold(0.0, f64::max);
            matches += usize::from(most >= observed - ROUNDING);
            null.maxima.push(most);
        }
        null
    }

    /// The chance that some feature of an unchanged agent differs by `z`, or an upper bound of it.
    pub fn p_value(&self, z: f64) -> f64 {
        if z.abs() >= self.sure {
            return self.bound(z);
        }
        let matches = self.maxima.iter().filter(|most| **most >= z.abs() - ROUNDING).count();
        (matches + 1) as f64 / (self.maxima.len() + 1) as f64
    }

    /// Bernstein's inequality, which holds for draws without replacement too. It is loose.
    fn bound(&self, z: f64) -> f64 {
        let tail = |(variance, largest): &(f64, f64)| {
            2.0 * (-z * z / (2.0 * (variance + largest * z.abs() / 3.0))).exp()
        };
        self.spreads.iter().map(tail).sum::<f64>().min(1.0)
    }
}
