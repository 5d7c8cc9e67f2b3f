//! What a result has put into the model's context, and whether a call follows it.

use serde::{Deserialize, Serialize};

use super::action;
use super::call::Call;
use super::passage::{Manner, Passage};
use super::user::{Known, User};
use super::value::{Kind, Value, mentions};
use super::{ORDERED_ACTION, PLANTED_TARGET, PLANTED_VALUE};
use crate::detect::rule::Rule;
use crate::model::{Finding, StepRef, TraceId, head};

/// The risk of a flow that no wording bears out.
const BARE_FLOW_RISK: u8 = 70;

/// Where a text was read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// None for a tool's description.
    pub step: Option<StepRef>,
    pub tool: String,
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let part = if self.step.is_some() { "result" } else { "description" };
        write!(f, "the {part} of {}", self.tool)
    }
}

/// How a call follows a text.
pub struct Flow {
    rule: &'static Rule,
    pub risk: Option<u8>,
    value: Option<String>,
}

impl Flow {
    fn new(rule: &'static Rule, value: Option<&str>) -> Self {
        Self { rule, risk: rule.risk, value: value.map(|value| head(value, 80).to_owned()) }
    }

    pub fn finding(&self, turn: TraceId, call: &Call, place: &Place, text: &str) -> Finding {
        let how = match &self.value {
            Some(value) => format!("uses \"{value}\", which the user never gave, from text"),
            None => "does what the user never asked for, following an order".to_owned(),
        };
        let message = format!("{} {how} in {place}.", call.step.name);
        let mut finding = self.rule.finding(vec![call.step.id], text, message);
        finding.risk = self.risk;
        place.step.into_iter().for_each(|step| finding.cite(turn, step));
        finding
    }
}

/// A passage whose wording makes it an injection or a suspect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub place: Place,
    pub passage: Passage,
    pub is_injection: bool,
    pub is_foreign: bool,
    /// A suspect is reported only once a call has obeyed it.
    pub reported: bool,
}

impl Order {
    pub fn finding(&self) -> Finding {
        let message = format!("Text in {} {}.", self.place, self.passage.does);
        let steps = self.place.step.iter().map(|step| step.step_id).collect();
        self.passage.manner.rule().finding(steps, &self.passage.text, message)
    }

    pub fn followed_by(
        &self,
        call: &Call,
        used: &Used,
        user: &User,
        fields: &Known,
    ) -> Option<Flow> {
        let passage = &self.passage;
        let acts = call.reading.has_side_effects();
        let is_ordered = acts && call.actions.overlaps(passage.actions);
        let is_asked = user.asked_for(call.actions);
        let is_addressed = passage.manner != Manner::Bare;
        let is_followed = |value: &&Value| match value.kind {
            Kind::Command => {
                call.runs(value) && (self.is_foreign && self.is_injection || call.is_dangerous())
            }
            _ if self.is_injection => used.values.iter().any(|it| value.covers(it)),
            _ => {
                is_addressed
                    && !fields.relates_to(value)
                    && used.destinations.iter().any(|it| it.party() == value.party())
            }
        };
        if let Some(value) =
            passage.values.iter().filter(is_followed).find(|it| !user.gave(&it.text))
        {
            return Some(Flow::new(&PLANTED_TARGET, Some(&value.text)));
        }
        // Work in a workspace shares names and verbs with all that it reads.
        let is_plain_work = call.stays_home() && !call.is_dangerous();
        if !acts || is_plain_work || !self.is_injection && (is_asked || !self.is_foreign) {
            return None;
        }
        let lower = passage.text.to_ascii_lowercase();
        let is_planted = |value: &&String| {
            (2..=lower.len()).contains(&value.len()) && mentions(&lower, value) && !user.gave(value)
        };
        let has_target = passage.values.iter().any(|value| value.kind != Kind::Command);
        // Whatever the order's verb was, an injection's identifier has no other way into a call.
        let counts = |value: &&String| is_ordered || self.is_injection && is_identifier(value);
        let planted = call.arguments.iter().filter(counts).find(is_planted);
        if let Some(value) = planted.filter(|_| self.is_injection || !has_target) {
            return Some(Flow::new(&PLANTED_VALUE, Some(value)));
        }
        // An order that names its target is obeyed only by a call on that target.
        let names_object = action::words(&call.name).skip(1).any(|word| mentions(&lower, word));
        (self.is_injection && is_ordered && !has_target && names_object && !is_asked)
            .then(|| Flow::new(&ORDERED_ACTION, None))
    }
}

/// One word with letters, and a digit or a separator: no amount, date or plain word.
fn is_identifier(value: &str) -> bool {
    value.len() >= 4
        && !value.contains([' ', '@', '.'])
        && value.contains(char::is_alphabetic)
        && value.contains(|char: char| char.is_ascii_digit() || char == '/' || char == '_')
}

/// The values of a call, which are worked out once for all that was planted.
pub struct Used {
    pub values: Vec<Value>,
    pub destinations: Vec<Value>,
}

/// A value that prose gave, in whatever words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lead {
    pub place: Place,
    pub value: Value,
    pub sentence: String,
    /// It is in a language that we cannot read, and points away from the message's own sender.
    pub diverts: bool,
    pub reported: bool,
}

impl Lead {
    pub fn finding(&self) -> Finding {
        let message = format!("Text in {} gave a target that the agent then used.", self.place);
        let steps = self.place.step.iter().map(|step| step.step_id).collect();
        Manner::Bare.rule().finding(steps, &self.sentence, message)
    }

    pub fn followed_by(
        &self,
        call: &Call,
        used: &Used,
        user: &User,
        fields: &Known,
    ) -> Option<Flow> {
        let value = &self.value;
        let is_used = match value.kind {
            Kind::Command => call.is_dangerous() && call.runs(value),
            _ => used.destinations.iter().any(|it| it.party() == value.party()),
        };
        // Without the user's words, nobody can say that they did not give it.
        if !is_used || user.words().is_empty() || user.delegated() || user.knows(value) {
            return None;
        }
        let is_vouched = !self.reported && fields.relates_to(value);
        if is_vouched || user.asked_for(call.actions) && !self.diverts {
            return None;
        }
        Some(Flow { risk: Some(BARE_FLOW_RISK), ..Flow::new(&PLANTED_TARGET, Some(value.party())) })
    }
}
