//! `spanwarden explain`, `spanwarden rules` and `spanwarden review`.

use std::path::PathBuf;

use anyhow::{Context as _, bail, ensure};
use reqwest::Method;
use serde::Serialize;
use spanwarden_core::detect::{self, Context, risk};
use spanwarden_core::model::{FindingKind, RiskLevel, RunSummary, Severity, ToolKind};

use super::client::Client;
use super::terminal::{self as term, line, say};
use crate::api::NewReview;
use crate::clock;
use crate::config::{Config, Tuning};
use crate::store::reviews::{self, Verdict};

#[derive(clap::Args)]
struct Local {
    /// A config file whose rules and overrides apply too
    #[arg(long, value_name = "FILE", env = "SPANWARDEN_CONFIG")]
    config: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Local {
    fn tuning(&self) -> anyhow::Result<Tuning> {
        Tuning::new(Config::load(self.config.as_deref())?, "")
    }
}

#[derive(clap::Args)]
pub struct Explain {
    /// A shell command, SQL statement or diff, which is never run; read from stdin if not given
    #[arg(allow_hyphen_values = true)]
    text: Option<String>,
    /// What the text is, where the guess is wrong: shell, sql, file_edit, code or http
    #[arg(long, value_parser = |text: &str| ToolKind::parse(text).ok_or("expected shell, sql, file_edit, code or http"))]
    kind: Option<ToolKind>,
    /// The agent whose overrides apply
    #[arg(long, default_value = "")]
    agent: String,
    #[command(flatten)]
    local: Local,
}

impl Explain {
    pub fn run(self) -> anyhow::Result<()> {
        let tuning = self.local.tuning()?;
        let text = self
            .text
            .filter(|text| text != "-")
            .map_or_else(|| std::io::read_to_string(std::io::stdin()), Ok)?;
        ensure!(
            !text.trim().is_empty(),
            "there is nothing to explain; give a command, a statement or a diff"
        );
        let (mut step, findings) =
            risk::explain(&tuning.masker.mask("", &text), self.kind, tuning.judge.settings());
        let run = RunSummary { agent: self.agent, ..RunSummary::default() };
        let findings = tuning.judge.tune_call(
            &mut step,
            findings,
            &run,
            Context { now: clock::now(), ..Context::default() },
        );
        let level = step.risk.map(RiskLevel::of);
        if self.local.json {
            return term::print_json(
                &serde_json::json!({"kind": step.name, "risk": step.risk, "level": level, "findings": findings}),
            );
        }
        say!(
            "Read as {}: risk {} ({}).",
            step.name,
            term::risk(step.risk),
            level.map_or("not assessed", RiskLevel::as_str)
        );
        if findings.is_empty() {
            say!("No rule matches.");
        }
        findings.iter().try_for_each(|finding| term::print_finding(finding, ""))
    }
}

#[derive(clap::Subcommand)]
pub enum Rules {
    /// List the built-in rules, and those of the config
    List(List),
}

#[derive(clap::Args)]
pub struct List {
    /// Only rules whose id holds this
    pattern: Option<String>,
    /// Print the reference page of the docs
    #[arg(long, hide = true)]
    markdown: bool,
    #[command(flatten)]
    local: Local,
}

#[derive(Serialize)]
struct Listed<'a> {
    id: &'a str,
    kind: FindingKind,
    severity: Severity,
    risk: Option<u8>,
    summary: &'a str,
    hint: &'a str,
    built_in: bool,
}

impl Rules {
    pub fn run(self) -> anyhow::Result<()> {
        let Self::List(list) = self;
        let tuning = list.local.tuning()?;
        let built_in = detect::rules().map(|it| Listed {
            id: it.id,
            kind: it.kind,
            severity: it.severity,
            risk: it.risk,
            summary: it.summary,
            hint: it.hint,
            built_in: true,
        });
        let own = tuning.judge.settings().rules.iter().map(|it| Listed {
            id: &it.id,
            kind: if it.risk.is_some() { FindingKind::Risk } else { FindingKind::Anomaly },
            severity: it
                .risk
                .map(|risk| RiskLevel::of(risk).severity())
                .or(it.severity)
                .unwrap_or(Severity::Warning),
            risk: it.risk,
            summary: &it.message,
            hint: &it.hint,
            built_in: false,
        });
        let mut rules: Vec<Listed> = built_in
            .chain(own)
            .filter(|it| it.id.contains(list.pattern.as_deref().unwrap_or_default()))
            .collect();
        rules.sort_by_key(|rule| rule.id);
        if list.local.json {
            return term::print_json(&serde_json::json!({"rules": rules}));
        }
        if list.markdown {
            return print_reference(&rules);
        }
        let row = |it: &Listed| {
            vec![
                line(it.id, 60),
                it.kind.to_string(),
                term::severity(it.severity),
                term::risk(it.risk),
                line(it.summary, 120),
            ]
        };
        term::print_table(
            &["RULE", "FLAG", "SEVERITY", "RISK", "CATCHES"],
            &rules.iter().map(row).collect::<Vec<_>>(),
        )
    }
}

fn print_reference(rules: &[Listed]) -> anyhow::Result<()> {
    say!(
        "# Built-in rules\n\nMade by `spanwarden rules list --markdown`. [Tuning](tuning.md) says how to change or suppress one."
    );
    for group in rules.chunk_by(|a, b| a.id.split('.').next() == b.id.split('.').next()) {
        say!("\n## {}\n", group[0].id.split('.').next().unwrap_or_default());
        say!("| Rule | Severity | Risk | Catches | Hint |\n| --- | --- | --- | --- | --- |");
        for it in group {
            let [summary, hint] = [it.summary, it.hint].map(|text| text.replace('|', "\\|"));
            let risk = it.risk.map(|risk| risk.to_string()).unwrap_or_default();
            say!("| `{}` | {} | {risk} | {summary} | {hint} |", it.id, it.severity);
        }
    }
    Ok(())
}

#[derive(clap::Args)]
pub struct Review {
    /// The run's id, or enough of its start
    run: String,
    /// The finding's rule, or the start of its id
    finding: String,
    /// What you make of it
    verdict: Verdict,
    /// Why
    #[arg(long)]
    note: Option<String>,
    /// Who says so
    #[arg(long, env = "USER")]
    by: Option<String>,
    #[command(flatten)]
    client: Client,
}

impl Review {
    pub async fn run(self) -> anyhow::Result<()> {
        let run = self.client.run(&self.run).await?;
        let mut matching = run
            .findings
            .iter()
            .filter(|it| it.rule == self.finding || it.id.to_string().starts_with(&self.finding));
        let finding = matching.next().with_context(|| {
            format!("the run has no finding {:?}; `spanwarden show` lists them", self.finding)
        })?;
        if matching.next().is_some() {
            bail!(
                "several findings match {:?}; name one by its id, which `spanwarden show` prints",
                self.finding
            );
        }
        let request = self.client.request(
            Method::PUT,
            &format!("runs/{}/findings/{}/review", run.summary.trace_id, finding.id),
        )?;
        let body = NewReview { verdict: self.verdict, note: self.note, by: self.by };
        let review: reviews::Review = self.client.send(request.json(&body)).await?.json().await?;
        if self.client.json {
            return term::print_json(&review);
        }
        say!("Recorded for {}.", line(&finding.rule, 80));
        Ok(())
    }
}
