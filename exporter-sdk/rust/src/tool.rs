//! Wraps a tool so that its call is traced, asks the gate, and keeps to its time-out.

use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry::trace::{FutureExt, SpanKind};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::gate::{self, Verdict};
use crate::{Error, Scope, replay};

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// A call to a tool that has not been made. See [`Scope::tool`].
#[must_use]
pub struct Tool<'a> {
    scope: &'a Scope,
    name: &'a str,
    call_id: Option<&'a str>,
    timeout: Option<Duration>,
    idempotent: Option<bool>,
}

/// How a guarded call ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct Answer<T> {
    /// What the tool returned; `None` if the call was denied.
    pub value: Option<T>,
    /// For the model: the result or the denial, then any nudge and operator's messages.
    pub text: String,
}

impl<'a> Tool<'a> {
    pub(crate) fn new(scope: &'a Scope, name: &'a str) -> Self {
        Self { scope, name, call_id: None, timeout: None, idempotent: None }
    }

    /// The model's id for the call.
    pub fn call_id(self, id: &'a str) -> Self {
        Self { call_id: Some(id), ..self }
    }

    /// Starts after any hold. When it passes, the tool's future is dropped.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Whether a repeated call does no harm.
    pub fn idempotent(self, idempotent: bool) -> Self {
        Self { idempotent: Some(idempotent), ..self }
    }

    /// Asks the gate and, if it allows, runs `tool` with the arguments, which an operator may
    /// have changed. `T` is deserialized only in a replay.
    pub async fn call<A, T, E, F>(
        self,
        arguments: A,
        tool: impl FnOnce(A) -> F,
    ) -> Result<Answer<T>, Error>
    where
        A: Serialize + DeserializeOwned,
        T: Serialize + DeserializeOwned,
        E: Into<Cause>,
        F: Future<Output = Result<T, E>>,
    {
        let sent = serde_json::to_value(&arguments).map_err(Error::Arguments)?;
        let call = self.open(&sent)?;
        let outcome = async {
            if let Some(url) = &call.client.replay {
                let recorded = replay::recorded(&call.client.http, url, self.name, &sent);
                return recorded.await.map(Answer::of);
            }
            let mut question = gate::question(&call, self.name, &sent, self.call_id);
            let verdict = gate::decide(&call, &question).await?;
            let is_checked = !matches!(verdict, Verdict::Unchecked);
            let arguments = match verdict {
                Verdict::Allow | Verdict::Unchecked => arguments,
                Verdict::Change(changed) => {
                    question["arguments"] = changed.clone();
                    call.record(call.content("spanwarden.tool.changed_arguments", &changed));
                    serde_json::from_value(changed).map_err(Error::Arguments)?
                }
                Verdict::Deny(text) => return Ok(Answer { value: None, text }),
            };
            // A parallel call may have been told to stop while this one waited.
            if let Err(Error::Stopped(text)) = call.ensure_running() {
                return Ok(Answer { value: None, text });
            }
            let work = tool(arguments).with_context(call.context().clone());
            let outcome = self.in_time(work).await.map(Answer::of);
            if is_checked {
                let said = outcome.as_ref().map_or_else(Error::to_string, |it| it.text.clone());
                gate::report(&call, question, &said, outcome.is_err()).await;
            }
            outcome
        };
        let outcome = outcome.await;
        close(&call, outcome)
    }

    fn open(&self, arguments: &Value) -> Result<Scope, Error> {
        let scope = self.scope;
        let reasoning = Some(scope.state.lock().reasoning.clone()).filter(|text| !text.is_empty());
        let attributes = [
            Some(KeyValue::new("gen_ai.operation.name", "execute_tool")),
            Some(KeyValue::new("gen_ai.tool.name", self.name.to_owned())),
            Some(KeyValue::new("spanwarden.tool.guarded", true)),
            self.call_id.map(|id| KeyValue::new("gen_ai.tool.call.id", id.to_owned())),
            self.idempotent.map(|flag| KeyValue::new("spanwarden.tool.idempotent", flag)),
            scope.content("gen_ai.tool.call.arguments", arguments),
            reasoning.and_then(|text| scope.content("spanwarden.reasoning", text)),
        ];
        let name = format!("execute_tool {}", self.name);
        scope.child(name, SpanKind::Internal, attributes.into_iter().flatten().collect())
    }

    async fn in_time<T, E: Into<Cause>>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, Error> {
        let limit = self.timeout.unwrap_or(Duration::MAX);
        let Ok(result) = tokio::time::timeout(limit, work).await else {
            let seconds = limit.as_secs_f64();
            return Err(Error::Timeout(format!("{} timed out after {seconds} s", self.name)));
        };
        result.map_err(|error| Error::Tool(error.into()))
    }
}

impl<T: Serialize> Answer<T> {
    fn of(value: T) -> Self {
        // Written as text, not through `Value`, so that a struct keeps the order of its fields.
        let json = serde_json::to_string(&value).unwrap_or_else(|error| error.to_string());
        Self { text: serde_json::from_str(&json).unwrap_or(json), value: Some(value) }
    }
}

fn close<T>(call: &Scope, outcome: Result<Answer<T>, Error>) -> Result<Answer<T>, Error> {
    let mut answer = outcome.inspect_err(|error| {
        if !matches!(error, Error::Stopped(_)) {
            call.record([KeyValue::new("error.type", error.kind())]);
            call.record_error(error);
        }
    })?;
    // The span keeps the bare result, so that loops still show.
    call.record(call.content("gen_ai.tool.call.result", &answer.text));
    if answer.value.is_none() {
        call.record([KeyValue::new("spanwarden.tool.denied", true)]);
        call.ensure_running()?;
    }
    for note in call.state.lock().notes.drain(..) {
        answer.text.extend(["\n\n", &note]);
    }
    Ok(answer)
}
