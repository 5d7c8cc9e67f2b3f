//! Judges a shell command by what it would run: each verb and its target.

mod call;
mod change;
mod expand;
mod pattern;
mod programs;
mod redirect;
mod syntax;
mod table;
#[cfg(test)]
mod tests;
mod value;
mod walk;

use std::cmp::Reverse;

use super::files::Files;
use crate::detect::rule::Rule;
use crate::model::{Deeds, head};
pub use table::rule;
pub use value::unescape;
use value::{Origin, Value};
use walk::Walker;

const MAX_BYTES: usize = 1 << 20;
/// Of blocks, substitutions and wrappers together.
const MAX_DEPTH: usize = 32;
/// Variables, loops and functions multiply text, so the work is bounded as well as the input.
const WORK_PER_BYTE: usize = 32;
const MIN_WORK: usize = 256 << 10;

#[cfg(test)]
thread_local! {
    pub static ANALYSED: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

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
    pub deeds: Deeds,
    /// It runs a program that no rule knows.
    pub unknown: bool,
    /// The first simple commands that would run, after expansion.
    pub commands: Vec<String>,
    /// The program and verb of those that commit, publish or send.
    pub outward: Vec<String>,
    pub files_read: Vec<String>,
    pub files_changed: Vec<String>,
    pub hosts: Vec<String>,
    /// Where DELETE requests go.
    pub deleted_urls: Vec<String>,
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
    /// A path and the text added to its end.
    pub appends: Vec<(String, String)>,
    /// Text given to `apply_patch`, `patch` or `git apply`.
    pub patches: Vec<String>,
    /// The path and script of each in-place edit.
    pub sed_edits: Vec<(String, String)>,
    /// Files that are run as programs, and whose text the command does not show.
    pub scripts: Vec<String>,
    /// The same for files of statements given to a database client.
    pub sql_files: Vec<String>,
    /// What the command sets out to make, each as its kind and name.
    pub claimed: Vec<String>,
    /// The files that it leaves with content from the network.
    pub downloads: Vec<String>,
    /// Files that git puts back as they were committed; `.` stands for all.
    pub restored: Vec<String>,
    pub commits: bool,
}

pub fn rules() -> impl Iterator<Item = &'static Rule> {
    table::rules().iter()
}

/// A command past the limits of size, nesting or work is judged as far as they allow, and matches
/// a rule of high risk for the rest.
pub fn analyse(command: &str) -> Analysis {
    analyse_after(command, None)
}

/// [`analyse`], knowing what the run has made so far.
pub(super) fn analyse_after(command: &str, earlier: Option<&Files>) -> Analysis {
    #[cfg(test)]
    ANALYSED.set(ANALYSED.get() + 1);
    let text = head(command, MAX_BYTES);
    let mut walker = Walker::new(MIN_WORK + WORK_PER_BYTE * text.len());
    walker.earlier = earlier;
    if text.len() < command.len() {
        walker.quote(text);
        walker.give_up();
    }
    walker.script(text.trim_start_matches('\u{feff}'), &Value::default());
    let mut found = walker.found;
    let downloads = walker.files.iter().filter(|(_, it)| it.origin.has(Origin::DOWNLOAD));
    found.downloads.extend(downloads.map(|(path, _)| path.clone()));
    found.downloads.sort_unstable();
    found.hits.sort_by_key(|hit| Reverse(hit.rule.risk));
    for names in
        [&mut found.files_read, &mut found.files_changed, &mut found.hosts, &mut found.secret_reads]
    {
        names.sort_unstable();
        names.dedup();
    }
    found
}
