//! What is worked out once about each step, for the detectors that look at a run's course.

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::call::{self, Role};
use super::failure::Failure;
use super::fingerprint;
use crate::model::{Run, SpanId, Step, StepKind, Time, Waste};

/// How far up the tree a step's sub-agent is looked for. It also ends a cycle of parents.
const MAX_DEPTH: usize = 32;

#[derive(Default)]
pub(super) struct Fact {
    /// Set for a finished call whose arguments were exported.
    pub call: Option<u64>,
    pub role: Role,
    pub failure: Option<Failure>,
    /// A later step did what this one failed to do.
    pub recovered: bool,
    /// Calls with the same turn were asked for together, before any of them was answered.
    pub turn: usize,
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
            for &index in lane {
                let step = &run.steps[index];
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
            if fact.failure.is_some() {
                // There are many ways to find something out, and few to get something done.
                let another_way = went_on && is_call(step) && fact.is_optional(step);
                fact.recovered = another_way || achieved.contains(&aim(step, fact.role));
            } else if !step.running && !step.denied {
                achieved.insert(aim(step, fact.role));
                went_on |= step.is_tool() && step.result.is_some() && step.result != run.answer;
            }
        }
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
        let role = if is_call(step) && !step.denied { Role::of(step) } else { Role::Other };
        let says_more = |failure: &Failure| {
            step.result.as_deref().is_some_and(|it| it.trim().len() > failure.text.len())
        };
        let arguments = step.arguments.as_deref().filter(|_| is_call(step));
        Self {
            call: arguments.map(|arguments| fingerprint::call(&step.name, arguments)),
            role,
            // A search that finds nothing exits with 1, and has answered.
            failure: Failure::in_role(step, role).filter(|failure| {
                !(role == Role::View && failure.is_mute() && !says_more(failure))
            }),
            ..Self::default()
        }
    }

    /// Whether the task can be done though this call never works.
    fn is_optional(&self, step: &Step) -> bool {
        self.role.only_looks() || (self.role == Role::Other && call::program(step).is_some())
    }
}

/// What a step set out to do: a later success with the same aim makes up for a failure.
fn aim(step: &Step, role: Role) -> (&str, Option<&Value>) {
    match role {
        _ if step.kind == StepKind::Llm => ("a model call", None),
        Role::Edit => ("an edit", None),
        Role::Check => ("a check", None),
        Role::Act => match call::program(step) {
            Some(line) => {
                (line.match_indices(' ').nth(1).map_or(line, |(at, _)| &line[..at]), None)
            }
            None => (&step.name, target(step)),
        },
        _ => (&step.name, None),
    }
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
