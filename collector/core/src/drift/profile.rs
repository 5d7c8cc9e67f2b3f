//! The figures that describe one run.

use foldhash::HashMap;

use crate::model::{Evaluation, StepKind, named_enum};

named_enum! {
    /// In the order in which changes are told: causes before what follows from them.
    Measure {
        RunErrors = "run_errors",
        FailedEvaluations = "failed_evaluations",
        Findings = "findings",
        ToolCalls = "tool_calls",
        ArgumentShape = "argument_shape",
        ToolErrors = "tool_errors",
        ModelErrors = "model_errors",
        ReplyShape = "reply_shape",
        Steps = "steps",
        ToolOrder = "tool_order",
        ParallelCalls = "parallel_calls",
        Narration = "narration",
        AnswerLength = "answer_length",
        ReplyLength = "reply_length",
        InputTokens = "input_tokens",
        OutputTokens = "output_tokens",
        CacheShare = "cache_share",
        Cost = "cost",
        Scores = "scores",
        Health = "health",
        Duration = "duration",
        ModelLatency = "model_latency",
    }
}

impl Measure {
    /// Shown even when it has not moved.
    pub(super) fn is_headline(self) -> bool {
        use Measure::{AnswerLength, Duration, InputTokens, OutputTokens, RunErrors, Steps};
        matches!(self, RunErrors | Steps | AnswerLength | InputTokens | OutputTokens | Duration)
            || matches!(
                self,
                Self::FailedEvaluations | Self::CacheShare | Self::Cost | Self::Health
            )
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunFacts {
    pub failed: bool,
    pub duration_ms: f64,
    pub step_count: u32,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cached_input_tokens: u64,
    pub cost_usd: Option<f64>,
    pub health: f64,
    pub evaluations: Vec<Evaluation>,
    pub flags: Vec<String>,
    pub steps: Vec<StepFacts>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StepFacts {
    pub kind: StepKind,
    pub name: String,
    pub error: bool,
    pub duration_ms: f64,
    pub result_bytes: u32,
    /// See [`shape`](super::shape()).
    pub shape: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Feature {
    pub measure: Measure,
    /// A tool, an evaluation or a kind of finding, if the measure is about one.
    pub subject: String,
    /// The next tool, or a shape's `key:form`.
    pub detail: String,
}

/// A count that is left out is zero. So is a shape, if its subject is among `shaped`. Any other
/// value that is left out is unknown.
#[derive(Clone, Debug)]
pub struct Profile {
    pub(super) values: Vec<(Feature, f64)>,
    /// The tools that showed a shape, and the empty name if a reply did.
    pub(super) shaped: Vec<String>,
}

type Values<'a> = HashMap<(Measure, &'a str, &'a str), f64>;

impl Profile {
    pub fn new(run: &RunFacts) -> Self {
        let mut values = Values::default();
        let wholes = totals(run).into_iter().chain(model_calls(&run.steps));
        values.extend(wholes.filter_map(|(measure, value)| Some(((measure, "", ""), value?))));
        values.extend(run.flags.iter().map(|flag| ((Measure::Findings, flag.as_str(), ""), 1.0)));
        for it in Evaluation::latest(&run.evaluations) {
            let name = it.name.as_str();
            values.insert((Measure::FailedEvaluations, name, ""), it.has_failed().into());
            values.extend(it.score.map(|score| ((Measure::Scores, name, ""), score)));
        }
        add_calls(&run.steps, &mut values);
        let shaped = add_shapes(&run.steps, &mut values);
        let values = values.into_iter().map(|((measure, subject, detail), value)| {
            (Feature { measure, subject: subject.into(), detail: detail.into() }, value)
        });
        Self { values: values.collect(), shaped }
    }
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

fn totals(run: &RunFacts) -> [(Measure, Option<f64>); 8] {
    let reported = |tokens: u64| (tokens > 0).then_some(tokens as f64);
    [
        (Measure::RunErrors, Some(run.failed.into())),
        (Measure::Steps, Some(run.step_count.into())),
        (Measure::InputTokens, reported(run.input_tokens)),
        (Measure::OutputTokens, reported(run.output_tokens)),
        (
            Measure::CacheShare,
            reported(run.input_tokens).map(|all| run.cached_input_tokens as f64 / all),
        ),
        (Measure::Cost, run.cost_usd.filter(|cost| *cost > 0.0)),
        (Measure::Health, Some(run.health)),
        (Measure::Duration, Some(run.duration_ms)),
    ]
}

fn model_calls(steps: &[StepFacts]) -> [(Measure, Option<f64>); 6] {
    let calls = || steps.iter().filter(|step| step.kind == StepKind::Llm);
    let lengths = || calls().map(|call| f64::from(call.result_bytes)).filter(|bytes| *bytes > 0.0);
    // Each model call with the tool calls that follow it.
    let turns = || {
        let turns = steps.chunk_by(|_, next| next.kind == StepKind::Tool);
        turns.filter(|turn| turn.len() > 1 && turn[0].kind == StepKind::Llm)
    };
    let is_exported = lengths().next().is_some();
    let narration = mean(turns().map(|turn| (turn[0].result_bytes > 0).into()));
    [
        (Measure::ModelErrors, Some(calls().filter(|call| call.error).count() as f64)),
        (Measure::ModelLatency, mean(calls().map(|call| call.duration_ms))),
        (Measure::ReplyLength, mean(lengths())),
        (Measure::AnswerLength, lengths().next_back()),
        (Measure::ParallelCalls, mean(turns().map(|turn| (turn.len() > 2).into()))),
        (Measure::Narration, narration.filter(|_| is_exported)),
    ]
}

fn add_calls<'a>(steps: &'a [StepFacts], values: &mut Values<'a>) {
    let mut count = |key| *values.entry(key).or_default() += 1.0;
    let mut before = "";
    for step in
        steps.iter().filter(|step| !matches!(step.kind, StepKind::Llm | StepKind::Embedding))
    {
        let name = if step.name.is_empty() { step.kind.as_str() } else { &step.name };
        count((Measure::ToolCalls, name, ""));
        count((Measure::ToolOrder, before, name));
        if step.error {
            count((Measure::ToolErrors, name, ""));
            count((Measure::ToolErrors, "", ""));
        }
        before = name;
    }
    if !before.is_empty() {
        count((Measure::ToolOrder, before, ""));
    }
}

/// Each form as a share of its tool's calls, so that more calls alone do not move it.
fn add_shapes<'a>(steps: &'a [StepFacts], values: &mut Values<'a>) -> Vec<String> {
    let (mut calls, mut forms) = (HashMap::<&str, f64>::default(), Values::default());
    for step in steps.iter().filter(|step| !step.shape.is_empty()) {
        let (measure, subject) = match step.kind {
            StepKind::Llm => (Measure::ReplyShape, ""),
            _ => (Measure::ArgumentShape, step.name.as_str()),
        };
        *calls.entry(subject).or_default() += 1.0;
        for pair in step.shape.split(',') {
            *forms.entry((measure, subject, pair)).or_default() += 1.0;
        }
    }
    values.extend(forms.into_iter().map(|(key, count)| (key, count / calls[key.1])));
    calls.into_keys().map(Into::into).collect()
}
