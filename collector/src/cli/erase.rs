//! `spanwarden erase`.

use anyhow::Context;
use spanwarden_server::api::{EraseRequest, Erased};
use spanwarden_services::control::DecisionList;
use spanwarden_store::erase::Subject;

use super::client::Client;
use super::terminal::{self as term, say};

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Whose {
    /// A run's id, enough of its start, or the name that the gate was given for it
    #[arg(long)]
    run: Option<String>,
    /// A conversation or session id
    #[arg(long)]
    conversation: Option<String>,
    /// A user id
    #[arg(long)]
    user: Option<String>,
    /// A tenant id
    #[arg(long)]
    tenant: Option<String>,
}

#[derive(clap::Args)]
pub struct Erase {
    #[command(flatten)]
    whose: Whose,
    /// Count what would go, and erase nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    client: Client,
}

impl Erase {
    pub async fn run(self) -> anyhow::Result<()> {
        let Whose { run, conversation, user, tenant } = self.whose;
        let subject = match run {
            Some(given) => Some(Subject::Run(run_id(&self.client, given).await?)),
            None => conversation
                .map(Subject::Conversation)
                .or(user.map(Subject::User))
                .or(tenant.map(Subject::Tenant)),
        };
        let request = EraseRequest {
            subject: subject.context("say whose data to erase")?,
            dry_run: self.dry_run,
        };
        let erased: Erased = self.client.post("erase", &request).await?;
        if self.client.json {
            return term::print_json(&erased);
        }
        if erased.rows.is_empty() {
            say!("Nothing is stored of that.");
            return Ok(());
        }
        let rows: Vec<Vec<String>> = erased
            .rows
            .iter()
            .map(|(kind, count)| vec![term::line(kind, 40), count.to_string()])
            .collect();
        term::print_table(&["KIND", "ROWS"], &rows)?;
        say!("{}", if erased.dry_run { "These would be erased. Nothing was." } else { "Erased." });
        Ok(())
    }
}

/// A run that sends no telemetry is known only by its decisions.
async fn run_id(client: &Client, given: String) -> anyhow::Result<String> {
    if !given.is_empty() {
        let asked: DecisionList =
            client.get("decisions", &[("run_id", given.as_str()), ("limit", "1")]).await?;
        if !asked.decisions.is_empty() {
            return Ok(given);
        }
    }
    Ok(client.resolve(&given).await?.to_string())
}
