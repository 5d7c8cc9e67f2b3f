//! What a span or an event stands for.

use super::aliases::Field;
use super::fields::Fields;
use crate::model::{Phase, StepKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Nothing to do with agents, though it holds the tree together.
    Plain,
    /// A framework's workflow, graph node or turn.
    Chain,
    Agent,
    Llm,
    Embedding,
    Retrieval,
    Memory,
    Tool,
    /// Marked with `spanwarden.step.*` and nothing more telling.
    Declared,
    /// A coding agent's event for what the user typed, and for its last word.
    Prompt,
    Answer,
    /// Its event for what it sent to a model, whose reply has an event of its own.
    Request,
    /// A part of the tool call that is its parent, such as the wait for a decision.
    Stage,
    /// Looks like a step and is none, such as counting tokens.
    Aside,
    /// A second report of something that another span or event describes.
    Duplicate,
}

impl Role {
    pub fn of(fields: &Fields<'_>) -> Self {
        let stated = [Field::Kind, Field::Operation, Field::Hint]
            .into_iter()
            .find_map(|field| Self::named(&fields.word(field)?));
        let role = stated.unwrap_or_else(|| Self::implied(fields));
        let declared = fields.has(Field::StepIndex) || fields.has(Field::Phase);
        match role {
            Self::Plain | Self::Chain if declared => Self::Declared,
            // Google ADK adds this span beside those of parallel calls.
            Self::Tool
                if fields.word(Field::ToolName).is_some_and(|name| name == "(merged tools)") =>
            {
                Self::Chain
            }
            role => role,
        }
    }

    fn named(word: &str) -> Option<Self> {
        let mut buffer = [0; 32];
        let lower = buffer.get_mut(..word.len())?;
        lower.copy_from_slice(word.as_bytes());
        lower.make_ascii_lowercase();
        Some(match str::from_utf8(lower).ok()? {
            "chat"
            | "llm"
            | "call_llm"
            | "generation"
            | "chat_model"
            | "generate_content"
            | "text_completion"
            | "completion"
            | "acompletion"
            | "text_completions"
            | "chat.completions"
            | "chat.streaming_completions"
            | "responses" => Self::Llm,
            "execute_tool" | "tool" | "tool_call" | "tools/call" | "ai.toolcall" => Self::Tool,
            "invoke_agent" | "agent" | "chat_client" | "ai.generatetext" | "ai.streamtext"
            | "ai.generateobject" | "ai.streamobject" => Self::Agent,
            "count_tokens" | "text_to_speech" | "speech_to_text" => Self::Aside,
            "embeddings" | "embedding" | "ai.embed" | "ai.embedmany" => Self::Embedding,
            "retrieval" | "retriever" | "retrieve" | "reranker" | "rerank" => Self::Retrieval,
            "chain"
            | "workflow"
            | "task"
            | "prompt"
            | "parser"
            | "guardrail"
            | "evaluator"
            | "advisor"
            | "invoke_workflow"
            | "create_agent"
            | "execute_task"
            | "agent_step"
            | "execute_event_loop_cycle" => Self::Chain,
            other if other.ends_with(".dogenerate") || other.ends_with(".dostream") => Self::Llm,
            other if other.ends_with(".doembed") => Self::Embedding,
            other if other.contains("memory") => Self::Memory,
            _ => return None,
        })
    }

    /// For a span that does not say what it is, or says it in words that we do not know.
    fn implied(fields: &Fields<'_>) -> Self {
        let has_any = |list: &[Field]| list.iter().any(|field| fields.has(*field));
        let used_tokens = has_any(&[Field::InputTokens, Field::OutputTokens, Field::UsageJson]);
        let talked = has_any(&[Field::InputMessages, Field::OutputMessages])
            || fields
                .flat
                .iter()
                .any(|flat| matches!(flat.family, Field::InputMessages | Field::OutputMessages));
        let names_a_model = fields.has(Field::RequestModel)
            && (talked || fields.has(Field::Provider) && !fields.has(Field::Operation));
        if used_tokens || names_a_model {
            Self::Llm
        } else if fields.has(Field::ToolName) {
            Self::Tool
        } else {
            Self::Plain
        }
    }

    /// The kind of step and its phase, given the phase that was declared.
    pub fn step(self, declared: Option<Phase>) -> Option<(StepKind, Phase)> {
        let (kind, usual) = match (self, declared) {
            (Self::Llm, _) => (StepKind::Llm, Phase::Reasoning),
            (Self::Tool, _) => (StepKind::Tool, Phase::Action),
            (Self::Agent, _) => (StepKind::Agent, Phase::Action),
            (Self::Embedding, _) => (StepKind::Embedding, Phase::Perception),
            (Self::Retrieval, _) => (StepKind::Retrieval, Phase::Perception),
            (Self::Memory, _) | (Self::Declared, Some(Phase::Memory)) => {
                (StepKind::Memory, Phase::Memory)
            }
            (Self::Declared, Some(Phase::Reflection)) => (StepKind::Reflection, Phase::Reflection),
            (Self::Declared, _) => (StepKind::Step, Phase::Action),
            _ => return None,
        };
        Some((kind, declared.unwrap_or(usual)))
    }

    /// Whether a trace that holds this is a run.
    pub fn makes_a_run(self) -> bool {
        use Role::{Agent, Declared, Embedding, Llm, Tool};
        matches!(self, Agent | Llm | Embedding | Tool | Declared)
    }
}
