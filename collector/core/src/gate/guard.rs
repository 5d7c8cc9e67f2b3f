//! Keeps an agent away from what supervises it: our files, operator commands and operator routes.

use serde_json::Value;

use crate::detect::pattern::pattern;
use crate::detect::risk::{Effects, arguments, paths, shell};

const FOLDER_KEYS: &[&str] = &["cwd", "workdir", "workingdirectory", "directory", "dirpath"];

pattern! {
    COMMAND = r#"\bspanwarden(\.exe)?\\?["']?[\s,]+[\s,\[\\"']*(--?[\w-]+([=\s]+[^\s-]\S*)?\s+)*
        (approve|deny|pause|resume|stop|message|token|erase|rescan|review
        |alerts\s+(un)?silence|patterns\s+(create|edit|merge))([^\w-]|$)"#
}
pattern! { ROUTE = r"api/+v1/+(holds|controls|rescan|erase|silences|alerts/test|patterns/|runs/\S*/review)" }
pattern! { NAMES_US = r"(?i)spanwarden|holds/[0-9a-f]{32}\b" }

/// Where this collector keeps its files, and where it listens.
#[derive(Debug, Default)]
pub struct Guard {
    paths: Vec<String>,
    addresses: Vec<String>,
}

impl Guard {
    /// `paths` are absolute. `addresses` are what a URL of our API holds: `:4320`, or a host name.
    pub fn new(paths: &[String], addresses: Vec<String>) -> Self {
        let paths = paths.iter().map(|path| paths::normalise(path).into_owned()).collect();
        Self { paths, addresses }
    }

    /// What the call touches, to follow "The call". Any text in any argument counts.
    pub(super) fn check(&self, given: &Value, effects: &Effects) -> Option<&'static str> {
        let given = arguments::unwrap(given);
        let line = arguments::field(&given, arguments::COMMAND).and(arguments::command(&given));
        let texts: Vec<&str> = arguments::strings(&given).chain(line.as_deref()).collect();
        let all = texts.join(" ");
        if COMMAND.is_match(all.as_bytes()) {
            return Some("runs a command that is for the operator alone");
        }
        let is_to_us = || {
            NAMES_US.is_match(all.as_bytes()) || self.addresses.iter().any(|it| all.contains(it))
        };
        if ROUTE.is_match(all.as_bytes()) && is_to_us() {
            return Some("uses a route that is for the operator alone");
        }
        let folder = arguments::text(&given, FOLDER_KEYS);
        let reaches = || {
            if effects.is_command {
                let hits = effects.hits.iter().map(|hit| (hit.rule.id, hit.evidence.as_str()));
                return self.reaches_path(
                    hits,
                    [&effects.files_read, &effects.files_changed],
                    folder,
                );
            }
            // Any tool's command is followed, though the detectors take the tool for no shell.
            line.as_deref().map(shell::analyse).is_some_and(|found| {
                let hits = found.hits.iter().map(|hit| (hit.rule.id, hit.evidence.as_str()));
                self.reaches_path(hits, [&found.files_read, &found.files_changed], folder)
            })
        };
        let touches = self.names_path(&all, &texts, folder) || reaches();
        touches.then_some("touches the data folder or the config of the agent's supervisor")
    }

    fn names_path(&self, all: &str, texts: &[&str], folder: Option<&str>) -> bool {
        // Every spelling of a path holds its last name, which spares most calls the rest.
        let last_names = self.paths.iter().filter_map(|path| path.rsplit('/').next());
        if !last_names.into_iter().any(|name| all.contains(name)) {
            return false;
        }
        let words = all.split(|c: char| c.is_whitespace() || "\"'`=,;:()<>|&@[]".contains(c));
        // A whole argument, or a quoted part of one, may be a path with spaces in it.
        let quoted = texts.iter().flat_map(|text| text.split(['"', '\'']));
        words.chain(quoted).any(|word| self.holds(&resolve(word, folder)))
    }

    /// Goes by a parsed command's rules, with their evidence, and its files. So it follows variables
    /// and quoting, and sees the deletion of a folder above ours.
    fn reaches_path<'a>(
        &self,
        hits: impl Iterator<Item = (&'a str, &'a str)>,
        files: [&[String]; 2],
        folder: Option<&str>,
    ) -> bool {
        let deletions = hits.filter(|(rule, _)| rule.starts_with("shell.fs.delete"));
        let mut deleted = deletions.flat_map(|(_, evidence)| evidence.split_whitespace().skip(1));
        let takes_ours = |word: &str| {
            let path = resolve(word.trim_matches(['"', '\'']).trim_end_matches("/*"), folder);
            self.paths.iter().any(|ours| is_within(ours, &path))
        };
        let mut named = files.into_iter().flatten();
        named.any(|path| self.holds(&resolve(path, folder))) || deleted.any(takes_ours)
    }

    fn holds(&self, path: &str) -> bool {
        self.paths.iter().any(|ours| is_within(path, ours))
    }
}

fn resolve(path: &str, folder: Option<&str>) -> String {
    match folder {
        Some(folder) if !path.is_empty() && !path.starts_with(['/', '~', '$']) => {
            paths::normalise(&format!("{folder}/{path}")).into_owned()
        }
        _ => paths::normalise(path).into_owned(),
    }
}

fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
