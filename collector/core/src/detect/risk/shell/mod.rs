//! Judges a shell command by what it would run: each verb and its target.

use crate::detect::rule::Rule;

/// A rule that a command matched.
#[derive(Debug)]
pub struct Hit {
    pub rule: &'static Rule,
    /// The simple command that matched.
    pub evidence: String,
}

/// What a command would do.
#[derive(Debug, Default)]
pub struct Analysis {
    /// One a rule, the highest risk first.
    pub hits: Vec<Hit>,
    pub read_only: bool,
    pub files_read: Vec<String>,
    pub files_changed: Vec<String>,
    pub hosts: Vec<String>,
    pub secret_reads: Vec<String>,
    pub sends_out: bool,
    /// A push, merge, pull request or deployment.
    pub publishes: bool,
    /// Statements given to a database client, for the caller to judge.
    pub sql: Vec<String>,
    /// Inline programs given to an interpreter, for the caller to judge.
    pub code: Vec<String>,
    /// A path and its whole new content, for the caller to judge as an edit.
    pub writes: Vec<(String, String)>,
    /// Text given to `apply_patch`, `patch` or `git apply`.
    pub patches: Vec<String>,
    /// The path and script of each in-place edit.
    pub sed_edits: Vec<(String, String)>,
}

pub fn rules() -> impl Iterator<Item = &'static Rule> {
    std::iter::empty()
}

pub fn analyse(_command: &str) -> Analysis {
    Analysis::default()
}
