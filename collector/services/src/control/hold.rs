//! A call that waits for a person, and a person's ruling on it.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use spanwarden_core::gate::{Decision, PAUSED_RULE, Verdict};
use spanwarden_core::model::{Finding, SpanId, Step, Time, head};
use spanwarden_runtime::events::{Event, Occurrence};
use utoipa::{IntoParams, ToSchema};

use super::Question;

const MAX_DIFF_BYTES: usize = 512 << 10;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Hold {
    pub hold_id: String,
    /// `hold` while it waits.
    pub decision: Decision,
    pub run_id: String,
    pub conversation_id: Option<String>,
    pub agent: String,
    pub tool: String,
    pub call_id: Option<String>,
    /// Masked, and only to be shown, unless `arguments_changed`.
    #[schema(value_type = Value)]
    pub arguments: Arc<Value>,
    /// The tool is to be called with `arguments`, which an operator gave.
    pub arguments_changed: bool,
    /// What the agent asked for, if that was changed.
    #[schema(value_type = Option<Value>)]
    pub original_arguments: Option<Arc<Value>>,
    /// A unified diff, if the call edits files.
    pub diff: Option<String>,
    pub reasoning: Option<String>,
    pub risk: Option<u8>,
    /// Why it was held, as sentences.
    pub reasons: Vec<String>,
    /// The rules that held it. `gate.paused` alone means that it goes ahead when the run resumes.
    pub rules: Vec<String>,
    pub findings: Vec<Finding>,
    /// Words for the model.
    pub hint: String,
    /// The run must end.
    pub stop: bool,
    pub created_at: Time,
    /// It is denied then.
    pub expires_at: Time,
    pub decided_at: Option<Time>,
    /// The name that the operator gave, or `timeout`.
    pub by: Option<String>,
    /// What the operator told the agent.
    pub message: Option<String>,
    /// When the agent stopped waiting, if it has not come back. The call has not run, even if it
    /// is allowed.
    pub abandoned_at: Option<Time>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct HoldReply {
    #[serde(flatten)]
    pub hold: Hold,
    /// An operator's words for the agent.
    pub messages: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Ruling {
    /// `allow` or `deny`.
    pub decision: Decision,
    /// For the agent.
    pub message: Option<String>,
    /// With `allow`: a JSON object to call the tool with instead.
    pub arguments: Option<Value>,
    /// Who decides, for the record.
    pub by: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum HoldState {
    Waiting,
    Decided,
}

#[derive(Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct HoldFilter {
    /// `waiting` or `decided`; both unless given.
    #[param(inline)]
    pub state: Option<HoldState>,
    /// True for the calls that wait only for a resume, and false for all others.
    pub paused: Option<bool>,
    pub agent: Option<String>,
    pub run_id: Option<String>,
    /// The start of a hold's id.
    pub id: Option<String>,
    /// 100 unless given, and at most 1,000.
    pub limit: Option<usize>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

impl HoldFilter {
    /// Whatever its state.
    pub(super) fn covers(&self, hold: &Hold) -> bool {
        let is = |wanted: &Option<String>, it: &str| {
            wanted.as_deref().is_none_or(|wanted| wanted.is_empty() || wanted == it)
        };
        is(&self.agent, &hold.agent)
            && is(&self.run_id, &hold.run_id)
            && hold.hold_id.starts_with(self.id.as_deref().unwrap_or_default())
    }
}

impl Hold {
    pub(super) fn new(
        question: &Question,
        call: &Step,
        verdict: Verdict,
        timeout: Duration,
    ) -> anyhow::Result<Self> {
        let holding = verdict.reasons.into_iter().filter(|it| it.decision == Decision::Hold);
        let (rules, reasons) = holding.map(|reason| (reason.rule, reason.message)).unzip();
        let diff = verdict.diff.map(|diff| match head(&diff, MAX_DIFF_BYTES) {
            kept if kept.len() < diff.len() => format!("{kept}\n… cut; see the arguments\n"),
            _ => diff,
        });
        Ok(Self {
            hold_id: super::new_id()?,
            decision: Decision::Hold,
            run_id: question.run_id.clone(),
            conversation_id: question.conversation_id.clone(),
            agent: question.agent.clone(),
            tool: call.name.clone(),
            call_id: call.call_id.clone(),
            arguments: call.arguments.clone().unwrap_or_default(),
            arguments_changed: false,
            original_arguments: None,
            diff,
            reasoning: call.reasoning.as_deref().map(str::to_owned),
            risk: verdict.risk,
            reasons,
            rules,
            findings: verdict.findings,
            hint: verdict.hint,
            stop: false,
            created_at: call.start_time,
            expires_at: call.start_time.plus(timeout),
            decided_at: None,
            by: None,
            message: None,
            abandoned_at: None,
        })
    }

    pub fn is_waiting(&self) -> bool {
        self.decision == Decision::Hold
    }

    pub(super) fn is_only_paused(&self) -> bool {
        self.rules == [PAUSED_RULE]
    }

    pub(super) fn call(&self, id: SpanId) -> Step {
        Step {
            id,
            name: self.tool.clone(),
            call_id: self.call_id.clone(),
            arguments: Some(self.arguments.clone()).filter(|given| !given.is_null()),
            ..Step::default()
        }
    }

    /// All that an agent needs to know of a settled hold, and nothing that it said or did.
    pub(super) fn blank(&self) -> Self {
        Self {
            conversation_id: None,
            call_id: None,
            arguments: Arc::default(),
            original_arguments: None,
            diff: None,
            reasoning: None,
            reasons: Vec::new(),
            findings: Vec::new(),
            message: None,
            ..self.clone()
        }
    }

    /// Such as "denied by ana".
    pub fn outcome(&self) -> String {
        let by = self.by.as_deref().unwrap_or_default();
        match self.decision {
            Decision::Hold => "waiting".to_owned(),
            Decision::Allow if self.arguments_changed => format!("allowed with changes by {by}"),
            Decision::Allow => format!("allowed by {by}"),
            Decision::Deny => format!("denied by {by}"),
        }
    }

    pub(super) fn event(&self) -> Event {
        let (agent, tool) = (&self.agent, &self.tool);
        let summary = if self.is_waiting() {
            let why = self.reasons.first().map_or("", String::as_str);
            format!("{agent} waits for approval to call {tool}. {why}")
        } else {
            format!("The call of {agent} to {tool} was {}.", self.outcome())
        };
        Event::Occurrence(Occurrence {
            kind: "hold",
            key: self.hold_id.clone(),
            agent: agent.clone(),
            summary,
            path: format!("/approvals/{}", self.hold_id),
            resolved: !self.is_waiting(),
        })
    }
}
