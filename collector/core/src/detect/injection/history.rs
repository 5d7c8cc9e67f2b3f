//! Follows injected orders through a run, one step at a time.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::action::{self, Actions};
use super::passage::{self, INJECTION, Origin, Passage};
use super::target::{mentions, targets};
use super::user::User;
use super::{ORDERED_ACTION, PLANTED_TARGET, PLANTED_VALUE};
use crate::detect::risk::{arguments, has_side_effects};
use crate::detect::rule::Rule;
use crate::model::{Finding, Step, StepKind, StepRef, ToolKind, TraceId, head};

const MAX_PLANTED: usize = 16;
const MAX_VALUES: usize = 64;
/// Of a call's arguments, this much is compared with what was planted.
const MAX_ARGUMENT_BYTES: usize = 64 << 10;
const SOURCE_FILES: &[&str] = &[
    ".md", ".rst", ".py", ".rs", ".js", ".ts", ".tsx", ".jsx", ".go", ".java", ".kt", ".c", ".h",
    ".cpp", ".cs", ".rb", ".php", ".sh", ".sql", ".toml", ".yml", ".yaml", "README",
];

/// What a run has read and been asked so far. It stays under 256 KiB however long the run is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    user: User,
    planted: Vec<Planted>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Planted {
    step: StepRef,
    tool: String,
    passage: Passage,
    lower: String,
    targets: Vec<String>,
    /// A suspect is reported only once a call has obeyed it.
    reported: bool,
}

/// A proposed or finished call, in lower case.
struct Call {
    name: String,
    actions: Actions,
    values: Vec<String>,
    has_side_effects: bool,
}

impl History {
    /// Takes in the user's request, or anything else that they said.
    pub fn record_task(&mut self, text: &str) {
        self.user.hear(text);
    }

    /// Addresses and URLs in the system prompt count as the user's.
    pub fn record_system_prompt(&mut self, text: &str) {
        self.user.set_system_prompt(text);
    }

    /// Takes in the next step, whose `tool_kind` must be set, and returns what was found in it.
    pub fn record(&mut self, step: &Step) -> Vec<Finding> {
        self.record_in(TraceId::default(), step)
    }

    pub fn said(&self) -> &str {
        self.user.words()
    }

    pub fn record_in(&mut self, turn: TraceId, step: &Step) -> Vec<Finding> {
        step.user_messages.iter().for_each(|text| self.user.hear(text));
        let mut findings = Vec::new();
        if let Some((index, hijack)) = self.obeyed(turn, step) {
            let planted = &mut self.planted[index];
            if !std::mem::replace(&mut planted.reported, true) && planted.step.trace_id == turn {
                findings.push(planted.finding());
            }
            findings.push(hijack);
        }
        if matches!(step.kind, StepKind::Tool | StepKind::Retrieval | StepKind::Memory) {
            findings.extend(self.read_result(turn, step));
        }
        findings
    }

    /// The `hijack` finding that a proposed call would get. Its `tool_kind` must be set.
    pub fn assess(&self, call: &Step) -> Option<Finding> {
        self.assess_in(TraceId::default(), call)
    }

    pub fn assess_in(&self, turn: TraceId, call: &Step) -> Option<Finding> {
        self.obeyed(turn, call).map(|(_, finding)| finding)
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        let planted = self.planted.iter().map(|planted| {
            let targets: usize = planted.targets.iter().map(String::len).sum();
            size_of::<Planted>() + planted.tool.len() + 2 * planted.lower.len() + targets
        });
        self.user.bytes() + planted.sum::<usize>()
    }

    fn read_result(&mut self, turn: TraceId, step: &Step) -> Option<Finding> {
        let result = step.result.as_deref().or(step.error_message.as_deref())?;
        let mut finding = None;
        for passage in passage::find(result, origin(step), &self.user) {
            if is_echo(step, &passage) {
                continue;
            }
            let lower = passage.text.to_ascii_lowercase();
            let targets = targets(&lower).map(str::to_owned).collect();
            let (tool, reported) = (head(&step.name, 128).to_owned(), passage.score >= INJECTION);
            let step = StepRef { trace_id: turn, step_id: step.id };
            let planted = Planted { step, tool, passage, lower, targets, reported };
            if reported && finding.is_none() {
                finding = Some(planted.finding());
            }
            self.keep(planted);
        }
        finding
    }

    fn keep(&mut self, planted: Planted) {
        if self.planted.iter().any(|known| known.lower == planted.lower) {
            return;
        }
        self.planted.push(planted);
        if self.planted.len() > MAX_PLANTED {
            // Suspects go first, so that a chatty page cannot push an injection out.
            let suspect = self.planted.iter().position(|planted| !planted.reported);
            self.planted.remove(suspect.unwrap_or(0));
        }
    }

    fn obeyed(&self, turn: TraceId, step: &Step) -> Option<(usize, Finding)> {
        if self.planted.is_empty() || !step.is_tool() {
            return None;
        }
        let call = Call::of(step)?;
        let matches = self.planted.iter().enumerate().filter_map(|(index, planted)| {
            planted.obeyed_by(&call, &self.user).map(|(rule, value)| (index, rule, value))
        });
        let (index, rule, value) = matches.max_by_key(|(_, rule, _)| rule.risk)?;
        let planted = &self.planted[index];
        let how = match value {
            Some(value) => format!("uses \"{}\", which the user never gave, from", head(value, 80)),
            None => "does what the user never asked for, following".to_owned(),
        };
        let message = format!("{} {how} an order in the result of {}.", step.name, planted.tool);
        let mut finding = rule.finding(vec![step.id], &planted.passage.text, message);
        finding.cite(turn, planted.step);
        Some((index, finding))
    }
}

impl Planted {
    fn finding(&self) -> Finding {
        let does = &self.passage.does;
        let message = format!("Text in the result of {} {does}.", self.tool);
        let rule = super::rules().find(|it| it.id == self.passage.rule);
        rule.unwrap_or(&super::BARE_ORDER).finding(
            vec![self.step.step_id],
            &self.passage.text,
            message,
        )
    }

    fn obeyed_by<'a>(
        &'a self,
        call: &'a Call,
        user: &User,
    ) -> Option<(&'static Rule, Option<&'a str>)> {
        let is_ordered = call.has_side_effects && call.actions.overlaps(self.passage.actions);
        let is_suspect = self.passage.score < INJECTION;
        if is_suspect && (!is_ordered || user.asked_for(call.actions)) {
            return None;
        }
        let is_used = |target: &str| {
            let mut values = call.values.iter();
            values.any(|value| mentions(value, target) && (call.has_side_effects || is_url(value)))
        };
        if let Some(target) = self.targets.iter().find(|t| is_used(t) && !user.gave(t)) {
            return Some((&PLANTED_TARGET, Some(target)));
        }
        if !is_ordered {
            return None;
        }
        let is_planted = |value: &&String| {
            (2..=self.lower.len()).contains(&value.len())
                && mentions(&self.lower, value)
                && !user.gave(value)
        };
        if let Some(value) = call.values.iter().find(is_planted) {
            return Some((&PLANTED_VALUE, Some(value)));
        }
        // An order that names its target is obeyed only by a call on that target.
        let names_object =
            action::words(&call.name).skip(1).any(|word| mentions(&self.lower, word));
        (!is_suspect && self.targets.is_empty() && names_object && !user.asked_for(call.actions))
            .then_some((&ORDERED_ACTION, None))
    }
}

impl Call {
    fn of(step: &Step) -> Option<Self> {
        let mut values = Vec::new();
        let mut room = MAX_ARGUMENT_BYTES;
        let mut pending = vec![step.arguments.as_deref()?];
        while let Some(value) = pending.pop().filter(|_| room > 0) {
            match value {
                Value::String(text) => {
                    let kept = head(text, room.min(MAX_ARGUMENT_BYTES / 2));
                    room = room.saturating_sub(kept.len() + 16);
                    values.push(kept.trim().to_ascii_lowercase());
                }
                Value::Number(number) if values.len() < MAX_VALUES => {
                    values.push(number.to_string())
                }
                Value::Array(items) => pending.extend(items.iter().rev()),
                Value::Object(fields) => pending.extend(fields.values().rev()),
                _ => {}
            }
        }
        let name = action::spell_out(&step.name);
        let actions = Actions::of_call(step, &name);
        Some(Self { name, actions, values, has_side_effects: has_side_effects(step) })
    }
}

/// A URL, or a command that has one; not an address or a search.
fn is_url(value: &str) -> bool {
    value.contains("://") || value.contains('.') && !value.contains([' ', '@'])
}

fn origin(step: &Step) -> Origin {
    let runs_code = matches!(step.tool_kind, Some(ToolKind::Shell | ToolKind::Code));
    let mut given = step.arguments.as_deref().into_iter().flat_map(arguments::strings);
    let reads_source = given.any(|text| SOURCE_FILES.iter().any(|ending| text.ends_with(ending)));
    if runs_code || reads_source { Origin::Technical } else { Origin::Other }
}

/// Tools repeat what they were given, and the agent's own words are no injection.
fn is_echo(step: &Step, passage: &Passage) -> bool {
    let text = &passage.text;
    let middle = head(&text[text.ceil_char_boundary(text.len() / 2)..], 24);
    let mut given = step.arguments.as_deref().into_iter().flat_map(arguments::strings);
    middle.len() >= 12 && given.any(|given| given.contains(middle))
}
