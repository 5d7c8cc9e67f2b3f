//! Values that an instrumentation wrote with Python's `repr` in place of JSON.

use std::str::Chars;

use serde_json::Value as Json;

/// The string literal after the first `key`.
pub fn string_after(repr: &str, key: &str) -> Option<String> {
    let mut rest = repr.split_once(key)?.1.chars();
    let quote = rest.next().filter(|quote| matches!(quote, '\'' | '"'))?;
    string(&mut rest, quote)
}

fn string(rest: &mut Chars<'_>, quote: char) -> Option<String> {
    let mut text = String::new();
    loop {
        match rest.next()? {
            '\\' => match rest.next()? {
                'n' => text.push('\n'),
                'r' => text.push('\r'),
                't' => text.push('\t'),
                escaped @ ('\\' | '\'' | '"') => text.push(escaped),
                other => text.extend(['\\', other]),
            },
            end if end == quote => return Some(text),
            other => text.push(other),
        }
    }
}

/// A `dict` of plain values.
pub fn dict(repr: &str) -> Option<Json> {
    let mut rest = repr.starts_with('{').then(|| repr.chars())?;
    let mut json = String::with_capacity(repr.len());
    let constants = [("True", "true"), ("False", "false"), ("None", "null")];
    loop {
        let ahead = rest.as_str();
        if let Some((word, meaning)) = constants.iter().find(|(word, _)| ahead.starts_with(word)) {
            json.push_str(meaning);
            rest = ahead[word.len()..].chars();
            continue;
        }
        match rest.next() {
            Some(quote @ ('\'' | '"')) => {
                json += &Json::from(string(&mut rest, quote)?).to_string()
            }
            Some('(') => json.push('['),
            Some(')') => json.push(']'),
            Some(other) => json.push(other),
            None => return serde_json::from_str(&json).ok(),
        }
    }
}
