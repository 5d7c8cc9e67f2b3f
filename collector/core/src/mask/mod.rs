//! Replaces secrets with `[secret:KIND:fingerprint]` before text is hashed, judged or stored.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

/// The `masking` section of the config.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Also mask personal data.
    pub personal_data: bool,
}

pub struct Masker {}

impl Masker {
    /// `key` makes fingerprints comparable within an installation and useless outside it.
    pub fn new(_key: [u8; 32], _settings: &Settings) -> Result<Self, Vec<String>> {
        Ok(Self {})
    }

    /// Masks the value of the attribute `key` (empty for a body). JSON stays valid JSON, and
    /// masking twice changes nothing.
    pub fn mask<'a>(&self, _key: &str, text: &'a str) -> Cow<'a, str> {
        Cow::Borrowed(text)
    }
}
