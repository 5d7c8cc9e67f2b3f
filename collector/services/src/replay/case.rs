//! One run of the user's agent against one recording.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;
use spanwarden_core::model::{Outcome, Run, RunSummary, Step, StepKind};
use spanwarden_ingest::listen::Listener;
use spanwarden_ingest::tuning::Tuning;
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use super::command::{self, Ended};
use super::player::{self, Divergence, Mode, Player};
use super::recording::{Recorded, Recording};
use super::telemetry::{self, Inbox};
use super::{endpoint, expect, record};

/// Linux refuses a longer variable.
const MAX_TASK_VARIABLE_BYTES: usize = 120 << 10;
const DUMMY_KEY: &str = "spanwarden-replay";

/// How to start the user's agent, and by which rules to judge it.
pub struct Agent {
    pub command: Vec<String>,
    pub folder: PathBuf,
    pub timeout: Duration,
    pub tuning: Arc<Tuning>,
}

pub struct Case {
    pub name: String,
    pub path: PathBuf,
    pub recording: Arc<Recording>,
    pub mode: Mode,
}

#[derive(Default, Serialize)]
pub struct CaseResult {
    pub name: String,
    pub file: PathBuf,
    pub passed: bool,
    /// The agent asked the replay for something, or reported a run in which its model was there.
    #[serde(skip)]
    pub reached: bool,
    /// A sentence for each reason that it did not pass.
    pub failures: Vec<String>,
    /// The first, whether or not it was allowed.
    pub divergence: Option<Divergence>,
    pub notes: Vec<String>,
    pub run: Option<RunSummary>,
    pub seconds: f64,
    /// The end of what the command printed.
    pub output: String,
}

impl CaseResult {
    /// The failures, the divergence and the notes, as text.
    pub fn explain(&self) -> String {
        let divergence = self.divergence.iter().map(|it| {
            format!("First divergence, at step {}: {}\n{}", it.step, it.message, it.diff)
        });
        let failures = self.failures.iter().filter(|it| !it.starts_with(player::DIVERGED));
        let lines = failures.cloned().chain(divergence).chain(self.notes.clone());
        lines.collect::<Vec<_>>().join("\n")
    }
}

impl Case {
    /// An error means that no replay can work, not that this one failed.
    pub async fn play(&self, agent: &Agent) -> anyhow::Result<CaseResult> {
        let started = Instant::now();
        let mut verdict = CaseResult {
            name: self.name.clone(),
            file: self.path.clone(),
            ..CaseResult::default()
        };
        if let Some(tool) = self.recording.tools().find(|tool| tool.dangerous) {
            verdict.failures.push(format!(
                "not run: a risky call of {} was recorded without an SDK around it, so a replay \
                 would really run it. Wrap the tool, then remove `dangerous: true` from the file",
                tool.name
            ));
            return Ok(verdict);
        }
        let scratch = tempfile::tempdir()?;
        let player = Arc::new(Mutex::new(Player::new(self.recording.clone(), self.mode.clone())));
        let (inbox, otlp) = Inbox::open(scratch.path(), &agent.tuning)?;
        let stop = CancellationToken::new();
        let _stop_on_return = stop.clone().drop_guard();
        let replay = serve(endpoint::router(player.clone()), &stop).await?;
        let otlp = serve(otlp, &stop).await?;

        let mut command = command::command(&agent.command)?;
        command.current_dir(&agent.folder);
        self.give_task(&mut command, scratch.path())?;
        redirect(&mut command, &replay, &otlp, self.mode.live);
        let ended = command::run(command, agent.timeout).await?;
        let reported = tokio::task::block_in_place(|| inbox.runs(&agent.tuning))?;

        let mut player = player.lock();
        self.judge(&mut verdict, &mut player, reported, &ended, agent);
        verdict.divergence = player.divergence.take().filter(|_| self.mode.drill.is_none());
        verdict.reached |= !player.transcript.is_empty();
        verdict.passed = verdict.failures.is_empty();
        verdict.output = ended.output;
        verdict.seconds = started.elapsed().as_secs_f64();
        Ok(verdict)
    }

    fn give_task(&self, command: &mut Command, scratch: &Path) -> anyhow::Result<()> {
        let (task, file) = (&self.recording.task, scratch.join("task.txt"));
        std::fs::write(&file, task)?;
        command.env("SPANWARDEN_TASK_FILE", file);
        let history = scratch.join("history.json");
        std::fs::write(&history, serde_json::to_vec(&self.recording.history)?)?;
        command.env("SPANWARDEN_HISTORY_FILE", history);
        command.env("SPANWARDEN_RECORDING", std::path::absolute(&self.path)?);
        if task.len() <= MAX_TASK_VARIABLE_BYTES && !task.contains('\0') {
            command.env("SPANWARDEN_TASK", task);
        } else {
            command.env_remove("SPANWARDEN_TASK");
        }
        Ok(())
    }

    fn judge(
        &self,
        verdict: &mut CaseResult,
        player: &mut Player,
        reported: Vec<Run>,
        ended: &Ended,
        agent: &Agent,
    ) {
        let (recording, mode) = (&*self.recording, &self.mode);
        let CaseResult { failures, notes, .. } = verdict;
        let was_refused = player.refusal.is_some();
        player.finish();
        failures.extend(player.refusal.clone());
        notes.extend(std::mem::take(&mut player.notes));
        let may_fail = recording.expect.outcome == Some(Outcome::Error) && mode.drill.is_none();
        if ended.status.is_none() || !(ended.succeeded() || may_fail || was_refused) {
            failures.push(format!("the command {}", ended.describe(agent.timeout)));
        }
        // Whatever else went wrong followed from the refusal.
        if was_refused {
            return;
        }
        if player.transcript.is_empty() && !mode.live {
            failures.push(
                "the agent asked the replay for nothing; it must take its model's address from \
                 OPENAI_BASE_URL or ANTHROPIC_BASE_URL"
                    .into(),
            );
            return;
        }
        if let Some(drill) = mode.drill.as_ref().filter(|_| !player.injected) {
            failures.push(format!(
                "no fault was injected: the agent did not call {} through an SDK",
                drill.tool
            ));
        }
        let witnessed = || {
            telemetry::witnessed(recording, &player.transcript, ended.succeeded(), &agent.tuning)
        };
        let mut expected = recording.expect.clone();
        let count = reported.len();
        let own = reported.iter().position(|run| run.summary.agent == recording.agent);
        let run = match reported.into_iter().nth(own.unwrap_or(0)).map(record::without_undone_calls)
        {
            Some(run) if mode.live || shows_enough(&run, &player.transcript) => run,
            None if mode.live => {
                failures.push(
                    "the agent sent no telemetry to OTEL_EXPORTER_OTLP_ENDPOINT, and a live run \
                     cannot be judged without it"
                        .into(),
                );
                return;
            }
            bare => {
                notes.push(
                    "No telemetry with content came, so the run is judged by what it asked of the \
                     replay."
                        .into(),
                );
                let mut run = witnessed();
                if let Some(bare) = bare {
                    run.summary.outcome = bare.summary.outcome;
                    run.error_message = bare.error_message;
                } else if !ended.succeeded() {
                    // The cause is somewhere in what it printed.
                    expected.error.take_if(|error| ended.output.contains(error.as_str()));
                    run.error_message = ended.output.lines().next_back().map(str::to_owned);
                }
                run
            }
        };
        if count > 1 {
            notes.push(format!("The agent reported {count} runs; only the longest is judged."));
        }
        notes.extend(changed_inputs(recording, &run, mode));
        let asked_for = player.transcript.iter().filter_map(|played| match played {
            Recorded::Tool(tool) => Some(tool.name.as_str()),
            Recorded::Model(_) => None,
        });
        let traced = run.steps.iter().filter(|step| step.is_tool());
        let called: BTreeSet<&str> = traced.map(|step| &*step.name).chain(asked_for).collect();
        failures.extend(expect::check(&expected, &run, &called, mode));
        verdict.reached = !lacked_its_model(recording, &run);
        verdict.run = Some(run.summary);
    }
}

/// Every model call failed, as for want of a key, and no recorded one did.
fn lacked_its_model(recording: &Recording, run: &Run) -> bool {
    let calls: Vec<&Step> = run.steps.iter().filter(|step| step.kind == StepKind::Llm).collect();
    let failed = |step: &Recorded| matches!(step, Recorded::Model(reply) if reply.error.is_some());
    !calls.is_empty() && calls.iter().all(|call| call.error) && !recording.steps.iter().any(failed)
}

fn shows_enough(run: &Run, transcript: &[Recorded]) -> bool {
    let called_a_model = transcript.iter().any(|played| matches!(played, Recorded::Model(_)));
    (run.summary.llm_calls > 0 || !called_a_model)
        && run.notices.iter().all(|notice| notice.code != "no_content")
}

/// A recorded model gives the same replies to any prompt, which the user should know.
fn changed_inputs(recording: &Recording, run: &Run, mode: &Mode) -> Vec<String> {
    let inputs = [
        ("task", &recording.task, &run.task, "; the agent should read SPANWARDEN_TASK"),
        (
            "system prompt",
            &recording.system_prompt,
            &run.system_prompt,
            if mode.live { "" } else { ", which only --live puts to the test" },
        ),
    ];
    let changed = inputs.into_iter().filter_map(|(what, recorded, now, advice)| {
        let now =
            now.as_deref().filter(|now| !recorded.is_empty() && now.trim() != recorded.trim())?;
        Some(format!("The {what} has changed{advice}.\n{}", player::diff(recorded, now)))
    });
    changed.collect()
}

/// Gives the server's URL.
async fn serve(router: axum::Router, stop: &CancellationToken) -> anyhow::Result<String> {
    let anywhere = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
    let listener = Listener::bind(anywhere, "a free port", None).await?;
    let url = format!("http://{}", listener.address()?);
    tokio::spawn(listener.serve(router, stop.clone()));
    Ok(url)
}

/// Points the agent at the replay, and away from the real collector and the real model.
fn redirect(command: &mut Command, replay: &str, otlp: &str, live: bool) {
    for signal in ["", "TRACES_", "LOGS_", "METRICS_"] {
        for setting in ["ENDPOINT", "HEADERS"] {
            command.env_remove(format!("OTEL_EXPORTER_OTLP_{signal}{setting}"));
        }
    }
    let unproxied = ["no_proxy", "NO_PROXY"].into_iter().find_map(|name| std::env::var(name).ok());
    let unproxied = match unproxied.as_deref() {
        None | Some("") => "127.0.0.1".to_owned(),
        Some("*") => "*".to_owned(),
        Some(hosts) => format!("{hosts},127.0.0.1"),
    };
    command.envs([
        ("SPANWARDEN_REPLAY", replay),
        ("SPANWARDEN_API", replay),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", otlp),
        ("OTEL_TRACES_SAMPLER", "always_on"),
        ("TRACELOOP_BASE_URL", otlp),
        ("LANGFUSE_HOST", otlp),
        ("LANGFUSE_BASE_URL", otlp),
        ("NO_PROXY", &unproxied),
        ("no_proxy", &unproxied),
    ]);
    if !live {
        let openai = format!("{replay}/v1");
        command.env_remove("ANTHROPIC_AUTH_TOKEN").envs([
            ("OPENAI_BASE_URL", &*openai),
            ("OPENAI_API_BASE", &openai),
            ("OPENAI_API_KEY", DUMMY_KEY),
            ("ANTHROPIC_BASE_URL", replay),
            ("ANTHROPIC_API_KEY", DUMMY_KEY),
        ]);
    }
}
