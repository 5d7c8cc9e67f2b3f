//! The form of a step's arguments and reply, without their content.
//!
//! A shape is `key:form` pairs between commas, such as `day:iso-date,id:digits`. It is made for
//! every stored step, so it reads a bounded number of bytes.

use serde_json::Value;

use crate::model::{Step, StepKind};

/// The key of a tool's result. No argument can have it.
pub const RESULT: &str = "=";
const MAX_KEYS: usize = 8;
const MAX_KEY_BYTES: usize = 32;
const MAX_VALUE_BYTES: usize = 40;
const REPLY_BYTES: usize = 256;

/// Empty if the step's content was not exported.
pub fn shape(step: &Step) -> String {
    let mut shape = String::new();
    let mut add = |key: &str, form: &str| {
        if shape.is_empty() {
            shape.reserve(96);
        } else {
            shape.push(',');
        }
        shape.extend([key, ":", form]);
    };
    let result = step.result.as_deref();
    if step.kind == StepKind::Llm {
        if let Some(reply) = result.filter(|reply| !reply.trim_start().is_empty()) {
            describe_reply(reply, &mut add);
        }
    } else if step.is_tool() {
        if let Some(Value::Object(arguments)) = step.arguments.as_deref() {
            for (key, value) in arguments.iter().take(MAX_KEYS).filter(|(key, _)| is_name(key)) {
                add(key, value_form(value));
            }
        }
        if let Some(result) = result.filter(|_| !step.error) {
            add(RESULT, document_form(result));
        }
    }
    shape
}

/// A parameter's name, as against data that is used as a key.
fn is_name(key: &str) -> bool {
    (1..=MAX_KEY_BYTES).contains(&key.len())
        && key.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
}

fn value_form(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "decimal",
        Value::Number(_) => "integer",
        Value::Array(_) => "list",
        Value::Object(_) => "object",
        Value::String(text) => text_form(text.as_bytes()),
    }
}

fn text_form(text: &[u8]) -> &'static str {
    match text {
        [] => "empty",
        [b'{' | b'[', .., b'}' | b']'] => "json-text",
        _ if text.starts_with(b"https://") || text.starts_with(b"http://") => "url",
        _ if text.len() > MAX_VALUE_BYTES => "text",
        _ if text.iter().all(u8::is_ascii_digit) => "digits",
        _ if text.len() == 36 && [8, 13, 18, 23].iter().all(|&at| text[at] == b'-') => "uuid",
        _ if text.contains(&b'@') && !text.contains(&b' ') => "email",
        _ => date_form(text).unwrap_or("text"),
    }
}

/// The kind of date that `text` starts with.
fn date_form(text: &[u8]) -> Option<&'static str> {
    let digits = |from: usize| {
        let rest = text.get(from..).unwrap_or_default();
        rest.iter().take(5).take_while(|byte| byte.is_ascii_digit()).count()
    };
    let first = digits(0);
    let mark = *text.get(first).filter(|mark| matches!(mark, b'-' | b'/' | b'.'))?;
    let second = digits(first + 1);
    text.get(first + 1 + second).filter(|again| **again == mark)?;
    let third = digits(first + second + 2);
    Some(match (first, second, third, mark) {
        (4, 2, 2, b'-') => match text[10..] {
            [b'T', b'0'..=b'9', ..] => "iso-datetime",
            [b' ', _, _, b':', ..] => "date-and-time",
            _ => "iso-date",
        },
        (4, 1..=2, 1..=2, b'/') => "year-first-date",
        (1..=2, 1..=2, 2 | 4, b'/') => "slash-date",
        (1..=2, 1..=2, 4, b'.') => "dotted-date",
        (1..=2, 1..=2, 4, b'-') => "dashed-date",
        _ => return None,
    })
}

fn document_form(text: &str) -> &'static str {
    match text.trim_ascii().as_bytes() {
        [] | b"[]" | b"{}" | b"null" => "empty",
        [b'{', .., b'}'] | [b'[', .., b']'] => "json",
        [b'<', b'a'..=b'z' | b'A'..=b'Z' | b'!' | b'?', ..] => "tags",
        _ => "text",
    }
}

fn describe_reply(reply: &str, add: &mut impl FnMut(&str, &str)) {
    const MARKS: [&str; 7] = ["list", "heading", "table", "bold", "code", "paragraphs", "quotes"];
    add("reply", document_form(reply));
    let bytes = reply.as_bytes();
    let (mut seen, mut date) = ([false; MARKS.len()], None);
    let mut before = b'\n';
    for (at, &byte) in bytes.iter().enumerate().take(REPLY_BYTES) {
        if byte < b'A' || byte == b'`' || byte == b'|' {
            match (before, &bytes[at..]) {
                (b'\n', [b'-' | b'*', b' ', ..] | [b'1', b'.', b' ', ..]) => seen[0] = true,
                (b'\n', [b'#', ..]) => seen[1] = true,
                (b'\n', [b'|', ..]) => seen[2] = true,
                (b'*', [b'*', ..]) => seen[3] = true,
                (_, [b'`', ..]) => seen[4] = true,
                (b'\n', [b'\n', ..]) => seen[5] = true,
                (b' ', [b'"', ..]) => seen[6] = true,
                (b' ' | b'\n' | b'"', rest @ [b'0'..=b'9', ..]) => {
                    date = date.or_else(|| date_form(rest));
                }
                _ => {}
            }
        }
        before = byte;
    }
    for (mark, _) in MARKS.iter().zip(seen).filter(|(_, seen)| *seen) {
        add("has", mark);
    }
    if let Some(form) = date {
        add("date", form);
    }
    let end = match bytes.trim_ascii_end().last() {
        Some(b'.') => "full-stop",
        Some(b'?') => "question",
        Some(b'!') => "exclamation",
        Some(b':') => "colon",
        _ => "no-punctuation",
    };
    add("end", end);
    if bytes.last().is_some_and(u8::is_ascii_whitespace) {
        add("has", "trailing-space");
    }
}
