//! `spanwarden pause`, `resume`, `stop`, `message`, `withdraw` and `controls`.

use anyhow::Context;
use spanwarden_services::control::{
    Action, ControlList, DecisionList, ListedOrder, Order, OrderFilter, OrderRequest, RunState,
};

use super::client::Client;
use super::terminal::{self as term, line, say};

const SHORT_ID: usize = 10;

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
        let request = OrderRequest { action, run_id, agent, order_id: None, message, by };
        let order: Order = client.post("controls", &request).await?;
        if client.json {
            return term::print_json(&order);
        }
        let effect = match action {
            Action::Pause => "is paused: its calls wait at the gate",
            Action::Resume => "is resumed",
            Action::Stop => "is stopped: the gate denies its calls and tells it to end",
            Action::Message => "gets the message when it next asks the gate",
            Action::Withdraw => "no longer gets the message",
        };
        say!("The {} {effect}.", target(&order));
        if action == Action::Resume && order.run_id.is_some() {
            let of_run = OrderFilter { run_id: order.run_id, ..OrderFilter::default() };
            for ListedOrder { order, .. } in list(&client, of_run).await?.controls {
                say!("But the {} is still {}.", target(&order), line(&order.outcome(), 60));
            }
        }
        Ok(())
    }
}

fn target(order: &Order) -> String {
    line(&order.subject(), 86)
}

/// All pages as one.
async fn list(client: &Client, mut filter: OrderFilter) -> anyhow::Result<ControlList> {
    let mut list: ControlList = client.get("controls", &filter).await?;
    while let Some(cursor) = list.next_cursor.take() {
        filter.cursor = Some(cursor);
        let page: ControlList = client.get("controls", &filter).await?;
        list.controls.extend(page.controls);
        list.next_cursor = page.next_cursor;
    }
    Ok(list)
}

#[derive(clap::Args)]
pub struct Withdraw {
    /// The message's id, or enough of its start; `spanwarden controls` lists them
    id: String,
    /// Who withdraws it, for the record
    #[arg(long, value_name = "NAME", env = "USER")]
    by: Option<String>,
    #[command(flatten)]
    client: Client,
}

impl Withdraw {
    pub async fn run(self) -> anyhow::Result<()> {
        let Self { id, by, client } = self;
        let all = OrderFilter { all: Some(true), ..OrderFilter::default() };
        let ControlList { mut messages, .. } = client.get("controls", &all).await?;
        messages.retain(|it| !id.is_empty() && it.order.id.starts_with(&id));
        anyhow::ensure!(messages.len() < 2, "several messages' ids start with {id:?}");
        let missing = || {
            format!("no pending message's id starts with {id:?}; `spanwarden controls` lists them")
        };
        let order_id = Some(messages.pop().with_context(missing)?.order.id);
        let request = OrderRequest {
            action: Action::Withdraw,
            run_id: None,
            agent: None,
            order_id,
            message: None,
            by,
        };
        let order: Order = client.post("controls", &request).await?;
        if client.json {
            return term::print_json(&order);
        }
        say!("The message to the {} is withdrawn.", target(&order));
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Controls {
    /// Only the orders on this agent and its runs
    #[arg(long)]
    agent: Option<String>,
    /// List those on finished runs too
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    client: Client,
}

impl Controls {
    pub async fn run(self) -> anyhow::Result<()> {
        let filter =
            OrderFilter { agent: self.agent, all: Some(self.all), ..OrderFilter::default() };
        let list = list(&self.client, filter).await?;
        if self.client.json {
            return term::print_json(&list);
        }
        let rows: Vec<_> = list.controls.iter().chain(&list.messages).map(row).collect();
        if rows.is_empty() {
            say!("Nothing is paused or stopped, and no message is pending.");
            return Ok(());
        }
        term::print_table(&["ORDER", "WHAT", "STATE", "SINCE", "BY", "RUN", "MESSAGE"], &rows)
    }
}

fn row(ListedOrder { order, run, .. }: &ListedOrder) -> Vec<String> {
    let state = match order.action {
        Action::Stop => "stopped",
        Action::Pause => "paused",
        _ => "message pending",
    };
    let remark = match run.as_ref().map(|run| run.state) {
        Some(RunState::Silent) => ", silent",
        Some(RunState::Finished) => ", finished",
        Some(RunState::Active) | None => "",
    };
    let about = run
        .as_ref()
        .map(|run| format!("{} {}", run.agent.as_deref().unwrap_or_default(), run.title));
    vec![
        order.id.chars().take(SHORT_ID).collect(),
        target(order),
        format!("{state}{remark}"),
        term::ago(order.time),
        line(&order.by, 24),
        line(&about.unwrap_or_default(), 50),
        line(order.message.as_deref().unwrap_or_default(), 60),
    ]
}
