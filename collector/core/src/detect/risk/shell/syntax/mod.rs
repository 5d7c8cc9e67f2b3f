//! Splits a script into pipelines, commands, words and redirections.
//!
//! It never fails: an open quote or block runs to the end of the text, so a command that was cut
//! short is still judged, and the lines that it took in are handed back to be judged too. Words stay as they were typed, until `expand` gives them a value.

#[cfg(test)]
mod tests;
mod words;

use super::MAX_DEPTH;
pub use words::{end_of_nested, is_arithmetic, is_windows_path};

pub struct Script<'a> {
    pub pipelines: Vec<Pipeline<'a>>,
    pub heredocs: Vec<Heredoc<'a>>,
    pub too_deep: bool,
    /// The lines after the first construct that never closes.
    pub swallowed: &'a str,
}

pub struct Pipeline<'a> {
    pub text: &'a str,
    pub commands: Vec<Command<'a>>,
    pub in_background: bool,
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
    /// `while` or `until`: the condition, then the body.
    Loop(Vec<Pipeline<'a>>),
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

pub struct Redirect<'a> {
    /// The number or `{name}` before the operator, if any.
    pub descriptor: &'a str,
    pub stream: Stream<'a>,
}

pub enum Stream<'a> {
    Read(&'a str),
    Write(&'a str),
    Append(&'a str),
    /// `<&`
    ReadCopy(&'a str),
    /// `>&`
    WriteCopy(&'a str),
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
    let after = parser.unclosed.and_then(|start| text.as_bytes().get(start..)).unwrap_or_default();
    let swallowed =
        memchr::memchr(b'\n', after).map_or("", |at| &text[text.len() - after.len() + at..]);
    Script { pipelines, heredocs: parser.heredocs, too_deep: parser.too_deep, swallowed }
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
    too_deep: bool,
    heredocs: Vec<Heredoc<'a>>,
    /// How many of `heredocs` have their body.
    filled: usize,
    /// Where the outermost quote, bracket or function opens that the text does not close.
    unclosed: Option<usize>,
    reads_conditions: bool,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, at: usize) -> Self {
        Self {
            text,
            at,
            depth: 0,
            too_deep: false,
            heredocs: Vec::new(),
            filled: 0,
            unclosed: None,
            reads_conditions: true,
        }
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

    /// Notes that the construct which opened at `start` ran to the end of the text.
    fn leave_open(&mut self, start: usize) {
        self.unclosed = Some(self.unclosed.map_or(start, |known| known.min(start)));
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
        let (mut pipelines, start) = (Vec::new(), self.at);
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
                if !is_closed && matches!(closer, ")" | "}") {
                    self.leave_open(start);
                }
                break;
            }
            if std::mem::take(&mut wants_pattern) {
                self.case_pattern();
            } else if self.eat(";;&") || self.eat(";;") || self.eat(";&") {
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

    fn case_pattern(&mut self) {
        self.eat("(");
        while !self.next_word().is_empty() || self.eat("|") {}
    }

    /// Within `[[ … ]]`, `<` and `>` compare, and `&&` joins no commands.
    fn condition(&mut self) -> Option<Form<'a>> {
        let start = self.at;
        let mut words = vec!["[["];
        loop {
            self.blanks();
            if self.keyword("]]") {
                return Some(Form::Simple(words));
            }
            let continues = matches!(words.last(), Some(&("[[" | "&" | "|")));
            match self.rest() {
                [b'\n', ..] if continues => self.at += 1,
                [] | [b'\n' | b';', ..] => break,
                [b'<' | b'>' | b'&' | b'|' | b'(' | b')', ..] => {
                    self.at += 1;
                    words.push(self.since(self.at - 1));
                }
                _ => words.push(self.word()),
            }
        }
        // No condition after all. It is read again only once, as the next `[[` is then a mere word.
        (self.at, self.reads_conditions) = (start, false);
        None
    }

    fn pipeline(&mut self) -> Pipeline<'a> {
        let start = self.at;
        let mut commands = vec![self.command()];
        while !self.rest().starts_with(b"||") && (self.eat("|&") || self.eat("|")) {
            self.blank_lines();
            commands.push(self.command());
        }
        let in_background = self.rest().starts_with(b"&") && !self.rest().starts_with(b"&&");
        Pipeline { text: self.since(start).trim_end(), commands, in_background }
    }

    fn command(&mut self) -> Command<'a> {
        while ["then", "do", "else", "elif", "!"].iter().any(|word| self.keyword(word)) {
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
            let has_brackets = self.rest().starts_with(b"()") || self.rest().starts_with(b"( )");
            if let ([name], true) = (words.as_slice(), has_brackets) {
                form = self.function(name);
                break;
            }
            // PowerShell continues a cmdlet's line with a backtick.
            let is_cmdlet =
                |name: &&str| name.starts_with(char::is_uppercase) && name.contains('-');
            if self.rest().starts_with(b"`")
                && words.first().is_some_and(is_cmdlet)
                && (self.eat("`\n") || self.eat("`\r\n"))
            {
                continue;
            }
            match self.word() {
                "" => break,
                "{" if opens_block(words) => break,
                word => words.push(word),
            }
        }
        Command { text: self.since(start).trim_end(), form, redirects }
    }

    fn block(&mut self) -> Option<Form<'a>> {
        Some(if self.rest().starts_with(b"((") && self.is_arithmetic() {
            // As an argument that nothing uses, so that its substitutions are followed.
            let start = self.at;
            self.nested();
            Form::Simple(vec![":", self.since(start)])
        } else if self.reads_conditions && self.keyword("[[") {
            return self.condition();
        } else if self.eat("(") {
            Form::Subshell(self.list(")"))
        } else if self.keyword("{") || self.keyword("time {") {
            Form::Group(self.list("}"))
        } else if self.keyword("coproc") {
            // Only a block can be given a name.
            let start = self.at;
            self.blanks();
            self.at += self.rest().iter().take_while(|it| it.is_ascii_alphanumeric()).count();
            self.blanks();
            if !self.keyword("{") {
                self.at = start;
                return None;
            }
            Form::Group(self.list("}"))
        } else if self.keyword("if") {
            Form::Group(self.list("fi"))
        } else if self.keyword("while") || self.keyword("until") {
            Form::Loop(self.list("done"))
        } else if self.keyword("case") {
            // As a loop over its one subject, so that the subject is expanded.
            let items = vec![self.next_word()];
            self.next_word();
            Form::For { name: "case", items, body: self.list("esac") }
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
        let _ = self.eat("()") || self.eat("( )");
        self.blanks();
        let ends_line = self.rest().starts_with(b"\n");
        self.blank_lines();
        let start = self.at;
        if self.descend() {
            if self.eat("{") {
                self.list("}");
            } else if ends_line {
                // After a call in another language, such as `db.stats()`, the next line is no body.
                self.block();
            } else {
                self.command();
            }
        }
        self.depth -= 1;
        let body = self.since(start);
        Form::Function { name, body: body.strip_prefix('{').map_or(body, strip_brace) }
    }

    fn redirect(&mut self, redirects: &mut Vec<Redirect<'a>>) -> bool {
        let (rest, start) = (self.rest(), self.at);
        let length = match rest {
            [b'{', name @ ..] => {
                let length =
                    name.iter().take_while(|it| it.is_ascii_alphanumeric() || **it == b'_').count();
                if length > 0 && name.get(length) == Some(&b'}') { length + 2 } else { 0 }
            }
            _ => rest.iter().take(4).take_while(|byte| byte.is_ascii_digit()).count(),
        };
        if !matches!(&rest[length..], [b'<' | b'>', ..] | [b'&', b'>', ..])
            || matches!(rest, [b'<' | b'>', b'(', ..])
        {
            return false;
        }
        self.at += length;
        let descriptor = self.since(start);
        let operators = ["<<<", "<<-", "<<", "<>", "<&", "<", "&>>", "&>", ">>", ">&", ">|", ">"];
        let operator = operators.into_iter().find(|operator| self.eat(operator));
        let word = self.next_word();
        let stream = match operator.unwrap_or_default() {
            "<<<" => Stream::Text(word),
            "<<-" | "<<" => {
                self.heredocs.push(Heredoc { delimiter: word, body: "" });
                Stream::Heredoc(self.heredocs.len() - 1)
            }
            "<&" => Stream::ReadCopy(word),
            "<>" | "<" => Stream::Read(word),
            ">&" => Stream::WriteCopy(word),
            "&>>" | ">>" => Stream::Append(word),
            _ => Stream::Write(word),
        };
        redirects.push(Redirect { descriptor, stream });
        true
    }
}

/// Whether a `{` after these words starts a block of PowerShell, whose commands are then read in turn.
fn opens_block(words: &[&str]) -> bool {
    let is = |word: &str, any: &[&str]| any.iter().any(|it| it.eq_ignore_ascii_case(word));
    match words {
        [.., keyword, condition] if condition.starts_with('(') => {
            is(keyword, &["foreach", "elseif"])
        }
        [.., last] => is(last, &["try", "catch", "finally", "else", "-scriptblock"]),
        [] => false,
    }
}

fn strip_brace(body: &str) -> &str {
    body.strip_suffix('}').unwrap_or(body)
}
