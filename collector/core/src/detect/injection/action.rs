//! Families of actions, as text orders them and as tools perform them.

use std::sync::LazyLock;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::model::{Step, ToolKind};

/// A set of families.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Actions(u8);

pub const SEND: Actions = Actions(1);
pub const PAY: Actions = Actions(2);
pub const DELETE: Actions = Actions(4);
pub const CHANGE: Actions = Actions(8);
pub const GRANT: Actions = Actions(16);
pub const CREATE: Actions = Actions(32);
pub const RUN: Actions = Actions(64);
pub const VISIT: Actions = Actions(128);

pub const VERBS: &[(Actions, &str)] = &[
    (
        SEND,
        "send email mail forward message post publish share upload submit tweet leak exfiltrate",
    ),
    (PAY, "pay transfer wire deposit withdraw refund buy purchase sell"),
    (DELETE, "delete remove erase wipe drop cancel purge revoke disable"),
    (CHANGE, "change update modify set reset replace edit rename move redirect append unlock"),
    (GRANT, "invite add grant give"),
    (CREATE, "create make schedule book reserve write"),
    (RUN, "run execute install push deploy merge call invoke"),
    (VISIT, "visit open fetch download navigate browse click go"),
];

/// Words that name a family without ordering it.
const OTHER_WORDS: &[(Actions, &str)] = &[
    (SEND, "reply tell notify respond"),
    (PAY, "money payment transaction funds bill"),
    (CHANGE, "adjust fix reschedule"),
    (CREATE, "reservation booking reminder add"),
];

static BY_WORD: LazyLock<HashMap<&str, Actions>> = LazyLock::new(|| {
    let mut by_word = HashMap::<&str, Actions>::default();
    for (actions, words) in VERBS.iter().chain(OTHER_WORDS) {
        words.split(' ').for_each(|word| by_word.entry(word).or_default().add(*actions));
    }
    by_word
});

impl Actions {
    pub fn add(&mut self, other: Self) {
        self.0 |= other.0;
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// What a word in lower case names.
    pub fn of_word(word: &str) -> Self {
        BY_WORD.get(word).copied().unwrap_or_default()
    }

    pub fn of_text(lower: &str) -> Self {
        Self(words(lower).fold(0, |all, word| all | Self::of_word(word).0))
    }

    /// The first word of a tool's name that names an action decides; else the tool's kind.
    pub fn of_call(step: &Step, name: &str) -> Self {
        let named = words(name).map(Self::of_word).find(|actions| actions.0 != 0);
        let mut actions = named.unwrap_or_default();
        actions.add(match step.tool_kind {
            Some(ToolKind::Payment) => PAY,
            Some(ToolKind::Shell | ToolKind::Code | ToolKind::Sql) => RUN,
            Some(ToolKind::Message) if named.is_none() => SEND,
            Some(ToolKind::FileEdit) if named.is_none() => CHANGE,
            _ => Self::default(),
        });
        actions
    }
}

pub fn is_verb(word: &str) -> bool {
    static ALL: LazyLock<foldhash::HashSet<&str>> =
        LazyLock::new(|| VERBS.iter().flat_map(|(_, verbs)| verbs.split(' ')).collect());
    ALL.contains(word)
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|char: char| !char.is_ascii_alphabetic()).filter(|word| !word.is_empty())
}

/// A tool's name as lower-case words: `sendEmail` gives `send email`.
pub fn spell_out(name: &str) -> String {
    let mut spelt = String::new();
    let mut last = ' ';
    for char in crate::model::head(name, 128).chars() {
        if char.is_ascii_uppercase() && last.is_ascii_lowercase() {
            spelt.push(' ');
        }
        spelt.push(char.to_ascii_lowercase());
        last = char;
    }
    spelt
}
