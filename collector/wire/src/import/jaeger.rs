//! A trace as Jaeger's `/api/traces` and its "Download JSON" give it.

use serde_json::Value as Json;
use spanwarden_core::otlp::{Event, Link, Span};

use super::batch::Batch;
use super::tags::{self, Tags};
use super::value::{
    as_text, attributes, interval, items, micros, span_id, span_kind, text, trace_id,
};

pub fn trace(trace: &Json, batch: &mut Batch) -> anyhow::Result<()> {
    for json in items(&trace["spans"]) {
        let process = trace["processes"].get(text(&json["processID"])).unwrap_or(&json["process"]);
        let mut resource = tags_of(&process["tags"]);
        resource.insert("service.name".into(), process["serviceName"].clone());
        let mut span = span(json)?;
        let origin = tags::apply(tags_of(&json["tags"]), &mut span, attributes(&resource.into()));
        batch.add_span(&origin, &span);
    }
    Ok(())
}

fn span(json: &Json) -> anyhow::Result<Span> {
    let own_trace = trace_id(&json["traceID"]);
    let mut references: Vec<_> = items(&json["references"]).iter().collect();
    let is_parent =
        |it: &&Json| it["refType"] == "CHILD_OF" && trace_id(&it["traceID"]) == own_trace;
    let parent = references.iter().position(is_parent).map(|at| &references.remove(at)["spanID"]);
    let link = |reference: &Json| Link {
        trace_id: trace_id(&reference["traceID"]),
        span_id: span_id(&reference["spanID"]),
        ..Link::default()
    };
    let (start_time_unix_nano, end_time_unix_nano) = interval(json, "startTime")?;
    Ok(Span {
        trace_id: own_trace,
        span_id: span_id(&json["spanID"]),
        parent_span_id: span_id(parent.unwrap_or(&json["parentSpanID"])),
        name: text(&json["operationName"]).to_owned(),
        kind: span_kind("internal"),
        start_time_unix_nano,
        end_time_unix_nano,
        events: items(&json["logs"]).iter().map(event).collect(),
        links: references.into_iter().map(link).collect(),
        ..Span::default()
    })
}

fn event(log: &Json) -> Event {
    let mut fields = tags_of(&log["fields"]);
    let name = fields.remove("event").or_else(|| fields.remove("message"));
    Event {
        time_unix_nano: micros(&log["timestamp"]).unwrap_or(0),
        name: name.as_ref().map(as_text).unwrap_or_default(),
        attributes: attributes(&fields.into()),
        dropped_attributes_count: 0,
    }
}

fn tags_of(list: &Json) -> Tags {
    let value = |tag: &Json| match (text(&tag["type"]), &tag["value"]) {
        ("float64", Json::Number(number)) => number.as_f64().into(),
        // One that JavaScript cannot hold comes as a string.
        ("int64", Json::String(digits)) => {
            digits.parse::<i64>().map_or(digits.as_str().into(), Json::from)
        }
        (_, value) => value.clone(),
    };
    items(list).iter().map(|tag| (text(&tag["key"]).to_owned(), value(tag))).collect()
}
