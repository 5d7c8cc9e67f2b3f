//! The `detection` section of the config.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::ToolKind;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// What is known of tools, by name.
    pub tools: BTreeMap<String, ToolSettings>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolSettings {
    pub kind: Option<ToolKind>,
    /// Whether calling it twice is as safe as calling it once.
    pub idempotent: Option<bool>,
}

impl Settings {
    /// The entry with this name, else the longest pattern that matches it.
    pub fn tool(&self, name: &str) -> Option<&ToolSettings> {
        let matching = self.tools.iter().filter(|(key, _)| super::tuning::glob::matches(key, name));
        let longest = || matching.max_by_key(|(key, _)| key.len()).map(|(_, tool)| tool);
        self.tools.get(name).or_else(longest)
    }
}
