use std::fmt::Display;
use std::sync::Arc;

use opentelemetry::trace::{SpanKind, Status, TraceContextExt, Tracer};
use opentelemetry::{Context, KeyValue};
use parking_lot::Mutex;
use serde_json::Value;

use crate::setup::Client;
use crate::{Error, ModelCall, RunBuilder, Tool};

/// What a step is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Phase {
    Perception,
    Reasoning,
    Action,
    Memory,
    Reflection,
}

/// What the calls of one run share.
#[derive(Default)]
pub(crate) struct RunState {
    pub agent: String,
    pub conversation_id: Option<String>,
    /// The outermost run's task. That of a sub-agent is a model's words, not the user's.
    pub user_message: Option<String>,
    pub reasoning: String,
    pub steps: i64,
    pub stopped: Option<String>,
    /// The gate says each thing once, so words for the model wait here if their call failed.
    pub notes: Vec<String>,
}

/// An open run or step, in which the agent works. Its span ends when it is dropped.
pub struct Scope {
    pub(crate) client: Arc<Client>,
    pub(crate) state: Arc<Mutex<RunState>>,
    context: Context,
}

impl Scope {
    pub(crate) fn open(
        client: Arc<Client>,
        state: Arc<Mutex<RunState>>,
        parent: &Context,
        name: String,
        kind: SpanKind,
        attributes: Vec<KeyValue>,
    ) -> Self {
        let span = client.tracer.span_builder(name).with_kind(kind).with_attributes(attributes);
        let context = parent.with_span(span.start_with_context(&client.tracer, parent));
        Self { client, state, context }
    }

    pub(crate) fn child(
        &self,
        name: String,
        kind: SpanKind,
        attributes: Vec<KeyValue>,
    ) -> Result<Self, Error> {
        self.ensure_running()?;
        let (client, state) = (self.client.clone(), self.state.clone());
        Ok(Self::open(client, state, &self.context, name, kind, attributes))
    }

    pub(crate) fn ensure_running(&self) -> Result<(), Error> {
        self.state.lock().stopped.clone().map_or(Ok(()), |reason| Err(Error::Stopped(reason)))
    }

    /// The attribute, unless the user has turned the export of content off.
    pub(crate) fn content(&self, key: &'static str, text: impl Display) -> Option<KeyValue> {
        self.client.content.then(|| KeyValue::new(key, text.to_string()))
    }

    pub(crate) fn record(&self, attributes: impl IntoIterator<Item = KeyValue>) {
        self.context.span().set_attributes(attributes);
    }

    /// A unit of the agent's work. Steps are numbered from 1 within their run.
    pub fn step(&self, name: &str, phase: Phase) -> Result<Scope, Error> {
        let index = {
            let mut state = self.state.lock();
            state.steps += 1;
            state.steps
        };
        let attributes = vec![
            KeyValue::new("spanwarden.step.index", index),
            KeyValue::new("spanwarden.step.phase", format!("{phase:?}").to_lowercase()),
        ];
        self.child(name.to_owned(), SpanKind::Internal, attributes)
    }

    /// Records why the agent acts, on this span and for whoever approves its next calls.
    pub fn reasoning(&self, text: &str) {
        text.clone_into(&mut self.state.lock().reasoning);
        self.record(self.content("spanwarden.reasoning", text));
    }

    /// A call to a chat model. A message is `{"role", "content"}` or as the provider takes it.
    pub fn model_call(
        &self,
        provider: &str,
        model: &str,
        messages: &[Value],
    ) -> Result<ModelCall, Error> {
        ModelCall::start(self, provider, model, messages)
    }

    /// A guarded call to a tool.
    pub fn tool<'a>(&'a self, name: &'a str) -> Tool<'a> {
        Tool::new(self, name)
    }

    /// A task handed to another agent, as part of this run.
    pub fn sub_agent(&self, agent: &str) -> RunBuilder {
        RunBuilder::new(self.client.clone(), self.context.clone(), Some(self.state.clone()), agent)
    }

    /// Marks the span as failed.
    pub fn record_error(&self, error: impl Display) {
        self.context.span().set_status(Status::error(error.to_string()));
    }

    /// The parent for spans of other instrumentation, and the way to this span's attributes.
    pub fn context(&self) -> &Context {
        &self.context
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.record_error("panicked");
        }
        self.context.span().end();
    }
}
