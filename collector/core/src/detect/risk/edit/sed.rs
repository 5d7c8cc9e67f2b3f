//! The `s`, `d`, `c`, `a` and `i` commands of a sed script.

use regex::bytes::{Regex, RegexBuilder};

use crate::detect::risk::files::MAX_FILE_BYTES;

const MAX_APPLIED_COMMANDS: usize = 8;
const MAX_REGEX_BYTES: usize = 64 << 10;

enum Address<'a> {
    Line(usize),
    /// This many lines after the start of the range.
    Further(usize),
    Last,
    Matching(&'a str),
}

enum Action<'a> {
    Substitute { pattern: &'a str, replacement: &'a str, everywhere: bool },
    Delete,
    Change(String),
    Append(String),
    Insert(String),
}

struct Command<'a> {
    from: Option<Address<'a>>,
    to: Option<Address<'a>>,
    action: Action<'a>,
}

pub struct Script<'a> {
    commands: Vec<Command<'a>>,
    /// Whether every command was understood.
    complete: bool,
}

impl<'a> Script<'a> {
    pub fn parse(mut rest: &'a str) -> Self {
        let mut commands = Vec::new();
        loop {
            rest = rest.trim_start_matches([' ', '\n', ';']);
            match command(&mut rest) {
                Some(command) => commands.push(command),
                None => return Self { commands, complete: rest.is_empty() },
            }
        }
    }

    /// The text after the script, if it can be told and differs. Line numbers need a `whole` file.
    pub fn apply(&self, text: &str, whole: bool) -> Option<String> {
        if text.is_empty() || !self.complete || self.commands.len() > MAX_APPLIED_COMMANDS {
            return None;
        }
        // The script does not say whether sed was given -E.
        [false, true].into_iter().find_map(|extended| {
            let run = |text: String, command: &Command<'_>| command.apply(&text, whole, extended);
            self.commands.iter().try_fold(text.to_owned(), run).filter(|after| after != text)
        })
    }

    /// Text that the script takes out and puts in, going by its patterns alone.
    pub fn sketch(&self) -> (String, String) {
        let (mut old, mut new) = (String::new(), String::new());
        for Command { from, action, .. } in &self.commands {
            let addressed = match from {
                Some(Address::Matching(pattern)) => literal(pattern),
                _ => String::new(),
            };
            let (taken, put) = match action {
                Action::Substitute { pattern, replacement, .. } => {
                    let taken = literal(pattern);
                    let mut put = unescape(replacement);
                    if replacement.contains("\\1") {
                        put = format!("{taken}\n{put}");
                    } else if !replacement.contains("\\&") {
                        put = put.replacen('&', &taken, 1);
                    }
                    (taken, put)
                }
                Action::Delete => (addressed, String::new()),
                Action::Change(text) => (addressed, text.clone()),
                Action::Append(text) | Action::Insert(text) => (String::new(), text.clone()),
            };
            for (text, part) in [(&mut old, taken), (&mut new, put)] {
                text.extend([part.as_str(), "\n"].into_iter().filter(|_| !part.is_empty()));
            }
        }
        (old, new)
    }
}

fn command<'a>(text: &mut &'a str) -> Option<Command<'a>> {
    let mut rest = *text;
    let from = address(&mut rest);
    let to = rest.strip_prefix(',').and_then(|after| {
        rest = after;
        address(&mut rest)
    });
    let (letter, after) = rest.trim_start().split_at_checked(1)?;
    rest = after;
    let action = match letter {
        "d" => Action::Delete,
        "s" => {
            let (delimiter, after) = rest.split_at_checked(1)?;
            rest = after;
            let pattern = delimited(&mut rest, delimiter.as_bytes()[0])?;
            let replacement = delimited(&mut rest, delimiter.as_bytes()[0])?;
            let (flags, after) = rest.split_at(rest.find([';', '\n']).unwrap_or(rest.len()));
            rest = after;
            Action::Substitute { pattern, replacement, everywhere: flags.contains('g') }
        }
        "a" | "i" | "c" => {
            rest = rest.trim_start_matches(' ');
            rest = rest.strip_prefix("\\\n").or_else(|| rest.strip_prefix('\\')).unwrap_or(rest);
            let lines = delimited(&mut rest, b'\n').unwrap_or_else(|| std::mem::take(&mut rest));
            match letter {
                "a" => Action::Append(unescape(lines)),
                "i" => Action::Insert(unescape(lines)),
                _ => Action::Change(unescape(lines)),
            }
        }
        _ => return None,
    };
    *text = rest;
    Some(Command { from, to, action })
}

fn address<'a>(rest: &mut &'a str) -> Option<Address<'a>> {
    let first = rest.bytes().next().filter(|it| b"/$+".contains(it) || it.is_ascii_digit())?;
    *rest = &rest[usize::from(!first.is_ascii_digit())..];
    match first {
        b'/' => delimited(rest, b'/').map(Address::Matching),
        b'$' => Some(Address::Last),
        _ => {
            let (digits, after) =
                rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
            *rest = after;
            digits.parse().ok().map(if first == b'+' { Address::Further } else { Address::Line })
        }
    }
}

/// Takes the text up to an unescaped ASCII delimiter.
fn delimited<'a>(rest: &mut &'a str, delimiter: u8) -> Option<&'a str> {
    let mut escaped = false;
    let end = rest.bytes().position(|letter| {
        let ends = letter == delimiter && !escaped;
        escaped = letter == b'\\' && !escaped;
        ends
    })?;
    let inside = &rest[..end];
    *rest = &rest[end + 1..];
    Some(inside)
}

/// Each character, and whether a backslash stood before it.
fn escapes(text: &str) -> impl Iterator<Item = (char, bool)> {
    let mut letters = text.chars();
    std::iter::from_fn(move || match letters.next()? {
        '\\' => Some((letters.next()?, true)),
        letter => Some((letter, false)),
    })
}

fn plain(letter: (char, bool)) -> char {
    match letter {
        ('n', true) => '\n',
        ('t', true) => '\t',
        (letter, _) => letter,
    }
}

fn unescape(text: &str) -> String {
    escapes(text).map(plain).collect()
}

/// Text that a pattern would match.
fn literal(pattern: &str) -> String {
    let pattern = pattern.replace(".*", " ").replace("[[:space:]]", " ").replace("\\s", " ");
    let letters =
        escapes(&pattern).filter(|it| !matches!(it, ('^' | '$' | '*', false) | ('b', true)));
    letters.map(plain).collect()
}

fn compile(pattern: &str, extended: bool) -> Option<Regex> {
    let mut translated = String::new();
    for (letter, escaped) in escapes(pattern) {
        let is_swapped = !extended && "(){}|+?".contains(letter);
        if escaped != is_swapped {
            translated.push('\\');
        }
        translated.push(letter);
    }
    RegexBuilder::new(&translated).unicode(false).size_limit(MAX_REGEX_BYTES).build().ok()
}

impl Command<'_> {
    fn apply(&self, text: &str, whole: bool, extended: bool) -> Option<String> {
        let lines: Vec<&str> = text.lines().collect();
        let selected = self.select(&lines, whole, extended)?;
        let substitution = match self.action {
            Action::Substitute { pattern, replacement, everywhere } => {
                Some((compile(pattern, extended)?, template(replacement), usize::from(!everywhere)))
            }
            _ => None,
        };
        let mut after = String::with_capacity(text.len());
        for (index, line) in lines.iter().enumerate() {
            let mut put = |line: &str| after.extend([line, "\n"]);
            match (&self.action, &substitution) {
                _ if !selected[index] => put(line),
                (_, Some((regex, template, limit))) => {
                    if line.len().saturating_mul(template.len()) > 16 * MAX_FILE_BYTES {
                        return None;
                    }
                    let line = regex.replacen(line.as_bytes(), *limit, template.as_bytes());
                    put(&String::from_utf8_lossy(&line));
                }
                (Action::Change(text), _) if selected.get(index + 1) != Some(&true) => put(text),
                (Action::Append(text), _) => [*line, text].into_iter().for_each(put),
                (Action::Insert(text), _) => [text, *line].into_iter().for_each(put),
                _ => {}
            }
            if after.len() > 2 * MAX_FILE_BYTES {
                return None;
            }
        }
        Some(after)
    }

    fn select(&self, lines: &[&str], whole: bool, extended: bool) -> Option<Vec<bool>> {
        let matching = |address: &Address<'_>| -> Option<Vec<bool>> {
            let numbers = 1..=lines.len();
            Some(match address {
                Address::Matching(pattern) => {
                    let regex = compile(pattern, extended)?;
                    lines.iter().map(|line| regex.is_match(line.as_bytes())).collect()
                }
                Address::Further(_) => vec![false; lines.len()],
                _ if !whole => return None,
                Address::Line(line) => numbers.map(|number| number == *line).collect(),
                Address::Last => numbers.map(|number| number == lines.len()).collect(),
            })
        };
        let Some(from) = &self.from else { return Some(vec![true; lines.len()]) };
        let mut selected = matching(from)?;
        let Some(to) = &self.to else { return Some(selected) };
        let ends = matching(to)?;
        let mut open: Option<usize> = None;
        for (index, is_selected) in selected.iter_mut().enumerate() {
            let Some(start) = open.or(is_selected.then_some(index)) else { continue };
            *is_selected = true;
            let closes = match to {
                Address::Further(count) => index - start >= *count,
                Address::Line(line) => index + 1 >= *line,
                _ => ends[index] && index > start,
            };
            open = (!closes).then_some(start);
        }
        Some(selected)
    }
}

/// A replacement in the syntax of the regex crate.
fn template(replacement: &str) -> String {
    let parts = escapes(replacement).map(|letter| match letter {
        ('&', false) => "${0}".to_owned(),
        (digit @ '1'..='9', true) => format!("${{{digit}}}"),
        ('$', _) => "$$".to_owned(),
        letter => plain(letter).to_string(),
    });
    parts.collect()
}
