//! What `doctor` says of the coding agents that are connected on this machine.
//!
//! The hook notes the run that it began last. Finding that very run at the collector shows that the
//! hook arrives, and finding model calls in it shows that telemetry arrives and is joined to it.

use clap::ValueEnum;
use reqwest::StatusCode;
use serde::Serialize;
use spanwarden_core::model::{Outcome, Run, Time, TraceId};

use crate::cli::client::{Client, Refused};
use crate::cli::connect::{Destination, Setup, TRUST_IN_GEMINI};
use crate::cli::hook::{Host, latest_run};
use crate::cli::terminal::{self as term, BOLD, GREEN, YELLOW, paint, plain, say};

#[derive(Default, Serialize)]
pub struct Checkup {
    host: &'static str,
    hook_arrives: bool,
    /// Null for a host that has none beside its hook.
    telemetry_arrives: Option<bool>,
    latest_run: Option<Time>,
    advice: Vec<String>,
    /// The name on its runs, and the telemetry settings that are on.
    #[serde(skip)]
    agent: String,
    #[serde(skip)]
    settings_on: Vec<&'static str>,
}

pub async fn examine(client: &Client) -> Vec<Checkup> {
    let mut checkups = Vec::new();
    for &host in Host::value_variants() {
        let id = latest_run(host);
        let problem = match Setup::read(host) {
            Ok(setup) if setup.has_hook => match find_run(client, id).await {
                Ok(run) => {
                    checkups.push(Checkup::of(&setup, id.is_some(), run.as_ref()));
                    continue;
                }
                Err(error) => format!("Its latest run could not be looked up: {error:#}"),
            },
            Err(error) if id.is_some() => format!("Its settings are broken: {error:#}"),
            _ => continue,
        };
        checkups.push(Checkup { host: host.name(), advice: vec![problem], ..Checkup::default() });
    }
    checkups
}

async fn find_run(client: &Client, id: Option<TraceId>) -> anyhow::Result<Option<Run>> {
    let Some(id) = id else { return Ok(None) };
    let is_unknown = |refused: &Refused| refused.status == StatusCode::NOT_FOUND;
    match client.get(&format!("runs/{id}"), &()).await {
        Err(error) if error.downcast_ref().is_some_and(is_unknown) => Ok(None),
        found => found.map(Some),
    }
}

impl Checkup {
    fn of(setup: &Setup, has_run_here: bool, run: Option<&Run>) -> Self {
        let has_telemetry = !matches!(setup.host, Host::Cursor | Host::Opencode);
        let has_model_calls = run.is_some_and(|run| run.summary.llm_calls > 0);
        let mut advice = setup.obstacles();
        if advice.is_empty() && (run.is_none() || !setup.has_whole_hook()) {
            advice.push(hook_advice(setup, has_run_here));
        }
        if has_telemetry && !has_model_calls {
            advice.extend(telemetry_advice(setup, run));
        }
        advice.dedup();
        Self {
            host: setup.host.name(),
            hook_arrives: run.is_some(),
            telemetry_arrives: has_telemetry.then_some(has_model_calls),
            latest_run: run.map(|run| run.summary.start_time),
            advice,
            agent: run.map_or(setup.host.name(), |run| &run.summary.agent).to_owned(),
            settings_on: setup.switches().0,
        }
    }

    /// A notice about this agent, without the sentences that advise a setting which is on by now.
    pub fn trim(&self, agent: &str, notice: &mut String) {
        let is_needless = |sentence: &&str| {
            self.settings_on.iter().any(|name| {
                sentence.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == *name)
            })
        };
        if agent == self.agent {
            let kept: String = notice.split_inclusive(". ").filter(|it| !is_needless(it)).collect();
            kept.trim_end().clone_into(notice);
        }
    }
}

fn hook_advice(setup: &Setup, has_run_here: bool) -> String {
    let host = setup.host.name();
    if !setup.has_whole_hook() {
        format!("The hook is not told of prompts and their ends. Run `spanwarden connect {host}`.")
    } else if has_run_here {
        "The hook ran, and this collector does not have its latest run. It was away, or the hook has \
         another --api, or the agent lacks the ingest token in SPANWARDEN_TOKEN."
            .into()
    } else {
        let trust = if setup.host == Host::GeminiCli { TRUST_IN_GEMINI } else { "" };
        format!("The hook has not run yet. Start {host} anew and give it a prompt. {trust}")
            .trim_end()
            .into()
    }
}

fn telemetry_advice(setup: &Setup, run: Option<&Run>) -> Option<String> {
    let (host, off) = (setup.host.name(), setup.switches().1);
    Some(match setup.destination() {
        Destination::Other(address) => format!(
            "Its telemetry goes to {address}, so runs lack tokens and cost unless that is this \
             collector. `spanwarden connect {host} --replace-telemetry` sends it here."
        ),
        _ if !off.is_empty() => format!(
            "Runs lack tokens and cost, for want of {}. Run `spanwarden connect {host}`.",
            off.join(", ")
        ),
        _ if run?.summary.outcome == Outcome::Running => {
            "Its telemetry is set up, and the latest run has no model call yet.".into()
        }
        _ => format!(
            "Its telemetry is set up, and none came for the latest run. Start {host} anew, see that no \
             project's or managed settings say otherwise, and look under Refused."
        ),
    })
}

pub fn print(checkups: &[Checkup]) -> anyhow::Result<()> {
    if !checkups.is_empty() {
        say!("\n{}", paint(BOLD, "Coding agents on this machine"));
    }
    for it in checkups {
        let state = |what: &str, arrives: bool| match arrives {
            true => paint(GREEN, format!("{what} arrives")),
            false => paint(YELLOW, format!("{what} has not arrived")),
        };
        let mut parts = vec![state("the hook", it.hook_arrives)];
        parts.extend(it.telemetry_arrives.map(|arrives| state("telemetry", arrives)));
        parts.extend(it.latest_run.map(|time| format!("latest run {}", term::ago(time))));
        say!("{}: {}", it.host, parts.join(" · "));
        it.advice.iter().try_for_each(|advice| term::print_wrapped("  ", &plain(advice)))?;
    }
    Ok(())
}
