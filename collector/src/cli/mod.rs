//! The command line. Every command but `serve` is a client of a running collector, or works on files.

mod alerts;
mod audit;
mod behaviours;
mod client;
mod connect;
mod conversation;
mod cost;
mod doctor;
mod drift;
mod erase;
mod explain;
mod export;
mod fix;
mod grafana;
mod holds;
mod hook;
mod ignores;
mod import;
mod inspect;
mod judges;
mod layout;
mod mcp;
mod normal;
mod orders;
mod patterns;
mod prompt;
mod replay;
mod review;
mod rules;
mod runs;
mod settings;
mod show;
mod sql;
mod tail;
mod terminal;
mod tokens;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use spanwarden_server::serve;
use spanwarden_services::control::Action;
use spanwarden_store::engine;

const FIRST_STEPS: &str =
    "To start: `spanwarden serve --demo`, and then `spanwarden runs --flag any`.";

/// An OpenTelemetry collector that understands AI agents.
#[derive(Parser)]
#[command(name = "spanwarden", version, after_help = FIRST_STEPS)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the collector
    Serve(serve::Flags),
    /// List runs, newest first
    Runs(runs::List),
    /// Show a run as a tree, with its findings
    Show(show::Show),
    /// Show what one model call was given, and what it replied
    Prompt(prompt::Prompt),
    /// Show a conversation, turn by turn
    Conversation(conversation::Conversation),
    /// Split a change of cost into its causes
    Cost(cost::Cost),
    /// List the questions that a model answers about runs, or try one
    Judges(judges::Judges),
    /// Follow runs and findings as they happen
    Tail(tail::Tail),
    /// List the calls that wait for a person, or show one
    Holds(holds::Holds),
    /// Let a held call run
    Approve(holds::Approve),
    /// Refuse a held call
    Deny(holds::Decide),
    /// List what the gate and operators have decided
    Decisions(holds::Decisions),
    /// Hold every call of a run or an agent
    Pause(orders::Give),
    /// Lift a pause or a stop
    Resume(orders::Give),
    /// Deny every call of a run or an agent, and tell it to end
    Stop(orders::Give),
    /// Send words to a run or an agent
    Message(orders::Message),
    /// Take back a message that is still pending
    Withdraw(orders::Withdraw),
    /// List what is paused or stopped, and pending messages
    Controls(orders::Controls),
    /// Set up a coding agent's hook and telemetry, or undo that
    Connect(connect::Connect),
    /// Put a coding agent's tool calls to the gate, and record its runs
    Hook(hook::Hook),
    /// List the causes behind recurring errors, and edit them
    Patterns(patterns::Patterns),
    /// Cluster each agent's runs by their tool calls, with advice
    Behaviours(behaviours::Behaviours),
    /// Print lines for a prompt: what worked for similar tasks, and what to avoid
    Experience(behaviours::Experience),
    /// Show what inspection by a model has spent and found, or run it now
    Inspect(inspect::Inspect),
    /// List agents whose behaviour has shifted, or compare two versions of one
    Drift(drift::Drift),
    /// Save a run as a file that can be replayed
    Record(replay::Record),
    /// Run your agent against recordings, with no real model or tool
    Replay(replay::Replay),
    /// Write a brief for a recurring failure, and have your coding agent mend it on a branch
    Fix(Box<fix::Fix>),
    /// Let a coding agent read runs, findings, patterns and drift, over MCP
    Mcp(mcp::Mcp),
    /// Run a read-only query
    Sql(sql::Sql),
    /// Say what is arriving, what was refused, and what to change
    Doctor(doctor::Doctor),
    /// Send saved traces, or the sessions of a coding agent, to the collector
    Import(import::Import),
    /// Write out what was received, as OTLP
    Export(export::Export),
    /// Delete a run, conversation, user or tenant
    Erase(erase::Erase),
    /// Judge a command, SQL statement or diff without running it
    Explain(explain::Explain),
    /// Work with the detectors' rules
    #[command(subcommand)]
    Rules(rules::Rules),
    /// Acknowledge a finding, or mark it false
    Review(review::Review),
    /// List what is ignored and what might be, add an ignore, or undo one
    Ignores(ignores::Ignores),
    /// Show an agent's usual tools, hosts, recipients and texts, or reset them
    Normal(normal::Normal),
    /// Apply today's rules and prices to stored runs
    Rescan(runs::Rescan),
    /// Install the dashboards in Grafana
    #[command(subcommand)]
    Grafana(grafana::GrafanaCommand),
    /// List, check, test and silence alerts
    Alerts(alerts::Alerts),
    /// Work with the config file
    #[command(subcommand)]
    Config(settings::ConfigCommand),
    /// Make a new operator token, which replaces the last one
    Token(settings::Token),
    /// List, make and revoke named tokens
    Tokens(tokens::Tokens),
    /// List what operators have done
    Audit(audit::Audit),
    /// Fetch the embedded ClickHouse ahead of its first use, and print its path
    FetchEngine(settings::FetchEngine),
    #[command(hide = true)]
    Engine { library: PathBuf, folder: PathBuf },
}

impl Cli {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let outcome = match self.command {
            Command::Engine { library, folder } => engine::child::run(&library, &folder),
            Command::Serve(flags) => serve::run(flags, crate::demo::start),
            command => {
                let runtime = tokio::runtime::Runtime::new()?;
                let outcome = runtime.block_on(command.run());
                runtime.shutdown_background();
                outcome
            }
        };
        match outcome {
            Err(error) if terminal::is_closed_pipe(&error) => Ok(ExitCode::SUCCESS),
            Err(error) if error.is::<terminal::Failed>() => Ok(ExitCode::FAILURE),
            other => other.map(|()| ExitCode::SUCCESS),
        }
    }
}

impl Command {
    async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Runs(command) => command.run().await,
            Self::Show(command) => command.run().await,
            Self::Prompt(command) => command.run().await,
            Self::Conversation(command) => command.run().await,
            Self::Cost(command) => command.run().await,
            Self::Judges(command) => command.run().await,
            Self::Tail(command) => command.run().await,
            Self::Holds(command) => command.run().await,
            Self::Approve(command) => command.run().await,
            Self::Deny(command) => command.deny().await,
            Self::Decisions(command) => command.run().await,
            Self::Pause(command) => command.run(Action::Pause).await,
            Self::Resume(command) => command.run(Action::Resume).await,
            Self::Stop(command) => command.run(Action::Stop).await,
            Self::Message(command) => command.run().await,
            Self::Withdraw(command) => command.run().await,
            Self::Controls(command) => command.run().await,
            Self::Connect(command) => command.run().await,
            Self::Hook(command) => command.run().await,
            Self::Patterns(command) => command.run().await,
            Self::Behaviours(command) => command.run().await,
            Self::Experience(command) => command.run().await,
            Self::Inspect(command) => command.run().await,
            Self::Drift(command) => command.run().await,
            Self::Record(command) => command.run().await,
            Self::Fix(command) => command.run().await,
            Self::Mcp(command) => command.run().await,
            Self::Replay(command) => command.run().await,
            Self::Sql(command) => command.run().await,
            Self::Doctor(command) => command.run().await,
            Self::Import(command) => command.run().await,
            Self::Export(command) => command.run().await,
            Self::Erase(command) => command.run().await,
            Self::Explain(command) => command.run(),
            Self::Rules(command) => command.run(),
            Self::Review(command) => command.run().await,
            Self::Ignores(command) => command.run().await,
            Self::Normal(command) => command.run().await,
            Self::Rescan(command) => command.run().await,
            Self::Grafana(command) => command.run().await,
            Self::Alerts(command) => command.run().await,
            Self::Config(command) => command.run(),
            Self::Token(command) => command.run(),
            Self::Tokens(command) => command.run(),
            Self::Audit(command) => command.run().await,
            Self::FetchEngine(command) => command.run(),
            Self::Serve(_) | Self::Engine { .. } => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn every_argument_has_help() {
        let (mut commands, mut bare) = (vec![super::Cli::command()], Vec::new());
        while let Some(command) = commands.pop() {
            let lacking =
                command.get_arguments().filter(|it| it.get_help().is_none() && !it.is_hide_set());
            bare.extend(lacking.map(|it| format!("{} {}", command.get_name(), it.get_id())));
            commands.extend(command.get_subcommands().filter(|it| !it.is_hide_set()).cloned());
        }
        assert!(bare.is_empty(), "{bare:?}");
    }
}
