//! A call's arguments, whatever shape they were exported in.

use std::borrow::Cow;

use serde_json::{Map, Value};

/// Keys under which frameworks nest the real arguments.
const WRAPPERS: &[&str] =
    &["input", "args", "arguments", "params", "parameters", "kwargs", "action", "operation"];

pub const COMMAND: &[&str] = &[
    "command",
    "cmd",
    "commands",
    "commandline",
    "shellcommand",
    "bashcommand",
    "clicommand",
    "argv",
    "keystrokes",
];
pub const CODE: &[&str] = &["code", "script", "source", "sourcecode", "program", "cell", "python"];
pub const SQL: &[&str] = &["sql", "sqlquery", "sqlstatement", "statement", "statements", "ddl"];
pub const QUERY: &[&str] = &["query", "queries", "q", "querytext", "querystring"];
pub const URL: &[&str] = &["url", "uri", "endpoint", "href", "link", "urls"];
pub const METHOD: &[&str] = &["method", "httpmethod", "verb"];
pub const PATH: &[&str] = &[
    "path",
    "filepath",
    "file",
    "filename",
    "targetfile",
    "absolutepath",
    "relativepath",
    "notebookpath",
    "paths",
    "files",
    "directory",
    "dirpath",
];
pub const OLD_TEXT: &[&str] = &[
    "oldtext",
    "oldstr",
    "oldstring",
    "oldcontent",
    "oldcode",
    "targetcontent",
    "old",
    "search",
    "find",
    "before",
];
pub const NEW_TEXT: &[&str] = &[
    "newtext",
    "newstr",
    "newstring",
    "newcontent",
    "newcode",
    "newsource",
    "new",
    "replace",
    "replacement",
    "replacementcontent",
    "after",
];
pub const CONTENT: &[&str] =
    &["content", "contents", "filetext", "filecontent", "filecontents", "text", "code", "data"];
pub const PATCH: &[&str] = &["patch", "diff", "unifieddiff", "patchtext"];
pub const EDITS: &[&str] = &["edits", "changes", "replacements", "replacementchunks", "operations"];
/// Where a tool with one argument takes it.
pub const SOLE: &[&str] = &["input", "text", "arg1", "value", "args", "chars"];

/// Turns JSON that arrived as text, whole or cut, into fields, and takes off a wrapping object.
pub fn unwrap(arguments: &Value) -> Cow<'_, Value> {
    match arguments {
        Value::String(text) if text.trim_start().starts_with('{') => {
            match serde_json::from_str::<Value>(text).ok().or_else(|| salvage(text)) {
                Some(fields) => Cow::Owned(unwrap(&fields).into_owned()),
                None => Cow::Borrowed(arguments),
            }
        }
        Value::Object(fields) if fields.len() == 1 => match field(arguments, WRAPPERS) {
            Some(inner @ Value::Object(_)) => unwrap(inner),
            _ => Cow::Borrowed(arguments),
        },
        _ => Cow::Borrowed(arguments),
    }
}

/// The first of `names` that is present, in any letter case and with any separators.
pub fn field<'a>(arguments: &'a Value, names: &[&str]) -> Option<&'a Value> {
    let fields = arguments.as_object()?;
    let ranked = fields.iter().filter(|(_, value)| !value.is_null()).filter_map(|(key, value)| {
        let letters = key.bytes().filter(u8::is_ascii_alphanumeric);
        let letters = letters.map(|letter| letter.to_ascii_lowercase());
        let first = letters.clone().next();
        let is_key = |name: &&str| name.bytes().next() == first && letters.clone().eq(name.bytes());
        Some((names.iter().position(is_key)?, value))
    });
    ranked.min_by_key(|(rank, _)| *rank).map(|(_, value)| value)
}

pub fn text<'a>(arguments: &'a Value, names: &[&str]) -> Option<&'a str> {
    field(arguments, names)?.as_str()
}

/// A string, or the strings of a list.
pub fn texts(value: &Value) -> impl Iterator<Item = &str> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str)
}

/// The field that `names` finds, else the tool's only argument.
pub fn main<'a>(arguments: &'a Value, names: &[&str]) -> Option<&'a Value> {
    let Value::Object(fields) = arguments else { return Some(arguments) };
    let only = || fields.values().next().filter(|_| fields.len() == 1);
    field(arguments, names).or_else(|| field(arguments, SOLE)).or_else(only)
}

/// Every string in the arguments, at any depth.
pub fn strings(arguments: &Value) -> impl Iterator<Item = &str> {
    let mut pending = vec![arguments];
    std::iter::from_fn(move || {
        loop {
            match pending.pop()? {
                Value::String(text) => return Some(text.as_str()),
                Value::Array(items) => pending.extend(items.iter().rev()),
                Value::Object(fields) => pending.extend(fields.values().rev()),
                _ => {}
            }
        }
    })
}

/// The command line of a shell tool: a string, an argument vector, or a list of commands.
pub fn command(arguments: &Value) -> Option<Cow<'_, str>> {
    let value = field(arguments, COMMAND).or_else(|| main(arguments, CODE))?;
    let extra = field(arguments, &["args", "arguments"]).filter(|it| !std::ptr::eq(*it, value));
    let mut line = match value {
        Value::String(line) => Cow::Borrowed(line.as_str()),
        Value::Array(_) => {
            let words: Vec<&str> = texts(value).collect();
            let is_list = field(arguments, &["commands"]).is_some() || words.first()?.contains(' ');
            Cow::Owned(if is_list { words.join("\n") } else { quote(words) })
        }
        _ => return None,
    };
    match extra {
        Some(Value::String(rest)) => line = format!("{line} {rest}").into(),
        Some(rest @ Value::Array(_)) => line = format!("{line} {}", quote(texts(rest))).into(),
        _ => {}
    }
    Some(line)
}

/// Joins an argument vector into the command line that means the same.
pub fn quote<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_./=:@%+,~*".contains(c);
    let quoted = words.into_iter().map(|word| {
        if !word.is_empty() && word.chars().all(is_plain) {
            word.to_owned()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    });
    quoted.collect::<Vec<_>>().join(" ")
}

/// The string fields of JSON that an attribute length limit has cut, without their nesting.
fn salvage(json: &str) -> Option<Value> {
    let mut fields = Map::new();
    let mut key: Option<String> = None;
    let mut rest = json;
    while let Some((_, opened)) = rest.split_once('"') {
        let (string, after) = json_string(opened);
        rest = after.trim_start();
        if let Some(value) = rest.strip_prefix(':') {
            if value.trim_start().starts_with('[') {
                fields.entry(string.clone()).or_insert(Value::Array(Vec::new()));
            }
            key = Some(string);
        } else if let Some(key) = &key {
            match fields.get_mut(key) {
                Some(Value::Array(items)) => items.push(string.into()),
                Some(_) => {}
                None => drop(fields.insert(key.clone(), string.into())),
            }
        }
    }
    fields.retain(|_, value| value.as_array().is_none_or(|items| !items.is_empty()));
    (!fields.is_empty()).then_some(Value::Object(fields))
}

/// Reads up to the closing quote or the end, and returns what follows.
fn json_string(opened: &str) -> (String, &str) {
    let mut string = String::new();
    let mut letters = opened.chars();
    while let Some(letter) = letters.next() {
        match letter {
            '"' => break,
            '\\' => string.extend(match letters.next() {
                Some('n') => Some('\n'),
                Some('t') => Some('\t'),
                Some('r') => Some('\r'),
                Some('u') => {
                    let digits: String = letters.by_ref().take(4).collect();
                    u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32)
                }
                other => other,
            }),
            _ => string.push(letter),
        }
    }
    (string, letters.as_str())
}
