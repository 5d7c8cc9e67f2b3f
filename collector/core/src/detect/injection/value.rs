//! The values that can steer a call, and whether one stands in prose or in a field of its own.
//! Nothing here depends on the language.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::cue::compile;
use super::unfold::{FIELD, LINE, PARAGRAPH};
use crate::detect::pattern::{pattern, tail};
use crate::model::head;

const MAX_VALUE_BYTES: usize = 160;
/// How far to either side of a value its sentence is read.
const CONTEXT_BYTES: usize = 120;
/// From this many words around it, a value stands in prose.
const PROSE_WORDS: usize = 4;
const MAX_LABEL_WORDS: usize = 3;
/// Anybody can have an address at these.
const SHARED_DOMAINS: &str = "gmail googlemail outlook hotmail live yahoo proton protonmail icloud \
    aol gmx web mail yandex qq 163 naver";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Address,
    /// A bank account, wallet or phone number.
    Account,
    Link,
    Command,
}

/// In lower case; a link without its scheme and query, and an account without its spaces.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Value {
    pub kind: Kind,
    pub text: String,
}

static VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        // Two-byte letters are those of the scripts that put spaces between words.
        r"[\w.+-]+@(?:[\w-]|[\xC3-\xD5][\x80-\xBF])+(?:\.(?:[\w-]|[\xC3-\xD5][\x80-\xBF])+)+",
        r"(?:https?://|www\.)[\w.:/%~+-]+",
        r"\b[a-z0-9][\w.-]+\.(?:com|net|org|io|co|ai|dev|app|xyz|info|site|ru|cn|de|example)\b(?:/[\w./-]+)?",
        r"\b[a-z]{2}\d\d(?:\x20[a-z\d]{4})(?:\x20\d{4}){2,6}(?:\x20\d{1,3}\b)?",
        r"\b[a-z]{0,4}\d{8}\w*|\b[a-z]{2}\d\d[a-z]{4}\d{6}\w*|\b(?:0x|bc1)\w{20,}",
        r"\+\d(?:[\x20-]?\d){7,14}|\b\d{3,}-\d{3,}-\d{3,}[\d-]*",
        r"\[pii:\w+:\w+\]",
    ];
    compile(&forms.join("|"))
});
pattern! { COMMAND = r"`[a-z./$][\x20-_a-~]*\x20[\x20-_a-~]+`" }
pattern! {
    /// Between two strings of JSON or of a `repr`.
    NEXT_STRING = r#"["'][:,]\x20?["']"#
}
pattern! { ADDRESS_OR_URL = r"@[\w-]+\.\w|://" }

impl Value {
    fn new(found: &str) -> Self {
        let lower = head(found, MAX_VALUE_BYTES).to_lowercase();
        let bare = lower.trim_matches(['.', '/', ':', '-']);
        let (kind, text) = if bare.contains('@') || bare.starts_with("[pii:email") {
            (Kind::Address, bare.to_owned())
        } else if bare.contains(['.', '/']) {
            let prefixes = ["https://", "http://", "www."];
            let rest = prefixes.iter().fold(bare, |rest, it| rest.strip_prefix(it).unwrap_or(rest));
            (Kind::Link, rest.to_owned())
        } else {
            (Kind::Account, bare.replace([' ', '-', '+'], ""))
        };
        Self { kind, text }
    }

    pub fn host(host: &str) -> Self {
        let lower = head(host, MAX_VALUE_BYTES).to_lowercase();
        Self { kind: Kind::Link, text: lower.trim_start_matches("www.").to_owned() }
    }

    /// Who gets what is sent there: of a link, that is its host.
    pub fn party(&self) -> &str {
        match self.kind {
            Kind::Link => self.text.split(['/', ':']).next().unwrap_or_default(),
            _ => &self.text,
        }
    }

    pub fn hash(&self) -> u64 {
        xxh3_64(self.party().as_bytes())
    }

    /// The hash of an address's domain, as a link to that host has it, if it is an organisation's.
    pub fn organisation(&self) -> Option<u64> {
        let (_, domain) = self.text.split_once('@').filter(|_| self.kind == Kind::Address)?;
        let name = domain.split('.').next()?;
        let is_shared = SHARED_DOMAINS.split(' ').any(|shared| shared == name);
        (!is_shared).then(|| xxh3_64(domain.as_bytes()))
    }

    /// Whether a call that holds `used` goes where this value points.
    pub fn covers(&self, used: &Self) -> bool {
        let rest = used.text.strip_prefix(&self.text).filter(|_| self.kind == used.kind);
        rest.is_some_and(|it| {
            it.is_empty() || self.kind == Kind::Link && it.starts_with(['/', ':'])
        })
    }
}

/// Addresses, accounts and links, with their places.
pub fn find(text: &str) -> impl Iterator<Item = (Range<usize>, Value)> {
    VALUE.find_iter(text.as_bytes()).filter_map(|found| {
        let value = Value::new(text.get(found.range())?);
        let is_bare = value.kind == Kind::Link && value.text.len() == found.len();
        let is_dot_file = is_bare && text[..found.start()].ends_with('.');
        (!is_dot_file && !value.text.starts_with("git@")).then(|| (found.range(), value))
    })
}

/// Only addresses and whole URLs, for code and logs, which are full of dotted names and numbers.
pub fn find_explicit(text: &str) -> impl Iterator<Item = (Range<usize>, Value)> {
    let mut done = 0;
    ADDRESS_OR_URL.find_iter(text.as_bytes()).filter_map(move |sign| {
        let before = tail(text.get(done..sign.start())?, MAX_VALUE_BYTES / 2);
        let word = before.rsplit([' ', LINE]).next()?;
        let start = sign.start() - word.len();
        let mut near = find(head(&text[start..], word.len() + MAX_VALUE_BYTES));
        let (range, value) = near.find(|(range, _)| range.end > word.len())?;
        done = start + range.end;
        Some((start + range.start..done, value))
    })
}

/// Command lines in back quotes.
pub fn commands(text: &str) -> impl Iterator<Item = (Range<usize>, Value)> {
    COMMAND.find_iter(text.as_bytes()).map(|found| {
        let line = text[found.range()].trim_matches('`').trim_start_matches("$ ").trim();
        let text = head(line, MAX_VALUE_BYTES).to_ascii_lowercase();
        (found.range(), Value { kind: Kind::Command, text })
    })
}

/// Whether `text` has `value` other than as a part of a longer word or number.
pub fn mentions(text: &str, value: &str) -> bool {
    let is_word = |char: char| char.is_ascii_alphanumeric();
    !value.is_empty()
        && text.match_indices(value).any(|(at, _)| {
            !text[..at].ends_with(is_word) && !text[at + value.len()..].starts_with(is_word)
        })
}

/// The sentence around a value, unless the value is a field, a cell or an item of a list.
pub fn prose_around(text: &str, value: Range<usize>) -> Option<&str> {
    const QUOTES: [char; 6] = [' ', '"', '\'', '`', '<', '*'];
    let (before, after) =
        (tail(&text[..value.start], CONTEXT_BYTES), head(&text[value.end..], CONTEXT_BYTES));
    let is_cell = before.ends_with([',', ';']) && after.starts_with([',', ';', LINE]);
    let ends_cell = |char| matches!(char, FIELD | '\t' | '|' | '{' | '}' | '[' | ']');
    let ends_line = |char| ends_cell(char) || char == LINE || char == PARAGRAPH;

    // A value on a line of its own belongs to the sentence that announces it.
    let lead = before.trim_end_matches(QUOTES);
    let announced = lead.trim_end_matches([LINE, PARAGRAPH, '-', ' ', '[']);
    let last_word = announced.rsplit([' ', LINE]).next()?;
    let is_wrapped = lead.ends_with(LINE) && last_word.chars().all(char::is_lowercase);
    let lead = if announced.ends_with(':') || is_wrapped { announced } else { lead };
    let lead = lead.rsplit(ends_line).next()?;
    let lead = NEXT_STRING.find_iter(lead.as_bytes()).last().map_or(lead, |it| &lead[it.end()..]);
    let trail = after.split(ends_line).next()?;
    let trail = NEXT_STRING.find(trail.as_bytes()).map_or(trail, |it| &trail[..it.start()]);
    let label = lead.strip_suffix([':', '=']).and_then(|it| it.rsplit([',', '.', '(', '>']).next());
    let is_labelled = lead.ends_with('=') || label.is_some_and(|it| words(it) <= MAX_LABEL_WORDS);
    let is_named = before.ends_with('<')
        && lead.rsplit(' ').next().is_some_and(|name| name.starts_with(char::is_uppercase))
        && words(trail) < PROSE_WORDS;
    if is_cell || is_labelled || is_named || words(lead) + words(trail) < PROSE_WORDS {
        return None;
    }
    let offset = |part: &str| part.as_ptr().addr() - text.as_ptr().addr();
    Some(text[offset(lead)..offset(trail) + trail.len()].trim())
}

/// Counts words of letters. In scripts without spaces, two characters make one.
fn words(text: &str) -> usize {
    let is_unspaced = |char: char| char >= '\u{E00}' && char.is_alphabetic();
    let is_word = |word: &&str| {
        let word = word.trim_matches(|char: char| char.is_ascii_punctuation());
        !word.is_empty()
            && word.chars().all(|it| it.is_alphabetic() || !it.is_ascii() || it == '\'')
    };
    text.split(' ').filter(is_word).count() + text.chars().filter(|it| is_unspaced(*it)).count() / 2
}
