//! Splits a script into pipelines, commands, words and redirections.
//!
//! It never fails: an open quote or block runs to the end of the text, so a command that was cut
//! short is still judged. Words stay as they were typed, until `expand` gives them a value.

use super::MAX_DEPTH;

pub struct Script<'a> {
    pub pipelines: Vec<Pipeline<'a>>,
    pub heredocs: Vec<Heredoc<'a>>,
    pub too_deep: bool,
}

pub struct Pipeline<'a> {
    pub text: &'a str,
    pub commands: Vec<Command<'a>>,
}

pub struct Command<'a> {
    pub text: &'a str,
    pub form: Form<'a>,
    pub redirects: Vec<Redirect<'a>>,
}

pub enum Form<'a> {
    Simple(Vec<&'a str>),
    /// Any block. Every branch counts as taken.
    Group(Vec<Pipeline<'a>>),
    Subshell(Vec<Pipeline<'a>>),
    For {
        name: &'a str,
        items: Vec<&'a str>,
        body: Vec<Pipeline<'a>>,
    },
    Function {
        name: &'a str,
        body: &'a str,
    },
}

pub enum Redirect<'a> {
    Read(&'a str),
    Write {
        target: &'a str,
        append: bool,
        stdout: bool,
    },
    Text(&'a str),
    /// An index into [`Script::heredocs`].
    Heredoc(usize),
}

pub struct Heredoc<'a> {
    delimiter: &'a str,
    pub body: &'a str,
}

impl Heredoc<'_> {
    pub fn expands(&self) -> bool {
        !self.delimiter.contains(['\'', '"', '\\'])
    }
}

pub fn parse(text: &str) -> Script<'_> {
    let mut parser = Parser::new(text, 0);
    let pipelines = parser.list("");
    Script { pipelines, heredocs: parser.heredocs, too_deep: parser.too_deep }
}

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
        [b'%', next, ..] => next.is_ascii_uppercase(),
        [b'H', b'K', ..] | [b'$', b'e', b'n', b'v', b':', ..] => true,
        _ => false,
    }
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
    too_deep: bool,
    heredocs: Vec<Heredoc<'a>>,
    /// How many of `heredocs` have their body.
    filled: usize,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, at: usize) -> Self {
        Self { text, at, depth: 0, too_deep: false, heredocs: Vec::new(), filled: 0 }
    }

    fn rest(&self) -> &'a [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    fn since(&self, start: usize) -> &'a str {
        self.text.get(start..self.at.min(self.text.len())).unwrap_or_default()
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token.as_bytes());
        self.at += if found { token.len() } else { 0 };
        found
    }

    fn keyword(&mut self, word: &str) -> bool {
        let after = self.rest().strip_prefix(word.as_bytes());
        after.is_some_and(|after| after.first().is_none_or(|next| b" \t\r\n;&|()<>".contains(next)))
            && self.eat(word)
    }

    fn skip_to(&mut self, byte: u8) {
        self.at += memchr::memchr(byte, self.rest()).unwrap_or(self.rest().len());
    }

    fn blanks(&mut self) {
        loop {
            match self.rest() {
                [b' ' | b'\t' | b'\r', ..] => self.at += 1,
                [b'\\', b'\n', ..] | [b'\\', b'\r', b'\n', ..] => {
                    self.skip_to(b'\n');
                    self.at += 1;
                }
                [b'#', ..] => self.skip_to(b'\n'),
                _ => return,
            }
        }
    }

    fn blank_lines(&mut self) {
        self.blanks();
        while self.eat("\n") {
            self.heredoc_bodies();
            self.blanks();
        }
    }

    fn heredoc_bodies(&mut self) {
        while let Some(heredoc) = self.heredocs.get(self.filled) {
            let delimiter = heredoc.delimiter.replace(['\'', '"', '\\'], "");
            let start = self.at;
            let body = loop {
                let (body, line_start) = (self.since(start), self.at);
                self.skip_to(b'\n');
                let line = self.since(line_start).trim_start_matches('\t').trim_end_matches('\r');
                let has_more = self.eat("\n");
                if line == delimiter {
                    break body;
                }
                if !has_more {
                    break self.since(start);
                }
            };
            self.heredocs[self.filled].body = body;
            self.filled += 1;
        }
    }

    /// Goes one level down, or gives up on the rest of the text.
    fn descend(&mut self) -> bool {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            self.too_deep = true;
            self.at = self.text.len();
        }
        !self.too_deep
    }

    fn list(&mut self, closer: &str) -> Vec<Pipeline<'a>> {
        let mut pipelines = Vec::new();
        self.descend();
        let mut wants_pattern = closer == "esac";
        loop {
            self.blank_lines();
            let is_closed = match closer {
                "" => false,
                ")" => self.eat(")"),
                word => self.keyword(word),
            };
            if is_closed || self.rest().is_empty() {
                break;
            }
            if std::mem::take(&mut wants_pattern) {
                self.skip_to(b')');
            } else if self.eat(";;") {
                wants_pattern = closer == "esac";
            } else if matches!(self.rest(), [b';' | b'&' | b'|' | b')', ..]) {
                self.at += 1;
            } else {
                pipelines.push(self.pipeline());
            }
        }
        self.depth -= 1;
        pipelines
    }

    fn pipeline(&mut self) -> Pipeline<'a> {
        let start = self.at;
        let mut commands = vec![self.command()];
        while !self.rest().starts_with(b"||") && (self.eat("|&") || self.eat("|")) {
            self.blank_lines();
            commands.push(self.command());
        }
        Pipeline { text: self.since(start).trim_end(), commands }
    }

    fn command(&mut self) -> Command<'a> {
        while ["then", "do", "else", "elif", "!", "coproc"].iter().any(|word| self.keyword(word)) {
            self.blank_lines();
        }
        let start = self.at;
        let mut form = self.block().unwrap_or(Form::Simple(Vec::new()));
        let mut redirects = Vec::new();
        loop {
            self.blanks();
            if self.redirect(&mut redirects) {
                continue;
            }
            let Form::Simple(words) = &mut form else { break };
            if let ([name], true) = (words.as_slice(), self.rest().starts_with(b"()")) {
                form = self.function(name);
                break;
            }
            match self.word() {
                "" => break,
                word => words.push(word),
            }
        }
        Command { text: self.since(start).trim_end(), form, redirects }
    }

    fn block(&mut self) -> Option<Form<'a>> {
        Some(if self.rest().starts_with(b"((") && self.is_arithmetic() {
            self.balanced(b'(', b')');
            Form::Group(Vec::new())
        } else if self.eat("(") {
            Form::Subshell(self.list(")"))
        } else if self.keyword("{") {
            Form::Group(self.list("}"))
        } else if self.keyword("if") {
            Form::Group(self.list("fi"))
        } else if self.keyword("while") || self.keyword("until") {
            Form::Group(self.list("done"))
        } else if self.keyword("case") {
            self.next_word();
            self.next_word();
            Form::Group(self.list("esac"))
        } else if self.keyword("for") || self.keyword("select") {
            let name = self.next_word();
            self.blanks();
            let has_items = self.keyword("in");
            let words = std::iter::from_fn(|| has_items.then(|| self.next_word()));
            let items = words.take_while(|word| !word.is_empty()).collect();
            Form::For { name, items, body: self.list("done") }
        } else if self.keyword("function") {
            let name = self.next_word();
            self.function(name)
        } else {
            return None;
        })
    }

    fn function(&mut self, name: &'a str) -> Form<'a> {
        self.blanks();
        self.eat("()");
        self.blank_lines();
        let start = self.at;
        if self.descend() {
            if self.eat("{") {
                self.list("}");
            } else {
                self.command();
            }
        }
        self.depth -= 1;
        let body = self.since(start);
        Form::Function { name, body: body.strip_prefix('{').map_or(body, strip_brace) }
    }

    fn redirect(&mut self, redirects: &mut Vec<Redirect<'a>>) -> bool {
        let rest = self.rest();
        let digits = rest.iter().take(4).take_while(|byte| byte.is_ascii_digit()).count();
        if !matches!(&rest[digits..], [b'<' | b'>', ..] | [b'&', b'>', ..])
            || matches!(rest, [b'<' | b'>', b'(', ..])
        {
            return false;
        }
        let stdout = matches!(&rest[..digits], b"" | b"1");
        self.at += digits;
        if self.eat("<<<") {
            redirects.push(Redirect::Text(self.next_word()));
        } else if self.eat("<<-") || self.eat("<<") {
            redirects.push(Redirect::Heredoc(self.heredocs.len()));
            let delimiter = self.next_word();
            self.heredocs.push(Heredoc { delimiter, body: "" });
        } else if self.eat("<>") || self.eat("<&") || self.eat("<") {
            redirects.push(Redirect::Read(self.next_word()));
        } else {
            let operator = ["&>>", "&>", ">>", ">&", ">|", ">"].into_iter().find(|it| self.eat(it));
            let target = self.next_word();
            let is_descriptor = target.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
            if !(target.is_empty() || operator == Some(">&") && is_descriptor) {
                let append = matches!(operator, Some("&>>" | ">>"));
                redirects.push(Redirect::Write { target, append, stdout });
            }
        }
        true
    }

    fn next_word(&mut self) -> &'a str {
        self.blanks();
        self.word()
    }

    fn word(&mut self) -> &'a str {
        let start = self.at;
        let escapes = !is_windows_path(self.text.get(start..).unwrap_or_default());
        loop {
            match self.rest() {
                [b'<' | b'>', b'(', ..] if self.at == start => self.at += 1,
                []
                | [b' ' | b'\t' | b'\r' | b'\n' | b';' | b'&' | b'|' | b'<' | b'>' | b')', ..] => {
                    break;
                }
                [b'(', b')', ..] if self.at > start && !self.since(start).contains(['=', '$']) => {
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
    fn is_arithmetic(&self) -> bool {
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

    fn balanced(&mut self, open: u8, close: u8) {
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

fn strip_brace(body: &str) -> &str {
    body.strip_suffix('}').unwrap_or(body)
}
