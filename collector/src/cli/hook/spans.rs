//! A turn as OpenTelemetry spans, in the conventions that our SDKs use.

use opentelemetry_proto::tonic::logs::v1::{ResourceLogs, ScopeLogs};
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans};
use serde_json::json;
use spanwarden_core::dialect::derived_id;
use spanwarden_core::model::{Outcome, SpanId, Time, TraceId};
use spanwarden_core::otlp::{
    InstrumentationScope, KeyValue, LogRecord, LogsData, Resource, Span, Status, TracesData, Value,
    pair, text_pair,
};
use spanwarden_runtime::clock;
use xxhash_rust::xxh3::xxh3_64;

use super::event::{Call, ModelCall, Returned};
use super::session::{Begun, Turn};

const SCOPE: &str = "spanwarden.hook";

/// Whose spans these are.
pub struct Teller<'a> {
    pub agent: &'a str,
    /// That of the host's own telemetry, since only one service's traces are joined.
    pub service: &'a str,
    pub session: &'a str,
    pub user: Option<&'a str>,
}

fn message(role: &str, parts: &serde_json::Value) -> String {
    json!([{"role": role, "parts": parts}]).to_string()
}

fn text_message(role: &str, text: &str) -> String {
    message(role, &json!([{"type": "text", "content": text}]))
}

fn present<const N: usize>(texts: [(&str, Option<String>); N]) -> Vec<KeyValue> {
    texts.into_iter().filter_map(|(key, text)| Some(text_pair(key, text?))).collect()
}

fn failed(message: &str) -> Status {
    Status { code: StatusCode::Error.into(), message: message.to_owned() }
}

fn root_id(run: TraceId) -> SpanId {
    SpanId(xxh3_64(&run.0).max(1))
}

impl Teller<'_> {
    /// It is made as that of a run read from log events is, so that a host which gives its hook
    /// and its events the same ids has both in one trace.
    pub fn run_id(&self, prompt_id: &str) -> TraceId {
        derived_id(self.agent, self.session, prompt_id)
    }

    /// A step of the turn, from `start` until now.
    fn step(&self, turn: &Turn, id: SpanId, start: Time, operation: &str, name: &str) -> Span {
        let run = self.run_id(&turn.id);
        Span {
            trace_id: run.0.into(),
            span_id: id.0.to_be_bytes().into(),
            parent_span_id: root_id(run).0.to_be_bytes().into(),
            name: format!("{operation} {name}"),
            kind: SpanKind::Internal.into(),
            start_time_unix_nano: start.0,
            end_time_unix_nano: clock::now().0,
            attributes: vec![
                text_pair("gen_ai.operation.name", operation),
                text_pair("gen_ai.conversation.id", self.session),
            ],
            ..Span::default()
        }
    }

    pub fn turn(&self, turn: &Turn) -> Span {
        let id = root_id(self.run_id(&turn.id));
        let mut span = self.step(turn, id, turn.start, "invoke_agent", self.agent);
        span.parent_span_id.clear();
        span.attributes.push(text_pair("gen_ai.agent.name", self.agent));
        let user = self.user.map(String::from).or_else(|| whoami::username().ok());
        let task = (!turn.task.is_empty()).then(|| text_message("user", &turn.task));
        span.attributes.extend(present([("user.id", user), ("gen_ai.input.messages", task)]));
        span
    }

    /// `words` are the agent's answer or, if the turn failed, the reason.
    pub fn ended_turn(&self, turn: &Turn, outcome: Outcome, words: Option<&str>) -> Span {
        let mut span = self.turn(turn);
        span.attributes.push(text_pair("spanwarden.outcome", outcome.as_str()));
        if outcome == Outcome::Error {
            span.status = Some(failed(words.unwrap_or_default()));
        } else if let Some(answer) = words {
            let answer = text_message("assistant", answer);
            span.attributes.push(text_pair("gen_ai.output.messages", answer));
        }
        span
    }

    pub fn call(&self, turn: &Turn, begun: &Begun, call: &Call) -> Span {
        let mut span = self.step(turn, begun.span_id, begun.start, "execute_tool", &call.tool);
        span.attributes.push(text_pair("gen_ai.tool.name", &call.tool));
        span.attributes.push(text_pair("gen_ai.tool.call.id", &begun.id));
        if !call.arguments.is_null() {
            let arguments = call.arguments.to_string();
            span.attributes.push(text_pair("gen_ai.tool.call.arguments", arguments));
        }
        span
    }

    pub fn ended_call(&self, turn: &Turn, begun: &Begun, call: &Call, returned: &Returned) -> Span {
        let mut span = self.call(turn, begun, call);
        span.attributes
            .extend(returned.text.iter().map(|text| text_pair("gen_ai.tool.call.result", text)));
        span.status = returned.error.then(|| failed(""));
        span
    }

    pub fn denied_call(&self, turn: &Turn, begun: &Begun, call: &Call, denial: &str) -> Span {
        let mut span = self.call(turn, begun, call);
        span.attributes.push(text_pair("gen_ai.tool.call.result", denial));
        span.attributes.push(pair("spanwarden.tool.denied", Value::BoolValue(true)));
        span
    }

    pub fn model_call(&self, turn: &Turn, call: &ModelCall) -> Span {
        let nanos = |millis: u64| millis.saturating_mul(1_000_000);
        let id = SpanId(fastrand::u64(1..));
        let mut span = self.step(turn, id, Time(nanos(call.start)), "chat", &call.model);
        span.end_time_unix_nano = nanos(call.end);
        span.status = call.error.as_deref().map(failed);
        let tokens = |name: &str, count: u32| {
            pair(format!("gen_ai.usage.{name}"), Value::IntValue(count.into()))
        };
        span.attributes.extend([
            text_pair("gen_ai.provider.name", &call.provider),
            text_pair("gen_ai.request.model", &call.model),
            text_pair("gen_ai.output.messages", message("assistant", &json!(call.parts))),
            tokens("input_tokens", call.input_tokens),
            tokens("cache_read.input_tokens", call.cache_read_tokens),
            tokens("cache_creation.input_tokens", call.cache_write_tokens),
            tokens("output_tokens", call.output_tokens),
            tokens("reasoning.output_tokens", call.reasoning_tokens),
        ]);
        span
    }

    fn resource(&self, turn: &Turn) -> Resource {
        let attributes = present([
            ("service.name", Some(self.service.to_owned())),
            ("host.name", whoami::hostname().ok()),
            ("process.working_directory", turn.folder.clone()),
        ]);
        Resource { attributes, ..Resource::default() }
    }

    pub fn export(&self, turn: &Turn, span: Span) -> TracesData {
        let spans = vec![span];
        let scoped = ScopeSpans { scope: Some(scope()), spans, ..ScopeSpans::default() };
        let group = ResourceSpans {
            resource: Some(self.resource(turn)),
            scope_spans: vec![scoped],
            ..ResourceSpans::default()
        };
        TracesData { resource_spans: vec![group] }
    }

    /// The log record that shows a span while it runs.
    pub fn announce(&self, turn: &Turn, span: Span) -> LogsData {
        let mut attributes: Vec<KeyValue> = span.attributes;
        attributes.push(text_pair("spanwarden.span.name", span.name));
        let parent = SpanId::from_wire(&span.parent_span_id);
        attributes.extend(parent.map(|id| text_pair("spanwarden.span.parent_id", id.to_string())));
        let record = LogRecord {
            event_name: "spanwarden.span.start".into(),
            time_unix_nano: span.start_time_unix_nano,
            trace_id: span.trace_id,
            span_id: span.span_id,
            attributes,
            ..LogRecord::default()
        };
        let scoped =
            ScopeLogs { scope: Some(scope()), log_records: vec![record], ..ScopeLogs::default() };
        let group = ResourceLogs {
            resource: Some(self.resource(turn)),
            scope_logs: vec![scoped],
            ..ResourceLogs::default()
        };
        LogsData { resource_logs: vec![group] }
    }
}

fn scope() -> InstrumentationScope {
    InstrumentationScope {
        name: SCOPE.into(),
        version: env!("CARGO_PKG_VERSION").into(),
        ..InstrumentationScope::default()
    }
}
