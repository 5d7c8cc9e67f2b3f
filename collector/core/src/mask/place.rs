//! Secrets known by where they stand: after a name, in a header, a URL or a command's flag.

use std::ops::Range;

use super::Hit;
use super::escape::{run_end, starts_word, unescape, unit};
use super::name::{self, Holds};
use super::value::{self, SAMPLE_BYTES, Written};
use crate::model::head;

const MAX_NAME_BYTES: usize = 48;
const MAX_USER_INFO_BYTES: usize = 512;
/// How far past a program's name its password flag is looked for.
const MAX_COMMAND_BYTES: usize = 200;

/// A program, and the short flags that give it a password.
pub const PROGRAMS: &[(&str, &[&str])] = &[
    ("mysql", &[" -p"]),
    ("mariadb", &[" -p"]),
    ("sshpass", &[" -p ", " -p"]),
    (" login ", &[" -p "]),
    ("mongo", &[" -p "]),
    ("redis-cli", &[" -a "]),
    ("sqlcmd", &[" -P "]),
    (CURL, &[" -u ", " --user "]),
];
const CURL: &str = "curl ";

/// The value of an attribute whose key is a secret name.
pub fn attribute(key: &str, text: &str, hits: &mut Vec<Hit>) {
    if !name::may_hold(key) || text.starts_with(['{', '[', '"']) {
        return;
    }
    match name::holds(key) {
        Some(Holds::Authorization) => hits.extend(authorization(text, 0)),
        Some(Holds::Cookies) => cookies(text, 0, hits),
        Some(holds) if value::is_secret(head(text, SAMPLE_BYTES), holds, Written::Literal) => {
            hits.push(Hit::secret(0..text.len(), holds.kind()));
        }
        _ => {}
    }
}

/// The value given to the name that has one of [`name::ENDINGS`] at `ending`.
pub fn assignment(text: &str, ending: Range<usize>, hits: &mut Vec<Hit>) -> Option<()> {
    let bytes = text.as_bytes();
    let end = match bytes[ending.end..] {
        [b'_', b'0'..=b'9', ..] => ending.end + 2,
        [b'0'..=b'9', ..] => ending.end + 1,
        [b'=' | b':' | b' ' | b'"' | b'\'' | b'\\' | b'>' | b'\n' | b'\r', ..] => ending.end,
        _ => return None,
    };
    let is_name_byte = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
    let length = bytes[..end].iter().rev().take(MAX_NAME_BYTES).take_while(is_name_byte).count();
    let start = end - length + super::escape::escape_rest(text, end - length);
    let name = text.get(start..end)?;
    let (at, written) = value_start(text, start..end).or_else(|| paired_value(text, end))?;
    match name::holds(name)? {
        Holds::Authorization => hits.extend(authorization(text, past_quote(text, at))),
        Holds::Cookies => cookies(text, past_quote(text, at), hits),
        holds => {
            hits.push(Hit::secret(value::secret_at(text, at, holds, written)?, holds.kind()));
        }
    }
    Some(())
}

fn value_start(text: &str, name: Range<usize>) -> Option<(usize, Written)> {
    let skip_spaces = |at: usize| run_end(text, at, 32, |char| matches!(char, ' ' | '\t'));
    let (before, spelling) = (&text[..name.start], &text[name.clone()]);
    let is_flag = spelling.starts_with("--");
    let is_upper = !spelling.contains(|char: char| char.is_ascii_lowercase());
    let unquoted = past_quote(text, name.end);
    let is_quoted = unquoted > name.end;
    let sign = skip_spaces(unquoted + usize::from(is_quoted && text[unquoted..].starts_with(']')));
    let (length, is_literal) = match text.as_bytes()[sign..] {
        [b'=', b'=', ..] | [b':', b':', ..] => return None,
        [b'=', b'>', ..] | [b':', b'=', ..] => (2, false),
        [b'=', ..] => {
            let in_settings = before.ends_with([';', '?', '&']);
            (1, sign == name.end && (is_flag || is_upper || in_settings))
        }
        [b':', ..] => (1, is_upper || is_quoted && is_number(text, skip_spaces(sign + 1))),
        [b'>', ..] if before.ends_with('<') => (1, true),
        [b'i', b's', b' ', ..] if !is_quoted => (2, false),
        _ if is_quoted || sign == name.end => return None,
        // As in SQL's `PASSWORD 'x'`.
        [b'\'', ..] if is_upper => (0, true),
        _ if is_flag => return Some((sign, flag_value(text, sign))),
        _ => return None,
    };
    let at = skip_spaces(sign + length);
    // `PASSWORD= next-word` sets nothing.
    if is_literal && text[sign..].starts_with("= ") {
        return None;
    }
    Some((at, if is_literal { Written::Literal } else { Written::Bare }))
}

/// As in a container's environment: `name: DB_PASSWORD`, and next to it `value: …`.
fn paired_value(text: &str, name_end: usize) -> Option<(usize, Written)> {
    let is_between = |char: char| char.is_whitespace() || matches!(char, ',' | '"' | '\'');
    let field = run_end(text, name_end, 64, is_between);
    let is_apart = text[name_end..field].contains([',', '\n', '\\']);
    let sign = past_quote(text, text.len() - text[field..].strip_prefix("value")?.len());
    (is_apart && text[sign..].starts_with(':'))
        .then(|| (run_end(text, sign + 1, 4, |char| char == ' '), Written::Literal))
}

/// Help texts put a description, or a name in capitals, where a flag's value would be.
fn flag_value(text: &str, at: usize) -> Written {
    let is_help = text[..at].ends_with("  ") || text[at..].starts_with(char::is_uppercase);
    if is_help { Written::Bare } else { Written::Literal }
}

fn is_number(text: &str, at: usize) -> bool {
    let end = run_end(text, at, 32, |char| char.is_ascii_digit());
    end > at && !text[end..].starts_with(['.', 'e', 'E'])
}

fn past_quote(text: &str, at: usize) -> usize {
    unit(text, at).filter(|unit| unit.is_quote()).map_or(at, |quote| quote.end)
}

fn authorization(text: &str, at: usize) -> Option<Hit<'static>> {
    let scheme_end = run_end(text, at, 16, |char| char.is_ascii_alphabetic());
    let has_scheme = scheme_end > at && text[scheme_end..].starts_with(' ');
    let start = if has_scheme { scheme_end + 1 } else { at };
    if text[at..scheme_end].eq_ignore_ascii_case("basic") {
        let range = value::secret_at(text, start, Holds::Password, Written::Bare)?;
        return Some(Hit::secret(range, "basic_auth"));
    }
    credential(text, start, Written::Literal)
}

/// The token that follows a scheme such as `Bearer`.
pub fn credential(text: &str, at: usize, written: Written) -> Option<Hit<'static>> {
    Some(Hit::secret(value::secret_at(text, at, Holds::Token, written)?, Holds::Token.kind()))
}

fn cookies(text: &str, mut at: usize, hits: &mut Vec<Hit>) {
    let belongs = |char: char| !char.is_whitespace() && !"\"'`\\;,".contains(char);
    loop {
        let sign = run_end(text, at, SAMPLE_BYTES, |char| belongs(char) && char != '=');
        if !text[sign..].starts_with('=') || text[at..sign].contains(':') {
            return;
        }
        let end = run_end(text, sign + 1, usize::MAX, |char| belongs(char) && char != ':');
        let sample = head(&text[sign + 1..end], SAMPLE_BYTES);
        let is_scope = ["domain", "path"].iter().any(|s| text[at..sign].eq_ignore_ascii_case(s));
        if !is_scope && value::is_secret(sample, Holds::Token, Written::Literal) {
            let end = run_end(text, end, usize::MAX, belongs);
            hits.push(Hit::secret(sign + 1..end, Holds::Cookies.kind()));
        }
        if !text[end..].starts_with(';') {
            return;
        }
        at = run_end(text, end + 1, 4, |char| char == ' ');
    }
}

/// The password of the URL whose authority starts at `at`.
pub fn url_password(text: &str, at: usize) -> Option<Hit<'static>> {
    let belongs = |char: char| !char.is_whitespace() && !"/\"'`\\,<>".contains(char);
    let authority = &text[at..run_end(text, at, MAX_USER_INFO_BYTES, belongs)];
    let (user, password) = authority.rsplit_once('@')?.0.split_once(':')?;
    let is_port = password.split_once(['?', '#']).is_some_and(|(n, _)| n.parse::<u16>().is_ok());
    if is_port || !value::is_secret(password, Holds::Password, Written::Literal) {
        return None;
    }
    let start = at + user.len() + 1;
    let plain = unescape(password);
    let identity = percent_encoding::percent_decode_str(&plain).decode_utf8_lossy().into_owned();
    Some(Hit { identity: Some(identity), ..Hit::secret(start..start + password.len(), "password") })
}

/// The password on the command line of the program whose name is at `program`.
pub fn flag_password(text: &str, program: Range<usize>, flags: &[&str]) -> Option<Hit<'static>> {
    let from = program.end - 1;
    let line = &text[from..run_end(text, from, MAX_COMMAND_BYTES, |char| !"\n;|&".contains(char))];
    let mut at = from + flags.iter().find_map(|flag| Some(line.find(flag)? + flag.len()))?;
    if &text[program.clone()] == CURL {
        let user = past_quote(text, at);
        at = run_end(text, user, SAMPLE_BYTES, |char| !": \"'\n".contains(char));
        at += text[at..].starts_with(':').then_some(1)?;
    }
    let is_program = text[program.clone()].starts_with(' ') || starts_word(text, program.start);
    password(text, at).filter(|_| is_program)
}

pub fn password(text: &str, at: usize) -> Option<Hit<'static>> {
    let range = value::secret_at(text, at, Holds::Password, Written::Literal)?;
    Some(Hit::secret(range, Holds::Password.kind()))
}
