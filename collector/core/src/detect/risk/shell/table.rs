//! Loads the rule files.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::call::Call;
use super::pattern::Pattern;
use crate::detect::rule::Rule;
use crate::model::Deed;

const ID_PREFIX: &str = "shell.";

const FILES: [&str; 9] = [
    include_str!("rules/files.rules"),
    include_str!("rules/git.rules"),
    include_str!("rules/system.rules"),
    include_str!("rules/security.rules"),
    include_str!("rules/network.rules"),
    include_str!("rules/containers.rules"),
    include_str!("rules/cloud.rules"),
    include_str!("rules/data.rules"),
    include_str!("rules/facts.rules"),
];

/// What a call that matches a pattern is or does.
#[derive(Clone, Copy)]
pub enum Meaning {
    Rule(&'static Rule),
    ReadOnly,
    Does(Deed),
    Publishes,
    Sends,
    PrintsSecret,
    PrintsPrivate,
}

static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let mut rules: Vec<Rule> = Vec::new();
    for (key, text) in lines() {
        match (key, rules.last_mut()) {
            ("rule", _) => {
                let (id, risk) = text.split_once(' ').unwrap_or_default();
                rules.push(Rule::risk(id, risk.parse().unwrap_or_default(), "", ""));
            }
            ("says", Some(rule)) => rule.summary = text,
            ("hint", Some(rule)) => rule.hint = text,
            _ => {}
        }
    }
    rules
});

static PATTERNS: LazyLock<HashMap<&str, Vec<(Pattern, Meaning)>>> = LazyLock::new(|| {
    let mut patterns: HashMap<&str, Vec<(Pattern, Meaning)>> = HashMap::default();
    let mut rules = RULES.iter();
    let mut meaning = None;
    for (key, text) in lines() {
        match (key, text) {
            ("rule", _) => meaning = rules.next().map(Meaning::Rule),
            ("fact", "read_only") => meaning = Some(Meaning::ReadOnly),
            ("fact", "checks") => meaning = Some(Meaning::Does(Deed::Checks)),
            ("fact", "runs") => meaning = Some(Meaning::Does(Deed::Runs)),
            ("fact", "changes") => meaning = Some(Meaning::Does(Deed::Changes)),
            ("fact", "fetches") => meaning = Some(Meaning::Does(Deed::Fetches)),
            ("fact", "waits") => meaning = Some(Meaning::Does(Deed::Waits)),
            ("fact", "polls") => meaning = Some(Meaning::Does(Deed::Polls)),
            ("fact", "publishes") => meaning = Some(Meaning::Publishes),
            ("fact", "sends") => meaning = Some(Meaning::Sends),
            ("fact", "prints_secret") => meaning = Some(Meaning::PrintsSecret),
            ("fact", "prints_private") => meaning = Some(Meaning::PrintsPrivate),
            ("when", _) => {
                let mut tokens = text.split_whitespace();
                for program in tokens.next().unwrap_or_default().split('|') {
                    let row = meaning.map(|meaning| (Pattern::new(tokens.clone()), meaning));
                    patterns.entry(program).or_default().extend(row);
                }
            }
            _ => {}
        }
    }
    patterns
});

/// The key and text of every line of the rule files.
pub fn lines() -> impl Iterator<Item = (&'static str, &'static str)> {
    let lines = FILES.iter().flat_map(|file| file.lines());
    lines.filter(|line| !line.starts_with('#')).filter_map(|line| line.trim().split_once(' '))
}

pub fn rules() -> &'static [Rule] {
    &RULES
}

/// Finds a rule by its id without the prefix that all share.
pub fn rule(id: &str) -> Option<&'static Rule> {
    RULES.iter().find(|rule| rule.id.strip_prefix(ID_PREFIX) == Some(id))
}

/// Whether any rule or fact speaks of the program.
pub fn knows(program: &str) -> bool {
    PATTERNS.contains_key(program)
}

pub fn meanings(call: &Call) -> impl Iterator<Item = Meaning> {
    let rows = PATTERNS.get(call.name).into_iter().flatten();
    rows.filter(|(pattern, _)| pattern.matches(call.args)).map(|(_, meaning)| *meaning)
}
