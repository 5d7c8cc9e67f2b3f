//! `spanwarden hook`: puts a coding agent's tool calls to the gate, and records its runs.
//!
//! Every host runs the tool when its hook fails. So whatever goes wrong here ends in a reply that
//! the host understands, and never in an error.

mod event;
mod handle;
mod host;
pub(super) mod install;
mod link;
mod session;
mod spans;

use std::io::IsTerminal;

use anstream::eprintln;
use serde_json::Value;

use super::client::Client;
use super::terminal::{self as term, say};
use event::Event;
use handle::Handler;
pub(super) use host::Host;
use host::Outcome;
pub(super) use session::latest_run;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Fail {
    /// Calls run unchecked
    Open,
    /// Calls are denied
    Closed,
}

#[derive(clap::Args)]
pub struct Options {
    /// The agent's name in settings and lists [default: the host's]
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// The developer's name on runs [default: the login name]
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// What happens while the collector is away
    #[arg(long, value_enum, env = "SPANWARDEN_FAIL", default_value = "open", ignore_case = true)]
    fail: Fail,
    /// How long to wait on a hold before the call is denied
    #[arg(long, value_name = "TIME", default_value = "15m")]
    max_wait: humantime::Duration,
    #[command(flatten)]
    pub client: Client,
}

impl Options {
    pub fn agent(&self, host: Host) -> &str {
        self.agent.as_deref().unwrap_or(host.name())
    }
}

#[derive(clap::Args)]
pub struct Hook {
    /// The coding agent that runs the hook
    #[arg(value_enum, default_value = "claude-code")]
    host: Host,
    /// Print the settings that install the hook with these options
    #[arg(long)]
    snippet: bool,
    #[command(flatten)]
    options: Options,
}

impl Hook {
    pub async fn run(self) -> anyhow::Result<()> {
        if self.snippet || std::io::stdin().is_terminal() {
            return self.print_snippet();
        }
        let reply = match Event::read(std::io::stdin()) {
            Ok(event) => Handler::new(self.host, &self.options, &event).handle().await,
            // It may be a call, and whoever steers the model chooses much of it.
            Err(error) => {
                let why = format!("the hook cannot read its input: {error:#}");
                self.host.reply(Outcome::unjudged(&why), &Value::Null).json
            }
        };
        if let Some(reply) = reply {
            say!("{reply}");
        }
        Ok(())
    }

    fn print_snippet(&self) -> anyhow::Result<()> {
        let (host, file) = (self.host.name(), install::hooks_file(self.host)?);
        eprintln!("`spanwarden connect {host}` adds this to {}:", file.display());
        match install::snippet(self.host, &self.options)? {
            install::Snippet::Hooks(hooks) => term::print_json(&hooks)?,
            install::Snippet::Plugin(source) => say!("{}", source.trim_end()),
        }
        Ok(())
    }
}
