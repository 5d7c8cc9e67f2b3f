//! `spanwarden pause`, `resume`, `stop`, `message` and `controls`.

use anyhow::Context;
use spanwarden_services::control::{Action, Order, OrderRequest};

use super::client::Client;
use super::terminal::{self as term, line, say};
use crate::api::{ControlList, DecisionList};

#[derive(clap::Args)]
pub struct Target {
    /// The run's id, or enough of its start
    #[arg(required_unless_present = "agent", conflicts_with = "agent")]
    run: Option<String>,
    /// Every run of this agent, now and later
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Take the id as it stands, for a run that has not been heard from
    #[arg(long, conflicts_with = "agent")]
    exact: bool,
    /// Who orders it, for the record
    #[arg(long, value_name = "NAME", env = "USER")]
    by: Option<String>,
}

#[derive(clap::Args)]
pub struct Give {
    #[command(flatten)]
    target: Target,
    /// Words for the agent
    #[arg(long, short = 'm')]
    message: Option<String>,
    #[command(flatten)]
    client: Client,
}

#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
pub struct Message {
    #[command(flatten)]
    target: Target,
    /// Words for the agent, which gets them with its next answer from the gate
    text: String,
    #[command(flatten)]
    client: Client,
}

/// A name that the gate knows a run by, else the start of a trace id.
pub async fn find_run(client: &Client, given: &str) -> anyhow::Result<String> {
    anyhow::ensure!(!given.is_empty(), "the run's id is empty");
    let known: DecisionList = client.get("decisions", &[("run_id", given), ("limit", "1")]).await?;
    if known.decisions.iter().any(|entry| entry.run_id == given) {
        return Ok(given.to_owned());
    }
    Ok(client.resolve(given).await?.to_string())
}

impl Message {
    pub async fn run(self) -> anyhow::Result<()> {
        let Self { target, text, client } = self;
        Give { target, message: Some(text), client }.run(Action::Message).await
    }
}

impl Give {
    pub async fn run(self, action: Action) -> anyhow::Result<()> {
        let Self { target: Target { run, agent, exact, by }, message, client } = self;
        let run_id = match run {
            Some(run) if !exact => Some(
                (find_run(&client, &run).await)
                    .context("cannot tell which run is meant (--exact takes an id as it stands)")?,
            ),
            run => run,
        };
        let request = OrderRequest { action, run_id, agent, message, by };
        let order: Order = client.post("controls", &request).await?;
        if client.json {
            return term::print_json(&order);
        }
        let effect = match action {
            Action::Pause => "is paused: its calls wait at the gate",
            Action::Resume => "is resumed",
            Action::Stop => "is stopped: the gate denies its calls and tells it to end",
            Action::Message => "gets the message when it next asks the gate",
        };
        say!("The {} {effect}.", target(&order));
        Ok(())
    }
}

fn target(order: &Order) -> String {
    match &order.run_id {
        Some(run_id) => format!("run {}", line(run_id, 80)),
        None => format!("agent {}", line(order.agent.as_deref().unwrap_or_default(), 80)),
    }
}

#[derive(clap::Args)]
pub struct Controls {
    #[command(flatten)]
    client: Client,
}

impl Controls {
    pub async fn run(self) -> anyhow::Result<()> {
        let list: ControlList = self.client.get("controls", &()).await?;
        if self.client.json {
            return term::print_json(&list);
        }
        if list.controls.is_empty() {
            say!("Nothing is paused or stopped.");
            return Ok(());
        }
        let row = |order: &Order| {
            let state = if order.action == Action::Stop { "stopped" } else { "paused" };
            let message = line(order.message.as_deref().unwrap_or_default(), 60);
            vec![target(order), state.into(), term::ago(order.time), line(&order.by, 24), message]
        };
        let header = ["WHAT", "STATE", "SINCE", "BY", "MESSAGE"];
        term::print_table(&header, &list.controls.iter().map(row).collect::<Vec<_>>())
    }
}
