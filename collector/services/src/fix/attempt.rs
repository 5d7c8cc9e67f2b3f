//! One try at a fix: reproduce, mend, test, replay, and only then ask for a review.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{bail, ensure};
use serde::Serialize;
use spanwarden_ingest::tuning::Tuning;

use super::Settings;
use super::brief::Brief;
use super::repository::{GIT_LOCATION, History, Repository, Worktree};
use crate::replay::suite::{self, Plan, Report};
use crate::replay::{Agent, Recording, command};

const DEFAULT_TIMEOUT: Duration = Duration::from_mins(30);
const FIXER: &str = "the fixer";

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The pull-request command ran.
    Proposed,
    /// Everything passed, and there is no pull-request command.
    Ready,
    Skipped,
    Failed,
}

#[derive(Serialize)]
pub struct Attempt {
    pub id: String,
    pub ending: Ending,
    pub message: String,
    pub branch: Option<String>,
    /// What the failing step, or the pull-request command, printed.
    pub output: String,
}

/// Settings that are known to be complete, and the repository that they name.
pub struct Workshop {
    settings: Settings,
    repository: Repository,
    suite: String,
    tuning: Arc<Tuning>,
}

/// What the stages of one attempt share.
struct Job<'a> {
    workshop: &'a Workshop,
    brief: &'a Brief,
    tree: Worktree<'a>,
    branch: &'a str,
    /// Holds the brief and the description, outside the work tree.
    scratch: &'a Path,
    /// The folder of this brief's recordings, within the repository.
    folder: String,
}

/// A stage that did not pass, which is no fault of ours.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Rejected {
    message: String,
    output: String,
}

impl Workshop {
    pub fn open(repo: &Path, settings: Settings, tuning: Tuning) -> anyhow::Result<Self> {
        let needed =
            [("fixer", &settings.fixer), ("test", &settings.test), ("replay", &settings.replay)];
        let missing =
            needed.iter().filter(|(_, it)| it.as_deref().is_none_or(|it| it.trim().is_empty()));
        let missing: Vec<String> = missing.map(|(name, _)| format!("--{name}")).collect();
        ensure!(
            missing.is_empty(),
            "give {}, as flags or under `fix:` in the config",
            missing.join(", ")
        );
        let suite = settings.suite.as_deref().unwrap_or(Path::new("recordings"));
        let suite: PathBuf = suite.components().filter(|it| *it != Component::CurDir).collect();
        let inside = suite.components().all(|part| matches!(part, Component::Normal(_)));
        let Some(suite) = suite.to_str().filter(|name| inside && !name.is_empty()) else {
            bail!("the suite must be a folder within the repository, such as tests/recordings");
        };
        let repository = Repository::open(repo, settings.base.as_deref().unwrap_or("HEAD"))?;
        Ok(Self { suite: suite.to_owned(), settings, repository, tuning: Arc::new(tuning) })
    }

    pub async fn attempt(&self, brief: &Brief) -> anyhow::Result<Attempt> {
        let id = brief.id.clone();
        let ended =
            |ending, message, branch, output| Attempt { id, ending, message, branch, output };
        let folder = format!("{}/{}", self.suite, brief.id);
        let branch = match self.repository.history(&brief.id, &folder)? {
            History::Clear(free) => free,
            History::Open(branch) => {
                let message = format!("the branch {branch} is open; delete it to try again");
                return Ok(ended(Ending::Skipped, message, Some(branch), String::new()));
            }
        };
        if brief.recordings.is_empty() {
            let message = "none of its runs can be recorded, so no fix could be checked".into();
            return Ok(ended(Ending::Skipped, message, None, brief.left_out.join("\n")));
        }
        let scratch = tempfile::tempdir()?;
        let tree = self.repository.worktree(scratch.path().join(&brief.id))?;
        let job =
            Job { workshop: self, brief, tree, branch: &branch, scratch: scratch.path(), folder };
        let outcome = job.run().await;
        let made = job.tree.git(&["show-ref", "--verify", &format!("refs/heads/{branch}")]).is_ok();
        let branch = made.then(|| branch.clone());
        match outcome {
            Ok((ending, message, output)) => Ok(ended(ending, message, branch, output)),
            Err(error) => {
                let Rejected { message, output } = error.downcast()?;
                Ok(ended(Ending::Failed, message, branch, output))
            }
        }
    }
}

fn failures(report: &Report) -> String {
    let failed = report.cases.iter().filter(|case| !case.passed);
    let explained = failed.take(5).map(|case| format!("{}\n{}\n", case.name, case.explain()));
    explained.collect()
}

fn reject(message: impl Into<String>, output: String) -> anyhow::Error {
    Rejected { message: message.into(), output }.into()
}

impl Job<'_> {
    async fn run(&self) -> anyhow::Result<(Ending, String, String)> {
        let Self { workshop: Workshop { settings, suite, .. }, brief, tree, .. } = self;
        let fixed_before = tree.folder.join(&self.folder).exists();
        let own = self.add_recordings()?;
        self.command("the setup command", &settings.setup).await?;
        let before = self.reproduce(&own).await?;
        let reproduced = before.total - before.passed;
        if fixed_before && reproduced == 0 {
            let message = "a fix is merged, and the latest failures do not recur with it";
            return Ok((Ending::Skipped, message.into(), String::new()));
        }

        let recorded = tree.commit(&format!("Add recordings of {}", brief.id))?;
        // This fails if another attempt has come this far meanwhile.
        tree.git(&["switch", "--quiet", "--create", self.branch])?;
        self.mend(&recorded, &own).await?;
        let after = self.check(&own).await?;

        let edited = !tree.git(&["diff", "--name-only", &recorded, "--", suite])?.is_empty();
        let mut proof = match reproduced {
            0 => "The recordings passed before the change too, so they do not prove it.".to_owned(),
            _ => format!("{reproduced} of {} recordings failed before the change.", before.total),
        };
        if edited {
            proof += " The coding agent changed recorded tool results; review them.";
        }
        let replays = if settings.live { "Replays with the real model" } else { "Replays" };
        let checks = format!("{proof} The tests pass. {replays}: {}", after.summary());
        let description = format!(
            "Made by a coding agent from the brief below.\n\n{checks}\n\n---\n\n{}",
            brief.text
        );
        std::fs::write(self.scratch.join("description.md"), description)?;
        let output = self.command("the pull-request command", &settings.pull_request).await?;
        let ending = if settings.pull_request.is_some() { Ending::Proposed } else { Ending::Ready };
        Ok((ending, checks, output))
    }

    /// Stages the brief's recordings, and gives their paths.
    fn add_recordings(&self) -> anyhow::Result<BTreeSet<PathBuf>> {
        let own = self.brief.save_recordings(&self.tree.folder.join(&self.folder))?;
        // Their recorded model would repeat its mistake in every later replay of the suite.
        for path in own.iter().filter(|_| self.workshop.settings.live) {
            let recording = Recording { live_only: true, ..Recording::load(path)? };
            std::fs::write(path, recording.to_text()?)?;
        }
        self.tree.git(&["add", "--force", "--", &self.folder])?;
        Ok(own.into_iter().collect())
    }

    /// Replays the recordings on the code as it is.
    async fn reproduce(&self, own: &BTreeSet<PathBuf>) -> anyhow::Result<Report> {
        let report = self.replay(own).await?;
        if report.cases.iter().any(|case| case.passed || case.reached) {
            return Ok(report);
        }
        let printed = report.cases.first().map(|case| &*case.output).unwrap_or_default();
        let what = if self.workshop.settings.live { "its model" } else { "the replay" };
        let message =
            format!("the replay command does not reach {what}; check it and the setup command");
        Err(reject(message, failures(&report) + printed))
    }

    /// Runs the tests and the whole suite on the fixer's commit.
    async fn check(&self, own: &BTreeSet<PathBuf>) -> anyhow::Result<Report> {
        let Self { workshop: Workshop { settings, suite, .. }, tree, .. } = self;
        let mended = tree.git(&["rev-parse", "HEAD"])?;
        self.command("the tests", &settings.test).await?;
        let report = self.replay(&suite::find(&[tree.folder.join(suite)])?).await?;
        if report.cases.iter().any(|case| !case.passed && own.contains(&case.file)) {
            return Err(reject("the failure's own recordings still fail", failures(&report)));
        }
        if !report.ok {
            let message = format!("the golden suite falls short: {}", report.summary());
            return Err(reject(message, failures(&report)));
        }
        let changed = tree.git(&["diff", "--name-only", &mended])?;
        if !changed.is_empty() {
            let message = "the checks changed tracked files, so they did not test the commit";
            return Err(reject(message, changed));
        }
        Ok(report)
    }

    /// Runs the fixer and commits its work, less its changes to the suite.
    async fn mend(&self, recorded: &str, own: &BTreeSet<PathBuf>) -> anyhow::Result<()> {
        let Self { workshop: Workshop { settings, suite, .. }, brief, tree, .. } = self;
        let rules = if settings.allow_tool_edits {
            "If the bug is inside a tool, which a replay never runs, put what the mended tool \
             returns in place of its recorded error. Change nothing else in them."
        } else {
            "Changes to them are discarded."
        };
        let how = match settings.live {
            true => " They will be replayed with `--live`, so a change of the prompt counts.",
            false => "",
        };
        let text = format!(
            "{}\nThe recordings are in `{}`.{how} {rules} Stay on this branch, and do not push.\n",
            brief.text, self.folder
        );
        std::fs::write(self.scratch.join("brief.md"), text)?;
        let printed = self.command(FIXER, &settings.fixer).await?;
        if tree.git(&["branch", "--show-current"])? != self.branch {
            return Err(reject("the fixer left the branch", printed));
        }
        let editable = own.iter().filter(|_| settings.allow_tool_edits);
        let edits: Vec<_> = editable.map(|path| (path, Recording::load(path))).collect();
        tree.git(&["add", "--all"])?;
        tree.git(&["restore", "--source", recorded, "--staged", "--worktree", "--", suite])?;
        tree.git(&["clean", "--force", "-dxq", "--", suite])?;
        if tree.git(&["diff", "--cached", "--name-only", recorded])?.is_empty() {
            return Err(reject("the fixer changed nothing outside the golden suite", printed));
        }
        for (path, edited) in edits {
            let edited = edited.map_err(|error| reject(format!("{error:#}"), String::new()))?;
            let mut recording = Recording::load(path)?;
            if recording.take_tool_results(&edited) {
                std::fs::write(path, recording.to_text()?)?;
                tree.git(&["add", "--force", "--", &self.folder])?;
            }
        }
        tree.commit(&self.title()).map(drop)
    }

    fn title(&self) -> String {
        format!("Fix {}", self.brief.id.replacen('-', " ", 1))
    }

    fn timeout(&self) -> Duration {
        self.workshop.settings.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    /// Runs one of the user's commands, if it is given, and returns what it printed.
    async fn command(&self, what: &str, line: &Option<String>) -> anyhow::Result<String> {
        let Some(line) = line else { return Ok(String::new()) };
        tracing::info!("{}: running {what}", self.brief.id);
        let brief = self.scratch.join("brief.md");
        let mut command = command::command(&command::shell(line))?;
        for name in GIT_LOCATION {
            command.env_remove(name);
        }
        if what == FIXER {
            command.stdin(std::fs::File::open(&brief)?);
        }
        command
            .current_dir(&self.tree.folder)
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("SPANWARDEN_BRIEF", brief)
            .env("SPANWARDEN_BRANCH", self.branch)
            .env("SPANWARDEN_RECORDINGS", &self.folder)
            .env("SPANWARDEN_TITLE", self.title())
            .env("SPANWARDEN_DESCRIPTION", self.scratch.join("description.md"));
        let ended = command::run(command, self.timeout()).await?;
        if ended.succeeded() {
            return Ok(ended.output);
        }
        Err(reject(format!("{what} {}", ended.describe(self.timeout())), ended.output))
    }

    async fn replay(&self, files: &BTreeSet<PathBuf>) -> anyhow::Result<Report> {
        let Workshop { settings, tuning, .. } = self.workshop;
        tracing::info!("{}: replaying {} recordings", self.brief.id, files.len());
        let agent = Agent {
            command: command::shell(settings.replay.as_deref().unwrap_or_default()),
            folder: self.tree.folder.clone(),
            timeout: self.timeout(),
            tuning: tuning.clone(),
        };
        let plan = Plan::plain(settings.live, settings.min_pass_rate.unwrap_or_default());
        plan.run(files, &agent, |_| Ok(())).await
    }
}
