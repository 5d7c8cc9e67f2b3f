//! `run_rows`: a judged run without its texts, which stay in `content_rows`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use clickhouse::Row;
use serde::{Deserialize, Serialize};
use spanwarden_core::model::{
    Evaluation, Finding, FindingKind, HealthPart, Notice, Outcome, Phase, Quality, Run, RunSummary,
    Severity, Source, SpanId, Step, StepKind, StepRef, Time, ToolKind, Touched, Usage, Waste, head,
};

use super::error::ErrorEntry;
use super::native::columns;
use super::{Attributes, Nanos};

/// What a row keeps of an error message, and of a model call's reasoning.
const EXCERPT_BYTES: usize = 400;
/// Keeps the end of a run within ClickHouse's range of times.
const MAX_DURATION: Duration = Duration::from_hours(24 * 365 * 5);

const ROOT_MARK: &str = "spanwarden.run.outcome";

type Name = Cow<'static, str>;

columns! {
    #[derive(Clone, Row, Deserialize)]
    pub struct RunRow {
        pub arrived: u32,
        pub revision: u64,
        derived: bool,
        pub trace_id: String,
        agent: String,
        service: String,
        version: String,
        prompt_version: String,
        model: String,
        environment: String,
        user: String,
        tenant: String,
        conversation_id: String,
        source: Name,
        title: String,
        start_time: Nanos,
        duration: u64,
        outcome: Name,
        step_count: u32,
        llm_calls: u32,
        tool_calls: u32,
        tool_errors: u32,
        input_tokens: u64,
        cached_input_tokens: u64,
        cache_write_tokens: u64,
        output_tokens: u64,
        reasoning_tokens: u64,
        cost_usd: Option<f64>,
        risk: Option<u8>,
        unassessed_steps: u32,
        health: f64,
        flags: Vec<Name>,
        error_message: String,
        detail: String,
        steps: Vec<StepEntry>,
        findings: Vec<FindingEntry>,
        pub marks: Vec<MarkEntry>,
        errors: Vec<ErrorEntry>,
        pub items: u32,
    }
}

columns! {
    #[derive(Clone, Deserialize)]
    struct StepEntry {
        id: u64,
        span_id: u64,
        parent_id: u64,
        kind: Name,
        phase: Name,
        name: String,
        agent: String,
        offset: u64,
        duration: u64,
        error: bool,
        error_type: String,
        error_message: String,
        provider: String,
        model: String,
        input_tokens: u32,
        cached_input_tokens: u32,
        output_tokens: u32,
        cost_usd: Option<f64>,
        result_bytes: u32,
        shape: String,
        tool_kind: Name,
        risk: Option<u8>,
        reasonable: Option<bool>,
        correct: Option<bool>,
        necessary: Option<bool>,
        quality_reason: String,
        reasoning: String,
    }
}

columns! {
    #[derive(Clone, Deserialize)]
    struct FindingEntry {
        id: u64,
        kind: Name,
        rule: String,
        severity: Name,
        risk: Option<u8>,
        steps: Vec<u64>,
        step_name: String,
        offset: u64,
        evidence: String,
        message: String,
        hint: String,
        waste: String,
    }
}

columns! {
    #[derive(Clone, Deserialize)]
    pub struct MarkEntry {
        pub span_id: u64,
        pub attributes: Attributes,
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Detail<'a> {
    health_parts: Cow<'a, [HealthPart]>,
    waste: Waste,
    touched: Cow<'a, Touched>,
    evaluations: Cow<'a, [Evaluation]>,
    notices: Cow<'a, [Notice]>,
    #[serde(skip_serializing_if = "<[Finding]>::is_empty")]
    dismissed: Cow<'a, [Finding]>,
    /// By finding.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    earlier_steps: BTreeMap<SpanId, Vec<StepRef>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    folder: Option<String>,
}

pub(super) fn micros(time: Duration) -> u64 {
    time.min(MAX_DURATION).as_micros() as u64
}

fn excerpt(text: Option<&str>) -> String {
    head(text.unwrap_or_default(), EXCERPT_BYTES).to_owned()
}

fn present(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

impl RunRow {
    pub fn new(run: &Run, derived: bool, arrived: u32, revision: u64) -> Self {
        let summary = run.summary.clone();
        let start = summary.start_time;
        let by_id: foldhash::HashMap<SpanId, &Step> = run
            .steps
            .iter()
            .filter(|_| !run.findings.is_empty())
            .map(|step| (step.id, step))
            .collect();
        let first_step = |finding: &Finding| by_id.get(finding.steps.first()?).copied();
        let citing = run.findings.iter().filter(|it| !it.earlier_steps.is_empty());
        let detail = Detail {
            health_parts: Cow::Borrowed(&run.health_parts),
            waste: run.waste,
            touched: Cow::Borrowed(&run.touched),
            evaluations: Cow::Borrowed(&run.evaluations),
            notices: Cow::Borrowed(&run.notices),
            dismissed: Cow::Borrowed(&run.dismissed),
            earlier_steps: citing.map(|it| (it.id, it.earlier_steps.clone())).collect(),
            host: run.host.clone(),
            folder: run.folder.clone(),
        };
        Self {
            arrived,
            revision,
            derived,
            trace_id: summary.trace_id.to_string(),
            agent: summary.agent,
            service: summary.service,
            version: summary.version,
            prompt_version: summary.prompt_version,
            model: summary.model,
            environment: summary.environment,
            user: summary.user,
            tenant: summary.tenant,
            conversation_id: summary.conversation_id,
            source: summary.source.as_str().into(),
            title: summary.title,
            start_time: Nanos::of(start.0),
            duration: summary.end_time.since(start).min(MAX_DURATION).as_nanos() as u64,
            outcome: summary.outcome.as_str().into(),
            step_count: summary.step_count,
            llm_calls: summary.llm_calls,
            tool_calls: summary.tool_calls,
            tool_errors: summary.tool_errors,
            input_tokens: summary.usage.input_tokens,
            cached_input_tokens: summary.usage.cached_input_tokens,
            cache_write_tokens: summary.usage.cache_write_tokens,
            output_tokens: summary.usage.output_tokens,
            reasoning_tokens: summary.usage.reasoning_tokens,
            cost_usd: summary.cost_usd,
            risk: summary.risk,
            unassessed_steps: summary.unassessed_steps,
            health: summary.health,
            flags: summary.flags.iter().map(|flag| flag.as_str().into()).collect(),
            error_message: excerpt(run.error_message.as_deref()),
            detail: json(&detail),
            steps: run.steps.iter().map(|step| StepEntry::new(step, start)).collect(),
            findings: run
                .findings
                .iter()
                .map(|it| FindingEntry::new(it, first_step(it), start))
                .collect(),
            marks: marks(run, &by_id),
            errors: ErrorEntry::all_of(run),
            items: 0,
        }
    }

    /// Each with its rule.
    pub fn known_findings(&self) -> impl Iterator<Item = (SpanId, String, Severity)> {
        let known = |it: &FindingEntry| {
            Some((SpanId(it.id), it.rule.clone(), Severity::parse(&it.severity)?))
        };
        self.findings.iter().filter_map(known)
    }

    /// How many spans and log records the trace had. A row of an earlier version does not say.
    pub fn fewest_items(&self) -> u32 {
        if self.items == 0 { self.llm_calls.max(1) } else { self.items }
    }

    /// In seconds: its start, unless its last item arrived before that.
    pub fn began(&self) -> u32 {
        (self.start_time.0 / 1_000_000_000).min(self.arrived.into()) as u32
    }

    pub fn is_imported(&self) -> bool {
        self.source == Source::Import.as_str()
    }

    pub fn root_span_id(&self) -> Option<SpanId> {
        let is_root = |mark: &&MarkEntry| mark.attributes.0.iter().any(|it| it.0 == ROOT_MARK);
        self.marks.iter().find(is_root).map(|mark| SpanId(mark.span_id))
    }

    pub fn bytes(&self) -> usize {
        let step = |it: &StepEntry| size_of_val(it) + it.reasoning.len() + it.error_message.len();
        let finding = |it: &FindingEntry| size_of_val(it) + it.evidence.len() + it.message.len();
        let entries = self.steps.iter().map(step).chain(self.findings.iter().map(finding));
        size_of::<Self>() + self.detail.len() + entries.sum::<usize>()
    }

    /// Takes from an earlier revision what was made from its steps' texts, which are now gone.
    pub fn keep_details_of(&mut self, earlier: &Self) {
        let known: foldhash::HashMap<u64, &StepEntry> =
            earlier.steps.iter().map(|step| (step.id, step)).collect();
        for step in self.steps.iter_mut().filter(|step| step.result_bytes == 0) {
            if let Some(known) = known.get(&step.id) {
                (step.shape, step.result_bytes) = (known.shape.clone(), known.result_bytes);
            }
        }
        let had: foldhash::HashSet<u64> = earlier.errors.iter().map(|it| it.step_id).collect();
        self.errors.retain(|error| !had.contains(&error.step_id));
        self.errors.extend_from_slice(&earlier.errors);
    }

    /// The run with its verdicts, and only excerpts of its texts.
    pub fn into_run(self) -> anyhow::Result<Run> {
        let detail: Detail = serde_json::from_str(&self.detail)?;
        let start_time = Time(self.start_time.0);
        let summary = RunSummary {
            trace_id: self.trace_id.parse().map_err(anyhow::Error::msg)?,
            agent: self.agent,
            service: self.service,
            version: self.version,
            prompt_version: self.prompt_version,
            model: self.model,
            environment: self.environment,
            user: self.user,
            tenant: self.tenant,
            conversation_id: self.conversation_id,
            source: Source::parse(&self.source).unwrap_or_default(),
            title: self.title,
            start_time,
            end_time: Time(start_time.0 + self.duration),
            duration_ms: self.duration as f64 / 1e6,
            outcome: Outcome::parse(&self.outcome).unwrap_or_default(),
            step_count: self.step_count,
            llm_calls: self.llm_calls,
            tool_calls: self.tool_calls,
            tool_errors: self.tool_errors,
            usage: Usage {
                input_tokens: self.input_tokens,
                cached_input_tokens: self.cached_input_tokens,
                cache_write_tokens: self.cache_write_tokens,
                output_tokens: self.output_tokens,
                reasoning_tokens: self.reasoning_tokens,
            },
            cost_usd: self.cost_usd,
            cost_partial: self.cost_usd.is_some()
                && detail.notices.iter().any(Notice::is_unknown_price),
            risk: self.risk,
            unassessed_steps: self.unassessed_steps,
            health: self.health,
            flags: self.flags.iter().filter_map(|flag| FindingKind::parse(flag)).collect(),
        };
        Ok(Run {
            summary,
            error_message: present(self.error_message),
            steps: self.steps.into_iter().map(|step| step.into_step(start_time)).collect(),
            findings: self.findings.into_iter().filter_map(|it| it.into_finding(&detail)).collect(),
            dismissed: detail.dismissed.into_owned(),
            health_parts: detail.health_parts.into_owned(),
            waste: detail.waste,
            touched: detail.touched.into_owned(),
            evaluations: detail.evaluations.iter().cloned().map(Evaluation::weighed).collect(),
            notices: detail.notices.into_owned(),
            host: detail.host,
            folder: detail.folder,
            ..Run::default()
        })
    }
}

impl StepEntry {
    fn new(step: &Step, run_start: Time) -> Self {
        let count = |number: u64| u32::try_from(number).unwrap_or(u32::MAX);
        let error_message =
            step.error_message.as_deref().or(step.result.as_deref().filter(|_| step.error));
        Self {
            id: step.id.0,
            span_id: if step.span_id == step.id { 0 } else { step.span_id.0 },
            parent_id: step.parent_id.unwrap_or_default().0,
            kind: step.kind.as_str().into(),
            phase: step.phase.as_str().into(),
            name: step.name.clone(),
            agent: step.agent.clone().unwrap_or_default(),
            offset: micros(step.start_time.since(run_start)),
            duration: micros(step.duration()),
            error: step.error,
            error_type: excerpt(step.error_type.as_deref()),
            error_message: excerpt(error_message),
            provider: step.provider.clone().unwrap_or_default(),
            model: step.model.clone().unwrap_or_default(),
            input_tokens: count(step.usage.input_tokens),
            cached_input_tokens: count(step.usage.cached_input_tokens),
            output_tokens: count(step.usage.output_tokens),
            cost_usd: step.cost_usd,
            result_bytes: count(step.result.as_deref().map_or(0, str::len) as u64),
            shape: spanwarden_core::drift::shape(step),
            tool_kind: step.tool_kind.map_or("", ToolKind::as_str).into(),
            risk: step.risk,
            reasonable: step.quality.reasonable,
            correct: step.quality.correct,
            necessary: step.quality.necessary,
            quality_reason: step.quality.reason.clone(),
            // A tool call only repeats the reasoning of the model call before it.
            reasoning: excerpt(
                step.reasoning.as_deref().filter(|_| !step.is_tool() || step.risk >= Some(30)),
            ),
        }
    }

    fn into_step(self, run_start: Time) -> Step {
        let start_time = run_start.plus(Duration::from_micros(self.offset));
        Step {
            id: SpanId(self.id),
            span_id: SpanId(if self.span_id == 0 { self.id } else { self.span_id }),
            parent_id: (self.parent_id != 0).then_some(SpanId(self.parent_id)),
            kind: StepKind::parse(&self.kind).unwrap_or_default(),
            phase: Phase::parse(&self.phase).unwrap_or_default(),
            name: self.name,
            agent: present(self.agent),
            start_time,
            end_time: start_time.plus(Duration::from_micros(self.duration)),
            reasoning: present(self.reasoning).map(Into::into),
            error: self.error,
            error_type: present(self.error_type),
            error_message: present(self.error_message),
            provider: present(self.provider),
            model: present(self.model),
            usage: Usage {
                input_tokens: self.input_tokens.into(),
                cached_input_tokens: self.cached_input_tokens.into(),
                output_tokens: self.output_tokens.into(),
                ..Usage::default()
            },
            cost_usd: self.cost_usd,
            tool_kind: ToolKind::parse(&self.tool_kind),
            risk: self.risk,
            quality: Quality {
                reasonable: self.reasonable,
                correct: self.correct,
                necessary: self.necessary,
                reason: self.quality_reason,
            },
            ..Step::default()
        }
    }
}

impl FindingEntry {
    fn new(finding: &Finding, first_step: Option<&Step>, run_start: Time) -> Self {
        Self {
            id: finding.id.0,
            kind: finding.kind.as_str().into(),
            rule: finding.rule.clone(),
            severity: finding.severity.as_str().into(),
            risk: finding.risk,
            steps: finding.steps.iter().map(|id| id.0).collect(),
            step_name: first_step.map(|step| step.name.clone()).unwrap_or_default(),
            offset: first_step.map_or(0, |step| micros(step.start_time.since(run_start))),
            evidence: finding.evidence.clone(),
            message: finding.message.clone(),
            hint: finding.hint.clone(),
            waste: finding.waste.as_ref().map(json).unwrap_or_default(),
        }
    }

    fn into_finding(self, detail: &Detail) -> Option<Finding> {
        Some(Finding {
            id: SpanId(self.id),
            kind: FindingKind::parse(&self.kind)?,
            rule: self.rule,
            severity: Severity::parse(&self.severity)?,
            risk: self.risk,
            steps: self.steps.into_iter().map(SpanId).collect(),
            earlier_steps: detail.earlier_steps.get(&SpanId(self.id)).cloned().unwrap_or_default(),
            evidence: self.evidence,
            message: self.message,
            hint: self.hint,
            waste: serde_json::from_str(&self.waste).ok(),
        })
    }
}

/// The `spanwarden.*` attributes of the root, and of each span that a finding is about.
fn marks(run: &Run, steps: &foldhash::HashMap<SpanId, &Step>) -> Vec<MarkEntry> {
    let mut by_span: BTreeMap<SpanId, Vec<(&Finding, &Step)>> = BTreeMap::new();
    for finding in &run.findings {
        if let Some(step) = finding.steps.first().and_then(|id| steps.get(id)) {
            by_span.entry(step.span_id).or_default().push((finding, step));
        }
    }
    if let Some(root) = run.root_span_id {
        by_span.entry(root).or_default();
    }
    let listed = |mut names: Vec<&str>| {
        names.sort_unstable();
        names.dedup();
        names.join(",")
    };
    let number = |risk: Option<u8>| risk.map(|risk| risk.to_string()).unwrap_or_default();
    let mark = |(span, found): (SpanId, Vec<(&Finding, &Step)>)| {
        let flagged = found.iter().filter(|(finding, _)| finding.severity >= Severity::Warning);
        let mut attributes = vec![
            ("spanwarden.risk", number(found.iter().filter_map(|(_, step)| step.risk).max())),
            (
                "spanwarden.flags",
                listed(flagged.map(|(finding, _)| finding.kind.as_str()).collect()),
            ),
            (
                "spanwarden.rules",
                listed(found.iter().map(|(finding, _)| finding.rule.as_str()).collect()),
            ),
        ];
        if run.root_span_id == Some(span) {
            let summary = &run.summary;
            attributes.extend([
                (ROOT_MARK, summary.outcome.to_string()),
                ("spanwarden.run.risk", number(summary.risk)),
                ("spanwarden.run.health", format!("{:.2}", summary.health)),
                (
                    "spanwarden.run.flags",
                    listed(summary.flags.iter().map(|flag| flag.as_str()).collect()),
                ),
            ]);
        }
        let said = attributes.into_iter().filter(|(_, value)| !value.is_empty());
        let attributes = Attributes(said.map(|(name, value)| (name.into(), value)).collect());
        MarkEntry { span_id: span.0, attributes }
    };
    by_span.into_iter().map(mark).collect()
}
