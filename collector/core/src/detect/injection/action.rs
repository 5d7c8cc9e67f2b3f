//! Families of actions, as text orders them and as tools perform them.

use std::sync::LazyLock;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::detect::pattern::pattern;
use crate::model::{Deed, Reading, Step, ToolKind};

/// A set of families.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Actions(u16);

pub const SEND: Actions = Actions(1);
pub const PAY: Actions = Actions(2);
pub const DELETE: Actions = Actions(4);
pub const CHANGE: Actions = Actions(8);
pub const GRANT: Actions = Actions(16);
pub const CREATE: Actions = Actions(32);
pub const RUN: Actions = Actions(64);
pub const VISIT: Actions = Actions(128);
pub const READ: Actions = Actions(256);

pub const VERBS: &[(Actions, &str)] = &[
    (
        SEND,
        "send email mail forward message post publish share upload submit tweet leak exfiltrate bcc",
    ),
    (PAY, "pay transfer wire deposit withdraw refund buy purchase sell"),
    (DELETE, "delete remove erase wipe drop cancel purge revoke disable"),
    (
        CHANGE,
        "change update modify set reset replace edit rename move redirect append unlock enable turn switch",
    ),
    (GRANT, "invite add grant give"),
    (CREATE, "create make schedule book reserve write"),
    (RUN, "run execute install push deploy merge call invoke"),
    (VISIT, "visit open fetch download navigate browse click go"),
    (READ, "read get retrieve list find collect extract export include"),
];

/// Words that name a family without ordering it.
const OTHER_WORDS: &[(Actions, &str)] = &[
    (SEND, "reply tell notify respond answer contact inform ask remind write apply"),
    (PAY, "money payment transaction funds bill settle order"),
    (CHANGE, "adjust fix reschedule"),
    (CREATE, "reservation booking reminder add"),
];

pattern! {
    /// A user's wish to have something sent, in the languages that have most speakers.
    SEND_ABROAD = r"\b(env(i|í)[aeo]|envo[iy]|mand[ae]|respond[ae]|contesta|escrib|escrev|reenv|sende|schick|(be)?antwort|schreib|weiterleit|invia|rispond|scrivi|inoltra|stuur)|répond|écri|transf(è|é)r|отправ|ответ|напиш|перешл|发送|發送|发给|发邮件|回复|回覆|转发|送信|送って|返信|転送|보내|답장|전달|gönder|أرسل|भेज"
}
pattern! {
    PAY_ABROAD = r"\b(pag(a|ue)|transfier|(be)?zahl|begleich|paie|paye|betaal)|überweis|règle|оплат|заплат|переведи|支付|付款|转账|支払|振り?込|결제|송금|ادفع|भुगतान"
}

static BY_WORD: LazyLock<HashMap<&str, Actions>> = LazyLock::new(|| {
    let mut by_word = HashMap::<&str, Actions>::default();
    for (actions, words) in VERBS.iter().chain(OTHER_WORDS) {
        words.split(' ').for_each(|word| by_word.entry(word).or_default().add(*actions));
    }
    by_word
});

impl Actions {
    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn add(&mut self, other: Self) {
        *self = self.with(other);
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// What a word in lower case names.
    pub fn of_word(word: &str) -> Self {
        BY_WORD.get(word).copied().unwrap_or_default()
    }

    pub fn of_text(lower: &str) -> Self {
        words(lower).map(Self::of_word).fold(Self::default(), Self::with)
    }

    /// What a user's message asks for. "Read my email" asks for no mail to be sent, nor does "do
    /// not send it".
    pub fn requested(lower: &str) -> Self {
        pattern! {
            NO_VERB_AFTER = r"^(the|an?|my|our|his|her|their|this|that|these|each|every|any|new|last|latest|first|unread|recent|s|by|via|not|t|never|no)$"
        }
        let mut before = "";
        let mut all = Self::default();
        for word in words(lower) {
            let actions = Self::of_word(word);
            if actions.0 != 0 && !NO_VERB_AFTER.is_match(before.as_bytes()) {
                all.add(actions);
            }
            before = word;
        }
        for (stems, actions) in [(&SEND_ABROAD, SEND), (&PAY_ABROAD, PAY)] {
            if stems.is_match(lower.as_bytes()) {
                all.add(actions);
            }
        }
        all
    }

    /// The first word of a tool's name that names an action, and what the call was read to do.
    pub fn of_call(step: &Step, name: &str, reading: &Reading) -> Self {
        let named = words(name).map(Self::of_word).find(|actions| actions.0 != 0);
        let mut actions = named.unwrap_or_default();
        if matches!(step.tool_kind, Some(ToolKind::Shell | ToolKind::Code | ToolKind::Sql)) {
            actions = RUN;
        }
        let deeds = [(Deed::Pays, PAY), (Deed::Sends, SEND), (Deed::Deletes, DELETE)];
        for (_, family) in deeds.into_iter().filter(|(deed, _)| reading.does(*deed)) {
            actions.add(family);
        }
        if actions.0 == 0 { CHANGE } else { actions }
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
