//! Jaeger and Zipkin have no fields for a span's kind, status or scope, so exporters put those among
//! its tags.

use serde_json::{Map, Value as Json};
use spanwarden_core::otlp::{KeyValue, Origin, Span};

use super::batch::origin;
use super::value::{as_text, attributes, span_kind, status};

pub type Tags = Map<String, Json>;

/// Moves the tags into the span, and returns who sent it.
pub fn apply(mut tags: Tags, span: &mut Span, resource: Vec<KeyValue>) -> Origin {
    // A list is written as JSON text. This is the one that is read as a list.
    if let Some(reasons) = tags.get_mut("gen_ai.response.finish_reasons")
        && let Some(Ok(list @ Json::Array(_))) = reasons.as_str().map(serde_json::from_str)
    {
        *reasons = list;
    }
    let mut take = |keys: &[&str]| {
        let values: Vec<_> = keys.iter().filter_map(|key| tags.remove(*key)).collect();
        values.first().map(as_text)
    };
    span.kind = take(&["span.kind"]).map_or(span.kind, |word| span_kind(&word));
    span.trace_state = take(&["w3c.tracestate"]).unwrap_or_default();
    let error = take(&["error"]).filter(|error| error != "false");
    let code = take(&["otel.status_code"]).filter(|_| error.is_none());
    let code = code.or(error.as_ref().map(|_| "ERROR".to_owned()));
    let message = take(&["otel.status_description"]).or(error.filter(|error| error != "true"));
    span.status = code.and_then(|code| status(&code, &message.unwrap_or_default()));
    let name = take(&["otel.scope.name", "otel.library.name"]).unwrap_or_default();
    let version = take(&["otel.scope.version", "otel.library.version"]).unwrap_or_default();
    span.attributes = attributes(&tags.into());
    origin(resource, &name, &version)
}
