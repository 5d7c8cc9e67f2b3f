//! Turns an object as Node.js prints it into JSON. The JavaScript SDK's console exporters write no
//! other form.

/// `None` for what is JSON already. Python prints JSON, but for `NaN` and `Infinity`.
pub fn to_json(text: &str) -> Option<String> {
    let is_json = text.strip_prefix('{')?.trim_start().starts_with('"');
    let is_broken = || serde_json::from_str::<serde::de::IgnoredAny>(text).is_err();
    if is_json && !((text.contains(" NaN") || text.contains("Infinity")) && is_broken()) {
        return None;
    }
    let mut json = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        rest = match first {
            '\'' | '"' | '`' => string(rest, &mut json),
            '=' if rest.starts_with("=>") => {
                json.push(':');
                &rest[2..]
            }
            '[' if !rest[1..].starts_with(char::is_alphabetic) => copied(rest, 1, &mut json),
            '{' | '}' | ']' | ',' | ':' => copied(rest, 1, &mut json),
            _ if first.is_whitespace() => copied(rest, first.len_utf8(), &mut json),
            _ => word(rest, &mut json),
        };
    }
    Some(json)
}

fn copied<'a>(text: &'a str, length: usize, json: &mut String) -> &'a str {
    json.push_str(&text[..length]);
    &text[length..]
}

/// A key, a number, the name of a class, or a stand-in such as `[Object]` or `... 2 more items`.
fn word<'a>(text: &'a str, json: &mut String) -> &'a str {
    let end = match text.strip_prefix('[') {
        Some(inside) => inside.find(']').map(|at| at + 2),
        None => text.find([',', ':', '{', '}', '[', ']', '\n']),
    };
    let (word, rest) = text.split_at(end.unwrap_or(text.len()));
    let word = word.trim_end();
    match rest.trim_start().chars().next() {
        Some('{' | '[') => {}
        next if next != Some(':') && word == "undefined" => json.push_str("null"),
        next if next != Some(':')
            && serde_json::from_str::<serde::de::IgnoredAny>(word).is_ok() =>
        {
            json.push_str(word);
        }
        _ => json.push_str(&serde_json::Value::from(word).to_string()),
    }
    rest
}

/// A long string is printed in lines that are joined by `+`, and cut after 10,000 characters.
fn string<'a>(mut text: &'a str, json: &mut String) -> &'a str {
    json.push('"');
    loop {
        text = literal(text, json);
        let Some(next) = text.strip_prefix(" +") else { break };
        text = next.trim_start();
    }
    if text.starts_with("... ") {
        let note = text.find([',', '\r', '\n', '}', ']']).unwrap_or(text.len());
        text = copied(text, note, json);
    }
    json.push('"');
    text
}

fn literal<'a>(text: &'a str, json: &mut String) -> &'a str {
    let mut chars = text.chars();
    let quote = chars.next();
    while let Some(char) = chars.next().filter(|char| Some(*char) != quote) {
        match char {
            '"' => json.push_str("\\\""),
            '\\' => match chars.next() {
                Some('x') => json.push_str("\\u00"),
                Some('\'') => json.push('\''),
                escaped => json.extend(['\\'].into_iter().chain(escaped)),
            },
            other => json.push(other),
        }
    }
    chars.as_str()
}
