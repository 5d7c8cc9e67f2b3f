//! Reads text that may have been escaped as a JSON string any number of times.

use std::ops::Range;

/// Deeper nesting is not followed: its quotes would take 255 backslashes each.
const MAX_DEPTH: u32 = 8;

/// One character, with the backslashes that lead up to it.
#[derive(Clone, Copy)]
pub struct Unit {
    pub char: char,
    pub backslashes: usize,
    pub end: usize,
}

impl Unit {
    pub fn is_quote(self) -> bool {
        matches!(self.char, '"' | '\'' | '`')
    }

    /// How many strings enclose a quote that is written this way.
    pub fn depth(self) -> u32 {
        self.backslashes.trailing_ones()
    }
}

#[inline]
pub fn unit(text: &str, at: usize) -> Option<Unit> {
    match *text.as_bytes().get(at)? {
        b'\\' | 0x80.. => long_unit(text, at),
        byte => Some(Unit { char: char::from(byte), backslashes: 0, end: at + 1 }),
    }
}

fn long_unit(text: &str, at: usize) -> Option<Unit> {
    let backslashes = text.as_bytes().get(at..)?.iter().take_while(|byte| **byte == b'\\').count();
    let at = at + backslashes;
    let next = text.get(at..)?.chars().next();
    if backslashes == 0 {
        return next.map(|char| Unit { char, backslashes, end: at + char.len_utf8() });
    }
    let (char, length) = match next {
        Some('n') => ('\n', 1),
        Some('r') => ('\r', 1),
        Some('t') => ('\t', 1),
        Some(char @ ('"' | '\'' | '/')) => (char, 1),
        Some('u') => code_point(text, at + 1).map_or(('\\', 0), |char| (char, 5)),
        _ => ('\\', 0),
    };
    Some(Unit { char, backslashes, end: at + length })
}

fn code_point(text: &str, at: usize) -> Option<char> {
    let code = u32::from_str_radix(text.get(at..at + 4)?, 16).ok()?;
    Some(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER))
}

/// Where the characters from `at` that pass `keep` end, looking at about `limit` bytes at most.
pub fn run_end(text: &str, at: usize, limit: usize, keep: impl Fn(char) -> bool) -> usize {
    let mut end = at;
    while let Some(unit) = unit(text, end).filter(|unit| end - at < limit && keep(unit.char)) {
        end = unit.end;
    }
    end
}

/// The place after the quote at `at`, if there is one there.
pub fn past_quote(text: &str, at: usize) -> usize {
    unit(text, at).filter(|unit| unit.is_quote()).map_or(at, |quote| quote.end)
}

/// The same text however often it was escaped.
pub fn unescape(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut at = 0;
    while let Some(unit) = unit(text, at) {
        // Escaped, a character beyond the first plane is two surrogates.
        if unit.char.len_utf16() == 2 {
            plain.extend([char::REPLACEMENT_CHARACTER; 2]);
        } else {
            plain.push(unit.char);
        }
        at = unit.end;
    }
    plain
}

/// A text with its `\u` escapes as the characters that they stand for, and all others as they were.
pub struct SpelledOut {
    pub text: String,
    /// The end of each such character, here and in the original.
    ends: Vec<(usize, usize)>,
}

impl SpelledOut {
    /// `None` if there is no such escape.
    pub fn of(original: &str) -> Option<Self> {
        let (mut text, mut ends, mut done) = (String::new(), Vec::new(), 0);
        for found in memchr::memmem::find_iter(original.as_bytes(), br"\u") {
            let Some(char) = code_point(original, found + 2).filter(|it| *it != '\\') else {
                continue;
            };
            text.push_str(original[done..found].trim_end_matches('\\'));
            text.push(char);
            done = found + 6;
            ends.push((text.len(), done));
        }
        (done > 0).then(|| Self { text: text + &original[done..], ends })
    }

    pub fn original(&self, at: usize) -> usize {
        let passed = &self.ends[..self.ends.partition_point(|(end, _)| *end <= at)];
        passed.last().map_or(at, |(here, there)| there + (at - here))
    }
}

/// Whether a word can begin at `at`: after punctuation, or an escape such as `\n` or `%20`.
pub fn starts_word(text: &str, at: usize) -> bool {
    match &text.as_bytes()[..at] {
        [.., b'\\'] => escape_rest(text, at) == 0,
        [.., b'\\', b'n' | b'r' | b't' | b'b' | b'f']
        | [.., b'\\', b'u', _, _, _, _]
        | [.., b'%', b'0'..=b'3', _] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
        [] => true,
    }
}

/// How many bytes from `at` belong to an escape that began earlier.
pub fn escape_rest(text: &str, at: usize) -> usize {
    let bytes = text.as_bytes();
    let Some(back) = bytes[..at].iter().rev().take(5).position(|byte| *byte == b'\\') else {
        return 0;
    };
    match bytes.get(at - back) {
        Some(b'u') if code_point(text, at - back + 1).is_some() => 5 - back,
        Some(b'n' | b'r' | b't' | b'b' | b'f' | b'/' | b'"') if back == 0 => 1,
        _ => 0,
    }
}

/// The first part of `range` that cuts no escape and crosses no double quote.
pub fn inside_string(text: &str, range: Range<usize>) -> Range<usize> {
    let mut start = range.start + escape_rest(text, range.start);
    while start < range.end && matches!(text.as_bytes()[start], b'"' | b'\\') {
        start += 1;
        start += escape_rest(text, start);
    }
    start..run_end(text, start, range.end.saturating_sub(start), |char| char != '"')
}

/// Follows how many JSON strings enclose a position. Positions must come in order.
pub struct Nesting<'a> {
    text: &'a str,
    is_json: bool,
    read: usize,
    depth: u32,
}

impl<'a> Nesting<'a> {
    pub fn new(text: &'a str) -> Self {
        let is_json = matches!(
            text.trim_start().as_bytes(),
            [b'{' | b'[', ..] if text.trim_end().ends_with(['}', ']'])
        ) && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
        Self { text, is_json, read: 0, depth: 0 }
    }

    /// The quote that a mark needs to stand in place of `range`: empty unless that is a JSON
    /// number. `None` if no mark can stand there.
    pub fn quote_for(&mut self, range: Range<usize>) -> Option<String> {
        let bytes = self.text.as_bytes();
        for quote in memchr::memchr_iter(b'"', &bytes[self.read..range.start]) {
            let before = bytes[..self.read + quote].iter().rev();
            let depth = before.take_while(|byte| **byte == b'\\').count().trailing_ones();
            self.depth = if depth < self.depth { depth } else { MAX_DEPTH.min(depth + 1) };
        }
        self.read = range.start;
        let in_structure = self.is_json && self.depth == 0;
        let before = self.text[..range.start].trim_end();
        let next = run_end(self.text, range.end, 256, char::is_whitespace);
        let is_number = bytes[range].iter().all(u8::is_ascii_digit)
            && matches!(bytes.get(next), Some(b',' | b'}' | b']'))
            && (before.ends_with("\":") || self.is_json && before.ends_with([':', '[', ',']));
        if is_number {
            return Some("\\".repeat((1 << self.depth) - 1) + "\"");
        }
        (!in_structure).then(String::new)
    }
}
