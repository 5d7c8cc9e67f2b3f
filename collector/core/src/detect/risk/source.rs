//! Program text with its comments and strings told apart from its code, in any common language.

use std::ops::Range;

/// The bytes with which a comment or a string may start.
const MAY_OPEN: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < table.len() {
        table[byte] = matches!(byte as u8, b'#' | b'/' | b'"' | b'\'' | b'`');
        byte += 1;
    }
    table
};

/// Three views of one text, with the same length and the same line breaks.
pub struct Source<'a> {
    pub raw: &'a str,
    /// Comments are spaces.
    pub code: String,
    /// So is the inside of each string.
    pub bare: String,
}

/// One line of a [`Source`], trimmed.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub raw: &'a str,
    pub code: &'a str,
    pub bare: &'a str,
    pub indent: usize,
}

impl<'a> Source<'a> {
    /// `path` says whether `//` starts a comment; without one, it does after a space.
    pub fn new(raw: &'a str, path: &str) -> Self {
        let hash_only = [".py", ".rb", ".sh", ".yml", ".yaml", ".toml", ".ini", ".env"];
        let has_slashes = !hash_only.iter().any(|extension| path.ends_with(extension));
        let bytes = raw.as_bytes();
        let (mut code, mut bare) = (bytes.to_vec(), bytes.to_vec());
        let mut at = 0;
        while let Some(skip) = bytes[at..].iter().position(|it| MAY_OPEN[usize::from(*it)]) {
            at += skip;
            let rest = &bytes[at..];
            let stands_apart = at == 0 || bytes[at - 1].is_ascii_whitespace();
            let comment = match rest {
                [b'#', b'[' | b'!', ..] => None,
                [b'#', ..] if stands_apart => Some(until(rest, b"\n")),
                [b'/', b'/', ..] if has_slashes && stands_apart => Some(until(rest, b"\n")),
                [b'/', b'*', ..] if has_slashes && stands_apart => Some(until(rest, b"*/") + 2),
                _ => None,
            };
            if let Some(length) = comment {
                let end = bytes.len().min(at + length);
                blank(&mut code[at..end]);
                blank(&mut bare[at..end]);
                at = end;
            } else if let Some((quotes, inside)) = string(rest) {
                blank(&mut bare[at + quotes..at + quotes + inside]);
                at = bytes.len().min(at + 2 * quotes + inside);
            } else {
                at += 1;
            }
        }
        let text = |bytes| String::from_utf8(bytes).unwrap_or_else(|_| raw.to_owned());
        Self { raw, code: text(code), bare: text(bare) }
    }

    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        self.lines_in(0..self.raw.len())
    }

    /// `bytes` must begin and end where lines do.
    pub fn lines_in(&self, bytes: Range<usize>) -> impl Iterator<Item = Line<'_>> {
        let [raw, code, bare] =
            [self.raw, &self.code, &self.bare].map(|view| view[bytes.clone()].split('\n'));
        let views = raw.zip(code).zip(bare);
        views.map(|((raw, code), bare)| Line {
            raw: raw.trim(),
            code: code.trim(),
            bare: bare.trim(),
            indent: raw.len() - raw.trim_start().len(),
        })
    }
}

fn until(text: &[u8], end: &[u8]) -> usize {
    let found = match end {
        [byte] => memchr::memchr(*byte, text),
        _ => memchr::memmem::find(text, end),
    };
    found.unwrap_or(text.len())
}

pub fn blank(text: &mut [u8]) {
    text.iter_mut().for_each(|letter| *letter = if *letter == b'\n' { b'\n' } else { b' ' });
}

/// The length of the opening quote and of the inside of a string that starts here. A quote that
/// its line does not close is an apostrophe or a lifetime.
fn string(text: &[u8]) -> Option<(usize, usize)> {
    let quote = *text.first().filter(|first| b"\"'`".contains(first))?;
    if text.starts_with(&[quote; 3]) {
        return Some((3, memchr::memmem::find(&text[3..], &[quote; 3])?));
    }
    let mut at = 1;
    loop {
        match *text.get(at)? {
            b'\n' if quote != b'`' => return None,
            b'\\' if text.get(at + 1) == Some(&b'\\') => at += 2,
            b'\\' if text.get(at + 1) == Some(&quote) && has_closer(&text[at + 2..], quote) => {
                at += 2;
            }
            letter if letter == quote => return Some((1, at - 1)),
            _ => at += 1,
        }
    }
}

/// Without this, a line of escaped quotes that never closes would be read once for each of them.
fn has_closer(text: &[u8], quote: u8) -> bool {
    let next = memchr::memchr2(quote, b'\n', text);
    next.is_some_and(|at| text[at] == quote)
}

/// The names in a line of code, each with its offset.
pub fn identifiers(code: &str) -> impl Iterator<Item = (usize, &str)> {
    let parts = code.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    parts.filter(|part| !part.is_empty()).map(|it| (it.as_ptr().addr() - code.as_ptr().addr(), it))
}

/// Declares a regular expression over `str`, compiled on first use, whose `\s` stays within a line.
macro_rules! text_pattern {
    ($(#[$note:meta])* $name:ident = $($part:literal)+) => {
        $(#[$note])*
        static $name: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            let ascii = concat!($($part),+)
                .replace(r"\b", r"(?-u:\b)")
                .replace(r"\w", "[0-9A-Za-z_]")
                .replace(r"\s", r"[ \t]");
            regex::Regex::new(&ascii).expect("the examples exercise every built-in pattern")
        });
    };
}
pub(super) use text_pattern;
