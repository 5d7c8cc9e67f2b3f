//! How large the largest difference gets by chance, found by dealing the same runs out again.
//!
//! Taking the largest over all features corrects for testing many, however they are correlated,
//! and the agent's own runs set the scale.

use super::table::Table;

/// Dealing stops once chance has matched the real difference this often (Besag and Clifford's rule).
const ENOUGH_MATCHES: usize = 20;
/// How many deals may match at the level asked for, which sets the number of deals.
const RESOLUTION: f64 = 20.0;
const MAX_DEALS: usize = 20_000;
const SEED: u64 = 1;
/// Sums of the same scores in another order differ by rounding.
const ROUNDING: f64 = 1e-9;

pub(super) enum Null {
    /// The largest difference of each deal.
    Dealt(Vec<f64>),
    /// The difference is beyond doubt by Bernstein's inequality, which holds for draws without
    /// replacement too. For each column: the variance with replacement, and the largest score.
    Bounded(Vec<(f64, f64)>),
}

impl Null {
    pub fn new(table: &Table<'_>, level: f64) -> Self {
        let observed = table.columns.iter().map(|column| column.z.abs()).fold(0.0, f64::max);
        let deals = ((RESOLUTION / level) as usize).min(MAX_DEALS);
        let variance = (table.runs - 1) as f64 / (table.runs - table.smaller) as f64;
        let largest = |scores: &[f64]| scores.iter().fold(0.0, |most, it| it.abs().max(most));
        let spreads = table.columns.iter().map(|column| (variance, largest(&column.scores)));
        let bounded = Self::Bounded(spreads.collect());
        if bounded.p_value(observed) * (deals as f64) < 1.0 {
            return bounded;
        }

        let (mut random, mut rows) =
            (fastrand::Rng::with_seed(SEED), Vec::from_iter(0..table.runs));
        let (mut maxima, mut matches) = (Vec::new(), 0);
        while maxima.len() < deals && matches < ENOUGH_MATCHES {
            for at in 0..table.smaller {
                rows.swap(at, random.usize(at..table.runs));
            }
            let hand = &rows[..table.smaller];
            let sum = |scores: &[f64]| hand.iter().map(|&row| scores[row]).sum::<f64>().abs();
            let most = table.columns.iter().map(|column| sum(&column.scores)).fold(0.0, f64::max);
            matches += usize::from(most >= observed - ROUNDING);
            maxima.push(most);
        }
        Self::Dealt(maxima)
    }

    /// The chance that some feature of an unchanged agent differs by `z`, or an upper bound of it.
    pub fn p_value(&self, z: f64) -> f64 {
        let z = z.abs();
        match self {
            Self::Dealt(maxima) => {
                let matches = maxima.iter().filter(|most| **most >= z - ROUNDING).count();
                (matches + 1) as f64 / (maxima.len() + 1) as f64
            }
            Self::Bounded(spreads) => {
                let tail = |(variance, largest): &(f64, f64)| {
                    2.0 * (-z * z / (2.0 * (variance + largest * z / 3.0))).exp()
                };
                spreads.iter().map(tail).sum::<f64>().min(1.0)
            }
        }
    }
}
