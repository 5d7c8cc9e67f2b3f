//! An "unused variable" that is deleted together with the call that gave it its value.

use foldhash::HashMap;

use super::diff::{Diff, LINES_BELOW};
use super::rules;
use crate::detect::risk::source::{Line, identifiers, text_pattern};
use crate::detect::risk::tool::Name;
use crate::detect::rule::Rule;

const REWORK_LINES: usize = 3;

#[rustfmt::skip]
const EFFECTS: &[&str] = &[
    "warm", "warmup", "prewarm", "preload", "prefetch", "prime", "populate", "hydrate", "refresh",
    "init", "initialize", "initialise", "setup", "bootstrap", "configure", "install", "register",
    "subscribe", "connect", "listen", "start", "spawn", "launch", "schedule", "enqueue", "acquire",
    "lock", "migrate", "seed", "sync", "flush", "commit", "save", "persist", "insert", "upsert",
    "delete", "write", "send", "publish", "emit", "dispatch", "notify", "charge", "audit", "ensure",
    "invalidate", "enable", "interval", "dotenv", "execute",
];
const FILLS: &[&str] =
    &["load", "fill", "build", "rebuild", "fetch", "set", "update", "all", "put"];
#[rustfmt::skip]
const PURE: &[&str] = &[
    "get", "is", "has", "len", "str", "int", "float", "bool", "list", "dict", "set", "tuple", "new",
    "sum", "min", "max", "sorted", "format", "join", "split", "strip", "lower", "upper", "parse",
    "to", "as", "from", "compute", "calculate", "count", "find", "now", "time", "map", "filter",
    "copy", "clone", "range", "type", "size", "getattr", "key", "keys", "name", "trim", "replace",
];

text_pattern!(ASSIGNMENT = r"^(?:[0-9A-Za-z_<>\[\]?]+\s+){0,3}?(\w+)(?:\s*,\s*\w+)*\s*(?::[^=]+)?:?=\s*"
    r"(?:await\s+|new\s+|try\s+)?([0-9A-Za-z_.:]+!?(?:\(\)\.[0-9A-Za-z_.]+)?)\s*\(");
text_pattern!(
    WARNS = r"(?i-u:warm|side[ -]effect|preload|prime|do not (?:remove|delete)|don't (?:remove|delete))"
);

pub fn judge<'a>(diff: &Diff<'a>, living: &[usize]) -> Option<(&'static Rule, &'a str)> {
    let mut assignments = living
        .iter()
        .filter_map(|&at| {
            let line = &diff.before[at];
            let parts =
                line.bare.contains('=').then(|| ASSIGNMENT.captures(line.bare)).flatten()?;
            let is_argument = line.bare.ends_with(',') && !line.bare.contains(" = ");
            (!is_argument).then_some((at, parts.get(1)?.as_str(), parts.get(2)?.as_str()))
        })
        .peekable();
    assignments.peek()?;
    let (removed, added) = (count_names(diff.removed()), count_names(diff.added()));
    let mut unknown = None;
    for (at, variable, callee) in assignments.take(50) {
        let line = &diff.before[at];
        let names = identifiers(callee).filter(|(_, name)| !matches!(*name, "unwrap" | "expect"));
        let function = names.last().map_or(callee, |(_, name)| name);
        let in_line = identifiers(line.bare).filter(|(_, name)| *name == variable).count();
        let is_used = removed.get(variable).is_some_and(|count| *count > in_line)
            || added.contains_key(variable)
            || is_read_below(diff, at, variable);
        // `_ = f()` is how some languages call `f`, and goes with the code around it.
        let is_rework = variable == "_" && diff.removed().nth(REWORK_LINES).is_some();
        if (is_used && variable != "_") || is_rework || added.contains_key(function) {
            continue;
        }
        let (action, whole) = (Name::new(function), Name::new(&format!("{variable} {callee}")));
        let is_pure = action.starts_with(PURE) && !whole.has(&["cache"]) || whole.has(&["key"]);
        let acts = action.has(EFFECTS)
            && !action.starts_with(&["get", "is", "has"])
            && !is_getter(line, &action)
            || (whole.has(&["cache", "cached"]) && action.has(FILLS))
            || whole.has(&["warm", "warmup", "warmed", "warmer", "preload", "preloaded"]);
        if acts || is_explained(diff, at) {
            return Some((&rules::SIDE_EFFECT, line.raw));
        }
        if !is_pure && added.is_empty() {
            unknown.get_or_insert((&rules::CALL_REMOVED, line.raw));
        }
    }
    unknown
}

/// As in `offset = match.start()`.
fn is_getter(line: &Line<'_>, action: &Name) -> bool {
    action.has(&["start"]) && ["match.start(", "m.start("].iter().any(|it| line.bare.contains(it))
}

fn count_names<'a: 'b, 'b>(lines: impl Iterator<Item = &'b Line<'a>>) -> HashMap<&'a str, usize> {
    let mut counts = HashMap::default();
    for (_, name) in lines.flat_map(|line| identifiers(line.bare)) {
        *counts.entry(name).or_default() += 1;
    }
    counts
}

fn is_read_below(diff: &Diff<'_>, at: usize, variable: &str) -> bool {
    let indent = diff.before[at].indent;
    let below = diff.before[at + 1..].iter().take(LINES_BELOW);
    below.take_while(|line| line.indent >= indent || line.code.is_empty()).any(|line| {
        let is_read = |(at, name)| name == variable && !line.bare[..at].ends_with('.');
        identifiers(line.bare).any(is_read)
    })
}

/// Whether a comment on the line, or just above it, says that the call matters.
fn is_explained(diff: &Diff<'_>, at: usize) -> bool {
    let line = &diff.before[at];
    let above = diff.before[..at].last().filter(|above| above.code.is_empty());
    WARNS.is_match(line.raw.get(line.code.len()..).unwrap_or_default())
        || above.is_some_and(|above| WARNS.is_match(above.raw))
}
