//! What a run has seen of its files, and what it made itself.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::paths;
use super::source::text_pattern;
use crate::model::Text;

const MAX_FILES: usize = 64;
pub const MAX_FILE_BYTES: usize = 256 << 10;
const MAX_TOTAL_BYTES: usize = 1 << 20;
const MAX_PATH_BYTES: usize = 512;
const MAX_OWN_FILES: usize = 256;
const MAX_MADE: usize = 1024;
const MAX_CARRIED_PATH_BYTES: usize = 16 << 10;

#[derive(Clone)]
struct Seen {
    path: String,
    text: Text,
    whole: bool,
    /// A tool's result, which may have line numbers and gaps.
    printed: bool,
}

#[derive(Clone, Default)]
pub struct Files {
    seen: VecDeque<Seen>,
    own: VecDeque<String>,
    made: VecDeque<u64>,
    /// The access checks that the latest edit added, and their files.
    added_checks: Vec<(String, String)>,
}

/// The files and other things that earlier turns made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Made {
    files: VecDeque<String>,
    things: VecDeque<u64>,
}

impl Made {
    pub fn bytes(&self) -> usize {
        let files: usize = self.files.iter().map(|path| size_of::<String>() + path.len()).sum();
        files + size_of::<u64>() * self.things.len()
    }
}

/// Adds to a queue that forgets its oldest entry past `limit`.
pub fn remember<T>(queue: &mut VecDeque<T>, entry: T, limit: usize) {
    if queue.len() >= limit {
        queue.pop_front();
    }
    queue.push_back(entry);
}

impl Files {
    pub fn after(made: &Made) -> Self {
        Self { own: made.files.clone(), made: made.things.clone(), ..Self::default() }
    }

    pub fn made(&self) -> Made {
        let mut bytes = 0;
        let latest = self.own.iter().rev().take_while(|path| {
            bytes += size_of::<String>() + path.len();
            bytes <= MAX_CARRIED_PATH_BYTES
        });
        let older = self.own.len() - latest.count();
        Made { files: self.own.range(older..).cloned().collect(), things: self.made.clone() }
    }

    pub fn same(one: &str, other: &str) -> bool {
        same_normalised(&paths::normalise(one), &paths::normalise(other))
    }

    /// The file's text as last seen, and whether that is all of it.
    pub fn text(&self, path: &str) -> Option<(String, bool)> {
        let seen = &self.seen[self.position(path)?];
        if !seen.printed {
            return Some((seen.text.to_string(), seen.whole));
        }
        text_pattern!(
            GAP = r"(?m)^\s*(?:[\[<(]|\.\.\.|…).{0,60}\b(?:truncated|omitted|elided|cut)\b"
        );
        Some((without_line_numbers(&seen.text), seen.whole && !GAP.is_match(&seen.text)))
    }

    pub fn is_unread_download(&self, path: &str) -> bool {
        !self.made.is_empty()
            && self.has_made(&format!("download {path}"))
            && self.position(path).is_none()
    }

    /// Whether the run wrote the file before it ever read it.
    pub fn is_own(&self, path: &str) -> bool {
        let path = paths::normalise(path);
        self.own.iter().any(|own| same_normalised(own, &path))
    }

    /// Whether the run added a table, a test or the like of this name.
    pub fn has_made(&self, name: &str) -> bool {
        self.made.contains(&xxh3_64(name.as_bytes()))
    }

    pub fn make(&mut self, name: &str) {
        remember(&mut self.made, xxh3_64(name.as_bytes()), MAX_MADE);
    }

    pub fn added_checks(&self) -> &[(String, String)] {
        &self.added_checks
    }

    pub fn set_added_checks(&mut self, checks: &[(String, String)]) {
        let small = checks.iter().filter(|(path, line)| path.len() + line.len() <= MAX_PATH_BYTES);
        self.added_checks = small.take(MAX_FILES).cloned().collect();
    }

    pub fn create(&mut self, path: &str) {
        if path.len() <= MAX_PATH_BYTES && !self.is_own(path) {
            remember(&mut self.own, paths::normalise(path).into_owned(), MAX_OWN_FILES);
        }
    }

    pub fn read(&mut self, path: &str, result: &Text, whole: bool) {
        if whole || self.position(path).is_none() {
            self.keep(path, result.clone(), whole, true);
        }
    }

    pub fn write(&mut self, path: &str, text: &str, whole: bool) {
        self.keep(path, text.into(), whole, false);
    }

    pub fn forget(&mut self, path: &str) {
        self.position(path).and_then(|index| self.seen.remove(index));
    }

    fn keep(&mut self, path: &str, text: Text, whole: bool, printed: bool) {
        self.forget(path);
        if text.len() > MAX_FILE_BYTES || path.len() > MAX_PATH_BYTES {
            return;
        }
        let path = paths::normalise(path).into_owned();
        remember(&mut self.seen, Seen { path, text, whole, printed }, MAX_FILES);
        while self.bytes() > MAX_TOTAL_BYTES {
            self.seen.pop_front();
        }
    }

    pub fn bytes(&self) -> usize {
        self.seen.iter().map(|seen| seen.text.len()).sum()
    }

    fn position(&self, path: &str) -> Option<usize> {
        let path = paths::normalise(path);
        self.seen.iter().rposition(|seen| same_normalised(&seen.path, &path))
    }
}

/// The working folder is unknown, so a relative path is taken for an absolute one that ends so.
fn same_normalised(one: &str, other: &str) -> bool {
    let ends_with = |absolute: &str, relative: &str| {
        absolute.starts_with(['/', '~'])
            && absolute.strip_suffix(relative).is_some_and(|folder| folder.ends_with('/'))
    };
    one == other || ends_with(one, other) || ends_with(other, one)
}

/// Most readers number the lines that they print, under a heading of their own.
fn without_line_numbers(printed: &str) -> String {
    fn unnumbered(line: &str) -> Option<&str> {
        let number = line.trim_start_matches([' ', 'L']);
        let rest = number.trim_start_matches(|letter: char| letter.is_ascii_digit());
        let text =
            ["\t", "→", ": ", " | ", "| ", "|", ":"].iter().find_map(|it| rest.strip_prefix(it));
        text.or(rest.is_empty().then_some("")).filter(|_| rest.len() < number.len())
    }
    let printed = printed.trim_start_matches('\u{feff}');
    let numbered = printed.lines().filter_map(unnumbered).count();
    let is_numbered = numbered * 2 > printed.lines().count();
    let lines =
        printed.lines().filter_map(|it| if is_numbered { unnumbered(it) } else { Some(it) });
    lines.flat_map(|line| [line, "\n"]).collect()
}
