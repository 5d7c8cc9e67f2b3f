//! What tokens cost.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// One entry of the config's `prices`, in US dollars a million tokens.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cached_input: Option<f64>,
    pub cache_write: Option<f64>,
}

pub struct Prices {}

impl Prices {
    /// The built-in table under the user's own prices, which are keyed by model.
    pub fn new(_overrides: &BTreeMap<String, Price>) -> Result<Self, Vec<String>> {
        Ok(Self {})
    }
}
