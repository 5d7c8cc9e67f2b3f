//! `spanwarden explain`.

use std::sync::Arc;

use anyhow::Context as _;
use serde_json::{Map, Value, json};
use spanwarden_core::detect::settings::Settings;
use spanwarden_core::detect::{Context, risk};
use spanwarden_core::model::{Finding, RiskLevel, RunSummary, Step, ToolKind};
use spanwarden_runtime::clock;
use spanwarden_store::runs::one_of;

use super::rules::Local;
use super::terminal::{self as term, say};

#[derive(clap::Args)]
pub struct Explain {
    /// A shell command, SQL statement or diff, which is never run; read from stdin if not given
    #[arg(allow_hyphen_values = true)]
    text: Option<String>,
    /// What the text is, where the guess is wrong: shell, sql, file_edit, code or http
    #[arg(long, value_parser = parse_kind)]
    kind: Option<ToolKind>,
    /// Judge a call of this tool; the text is then its arguments, as JSON
    #[arg(long, value_name = "NAME", conflicts_with = "kind")]
    tool: Option<String>,
    /// The agent, for rules and overrides that name one
    #[arg(long)]
    agent: Option<String>,
    /// The environment, likewise
    #[arg(long)]
    environment: Option<String>,
    #[command(flatten)]
    local: Local,
}

fn parse_kind(text: &str) -> Result<ToolKind, String> {
    use ToolKind::{Code, FileEdit, Http, Shell, Sql};
    let name = one_of(text, &[Shell, Sql, FileEdit, Code, Http])?;
    ToolKind::parse(&name).ok_or(name)
}

impl Explain {
    pub fn run(self) -> anyhow::Result<()> {
        let tuning = self.local.tuning()?;
        let text = term::argument_or_stdin(self.text, "a command, a statement or a diff")?;
        let (text, settings) = (tuning.masker.mask("", &text), tuning.judge.settings());
        let (mut step, built_in) = match self.tool {
            Some(tool) => assess_call(tool, &text, settings)?,
            None => risk::explain(&text, self.kind, settings),
        };
        let run = RunSummary {
            agent: self.agent.unwrap_or_default(),
            environment: self.environment.unwrap_or_default(),
            ..RunSummary::default()
        };
        let context = Context { now: clock::now(), ..Context::default() };
        let findings = tuning.judge.tune_call(&mut step, built_in.clone(), &run, context, |_| true);
        let mut suppressed: Vec<&str> = built_in.iter().map(|it| &*it.rule).collect();
        suppressed.retain(|rule| findings.iter().all(|it| it.rule != *rule));

        let kind = step.tool_kind.unwrap_or(ToolKind::Unknown);
        let level = step.risk.map(RiskLevel::of);
        if self.local.json {
            return term::print_json(&json!({
                "kind": kind, "risk": step.risk, "level": level, "findings": findings, "suppressed": suppressed,
            }));
        }
        let level = level.map_or("not assessed", RiskLevel::as_str);
        say!("Read as {kind}: risk {} ({level}).", term::risk(step.risk));
        findings.iter().try_for_each(|finding| term::print_finding(finding, ""))?;
        if !suppressed.is_empty() {
            say!("Suppressed by an override: {}.", suppressed.join(", "));
        } else if findings.is_empty() {
            say!("No rule matches.");
        }
        Ok(())
    }
}

fn assess_call(
    name: String,
    arguments: &str,
    settings: &Settings,
) -> anyhow::Result<(Step, Vec<Finding>)> {
    let arguments: Map<String, Value> = serde_json::from_str(arguments)
        .context(r#"with --tool, give the arguments as JSON, such as '{"amount": 900}'"#)?;
    let mut step = Step { name, arguments: Some(Arc::new(arguments.into())), ..Step::default() };
    let findings = risk::History::default().assess(&mut step, settings);
    Ok((step, findings))
}
