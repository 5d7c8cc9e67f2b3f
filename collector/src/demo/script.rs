//! Turns what a made-up agent does into spans, logs and metrics, in the GenAI conventions.

use std::mem;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use opentelemetry::logs::{LogRecord, Severity};
use opentelemetry::trace::{SpanContext, SpanKind, Status, TraceState};
use opentelemetry::{KeyValue, SpanId, TraceFlags, TraceId};
use opentelemetry_sdk::trace::{SpanData, SpanEvents, SpanLinks};
use serde_json::{Value, json};

use super::agents::Agent;
use super::definitions::definitions;
use super::export::{self, Exporters, Service};

/// Stands for the long instructions and tool definitions of a real agent, which providers cache.
const PREAMBLE_TOKENS: u64 = 3_072;
const TENANTS: [&str; 4] = ["t-retail", "t-retail", "t-travel", "t-health"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// Sent at once. The SDK stamps metrics with the present, so only recent runs are `metered`.
    Past { metered: bool },
    /// Each step is announced, and takes its time.
    Live,
}

/// When and where a run plays.
pub struct Scene<'a> {
    pub exporters: &'a Exporters,
    pub pace: Pace,
    pub start: SystemTime,
    pub ids: Rng,
    pub dice: Rng,
}

/// An `error.type` and a message.
pub type Failure = (&'static str, String);

pub struct Call {
    pub id: String,
    pub tool: &'static str,
    pub arguments: Value,
    pub result: Result<String, Failure>,
    /// The result is the gate's denial.
    pub denied: bool,
    /// What an operator had it run with instead.
    pub changed: Option<Value>,
    /// What a retrieval inside the tool finds.
    documents: Option<Value>,
    millis: Range<u64>,
}

impl Call {
    pub fn new(tool: &'static str, arguments: Value, result: impl ToString) -> Self {
        let result = Ok(result.to_string());
        Self {
            id: String::new(),
            tool,
            arguments,
            result,
            denied: false,
            changed: None,
            documents: None,
            millis: 80..700,
        }
    }

    pub fn failing(tool: &'static str, arguments: Value, failure: Failure) -> Self {
        Self { result: Err(failure), ..Self::new(tool, arguments, "") }
    }

    pub fn retrieving(self, documents: Value) -> Self {
        Self { documents: Some(documents), ..self }
    }

    pub fn taking(self, millis: Range<u64>) -> Self {
        Self { millis, ..self }
    }
}

/// An agent or sub-agent at work: its span, and its conversation with the model.
struct Invocation {
    agent: Agent,
    span: SpanData,
    messages: Vec<Value>,
}

pub struct Script<'a> {
    pub dice: Rng,
    ids: Rng,
    service: &'a Service,
    pace: Pace,
    clock: SystemTime,
    current: Invocation,
}

fn text(content: &str) -> Value {
    json!({"type": "text", "content": content})
}

fn said(role: &str, parts: &[Value]) -> Value {
    json!({"role": role, "parts": parts})
}

fn span(ids: SpanContext, name: String, start: SystemTime, attributes: Vec<KeyValue>) -> SpanData {
    SpanData {
        span_context: ids,
        parent_span_id: SpanId::INVALID,
        parent_span_is_remote: false,
        span_kind: SpanKind::Internal,
        name: name.into(),
        start_time: start,
        end_time: start,
        attributes,
        dropped_attributes_count: 0,
        events: SpanEvents::default(),
        links: SpanLinks::default(),
        status: Status::Unset,
        instrumentation_scope: export::scope(),
    }
}

fn next_ids(trace: TraceId, ids: &mut Rng) -> SpanContext {
    SpanContext::new(trace, ids.u64(1..).into(), TraceFlags::SAMPLED, false, TraceState::NONE)
}

impl Invocation {
    fn new(agent: Agent, task: &str, ids: SpanContext, start: SystemTime) -> Self {
        let messages = vec![said("user", &[text(task)])];
        let attributes = vec![
            KeyValue::new("gen_ai.operation.name", "invoke_agent"),
            KeyValue::new("gen_ai.agent.name", agent.name),
            KeyValue::new("gen_ai.agent.version", agent.version),
            KeyValue::new("spanwarden.prompt.version", agent.prompt_version),
            KeyValue::new("gen_ai.input.messages", json!(messages).to_string()),
        ];
        let span = span(ids, format!("invoke_agent {}", agent.name), start, attributes);
        Self { agent, span, messages }
    }
}

impl<'a> Script<'a> {
    /// Runs of an agent that have the same `conversation` share a user.
    pub fn begin(scene: Scene<'a>, agent: Agent, conversation: u64, task: &str) -> Self {
        let Scene { exporters, pace, start, mut ids, dice } = scene;
        let root = next_ids(ids.u128(1..).into(), &mut ids);
        let mut current = Invocation::new(agent, task, root, start);
        let user = Rng::with_seed(conversation).usize(1000..1060);
        let environment = if user.is_multiple_of(10) { "staging" } else { "production" };
        current.span.attributes.extend([
            KeyValue::new("gen_ai.conversation.id", format!("{}-{conversation}", agent.name)),
            KeyValue::new("user.id", format!("u-{user}")),
            KeyValue::new("tenant.id", TENANTS[user % TENANTS.len()]),
            KeyValue::new("deployment.environment.name", environment),
        ]);
        let service = exporters.of(agent.name);
        let script = Self { dice, ids, service, pace, clock: start, current };
        script.announce(&script.current.span);
        script.log(Severity::Info, "task accepted".into());
        script
    }

    pub fn trace_id(&self) -> TraceId {
        self.current.span.span_context.trace_id()
    }

    pub fn tag(&mut self, tag: &'static str) {
        self.current.span.attributes.push(KeyValue::new("spanwarden.tags", tag));
    }

    /// Puts the conversation's last turn before the task.
    pub fn recall(&mut self, question: &str, answer: Option<String>) {
        let question = said("user", &[text(question)]);
        let answer = answer.map(|it| said("assistant", &[text(&it)]));
        self.current.messages.splice(..0, [question].into_iter().chain(answer));
    }

    /// Adds a picture to the task.
    pub fn attach(&mut self, png: &[u8]) {
        let content = BASE64_STANDARD.encode(png);
        let blob = json!({"type": "blob", "modality": "image", "mime_type": "image/png", "content": content});
        let task = self.current.messages.last_mut();
        if let Some(parts) = task.and_then(|it| it["parts"].as_array_mut()) {
            parts.push(blob);
        }
    }

    /// A model call and the tool call that it asks for.
    pub fn step(&mut self, reasoning: &str, call: Call) {
        self.together(reasoning, vec![call]);
    }

    pub fn together(&mut self, reasoning: &str, mut calls: Vec<Call>) {
        self.ask(reasoning, &mut calls);
        self.execute(calls);
    }

    /// A model call that asks for `calls`, which get their ids.
    pub fn ask(&mut self, reasoning: &str, calls: &mut [Call]) {
        let mut parts = vec![json!({"type": "reasoning", "content": reasoning})];
        for call in calls {
            call.id = format!("call_{:08x}", self.ids.u32(..));
            parts.push(json!({
                "type": "tool_call", "id": call.id, "name": call.tool, "arguments": call.arguments,
            }));
        }
        self.model_call(&parts, "tool_call", reasoning.len() as u64 / 2);
    }

    /// Runs them side by side.
    pub fn execute(&mut self, calls: Vec<Call>) {
        let mut running = Vec::new();
        for call in calls {
            let attributes = vec![
                KeyValue::new("gen_ai.operation.name", "execute_tool"),
                KeyValue::new("gen_ai.tool.name", call.tool),
                KeyValue::new("gen_ai.tool.call.id", call.id.clone()),
                KeyValue::new("gen_ai.tool.call.arguments", call.arguments.to_string()),
            ];
            let span = self.open(format!("execute_tool {}", call.tool), attributes);
            running.push((self.dice.u64(call.millis.clone()), span, call));
        }
        running.sort_by_key(|(millis, ..)| *millis);
        let mut passed = 0;
        for (millis, mut span, call) in running {
            self.pass(millis - mem::replace(&mut passed, millis));
            if let Some(documents) = &call.documents {
                self.retrieval(&span, &call.arguments["query"], documents);
            }
            let (Ok(response) | Err((_, response))) = &call.result;
            let part = json!({"type": "tool_call_response", "id": call.id, "response": response});
            self.current.messages.push(said("tool", &[part]));
            span.attributes
                .extend(call.denied.then(|| KeyValue::new("spanwarden.tool.denied", true)));
            let changed = call.changed.map(|arguments| arguments.to_string());
            span.attributes
                .extend(changed.map(|it| KeyValue::new("spanwarden.tool.changed_arguments", it)));
            match call.result {
                Ok(result) => {
                    span.attributes.push(KeyValue::new("gen_ai.tool.call.result", result))
                }
                Err(failure) => self.mark_failed(&mut span, failure),
            }
            self.close(span);
        }
    }

    /// The middle of a tool call that ends now.
    fn retrieval(&mut self, tool: &SpanData, query: &Value, documents: &Value) {
        let attributes = vec![
            KeyValue::new("gen_ai.operation.name", "retrieval"),
            KeyValue::new("gen_ai.data_source.id", "manual"),
            KeyValue::new(
                "gen_ai.retrieval.query.text",
                query.as_str().unwrap_or_default().to_owned(),
            ),
            KeyValue::new("gen_ai.retrieval.documents", documents.to_string()),
        ];
        let margin = self.clock.duration_since(tool.start_time).unwrap_or_default() / 8;
        // Not the next id, which would change those of the spans that a restart sends again.
        let mut ids = Rng::with_seed(u64::from_be_bytes(tool.span_context.span_id().to_bytes()));
        let ids = next_ids(self.trace_id(), &mut ids);
        self.service.span(SpanData {
            parent_span_id: tool.span_context.span_id(),
            end_time: self.clock - margin,
            ..span(ids, "retrieval manual".into(), tool.start_time + margin, attributes)
        });
    }

    /// A model call that the provider refuses.
    pub fn provider_error(&mut self, failure: Failure) {
        let mut span = self.open_model_call();
        self.pass(350);
        self.mark_failed(&mut span, failure);
        self.close(span);
        self.pass(2_000);
    }

    /// Hands `task` to a sub-agent, whose `work` returns its answer.
    pub fn delegate(&mut self, agent: Agent, task: &str, work: impl FnOnce(&mut Self) -> String) {
        self.pass(5);
        let ids = next_ids(self.trace_id(), &mut self.ids);
        let mut inner = Invocation::new(agent, task, ids, self.clock);
        inner.span.parent_span_id = self.current.span.span_context.span_id();
        self.announce(&inner.span);
        let outer = mem::replace(&mut self.current, inner);
        let answer = work(self);
        self.answer(&answer);
        let inner = mem::replace(&mut self.current, outer);
        self.close(inner.span);
        self.current.messages.push(said("assistant", &[text(&answer)]));
    }

    /// The agent's last word, and a report of success.
    pub fn succeed(mut self, answer: &str, evaluation: Option<(&'static str, f64)>) {
        self.answer(answer);
        if let Some((name, score)) = evaluation {
            self.service.log(&self.current.span.span_context, self.clock, |record| {
                record.set_event_name("gen_ai.evaluation.result");
                record.add_attribute("gen_ai.evaluation.name", name);
                record.add_attribute("gen_ai.evaluation.score.value", score);
                let label = if score < 0.5 { "fail" } else { "pass" };
                record.add_attribute("gen_ai.evaluation.score.label", label);
            });
        }
        self.end("success");
    }

    pub fn fail(mut self, (kind, message): Failure) {
        self.current.span.attributes.push(KeyValue::new("error.type", kind));
        self.current.span.status = Status::error(message);
        self.end("error");
    }

    /// Ends without having done the task.
    pub fn give_up(mut self, answer: &str) {
        self.answer(answer);
        self.end("incomplete");
    }

    /// Ends at an operator's order, which is no error of the agent's.
    pub fn stop(self) {
        self.end("incomplete");
    }

    /// After a wait that the script did not time.
    pub fn catch_up(&mut self) {
        self.clock = self.clock.max(SystemTime::now());
    }

    fn end(mut self, outcome: &'static str) {
        self.pass(5);
        let severity = if outcome == "error" { Severity::Error } else { Severity::Info };
        self.log(severity, format!("task ended: {outcome}"));
        if self.is_metered() {
            self.service.tasks.add(1, &[KeyValue::new("outcome", outcome)]);
            self.service.queue_depth.record(fastrand::u64(..6), &[]);
        }
        self.current.span.attributes.push(KeyValue::new("spanwarden.outcome", outcome));
        self.close(self.current.span.clone());
    }

    fn answer(&mut self, answer: &str) {
        let output = self.model_call(&[text(answer)], "stop", 0);
        self.current.span.attributes.push(KeyValue::new("gen_ai.output.messages", output));
    }

    fn open_model_call(&mut self) -> SpanData {
        self.pass(5);
        let Agent { provider, model, instructions, tools, .. } = self.current.agent;
        let attributes = vec![
            KeyValue::new("gen_ai.operation.name", "chat"),
            KeyValue::new("gen_ai.provider.name", provider),
            KeyValue::new("gen_ai.request.model", model),
            KeyValue::new("gen_ai.request.max_tokens", 4096),
        ];
        let mut span = self.open(format!("chat {model}"), attributes);
        span.span_kind = SpanKind::Client;
        span.attributes.extend([
            KeyValue::new("gen_ai.system_instructions", json!([text(instructions)]).to_string()),
            KeyValue::new("gen_ai.input.messages", json!(self.current.messages).to_string()),
        ]);
        if !tools.is_empty() {
            span.attributes
                .push(KeyValue::new("gen_ai.tool.definitions", definitions(tools).to_string()));
        }
        span
    }

    /// Returns the output messages.
    fn model_call(&mut self, parts: &[Value], finish: &str, reasoning_tokens: u64) -> String {
        let mut span = self.open_model_call();
        let output =
            json!([{"role": "assistant", "parts": parts, "finish_reason": finish}]).to_string();
        let sent: usize = span.attributes.iter().map(|pair| pair.value.as_str().len()).sum();
        let input_tokens = PREAMBLE_TOKENS + sent as u64 / 4;
        let is_cached = self.current.messages.len() > 1 || self.dice.bool();
        let output_tokens = output.len() as u64 / 4 + reasoning_tokens + self.dice.u64(..20);
        let millis = self.dice.u64(500..1_400) + output_tokens * 9;
        self.pass(millis);
        let usage = [
            ("gen_ai.usage.input_tokens", input_tokens),
            ("gen_ai.usage.cache_read.input_tokens", if is_cached { PREAMBLE_TOKENS } else { 0 }),
            ("gen_ai.usage.output_tokens", output_tokens),
            ("gen_ai.usage.reasoning.output_tokens", reasoning_tokens),
        ];
        span.attributes.extend(usage.map(|(key, tokens)| KeyValue::new(key, tokens as i64)));
        span.attributes.push(KeyValue::new("gen_ai.output.messages", output.clone()));
        if self.is_metered() {
            let model = KeyValue::new("gen_ai.request.model", self.current.agent.model);
            for (kind, tokens) in [("input", input_tokens), ("output", output_tokens)] {
                let labels = [model.clone(), KeyValue::new("gen_ai.token.type", kind)];
                self.service.tokens.record(tokens, &labels);
            }
            self.service.model_seconds.record(millis as f64 / 1e3, &[model]);
        }
        self.close(span);
        self.current.messages.push(said("assistant", parts));
        output
    }

    fn is_metered(&self) -> bool {
        self.pace != Pace::Past { metered: false }
    }

    fn pass(&mut self, millis: u64) {
        self.clock += Duration::from_millis(millis);
        if self.pace == Pace::Live {
            std::thread::sleep(self.clock.duration_since(SystemTime::now()).unwrap_or_default());
        }
    }

    fn open(&mut self, name: String, attributes: Vec<KeyValue>) -> SpanData {
        let ids = next_ids(self.trace_id(), &mut self.ids);
        let mut span = span(ids, name, self.clock, attributes);
        span.parent_span_id = self.current.span.span_context.span_id();
        self.announce(&span);
        span
    }

    fn close(&self, span: SpanData) {
        self.service.span(SpanData { end_time: self.clock, ..span });
    }

    fn announce(&self, span: &SpanData) {
        if self.pace != Pace::Live {
            return;
        }
        self.service.log(&span.span_context, span.start_time, |record| {
            record.set_event_name("spanwarden.span.start");
            let attributes = span.attributes.iter();
            record.add_attributes(attributes.map(|it| (it.key.clone(), it.value.to_string())));
            record.add_attribute("spanwarden.span.name", span.name.clone());
            if span.parent_span_id != SpanId::INVALID {
                record.add_attribute("spanwarden.span.parent_id", span.parent_span_id.to_string());
            }
        });
    }

    fn mark_failed(&self, span: &mut SpanData, (kind, message): Failure) {
        self.log_on(span, Severity::Warn, format!("{} failed: {message}", span.name));
        span.attributes.push(KeyValue::new("error.type", kind));
        span.status = Status::error(message);
    }

    fn log(&self, severity: Severity, body: String) {
        self.log_on(&self.current.span, severity, body);
    }

    fn log_on(&self, span: &SpanData, severity: Severity, body: String) {
        self.service.log(&span.span_context, self.clock, |record| {
            record.set_severity_number(severity);
            record.set_severity_text(severity.name());
            record.set_body(body.into());
        });
    }
}
