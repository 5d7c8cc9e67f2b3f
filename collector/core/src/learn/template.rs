//! An error's line without what varies from one occurrence to the next.
//!
//! It depends on the line alone, never on other errors, so that a bucket has the same id on every
//! collector and in any order of arrival.

use std::borrow::Cow;

use crate::detect::fingerprint;

/// A long message goes on to advise, or to quote the input.
const MAX_WORDS: usize = 20;
const VALUE: &str = "<value>";
const NAME: &str = "<name>";
/// A JSON body says what went wrong in the values of these.
const TELLING_KEYS: [&str; 5] = ["code", "type", "status", "error", "reason"];
/// What follows the name of a thing that was asked for.
const ABSENCE: [&str; 5] = ["not", "already", "does", "doesn't", "is"];

/// With `keep_names`, a quoted identifier stays: it tells one bug in a program from another.
pub(super) fn of(line: &str, keep_names: bool) -> String {
    let line = without_quoted(line, keep_names);
    let mut words: Vec<Cow<'_, str>> = Vec::with_capacity(MAX_WORDS);
    let mut rest = line.split_whitespace().peekable();
    while words.len() < MAX_WORDS
        && let Some(word) = rest.next()
    {
        if ABSENCE.contains(&word) {
            mask_subject(&mut words);
        }
        let ends_line = rest.peek().is_none();
        let after_label = words.last().is_some_and(|last| last.ends_with(':'));
        // A parser shows the token that it stopped at, quoted or not.
        let is_token = ends_line && words.last().is_some_and(|last| last == "near");
        let word = match masked(word) {
            _ if is_token => VALUE.into(),
            Cow::Borrowed(word)
                if after_label && ends_line && !keep_names && is_identifier(word) =>
            {
                NAME.into()
            }
            word => word,
        };
        // A list of any length reads as one item.
        if word.starts_with('<')
            && words.last().is_some_and(|last| word.starts_with(last.trim_end_matches(',')))
        {
            words.pop();
        }
        words.push(word);
    }
    words.join(" ")
}

fn masked(word: &str) -> Cow<'_, str> {
    if let Some(at) = word.find("[secret:") {
        return format!("{}<secret>", &word[..at]).into();
    }
    let core = word.trim_end_matches([':', ',', '.', ';', ')']);
    let number = core.trim_start_matches(['-', '$', '#']);
    if !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit()) {
        return format!("<n>{}", &word[core.len()..]).into();
    }
    if word.bytes().any(|byte| byte.is_ascii_digit() || matches!(byte, b'/' | b'\\' | b'@')) {
        let template = fingerprint::template(word);
        // Whether an id happens to hold a letter, or a model's name a dash, means nothing.
        return match template.matches('<').count() > 1
            && !template.contains(['(', '=', '['])
            && !template.contains("<path>")
        {
            true => format!("<id>{}", &word[core.len()..]).into(),
            false => template.into(),
        };
    }
    word.into()
}

/// Such as `order_items` or `app.settings`, and not an error code such as `RATE_LIMITED`.
fn is_identifier(word: &str) -> bool {
    word.trim_end_matches('.').contains(['_', '.'])
        && word.contains(char::is_lowercase)
        && word.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '.'))
}

/// "User Ada Byron not found" and "Queue night_jobs is full": the first word says what kind of
/// thing it is, and the others which.
fn mask_subject(words: &mut Vec<Cow<'_, str>>) {
    let is_proper = |word: &str| {
        let mut letters = word.chars();
        let titled =
            letters.next().is_some_and(char::is_uppercase) && letters.all(char::is_lowercase);
        titled || (word.contains('_') && is_identifier(word))
    };
    let clause = words.iter().rposition(|word| word.ends_with([':', '.'])).map_or(0, |at| at + 1);
    let names = words.iter().skip(clause + 1).rev().take_while(|word| is_proper(word)).count();
    if names > 0 {
        words.truncate(words.len() - names);
        words.push(NAME.into());
    }
}

fn without_quoted(line: &str, keep_names: bool) -> Cow<'_, str> {
    let mut kept = String::new();
    let (mut rest, mut key) = (line, "");
    while let Some((open, close)) = next_quoted(rest) {
        let (inner, after) = (&rest[open + 1..close], rest.get(close + 1..).unwrap_or_default());
        let is_name = inner.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '.'));
        let is_key = is_name && after.starts_with(':') && line.contains('{');
        kept.push_str(&rest[..open]);
        if is_key || (is_name && keep_names) || TELLING_KEYS.contains(&key) {
            kept.extend(["'", inner, "'"]);
        } else {
            kept.push_str(VALUE);
        }
        key = if is_key && after[1..].trim_start().starts_with(['"', '\'']) { inner } else { "" };
        rest = after;
    }
    if kept.is_empty() { line.into() } else { (kept + rest).into() }
}

/// Where the next quotation opens and closes. One that never closes runs to the end of the line.
fn next_quoted(text: &str) -> Option<(usize, usize)> {
    let bytes = text.as_bytes();
    let may_open = |at: usize| at == 0 || b" ([{<=:,".contains(&bytes[at - 1]);
    let open = memchr::memchr3_iter(b'\'', b'"', b'`', bytes).find(|&at| may_open(at))?;
    // GNU programs open with a backtick and close with an apostrophe.
    let closes = |byte: u8| byte == bytes[open] || (bytes[open] == b'`' && byte == b'\'');
    let is_end = |at: usize| bytes.get(at).is_none_or(|next| b" .,:;)]}?!>".contains(next));
    let close = (open + 1..bytes.len()).find(|&at| closes(bytes[at]) && is_end(at + 1));
    Some((open, close.unwrap_or(bytes.len())))
}
