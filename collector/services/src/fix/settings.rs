//! The `fix` section of the config, which is also the command's flags.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use crate::replay::suite::PassRate;

#[derive(Clone, Debug, Default, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
#[command(next_help_heading = "Repository and commands (or `fix:` in the config)")]
#[group(id = "fix_settings")]
pub struct Settings {
    /// The git repository of your agent. Without one, only the brief is written
    #[arg(long, value_name = "DIR")]
    pub repo: Option<PathBuf>,
    /// Take only this agent's runs
    #[arg(long)]
    pub agent: Option<String>,
    /// Where the branch starts [default: HEAD]
    #[arg(long, value_name = "REF")]
    pub base: Option<String>,
    /// The golden suite's folder, within the repository [default: recordings]
    #[arg(long, value_name = "DIR")]
    pub suite: Option<PathBuf>,
    /// Prepares a fresh work tree, as `npm ci` does
    #[arg(long, value_name = "COMMAND")]
    pub setup: Option<String>,
    /// Your coding agent. The brief is on its input and in the file $SPANWARDEN_BRIEF
    #[arg(long, value_name = "COMMAND")]
    pub fixer: Option<String>,
    /// Runs your tests
    #[arg(long, value_name = "COMMAND")]
    pub test: Option<String>,
    /// Runs your agent on $SPANWARDEN_TASK, for the replays
    #[arg(long, value_name = "COMMAND")]
    pub replay: Option<String>,
    /// Pushes $SPANWARDEN_BRANCH and opens a pull request
    #[arg(long, value_name = "COMMAND")]
    pub pull_request: Option<String>,
    /// Replay with the real model, for a fix that lies in the prompt
    #[arg(long)]
    pub live: bool,
    /// Let the fixer change recorded tool results, for a bug inside a tool
    #[arg(long)]
    pub allow_tool_edits: bool,
    /// Of the golden suite [default: 95%]
    #[arg(long, value_name = "PERCENT")]
    pub min_pass_rate: Option<PassRate>,
    /// For each run of a command [default: 30m]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    #[serde(with = "humantime_serde")]
    pub timeout: Option<Duration>,
}

impl Settings {
    /// These, with `other` for whatever they leave out.
    pub fn or(self, other: Self) -> Self {
        Self {
            repo: self.repo.or(other.repo),
            agent: self.agent.or(other.agent),
            base: self.base.or(other.base),
            suite: self.suite.or(other.suite),
            setup: self.setup.or(other.setup),
            fixer: self.fixer.or(other.fixer),
            test: self.test.or(other.test),
            replay: self.replay.or(other.replay),
            pull_request: self.pull_request.or(other.pull_request),
            live: self.live || other.live,
            allow_tool_edits: self.allow_tool_edits || other.allow_tool_edits,
            min_pass_rate: self.min_pass_rate.or(other.min_pass_rate),
            timeout: self.timeout.or(other.timeout),
        }
    }
}
