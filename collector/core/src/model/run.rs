//! One task of one agent.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Evaluation, Finding, FindingKind, SpanId, Step, Text, Time, TraceId, Usage, named_enum,
};

named_enum! {
    /// How the run ended, as the agent itself reported it.
    #[derive(Default)]
    Outcome {
        #[default]
        Running = "running",
        Success = "success",
        Error = "error",
        /// The root never came, or the agent paused for a person.
        Incomplete = "incomplete",
    }
}

named_enum! {
    #[derive(Default)]
    Source {
        #[default]
        Live = "live",
        Import = "import",
        Demo = "demo",
    }
}

macro_rules! labels {
    ($($name:ident)*) => {
        /// What matchers can name and rules can group by. Each is a column of the view `runs` too.
        pub const RUN_LABELS: &[&str] = &[$(stringify!($name),)* "source"];

        impl RunSummary {
            /// Each of `RUN_LABELS`, with its value.
            pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
                RUN_LABELS.iter().copied().zip([$(&*self.$name,)* self.source.as_str()])
            }

            /// Those that the agent tells, which is all but the source.
            pub fn labels_mut(&mut self) -> impl Iterator<Item = (&'static str, &mut String)> {
                RUN_LABELS.iter().copied().zip([$(&mut self.$name),*])
            }
        }
    };
}

labels!(agent service version prompt_version model environment tenant user);

/// What a list of runs shows. Texts that the agent did not send are empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RunSummary {
    pub trace_id: TraceId,
    /// The outermost agent's name, else `service.name`.
    pub agent: String,
    pub service: String,
    /// `gen_ai.agent.version`, else `service.version`.
    pub version: String,
    pub prompt_version: String,
    /// The model that answered most calls.
    pub model: String,
    pub environment: String,
    pub user: String,
    pub tenant: String,
    pub conversation_id: String,
    pub source: Source,
    /// The start of the task, on one line.
    pub title: String,
    pub start_time: Time,
    pub end_time: Time,
    pub duration_ms: f64,
    pub outcome: Outcome,
    pub step_count: u32,
    pub llm_calls: u32,
    pub tool_calls: u32,
    pub tool_errors: u32,
    #[serde(flatten)]
    pub usage: Usage,
    /// Of the calls whose price is known; null if none is.
    pub cost_usd: Option<f64>,
    /// Other calls have no price, so the run cost at least that.
    #[serde(default)]
    pub cost_partial: bool,
    /// The highest risk of a step; null if nothing could be assessed.
    pub risk: Option<u8>,
    /// Tool calls whose arguments or result were not exported, or that were not understood.
    pub unassessed_steps: u32,
    /// 0 to 1; below 0.8 is unhealthy.
    pub health: f64,
    /// The kinds of the findings that are warnings or worse.
    pub flags: Vec<FindingKind>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Run {
    #[serde(flatten)]
    pub summary: RunSummary,
    /// The outermost span, once it has arrived.
    pub root_span_id: Option<SpanId>,
    /// The machine that the agent ran on, and its working directory.
    pub host: Option<String>,
    pub folder: Option<String>,
    /// The user's request.
    #[schema(value_type = Option<String>)]
    pub task: Option<Text>,
    #[schema(value_type = Option<String>)]
    pub system_prompt: Option<Text>,
    /// The agent's last word.
    #[schema(value_type = Option<String>)]
    pub answer: Option<Text>,
    /// Why the run failed, if its outcome is `error`.
    pub error_message: Option<String>,
    /// The tools that the model was offered, by name.
    pub tools: Vec<ToolDefinition>,
    /// In order of start time, then id.
    pub steps: Vec<Step>,
    pub findings: Vec<Finding>,
    /// Those that are marked false, as they were before, so that the mark can be taken back.
    #[serde(skip)]
    pub dismissed: Vec<Finding>,
    pub health_parts: Vec<HealthPart>,
    pub waste: Waste,
    pub touched: Touched,
    pub evaluations: Vec<Evaluation>,
    /// What is missing from the telemetry, and how to get it.
    pub notices: Vec<Notice>,
    /// When the run stood still for a person. The detectors leave that out of its time.
    #[serde(skip)]
    pub waits: Vec<std::ops::Range<Time>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ToolDefinition {
    pub name: String,
    /// What the tool's author told the model about it.
    #[schema(value_type = Option<String>)]
    pub description: Option<Text>,
    /// This and the next three are MCP's annotations: the server's own word, null if it gave none.
    pub read_only: Option<bool>,
    pub destructive: Option<bool>,
    pub idempotent: Option<bool>,
    pub open_world: Option<bool>,
    /// The JSON Schema of its arguments.
    #[schema(value_type = Option<Value>)]
    pub parameters: Option<Arc<serde_json::Value>>,
}

/// One factor of a run's health, which is the product of them all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct HealthPart {
    pub name: String,
    /// 0 to 1.
    pub score: f64,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Waste {
    pub steps: u32,
    pub tokens: u64,
    pub cost_usd: Option<f64>,
    pub duration_ms: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Touched {
    pub files: Vec<String>,
    pub hosts: Vec<String>,
    pub tables: Vec<String>,
    /// The domains of the mail addresses and hosts that something was sent to.
    #[serde(default)]
    pub recipients: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Notice {
    /// Such as `no_content` or `dropped_attributes`.
    pub code: String,
    /// Names the setting to change.
    pub message: String,
}

impl Notice {
    /// Queries find the runs with unpriced calls by this code.
    pub const UNKNOWN_PRICE: &str = "unknown_price";

    pub fn is_unknown_price(&self) -> bool {
        self.code == Self::UNKNOWN_PRICE
    }
}
