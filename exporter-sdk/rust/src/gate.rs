//! Asks the gate about a call, waits while it is held, and tells how it went.

use std::time::{Duration, Instant};

use opentelemetry::trace::TraceContextExt;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{self, Failure};
use crate::{Error, Fail, Scope};

const POLL_SECONDS: u64 = 25;
const RETRY: Duration = Duration::from_secs(1);
/// Holds survive a restart of the collector, so an outage is waited out for this long.
const OUTAGE: Duration = Duration::from_secs(300);
const MAX_MESSAGE_CHARS: usize = 1 << 16;
/// Even escaped, this fits in a request. The gate reads the rest from the span.
const MAX_RESULT_CHARS: usize = 1 << 20;
const UNREACHABLE: &str =
    "This call was not run: the safety gate that must approve it cannot be reached.";

pub(crate) enum Verdict {
    Allow,
    /// The gate is away, so there is nobody to tell the result.
    Unchecked,
    /// An operator wants the tool to be called with these arguments instead.
    Change(Value),
    /// Words for the model.
    Deny(String),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    decision: String,
    hold_id: Option<String>,
    hint: String,
    messages: Vec<String>,
    stop: bool,
    arguments: Value,
    arguments_changed: bool,
}

pub(crate) fn question(
    call: &Scope,
    tool: &str,
    arguments: &Value,
    call_id: Option<&str>,
) -> Value {
    let state = call.state.lock();
    json!({
        "run_id": call.context().span().span_context().trace_id().to_string(),
        "agent": state.agent,
        "conversation_id": state.conversation_id,
        "user_message": state.user_message.as_deref().map(|text| head(text, MAX_MESSAGE_CHARS)),
        "host": whoami::hostname().ok(),
        "folder": std::env::current_dir().ok().map(|path| path.display().to_string()),
        "tool": tool,
        "arguments": arguments,
        "call_id": call_id,
        "span_id": call.context().span().span_context().span_id().to_string(),
        "reasoning": (call.client.content && !state.reasoning.is_empty()).then_some(&state.reasoning),
    })
}

fn head(text: &str, chars: usize) -> &str {
    text.char_indices().nth(chars).map_or(text, |(end, _)| &text[..end])
}

/// Returns once the gate knows how a call went: its span could lose the race with the next.
pub(crate) async fn report(call: &Scope, mut question: Value, result: &str, error: bool) {
    question["result"] = call.client.content.then(|| head(result, MAX_RESULT_CHARS)).into();
    question["error"] = error.into();
    let request = call.client.request(Method::POST, "gate/results").json(&question);
    if let Err(cause) = api::send::<Value>(request).await {
        tracing::warn!(%cause, "the gate was not told a tool's result");
    }
}

/// Returns once there is a decision. Nudges and operators' messages go to the run's notes.
pub(crate) async fn decide(call: &Scope, question: &Value) -> Result<Verdict, Error> {
    let (client, tool) = (&call.client, question["tool"].as_str());
    let answer = match api::send(client.request(Method::POST, "gate").json(question)).await {
        Ok(answer) => keep_messages(call, answer),
        Err(Failure::Away(cause)) if client.fail == Fail::Open => {
            tracing::warn!(tool, cause, "the gate is away, so the tool runs unchecked");
            return Ok(Verdict::Unchecked);
        }
        Err(Failure::Away(cause)) => {
            tracing::warn!(tool, cause, "the gate is away, so the tool is denied");
            return Ok(Verdict::Deny(UNREACHABLE.to_owned()));
        }
        Err(refusal) => return Err(refusal.explain(&client.api)),
    };
    match &answer.hold_id {
        Some(hold_id) if answer.decision == "hold" => await_hold(call, hold_id).await,
        _ => verdict(call, answer),
    }
}

/// A held call never fails open: the gate has already said that it needs a person.
async fn await_hold(call: &Scope, hold_id: &str) -> Result<Verdict, Error> {
    let path = format!("holds/{hold_id}?wait={POLL_SECONDS}");
    let mut last_heard = Instant::now();
    while last_heard.elapsed() < OUTAGE {
        let request = call.client.request(Method::GET, &path);
        match api::send(request.timeout(Duration::from_secs(POLL_SECONDS + 10))).await {
            Ok(answer) => {
                last_heard = Instant::now();
                let answer = keep_messages(call, answer);
                if answer.decision != "hold" {
                    return verdict(call, answer);
                }
            }
            Err(Failure::Away(_)) => tokio::time::sleep(RETRY).await,
            Err(refusal) => return Err(refusal.explain(&call.client.api)),
        }
    }
    Ok(Verdict::Deny(UNREACHABLE.to_owned()))
}

fn keep_messages(call: &Scope, answer: Answer) -> Answer {
    let messages = answer.messages.iter().map(|text| format!("Message from the operator: {text}"));
    call.state.lock().notes.extend(messages);
    answer
}

fn verdict(call: &Scope, answer: Answer) -> Result<Verdict, Error> {
    let mut state = call.state.lock();
    let hint = Some(answer.hint).filter(|hint| !hint.is_empty());
    if answer.stop {
        let mut words = vec![hint.unwrap_or("This run was stopped.".to_owned())];
        words.append(&mut state.notes);
        // Parallel calls are each told to stop, and only the first may bring the operator's words.
        return Ok(Verdict::Deny(state.stopped.get_or_insert(words.join("\n\n")).clone()));
    }
    match answer.decision.as_str() {
        "deny" => Ok(Verdict::Deny(hint.unwrap_or("This call was denied and did not run.".into()))),
        "allow" => {
            state.notes.extend(hint);
            let changed = answer.arguments_changed;
            Ok(if changed { Verdict::Change(answer.arguments) } else { Verdict::Allow })
        }
        other => Err(Error::Gate(format!("the gate's decision is unknown to this SDK: {other:?}"))),
    }
}
