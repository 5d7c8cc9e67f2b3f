//! A span in Zipkin's v2 JSON, as its API gives it and as exporters send it.

use serde_json::Value as Json;
use spanwarden_core::otlp::{Event, Span};
use xxhash_rust::xxh3::xxh3_64;

use super::batch::Batch;
use super::tags::{self, Tags};
use super::value::{attributes, interval, items, micros, span_id, span_kind, text, trace_id};

/// Zipkin has no resource, so exporters repeat its attributes among each span's tags.
const OF_RESOURCE: [&str; 5] = ["service.", "telemetry.", "deployment.", "host.", "os."];

pub fn span(json: &Json, batch: &mut Batch) -> anyhow::Result<()> {
    let (start_time_unix_nano, end_time_unix_nano) = interval(json, "timestamp")?;
    let mut span = Span {
        trace_id: trace_id(&json["traceId"]),
        span_id: span_id(&json["id"]),
        parent_span_id: span_id(&json["parentId"]),
        name: text(&json["name"]).to_owned(),
        kind: span_kind(text(&json["kind"])),
        start_time_unix_nano,
        end_time_unix_nano,
        events: items(&json["annotations"]).iter().map(event).collect(),
        ..Span::default()
    };
    // A server's half of a call may have the id of the client's, and would be taken for a repeat.
    if json["shared"] == true {
        let own = xxh3_64(&span.span_id).to_be_bytes().into();
        span.parent_span_id = std::mem::replace(&mut span.span_id, own);
    }
    let all = json["tags"].as_object().cloned().unwrap_or_default().into_iter();
    let (mut resource, tags): (Tags, Tags) =
        all.partition(|(key, _)| OF_RESOURCE.iter().any(|prefix| key.starts_with(prefix)));
    resource.entry("service.name").or_insert(json["localEndpoint"]["serviceName"].clone());
    let origin = tags::apply(tags, &mut span, attributes(&resource.into()));
    batch.add_span(&origin, &span);
    Ok(())
}

fn event(annotation: &Json) -> Event {
    let value = text(&annotation["value"]);
    let (name, fields) = name_and_fields(value).unwrap_or((value.to_owned(), Json::Null));
    Event {
        time_unix_nano: micros(&annotation["timestamp"]).unwrap_or(0),
        name,
        attributes: attributes(&fields),
        dropped_attributes_count: 0,
    }
}

/// An event is one string: `name|{…}|0` from the Collector, `{"name": {…}}` from Python, and
/// `"name":{…}` or `name: {…}` from other SDKs.
fn name_and_fields(value: &str) -> Option<(String, Json)> {
    let (before, rest) = value.split_at(value.find('{')?);
    let fields = rest.trim_end_matches(|char: char| char == '|' || char.is_ascii_digit());
    let fields: Tags = spanwarden_core::json::from_str(fields).ok()?;
    match before.trim_matches(['"', ':', '|', ' ']) {
        "" if fields.len() == 1 => fields.into_iter().find(|(_, inner)| inner.is_object()),
        "" => None,
        name => Some((name.to_owned(), fields.into())),
    }
}
