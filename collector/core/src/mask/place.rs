//! Secrets known by where they stand: after a name, in a header or in a URL.

use std::ops::Range;

use super::Hit;
use super::command::next_word;
use super::escape::{past_quote, run_end, unescape, unit};
use super::name::{self, Holds};
use super::value::{self, SAMPLE_BYTES, Written};
use crate::model::head;

const MAX_NAME_BYTES: usize = 48;
const MAX_USER_INFO_BYTES: usize = 512;
/// Words after which a name and its value need no sign between them, as in `aws configure set`.
const SETTERS: [&str; 4] = [" set ", "ENV ", "setenv ", "setx "];

/// The value of an attribute whose key is a secret name.
pub fn attribute(key: &str, text: &str, hits: &mut Vec<Hit>) {
    let Some(holds) = name::may_hold(key).then(|| name::holds(key)).flatten() else { return };
    let is_encoded = text.starts_with('"') || text.starts_with("[\"");
    let is_structure = text.starts_with(['{', '[']) && text.trim_end().ends_with(['}', ']'])
        || text.starts_with("{\"")
        || text.starts_with("[{");
    if is_encoded || matches!(holds, Holds::Authorization | Holds::Cookies) {
        named_value(text, 0, holds, Written::Literal, hits);
    } else if !is_structure && value::is_secret(head(text, SAMPLE_BYTES), holds, Written::Literal) {
        hits.push(Hit::secret(0..text.len(), holds.kind()));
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
    let holds = name::holds(name)?;
    let (at, written) = value_start(text, start..end).or_else(|| paired_value(text, end))?;
    if let Some(block) = block_scalar(text, at) {
        let sample = text[block.clone()].split(['\n', '\r', '\\']).next()?;
        let is_secret = value::is_secret(head(sample, SAMPLE_BYTES), holds, Written::Literal);
        hits.extend(is_secret.then(|| Hit::secret(block, holds.kind())));
        return Some(());
    }
    let is_setting = holds == Holds::Password && is_setting_line(text, start..end, at);
    named_value(text, at, holds, if is_setting { Written::Literal } else { written }, hits)
}

/// The value at `at`, which has a name that says what it `holds`.
pub fn named_value(
    text: &str,
    at: usize,
    holds: Holds,
    written: Written,
    hits: &mut Vec<Hit>,
) -> Option<()> {
    // Headers and query parameters are often kept as lists of one.
    let is_list = text[at..].starts_with('[') && past_quote(text, at + 1) > at + 1;
    let at = at + usize::from(is_list);
    let is_alone = || {
        let end = run_end(text, past_quote(text, at), SAMPLE_BYTES, |char| !"\"'".contains(char));
        text[past_quote(text, end)..].starts_with(']')
    };
    match holds {
        Holds::Authorization => hits.extend(authorization(text, past_quote(text, at))),
        Holds::Cookies => cookies(text, past_quote(text, at), hits),
        _ if is_list && !is_alone() => {}
        _ => hits.push(Hit::secret(value::secret_at(text, at, holds, written)?, holds.kind())),
    }
    Some(())
}

/// The lines under a YAML `|` or `>` at `at`, as far as each is one word at the same depth.
fn block_scalar(text: &str, at: usize) -> Option<Range<usize>> {
    let is_break = |char: char| matches!(char, '\n' | '\r');
    let header = unit(text, at).filter(|it| matches!(it.char, '|' | '>'))?;
    let next_line = |end: usize| {
        let line = run_end(text, end, 32, is_break);
        let start = run_end(text, line, 80, |char| char == ' ');
        let word = start..run_end(text, start, usize::MAX, |it| !it.is_whitespace() && it != '"');
        let is_alone = unit(text, word.end).is_none_or(|it| is_break(it.char) || it.char == '"');
        let is_key = text[word.clone()].ends_with(':');
        (line > end && start > line && !word.is_empty() && is_alone && !is_key)
            .then_some((start - line, word))
    };
    let (depth, mut block) = next_line(run_end(text, header.end, 2, |it| "+-".contains(it)))?;
    while let Some((_, word)) = next_line(block.end).filter(|line| line.0 == depth) {
        block.end = word.end;
    }
    Some(block)
}

/// A line of YAML or of a properties file that is just `password: some-words`. In code, such a line
/// would end in a comma, or be the last before a bracket.
fn is_setting_line(text: &str, name: Range<usize>, at: usize) -> bool {
    let end = run_end(text, at, SAMPLE_BYTES, |char| char.is_ascii_lowercase() || char == '-');
    let next = run_end(text, end, 80, char::is_whitespace);
    let ends_line = unit(text, end).is_none_or(|it| matches!(it.char, '\n' | '\r'));
    if !ends_line || text[next..].starts_with(['}', ')']) {
        return false;
    }
    let from = text.floor_char_boundary(name.start.saturating_sub(2 * MAX_NAME_BYTES));
    let before = unescape(&text[from..name.start]);
    let lead = before.rsplit(['\n', '\t', '→', '"']).next().unwrap_or_default();
    match &text[name.end..at] {
        ": " => lead.trim().is_empty(),
        "=" => lead.is_empty() || lead.ends_with('.') && !lead.contains(' '),
        _ => false,
    }
}

fn value_start(text: &str, name: Range<usize>) -> Option<(usize, Written)> {
    let skip_spaces = |at: usize| run_end(text, at, 32, |char| matches!(char, ' ' | '\t'));
    let (before, spelling) = (&text[..name.start], &text[name.clone()]);
    let is_flag = spelling.starts_with("--") && !spelling.starts_with("--no-")
        || spelling.starts_with('-')
            && !spelling[1..].contains('-')
            && before.ends_with([' ', '"']);
    let is_upper = !spelling.contains(|char: char| char.is_ascii_lowercase());
    let unquoted = past_quote(text, name.end);
    let is_quoted = unquoted > name.end;
    let sign = skip_spaces(unquoted + usize::from(is_quoted && text[unquoted..].starts_with(']')));
    let is_set = spelling.contains('_') && SETTERS.iter().any(|word| before.ends_with(word));
    let (length, is_literal) = match text.as_bytes()[sign..] {
        // The verdict of a test, as in `--- PASS: TestParse/empty_input`.
        [b':', ..] if spelling.trim_start_matches('-') == "PASS" && !is_quoted => return None,
        [b'=', b'=', ..] | [b':', b':', ..] => return None,
        [b'=', b'>', ..] | [b':', b'=', ..] => (2, false),
        [b'=', ..] => {
            let in_settings = before.ends_with([';', '?', '&']);
            (1, sign == name.end && (is_flag || is_upper || in_settings))
        }
        [b':', ..] => (1, is_upper || is_quoted && is_number(text, skip_spaces(sign + 1))),
        [b'>', ..] if before.ends_with('<') => (1, true),
        // Go and .NET escape the brackets in JSON.
        [b'\\', ..] if before.ends_with("u003c") || before.ends_with("u003C") => {
            return unit(text, sign)
                .filter(|it| it.char == '>')
                .map(|it| (it.end, Written::Literal));
        }
        [b'i', b's', b' ', ..] if !is_quoted => (2, false),
        _ if is_flag && (is_quoted || sign == name.end) => {
            let at = next_word(text, name.end)?;
            // In a parser's definition, the flag's other spelling or its help comes next.
            return (!before.trim_end_matches(['"', '\'', '\\']).ends_with('('))
                .then_some((at, Written::Literal));
        }
        _ if is_quoted || sign == name.end => return None,
        _ if is_set => return Some((sign, Written::Literal)),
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

pub fn password(text: &str, at: usize) -> Option<Hit<'static>> {
    let range = value::secret_at(text, at, Holds::Password, Written::Literal)?;
    Some(Hit::secret(range, Holds::Password.kind()))
}
