//! Tokens, passwords and addresses that hold them.

use std::sync::LazyLock;

use regex::Regex;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

/// A variable as Compose and shells write it. Left as text, it would be a token anyone can guess.
static FOREIGN_REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{[A-Za-z_]\w*(:-[^}]*)?\}").expect("the pattern is valid"));

/// A value that is never printed.
#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("[hidden]")
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = String::deserialize(input)?;
        if FOREIGN_REFERENCE.is_match(&text) {
            return Err(D::Error::custom("a variable needs `env:`, as in ${env:NAME},"));
        }
        Ok(Self(text))
    }
}
