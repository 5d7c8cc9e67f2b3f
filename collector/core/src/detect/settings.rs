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
    pub fn tool(&self, name: &str) -> Option<&ToolSettings> {
        self.tools.get(name)
    }
}
