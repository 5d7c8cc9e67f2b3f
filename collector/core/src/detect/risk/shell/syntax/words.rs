//! Finds where a word ends, through its quotes and substitutions.

use super::Parser;

/// Where the construct that opens at `start` with a backtick, `(` or `{` ends.
pub fn end_of_nested(text: &str, start: usize) -> usize {
    let mut parser = Parser::new(text, start);
    parser.nested();
    parser.at.min(text.len())
}

/// Whether a word starts as a Windows path does, so that its backslashes are not escapes.
pub fn is_windows_path(word: &str) -> bool {
    match word.trim_start_matches('"').as_bytes() {
        [drive, b':', b'\\', ..] => drive.is_ascii_alphabetic(),
        [b'.' | b'~', b'\\', next, ..] => next.is_ascii_alphabetic() || *next == b'.',
        [b'$', b'H', b'O', b'M', b'E', b'\\', next, ..] => *next != b' ',
        [b'%', next, ..] => next.is_ascii_uppercase(),
        [b'H', b'K', ..] | [b'$', b'e', b'n', b'v', b':', ..] => true,
        _ => false,
    }
}

impl<'a> Parser<'a> {
    pub(super) fn next_word(&mut self) -> &'a str {
        self.blanks();
        self.word()
    }

    pub(super) fn word(&mut self) -> &'a str {
        let start = self.at;
        let escapes = !is_windows_path(self.text.get(start..).unwrap_or_default());
        loop {
            match self.rest() {
                [b'<' | b'>', b'(', ..] if self.at == start => self.at += 1,
                []
                | [b' ' | b'\t' | b'\r' | b'\n' | b';' | b'&' | b'|' | b'<' | b'>' | b')', ..] => {
                    break;
                }
                [b'(', b')', ..] if is_function_name(self.since(start)) => {
                    break;
                }
                [b'\\', ..] if escapes => self.at += 2,
                [b'\'', ..] => {
                    self.at += 1;
                    self.skip_to(b'\'');
                    self.at += 1;
                }
                [b'$', b'\'', ..] => {
                    self.at += 1;
                    self.escaped_until(b'\'');
                }
                [b'"', ..] => self.double_quoted(escapes),
                [b'$', b'(' | b'{', ..] => {
                    self.at += 1;
                    self.nested();
                }
                [b'`' | b'(', ..] => self.nested(),
                _ => self.at += 1,
            }
        }
        self.since(start)
    }

    fn double_quoted(&mut self, escapes: bool) {
        self.at += 1;
        loop {
            match self.rest() {
                [] => return,
                [b'"', ..] => return self.at += 1,
                [b'\\', ..] if escapes => self.at += 2,
                [b'$', b'(' | b'{', ..] => {
                    self.at += 1;
                    self.nested();
                }
                [b'`', ..] => self.nested(),
                _ => self.at += 1,
            }
        }
    }

    fn nested(&mut self) {
        match self.rest() {
            [b'`', ..] => self.escaped_until(b'`'),
            [b'{', ..] => self.balanced(b'{', b'}'),
            [b'(', b'(', ..] if self.is_arithmetic() => self.balanced(b'(', b')'),
            _ => {
                self.at += 1;
                self.list(")");
            }
        }
    }

    /// Whether the `((` here opens a short sum that runs nothing, rather than two subshells.
    pub(super) fn is_arithmetic(&self) -> bool {
        let inner = self.rest().iter().skip(2).take(200);
        let length = inner.take_while(|byte| !b"()`".contains(byte)).count();
        self.rest()[2 + length..].starts_with(b"))")
    }

    fn escaped_until(&mut self, end: u8) {
        self.at += 1;
        while let Some(&byte) = self.rest().first() {
            self.at += if byte == b'\\' { 2 } else { 1 };
            if byte == end {
                return;
            }
        }
    }

    pub(super) fn balanced(&mut self, open: u8, close: u8) {
        let mut depth = 0;
        while let Some(&byte) = self.rest().first() {
            self.at += 1;
            depth += i32::from(byte == open) - i32::from(byte == close);
            if depth == 0 {
                return;
            }
        }
    }
}

fn is_function_name(word: &str) -> bool {
    (1..=128).contains(&word.len()) && !word.contains(['=', '$'])
}
