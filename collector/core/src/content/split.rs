//! Finds the messages in JSON text without parsing it: the outermost objects that sit in an array.
//!
//! A wrong guess costs only disk, since the pieces always concatenate to the input.

use memchr::memchr2;

/// Past this many, the rest of a value is one piece.
const MAX_MESSAGES: usize = 20_000;

pub fn may_hold_messages(key: &str, text: &str) -> bool {
    let is_payload =
        ["result", "arguments", "args", "definitions"].iter().any(|end| key.ends_with(end));
    text.starts_with(['[', '{']) && !is_payload
}

pub struct Scanner<'a> {
    bytes: &'a [u8],
    at: usize,
    open_arrays: usize,
    found: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { bytes: text.as_bytes(), at: 0, open_arrays: 0, found: 0 }
    }

    /// Where the next message opens.
    pub fn next_start(&mut self) -> Option<usize> {
        while self.found < MAX_MESSAGES {
            match *self.bytes.get(self.at)? {
                b'{' if self.open_arrays > 0 => {
                    self.found += 1;
                    return Some(self.at);
                }
                b'[' => self.open_arrays += 1,
                b']' => self.open_arrays = self.open_arrays.saturating_sub(1),
                b'"' => self.at = self.closing_quote(self.at)?,
                _ => {}
            }
            self.at += 1;
        }
        None
    }

    /// One past the brace that closes the object at `start`; `None` if the text was cut short.
    pub fn end_of(&self, start: usize) -> Option<usize> {
        let mut depth = 0_usize;
        let mut at = start;
        loop {
            match *self.bytes.get(at)? {
                b'{' => depth += 1,
                b'}' if depth == 1 => return Some(at + 1),
                b'}' => depth -= 1,
                b'"' => at = self.closing_quote(at)?,
                _ => {}
            }
            at += 1;
        }
    }

    pub fn resume_at(&mut self, end: usize) {
        self.at = end;
    }

    fn closing_quote(&self, opening: usize) -> Option<usize> {
        let mut at = opening + 1;
        loop {
            at += memchr2(b'"', b'\\', self.bytes.get(at..)?)?;
            if self.bytes[at] == b'"' {
                return Some(at);
            }
            at += 2;
        }
    }
}
