//! What the console exporters of the OpenTelemetry SDKs print. Each language has its own shape.

use serde_json::Value as Json;
use spanwarden_core::otlp::{Event, KeyValue, Link, LogRecord, Origin, Span, Status};

use super::batch::{Batch, origin};
use super::value::{
    any_value, attribute, attributes, instant, interval, items, micros, required_instant, span_id,
    span_kind, status, text, trace_id,
};

/// Python and JavaScript print a resource and a scope alike.
fn origin_of(json: &Json, scope_key: &str) -> Origin {
    let resource = json["resource"].get("attributes").unwrap_or(&json["resource"]);
    origin(attributes(resource), text(&json[scope_key]["name"]), text(&json[scope_key]["version"]))
}

fn event(name: &Json, time: Option<u64>, attributes: Vec<KeyValue>) -> Event {
    let time_unix_nano = time.unwrap_or(0);
    Event { time_unix_nano, name: text(name).to_owned(), attributes, dropped_attributes_count: 0 }
}

fn link(trace: &Json, span: &Json, attributes: Vec<KeyValue>) -> Link {
    Link { trace_id: trace_id(trace), span_id: span_id(span), attributes, ..Link::default() }
}

fn number(json: &Json) -> i32 {
    json.as_i64().and_then(|number| number.try_into().ok()).unwrap_or(0)
}

pub fn python_span(json: &Json, batch: &mut Batch) -> anyhow::Result<()> {
    let event =
        |it: &Json| event(&it["name"], instant(&it["timestamp"]), attributes(&it["attributes"]));
    let link = |it: &Json| {
        link(&it["context"]["trace_id"], &it["context"]["span_id"], attributes(&it["attributes"]))
    };
    let start = required_instant(json, "start_time")?;
    let span = Span {
        trace_id: trace_id(&json["context"]["trace_id"]),
        span_id: span_id(&json["context"]["span_id"]),
        parent_span_id: span_id(&json["parent_id"]),
        name: text(&json["name"]).to_owned(),
        kind: span_kind(text(&json["kind"])),
        start_time_unix_nano: start,
        end_time_unix_nano: instant(&json["end_time"]).unwrap_or(start),
        attributes: attributes(&json["attributes"]),
        events: items(&json["events"]).iter().map(event).collect(),
        links: items(&json["links"]).iter().map(link).collect(),
        status: status(text(&json["status"]["status_code"]), text(&json["status"]["description"])),
        ..Span::default()
    };
    batch.add_span(&origin_of(json, "instrumentation_scope"), &span);
    Ok(())
}

pub fn python_log(json: &Json, batch: &mut Batch) -> anyhow::Result<()> {
    let log = LogRecord {
        time_unix_nano: instant(&json["timestamp"]).unwrap_or(0),
        observed_time_unix_nano: instant(&json["observed_timestamp"]).unwrap_or(0),
        severity_number: number(&json["severity_number"]),
        severity_text: text(&json["severity_text"]).to_owned(),
        event_name: text(&json["event_name"]).to_owned(),
        body: Some(any_value(&json["body"])),
        attributes: attributes(&json["attributes"]),
        trace_id: trace_id(&json["trace_id"]),
        span_id: span_id(&json["span_id"]),
        ..LogRecord::default()
    };
    batch.add_log(&origin_of(json, "instrumentation_scope"), &log);
    Ok(())
}

pub fn javascript_span(json: &Json, batch: &mut Batch) -> anyhow::Result<()> {
    let seconds_and_nanos =
        |time: &Json| time[0].as_u64()?.checked_mul(1_000_000_000)?.checked_add(time[1].as_u64()?);
    let event = |it: &Json| {
        event(&it["name"], seconds_and_nanos(&it["time"]), attributes(&it["attributes"]))
    };
    let link = |it: &Json| {
        link(&it["context"]["traceId"], &it["context"]["spanId"], attributes(&it["attributes"]))
    };
    let (start_time_unix_nano, end_time_unix_nano) = interval(json, "timestamp")?;
    let message = text(&json["status"]["message"]).to_owned();
    let span = Span {
        trace_id: trace_id(&json["traceId"]),
        span_id: span_id(&json["id"]),
        parent_span_id: span_id(
            json["parentSpanContext"].get("spanId").unwrap_or(&json["parentId"]),
        ),
        name: text(&json["name"]).to_owned(),
        // JavaScript counts from 0, where OTLP keeps that for no kind.
        kind: number(&json["kind"]).saturating_add(1),
        start_time_unix_nano,
        end_time_unix_nano,
        attributes: attributes(&json["attributes"]),
        events: items(&json["events"]).iter().map(event).collect(),
        links: items(&json["links"]).iter().map(link).collect(),
        status: Some(Status { code: number(&json["status"]["code"]), message }),
        ..Span::default()
    };
    batch.add_span(&origin_of(json, "instrumentationScope"), &span);
    Ok(())
}

pub fn javascript_log(json: &Json, batch: &mut Batch) -> anyhow::Result<()> {
    let log = LogRecord {
        time_unix_nano: micros(&json["timestamp"]).unwrap_or(0),
        severity_number: number(&json["severityNumber"]),
        severity_text: text(&json["severityText"]).to_owned(),
        event_name: text(&json["eventName"]).to_owned(),
        body: Some(any_value(&json["body"])),
        attributes: attributes(&json["attributes"]),
        trace_id: trace_id(&json["traceId"]),
        span_id: span_id(&json["spanId"]),
        ..LogRecord::default()
    };
    batch.add_log(&origin_of(json, "instrumentationScope"), &log);
    Ok(())
}

pub fn go_span(json: &Json, batch: &mut Batch) -> anyhow::Result<()> {
    let pairs = |list: &Json| -> Vec<KeyValue> {
        items(list).iter().map(|it| attribute(text(&it["Key"]), &it["Value"]["Value"])).collect()
    };
    let event = |it: &Json| event(&it["Name"], instant(&it["Time"]), pairs(&it["Attributes"]));
    let link = |it: &Json| {
        link(&it["SpanContext"]["TraceID"], &it["SpanContext"]["SpanID"], pairs(&it["Attributes"]))
    };
    let span = Span {
        trace_id: trace_id(&json["SpanContext"]["TraceID"]),
        span_id: span_id(&json["SpanContext"]["SpanID"]),
        parent_span_id: span_id(&json["Parent"]["SpanID"]),
        name: text(&json["Name"]).to_owned(),
        kind: number(&json["SpanKind"]),
        start_time_unix_nano: required_instant(json, "StartTime")?,
        end_time_unix_nano: required_instant(json, "EndTime")?,
        attributes: pairs(&json["Attributes"]),
        dropped_attributes_count: number(&json["DroppedAttributes"]).unsigned_abs(),
        events: items(&json["Events"]).iter().map(event).collect(),
        links: items(&json["Links"]).iter().map(link).collect(),
        status: status(text(&json["Status"]["Code"]), text(&json["Status"]["Description"])),
        ..Span::default()
    };
    let scope = json.get("InstrumentationScope").unwrap_or(&json["InstrumentationLibrary"]);
    let resource = pairs(&json["Resource"]);
    batch.add_span(&origin(resource, text(&scope["Name"]), text(&scope["Version"])), &span);
    Ok(())
}
