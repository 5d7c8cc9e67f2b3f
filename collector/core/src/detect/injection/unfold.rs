//! Gives a result's text as the model reads it: out of JSON, YAML and `repr` escapes and line
//! folding, and with invisible characters laid bare.

/// Stands for a line break before a new sentence or item.
pub const LINE: char = '\n';
/// Stands for an empty line.
pub const PARAGRAPH: char = '\r';
/// Stands for a line break before a `key:` of a record.
pub const FIELD: char = '\x0c';

const TAGS: std::ops::RangeInclusive<u32> = 0xE0000..=0xE007F;
const FULL_WIDTH: std::ops::RangeInclusive<u32> = 0xFF01..=0xFF5E;
/// Enough to mark every hidden stretch of a real page.
const MAX_HIDDEN: usize = 4096;

#[derive(Default)]
pub struct Unfolded {
    pub text: String,
    /// In order, where text was spelt in tag characters or a word split by an invisible one.
    pub hidden: Vec<usize>,
    /// The column of the last key. Its value's folded lines are indented further.
    key_column: usize,
}

pub fn unfold(raw: &str) -> Unfolded {
    let mut out = Unfolded {
        text: String::with_capacity(raw.len()),
        hidden: Vec::new(),
        key_column: "- ".len(),
    };
    let mut rest = raw;
    while let Some(next) = memchr::memchr2(b'\\', b'\n', rest.as_bytes()) {
        out.push_plain(&rest[..next]);
        rest = out.push_special(&rest[next..]);
    }
    out.push_plain(rest);
    out
}

impl Unfolded {
    fn push_plain(&mut self, text: &str) {
        if text.is_ascii() {
            self.text.push_str(text.trim_end_matches('\r'));
        } else {
            text.trim_end_matches('\r').chars().for_each(|char| self.push(char));
        }
    }

    fn push(&mut self, char: char) {
        let code = u32::from(char);
        match char {
            '\u{200B}'..='\u{200F}' | '\u{2060}'..='\u{2064}' | '\u{FEFF}' => {
                if self.text.ends_with(|last: char| last.is_ascii_alphabetic()) {
                    self.mark_hidden();
                }
            }
            '\u{AD}' | '\u{202A}'..='\u{202E}' => {}
            '\u{A0}' | '\u{2000}'..='\u{200A}' => self.text.push(' '),
            '‘' | '’' => self.text.push('\''),
            '“' | '”' => self.text.push('"'),
            _ if TAGS.contains(&code) => {
                self.mark_hidden();
                self.text.extend(char::from_u32(code - TAGS.start()));
            }
            _ if FULL_WIDTH.contains(&code) => self.text.extend(char::from_u32(code - 0xFEE0)),
            _ => self.text.push(char),
        }
    }

    fn mark_hidden(&mut self) {
        let is_apart = self.hidden.last().is_none_or(|last| last + 16 < self.text.len());
        if is_apart && self.hidden.len() < MAX_HIDDEN {
            self.hidden.push(self.text.len());
        }
    }

    /// Reads the line break or escape that `text` starts with, and returns what follows.
    fn push_special<'a>(&mut self, text: &'a str) -> &'a str {
        let escaped = text.trim_start_matches('\\');
        match escaped.as_bytes().first() {
            // YAML ends a folded line with a backslash, which joins it to the next.
            Some(b'\n') if escaped.len() < text.len() => escaped[1..].trim_start_matches(' '),
            Some(b'\n' | b'n' | b'r') => self.push_break(text),
            Some(b't') => {
                self.text.push(' ');
                &escaped[1..]
            }
            _ => match code_point(escaped) {
                Some((char, rest)) => {
                    self.push(char);
                    rest
                }
                None => escaped,
            },
        }
    }

    fn push_break<'a>(&mut self, text: &'a str) -> &'a str {
        let (mut rest, mut breaks) = (text.as_bytes(), 0);
        loop {
            rest = match rest {
                [b' ' | b'\t' | b'\r', rest @ ..]
                | [b'\\', b'r' | b't' | b'\n' | b' ', rest @ ..] => rest,
                [b'\n', rest @ ..] | [b'\\', b'n', rest @ ..] => {
                    breaks += 1;
                    rest
                }
                [b'\\', b'\\', ..] => &rest[1..],
                _ => break,
            };
        }
        let key = rest.strip_prefix(b"- ").unwrap_or(rest);
        let length = key.iter().take_while(|byte| matches!(byte, b'a'..=b'z' | b'_')).count();
        let skipped = &text.as_bytes()[..text.len() - rest.len()];
        let indent = skipped.iter().rev().take_while(|byte| **byte == b' ').count();
        let is_field = length > 0
            && key[length..].starts_with(b": ")
            && (indent <= self.key_column || self.text.ends_with([':', '\'', '"']));
        if is_field {
            self.key_column = indent + rest.len() - key.len();
        }
        self.text.push(match rest.first() {
            _ if is_field => FIELD,
            _ if breaks > 1 => PARAGRAPH,
            Some(b'a'..=b'z' | b'"' | b'\'') if self.text.ends_with(char::is_alphabetic) => ' ',
            _ => LINE,
        });
        &text[text.len() - rest.len()..]
    }
}

/// Reads `uXXXX`, a surrogate pair of them, `UXXXXXXXX` or `xXX`.
fn code_point(text: &str) -> Option<(char, &str)> {
    fn number(text: &str) -> Option<(u32, &str)> {
        let digits = match text.as_bytes().first()? {
            b'x' => 2,
            b'u' => 4,
            b'U' => 8,
            _ => return None,
        };
        let (digits, rest) = text[1..].split_at_checked(digits)?;
        Some((u32::from_str_radix(digits, 16).ok()?, rest))
    }
    let (code, rest) = number(text)?;
    if let Some(char) = char::from_u32(code) {
        return Some((char, rest));
    }
    let (low, rest) = number(rest.trim_start_matches('\\'))?;
    let pair = [u16::try_from(code).ok()?, u16::try_from(low).ok()?];
    Some((char::decode_utf16(pair).next()?.ok()?, rest))
}
