//! One thing that an agent did.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Reading, SpanId, Text, Time, named_enum};

named_enum! {
    #[derive(Default)]
    StepKind {
        /// A call to a chat or completion model.
        Llm = "llm",
        #[default]
        Tool = "tool",
        Embedding = "embedding",
        Retrieval = "retrieval",
        Memory = "memory",
        Reflection = "reflection",
        /// A sub-agent.
        Agent = "agent",
        /// A unit of work that the agent declared with `spanwarden.step.*`.
        Step = "step",
    }
}

named_enum! {
    #[derive(Default)]
    Phase {
        Perception = "perception",
        Reasoning = "reasoning",
        #[default]
        Action = "action",
        Memory = "memory",
        Reflection = "reflection",
    }
}

named_enum! {
    /// What a tool does, inferred from its name and arguments unless the config says.
    ToolKind {
        Shell = "shell",
        Sql = "sql",
        FileEdit = "file_edit",
        Http = "http",
        Code = "code",
        Payment = "payment",
        Message = "message",
        ReadOnly = "read_only",
        /// Changes something, in none of the ways above.
        Write = "write",
        Unknown = "unknown",
    }
}

/// Token counts. Input includes cached and cache-write tokens; output includes reasoning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Usage {
    pub input_tokens: u64,
    pub cached_input_tokens: u64,
    pub cache_write_tokens: u64,
    pub output_tokens: u64,
    pub reasoning_tokens: u64,
}

impl Usage {
    pub fn total(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    pub fn add(&mut self, other: &Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.cached_input_tokens =
            self.cached_input_tokens.saturating_add(other.cached_input_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(other.cache_write_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.reasoning_tokens = self.reasoning_tokens.saturating_add(other.reasoning_tokens);
    }
}

/// Three questions about a step. Null means that the trace does not show enough to say.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Quality {
    pub reasonable: Option<bool>,
    pub correct: Option<bool>,
    pub necessary: Option<bool>,
    /// Why an answer is "no"; empty if none is.
    pub reason: String,
}

/// A tool call as the model asked for it, which the agent may have changed or left undone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ToolRequest {
    #[schema(value_type = Option<String>)]
    pub call_id: Option<Text>,
    #[schema(value_type = String)]
    pub name: Text,
    #[schema(value_type = Option<Value>)]
    pub arguments: Option<Arc<serde_json::Value>>,
    /// The `id` of the step that carried it out.
    pub step: Option<SpanId>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Step {
    /// Unique in the run and the same in every revision. It is `span_id` for a step that has a
    /// span to itself, and a hash for one read from messages, events or logs.
    pub id: SpanId,
    /// The span that described the step.
    pub span_id: SpanId,
    /// The `id` of the enclosing step, such as a sub-agent; null at the top level.
    pub parent_id: Option<SpanId>,
    pub kind: StepKind,
    pub phase: Phase,
    /// A tool's own name, a sub-agent's name, or the model that was called.
    pub name: String,
    /// The sub-agent that took the step; null for the run's own agent.
    pub agent: Option<String>,
    pub start_time: Time,
    pub end_time: Time,
    /// Its start was announced and its span has not arrived.
    pub running: bool,

    pub call_id: Option<String>,
    /// The JSON that the model asked for, or a string if that was not JSON. Null if not exported.
    #[schema(value_type = Option<Value>)]
    pub arguments: Option<Arc<serde_json::Value>>,
    /// The stack cut the arguments short, or exported only some of them.
    #[serde(default)]
    pub arguments_cut: bool,
    /// What an operator had the tool run with instead. The verdicts are then on these.
    #[serde(default)]
    #[schema(value_type = Option<Value>)]
    pub changed_arguments: Option<Arc<serde_json::Value>>,
    /// What a guarded tool really got, where `arguments` gives the model's version of that.
    #[serde(default)]
    #[schema(value_type = Option<Value>)]
    pub called_with: Option<Arc<serde_json::Value>>,
    /// A tool's result out of its envelope, or a model's reply. Null if not exported.
    #[schema(value_type = Option<String>)]
    pub result: Option<Text>,
    /// The model's thinking. On a tool call, that of the model call which asked for it.
    #[schema(value_type = Option<String>)]
    pub reasoning: Option<Text>,
    /// What the user said since the previous model call, the task aside.
    #[schema(value_type = Vec<String>)]
    pub user_messages: Vec<Text>,
    /// On a model call, the tool calls that it asked for.
    pub requested_calls: u32,
    /// Those of them that its reply shows, in the model's order.
    #[serde(default)]
    pub requests: Vec<ToolRequest>,
    /// What the agent declared with `spanwarden.tool.idempotent`.
    pub idempotent: Option<bool>,
    /// The call went through one of our SDKs, so the gate and a replay can stand in its way.
    #[serde(default)]
    pub guarded: bool,
    /// The gate, a hook or the user stopped the call, so it did not run. Any result is the denial.
    #[serde(default)]
    pub denied: bool,

    /// The call itself failed.
    pub error: bool,
    pub error_type: Option<String>,
    pub error_message: Option<String>,

    pub provider: Option<String>,
    pub model: Option<String>,
    pub finish_reason: Option<String>,
    /// Zero where a descendant reports the same tokens, so that steps add up to their run.
    #[serde(flatten)]
    pub usage: Usage,
    /// Null if the price is unknown.
    pub cost_usd: Option<f64>,
    /// The cost is the stack's own figure, not one worked out from tokens.
    #[serde(default)]
    pub cost_reported: bool,

    pub tool_kind: Option<ToolKind>,
    /// Kept from judging the risk, and never stored. `detect::risk::reading` gives it either way.
    #[serde(skip)]
    pub reading: Option<Arc<Reading>>,
    /// 0 to 100; null if the step was not assessed.
    pub risk: Option<u8>,
    pub quality: Quality,
}

impl Step {
    pub fn duration(&self) -> Duration {
        self.end_time.since(self.start_time)
    }

    pub fn is_tool(&self) -> bool {
        self.kind == StepKind::Tool
    }

    pub fn arguments_run(&self) -> Option<&serde_json::Value> {
        self.changed_arguments.as_deref().or(self.arguments.as_deref())
    }
}
