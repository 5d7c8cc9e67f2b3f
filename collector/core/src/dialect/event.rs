//! Which log records are agent telemetry, and which trace they belong to.

use xxhash_rust::xxh3::xxh3_128;

use super::aliases::Field;
use super::fields::{EVENT_NAMES, Fields};
use super::moved;
use super::role::Role;
use super::turn::Sign;
use crate::model::{Evaluation, Labeller, Time, TraceId};
use crate::otlp::{LogRecord, Origin, Value, find_str};

pub const START: &str = "spanwarden.span.start";
pub const EVALUATION: &str = "gen_ai.evaluation.result";
pub const DETAILS: &str = "gen_ai.client.inference.operation.details";

/// The last bytes of a hashed trace id. They end it so that its first digits still tell runs apart.
pub const DERIVED_MARK: [u8; 5] = [0x10, 0x65, 0x00, 0x10, 0x65];

/// Codex puts a source location in the record's own field, so the attribute comes first.
pub fn name(log: &LogRecord) -> &str {
    let in_body = || match log.body.as_ref()?.value.as_ref()? {
        Value::StringValue(text) if text.starts_with("claude_code.") => Some(text.as_str()),
        _ => None,
    };
    find_str(&log.attributes, "event.name").or_else(in_body).unwrap_or(&log.event_name)
}

fn last_word(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(_, word)| word)
}

fn is_coding_event(name: &str) -> bool {
    let word = last_word(name);
    word.starts_with("api_")
        || word.ends_with("_response")
        || matches!(
            word,
            "user_prompt"
                | "tool_decision"
                | "tool_result"
                | "tool_call"
                | "sse_event"
                | "websocket_event"
                | "hook_execution_start"
                | "turn_end"
        )
}

/// What a coding agent's event stands for. One model call may write several events, of which
/// only the one with its tokens or its error counts.
pub fn role(name: &str, fields: &Fields<'_>) -> Option<Role> {
    let has_tokens = fields.has(Field::InputTokens) || fields.has(Field::OutputTokens);
    match last_word(name) {
        "user_prompt" => Some(Role::Prompt),
        "agent_response" | "assistant_response" => Some(Role::Answer),
        "tool_result" | "tool_call" if fields.has(Field::ToolName) => Some(Role::Tool),
        "tool_decision" if fields.has(Field::ToolName) => {
            // An acceptance is of use only if its result can be matched to it.
            let is_accepted = fields.word(Field::Decision).is_some_and(|it| it == "accept");
            (is_denied(fields) || is_accepted && fields.has(Field::CallId)).then_some(Role::Tool)
        }
        "api_request" if !has_tokens && fields.has(Field::InputMessages) => Some(Role::Request),
        "api_request" | "api_response" | "api_error" | "sse_event" | "websocket_event" => {
            (has_tokens || fields.has(Field::RequestModel) && failed(name, fields))
                .then_some(Role::Llm)
        }
        _ => None,
    }
}

pub fn is_decision(name: &str) -> bool {
    last_word(name) == "tool_decision"
}

/// Claude Code writes its error once it has run out of retries. Gemini CLI writes one for each.
pub fn gave_up(name: &str) -> bool {
    matches!(name, "api_error" | "claude_code.api_error")
}

pub fn sign(name: &str, fields: &Fields<'_>) -> Option<Sign> {
    match (last_word(name), fields.word(Field::HookEvent).as_deref()) {
        ("turn_end", _) | ("hook_execution_start", Some("Stop")) => Some(Sign::Stopped),
        ("hook_execution_start", Some("PreToolUse")) => Some(Sign::Calling),
        _ => None,
    }
}

pub fn is_denied(fields: &Fields<'_>) -> bool {
    let decision = fields.word(Field::Decision);
    fields.flag(Field::Denied) == Some(true)
        || matches!(decision.as_deref(), Some("reject" | "denied" | "abort"))
        || fields.word(Field::ErrorType).is_some_and(|kind| kind == "policy_violation")
}

/// The id and the name of the sub-agent or chore that an event is part of.
pub fn thread(fields: &Fields<'_>) -> (Option<String>, Option<String>) {
    let is_main = |it: &str| ["main", "sdk", "repl_main"].iter().any(|main| it.starts_with(main));
    let purpose = fields.word(Field::Purpose).filter(|purpose| !is_main(purpose));
    let name = purpose.and_then(|it| it.rsplit([':', '.']).next().map(String::from));
    (fields.word(Field::Thread).map(String::from).or_else(|| name.clone()), name)
}

pub fn failed(name: &str, fields: &Fields<'_>) -> bool {
    last_word(name) == "api_error"
        || fields.word(Field::ErrorMessage).is_some()
        || fields.count(Field::HttpStatus) >= 400
        || fields.word(Field::EventKind).is_some_and(|kind| kind == "response.failed")
}

pub fn home(log: &LogRecord, origin: &Origin) -> Option<TraceId> {
    let name = name(log);
    let own = TraceId::from_wire(&log.trace_id);
    let is_standard = name == START || name.starts_with("gen_ai.");
    if moved::is_moved(log) {
        return own;
    }
    if is_standard {
        if origin.scope_name() == "gemini-cli" {
            return None;
        }
        // Gemini CLI writes these beside its own events, under `session.id` alone.
        let conversation = find_str(&log.attributes, "gen_ai.conversation.id")
            .filter(|_| name == DETAILS && find_str(&log.attributes, "session.id").is_none());
        return own.or_else(|| Some(hashed(origin, conversation?, "")));
    }
    if !is_coding_event(name) {
        return None;
    }
    let mut fields = Fields::new(&log.attributes, &EVENT_NAMES, None);
    if role(name, &fields).is_none() && sign(name, &fields).is_none() {
        return None;
    }
    fields.add(origin.resource_attributes(), &EVENT_NAMES);
    let (session, prompt) = (fields.word(Field::Conversation), fields.word(Field::PromptId));
    if session.is_none() && prompt.is_none() {
        return own;
    }
    let (session, prompt) = (session.unwrap_or_default(), prompt.unwrap_or_default());
    // Gemini CLI begins a new trace for every call.
    if name.starts_with("gemini_cli.") {
        return Some(hashed(origin, &session, without_turn(&prompt)));
    }
    own.or_else(|| Some(hashed(origin, &session, &prompt)))
}

/// Gemini CLI's prompts are `SESSION########N`, and the turns of its sub-agents `AGENT#N`.
fn without_turn(prompt: &str) -> &str {
    let prompt = prompt.strip_suffix("-verify").unwrap_or(prompt);
    prompt.split_once('#').filter(|(_, turn)| !turn.contains('#')).map_or(prompt, |it| it.0)
}

fn hashed(origin: &Origin, session: &str, prompt: &str) -> TraceId {
    derived_id(origin.service(), session, prompt)
}

/// The id of a run that has no trace. Stored runs are found by it, so the recipe never changes.
pub fn derived_id(service: &str, session: &str, prompt: &str) -> TraceId {
    let mut id = xxh3_128([service, session, prompt].join("\0").as_bytes()).to_be_bytes();
    id[16 - DERIVED_MARK.len()..].copy_from_slice(&DERIVED_MARK);
    TraceId(id)
}

pub fn evaluation(fields: &Fields<'_>, time: Time) -> Evaluation {
    let word = |field| fields.word(field).map(String::from);
    Evaluation {
        name: word(Field::EvaluationName).unwrap_or_default(),
        score: fields.number(Field::EvaluationScore),
        label: word(Field::EvaluationLabel),
        explanation: word(Field::EvaluationExplanation),
        time,
        failed: false,
        labelled_by: word(Field::EvaluationLabeller)
            .and_then(|it| Labeller::parse(&it))
            .unwrap_or_default(),
        by: word(Field::EvaluationAuthor),
        step_id: word(Field::EvaluationStep).and_then(|id| id.parse().ok()),
    }
    .weighed()
}
