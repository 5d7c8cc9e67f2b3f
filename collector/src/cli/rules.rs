//! `spanwarden rules`.

use std::path::PathBuf;

use anyhow::Context;
use serde::Serialize;
use spanwarden_core::detect;
use spanwarden_core::model::{FindingKind, RiskLevel, Severity};
use spanwarden_ingest::tuning::Tuning;
use spanwarden_server::config::Config;

use super::terminal::{self as term, line, say};

/// For commands that judge by themselves, with no collector.
#[derive(clap::Args)]
pub struct Local {
    /// A config file whose rules and overrides apply too
    #[arg(long, value_name = "FILE", env = "SPANWARDEN_CONFIG")]
    config: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl Local {
    pub fn tuning(&self) -> anyhow::Result<Tuning> {
        let name = || self.config.clone().unwrap_or_default().display().to_string();
        Config::load(self.config.as_deref())?.tuning("").with_context(name)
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
        if rules.is_empty() {
            say!("No rule's id holds that.");
            return Ok(());
        }
        let row = |it: &Listed| {
            vec![
                line(it.id, 60),
                it.kind.to_string(),
                term::severity(it.severity),
                term::risk(it.risk),
                line(it.summary, 400),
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
