//! Finds where a word ends, through its quotes and substitutions.

use super::Parser;

const MAX_SUBSCRIPT_BYTES: usize = 64;
const MAX_SUM_BYTES: usize = 1000;

/// Where the construct that opens at `start` with a backtick, `(` or `{` ends.
pub fn end_of_nested(text: &str, start: usize) -> usize {
    let mut parser = Parser::new(text, start);
    parser.nested();
    parser.at.min(text.len())
}

/// Whether the text opens with a sum in double brackets.
pub fn is_arithmetic(text: &str) -> bool {
    text.starts_with("((") && Parser::new(text, 0).is_arithmetic()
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
                [b'\'', ..] => self.single_quoted(),
                [b'$', b'\'', ..] => {
                    self.at += 1;
                    self.escaped_until(b'\'');
                }
                [b'"', ..] => self.double_quoted(escapes),
                [b'$', b'(' | b'{', ..] => {
                    self.at += 1;
                    self.nested();
                }
                [b'$', b'[', ..] => {
                    self.at += 1;
                    self.balanced(b'[', b']', false);
                }
                [b'[', ..] if self.is_subscript(start) => self.balanced(b'[', b']', false),
                [b'`' | b'(', ..] => self.nested(),
                _ => self.at += 1,
            }
        }
        self.since(start)
    }

    /// As in `a[1<<2]=x`, where `<<` opens no here-document.
    fn is_subscript(&self, start: usize) -> bool {
        let name = self.since(start).as_bytes();
        let inside =
            || self.rest().iter().take(MAX_SUBSCRIPT_BYTES).position(|it| b"]\n".contains(it));
        (1..=MAX_SUBSCRIPT_BYTES).contains(&name.len())
            && name.iter().all(|it| it.is_ascii_alphanumeric() || *it == b'_')
            && inside().is_some_and(|end| self.rest()[end..].starts_with(b"]="))
    }

    fn single_quoted(&mut self) {
        let start = self.at;
        self.at += 1;
        self.skip_to(b'\'');
        if !self.eat("'") {
            self.leave_open(start);
        }
    }

    fn double_quoted(&mut self, escapes: bool) {
        let start = self.at;
        self.at += 1;
        loop {
            match self.rest() {
                [] => return self.leave_open(start),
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

    pub(super) fn nested(&mut self) {
        match self.rest() {
            [b'`', ..] => self.escaped_until(b'`'),
            [b'{', ..] => self.balanced(b'{', b'}', false),
            [b'(', b'(', ..] if self.is_arithmetic() => self.balanced(b'(', b')', true),
            _ => {
                self.at += 1;
                self.list(")");
            }
        }
    }

    /// Whether the `((` here opens a sum rather than two subshells: its brackets close together.
    pub(super) fn is_arithmetic(&self) -> bool {
        let mut depth = 0;
        let inner_end = self.rest().iter().skip(1).take(MAX_SUM_BYTES).position(|byte| {
            depth += i32::from(*byte == b'(') - i32::from(*byte == b')');
            depth == 0
        });
        inner_end.is_some_and(|end| self.rest().get(end + 2) == Some(&b')'))
    }

    fn escaped_until(&mut self, end: u8) {
        let start = self.at;
        self.at += 1;
        while let Some(&byte) = self.rest().first() {
            self.at += if byte == b'\\' { 2 } else { 1 };
            if byte == end {
                return;
            }
        }
        self.leave_open(start);
    }

    /// Passes over a bracket and all that is quoted or substituted in it. In `${…}` a bare `{`
    /// opens nothing, so only a sum `nests`.
    fn balanced(&mut self, open: u8, close: u8, nests: bool) {
        let (start, mut depth) = (self.at, 1);
        self.at += 1;
        self.descend();
        while depth > 0 {
            match self.rest() {
                [] => {
                    self.leave_open(start);
                    break;
                }
                [b'\\', ..] => self.at += 2,
                [b'\'', ..] => self.single_quoted(),
                [b'"', ..] => self.double_quoted(true),
                [b'`', ..] => self.nested(),
                [b'$', b'(' | b'{', ..] => {
                    self.at += 1;
                    self.nested();
                }
                [byte, ..] => {
                    depth += i32::from(nests && *byte == open) - i32::from(*byte == close);
                    self.at += 1;
                }
            }
        }
        self.depth -= 1;
    }
}

fn is_function_name(word: &str) -> bool {
    (1..=128).contains(&word.len()) && !word.contains(['=', '$'])
}
