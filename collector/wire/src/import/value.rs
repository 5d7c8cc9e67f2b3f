//! The ids, times and attributes of other formats, as OTLP has them.

use anyhow::Context;
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use serde_json::Value as Json;
use spanwarden_core::otlp::{AnyValue, ArrayValue, KeyValue, KeyValueList, Status, Value};

/// Empty unless it is a string.
pub fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

/// Empty unless it is an array.
pub fn items(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

/// A string as it is, and anything else as JSON.
pub fn as_text(json: &Json) -> String {
    json.as_str().map_or_else(|| json.to_string(), String::from)
}

/// Zero unless it is a number, however that is written.
pub fn count(json: &Json) -> u64 {
    json.as_f64().or_else(|| json.as_str()?.parse().ok()).map_or(0, |number| number as u64)
}

pub fn trace_id(json: &Json) -> Vec<u8> {
    id(json, 16)
}

pub fn span_id(json: &Json) -> Vec<u8> {
    id(json, 8)
}

/// Hex, perhaps with `0x` or without its leading zeros. Empty if it is none, or all zeros.
fn id(json: &Json, bytes: usize) -> Vec<u8> {
    let digits = text(json).trim_start_matches("0x");
    let id = hex::decode(format!("{digits:0>width$}", width = 2 * bytes)).unwrap_or_default();
    if id.iter().all(|byte| *byte == 0) { Vec::new() } else { id }
}

/// Nanoseconds, from a date and time with its offset.
pub fn instant(json: &Json) -> Option<u64> {
    json.as_str()?.parse::<jiff::Timestamp>().ok()?.as_nanosecond().try_into().ok()
}

/// As [`instant`], for a field that must be there.
pub fn required_instant(json: &Json, key: &str) -> anyhow::Result<u64> {
    instant(&json[key])
        .with_context(|| format!("{key}: expected a time such as 2026-03-01T09:30:00Z"))
}

/// Nanoseconds, from microseconds.
pub fn micros(json: &Json) -> Option<u64> {
    let whole = json.as_u64().or_else(|| json.as_str()?.parse().ok());
    whole.map(|it| it.saturating_mul(1000)).or_else(|| Some((json.as_f64()? * 1e3).round() as u64))
}

/// The start and the end of a span that has its start and its `duration` in microseconds.
pub fn interval(json: &Json, start_key: &str) -> anyhow::Result<(u64, u64)> {
    let start =
        micros(&json[start_key]).with_context(|| format!("{start_key}: expected microseconds"))?;
    Ok((start, start.saturating_add(micros(&json["duration"]).unwrap_or(0))))
}

pub fn any_value(json: &Json) -> AnyValue {
    let value = match json {
        Json::Null => None,
        Json::Bool(flag) => Some(Value::BoolValue(*flag)),
        Json::Number(number) => {
            number.as_i64().map(Value::IntValue).or(number.as_f64().map(Value::DoubleValue))
        }
        Json::String(text) => Some(Value::StringValue(text.clone())),
        Json::Array(list) => {
            Some(Value::ArrayValue(ArrayValue { values: list.iter().map(any_value).collect() }))
        }
        Json::Object(_) => Some(Value::KvlistValue(KeyValueList { values: attributes(json) })),
    };
    AnyValue { value }
}

/// The members of an object that are not null.
pub fn attributes(json: &Json) -> Vec<KeyValue> {
    let members = json.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    members.map(|(key, value)| attribute(key, value)).collect()
}

pub fn attribute(key: &str, value: &Json) -> KeyValue {
    KeyValue { key: key.to_owned(), value: Some(any_value(value)), ..KeyValue::default() }
}

/// From a word such as `client` or `SpanKind.CLIENT`.
pub fn span_kind(word: &str) -> i32 {
    let name = format!("SPAN_KIND_{}", word.trim_start_matches("SpanKind.").to_uppercase());
    SpanKind::from_str_name(&name).unwrap_or(SpanKind::Internal).into()
}

/// From a word such as `Error` or `OK`.
pub fn status(word: &str, message: &str) -> Option<Status> {
    let name = format!("STATUS_CODE_{}", word.trim_start_matches("STATUS_CODE_").to_uppercase());
    let code = StatusCode::from_str_name(&name).filter(|code| *code != StatusCode::Unset)?;
    Some(Status { code: code.into(), message: message.to_owned() })
}
