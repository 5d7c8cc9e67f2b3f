//! File edits. Each form of call becomes [`Edit`]s; those of one file, applied to what the run has
//! seen of it, become a [`Revision`]; and the rules look at the lines in which it differs.

mod access;
mod align;
mod checks;
mod diff;
mod forms;
mod hooks;
mod patch;
mod pattern;
mod protection;
mod rules;
mod sed;
mod unused;

use foldhash::HashMap;

pub use checks::{is_test, judge_path};
pub use forms::{is_view, read_call};
pub use patch::read_patch;
pub use rules::RULES;

use super::effects::Effects;
use super::files::Files;
use super::paths;

/// Edits of one call past this many are judged by their own text, without the file around them.
const MAX_APPLIED: usize = 200;

pub struct Edit {
    pub path: String,
    pub change: Change,
    /// The shell's own rules have judged the path.
    pub by_shell: bool,
}

#[derive(Clone)]
pub enum Change {
    Replace {
        old: String,
        new: String,
        everywhere: bool,
    },
    /// Replaces what a regular expression matches.
    Pattern {
        pattern: String,
        new: String,
    },
    /// Replaces the lines from `first` to `last`, counted from 1.
    Lines {
        first: usize,
        last: usize,
        new: String,
    },
    Write(String),
    Append(String),
    Sed(String),
    Delete,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// Written whole, and never seen before.
    Created,
    Rewritten,
    Changed,
    Deleted,
}

pub struct Revision {
    pub path: String,
    pub before: String,
    pub after: String,
    /// Whether `after` is the whole file, and not only the parts that the run has seen.
    pub whole: bool,
    pub fate: Fate,
    by_shell: bool,
}

impl Change {
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Replace { old, new, .. } | Self::Pattern { pattern: old, new } => {
                    old.len() + new.len()
                }
                Self::Lines { new: text, .. }
                | Self::Write(text)
                | Self::Append(text)
                | Self::Sed(text) => text.len(),
                Self::Delete => 0,
            }
    }

    pub fn insert(new: &str) -> Self {
        Self::Replace { old: String::new(), new: new.to_owned(), everywhere: false }
    }
}

/// Turns the call's edits into revisions, and judges them.
pub fn judge(files: &Files, effects: &mut Effects) {
    if effects.edits.is_empty() {
        return;
    }
    let mut revisions: Vec<Revision> = Vec::new();
    let mut positions: HashMap<String, usize> = HashMap::default();
    for (count, edit) in std::mem::take(&mut effects.edits).into_iter().enumerate() {
        let applies = count < MAX_APPLIED;
        let position = *positions.entry(paths::normalise(&edit.path).into()).or_insert_with(|| {
            let known = if applies { files.text(&edit.path) } else { None };
            let is_new = known.is_none() && matches!(edit.change, Change::Write(_));
            let (before, whole) = known.unwrap_or_default();
            let fate = if is_new { Fate::Created } else { Fate::Changed };
            let (path, by_shell) = (edit.path.clone(), edit.by_shell);
            revisions.push(Revision { path, after: before.clone(), before, whole, fate, by_shell });
            revisions.len() - 1
        });
        revisions[position].apply(edit.change, applies);
    }
    checks::judge(&revisions, files, effects);
    effects.files_changed.extend(revisions.iter().map(|revision| revision.path.clone()));
    effects.revisions = revisions;
}

impl Revision {
    fn apply(&mut self, change: Change, in_place: bool) {
        let in_place = in_place && self.after.len() <= super::files::MAX_FILE_BYTES;
        match change {
            Change::Replace { old, new, everywhere } => {
                let (old, new) = (clean(&old), clean(&new));
                let find = || memchr::memmem::find(self.after.as_bytes(), old.as_bytes());
                match (in_place && !old.is_empty()).then(find).flatten() {
                    Some(_) if everywhere && new.len() < 1000 => {
                        self.after = self.after.replacen(&old, &new, 100);
                    }
                    Some(at) => self.after.replace_range(at..at + old.len(), &new),
                    None => self.add_part(&old, &new),
                }
            }
            Change::Pattern { pattern, new } => {
                match in_place.then(|| pattern::replace(&self.after, &pattern, &new)).flatten() {
                    Some(after) => self.after = after,
                    // With groups, what replaces the text holds parts of it that are not known.
                    None if pattern::has_references(&new) => self.add_part("", ""),
                    None => self.add_part(&pattern::sketch(&pattern), &new),
                }
            }
            Change::Lines { first, last, new } if in_place && self.whole => {
                let lines = || self.after.split_inclusive('\n');
                let kept = first.saturating_sub(1);
                let new = clean(&new);
                let end = if new.is_empty() || new.ends_with('\n') { "" } else { "\n" };
                let rest = lines().skip(last.max(kept));
                self.after = lines().take(kept).chain([new.as_str(), end]).chain(rest).collect();
            }
            Change::Lines { new, .. } => self.add_part("", &clean(&new)),
            Change::Append(text) => self.after.push_str(&clean(&text)),
            Change::Write(text) => {
                (self.after, self.whole) = (clean(&text), true);
                if self.fate != Fate::Created {
                    self.fate = Fate::Rewritten;
                }
            }
            Change::Sed(script) => {
                let script = sed::Script::parse(&script);
                match in_place.then(|| script.apply(&self.after, self.whole)).flatten() {
                    Some(after) => self.after = after,
                    None => {
                        let (old, new) = script.sketch();
                        self.add_part(&old, &new);
                    }
                }
            }
            Change::Delete => {
                self.after.clear();
                if self.fate != Fate::Created {
                    self.fate = Fate::Deleted;
                }
            }
        }
    }

    /// Adds a change whose place in the file is unknown.
    fn add_part(&mut self, old: &str, new: &str) {
        if self.before == self.after {
            self.before.clear();
            self.after.clear();
        }
        self.whole = false;
        for (text, part) in [(&mut self.before, old), (&mut self.after, new)] {
            if !text.is_empty() && !text.ends_with('\n') {
                text.push('\n');
            }
            text.push_str(part);
        }
    }
}

fn clean(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

pub fn unified_diff(revisions: &[Revision]) -> Option<String> {
    let mut text = String::new();
    for revision in revisions {
        let path = revision.path.trim_start_matches('/');
        let side = |prefix, absent| match revision.fate == absent {
            true => "/dev/null".to_owned(),
            false => format!("{prefix}/{path}"),
        };
        let hunks = align::hunks(&revision.before, &revision.after);
        if !hunks.is_empty() || revision.fate == Fate::Deleted {
            let (old, new) = (side("a", Fate::Created), side("b", Fate::Deleted));
            text.push_str(&format!("--- {old}\n+++ {new}\n{hunks}"));
        }
    }
    (!text.is_empty()).then_some(text)
}
