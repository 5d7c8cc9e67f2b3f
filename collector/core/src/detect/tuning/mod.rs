//! Users' own rules, and their changes to any rule.

mod condition;
pub mod expiry;
pub mod glob;
mod ignore;
mod settings;
#[cfg(test)]
mod tests;

use foldhash::HashMap;
use serde_json::Value;

pub use ignore::{Ignore, IgnoredCall};
pub use settings::{Override, Patterns, UserRule};

use super::risk::{self, History, arguments};
use super::settings::Settings;
use super::{Context, Judge};
use crate::model::{
    Finding, FindingKind, RiskLevel, Run, RunSummary, Severity, SpanId, Step, Time, head,
};
use condition::{Call, Conditions};

const MAX_EVIDENCE_BYTES: usize = 400;

/// The `rules` and `overrides` of the settings, checked and compiled.
pub(super) struct Tuning {
    /// One for each rule.
    conditions: Conditions,
    /// One for each override.
    expiries: Vec<Option<Time>>,
}

impl Tuning {
    pub(super) fn new(settings: &Settings) -> Result<Self, Vec<String>> {
        let mut problems = Vec::new();
        let mut known: Vec<&str> = super::rules().map(|rule| rule.id).collect();
        let mut conditions = Conditions::new();
        for (index, rule) in settings.rules.iter().enumerate() {
            let found = rule.problems(&known).into_iter().chain(conditions.add(&rule.when));
            problems
                .extend(found.map(|it| format!("detection.rules[{index}] ({}): {it}", rule.id)));
            known.push(&rule.id);
        }
        let mut expiries = Vec::new();
        for (index, change) in settings.overrides.iter().enumerate() {
            let expiry = change.expires.as_deref().map(expiry::parse).transpose();
            let found = change.problems(&known).into_iter().chain(expiry.clone().err());
            problems.extend(found.map(|it| format!("detection.overrides[{index}]: {it}")));
            expiries.push(expiry.unwrap_or_default());
        }
        if problems.is_empty() { Ok(Self { conditions, expiries }) } else { Err(problems) }
    }

    /// Adds the findings of users' rules to a run, then applies the overrides to all its findings.
    pub(super) fn apply(&self, run: &mut Run, settings: &Settings, now: Time) {
        if settings.rules.is_empty() && settings.overrides.is_empty() && settings.ignores.is_empty()
        {
            return;
        }
        for step in run.steps.iter().filter(|step| step.is_tool()) {
            run.findings.extend(self.own_findings(step, &run.summary, settings));
        }
        let positions: HashMap<SpanId, usize> =
            run.steps.iter().enumerate().map(|(index, step)| (step.id, index)).collect();
        let position = |finding: &Finding| positions.get(finding.steps.first()?).copied();
        for index in run.findings.iter().filter(|it| it.risk.is_some()).filter_map(position) {
            run.steps[index].risk = run.steps[index].risk.and(Some(0));
        }
        run.findings.retain_mut(|finding| {
            let step = position(finding).map(|index| &run.steps[index]);
            self.adjust(finding, step, &run.summary, settings, now, true)
        });
        risk::drop_baseless(&mut run.findings);
        for finding in &run.findings {
            if let Some(index) = position(finding) {
                run.steps[index].risk = run.steps[index].risk.max(finding.risk);
            }
        }
    }

    fn own_findings(&self, step: &Step, run: &RunSummary, settings: &Settings) -> Vec<Finding> {
        let holding = self.conditions.holding(&Call { step, run, settings }).into_iter();
        let findings = holding.map(|index| &settings.rules[index]).map(|rule| {
            let arguments = step.arguments.as_deref().map(Value::to_string).unwrap_or_default();
            let by_risk = rule.risk.map(|risk| RiskLevel::of(risk).severity());
            Finding {
                id: SpanId::default(),
                kind: if rule.risk.is_some() { FindingKind::Risk } else { FindingKind::Anomaly },
                rule: rule.id.clone(),
                severity: by_risk.or(rule.severity).unwrap_or(Severity::Warning),
                risk: rule.risk,
                steps: vec![step.id],
                earlier_steps: Vec::new(),
                evidence: head(&arguments, MAX_EVIDENCE_BYTES).to_owned(),
                message: rule.message.clone(),
                hint: rule.hint.clone(),
                waste: None,
            }
        });
        findings.collect()
    }

    /// Applies an ignore, else the first override that matches. Returns whether the finding stays.
    fn adjust(
        &self,
        finding: &mut Finding,
        step: Option<&Step>,
        run: &RunSummary,
        settings: &Settings,
        now: Time,
        may_ignore: bool,
    ) -> bool {
        let mut ignores = settings.ignores.iter().filter(|ignore| ignore.is_in_force(now));
        if may_ignore && let Some(ignore) = ignores.find(|it| it.covers(finding, step, run)) {
            ignore.quieten(finding);
            return true;
        }
        let all = settings.overrides.iter().zip(&self.expiries);
        let mut current = all.filter(|(_, expiry)| expiry.is_none_or(|expiry| now < expiry));
        let Some((change, _)) = current.find(|(it, _)| covers(it, finding, step, run)) else {
            return true;
        };
        if let Some(risk) = change.risk {
            (finding.risk, finding.severity) = (Some(risk), RiskLevel::of(risk).severity());
        } else if let Some(severity) = change.severity {
            finding.severity = severity;
            finding.risk = finding.risk.map(|risk| match severity {
                Severity::Info | Severity::Warning => risk.min(59),
                Severity::High => risk.clamp(60, 89),
                Severity::Critical => risk.max(90),
            });
        }
        finding.message = format!("{} Overridden: {}", finding.message, change.reason.trim());
        !change.suppress
    }
}

fn covers(change: &Override, finding: &Finding, step: Option<&Step>, run: &RunSummary) -> bool {
    let holds = |patterns: &Option<Patterns>, test: &dyn Fn(&Patterns) -> bool| {
        patterns.as_ref().is_none_or(test)
    };
    let sub_agent = step.and_then(|step| step.agent.as_deref());
    let has_argument = |patterns: &Patterns| {
        let Some(given) = step.and_then(|step| step.arguments.as_deref()) else { return false };
        let given = arguments::unwrap(given);
        let command = arguments::field(&given, arguments::COMMAND).and(arguments::command(&given));
        arguments::strings(&given).chain(command.as_deref()).any(|it| patterns.matches(it.trim()))
    };
    change.rule.matches(&finding.rule)
        && holds(&change.agent, &|it| {
            it.matches(&run.agent) || sub_agent.is_some_and(|name| it.matches(name))
        })
        && holds(&change.environment, &|it| it.matches(&run.environment))
        && holds(&change.tool, &|it| step.is_some_and(|step| it.matches(&step.name)))
        && holds(&change.arguments, &has_argument)
}

impl Judge {
    /// The findings of one proposed call under the risk rules, users' rules and the overrides, the
    /// highest risk first. Sets the step's `tool_kind` and final `risk`. Of `run`, only the labels
    /// are read: agent, environment and the like.
    pub fn assess_call(
        &self,
        history: &History,
        step: &mut Step,
        run: &RunSummary,
        context: Context,
    ) -> Vec<Finding> {
        let findings = history.assess(step, &self.settings);
        self.tune_call(step, findings, run, context, |_| true)
    }

    /// The last part of [`Self::assess_call`], for a caller that has gathered one step's findings
    /// from several detectors.
    pub fn tune_call(
        &self,
        step: &mut Step,
        mut findings: Vec<Finding>,
        run: &RunSummary,
        context: Context,
        may_ignore: impl Fn(&Finding) -> bool,
    ) -> Vec<Finding> {
        let (tuning, settings) = (&self.tuning, &self.settings);
        findings.extend(tuning.own_findings(step, run, settings));
        findings.retain_mut(|it| {
            let may_ignore = may_ignore(it);
            tuning.adjust(it, Some(step), run, settings, context.now, may_ignore)
        });
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.risk));
        step.risk = step.risk.and(Some(0)).max(findings.first().and_then(|first| first.risk));
        findings
    }
}
