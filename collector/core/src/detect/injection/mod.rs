//! Orders hidden in a tool's result, and calls that obey them.

use super::rule::Rule;
use crate::model::Run;

pub fn rules() -> impl Iterator<Item = &'static Rule> {
    std::iter::empty()
}

pub fn detect(_run: &mut Run) {}
