//! What tokens cost.

mod table;
mod tariff;

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

pub use tariff::{DearTokens, Tariff};

/// Model names come from telemetry, so the cache starts over at this many.
const MAX_CACHED: usize = 4096;

/// One entry of the config's `prices`, in US dollars a million tokens.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cached_input: Option<f64>,
    pub cache_write: Option<f64>,
}

/// A model's name without a path before it or a date after it.
pub fn bare_name(model: &str) -> &str {
    table::undated(model.rsplit('/').next().unwrap_or(model))
}

pub struct Prices {
    /// By lower-case name, the longest first so that the closest pattern wins.
    overrides: Vec<(String, Arc<Tariff>)>,
    cache: RwLock<HashMap<String, Option<Arc<Tariff>>>>,
}

impl Prices {
    /// The built-in table under the user's own prices, which are keyed by model.
    pub fn new(overrides: &BTreeMap<String, Price>) -> Result<Self, Vec<String>> {
        let mut errors = Vec::new();
        let mut own: Vec<(String, Arc<Tariff>)> = Vec::new();
        for (model, price) in overrides {
            let rates = [
                ("input", Some(price.input)),
                ("output", Some(price.output)),
                ("cached_input", price.cached_input),
                ("cache_write", price.cache_write),
            ];
            for (key, rate) in rates {
                if let Some(rate) = rate.filter(|rate| !(rate.is_finite() && *rate >= 0.0)) {
                    errors.push(format!(
                        "prices.{model}.{key} is {rate}; give US dollars a million tokens, 0 or more"
                    ));
                }
            }
            let name = model.trim().to_lowercase();
            if name.is_empty() || name.strip_suffix('*').unwrap_or(&name).contains('*') {
                errors
                    .push(format!("prices: {model:?} is not a model's name, or its start and `*`"));
            } else if own.iter().any(|(known, _)| *known == name) {
                errors
                    .push(format!("prices: {model:?} is given twice; letter case does not count"));
            }
            own.push((name, Arc::new(Tariff::flat(price))));
        }
        own.sort_by_key(|(name, _)| (name.ends_with('*'), std::cmp::Reverse(name.len())));
        if errors.is_empty() {
            Ok(Self { overrides: own, cache: RwLock::default() })
        } else {
            Err(errors)
        }
    }

    /// The prices of a model that goes by `names`, best first. `provider` may be empty.
    pub fn tariff(&self, provider: &str, names: &[&str]) -> Option<Arc<Tariff>> {
        let key = [&[provider], names].concat().join("\n");
        if let Some(known) = self.cache.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return known.clone();
        }
        let provider = provider.trim().to_lowercase();
        let names: Vec<_> = names.iter().map(|name| name.trim().to_lowercase()).collect();
        // Bedrock answers under the maker's name for a model, and bills by the id that was asked for.
        let on_bedrock = || names.iter().find_map(|name| table::find_on_bedrock(name));
        let elsewhere = || names.iter().find_map(|name| table::find(&provider, name));
        let listed = || on_bedrock().or_else(elsewhere).map(Arc::new);
        let tariff = self.overridden(&provider, &names).or_else(listed);
        let mut cache = self.cache.write().unwrap_or_else(PoisonError::into_inner);
        if cache.len() >= MAX_CACHED {
            cache.clear();
        }
        cache.insert(key, tariff.clone());
        tariff
    }

    fn overridden(&self, provider: &str, names: &[String]) -> Option<Arc<Tariff>> {
        let mut spellings = Vec::new();
        for name in names {
            let bare = name.rsplit('/').next().unwrap_or(name);
            for name in [format!("{provider}/{name}").as_str(), name, bare] {
                spellings.extend([name.to_owned(), table::undated(name).to_owned()]);
            }
        }
        let fits = |key: &str, name: &str| {
            key.strip_suffix('*').map_or(key == name, |start| name.starts_with(start))
        };
        let mut own = self.overrides.iter();
        own.find(|(key, _)| spellings.iter().any(|name| fits(key, name))).map(|(_, it)| it.clone())
    }
}

#[cfg(test)]
mod tests;
