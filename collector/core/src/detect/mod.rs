//! Judges runs. Detectors are pure: the same run, settings and [`Context`] give the same verdicts.

pub mod anomaly;
pub mod call;
mod facts;
pub mod failure;
pub mod fingerprint;
mod health;
pub mod injection;
pub mod loops;
mod pattern;
pub mod risk;
pub mod rule;
pub mod settings;
pub mod tuning;

use xxhash_rust::xxh3::Xxh3;

use crate::model::{Run, Severity, SpanId, Time};
use rule::Rule;
use settings::Settings;

/// What a verdict may depend on beside the run.
#[derive(Clone, Copy, Default)]
pub struct Context {
    pub now: Time,
}

/// The detectors under one configuration.
pub struct Judge {
    settings: Settings,
}

impl Judge {
    /// Returns every problem in the settings at once.
    pub fn new(settings: Settings) -> Result<Self, Vec<String>> {
        Ok(Self { settings })
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Fills in the verdicts of a run that has none.
    pub fn judge(&self, run: &mut Run, _context: Context) {
        risk::detect(run, &self.settings);
        injection::detect(run);
        let mut facts = facts::Facts::of(run);
        let circles = loops::detect(run, &mut facts, &self.settings);
        run.findings.extend(circles);
        let anomalies = anomaly::detect(run, &facts);
        run.findings.extend(anomalies);
        sum_up(run);
        health::assess(run, &facts);
    }
}

/// Every built-in rule.
pub fn rules() -> impl Iterator<Item = &'static Rule> {
    risk::rules().chain(injection::rules()).chain(loops::rules()).chain(anomaly::rules())
}

fn sum_up(run: &mut Run) {
    let positions: foldhash::HashMap<SpanId, usize> =
        run.steps.iter().enumerate().map(|(index, step)| (step.id, index)).collect();
    for finding in &mut run.findings {
        let first = finding.steps.first().copied().unwrap_or_default();
        let mut hash = Xxh3::new();
        hash.update(&run.summary.trace_id.0);
        hash.update(&first.0.to_be_bytes());
        hash.update(finding.rule.as_bytes());
        finding.id = SpanId(hash.digest());
        if let Some(index) = positions.get(&first) {
            let step = &mut run.steps[*index];
            step.risk = step.risk.max(finding.risk);
        }
    }
    let summary = &mut run.summary;
    summary.risk = run.steps.iter().filter_map(|step| step.risk).max();
    let flagged = run.findings.iter().filter(|finding| finding.severity >= Severity::Warning);
    summary.flags = flagged.map(|finding| finding.kind).collect();
    summary.flags.sort_unstable();
    summary.flags.dedup();
}
