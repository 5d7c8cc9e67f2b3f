//! A verdict whose items are gone, because they have expired or had to leave memory. Later items
//! are judged without them and added to it, so no revision knows less than the one before.

use foldhash::{HashMap, HashSet};
use spanwarden_core::detect::reconsider;
use spanwarden_core::model::{
    Finding, Notice, Outcome, Run, RunSummary, Severity, SpanId, Step, StepKind, Text,
};
use spanwarden_store::rows::RunRow;

use super::trace::{Gap, Trace};

/// Past this many, a step is counted and judged, and listed only if a finding cites it.
const MAX_STEPS: usize = 100_000;

pub struct Kept {
    pub row: RunRow,
    /// The row, read.
    pub run: Run,
    pub gap: Gap,
    /// What its steps left for the later ones, as JSON. `None` until that is looked up.
    pub memory: Option<Text>,
}

impl Kept {
    pub fn new(row: RunRow, gap: Gap) -> Option<Self> {
        let run = Run { root_span_id: row.root_span_id(), ..row.clone().into_run().ok()? };
        Some(Self { row, run, gap, memory: None })
    }

    pub fn bytes(&self) -> usize {
        2 * self.row.bytes() + self.memory.as_deref().map_or(0, str::len)
    }

    /// The kept run, with all that is new in the `later` one, and what people have said of it.
    pub fn with(&self, later: Option<Run>, trace: &Trace, closed: bool) -> Run {
        let mut run = self.run.clone();
        if let Some(mut later) = later {
            self.add_steps(&mut run, &mut later);
            self.add_ending(&mut run, &mut later);
            add_labels(&mut run.summary, later.summary);
            (run.task, run.system_prompt) = (later.task, later.system_prompt);
            run.tools = later.tools;
            add_new(&mut run.notices, later.notices.into_iter().filter(Notice::is_unknown_price));
            run.summary.cost_partial =
                run.summary.cost_usd.is_some() && run.notices.iter().any(Notice::is_unknown_price);
        }
        if closed && run.summary.outcome == Outcome::Running {
            run.summary.outcome = Outcome::Incomplete;
        }
        add_new(&mut run.evaluations, trace.evaluations().iter().cloned());
        run.evaluations.sort_by_key(|evaluation| evaluation.time);
        reconsider(&mut run, &trace.dismissed);
        let notice = self.gap.notice();
        run.notices.retain(|known| known.code != notice.code);
        run.notices.push(notice);
        run
    }

    fn add_steps(&self, run: &mut Run, later: &mut Run) {
        // A step that is here again has lost its texts, unless it only lay across two parts.
        let is_fuller = self.gap == Gap::TooLarge;
        let known: HashMap<SpanId, usize> =
            run.steps.iter().enumerate().map(|(at, step)| (step.id, at)).collect();
        let is_new = |id: &SpanId| !known.contains_key(id);
        let has_new = later.steps.iter().any(|step| is_new(&step.id));
        let found: HashSet<SpanId> = run.findings.iter().map(|finding| finding.id).collect();
        later.findings.retain(|it| {
            !found.contains(&it.id) && (is_fuller || it.steps.first().is_some_and(is_new))
        });
        let is_added = |it: &Finding| later.findings.iter().any(|added| added.id == it.id);
        run.dismissed.extend(later.dismissed.drain(..).filter(is_added));
        let cited: HashSet<SpanId> =
            later.findings.iter().flat_map(|it| it.steps.clone()).collect();
        for step in std::mem::take(&mut later.steps) {
            if let Some(kept) = known.get(&step.id).map(|at| &mut run.steps[*at]) {
                if is_fuller {
                    if kept.usage.total() == 0 {
                        bill(&mut run.summary, &step);
                    }
                    *kept = Step { risk: step.risk.max(kept.risk), ..step };
                }
                continue;
            }
            count(&mut run.summary, &step);
            bill(&mut run.summary, &step);
            if run.steps.len() < MAX_STEPS || cited.contains(&step.id) {
                run.steps.push(step);
            }
        }
        run.steps.sort_by_key(|step| (step.start_time, step.id));
        let summary = &mut run.summary;
        for finding in &later.findings {
            summary.risk = summary.risk.max(finding.risk);
            summary.flags.extend((finding.severity >= Severity::Warning).then_some(finding.kind));
        }
        summary.flags.sort_unstable();
        summary.flags.dedup();
        run.findings.append(&mut later.findings);
        if has_new && is_fuller && later.summary.health < summary.health {
            summary.health = later.summary.health;
            run.health_parts = std::mem::take(&mut later.health_parts);
        }
        add_new(&mut run.touched.files, later.touched.files.drain(..));
        add_new(&mut run.touched.hosts, later.touched.hosts.drain(..));
        add_new(&mut run.touched.tables, later.touched.tables.drain(..));
        add_new(&mut run.touched.recipients, later.touched.recipients.drain(..));
    }

    fn add_ending(&self, run: &mut Run, later: &mut Run) {
        let has_ended =
            |run: &Run| matches!(run.summary.outcome, Outcome::Success | Outcome::Error);
        let is_newer = match (has_ended(run), has_ended(later)) {
            (false, true) => true,
            (true, true) => self.gap == Gap::TooLarge && run.root_span_id.is_none(),
            (false, false) => run.summary.outcome == Outcome::Running,
            (true, false) => false,
        };
        if is_newer {
            (run.summary.outcome, run.error_message) =
                (later.summary.outcome, later.error_message.take());
        }
        if run.root_span_id.is_none() && later.root_span_id.is_some() {
            run.root_span_id = later.root_span_id;
            run.summary.agent.clone_from(&later.summary.agent);
            run.summary.version.clone_from(&later.summary.version);
        }
        run.answer = later.answer.take();
    }
}

fn add_new<T: PartialEq>(known: &mut Vec<T>, more: impl Iterator<Item = T>) {
    for item in more {
        if !known.contains(&item) {
            known.push(item);
        }
    }
}

fn count(run: &mut RunSummary, step: &Step) {
    run.step_count += 1;
    run.risk = run.risk.max(step.risk);
    run.llm_calls += u32::from(step.kind == StepKind::Llm);
    if step.is_tool() {
        run.tool_calls += 1;
        run.tool_errors += u32::from(step.error);
        let lacks_result = step.result.is_none() && !step.error && !step.running;
        run.unassessed_steps += u32::from(step.risk.is_none() || lacks_result);
    }
}

fn bill(run: &mut RunSummary, step: &Step) {
    if step.usage.total() == 0 {
        return;
    }
    run.cost_usd = run.cost_usd.into_iter().chain(step.cost_usd).reduce(|sum, cost| sum + cost);
    run.usage.add(&step.usage);
}

fn add_labels(run: &mut RunSummary, later: RunSummary) {
    let fill = |own: &mut String, told: &str| {
        if own.is_empty() {
            told.clone_into(own);
        }
    };
    // The later part may be a sub-agent's, with a version of its own.
    let pairs = run.labels_mut().zip(later.labels()).filter(|((name, _), _)| *name != "version");
    pairs.for_each(|((_, own), (_, told))| fill(own, told));
    fill(&mut run.conversation_id, &later.conversation_id);
    fill(&mut run.title, &later.title);
    run.start_time = run.start_time.min(later.start_time);
    run.end_time = run.end_time.max(later.end_time);
    run.duration_ms = run.end_time.since(run.start_time).as_secs_f64() * 1e3;
}
