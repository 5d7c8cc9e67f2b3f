use std::ops::Deref;
use std::sync::Arc;

use opentelemetry::trace::{SpanKind, TraceContextExt};
use opentelemetry::{Context, KeyValue};
use parking_lot::Mutex;
use serde_json::json;

use crate::Scope;
use crate::model_call::message;
use crate::scope::RunState;
use crate::setup::Client;

/// How the agent thinks its task went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Outcome {
    Success,
    Error,
    Incomplete,
}

/// The labels of a run that has not started.
#[must_use]
pub struct RunBuilder {
    client: Arc<Client>,
    parent: Context,
    state: Arc<Mutex<RunState>>,
    is_outermost: bool,
    name: String,
    attributes: Vec<KeyValue>,
}

impl RunBuilder {
    pub(crate) fn new(
        client: Arc<Client>,
        parent: Context,
        outer: Option<Arc<Mutex<RunState>>>,
        agent: &str,
    ) -> Self {
        let is_outermost = outer.is_none();
        let fresh = || RunState { agent: agent.to_owned(), ..RunState::default() };
        let state = outer.unwrap_or_else(|| Arc::new(Mutex::new(fresh())));
        Self {
            client,
            parent,
            state,
            is_outermost,
            name: format!("invoke_agent {agent}"),
            attributes: vec![],
        }
        .label("gen_ai.operation.name", "invoke_agent")
        .label("gen_ai.agent.name", agent)
    }

    fn label(mut self, key: &'static str, value: &str) -> Self {
        self.attributes.push(KeyValue::new(key, value.to_owned()));
        self
    }

    /// The user's request.
    pub fn task(self, task: &str) -> Self {
        if !self.client.content {
            return self;
        }
        if self.is_outermost {
            self.state.lock().user_message = Some(task.to_owned());
        }
        self.label("gen_ai.input.messages", &json!([message("user", task)]).to_string())
    }

    /// The agent's version, by which drift is compared.
    pub fn version(self, version: &str) -> Self {
        self.label("gen_ai.agent.version", version)
    }

    /// The version of the agent's prompt.
    pub fn prompt_version(self, version: &str) -> Self {
        self.label("spanwarden.prompt.version", version)
    }

    /// Runs that share it form a conversation.
    pub fn conversation_id(self, id: &str) -> Self {
        self.state.lock().conversation_id.get_or_insert_with(|| id.to_owned());
        self.label("gen_ai.conversation.id", id)
    }

    /// Whom the agent works for.
    pub fn user(self, id: &str) -> Self {
        self.label("user.id", id)
    }

    /// The user's organisation.
    pub fn tenant(self, id: &str) -> Self {
        self.label("tenant.id", id)
    }

    /// Opens the run and announces it.
    pub fn start(self) -> Run {
        let Self { client, parent, state, name, attributes, .. } = self;
        let scope = Scope::open(client, state, &parent, name, SpanKind::Internal, attributes);
        Run { scope, outcome: Outcome::Incomplete }
    }
}

/// An open run. Dropped without [`finish`](Self::finish), its outcome is `incomplete`.
#[must_use]
pub struct Run {
    scope: Scope,
    outcome: Outcome,
}

impl Run {
    /// The trace id, by which the console and the API know the run.
    pub fn id(&self) -> String {
        self.context().span().span_context().trace_id().to_string()
    }

    /// Ends the run with the agent's last word.
    pub fn finish(mut self, answer: &str, outcome: Outcome) {
        let mut reply = message("assistant", answer);
        reply["finish_reason"] = "stop".into();
        self.record(self.content("gen_ai.output.messages", json!([reply])));
        self.outcome = outcome;
    }
}

impl Deref for Run {
    type Target = Scope;

    fn deref(&self) -> &Scope {
        &self.scope
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let outcome = match self.outcome {
            _ if self.ensure_running().is_err() => "incomplete",
            _ if std::thread::panicking() => "error",
            Outcome::Success => "success",
            Outcome::Error => "error",
            Outcome::Incomplete => "incomplete",
        };
        self.record([KeyValue::new("spanwarden.outcome", outcome)]);
    }
}
