//! Builds runs in the GenAI conventions.

use std::time::SystemTime;

use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, TracesData};
use prost::Message;
use serde_json::Value as Json;
use spanwarden_core::model::Time;
use spanwarden_core::otlp::{KeyValue, Resource, Span, Status, Value, pair, text_pair};

use crate::harness::Collector;

const ROOT: u64 = 1 << 40;
const STEP_NANOS: u64 = 1_000_000;

pub fn resource(service: &str) -> Option<Resource> {
    Some(Resource { attributes: vec![text_pair("service.name", service)], ..Default::default() })
}

pub fn request(service: &str, spans: Vec<Span>) -> TracesData {
    let scope_spans = vec![ScopeSpans { spans, ..Default::default() }];
    TracesData {
        resource_spans: vec![ResourceSpans {
            resource: resource(service),
            scope_spans,
            ..Default::default()
        }],
    }
}

/// A run that began a minute ago. Its spans are in the order that they end, the root last.
#[derive(Clone)]
pub struct Script {
    pub agent: String,
    pub trace: u128,
    pub start: u64,
    pub spans: Vec<Span>,
}

impl Script {
    pub fn new(agent: &str, trace: u128) -> Self {
        let start = Time::from(SystemTime::now()).0 - 60_000_000_000;
        Self { agent: agent.into(), trace, start, spans: Vec::new() }
    }

    pub fn id(&self) -> String {
        format!("{:032x}", self.trace)
    }

    /// Adds a child of the root, after the last one.
    pub fn span(mut self, name: &str, attributes: Vec<KeyValue>) -> Self {
        let number = self.spans.len() as u64 + 1;
        self.spans.push(Span {
            trace_id: self.trace.to_be_bytes().into(),
            span_id: number.to_be_bytes().into(),
            parent_span_id: ROOT.to_be_bytes().into(),
            name: name.into(),
            start_time_unix_nano: self.start + number * STEP_NANOS,
            end_time_unix_nano: self.start + (number + 1) * STEP_NANOS - 1,
            attributes,
            ..Default::default()
        });
        self
    }

    pub fn llm(self, model: &str, input_tokens: i64, output_tokens: i64) -> Self {
        let attributes = vec![
            text_pair("gen_ai.operation.name", "chat"),
            text_pair("gen_ai.request.model", model),
            pair("gen_ai.usage.input_tokens", Value::IntValue(input_tokens)),
            pair("gen_ai.usage.output_tokens", Value::IntValue(output_tokens)),
        ];
        self.span(&format!("chat {model}"), attributes)
    }

    pub fn tool(self, name: &str, arguments: Json, result: &str) -> Self {
        let attributes = vec![
            text_pair("gen_ai.operation.name", "execute_tool"),
            text_pair("gen_ai.tool.name", name),
            text_pair("gen_ai.tool.call.arguments", arguments.to_string()),
            text_pair("gen_ai.tool.call.result", result),
        ];
        self.span(&format!("execute_tool {name}"), attributes)
    }

    /// Adds a string attribute to the last span.
    pub fn with(mut self, key: &str, text: &str) -> Self {
        self.spans.last_mut().unwrap().attributes.push(text_pair(key, text));
        self
    }

    /// Gives the last span the status ERROR.
    pub fn failed(mut self, message: &str) -> Self {
        self.spans.last_mut().unwrap().status = Some(Status { code: 2, message: message.into() });
        self
    }

    /// Adds the root.
    pub fn end(self) -> Self {
        let attributes = vec![
            text_pair("gen_ai.operation.name", "invoke_agent"),
            text_pair("gen_ai.agent.name", &self.agent),
        ];
        let mut script = self.span("invoke_agent", attributes);
        let root = script.spans.last_mut().unwrap();
        (root.span_id, root.parent_span_id) = (ROOT.to_be_bytes().into(), Vec::new());
        root.start_time_unix_nano = script.start;
        script
    }

    pub fn body(&self) -> Vec<u8> {
        request(&self.agent, self.spans.clone()).encode_to_vec()
    }
}

impl Collector {
    pub fn send(&self, script: &Script) {
        self.send_spans(&script.agent, script.spans.clone());
    }

    pub fn send_spans(&self, service: &str, spans: Vec<Span>) {
        let response = self.export("traces", request(service, spans).encode_to_vec());
        assert_eq!(response.status(), 200, "{:?}", response.text());
    }

    /// Sends and flushes, and returns the run.
    pub fn judge(&self, script: &Script) -> Json {
        self.send(script);
        self.flush();
        self.get(&format!("runs/{}", script.id()))
    }
}
