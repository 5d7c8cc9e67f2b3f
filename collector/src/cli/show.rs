//! `spanwarden show`.

use std::collections::HashMap;

use serde::Deserialize;
use spanwarden_core::model::{Finding, Run, SpanId, Step, StepKind};
use spanwarden_services::control::Entry;
use spanwarden_store::reviews::Review;

use super::client::Client;
use super::holds::print_decisions;
use super::terminal::{self as term, BOLD, DIM, RED, YELLOW, line, paint, say};
use super::{layout, review};

/// Deeper steps are drawn at this depth.
const MAX_DEPTH: usize = 12;
/// The most characters of a text, however wide the terminal is.
const EXCERPT: usize = 160;

#[derive(clap::Args)]
pub struct Show {
    /// The run's id, or enough of its start
    run: String,
    /// Print reasoning, arguments and results whole
    #[arg(long)]
    full: bool,
    #[command(flatten)]
    client: Client,
}

/// What the API gives beside the run.
#[derive(Deserialize)]
struct Remarks {
    reviews: Vec<Review>,
    decisions: Vec<Entry>,
}

impl Show {
    pub async fn run(self) -> anyhow::Result<()> {
        let path = format!("runs/{}", self.client.resolve(&self.run).await?);
        let view: serde_json::Value = self.client.get(&path, &()).await?;
        if self.client.json {
            return term::print_json(&view);
        }
        let (run, remarks) = (Run::deserialize(&view)?, Remarks::deserialize(&view)?);
        let printer = Printer { full: self.full, reviews: &remarks.reviews };
        printer.heading(&run)?;
        printer.tree(&run)?;
        printer.verdict(&run)?;
        printer.gate(remarks.decisions)
    }
}

struct Printer<'a> {
    full: bool,
    reviews: &'a [Review],
}

impl Printer<'_> {
    /// A text after its painted label: what fits on one line, or with `--full` all, line by line.
    fn text(&self, margin: &str, label: &str, text: &str) -> anyhow::Result<()> {
        let indent = layout::width(label) + 1;
        if !self.full {
            let room = term::room().saturating_sub(layout::width(margin) + indent);
            say!("{margin}{label} {}", line(text, room.clamp(layout::LEAST_ROOM, EXCERPT)));
            return Ok(());
        }
        let mut start = format!("{label} ");
        for part in term::plain(text).lines() {
            say!("{margin}{start}{part}");
            start = " ".repeat(indent);
        }
        Ok(())
    }

    fn finding(&self, margin: &str, finding: &Finding) -> anyhow::Result<()> {
        term::print_finding(finding, margin)?;
        for review in self.reviews.iter().filter(|it| it.finding_id == finding.id) {
            let said = format!("{} {}", paint(DIM, "review:"), review::describe(review));
            term::print_wrapped(&format!("{margin}  "), &said)?;
        }
        Ok(())
    }

    fn gate(&self, mut decisions: Vec<Entry>) -> anyhow::Result<()> {
        if decisions.is_empty() {
            return Ok(());
        }
        let passed = match decisions.iter().filter(|it| it.is_routine()).count() {
            0 => String::new(),
            routine => format!(" allowed {} without remark", term::counted(routine, "call")),
        };
        say!("\n{}{passed}", paint(BOLD, "Gate"));
        decisions.retain(|it| self.full || !it.is_routine());
        if decisions.is_empty() { Ok(()) } else { print_decisions(&decisions, false) }
    }

    fn heading(&self, run: &Run) -> anyhow::Result<()> {
        let it = &run.summary;
        say!(
            "{} {}  {}",
            paint(BOLD, line(&it.agent, 60)),
            line(&it.version, 30),
            paint(DIM, it.trace_id)
        );
        say!(
            "{} · {} · {} · {} tokens in ({} cached), {} out · cost {}",
            it.outcome,
            term::ago(it.start_time),
            term::duration(it.end_time.since(it.start_time)),
            term::count(it.usage.input_tokens),
            term::count(it.usage.cached_input_tokens),
            term::count(it.usage.output_tokens),
            term::run_cost(it),
        );
        let risk = if it.risk.is_some() { term::risk(it.risk) } else { "not assessed".into() };
        say!("risk {risk} · health {}  {}", term::health(it.health), term::flags(it));
        let host = run.host.clone().unwrap_or_default();
        let folder = run.folder.clone().unwrap_or_default();
        let labels = [
            ("environment", &it.environment),
            ("user", &it.user),
            ("host", &host),
            ("folder", &folder),
            ("tenant", &it.tenant),
            ("conversation", &it.conversation_id),
        ];
        let labels: Vec<String> = labels
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| format!("{name} {}", line(value, 40)))
            .collect();
        if !labels.is_empty() {
            say!("{}", paint(DIM, labels.join(" · ")));
        }
        if let Some(task) = &run.task {
            say!("");
            self.text("", &paint(BOLD, "Task"), task)?;
        }
        Ok(())
    }

    fn tree(&self, run: &Run) -> anyhow::Result<()> {
        let mut children: HashMap<Option<SpanId>, Vec<&Step>> = HashMap::new();
        run.steps.iter().for_each(|step| children.entry(step.parent_id).or_default().push(step));
        let mut findings: HashMap<SpanId, Vec<&Finding>> = HashMap::new();
        for finding in &run.findings {
            findings
                .entry(finding.steps.first().copied().unwrap_or_default())
                .or_default()
                .push(finding);
        }
        let mut stack = Vec::new();
        let mut push_children = |stack: &mut Vec<_>, parent: Option<SpanId>, indent: String| {
            let steps = children.remove(&parent).unwrap_or_default();
            stack.extend(
                steps
                    .into_iter()
                    .rev()
                    .enumerate()
                    .map(|(from_end, step)| (step, from_end == 0, indent.clone())),
            );
        };
        push_children(&mut stack, None, String::new());
        while let Some((step, last, indent)) = stack.pop() {
            let below = format!("{indent}{}", if last { "   " } else { "│  " });
            say!(
                "{}{}",
                paint(DIM, format!("{indent}{}", if last { "└─ " } else { "├─ " })),
                step_line(step)
            );
            let margin = paint(DIM, &below);
            for (label, text) in step_texts(step) {
                self.text(&margin, &paint(DIM, label), &text)?;
            }
            for finding in findings.get(&step.id).into_iter().flatten() {
                self.finding(&margin, finding)?;
            }
            push_children(
                &mut stack,
                Some(step.id),
                if below.chars().count() > 3 * MAX_DEPTH { indent } else { below },
            );
        }
        Ok(())
    }

    fn verdict(&self, run: &Run) -> anyhow::Result<()> {
        for (label, text) in
            [("Answer", run.answer.as_deref()), ("Error", run.error_message.as_deref())]
        {
            if let Some(text) = text {
                self.text("", &paint(BOLD, label), text)?;
            }
        }
        say!("");
        for finding in run.findings.iter().filter(|finding| finding.steps.is_empty()) {
            self.finding("", finding)?;
        }
        for part in run.health_parts.iter().filter(|part| part.score < 0.995) {
            let said = format!("{} {:.2}: {}", part.name, part.score, part.reason);
            self.text("", &paint(DIM, "health"), &said)?;
        }
        let waste = &run.waste;
        if waste.steps > 0 {
            say!(
                "{} {}, {}, cost {}",
                paint(DIM, "wasted"),
                term::counted(waste.steps, "step"),
                term::counted(term::count(waste.tokens), "token"),
                term::cost(waste.cost_usd)
            );
        }
        for (label, names) in [
            ("files", &run.touched.files),
            ("hosts", &run.touched.hosts),
            ("tables", &run.touched.tables),
        ] {
            if !names.is_empty() {
                self.text("", &paint(DIM, label), &names.join(", "))?;
            }
        }
        for evaluation in &run.evaluations {
            let score = evaluation.score.map(|score| score.to_string());
            let said = [score, evaluation.label.clone(), evaluation.explanation.clone()]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>();
            let by = evaluation.by.as_ref().map(|by| format!(" (by {by})")).unwrap_or_default();
            self.text(
                "",
                &paint(DIM, "evaluation"),
                &format!("{}: {}{by}", evaluation.name, said.join(", ")),
            )?;
        }
        for notice in &run.notices {
            term::print_wrapped(
                "",
                &format!("{} {}", paint(YELLOW, "note"), line(&notice.message, 600)),
            )?;
        }
        Ok(())
    }
}

fn step_line(step: &Step) -> String {
    let mut parts =
        vec![format!("{} {}", paint(DIM, step.kind), paint(BOLD, line(&step.name, 60)))];
    parts.push(if step.running { "running".into() } else { term::duration(step.duration()) });
    if step.usage.total() > 0 {
        parts.push(format!(
            "{} → {} tokens",
            term::count(step.usage.input_tokens),
            term::count(step.usage.output_tokens)
        ));
        parts.push(term::cost(step.cost_usd) + if step.cost_reported { " reported" } else { "" });
    }
    match step.risk {
        Some(1..) => parts.push(format!("risk {}", term::risk(step.risk))),
        None if step.is_tool() => parts.push(paint(DIM, "not assessed")),
        _ => {}
    }
    if step.error {
        parts.push(paint(RED, "failed"));
    }
    if step.denied {
        parts.push(paint(YELLOW, "denied"));
    }
    parts.join("  ")
}

fn step_texts(step: &Step) -> Vec<(&'static str, String)> {
    let texts = [
        ("thinks", step.reasoning.as_deref().filter(|_| !step.is_tool()).map(str::to_owned)),
        ("with", step.arguments.as_ref().map(|arguments| arguments.to_string())),
        (
            if step.kind == StepKind::Llm { "says" } else { "gets" },
            step.result.as_deref().map(str::to_owned),
        ),
        ("error", step.error_message.clone()),
    ];
    texts
        .into_iter()
        .filter_map(|(label, text)| Some((label, text.filter(|text| !text.is_empty())?)))
        .collect()
}
