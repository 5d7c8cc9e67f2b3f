//! Drift over stored runs: comparisons on request, and those that [`watch`] makes unasked.

mod asked;
mod sample;
mod watch;

pub use asked::{Comparison, DriftQuery, Side, answer, parse_period};
pub use sample::runs_showing;
pub use watch::{Drifted, Watch, watch};
