//! A project: one team's telemetry, with a database and a part of the data folder of its own.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const DEFAULT: &str = "default";
const MAX_NAME_BYTES: usize = 40;

/// Its name, which is safe in a path, a URL and SQL.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String")]
pub struct Project(String);

impl Project {
    pub fn is_default(&self) -> bool {
        self.0 == DEFAULT
    }

    /// `base` for the default project, and `base_NAME` for another.
    pub fn identifier(&self, base: &str) -> String {
        if self.is_default() {
            return base.to_owned();
        }
        format!("{base}_{}", self.0.replace('-', "_"))
    }

    /// Its console and API, given the collector's.
    pub fn url(&self, base: &str) -> String {
        let base = base.trim_end_matches('/');
        if self.is_default() { base.to_owned() } else { format!("{base}/p/{self}") }
    }

    pub fn folder(&self, data_dir: &Path) -> PathBuf {
        if self.is_default() { data_dir.into() } else { data_dir.join("projects").join(&self.0) }
    }
}

impl Default for Project {
    fn default() -> Self {
        Self(DEFAULT.into())
    }
}

impl fmt::Display for Project {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl FromStr for Project {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let is_allowed = |it: u8| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_');
        let first_word = name.split(['-', '_']).next().unwrap_or_default();
        if first_word.is_empty() || name.len() > MAX_NAME_BYTES || !name.bytes().all(is_allowed) {
            return Err(format!(
                "a project's name has up to {MAX_NAME_BYTES} lower-case letters, digits, `-` and `_`, \
                 and starts with a letter or a digit"
            ));
        }
        // On a cluster, `spanwarden_local_NAME` holds the rows of the project NAME.
        if first_word == "local" {
            return Err("a project's name cannot start with the word `local`".into());
        }
        Ok(Self(name.to_owned()))
    }
}

impl TryFrom<String> for Project {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::Project;

    #[test]
    fn a_name_is_safe_wherever_it_is_written() {
        let database = |name: &str| name.parse::<Project>().map(|it| it.identifier("spanwarden"));
        assert_eq!(database("default").unwrap(), "spanwarden");
        assert_eq!(database("team-2").unwrap(), "spanwarden_team_2");
        for name in ["", "..", "a/b", "a b", "a'", "Pay", "-a", "local", "local-a", &"a".repeat(41)]
        {
            assert!(database(name).is_err(), "{name}");
        }
    }
}
