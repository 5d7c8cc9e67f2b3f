//! What is worked out once about each step, for the detectors that look at a run's course.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::call::{self, Role};
use super::failure::Failure;
use super::{failure, fingerprint, risk};
use crate::model::{Deed, Reading, Run, SpanId, Step, StepKind, Time, Waste};

/// How far up the tree a step's sub-agent is looked for. It also ends a cycle of parents.
const MAX_DEPTH: usize = 32;

#[derive(Default)]
pub(super) struct Fact {
    /// Set for a finished call whose arguments were exported.
    pub call: Option<u64>,
    /// Set for a finished tool call that ran.
    pub reading: Option<Arc<Reading>>,
    pub role: Role,
    pub failure: Option<Failure>,
    /// A later step did what this one failed to do.
    pub recovered: bool,
    /// Calls with the same turn were asked for together, before any of them was answered.
    pub turn: usize,
    /// The model had ended its turn, and was called again with words that were not exported.
    pub resumed: bool,
    /// The model call that asked for this call.
    pub asked_by: Option<usize>,
    /// The same call got the same result before, and is no poll. Loop detection sets it.
    pub stale: bool,
    /// The earlier step that this one repeats to no gain. Loop detection sets it.
    pub repeats: Option<usize>,
}

pub(super) struct Facts {
    /// One for each step of the run.
    pub steps: Vec<Fact>,
    /// The finished steps of the agent, and of each invocation of a sub-agent, by position.
    pub lanes: Vec<Vec<usize>>,
}

/// Whether the agent asked for the step and got an answer, as with a tool.
pub(super) fn is_call(step: &Step) -> bool {
    matches!(step.kind, StepKind::Tool | StepKind::Retrieval | StepKind::Agent)
}

impl Facts {
    pub fn of(run: &Run) -> Self {
        let mut facts = Self { steps: run.steps.iter().map(Fact::of).collect(), lanes: lanes(run) };
        facts.mark_turns(run);
        facts.mark_recoveries(run);
        facts
    }

    fn mark_turns(&mut self, run: &Run) {
        for lane in &self.lanes {
            let (mut asked_by, mut turn, mut to_come, mut busy_until) = (None, None, 0, Time(0));
            let mut has_replied = false;
            for &index in lane {
                let step = &run.steps[index];
                self.steps[index].resumed =
                    has_replied && step.kind == StepKind::Llm && step.user_messages.is_empty();
                has_replied = call::is_reply(step);
                if step.kind == StepKind::Llm {
                    (asked_by, turn, to_come) = (Some(index), None, step.requested_calls);
                } else if is_call(step) {
                    if to_come == 0 && step.start_time >= busy_until {
                        turn = None;
                    }
                    self.steps[index].turn = *turn.get_or_insert(index);
                    self.steps[index].asked_by = asked_by;
                    to_come = to_come.saturating_sub(1);
                    busy_until = step.end_time;
                }
            }
        }
    }

    fn mark_recoveries(&mut self, run: &Run) {
        let Some(first) = self.steps.iter().position(|fact| fact.failure.is_some()) else { return };
        let mut achieved = HashSet::default();
        let mut went_on = false;
        for (step, fact) in run.steps.iter().zip(&mut self.steps).skip(first).rev() {
            if let Some(failure) = &fact.failure {
                // There are many ways to find something out, and few to get something done.
                let another_way = went_on && is_call(step) && fact.is_optional();
                fact.recovered =
                    another_way || failure.is_needless() || achieved.contains(&aim(step, fact));
            } else if !step.running && !failure::is_refusal(step) {
                achieved.insert(aim(step, fact));
                achieved.extend(lesser_aims(step));
                went_on |= step.is_tool() && step.result.is_some() && step.result != run.answer;
            }
        }
    }

    /// How many times the model could learn from one of these calls before it made the next.
    pub fn tries(&self, calls: impl IntoIterator<Item = usize>) -> usize {
        let facts = calls.into_iter().map(|index| &self.steps[index]);
        let mut occasions: Vec<usize> = facts.map(|it| it.asked_by.unwrap_or(it.turn)).collect();
        occasions.dedup();
        occasions.len()
    }

    /// What the steps cost, with the model calls that asked for them.
    pub fn waste(&self, run: &Run, steps: impl IntoIterator<Item = usize>) -> Waste {
        let mut waste = Waste { cost_usd: Some(0.0), ..Waste::default() };
        let mut counted = HashSet::default();
        for index in steps {
            for index in [Some(index), self.steps[index].asked_by].into_iter().flatten() {
                if !counted.insert(index) {
                    continue;
                }
                let step = &run.steps[index];
                let cost = step.cost_usd.or((step.usage.total() == 0).then_some(0.0));
                waste.steps += 1;
                waste.tokens = waste.tokens.saturating_add(step.usage.total());
                waste.cost_usd = waste.cost_usd.zip(cost).map(|(sum, cost)| sum + cost);
                waste.duration_ms += step.duration().as_secs_f64() * 1000.0;
            }
        }
        waste
    }
}

impl Fact {
    fn of(step: &Step) -> Self {
        if step.running {
            return Self::default();
        }
        let ran = is_call(step) && !failure::is_refusal(step);
        let reading = (ran && step.is_tool()).then(|| risk::reading(step));
        let role = match &reading {
            Some(reading) => Role::of(step, reading),
            None if ran => Role::Read,
            None => Role::Other,
        };
        let says_more = |failure: &Failure| {
            step.result.as_deref().is_some_and(|it| it.trim().len() > failure.text.len())
        };
        let arguments = step.arguments.as_deref().filter(|_| is_call(step) && !step.arguments_cut);
        Self {
            call: arguments.map(|arguments| fingerprint::call(&step.name, arguments)),
            reading,
            role,
            // A search that finds nothing exits with 1, and has answered.
            failure: Failure::in_role(step, role).filter(|failure| {
                !(role == Role::View && failure.is_mute() && !says_more(failure))
            }),
            ..Self::default()
        }
    }

    pub fn does(&self, deed: Deed) -> bool {
        self.reading.as_ref().is_some_and(|reading| reading.does(deed))
    }

    /// Whether the call set out to change a file, or something outside the workspace.
    pub fn changes(&self) -> bool {
        self.role == Role::Act || self.does(Deed::Edits)
    }

    /// Whether the task can be done though this call never works.
    fn is_optional(&self) -> bool {
        self.role.only_looks() || self.role == Role::Chore
    }
}

/// What a step set out to do: a later success with the same aim makes up for a failure.
type Aim<'a> = (&'a str, Option<&'a Value>);

const AN_EDIT: Aim = ("an edit", None);
const A_CHECK: Aim = ("a check", None);

fn aim<'a>(step: &'a Step, fact: &Fact) -> Aim<'a> {
    match fact.role {
        _ if step.kind == StepKind::Llm => ("a model call", None),
        Role::Edit => AN_EDIT,
        Role::Check => A_CHECK,
        Role::Act => match step.reading.as_ref().and_then(|reading| reading.acts.last()) {
            Some(act) => (act, None),
            None => (&step.name, target(step)),
        },
        _ => (&step.name, None),
    }
}

/// All that a command line achieves on the way to its aim.
fn lesser_aims(step: &Step) -> impl Iterator<Item = Aim<'_>> {
    step.reading.iter().flat_map(|reading| {
        let edit = reading.does(Deed::Edits).then_some(AN_EDIT);
        let check = reading.does(Deed::Checks).then_some(A_CHECK);
        reading.acts.iter().map(|act| (act.as_str(), None)).chain(edit).chain(check)
    })
}

/// The file or record that a call names.
pub(super) fn target(step: &Step) -> Option<&Value> {
    let names_one = |key: &str| {
        key == "id"
            || ["_id", "Id", "path", "file", "filename"].iter().any(|end| key.ends_with(end))
    };
    let fields = step.arguments.as_deref()?.as_object()?;
    fields.iter().find(|(key, _)| names_one(key)).map(|(_, value)| value)
}

fn lanes(run: &Run) -> Vec<Vec<usize>> {
    let nested = run.steps.iter().any(|step| step.parent_id.is_some());
    let by_id: HashMap<SpanId, &Step> =
        run.steps.iter().filter(|_| nested).map(|step| (step.id, step)).collect();
    let parent = |step: &Step| by_id.get(&step.parent_id?).copied();
    let mut positions = HashMap::default();
    let mut lanes: Vec<Vec<usize>> = Vec::new();
    for (index, step) in run.steps.iter().enumerate().filter(|(_, step)| !step.running) {
        let mut above = std::iter::successors(parent(step), |step| parent(step)).take(MAX_DEPTH);
        let owner = above.find(|step| is_call(step)).map(|step| step.id);
        // A sub-agent's own step belongs to whoever called it.
        let agent =
            step.agent.as_deref().filter(|_| owner.is_none() && step.kind != StepKind::Agent);
        let position = *positions.entry((owner, agent)).or_insert(lanes.len());
        if position == lanes.len() {
            lanes.push(Vec::new());
        }
        lanes[position].push(index);
    }
    lanes
}
