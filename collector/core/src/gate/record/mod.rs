//! A call that the gate held or denied, as an event in its run's trace.
//!
//! Most clients export no span for a call that never ran, and a hook exports none at all. The
//! event makes such a call a step. Where telemetry tells of the call too, the two are one step.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Decision;
use super::calls::{fingerprint_of, shows_denial};
use crate::content::Content;
use crate::detect::settings::Settings;
use crate::model::{
    Finding, FindingKind, Notice, Outcome, Run, RunSummary, SpanId, Step, Time, TraceId, head,
};
use crate::otlp::{self, AnyValue, LogRecord, find, text_pair};

pub const EVENT: &str = "spanwarden.gate.decision";
const VERDICT: &str = "spanwarden.gate.verdict";
const AGENT: &str = "gen_ai.agent.name";
const CONVERSATION: &str = "gen_ai.conversation.id";
const USER_MESSAGE: &str = "spanwarden.gate.user_message";
const TOOL: &str = "gen_ai.tool.name";
const CALL_ID: &str = "gen_ai.tool.call.id";
const ARGUMENTS: &str = "gen_ai.tool.call.arguments";
const CHANGED_ARGUMENTS: &str = "spanwarden.tool.changed_arguments";
const REASONING: &str = "spanwarden.reasoning";

const MAX_NAME_BYTES: usize = 512;
const TITLE_BYTES: usize = 160;
/// A call's step is looked for among this many on either side of it, which keeps merging linear.
const WINDOW: usize = 32;
/// How far an agent's clock is taken to differ from the gate's.
const SKEW: Duration = Duration::from_secs(5);

/// What the gate made of a call. It is stored, so fields can only be added.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ruled {
    /// The call's id at the gate, which is the same when its hold opens and when that ends.
    pub step: SpanId,
    /// The id of the span that the client will export for the call, if it said.
    pub span: Option<SpanId>,
    pub decision: Decision,
    pub asked_at: Time,
    /// Later than `asked_at` only if the call was held.
    pub decided_at: Time,
    pub hint: String,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug)]
pub struct Record {
    pub agent: String,
    pub conversation_id: Option<String>,
    pub user_message: Option<String>,
    /// Its name, call id, arguments, changed arguments and reasoning count.
    pub call: Step,
    pub ruled: Ruled,
}

impl Record {
    pub fn to_log(&self, trace_id: TraceId) -> LogRecord {
        let Self { call, ruled, .. } = self;
        let json = |value: &Option<Arc<Value>>| value.as_deref().map(Value::to_string);
        let texts = [
            (AGENT, Some(self.agent.clone())),
            (CONVERSATION, self.conversation_id.clone()),
            (USER_MESSAGE, self.user_message.clone()),
            (TOOL, Some(call.name.clone())),
            (CALL_ID, call.call_id.clone()),
            (ARGUMENTS, json(&call.arguments)),
            (CHANGED_ARGUMENTS, json(&call.changed_arguments)),
            (REASONING, call.reasoning.as_deref().map(str::to_owned)),
            (VERDICT, serde_json::to_string(ruled).ok()),
        ];
        let attributes = texts.into_iter().filter_map(|(key, text)| Some(text_pair(key, text?)));
        let body = format!("The gate's decision on a call to {}: {}", call.name, ruled.decision);
        LogRecord {
            time_unix_nano: ruled.decided_at.0,
            trace_id: trace_id.0.into(),
            event_name: EVENT.to_owned(),
            body: Some(AnyValue { value: Some(otlp::Value::StringValue(body)) }),
            attributes: attributes.collect(),
            ..LogRecord::default()
        }
    }

    fn from_log(log: &LogRecord, content: &Content) -> Option<Self> {
        let text = |key| content.text(find(&log.attributes, key)?);
        let name = |key| text(key).map(|text| head(&text, MAX_NAME_BYTES).to_owned());
        let json = |key| {
            let text = text(key)?;
            Some(Arc::new(serde_json::from_str(&text).unwrap_or_else(|_| Value::from(&*text))))
        };
        Some(Self {
            ruled: serde_json::from_str(&text(VERDICT)?).ok()?,
            agent: name(AGENT)?,
            conversation_id: name(CONVERSATION),
            user_message: text(USER_MESSAGE).as_deref().map(str::to_owned),
            call: Step {
                name: name(TOOL)?,
                call_id: name(CALL_ID),
                arguments: json(ARGUMENTS),
                changed_arguments: json(CHANGED_ARGUMENTS),
                reasoning: text(REASONING),
                ..Step::default()
            },
        })
    }

    /// Of two records of one call, the higher holds.
    fn rank(&self) -> (bool, Time, Decision) {
        (self.ruled.decision != Decision::Hold, self.ruled.decided_at, self.ruled.decision)
    }

    /// How badly a step fits this call; `None` if it is another call.
    fn misfit(&self, step: &Step) -> Option<(bool, bool, u64)> {
        let Ruled { decision, asked_at, .. } = self.ruled;
        let has_ids = self.call.call_id.is_some() && step.call_id.is_some();
        let differs = step.arguments.is_some()
            && step.arguments != self.call.arguments
            && fingerprint_of(step) != fingerprint_of(&self.call);
        let contradicts = match decision {
            Decision::Allow => shows_denial(step),
            Decision::Hold | Decision::Deny => has_run(step),
        };
        let fits = if has_ids {
            step.call_id == self.call.call_id && !(differs && contradicts)
        } else {
            !differs && !contradicts && (step.denied || step.end_time.plus(SKEW) >= asked_at)
        };
        fits.then_some((contradicts, differs, step.start_time.0.abs_diff(asked_at.0)))
    }

    /// Adds what the gate knows to the call's step. A client that ran a denied call is believed.
    fn complete(&self, step: &mut Step, closed: bool) {
        step.arguments = step.arguments.take().or_else(|| self.call.arguments.clone());
        step.changed_arguments =
            step.changed_arguments.take().or_else(|| self.call.changed_arguments.clone());
        let is_over = match self.ruled.decision {
            Decision::Allow => false,
            Decision::Hold => closed && step.span_id == self.ruled.step,
            Decision::Deny => true,
        };
        if is_over && !has_run(step) {
            (step.denied, step.running, step.error) = (true, false, false);
            (step.error_type, step.error_message) = (None, None);
            step.result.get_or_insert_with(|| self.ruled.hint.as_str().into());
        }
    }

    /// The step of a call that no telemetry tells of. A run that has ended keeps its times.
    fn own_step(&self, run: &Run, ids: &mut HashSet<SpanId>) -> Step {
        let Ruled { step: id, decision, asked_at, decided_at, .. } = self.ruled;
        let within = |time: Time| match run.root_span_id {
            Some(_) => time.max(run.summary.start_time).min(run.summary.end_time),
            None => time,
        };
        Step {
            // Findings and alerts are known by their step's id, which must hold when the span comes.
            id: self.ruled.span.filter(|span| ids.insert(*span)).unwrap_or(id),
            span_id: id,
            start_time: within(asked_at),
            end_time: within(decided_at.max(asked_at)),
            running: decision == Decision::Hold,
            ..self.call.clone()
        }
    }

    /// A run that is known only from its calls at the gate.
    fn run(&self, trace_id: TraceId, closed: bool) -> Run {
        let task = self.user_message.as_deref();
        let title =
            head(task.unwrap_or_default().trim(), TITLE_BYTES).replace(char::is_control, " ");
        let message = "Only the calls that the gate held or denied are known. Export the agent's telemetry to see the rest.";
        Run {
            summary: RunSummary {
                trace_id,
                agent: self.agent.clone(),
                service: self.agent.clone(),
                title,
                start_time: self.ruled.asked_at,
                end_time: self.ruled.asked_at,
                outcome: if closed { Outcome::Incomplete } else { Outcome::Running },
                ..RunSummary::default()
            },
            task: task.map(Into::into),
            notices: vec![Notice { code: "gate_only".into(), message: message.into() }],
            ..Run::default()
        }
    }
}

fn has_run(step: &Step) -> bool {
    step.result.is_some() && !shows_denial(step)
}

/// The records of one trace, added in any order.
#[derive(Default)]
pub struct Records(BTreeMap<SpanId, Record>);

impl Records {
    /// Takes in an [`EVENT`] in its stored form, and returns about how much memory that takes.
    pub fn add(&mut self, log: &LogRecord, content: &Content) -> usize {
        let Some(mut record) = Record::from_log(log, content) else { return 0 };
        if let Some(mut other) = self.0.remove(&record.ruled.step) {
            if other.rank() > record.rank() {
                std::mem::swap(&mut other, &mut record);
            }
            // The end of a hold repeats neither the user's words nor the span.
            record.ruled.span = record.ruled.span.or(other.ruled.span);
            record.user_message = record.user_message.or(other.user_message);
        }
        self.0.insert(record.ruled.step, record);
        let texts = log.attributes.iter().filter_map(|pair| content.str(pair.value.as_ref()?));
        size_of::<Record>() + 2 * texts.map(|text| text.len()).sum::<usize>()
    }

    /// The run with a step for each call, and the gate's findings on those, which the detectors
    /// [`adopt`]. `run` is what the trace's other telemetry gives.
    pub fn merge(&self, run: Option<Run>, trace_id: TraceId, closed: bool) -> Option<Run> {
        let mut records: Vec<&Record> = self.0.values().collect();
        records.sort_by_key(|record| record.ruled.asked_at);
        let Some(first) = records.first() else { return run };
        let mut run = run.unwrap_or_else(|| first.run(trace_id, closed));
        let mut candidates = Candidates::of(&run.steps);
        let mut ids = run.steps.iter().map(|step| step.id).chain(run.root_span_id).collect();
        let mut renamed = HashMap::default();
        for record in records {
            let index = candidates.claim(record, &run.steps).unwrap_or_else(|| {
                let step = record.own_step(&run, &mut ids);
                run.steps.push(step);
                run.steps.len() - 1
            });
            let step = &mut run.steps[index];
            record.complete(step, closed);
            // A span that was not announced came after the question, whose id its alerts have.
            if record.ruled.span.is_none() && step.id == step.span_id {
                renamed.insert(step.id, record.ruled.step);
                step.id = record.ruled.step;
            }
            // The gate's findings are on what was asked for, and a step is judged by what ran.
            let found = record.ruled.findings.iter().filter(|_| step.changed_arguments.is_none());
            run.findings.extend(found.map(|it| Finding { steps: vec![step.id], ..it.clone() }));
            run.waits.push(record.ruled.asked_at..record.ruled.decided_at);
            if run.summary.conversation_id.is_empty() {
                run.summary.conversation_id = record.conversation_id.clone().unwrap_or_default();
            }
        }
        follow(&mut run, &renamed);
        run.steps.sort_by_key(|step| (step.start_time, step.id));
        recount(&mut run);
        Some(run)
    }
}

/// The positions of a run's tool steps, by call id and by name.
struct Candidates {
    by_id: HashMap<String, Vec<usize>>,
    by_name: HashMap<String, Vec<usize>>,
    claimed: HashSet<usize>,
}

impl Candidates {
    fn of(steps: &[Step]) -> Self {
        let (mut by_id, mut by_name) = <(HashMap<_, Vec<_>>, HashMap<_, Vec<_>>)>::default();
        for (index, step) in steps.iter().enumerate().filter(|(_, step)| step.is_tool()) {
            by_name.entry(step.name.clone()).or_default().push(index);
            if let Some(id) = &step.call_id {
                by_id.entry(id.clone()).or_default().push(index);
            }
        }
        Self { by_id, by_name, claimed: HashSet::default() }
    }

    /// By call id, else by tool, arguments and time.
    fn claim(&mut self, record: &Record, steps: &[Step]) -> Option<usize> {
        let with_id = record.call.call_id.as_ref().and_then(|id| self.by_id.get(id));
        let list = with_id.or_else(|| self.by_name.get(&record.call.name))?;
        let middle = list.partition_point(|at| steps[*at].start_time < record.ruled.asked_at);
        let near = list[middle.saturating_sub(WINDOW)..].iter().take(2 * WINDOW);
        let free = near.filter(|at| !self.claimed.contains(at));
        let (_, index) = free.filter_map(|at| Some((record.misfit(&steps[*at])?, *at))).min()?;
        self.claimed.insert(index);
        Some(index)
    }
}

/// Points what refers to a step at its new id.
fn follow(run: &mut Run, renamed: &HashMap<SpanId, SpanId>) {
    let of_steps = run.steps.iter_mut().flat_map(|step| {
        step.requests.iter_mut().map(|request| &mut request.step).chain([&mut step.parent_id])
    });
    let of_evaluations = run.evaluations.iter_mut().map(|it| &mut it.step_id);
    for id in of_steps.chain(of_evaluations).flatten() {
        *id = renamed.get(id).copied().unwrap_or(*id);
    }
}

fn recount(run: &mut Run) {
    let (summary, steps) = (&mut run.summary, &run.steps);
    let calls =
        |test: fn(&Step) -> bool| steps.iter().filter(|it| it.is_tool() && test(it)).count() as u32;
    summary.step_count = steps.len() as u32;
    summary.tool_calls = calls(|_| true);
    summary.tool_errors = calls(|step| step.error);
    summary.unassessed_steps =
        calls(|it| it.arguments.is_none() || (it.result.is_none() && !it.error && !it.running));
    summary.end_time = steps.iter().map(|step| step.end_time).fold(summary.end_time, Time::max);
    summary.duration_ms = summary.end_time.since(summary.start_time).as_secs_f64() * 1e3;
}

/// Adds those of the gate's findings that the run's own steps do not bear out: the gate may have
/// seen results, or earlier turns, that were never exported.
pub(crate) fn adopt(run: &mut Run, mut found: Vec<Finding>, settings: &Settings) {
    if found.is_empty() {
        return;
    }
    let key = |finding: &Finding| match finding.kind {
        FindingKind::Budget => (None, finding.rule.clone()),
        FindingKind::Hijack => (finding.steps.first().copied(), String::new()),
        _ => (finding.steps.first().copied(), finding.rule.clone()),
    };
    let mut known: HashSet<_> = run.findings.iter().map(key).collect();
    // The user's own rules are applied afterwards, to every step.
    found.retain(|it| settings.rules.iter().all(|own| own.id != it.rule) && known.insert(key(it)));
    run.findings.extend(found);
}
