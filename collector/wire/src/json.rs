//! Reads OTLP/JSON as exporters really write it.
//!
//! The serde support of `opentelemetry-proto` takes one spelling of each field, and drops a metric's
//! data without an error when one value in it is spelled another way. This reader takes every
//! spelling that the protobuf JSON mapping allows, and names the field that it cannot read.

use std::cell::Cell;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use opentelemetry_proto::tonic::common::v1::EntityRef;
use opentelemetry_proto::tonic::logs::v1::{LogsData, ResourceLogs, ScopeLogs, SeverityNumber};
use opentelemetry_proto::tonic::metrics::v1::MetricsData;
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, TracesData};
use serde::de::DeserializeSeed;
use spanwarden_core::json::well_formed;
use spanwarden_core::otlp::{
    AnyValue, ArrayValue, Event, InstrumentationScope, KeyValue, KeyValueList, Link, LogRecord,
    Resource, Span, Status, Value,
};

use super::json_tree::{Budget, Json};
use super::{Request, Signal, WireError, json_metrics};

pub(crate) type Read<T> = Result<T, String>;

/// A JSON object whose fields are taken out by their lowerCamelCase names.
pub(crate) struct Fields(Vec<(String, Json)>);

pub(crate) fn read(body: &[u8], signal: Signal, max_memory: usize) -> Result<Request, WireError> {
    let text = String::from_utf8_lossy(body);
    let text = well_formed(text.trim_start_matches('\u{feff}').trim_ascii());
    let text = if text.is_empty() { "{}" } else { &text };
    let (mut parser, left) = (serde_json::Deserializer::from_str(text), Cell::new(max_memory));
    match Budget(&left).deserialize(&mut parser).and_then(|json| parser.end().map(|()| json)) {
        Ok(json) => read_value(json, Some(signal)).map_err(WireError::Malformed),
        Err(_) if left.get() == 0 => Err(WireError::too_many_parts()),
        Err(error) => Err(WireError::Malformed(format!("not valid JSON: {error}"))),
    }
}

/// With no `expected` signal, it is whichever the JSON holds.
pub(crate) fn read_value(json: Json, expected: Option<Signal>) -> Read<Request> {
    let mut top = Fields::of(json)?;
    let keys = ["resourceSpans", "resourceLogs", "resourceMetrics"];
    let present: Vec<Signal> =
        Signal::ALL.into_iter().filter(|signal| top.has(keys[*signal as usize])).collect();
    let signal = match (expected, present.first()) {
        (Some(signal), Some(found)) if !present.contains(&signal) => {
            return Err(format!("the body holds {0}, which go to /v1/{0}", found.as_str()));
        }
        (Some(signal), _) => signal,
        (None, Some(found)) => *found,
        (None, None) if top.0.is_empty() => Signal::Traces,
        (None, None) => return Err(format!("not OTLP: it has none of {}", keys.join(", "))),
    };
    if let Some(other) =
        present.iter().find(|it| **it != signal && top.holds_any(keys[**it as usize]))
    {
        return Err(format!("the body also holds {0}, which go to /v1/{0}", other.as_str()));
    }
    let key = keys[signal as usize];
    Ok(match signal {
        Signal::Traces => {
            Request::Traces(TracesData { resource_spans: top.messages(key, resource_spans)? })
        }
        Signal::Logs => {
            Request::Logs(LogsData { resource_logs: top.messages(key, resource_logs)? })
        }
        Signal::Metrics => Request::Metrics(MetricsData {
            resource_metrics: top.messages(key, json_metrics::resource_metrics)?,
        }),
    })
}

fn unexpected(json: &Json, wanted: &str) -> String {
    // Only the type is named: errors reach logs and `doctor`, and the value is not masked yet.
    let found = match json {
        Json::Null => "null",
        Json::Bool(_) => "this boolean",
        Json::Whole(_) | Json::Fraction(_) => "this number",
        Json::String(_) => "this string",
        Json::Array(_) => "an array",
        Json::Object(_) => "an object",
    };
    format!("expected {wanted}, not {found}")
}

pub(crate) fn number<T: FromStr>(json: Json) -> Read<T> {
    let parsed = match &json {
        Json::String(text) => text.parse().ok(),
        Json::Whole(number) => number.to_string().parse().ok(),
        // JavaScript writes large whole numbers as 1.7e18, which Rust prints in full.
        Json::Fraction(number) => number.to_string().parse().ok(),
        _ => None,
    };
    parsed.ok_or_else(|| unexpected(&json, &format!("a number ({})", std::any::type_name::<T>())))
}

fn string(json: Json) -> Read<String> {
    match json {
        Json::String(text) => Ok(text),
        other => Err(unexpected(&other, "a string")),
    }
}

pub(crate) fn boolean(json: Json) -> Read<bool> {
    match json {
        Json::Bool(value) => Ok(value),
        other => Err(unexpected(&other, "true or false")),
    }
}

fn from_base64(text: &str) -> Option<Vec<u8>> {
    let text = text.trim_end_matches('=');
    STANDARD_NO_PAD.decode(text).or_else(|_| URL_SAFE_NO_PAD.decode(text)).ok()
}

/// Whether `key` is `name`, or its snake_case form.
fn is_spelling_of(key: &str, name: &str) -> bool {
    let snake = name.bytes().flat_map(|it| {
        it.is_ascii_uppercase().then_some(b'_').into_iter().chain([it.to_ascii_lowercase()])
    });
    key == name || (key.len() > name.len() && key.bytes().eq(snake))
}

impl Fields {
    fn of(json: Json) -> Read<Self> {
        match json {
            Json::Object(map) => Ok(Self(map)),
            other => Err(unexpected(&other, "an object")),
        }
    }

    fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(key, _)| is_spelling_of(key, name))
    }

    fn holds_any(&self, name: &str) -> bool {
        let is_filled = |json: &Json| matches!(json, Json::Array(items) if !items.is_empty());
        self.0.iter().any(|(key, json)| is_spelling_of(key, name) && is_filled(json))
    }

    /// `name`, unless the field goes by what it was called before OTLP 0.15.
    pub(crate) fn name_or<'a>(&self, name: &'a str, earlier: &'a str) -> &'a str {
        if self.has(earlier) && !self.has(name) { earlier } else { name }
    }

    pub(crate) fn optional<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(Json) -> Read<T>,
    ) -> Read<Option<T>> {
        let json = self
            .0
            .iter()
            .position(|(key, _)| is_spelling_of(key, name))
            .map(|at| self.0.swap_remove(at).1);
        json.filter(|json| !matches!(json, Json::Null))
            .map(read)
            .transpose()
            .map_err(|error| format!("{name}: {error}"))
    }

    pub(crate) fn string(&mut self, name: &str) -> Read<String> {
        Ok(self.optional(name, string)?.unwrap_or_default())
    }

    pub(crate) fn number<T: FromStr + Default>(&mut self, name: &str) -> Read<T> {
        Ok(self.optional(name, number)?.unwrap_or_default())
    }

    /// Hex as OTLP says, or base64 as generic protobuf encoders write it. An id that is neither
    /// is left empty, which rejects its span alone.
    pub(crate) fn id(&mut self, name: &str) -> Read<Vec<u8>> {
        let text = self.string(name)?;
        Ok(hex::decode(&text).ok().or_else(|| from_base64(&text)).unwrap_or_default())
    }

    pub(crate) fn variant<E: Into<i32>>(
        &mut self,
        name: &str,
        by_name: fn(&str) -> Option<E>,
    ) -> Read<i32> {
        let read = |json| match json {
            // An unknown name is an unknown field, which is ignored.
            Json::String(text) => {
                Ok(by_name(&text).map(Into::into).or(text.parse().ok()).unwrap_or_default())
            }
            other => number(other),
        };
        Ok(self.optional(name, read)?.unwrap_or_default())
    }

    pub(crate) fn list<T>(&mut self, name: &str, read: impl Fn(Json) -> Read<T>) -> Read<Vec<T>> {
        let read_all = |json| match json {
            Json::Array(items) => items
                .into_iter()
                .enumerate()
                .map(|(index, item)| read(item).map_err(|error| format!("item {index}: {error}")))
                .collect(),
            other => Err(unexpected(&other, "an array")),
        };
        Ok(self.optional(name, read_all)?.unwrap_or_default())
    }

    pub(crate) fn message<T>(
        &mut self,
        name: &str,
        read: fn(Fields) -> Read<T>,
    ) -> Read<Option<T>> {
        self.optional(name, |json| read(Self::of(json)?))
    }

    pub(crate) fn messages<T>(&mut self, name: &str, read: fn(Fields) -> Read<T>) -> Read<Vec<T>> {
        self.list(name, |json| read(Self::of(json)?))
    }

    pub(crate) fn attributes(&mut self, name: &str) -> Read<Vec<KeyValue>> {
        self.messages(name, |mut f| {
            Ok(KeyValue {
                key: f.string("key")?,
                value: f.message("value", any_value)?,
                key_strindex: 0,
            })
        })
    }
}

fn any_value(mut f: Fields) -> Read<AnyValue> {
    let bytes = |json| from_base64(&string(json)?).ok_or_else(|| "expected base64".to_owned());
    let array = |mut f: Fields| Ok(ArrayValue { values: f.messages("values", any_value)? });
    let map = |mut f: Fields| Ok(KeyValueList { values: f.attributes("values")? });
    let value = (f.optional("stringValue", string)?.map(Value::StringValue))
        .or(f.optional("intValue", number)?.map(Value::IntValue))
        .or(f.optional("doubleValue", number)?.map(Value::DoubleValue))
        .or(f.optional("boolValue", boolean)?.map(Value::BoolValue))
        .or(f.message("arrayValue", array)?.map(Value::ArrayValue))
        .or(f.message("kvlistValue", map)?.map(Value::KvlistValue))
        .or(f.optional("bytesValue", bytes)?.map(Value::BytesValue));
    Ok(AnyValue { value })
}

pub(crate) fn resource(mut f: Fields) -> Read<Resource> {
    let entity = |mut f: Fields| {
        Ok(EntityRef {
            schema_url: f.string("schemaUrl")?,
            r#type: f.string("type")?,
            id_keys: f.list("idKeys", string)?,
            description_keys: f.list("descriptionKeys", string)?,
        })
    };
    Ok(Resource {
        attributes: f.attributes("attributes")?,
        dropped_attributes_count: f.number("droppedAttributesCount")?,
        entity_refs: f.messages("entityRefs", entity)?,
    })
}

pub(crate) fn scope(mut f: Fields) -> Read<InstrumentationScope> {
    Ok(InstrumentationScope {
        name: f.string("name")?,
        version: f.string("version")?,
        attributes: f.attributes("attributes")?,
        dropped_attributes_count: f.number("droppedAttributesCount")?,
    })
}

fn resource_spans(mut f: Fields) -> Read<ResourceSpans> {
    let scope_spans = |mut f: Fields| {
        Ok(ScopeSpans {
            scope: f.message(f.name_or("scope", "instrumentationLibrary"), scope)?,
            spans: f.messages("spans", span)?,
            schema_url: f.string("schemaUrl")?,
        })
    };
    Ok(ResourceSpans {
        resource: f.message("resource", resource)?,
        scope_spans: f
            .messages(f.name_or("scopeSpans", "instrumentationLibrarySpans"), scope_spans)?,
        schema_url: f.string("schemaUrl")?,
    })
}

fn span(mut f: Fields) -> Read<Span> {
    let status = |mut f: Fields| {
        Ok(Status {
            message: f.string("message")?,
            code: f.variant("code", StatusCode::from_str_name)?,
        })
    };
    Ok(Span {
        trace_id: f.id("traceId")?,
        span_id: f.id("spanId")?,
        trace_state: f.string("traceState")?,
        parent_span_id: f.id("parentSpanId")?,
        flags: f.number("flags")?,
        name: f.string("name")?,
        kind: f.variant("kind", SpanKind::from_str_name)?,
        start_time_unix_nano: f.number("startTimeUnixNano")?,
        end_time_unix_nano: f.number("endTimeUnixNano")?,
        attributes: f.attributes("attributes")?,
        dropped_attributes_count: f.number("droppedAttributesCount")?,
        events: f.messages("events", event)?,
        dropped_events_count: f.number("droppedEventsCount")?,
        links: f.messages("links", link)?,
        dropped_links_count: f.number("droppedLinksCount")?,
        status: f.message("status", status)?,
    })
}

fn event(mut f: Fields) -> Read<Event> {
    Ok(Event {
        time_unix_nano: f.number("timeUnixNano")?,
        name: f.string("name")?,
        attributes: f.attributes("attributes")?,
        dropped_attributes_count: f.number("droppedAttributesCount")?,
    })
}

fn link(mut f: Fields) -> Read<Link> {
    Ok(Link {
        trace_id: f.id("traceId")?,
        span_id: f.id("spanId")?,
        trace_state: f.string("traceState")?,
        attributes: f.attributes("attributes")?,
        dropped_attributes_count: f.number("droppedAttributesCount")?,
        flags: f.number("flags")?,
    })
}

fn resource_logs(mut f: Fields) -> Read<ResourceLogs> {
    let scope_logs = |mut f: Fields| {
        Ok(ScopeLogs {
            scope: f.message(f.name_or("scope", "instrumentationLibrary"), scope)?,
            log_records: f.messages("logRecords", log_record)?,
            schema_url: f.string("schemaUrl")?,
        })
    };
    Ok(ResourceLogs {
        resource: f.message("resource", resource)?,
        scope_logs: f.messages(f.name_or("scopeLogs", "instrumentationLibraryLogs"), scope_logs)?,
        schema_url: f.string("schemaUrl")?,
    })
}

fn log_record(mut f: Fields) -> Read<LogRecord> {
    Ok(LogRecord {
        time_unix_nano: f.number("timeUnixNano")?,
        observed_time_unix_nano: f.number("observedTimeUnixNano")?,
        severity_number: f.variant("severityNumber", SeverityNumber::from_str_name)?,
        severity_text: f.string("severityText")?,
        body: f.message("body", any_value)?,
        attributes: f.attributes("attributes")?,
        dropped_attributes_count: f.number("droppedAttributesCount")?,
        flags: f.number("flags")?,
        trace_id: f.id("traceId")?,
        span_id: f.id("spanId")?,
        event_name: f.string("eventName")?,
    })
}
