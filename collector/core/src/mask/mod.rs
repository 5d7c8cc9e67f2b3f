//! Replaces secrets with `[secret:KIND:fingerprint]` before text is hashed, judged or stored.
//!
//! Text is never parsed as JSON. The scanners read through escapes of any depth and never cut one,
//! nor cross the quote that ends a string, which is why JSON stays valid, even when cut short.

mod colour;
mod command;
mod escape;
mod field;
mod mark;
mod name;
mod personal;
mod place;
mod private_key;
mod scan;
mod telemetry;
#[cfg(test)]
mod tests;
mod token;
mod value;

use std::borrow::Cow;
use std::ops::Range;

use regex::{Regex, RegexSet};
use serde::{Deserialize, Serialize};

use colour::Uncoloured;
use escape::Nesting;
pub use mark::{Mark, has_marks, secret_marks};
use personal::Personal;
use scan::Scanner;

/// No built-in rule masks anything in a shorter text.
const MIN_TEXT_BYTES: usize = 6;
/// No token with a prefix is shorter.
const MIN_TOKEN_BYTES: usize = 20;
/// A mark can lay bare a secret that was glued to the one it replaced.
const MAX_PASSES: usize = 8;

/// The `masking` section of the config.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Also mask personal data.
    pub personal_data: bool,
    /// Further kinds of secret.
    pub patterns: Vec<Pattern>,
    /// Regular expressions. A value that one matches whole is never masked.
    pub allow: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Pattern {
    /// The KIND of its marks.
    pub name: String,
    /// What to mask: its first group if it has one, else the whole match.
    pub regex: String,
}

/// A stretch of text to replace.
struct Hit<'a> {
    range: Range<usize>,
    class: &'static str,
    kind: &'a str,
    /// What to fingerprint, where that is not just the unescaped text of `range`.
    identity: Option<String>,
}

impl<'a> Hit<'a> {
    fn secret(range: Range<usize>, kind: &'a str) -> Self {
        Self { range, class: mark::SECRET, kind, identity: None }
    }
}

pub struct Masker {
    key: [u8; 32],
    scanner: Scanner,
    personal: Option<Personal>,
    patterns: Vec<(String, Regex)>,
    allow: RegexSet,
}

impl Masker {
    /// `key` makes fingerprints comparable within an installation and useless outside it.
    pub fn new(key: [u8; 32], settings: &Settings) -> Result<Self, Vec<String>> {
        let mut problems = Vec::new();
        let mut patterns = Vec::new();
        for (index, Pattern { name, regex }) in settings.patterns.iter().enumerate() {
            let place = format!("masking.patterns[{index}]");
            if !mark::is_kind(name) {
                problems.push(format!("{place}.name: use 1 to 32 of a-z, 0-9, _ and -: {name:?}"));
            }
            match Regex::new(regex) {
                Ok(regex) if regex.is_match("") => {
                    problems.push(format!("{place}.regex: it matches the empty text"));
                }
                Ok(regex) => patterns.push((name.clone(), regex)),
                Err(error) => problems.push(format!("{place}.regex: {error}")),
            }
        }
        for (index, regex) in settings.allow.iter().enumerate() {
            if let Err(error) = Regex::new(regex) {
                problems.push(format!("masking.allow[{index}]: {error}"));
            }
        }
        if !problems.is_empty() {
            return Err(problems);
        }
        let allow = RegexSet::new(settings.allow.iter().map(|regex| format!("^(?:{regex})$")))
            .map_err(|error| vec![format!("masking.allow: {error}")])?;
        let scanner = Scanner::new().map_err(|error| vec![error.to_string()])?;
        let personal = settings.personal_data.then(Personal::new).transpose();
        let personal = personal.map_err(|error| vec![error.to_string()])?;
        Ok(Self { key, scanner, personal, patterns, allow })
    }

    /// Masks the value of the attribute `key` (empty for a body). JSON stays valid JSON, and
    /// masking twice changes nothing.
    #[inline]
    pub fn mask<'a>(&self, key: &str, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::Borrowed(text);
        let is_plain = text.len() < MIN_TEXT_BYTES
            || self.personal.is_none() && is_short_word(&text) && !name::may_hold(key);
        if is_plain && self.patterns.is_empty() {
            return text;
        }
        for _ in 0..MAX_PASSES {
            let Some(masked) = self.pass(key, &text) else { break };
            text = Cow::Owned(masked);
        }
        text
    }

    fn pass(&self, key: &str, text: &str) -> Option<String> {
        let hits = match Uncoloured::of(text) {
            Some(shown) => self.find_in_colour(key, &shown),
            None => self.find(key, text),
        };
        if hits.is_empty() { None } else { self.replace(text, hits) }
    }

    fn has_options(&self) -> bool {
        self.personal.is_some() || !self.patterns.is_empty()
    }

    fn find(&self, key: &str, text: &str) -> Vec<Hit<'_>> {
        let mut hits = Vec::new();
        place::attribute(key, text, &mut hits);
        self.scanner.scan(text, &mut hits);
        if self.has_options() && !name::is_identity(key) {
            self.find_patterns(text, &mut hits);
            if let Some(personal) = &self.personal {
                personal.scan(text, &mut hits);
            }
        }
        hits
    }

    fn find_in_colour(&self, key: &str, shown: &Uncoloured) -> Vec<Hit<'_>> {
        let mut hits = self.find(key, &shown.text);
        // A change of colour also parts a token from the word before it.
        for part in shown.parts_after_words() {
            hits.extend(
                self.scanner
                    .token_at(&shown.text[part.clone()], 0)
                    .map(|hit| Hit { range: part.start..part.start + hit.range.end, ..hit }),
            );
        }
        for hit in &mut hits {
            let plain = || escape::unescape(&shown.text[hit.range.clone()]);
            hit.identity = hit.identity.take().or_else(|| Some(plain()));
            hit.range = shown.original(hit.range.clone());
        }
        hits
    }

    fn find_patterns<'a>(&'a self, text: &str, hits: &mut Vec<Hit<'a>>) {
        for (name, regex) in &self.patterns {
            for groups in regex.captures_iter(text) {
                let found = groups.get(1).unwrap_or_else(|| groups.get_match());
                hits.push(Hit::secret(escape::inside_string(text, found.range()), name));
            }
        }
    }

    fn replace(&self, text: &str, mut hits: Vec<Hit>) -> Option<String> {
        hits.sort_by_key(|hit| (hit.range.start, std::cmp::Reverse(hit.range.end)));
        let mut earlier_marks = mark::ranges(text).peekable();
        let mut nesting = Nesting::new(text);
        let mut masked = String::new();
        let mut done = 0;
        for Hit { range, class, kind, identity } in hits {
            while earlier_marks.next_if(|mark| mark.end <= range.start).is_some() {}
            let touches_mark = earlier_marks.peek().is_some_and(|mark| mark.start < range.end);
            if range.is_empty() || range.start < done || touches_mark {
                continue;
            }
            let plain = escape::unescape(&text[range.clone()]);
            if self.allow.is_match(&plain) {
                continue;
            }
            let Some(quote) = nesting.quote_for(range.clone()) else { continue };
            let fingerprint = blake3::keyed_hash(&self.key, identity.unwrap_or(plain).as_bytes());
            let fingerprint = &fingerprint.to_hex()[..mark::FINGERPRINT_DIGITS];
            let before = &text[done..range.start];
            masked.extend([before, &quote, "[", class, ":", kind, ":", fingerprint, "]", &quote]);
            done = range.end;
        }
        (done > 0).then(|| masked + &text[done..])
    }
}

/// Most attribute values: too short for a token, and with no room for a name beside a value.
fn is_short_word(text: &str) -> bool {
    text.len() < MIN_TOKEN_BYTES
        && text.bytes().all(|byte| byte > b'>' || matches!(byte, b'-'..=b'9'))
}
