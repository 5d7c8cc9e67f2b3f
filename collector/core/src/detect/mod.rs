//! Judges runs. Detectors are pure: the same run, settings and [`Context`] give the same verdicts.

pub mod anomaly;
pub mod baseline;
pub mod budget;
pub mod call;
pub mod conversation;
mod facts;
pub mod failure;
pub mod fingerprint;
mod health;
pub mod injection;
pub mod loops;
pub mod normal;
pub(crate) mod pattern;
mod quality;
mod review;
pub mod risk;
pub mod rule;
pub mod secret;
pub mod settings;
#[cfg(test)]
mod tests;
pub mod tuning;

use serde_json::Value;
use xxhash_rust::xxh3::Xxh3;

use crate::model::{Run, Severity, SpanId, Time};
use anomaly::schema::Schemas;
use baseline::Baseline;
use conversation::Conversation;
pub use review::reconsider;
use rule::Rule;
use settings::Settings;
use tuning::Tuning;

/// What a verdict may depend on beside the run.
#[derive(Clone, Copy, Default)]
pub struct Context<'a> {
    pub now: Time,
    /// What is usual for the run's agent.
    pub baseline: Option<&'a Baseline>,
    /// The findings that a person has marked false.
    pub dismissed: &'a [SpanId],
    /// What the earlier turns of the run's conversation left.
    pub earlier: Option<&'a Conversation>,
}

/// The detectors under one configuration.
pub struct Judge {
    settings: Settings,
    schemas: Schemas,
    tuning: Tuning,
}

impl Judge {
    /// Returns every problem in the settings at once.
    pub fn new(settings: Settings) -> Result<Self, Vec<String>> {
        let problems = settings.problems();
        match Tuning::new(&settings) {
            Ok(tuning) if problems.is_empty() => {
                Ok(Self { settings, schemas: Schemas::default(), tuning })
            }
            tuning => Err([problems, tuning.err().unwrap_or_default()].concat()),
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// How one call breaks its tool's schema: the one in the config, else `exported`.
    pub fn check_arguments(
        &self,
        tool: &str,
        exported: Option<&Value>,
        arguments: &Value,
    ) -> Option<String> {
        let configured = self.settings.tool(tool).and_then(|tool| tool.schema.as_ref());
        self.schemas.get(configured, exported)?.check(arguments)
    }

    /// Fills in the verdicts of a run that has none but the gate's, and returns what it leaves to
    /// the next turn.
    pub fn judge(&self, run: &mut Run, context: Context) -> Conversation {
        // The detectors read what ran, and the step goes on showing what was asked for.
        let mut asked = Vec::new();
        for (index, step) in run.steps.iter_mut().enumerate() {
            if let Some(changed) = step.changed_arguments.clone() {
                asked.push((index, step.arguments.replace(changed)));
            }
        }
        let mut conversation = context.earlier.cloned().unwrap_or_default();
        self.detect(run, context, &mut conversation);
        for (index, arguments) in asked {
            run.steps[index].arguments = arguments;
        }
        conversation
    }

    fn detect(&self, run: &mut Run, context: Context, conversation: &mut Conversation) {
        let at_the_gate = std::mem::take(&mut run.findings);
        risk::detect(run, &self.settings, &mut conversation.risk);
        conversation.follow(run);
        secret::detect(run);
        let mut facts = facts::Facts::of(run);
        let (circles, loops) = loops::detect(run, &mut facts, &self.settings);
        run.findings.extend(circles);
        let anomalies = anomaly::detect(run, &facts, &self.settings, &self.schemas, context.now);
        run.findings.extend(anomalies);
        run.findings.extend(budget::detect(run, &self.settings.budgets(&run.summary.agent)));
        if let Some(baseline) = context.baseline {
            run.findings.extend(baseline.outliers(&budget::without_waits(run)));
            baseline.normal.iter().for_each(|normal| normal.apply(run));
        }
        crate::gate::record::adopt(run, at_the_gate, &self.settings);
        self.tuning.apply(run, &self.settings, context.now);
        word_attempts(run);
        identify(run);
        review::dismiss(run, context.dismissed);
        loops.unmark_dismissed(run, &mut facts);
        conversation.risk.keep_what_stands(run);
        quality::assess(run, &facts);
        health::assess(run, &facts);
        sum_up(run);
    }
}

/// Every built-in rule.
pub fn rules() -> impl Iterator<Item = &'static Rule> {
    risk::rules()
        .chain(injection::rules())
        .chain(secret::rules())
        .chain(loops::rules())
        .chain(anomaly::rules())
        .chain(budget::rules())
        .chain(baseline::rules())
}

/// A call that the gate denied keeps its risk, since the agent did try.
fn word_attempts(run: &mut Run) {
    let denied: foldhash::HashSet<SpanId> =
        run.steps.iter().filter(|step| step.denied).map(|step| step.id).collect();
    for finding in run.findings.iter_mut().filter(|finding| finding.risk.is_some()) {
        if finding.steps.first().is_some_and(|step| denied.contains(step)) {
            finding.message.insert_str(0, "Attempted, and stopped before it ran: ");
        }
    }
}

fn identify(run: &mut Run) {
    for finding in &mut run.findings {
        let mut hash = Xxh3::new();
        hash.update(&run.summary.trace_id.0);
        hash.update(&finding.steps.first().copied().unwrap_or_default().0.to_be_bytes());
        hash.update(finding.rule.as_bytes());
        finding.id = SpanId(hash.digest());
    }
}

fn raise_step_risks(run: &mut Run) {
    if run.findings.iter().all(|finding| finding.risk.is_none()) {
        return;
    }
    let positions: foldhash::HashMap<SpanId, usize> =
        run.steps.iter().enumerate().map(|(index, step)| (step.id, index)).collect();
    for finding in &run.findings {
        if let Some(index) = finding.steps.first().and_then(|first| positions.get(first)) {
            let step = &mut run.steps[*index];
            step.risk = step.risk.max(finding.risk);
        }
    }
}

fn sum_up(run: &mut Run) {
    raise_step_risks(run);
    let summary = &mut run.summary;
    summary.risk = run.steps.iter().filter_map(|step| step.risk).max();
    let flagged = run.findings.iter().filter(|finding| finding.severity >= Severity::Warning);
    summary.flags = flagged.map(|finding| finding.kind).collect();
    summary.flags.sort_unstable();
    summary.flags.dedup();
}
