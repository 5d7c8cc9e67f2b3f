//! Stacks whose spans are not understood from namespaced attributes alone.

use super::aliases::Field;
use super::event::EVALUATION;
use super::fields::{CLAUDE_CODE_NAMES, Fields, MONOCLE_NAMES, SPAN_NAMES};
use super::item::message_event;
use super::role::Role;
use crate::content::Content;
use crate::otlp::{Origin, Span, find};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stack {
    ClaudeCode,
    GeminiCli,
    LiveKit,
    Monocle,
    Other,
}

impl Stack {
    pub fn of(span: &Span, origin: &Origin) -> Self {
        match origin.scope_name() {
            _ if span.name.starts_with("claude_code.") => Self::ClaudeCode,
            "gemini-cli" => Self::GeminiCli,
            "livekit-agents" => Self::LiveKit,
            _ if find(&span.attributes, "monocle_apptrace.version").is_some() => Self::Monocle,
            _ => Self::Other,
        }
    }

    /// The span's attributes, and those of the events that only add to them.
    pub fn fields<'a>(self, span: &'a Span, content: &'a Content) -> Fields<'a> {
        let names = match self {
            Self::ClaudeCode => &CLAUDE_CODE_NAMES,
            Self::Monocle => &MONOCLE_NAMES,
            _ => &SPAN_NAMES,
        };
        let mut fields = Fields::new(&span.attributes, names, Some(content));
        let adds = |name: &str| match name {
            "tool.output" => self == Self::ClaudeCode,
            "data.input" | "data.output" | "metadata" => self == Self::Monocle,
            _ => name.starts_with("gen_ai.") && name != EVALUATION && message_event(name).is_none(),
        };
        for event in span.events.iter().filter(|event| adds(&event.name)) {
            fields.add(&event.attributes, names);
        }
        // Monocle's second entity is a model only on these.
        let has_model = |kind: &str| kind.starts_with("inference") || kind == "embedding";
        if self == Self::Monocle && !fields.word(Field::Kind).is_some_and(|it| has_model(&it)) {
            fields.forget(Field::RequestModel);
        }
        fields
    }

    pub fn role(self, name: &str, fields: &Fields<'_>) -> Role {
        let own = match self {
            Self::ClaudeCode => Some(claude_code(name)),
            // Each of its spans is a trace of its own, and its events tell of the same calls.
            Self::GeminiCli => Some(Role::Aside),
            Self::LiveKit => livekit(name, fields),
            Self::Monocle => fields.word(Field::Kind).and_then(|kind| monocle(&kind)),
            Self::Other => None,
        };
        match own.unwrap_or_else(|| Role::of(fields)) {
            Role::Llm if asks_for_nothing(name) => Role::Aside,
            role => role,
        }
    }
}

fn claude_code(name: &str) -> Role {
    match name.trim_start_matches("claude_code.") {
        "interaction" => Role::Agent,
        "llm_request" => Role::Llm,
        "tool" => Role::Tool,
        "tool.execution" | "tool.blocked_on_user" => Role::Stage,
        _ => Role::Aside,
    }
}

fn livekit(name: &str, fields: &Fields<'_>) -> Option<Role> {
    let is_speech = ["tts", "stt", "eou", "user_turn"].iter().any(|it| name.starts_with(it));
    Some(match name {
        _ if is_speech => Role::Aside,
        _ if fields.has(Field::Operation) || fields.has(Field::InputTokens) => return None,
        "agent_session" => Role::Agent,
        "agent_turn" if fields.has(Field::Input) => Role::Prompt,
        "agent_turn" => Role::Chain,
        "llm_node" => Role::Llm,
        _ => return None,
    })
}

fn monocle(kind: &str) -> Option<Role> {
    Some(match kind {
        "agentic.invocation" => Role::Agent,
        "agentic.tool.invocation" | "agentic.mcp.invocation" => Role::Tool,
        "inference" | "inference.framework" => Role::Llm,
        "agentic.turn" | "agentic.request" | "agentic.delegation" => Role::Chain,
        _ => return None,
    })
}

/// Instrumentations mark every method of a model's client as a model call.
fn asks_for_nothing(span_name: &str) -> bool {
    let method = span_name.rsplit('.').next().unwrap_or(span_name);
    method.starts_with("_prepare_")
        || ["count_tokens", "countTokens", "CountTokens"].iter().any(|it| method.contains(it))
}
