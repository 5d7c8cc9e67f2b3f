//! Where a value ends, and whether it is a secret rather than a placeholder or a piece of code.

use std::ops::Range;

use super::escape::{Unit, run_end, unescape, unit};
use super::name::Holds;

/// A value is judged by this much of it, so that hostile text costs a bounded amount a name.
pub const SAMPLE_BYTES: usize = 128;

/// A value with no digits that has one of these words stands in for a secret, or talks of one.
const STAND_INS: &str = "password passwd pass pwd passphrase secret token key your my here example \
    sample dummy fake test testing placeholder redacted hidden masked changeme replace insert todo \
    none null nil undefined true false required optional string empty unset invalid missing \
    include default is not the be must no option flag argument parameter instead prompt enabled \
    disabled boolean number unknown varchar incorrect wrong expired changed updated";

/// These end a value that is not in quotes.
const SEPARATORS: &str = ",;&<>()[]{}|";

/// What the place of a value says about it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Written {
    /// In quotes, a URL, a flag or the environment: it cannot be a variable's name.
    Literal,
    /// It may just as well be code or prose.
    Bare,
}

/// The secret that starts at `at`, or inside the quote there.
pub fn secret_at(text: &str, at: usize, holds: Holds, written: Written) -> Option<Range<usize>> {
    let first = unit(text, at)?;
    if first.is_quote() {
        // A quote before any of these ends a string rather than opens one.
        let opening = unit(text, first.end)?.char;
        if opening.is_whitespace() || ",:;}])".contains(opening) {
            return None;
        }
        let sample = &text[first.end..quoted_end(text, first, SAMPLE_BYTES)];
        return is_secret(sample, holds, Written::Literal)
            .then(|| first.end..quoted_end(text, first, usize::MAX));
    }
    if let Some(rest) = rest_of_line(text, at, holds, written)
        && is_secret(&text[rest.clone()], holds, written)
    {
        return Some(rest);
    }
    let belongs = |char: char| is_in_word(char) && !SEPARATORS.contains(char);
    let end = run_end(text, at, SAMPLE_BYTES, belongs);
    let trimmed = |end: usize| at + text[at..end].trim_end_matches(['.', ':']).len();
    let is_code = text[end..].starts_with(['(', '[', '{']) || is_member(&text[at..trimmed(end)]);
    (!is_code && is_secret(&text[at..trimmed(end)], holds, written))
        .then(|| at..trimmed(run_end(text, at, usize::MAX, belongs)))
}

fn is_in_word(char: char) -> bool {
    !char.is_whitespace() && !"\"'`\\".contains(char)
}

/// A generated password that has separators in it, and is all that is left of its line or string.
fn rest_of_line(text: &str, at: usize, holds: Holds, written: Written) -> Option<Range<usize>> {
    let end = run_end(text, at, SAMPLE_BYTES, is_in_word);
    let value = &text[at..end];
    let (_, past_separator) = value.split_once(|char| SEPARATORS.contains(char))?;
    let is_last = unit(text, end).is_none_or(|next| next.is_quote() || "\r\n".contains(next.char))
        || text[end..].starts_with(" #");
    let is_json = text[..at].trim_end().ends_with("\":");
    let is_code_or_list = value.ends_with(|char| ",;<>()[]{}.=".contains(char))
        || past_separator.contains('=') && !value.contains(['!', '@', '#', '^', '*']);
    let is_mixed = written == Written::Literal && !value.contains(['(', '[', '{'])
        || value.contains(|char: char| char.is_ascii_digit());
    let may_have_symbols = matches!(holds, Holds::Password | Holds::Secret);
    (may_have_symbols && is_last && is_mixed && !is_json && !is_code_or_list).then_some(at..end)
}

fn quoted_end(text: &str, opening: Unit, limit: usize) -> usize {
    let mut end = opening.end;
    while let Some(next) = unit(text, end).filter(|_| end - opening.end < limit) {
        let closes = next.char == opening.char && next.depth() <= opening.depth();
        let may_close_outer = next.char == '"'
            && opening.char != '"'
            && unit(text, next.end).is_none_or(|after| " \n\r\t,:}]\"".contains(after.char));
        if closes || may_close_outer || next.char == '\n' && next.backslashes == 0 {
            break;
        }
        end = next.end;
    }
    end
}

pub fn is_secret(raw: &str, holds: Holds, written: Written) -> bool {
    if raw.len() < 6 {
        return false;
    }
    let value = unescape(raw);
    if value.contains("://") || is_placeholder(&value, holds) {
        return false;
    }
    let has_digit = value.contains(|char: char| char.is_ascii_digit());
    let has_space = value.contains(char::is_whitespace);
    match (holds, written) {
        (Holds::Password, Written::Literal) if has_space => {
            !value.starts_with(char::is_uppercase) && !value.contains(['\n', ':', '%', '='])
        }
        (Holds::Password, Written::Literal) => true,
        (Holds::Password, Written::Bare) => {
            let has_symbol = value.trim_end_matches('!').contains(['!', '@', '#', '$', '%', '^']);
            (has_digit || has_symbol) && !is_variable(&value) || is_generated(&value)
        }
        _ if has_space => false,
        (Holds::Secret, Written::Literal) => value.len() >= 8 && has_digit || value.len() >= 16,
        (_, Written::Literal) if has_digit && value.contains(char::is_alphabetic) => {
            value.len() >= 12
        }
        _ => value.len() >= 16 && is_generated(&value),
    }
}

/// Whether it looks drawn at random: letter case and digits alternate more than in words.
pub fn is_generated(value: &str) -> bool {
    let bytes = value.as_bytes();
    let switches = bytes.windows(2).filter(|pair| match (pair[0], pair[1]) {
        (b'0'..=b'9', next) => next.is_ascii_alphabetic(),
        (last, b'0'..=b'9') => last.is_ascii_alphabetic(),
        (last, next) => last.is_ascii_lowercase() && next.is_ascii_uppercase(),
    });
    let has_digit = bytes.iter().any(u8::is_ascii_digit);
    let longest_word = value.split(['-', '_', '.', '/']).map(str::len).max().unwrap_or(0);
    let switches = switches.count();
    has_digit && longest_word >= 16 || switches >= 4 && switches * 6 >= bytes.len()
}

fn is_placeholder(value: &str, holds: Holds) -> bool {
    let lower = value.to_ascii_lowercase();
    let is_reference = match value.as_bytes() {
        [b'$', rest @ ..] => {
            rest.starts_with(b"(") || rest.iter().all(|byte| is_name_byte(*byte) || *byte == b':')
        }
        [b'{' | b'<' | b'[' | b'(' | b'%' | b'/' | b'-' | b'=' | b'~', ..] => !is_generated(value),
        _ => false,
    };
    let is_hash = ["$2a$", "$2b$", "$2y$", "$6$", "$argon2", "pbkdf2", "sha1$", "md5$", "arn:"]
        .iter()
        .any(|prefix| lower.starts_with(prefix));
    let is_elided = ["${", "{{", "...", "…", "***", "•••", "xxxx", "[secret:", "[pii:"]
        .iter()
        .any(|part| lower.contains(part));
    let is_wording = !value.contains(|char: char| char.is_ascii_digit() || "!@#$^".contains(char))
        && (lower.contains("password")
            || value.contains('_') && value == value.to_ascii_uppercase()
            || stands_in(&lower, holds));
    is_reference || is_hash || is_elided || is_wording
}

/// People make passwords of plain words, so one such word among several is not enough there.
fn stands_in(lower: &str, holds: Holds) -> bool {
    let words =
        || lower.split(|char: char| !char.is_ascii_alphabetic()).filter(|it| !it.is_empty());
    let known = words().filter(|word| STAND_INS.split(' ').any(|it| it == *word)).count();
    let may_be_phrase = holds == Holds::Password && !lower.contains(char::is_whitespace);
    if may_be_phrase { 3 * known > words().count() } else { known > 0 }
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// Such as `password2` or `new_pw_1`.
fn is_variable(value: &str) -> bool {
    let stem = value.strip_suffix(|char: char| char.is_ascii_digit()).unwrap_or(value);
    stem.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
        && ["_", "pass", "pw"].iter().any(|part| stem.contains(part))
}

/// Such as `settings.db2.password`.
fn is_member(value: &str) -> bool {
    let is_name = |part: &str| {
        part.starts_with(|char: char| !char.is_ascii_digit()) && part.bytes().all(is_name_byte)
    };
    value.contains('.') && value.split('.').all(is_name) && !is_generated(value)
}
