//! `spanwarden fix`.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;
use spanwarden_core::learn::Category;
use spanwarden_core::learn::advice::AdviceLevel;
use spanwarden_server::config::Config;
use spanwarden_services::fix::Settings;
use spanwarden_services::fix::attempt::{Attempt, Ending, Workshop};
use spanwarden_services::fix::brief::Brief;
use spanwarden_services::learn::behaviours::BehaviourList;
use spanwarden_services::learn::patterns::PatternList;
use spanwarden_store::runs::RunFilter;

use super::client::Client;
use super::terminal::{self as term, DIM, Failed, GREEN, RED, YELLOW, paint, plain, say};

const MAX_CANDIDATES: usize = 20;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("what").required(true).args(["pattern", "behaviour", "next"])))]
pub struct Fix {
    /// An error pattern's id, or the start of one
    pattern: Option<String>,
    /// A behaviour's id, or the start of one
    #[arg(long, value_name = "ID")]
    behaviour: Option<String>,
    /// The largest open pattern, else critical behaviour, that has no branch; for a schedule
    #[arg(long)]
    next: bool,
    /// Take only runs since then: a time, a date, or an age [default with --next: 7d]
    #[arg(long)]
    since: Option<String>,
    /// Only write the brief and its recordings, into this folder
    #[arg(long, short, value_name = "DIR", conflicts_with = "repo")]
    output: Option<PathBuf>,
    /// A config file with a `fix:` section, detection settings and prices
    #[arg(long, value_name = "FILE", env = "SPANWARDEN_CONFIG")]
    config: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    client: Client,
}

impl Fix {
    pub async fn run(self) -> anyhow::Result<()> {
        let config = Config::load(self.config.as_deref())?;
        let settings = self.settings.clone().or(config.fix.clone());
        let filter = RunFilter {
            agent: settings.agent.clone(),
            since: self.since.clone().or_else(|| self.next.then(|| "7d".into())),
            ..RunFilter::default()
        };
        let Some(repo) = settings.repo.clone().filter(|_| self.output.is_none()) else {
            ensure!(
                self.output.is_some() || settings.fixer.is_none(),
                "name the repository with --repo, or write only the brief with --output"
            );
            return self.write_brief(&filter).await;
        };
        ensure!(
            !self.next || filter.agent.is_some(),
            "--next needs --agent: the agent whose code is in this repository"
        );
        let workshop = Workshop::open(&repo, settings, config.tuning("replay")?)?;
        let work = async {
            let mut attempts = Vec::new();
            for path in self.candidates(&filter).await? {
                let attempt = workshop.attempt(&self.brief(&path, &filter).await?).await?;
                let skipped = attempt.ending == Ending::Skipped;
                attempts.push(attempt);
                if !skipped {
                    break;
                }
            }
            Ok(attempts)
        };
        let attempts: Vec<Attempt> = until_interrupted(work).await?;
        if self.client.json {
            term::print_json(&json!({"attempts": attempts}))?;
        } else if attempts.is_empty() {
            say!("There is nothing to fix.");
        } else {
            attempts.iter().try_for_each(print_attempt)?;
        }
        let failed = attempts.iter().any(|attempt| attempt.ending == Ending::Failed);
        if failed { Err(Failed.into()) } else { Ok(()) }
    }

    /// Paths of the API, the most pressing first.
    async fn candidates(&self, filter: &RunFilter) -> anyhow::Result<Vec<String>> {
        let path = |kind, id: &str| format!("{kind}/{}", utf8_percent_encode(id, NON_ALPHANUMERIC));
        if let Some(id) = &self.pattern {
            return Ok(vec![path("patterns", id)]);
        }
        if let Some(id) = &self.behaviour {
            return Ok(vec![path("behaviours", id)]);
        }
        let open: PatternList = self.client.get("patterns?state=open", filter).await?;
        let ours = open.patterns.iter().filter(|pattern| {
            pattern.counts.errors > 0 && pattern.definition.category != Category::User
        });
        let all: BehaviourList = self.client.get("behaviours", filter).await?;
        // Advice that names a pattern is that pattern's to mend, or to ignore.
        let critical = all.behaviours.iter().filter(|behaviour| {
            let mut advice = behaviour.advice.iter();
            advice.clone().all(|it| it.pattern_id.is_none())
                && advice.any(|it| it.level == AdviceLevel::Critical)
        });
        let patterns = ours.take(MAX_CANDIDATES).map(|it| path("patterns", &it.definition.id));
        Ok(patterns.chain(critical.map(|it| path("behaviours", &it.id))).collect())
    }

    async fn brief(&self, path: &str, filter: &RunFilter) -> anyhow::Result<Brief> {
        let brief: Brief = self.client.get(&format!("{path}/brief"), filter).await?;
        brief.check().map(|()| brief)
    }

    async fn write_brief(&self, filter: &RunFilter) -> anyhow::Result<()> {
        let candidates = self.candidates(filter).await?;
        let path = candidates.first().context("there is nothing to fix")?;
        let brief = self.brief(path, filter).await?;
        let folder = self.output.clone().unwrap_or_else(|| brief.id.clone().into());
        let file = folder.join("brief.md");
        let mut targets = brief.recordings.iter().map(|it| folder.join(&it.file));
        if let Some(taken) = targets.find(|path| path.exists()) {
            anyhow::bail!(
                "{} exists, and may hold edits; choose another --output",
                taken.display()
            );
        }
        let recordings = brief.save_recordings(&folder)?;
        std::fs::write(&file, &brief.text)?;
        if self.client.json {
            return term::print_json(&json!({"brief": file, "recordings": recordings}));
        }
        say!("Wrote {} and {} recordings beside it.", file.display(), recordings.len());
        for why in &brief.left_out {
            say!("  Left out: {}", plain(why));
        }
        Ok(())
    }
}

/// Dropping the work ends its commands and removes its work tree.
async fn until_interrupted<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminated = signal(SignalKind::terminate())?;
    tokio::select! {
        done = work => return done,
        _ = tokio::signal::ctrl_c() => {}
        _ = terminated.recv() => {}
    }
    anyhow::bail!("interrupted")
}

fn print_attempt(attempt: &Attempt) -> anyhow::Result<()> {
    let word = match attempt.ending {
        Ending::Proposed => paint(GREEN, "proposed"),
        Ending::Ready => paint(GREEN, "ready"),
        Ending::Skipped => paint(YELLOW, "skipped"),
        Ending::Failed => paint(RED.bold(), "failed"),
    };
    say!("{} {word}: {}", attempt.id, plain(&attempt.message));
    for text in plain(&attempt.output).lines() {
        say!("  {}", paint(DIM, format!("| {text}")));
    }
    if let Some(branch) = attempt.branch.as_ref().filter(|_| attempt.ending != Ending::Skipped) {
        say!("The work is on the branch {branch}.");
    }
    Ok(())
}
