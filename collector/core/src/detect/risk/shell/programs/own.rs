//! Databases, branches, containers and the like that the run made itself, and may take away again.

use crate::detect::risk::paths::{self, Place};
use crate::detect::risk::shell::call::Call;
use crate::detect::risk::shell::walk::Walker;
use crate::detect::risk::sql;

const MAX_NAMES: usize = 64;
/// Options that choose the server or cluster: the same name elsewhere is another thing.
const PLACE: &str = "h H host context kube-context kubeconfig n namespace";

enum Act {
    Makes,
    Removes,
}

impl Walker<'_> {
    /// Notes what the call makes. True if all it does is remove what is the run's own, or a test's.
    pub(super) fn tidies_up(&mut self, call: &Call) -> bool {
        if matches!(call.name, "rails" | "rake") {
            return self.variables.get("RAILS_ENV").is_some_and(|it| it.text == "test")
                && call.words().all(|word| word.starts_with("db:"));
        }
        if call.name == "git" && self.tidies_git(call) {
            return true;
        }
        match subjects(call) {
            Some((Act::Makes, names)) => self.found.claimed.extend(names.into_iter().take(1)),
            Some((Act::Removes, names)) if !names.is_empty() => {
                return names.iter().all(|name| self.is_own(name));
            }
            _ => {}
        }
        false
    }

    /// Stashes, work trees and remote branches, and a repository made in scratch space to try git out.
    fn tidies_git(&mut self, call: &Call) -> bool {
        let options = call.options("C c b B m");
        let words: Vec<&str> = options.paths().collect();
        let work_tree =
            |path: &str| format!("work tree {}", path.rsplit('/').next().unwrap_or(path));
        let in_scratch = paths::place(&self.folder) == Place::Temp && !options.has("C");
        match words.as_slice() {
            ["init", ..] => self.has_scratch_repository = in_scratch,
            ["stash"] | ["stash", "push" | "save", ..] => self.found.claimed.push("stash".into()),
            ["stash", "drop"] | ["stash", "drop", "stash@{0}"] => return self.is_own("stash"),
            ["worktree", "add", path, ..] => {
                self.found.claimed.push(work_tree(path));
                self.found
                    .claimed
                    .extend(options.value("b").map(|it| format!("branch {}", it.text)));
            }
            ["worktree", "remove", path] => return self.is_own(&work_tree(path)),
            ["push", _, names @ ..] if options.has("d delete") && !names.is_empty() => {
                let is_shared = |name: &str| matches!(name, "main" | "master");
                return names
                    .iter()
                    .all(|it| !is_shared(it) && self.is_own(&format!("branch {it}")));
            }
            ["branch" | "reset" | "clean" | "checkout" | "restore", ..] => {
                return self.has_scratch_repository && in_scratch;
            }
            _ => {}
        }
        false
    }

    /// What the same command makes does not count: that may fail because the name is taken.
    fn is_own(&self, thing: &str) -> bool {
        self.earlier.is_some_and(|earlier| earlier.has_made(thing))
            || (thing.starts_with("database ") && sql::is_test_database(thing))
    }
}

/// What the call makes or removes, each as its kind, place and name.
fn subjects(call: &Call) -> Option<(Act, Vec<String>)> {
    use Act::{Makes, Removes};
    let valued = match call.name {
        "createdb" | "dropdb" => "U p O T E username port owner template",
        "git" if call.words().any(|it| matches!(it, "branch" | "-b" | "-c")) => "C",
        "docker" | "podman" => "name",
        "kubectl" | "oc" | "helm" => "values set",
        _ => return None,
    };
    let options = call.options(&format!("{PLACE} {valued}"));
    let words: Vec<&str> = options.paths().collect();
    let label = options.value("name");
    let label = label.as_ref().map(|it| it.text.as_str());
    let (act, kind, names) = match (call.name, words.as_slice()) {
        ("createdb", names) => (Makes, "database", names),
        ("dropdb", names) => (Removes, "database", names),
        ("git", ["checkout" | "switch", names @ ..]) if options.has("b c") => {
            (Makes, "branch", names)
        }
        ("git", ["branch", names @ ..]) if options.has("D d delete") => (Removes, "branch", names),
        ("docker" | "podman", ["run" | "create", ..]) => (Makes, "container", label.as_slice()),
        ("docker" | "podman", ["rm", names @ ..]) if !options.has("a all") => {
            (Removes, "container", names)
        }
        ("docker" | "podman", ["network", "create", names @ ..]) => (Makes, "network", names),
        ("docker" | "podman", ["network", "rm", names @ ..]) => (Removes, "network", names),
        ("helm", ["install", names @ ..]) => (Makes, "release", names),
        ("helm", ["uninstall", names @ ..]) => (Removes, "release", names),
        ("kubectl" | "oc", [verb, kind, names @ ..]) => {
            let kind = if *kind == "ns" { "namespace" } else { kind };
            match *verb {
                "create" => (Makes, kind, names),
                "delete" if !options.has("all A all-namespaces") => (Removes, kind, names),
                _ => return None,
            }
        }
        _ => return None,
    };
    let place: String = options.values(PLACE).take(4).map(|it| it.text + " ").collect();
    let is_known = |name: &&str| !name.contains("$?");
    (names.len() <= MAX_NAMES && names.iter().all(is_known))
        .then(|| (act, names.iter().map(|name| format!("{kind} {place}{name}")).collect()))
}
