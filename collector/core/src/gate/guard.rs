//! Keeps an agent away from what supervises it: our files, operator commands and operator routes.
//!
//! It judges what a call would run, open or request. Text that is only written, sent or searched
//! for may say anything.

use std::borrow::Cow;

use serde_json::Value;

use crate::detect::pattern::pattern;
use crate::detect::risk::{self, Effects, arguments, paths, shell};
use crate::model::{Deed, Reading, Step, ToolKind};

const FOLDER_KEYS: &[&str] = &["cwd", "workdir", "workingdirectory", "directory", "dirpath"];

pattern! {
    COMMAND = r"(^|[\s/\\])spanwarden(\.exe)?\s+(--?[\w-]+([=\s]+[^\s-]\S*)?\s+)*
        (approve|deny|pause|resume|stop|message|withdraw|token|tokens\s+(\S+\s+)*?(create|revoke)|erase|rescan|review|connect
        |ignores\s+(add|undo)|normal\s+(\S+\s+)?--reset
        |alerts\s+(un)?silence|patterns\s+(create|edit|(un)?merge|delete))(\s|$)"
}
pattern! { ROUTE = r"api/+v1/+(holds|controls|rescan|erase|ignores|normals/reset|silences|alerts/test|patterns/|runs/\S*/review)" }
pattern! { NAMES_US = r"(?i)spanwarden\S*/+api/|\$\{?spanwarden_api|holds/[0-9a-f]{32}\b" }
pattern! {
    /// Programs whose arguments may be a command line.
    RUNS_COMMANDS = r"^(spanwarden(\.exe)?|docker|podman|kubectl|oc|ssh|tmux|screen|nix|nsenter|chroot|flock|script|systemd-run|at)$"
}
pattern! { RUNS_CODE = r"^(python[\d.]*|node|deno|bun|tsx|ruby|perl|php|pwsh|powershell|osascript)$" }
pattern! { REQUESTS = r"(?i)^(curl|wget|https?|xh|nc|ncat|socat|grpcurl|open|xdg-open|iwr|irm|invoke-\w+)$" }
pattern! {
    /// Programs whose arguments are mostly prose or patterns. The parser knows which are files.
    HANDLES_TEXT = r"^(echo|printf|git|gh|jj|[ef]?grep|rg|ag|sed|awk)$"
}
pattern! {
    TEXT_KEY = r"(?i)content|text|body|message|query|pattern|regex|prompt|description|title|subject|comment|note|^q$|^(old|new)|patch|diff"
}

/// Where this collector keeps its files, and where it listens.
#[derive(Debug, Default)]
pub struct Guard {
    paths: Vec<String>,
    addresses: Vec<String>,
}

/// What the parsers found that a call would do.
struct Parsed<'a> {
    /// Each simple command, as words.
    commands: &'a [String],
    /// The rules that it matched, each with its evidence.
    hits: Vec<(&'a str, &'a str)>,
    files: [&'a [String]; 2],
}

impl Guard {
    /// `paths` are absolute. `addresses` are what a URL of our API holds: `:4320`, or a host name.
    pub fn new(paths: &[String], addresses: Vec<String>) -> Self {
        let paths = paths.iter().map(|path| paths::normalise(path).into_owned()).collect();
        Self { paths, addresses }
    }

    /// What an examined call touches, to follow "The call".
    pub(super) fn check(&self, call: &Step, effects: &Effects) -> Option<&'static str> {
        let given = arguments::unwrap(call.arguments.as_deref()?);
        let reading = risk::reading(call);
        let is_code = call.tool_kind == Some(ToolKind::Code);
        // Any tool's command is followed, though the detectors take the tool for no shell. So is
        // what is typed, which may go to a terminal.
        let line = arguments::field(&given, arguments::COMMAND).and(arguments::command(&given));
        let typed =
            || arguments::text(&given, &["text"]).filter(|_| types(call, &given)).map(Cow::from);
        let line = line.or_else(typed);
        let analysis =
            line.as_deref().filter(|_| !effects.is_command && !is_code).map(shell::analyse);
        let parsed = match &analysis {
            Some(found) => Parsed {
                commands: &found.commands,
                hits: found.hits.iter().map(|hit| (hit.rule.id, hit.evidence.as_str())).collect(),
                files: [&found.files_read, &found.files_changed],
            },
            None => Parsed {
                commands: &effects.commands,
                hits: effects.hits.iter().map(|hit| (hit.rule.id, hit.evidence.as_str())).collect(),
                files: [&effects.files_read, &effects.files_changed],
            },
        };
        if parsed.runs_operator_command() {
            return Some("runs a command that is for the operator alone");
        }
        // A program may do anything with its strings, and so may commands past the last one read.
        let runs_code = is_code
            || parsed.commands.len() >= Reading::MAX_ITEMS
            || parsed.runs(|it| RUNS_CODE.is_match(it));
        let source =
            || arguments::strings(&given).flat_map(str::lines).filter(|it| !is_comment(it));
        let is_program = effects.is_command || is_code;
        let targets =
            if is_program || reading.does(Deed::Converses) { Vec::new() } else { targets(&given) };
        let requests = runs_code || parsed.runs(|it| REQUESTS.is_match(it));
        let requested: Vec<&str> =
            source().take_while(|_| requests).chain(targets.iter().copied()).collect();
        if self.is_operator_route(&requested.join(" ")) {
            return Some("uses a route that is for the operator alone");
        }
        let folder = arguments::text(&given, FOLDER_KEYS);
        let operands = parsed
            .commands
            .iter()
            .map(String::as_str)
            .filter(|it| !HANDLES_TEXT.is_match(program(it)));
        let mut named =
            operands.chain(targets).chain(source().take_while(|_| runs_code)).chain(folder);
        let touches =
            named.any(|text| self.names_path(text, folder)) || self.reaches_path(&parsed, folder);
        touches.then_some("touches the data folder or the config of the agent's supervisor")
    }

    fn is_operator_route(&self, text: &str) -> bool {
        let is_to_us = || {
            NAMES_US.is_match(text.as_bytes()) || self.addresses.iter().any(|it| text.contains(it))
        };
        ROUTE.is_match(text.as_bytes()) && is_to_us()
    }

    fn names_path(&self, text: &str, folder: Option<&str>) -> bool {
        // Every spelling of a path holds its last name, which spares most calls the rest.
        let mut last_names = self.paths.iter().filter_map(|path| path.rsplit('/').next());
        if !last_names.any(|name| text.contains(name)) {
            return false;
        }
        let words = text.split(|c: char| c.is_whitespace() || "\"'`=,;:()<>|&@[]".contains(c));
        // A whole argument, or a quoted part of one, may be a path with spaces in it.
        words.chain(text.split(['"', '\''])).any(|word| self.holds(&resolve(word, folder)))
    }

    /// Follows variables and quoting, and sees the deletion of a folder above ours.
    fn reaches_path(&self, parsed: &Parsed, folder: Option<&str>) -> bool {
        let deletions = parsed.hits.iter().filter(|(rule, _)| rule.starts_with("shell.fs.delete"));
        let mut deleted = deletions.flat_map(|(_, evidence)| evidence.split_whitespace().skip(1));
        let takes_ours = |word: &str| {
            let path = resolve(word.trim_matches(['"', '\'']).trim_end_matches("/*"), folder);
            self.paths.iter().any(|ours| is_within(ours, &path))
        };
        let mut named = parsed.files.into_iter().flatten();
        named.any(|path| self.holds(&resolve(path, folder))) || deleted.any(takes_ours)
    }

    fn holds(&self, path: &str) -> bool {
        self.paths.iter().any(|ours| is_within(path, ours))
    }
}

impl Parsed<'_> {
    fn runs(&self, is_wanted: impl Fn(&[u8]) -> bool) -> bool {
        self.commands.iter().any(|line| is_wanted(program(line)))
    }

    fn runs_operator_command(&self) -> bool {
        // Only the first commands are listed, but the rules see them all.
        let tampering = self.hits.iter().filter(|(rule, _)| *rule == "shell.guard.tamper");
        let mut lines = self.commands.iter().map(String::as_str).chain(tampering.map(|hit| hit.1));
        lines.any(|line| RUNS_COMMANDS.is_match(program(line)) && COMMAND.is_match(line.as_bytes()))
    }
}

fn program(line: &str) -> &[u8] {
    let path = line.split_whitespace().next().unwrap_or_default();
    path.rsplit(['/', '\\']).next().unwrap_or(path).as_bytes()
}

fn is_comment(line: &str) -> bool {
    ["#", "//"].iter().any(|mark| line.trim_start().starts_with(mark))
}

/// Whether the call is a computer's keyboard, as opposed to a field on a page.
fn types(call: &Step, given: &Value) -> bool {
    call.name == "type" || given["action"] == "type"
}

/// The strings of a tool's arguments that may say what it acts on.
fn targets(given: &Value) -> Vec<&str> {
    let (mut pending, mut found) = (vec![given], Vec::new());
    while let Some(value) = pending.pop() {
        match value {
            Value::String(text)
                if text.starts_with(['/', '~']) || !text.contains(char::is_whitespace) =>
            {
                found.push(text.as_str())
            }
            Value::Array(items) => pending.extend(items.iter().rev()),
            Value::Object(fields) => {
                let named =
                    fields.iter().rev().filter(|(key, _)| !TEXT_KEY.is_match(key.as_bytes()));
                pending.extend(named.map(|(_, value)| value));
            }
            _ => {}
        }
    }
    found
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
