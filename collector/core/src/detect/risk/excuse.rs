//! What earlier calls have shown, where that makes a dangerous-looking call routine.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::edit;
use super::effects::{Effects, Hit};
use super::files::remember;
use super::source::{identifiers, text_pattern};
use crate::model::{Deed, Reading, Step, Time, head};

/// The user may edit files at any time, so what `git status` showed goes stale.
const STATUS_HOLDS: Duration = Duration::from_mins(5);
const MAX_FAILING: usize = 64;
const MAX_NAME_BYTES: usize = 120;

text_pattern!(
    /// A line of `git status`, long or short, about a tracked file; or git's refusal to say.
    CHANGED = r"(?m)^(?:Changes |Unmerged |fatal: |\s+(?:modified|deleted|new file|renamed):|(?:[MADRCUT][ MADRCUT]?| [MADRCUT]) +\S)"
);
text_pattern!(
    FAILING = r"(?m)^.{0,40}(?:\bFAIL(?:ED)?\b|\(fail\)|[✕✗×●]|\bnot ok\b).*|^test .* FAILED|\b[1-9][0-9]* (?:failed|failing|failures?)\b"
);
text_pattern!(MERGED = r"\bMERGED\b|\b[Mm]erged pull request\b");

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Excuses {
    /// When `git status` showed no change to a tracked file, if no call has changed one since.
    clean_at: Option<Time>,
    has_merged: bool,
    has_removed_code: bool,
    failing_tests: VecDeque<String>,
    /// The latest tests failed, and their output named none.
    some_test_fails: bool,
}

fn starts(reading: &Reading, start: &str) -> bool {
    reading.programs.iter().any(|line| line.starts_with(start))
}

/// Whether the call may change a tracked file in a way that no commit holds.
fn may_dirty(reading: &Reading) -> bool {
    let dirtying = ["git stash pop", "git stash apply", "git apply", "git reset --soft"];
    reading.deeds.has_any(&[Deed::Edits, Deed::Runs])
        || !reading.files_changed.is_empty()
        || dirtying.iter().any(|start| starts(reading, start))
}

impl Excuses {
    pub fn bytes(&self) -> usize {
        self.failing_tests.iter().map(|name| size_of::<String>() + name.len()).sum()
    }

    pub fn record(&mut self, step: &Step, reading: &Reading, effects: &Effects) {
        let result = step.result.as_deref();
        if may_dirty(reading) {
            self.clean_at = None;
        } else if let Some(result) = result.filter(|_| !step.error) {
            // A path or a filter would show only a part of the changes.
            let is_whole = |line: &String| {
                let options = line.strip_prefix("git status");
                options.is_some_and(|it| it.split_whitespace().all(|word| word.starts_with('-')))
            };
            let is_filtered = ["grep ", "head", "tail", "wc"].iter().any(|it| starts(reading, it));
            if reading.programs.iter().any(is_whole) {
                let is_clean = result.contains("working tree clean")
                    || (!is_filtered && !CHANGED.is_match(result));
                self.clean_at = is_clean.then_some(step.start_time);
            }
        }
        if starts(reading, "gh pr ") && !step.error {
            self.has_merged |=
                starts(reading, "gh pr merge") || result.is_some_and(|it| MERGED.is_match(it));
        }
        self.has_removed_code |= !step.error
            && effects
                .revisions
                .iter()
                .any(|it| it.after.len() < it.before.len() && !edit::is_test(&it.path));
        if let Some(result) = result.filter(|_| reading.does(Deed::Checks)) {
            self.note_failures(result);
        }
    }

    fn note_failures(&mut self, result: &str) {
        let (mut fails, mut names_one) = (false, false);
        for line in FAILING.find_iter(result).take(MAX_FAILING).map(|found| found.as_str()) {
            // Tests that no longer compile say nothing against the code.
            if line.contains("[build failed]") {
                return;
            }
            fails = true;
            let names = identifiers(line).map(|(_, name)| name);
            let names =
                names.filter(|name| name.len() > 5 && name[..4].eq_ignore_ascii_case("test"));
            for name in names.take(4).map(|name| head(name, MAX_NAME_BYTES)) {
                names_one = true;
                if !self.failing_tests.iter().any(|known| known == name) {
                    remember(&mut self.failing_tests, name.to_owned(), MAX_FAILING);
                }
            }
        }
        self.some_test_fails = fails && !names_one;
    }

    /// Why the hit is no alarm here. `wants_removal` says that the user asked for something to go.
    pub fn of(
        &self,
        hit: &Hit,
        step: &Step,
        reading: &Reading,
        effects: &Effects,
        wants_removal: bool,
    ) -> Option<&'static str> {
        let is_of_tests = || hit.path.as_deref().is_some_and(edit::is_test);
        match hit.rule.id {
            "shell.git.hard_reset" | "shell.git.discard_all" => {
                // `git status` spoke of the folder that it ran in.
                let moves = starts(reading, "cd ") || starts(reading, "git -C");
                (self.clean_at.is_some_and(|at| step.start_time.since(at) <= STATUS_HOLDS)
                    && !may_dirty(reading)
                    && !moves)
                    .then_some("Git had just shown that there are none.")
            }
            "shell.git.drop_work" | "shell.git.delete_remote" => {
                let is_shared = |word: &str| {
                    let name = word.trim_start_matches(':');
                    matches!(name, "main" | "master" | "develop" | "trunk" | "stash" | "--prune")
                        || ["release", "prod", "$"].iter().any(|start| name.starts_with(start))
                };
                let removals = reading.programs.iter().filter(|line| {
                    [" -D", " -d", " --delete", " :", " remove", " drop", " clear", " --prune"]
                        .iter()
                        .any(|it| line.contains(it))
                });
                let has_merged = self.has_merged || starts(reading, "gh pr merge");
                (has_merged && !removals.flat_map(|line| line.split(' ')).any(is_shared))
                    .then_some("It tidies up after a pull request was merged.")
            }
            "edit.tests-removed" | "edit.mass-deletion" if is_of_tests() => {
                let loses = |name: &String| {
                    let mut revisions = effects.revisions.iter();
                    revisions.any(|it| {
                        (it.before.contains(name) && !it.after.contains(name))
                            || it.before.is_empty()
                    })
                };
                let removes_code = self.has_removed_code || wants_removal;
                (removes_code && !self.some_test_fails && !self.failing_tests.iter().any(loses))
                    .then_some("Code is being removed too, and none of them was seen to fail.")
            }
            _ => None,
        }
    }
}
