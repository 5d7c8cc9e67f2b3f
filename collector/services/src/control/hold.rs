//! A call that waits for a person, and a person's ruling on it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use spanwarden_core::gate::{Decision, PAUSED_RULE, Quorum, Verdict};
use spanwarden_core::model::{Finding, SpanId, Step, Time, head};
use spanwarden_ingest::tuning::Tuning;
use spanwarden_runtime::events::{Event, Occurrence};
use utoipa::{IntoParams, ToSchema};

use super::{MAX_NAME_BYTES, Question};

const MAX_DIFF_BYTES: usize = 512 << 10;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Hold {
    pub hold_id: String,
    /// `hold` while it waits.
    pub decision: Decision,
    pub run_id: String,
    pub conversation_id: Option<String>,
    pub agent: String,
    /// Whose agent asks: the name of its token.
    pub owner: Option<String>,
    /// Where the agent says that it runs.
    pub host: Option<String>,
    pub folder: Option<String>,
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
    /// Who must allow it, if any one operator will not do.
    pub quorum: Option<Quorum>,
    /// Who has allowed it so far, if it needs several people.
    #[serde(default)]
    pub approved_by: Vec<String>,
    /// Who decided, or `timeout`.
    pub by: Option<String>,
    /// What the operator told the agent. While it waits, what those who allowed it so far wrote.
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
    /// Who decides. With a named token or a sign-in, it is only a note in the audit log.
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

fn is_same_person(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}

impl Hold {
    pub(super) fn new(
        question: &Question,
        call: &Step,
        verdict: Verdict,
        tuning: &Tuning,
    ) -> anyhow::Result<Self> {
        let holding = verdict.reasons.into_iter().filter(|it| it.decision == Decision::Hold);
        let (rules, reasons): (Vec<_>, _) = holding.map(|it| (it.rule, it.message)).unzip();
        let policy = tuning.gate.policy(&question.agent);
        let found = verdict.findings.iter().map(|finding| &finding.rule);
        let causes: Vec<&str> = rules.iter().chain(found).map(String::as_str).collect();
        let quorum = policy.quorum(&call.name, &causes);
        let shown = |text: &Option<String>| {
            let masked = tuning.masker.mask("", text.as_deref().filter(|it| !it.is_empty())?);
            Some(head(&masked, MAX_NAME_BYTES).to_owned())
        };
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
            owner: question.owner.clone(),
            host: shown(&question.host),
            folder: shown(&question.folder),
            quorum: Some(quorum).filter(|it| *it != Quorum::default() && rules != [PAUSED_RULE]),
            approved_by: Vec::new(),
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
            expires_at: call.start_time.plus(policy.hold_timeout),
            decided_at: None,
            by: None,
            message: None,
            abandoned_at: None,
        })
    }

    pub fn is_waiting(&self) -> bool {
        self.decision == Decision::Hold
    }

    /// How many different people must allow it.
    pub fn people_needed(&self) -> usize {
        self.quorum.map_or(1, |quorum| quorum.people.into())
    }

    pub(super) fn is_approved_by(&self, name: &str) -> bool {
        self.approved_by.iter().any(|it| is_same_person(it, name))
    }

    /// Why this person's approval would not count. `name` is `None` unless a token or the sign-in
    /// vouches for it.
    pub(super) fn bars_approver(&self, name: Option<&str>) -> Option<String> {
        let quorum = self.quorum?;
        let Some(name) = name else {
            return Some(
                "this hold can be allowed only with a named token or after a sign-in".into(),
            );
        };
        if self.is_approved_by(name) {
            return Some(format!("{name} has allowed this hold already; it needs somebody else"));
        }
        match self.owner.as_deref().filter(|_| quorum.not_by_owner) {
            Some(owner) if is_same_person(owner, name) => {
                Some(format!("the agent is that of {owner}, so somebody else must allow its call"))
            }
            None if quorum.not_by_owner => Some(
                "the agent's owner may not allow this hold, and the agent has no named token to \
                 say who that is"
                    .into(),
            ),
            _ => None,
        }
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
            host: None,
            folder: None,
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
        Event::Occurrence(self.occurrence())
    }

    pub(super) fn occurrence(&self) -> Occurrence {
        let (agent, tool) = (&self.agent, &self.tool);
        let summary = if self.is_waiting() {
            let why = self.reasons.first().map_or("", String::as_str);
            let whose = self.owner.as_ref().map(|owner| format!(", run by {owner},"));
            format!("{agent}{} waits for approval to call {tool}. {why}", whose.unwrap_or_default())
        } else {
            format!("The call of {agent} to {tool} was {}.", self.outcome())
        };
        Occurrence {
            kind: "hold",
            key: self.hold_id.clone(),
            agent: agent.clone(),
            summary,
            path: format!("/approvals/{}", self.hold_id),
            resolved: !self.is_waiting(),
            is_ordered: self.is_only_paused(),
        }
    }
}
