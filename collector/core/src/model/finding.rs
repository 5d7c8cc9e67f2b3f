//! A detector's verdict.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{SpanId, TraceId, Waste, named_enum};

named_enum! {
    FindingKind {
        Risk = "risk",
        Loop = "loop",
        SilentFailure = "silent_failure",
        Secret = "secret",
        Injection = "injection",
        Hijack = "hijack",
        Budget = "budget",
        Outlier = "outlier",
        /// Repeated failures, unsafe retries, bad arguments, time-outs and the like.
        Anomaly = "anomaly",
    }
}

named_enum! {
    /// From `warning` up, a finding's kind appears among its run's flags.
    Severity {
        Info = "info",
        Warning = "warning",
        High = "high",
        Critical = "critical",
    }
}

named_enum! {
    RiskLevel {
        Low = "low",
        Medium = "medium",
        High = "high",
        Critical = "critical",
    }
}

impl RiskLevel {
    pub const fn of(risk: u8) -> Self {
        match risk {
            0..30 => Self::Low,
            30..60 => Self::Medium,
            60..90 => Self::High,
            _ => Self::Critical,
        }
    }

    /// Only a risk of 60 or more raises a flag.
    pub const fn severity(self) -> Severity {
        match self {
            Self::Low | Self::Medium => Severity::Info,
            Self::High => Severity::High,
            Self::Critical => Severity::Critical,
        }
    }
}

/// A step of any run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
pub struct StepRef {
    pub trace_id: TraceId,
    pub step_id: SpanId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    /// Made from the trace, the rule and the first step, so it holds while a run grows.
    pub id: SpanId,
    pub kind: FindingKind,
    /// Such as `shell.delete.system-path`.
    pub rule: String,
    pub severity: Severity,
    /// The risk that the finding gives to its first step.
    pub risk: Option<u8>,
    /// Step ids. The first is the step that the finding is about; the others bear it out.
    /// Empty for a finding about the whole run.
    pub steps: Vec<SpanId>,
    /// The steps that bear it out in earlier runs of the same conversation.
    #[serde(default)]
    pub earlier_steps: Vec<StepRef>,
    /// What was seen, quoted from the step where possible.
    pub evidence: String,
    /// A sentence for a person.
    pub message: String,
    /// What a model should do instead.
    pub hint: String,
    /// What a loop or the like burned.
    pub waste: Option<Waste>,
}

impl Finding {
    /// Adds a step that bears out this finding of the run `own`.
    pub fn cite(&mut self, own: TraceId, step: StepRef) {
        if step.trace_id == own {
            self.steps.push(step.step_id);
        } else {
            self.earlier_steps.push(step);
        }
    }
}
