//! `spanwarden show`.

use std::collections::HashMap;

use spanwarden_core::model::{Finding, Run, SpanId, Step, StepKind};

use super::client::Client;
use super::holds::print_decisions;
use super::terminal::{self as term, BOLD, DIM, RED, YELLOW, line, paint, say};
use crate::api::DecisionList;

/// Deeper steps are drawn at this depth.
const MAX_DEPTH: usize = 12;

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

impl Show {
    pub async fn run(self) -> anyhow::Result<()> {
        if self.client.json {
            let path = format!("runs/{}", self.client.resolve(&self.run).await?);
            return term::print_json(&self.client.get::<serde_json::Value>(&path, &()).await?);
        }
        let run = self.client.run(&self.run).await?;
        let width = if self.full { usize::MAX - 1 } else { 110 };
        print_heading(&run, width)?;
        print_tree(&run, width)?;
        print_verdict(&run, width)?;
        let of_run = [("run_id", run.summary.trace_id.to_string()), ("limit", "1000".into())];
        let DecisionList { mut decisions } = self.client.get("decisions", &of_run).await?;
        if !decisions.is_empty() {
            let routine = decisions.iter().filter(|it| it.is_routine()).count();
            let calls = term::counted(routine, "call");
            let passed = if routine > 0 {
                format!(" allowed {calls} without remark")
            } else {
                String::new()
            };
            say!("\n{}{passed}", paint(BOLD, "Gate"));
        }
        decisions.retain(|it| self.full || !it.is_routine());
        if decisions.is_empty() { Ok(()) } else { print_decisions(&decisions, false) }
    }
}

fn print_heading(run: &Run, width: usize) -> anyhow::Result<()> {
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
        term::cost(it.cost_usd),
    );
    let risk = if it.risk.is_some() { term::risk(it.risk) } else { "not assessed".into() };
    say!("risk {risk} · health {}  {}", term::health(it.health), term::flags(it));
    let labels = [
        ("environment", &it.environment),
        ("user", &it.user),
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
        say!("\n{} {}", paint(BOLD, "Task"), line(task, width));
    }
    Ok(())
}

fn print_tree(run: &Run, width: usize) -> anyhow::Result<()> {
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
            say!("{margin}{} {}", paint(DIM, label), line(&text, width));
        }
        for finding in findings.get(&step.id).into_iter().flatten() {
            term::print_finding(finding, &margin)?;
        }
        push_children(
            &mut stack,
            Some(step.id),
            if below.chars().count() > 3 * MAX_DEPTH { indent } else { below },
        );
    }
    Ok(())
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
        parts.push(term::cost(step.cost_usd));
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

fn print_verdict(run: &Run, width: usize) -> anyhow::Result<()> {
    for (label, text) in
        [("Answer", run.answer.as_deref()), ("Error", run.error_message.as_deref())]
    {
        if let Some(text) = text {
            say!("{} {}", paint(BOLD, label), line(text, width));
        }
    }
    say!("");
    for finding in run.findings.iter().filter(|finding| finding.steps.is_empty()) {
        term::print_finding(finding, "")?;
    }
    for part in run.health_parts.iter().filter(|part| part.score < 1.0) {
        say!(
            "{} {} {:.2}: {}",
            paint(DIM, "health"),
            line(&part.name, 40),
            part.score,
            line(&part.reason, 200)
        );
    }
    let waste = &run.waste;
    if waste.steps > 0 {
        say!(
            "{} {} steps, {} tokens, cost {}",
            paint(DIM, "wasted"),
            waste.steps,
            term::count(waste.tokens),
            term::cost(waste.cost_usd)
        );
    }
    for (label, names) in [
        ("files", &run.touched.files),
        ("hosts", &run.touched.hosts),
        ("tables", &run.touched.tables),
    ] {
        if !names.is_empty() {
            say!("{} {}", paint(DIM, label), line(&names.join(", "), width));
        }
    }
    for evaluation in &run.evaluations {
        let score = evaluation.score.map(|score| score.to_string());
        let said = [score, evaluation.label.clone(), evaluation.explanation.clone()]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>();
        say!(
            "{} {}: {}",
            paint(DIM, "evaluation"),
            line(&evaluation.name, 40),
            line(&said.join(", "), width)
        );
    }
    for notice in &run.notices {
        say!("{} {}", paint(YELLOW, "note"), line(&notice.message, 600));
    }
    Ok(())
}
