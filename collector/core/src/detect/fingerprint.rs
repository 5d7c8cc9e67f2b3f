//! When two calls, two results or two errors count as the same.

use serde_json::Value;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::pattern::pattern;
use crate::model::head;

const MAX_TEMPLATE_INPUT_BYTES: usize = 1000;
/// Room for quotes and a time zone's `Z`.
const BARE_BYTES: usize = 3;

/// Arguments that differ from one attempt to the next and do not change what is asked. Other ids
/// stay: deleting a hundred records by id is not one call made a hundred times.
const INCIDENTAL: &[&str] = &[
    "correlation_id",
    "explanation",
    "idempotency_key",
    "idempotencyKey",
    "nonce",
    "reasoning",
    "thought",
    "timeout",
    "timestamp",
    "tool_call_id",
];

pattern! {
    /// Ids, clocks and durations.
    VOLATILE = r#"(?i)
      \b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b
    | \b0x[0-9a-f]{6,}\b | \b[0-9a-f]{16,}\b
    | \b(call|req|msg|run|toolu|chatcmpl|resp|trace)[_-][a-z_-]*[0-9][\w-]*
    | \b\d{4}-\d\d-\d\d[t\x20]\d\d:\d\d(:\d\d([.,]\d+)?)?
    | \b\d\d?:\d\d:\d\d([.,]\d+)?
    | \b1[5-9]\d{8}(\d{3}){0,3}(\.\d+)?\b
    | \b(\d+[hm])*\d+(\.\d+)?\x20?(ns|us|ms|s|secs?|seconds?|milliseconds?|m|mins?|minutes?)\b
    | ((request|req|trace|span|call|correlation|message|chunk)[_\x20-]?id|\bpid|nonce|timestamp|\bts|\btook
       |(elapsed|duration|latency)\w*|(\b|_)time|_ms)
      \\?["']?\x20?[:=]\x20?\\?["']?[\w.-]+
    "#
}

pattern! {
    VARIABLE = r#"
      (?<url>\b[a-z][a-z0-9+]*://[^\s"'<>)]+)
    | (?<email>[\w.+-]+@[\w-]+(\.[\w-]+)+)
    | (?<path>(\b[A-Za-z]:)?[\w.~-]*([/\\][\w.@-]*[\w])+/?)
    | (?<time>\b\d{4}-\d\d-\d\d([T\x20][\d:.]+(Z|[+-]\d\d:?\d\d)?)? | \b\d\d?:\d\d:\d\d(\.\d+)?)
    | (?<id>\b[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b)
    | (?<n>\b\d+([.,]\d+)*(ns|us|ms|s|m|h|[kKMG]i?B)?\b)
    | (?<code>\b\w*\d\w*\b)
    "#
}

/// Equal for calls that ask the same thing, whatever the order of their keys.
pub fn call(tool: &str, arguments: &Value) -> u64 {
    let seed = xxh3_64(tool.as_bytes());
    let Value::Object(fields) = arguments else { return hash_value(arguments, seed) };
    // Beside a command, a description is narration; elsewhere it is the payload.
    let narrated = fields.contains_key("command");
    // A tool for thinking takes nothing else that matters.
    let incidental = |key: &str| {
        (INCIDENTAL.contains(&key) && !tool.contains("think")) || (narrated && key == "description")
    };
    let keep_all = fields.keys().all(|key| incidental(key));
    hash_fields(fields.iter().filter(|(key, _)| keep_all || !incidental(key)), seed)
}

fn hash_fields<'a>(fields: impl Iterator<Item = (&'a String, &'a Value)>, seed: u64) -> u64 {
    fields
        .map(|(key, value)| hash_value(value, xxh3_64_with_seed(key.as_bytes(), seed)))
        .fold(seed, u64::wrapping_add)
}

pub(super) fn hash_value(value: &Value, seed: u64) -> u64 {
    match value {
        Value::String(text) => xxh3_64_with_seed(text.trim().as_bytes(), seed),
        Value::Object(fields) => hash_fields(fields.iter(), seed),
        Value::Array(items) => items.iter().fold(!seed, |seed, item| hash_value(item, seed)),
        scalar => xxh3_64_with_seed(scalar.to_string().as_bytes(), seed.rotate_left(1)),
    }
}

/// Equal for results that differ only in ids, clocks and durations. Other numbers count, since
/// they are how a job shows progress.
pub fn result(text: &str) -> u64 {
    let pieces = VOLATILE.split(text.trim().as_bytes());
    let (hash, kept) = pieces
        .fold((0, 0), |(seed, kept), piece| (xxh3_64_with_seed(piece, seed), kept + piece.len()));
    // Where an id or a time is all that was asked for, a new one is news.
    if kept <= BARE_BYTES { xxh3_64(text.trim().as_bytes()) } else { hash }
}

/// The start of an error on one line, with `<id>`, `<n>`, `<path>`, `<url>`, `<email>` and
/// `<time>` in place of what varies between occurrences.
pub fn template(text: &str) -> String {
    let text = head(text, MAX_TEMPLATE_INPUT_BYTES).as_bytes();
    let masked = VARIABLE.replace_all(text, |found: &regex::bytes::Captures| {
        let class = ["url", "email", "path", "time", "n"]
            .into_iter()
            .find(|class| found.name(class).is_some());
        format!("<{}>", class.unwrap_or("id"))
    });
    String::from_utf8_lossy(&masked).split_whitespace().collect::<Vec<_>>().join(" ")
}
