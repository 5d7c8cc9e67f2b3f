//! `spanwarden ignores`.

use reqwest::Method;
use spanwarden_core::detect::tuning::Ignore;
use spanwarden_server::api::ignores::{IgnoreList, NewIgnore};
use spanwarden_services::ignores::{MAX_IGNORES, Suggestion};

use super::client::Client;
use super::terminal::{self as term, line, say};

#[derive(clap::Args)]
pub struct Ignores {
    #[command(subcommand)]
    change: Option<Change>,
    #[command(flatten)]
    client: Client,
}

#[derive(clap::Subcommand)]
enum Change {
    /// Ignore a rule's findings, in runs and at the gate
    Add {
        /// The rule's id
        rule: String,
        /// Only this agent's
        #[arg(long)]
        agent: Option<String>,
        /// Only on calls of this tool
        #[arg(long)]
        tool: Option<String>,
        /// For how long, such as 7d or forever [default: 30d]
        #[arg(long = "for", value_name = "DURATION")]
        duration: Option<String>,
        /// Why
        #[arg(long)]
        reason: Option<String>,
        /// Who says so
        #[arg(long, env = "USER")]
        by: Option<String>,
    },
    /// End an ignore
    Undo {
        /// Its id, as `spanwarden ignores` shows it
        id: String,
    },
}

impl Ignores {
    pub async fn run(self) -> anyhow::Result<()> {
        let client = &self.client;
        let (verb, ignore): (_, Ignore) = match self.change {
            None => return list(client).await,
            Some(Change::Add { rule, agent, tool, duration, reason, by }) => {
                let new = NewIgnore { rule, agent, tool, duration, reason, by };
                ("Ignoring", client.post("ignores", &new).await?)
            }
            Some(Change::Undo { id }) => {
                let request = client.request(Method::DELETE, &format!("ignores/{}", id.trim()))?;
                ("No longer ignoring", client.call(request).await?)
            }
        };
        if client.json {
            return term::print_json(&ignore);
        }
        say!("{verb} {}", describe(&ignore));
        Ok(())
    }
}

async fn list(client: &Client) -> anyhow::Result<()> {
    let list: IgnoreList = client.get("ignores", &[("limit", MAX_IGNORES)]).await?;
    if client.json {
        return term::print_json(&list);
    }
    if list.ignores.is_empty() {
        say!("Nothing is ignored.");
    }
    for ignore in &list.ignores {
        let reason = if ignore.reason.is_empty() { "" } else { ": " };
        say!("{}", describe(ignore));
        say!("  {}", line(&format!("by {}{reason}{}", ignore.by, ignore.reason), 200));
    }
    if !list.suggestions.is_empty() {
        say!("\nSuggested, from the last 30 days. Take one with `spanwarden ignores add`.");
        let rows: Vec<_> = list.suggestions.iter().map(row).collect();
        term::print_table(&["RULE", "AGENT", "TOOL", "APPROVED", "MARKED FALSE"], &rows)?;
    }
    Ok(())
}

fn row(it: &Suggestion) -> Vec<String> {
    let names = [&it.rule, &it.agent, it.tool.as_deref().unwrap_or("-")].map(|it| line(it, 60));
    names.into_iter().chain([it.approvals, it.false_alarms].map(|it| it.to_string())).collect()
}

pub fn describe(ignore: &Ignore) -> String {
    let mut text =
        format!("{} for {}", ignore.rule, ignore.agent.as_deref().unwrap_or("all agents"));
    text.extend(ignore.tool.iter().map(|tool| format!(" in {tool}")));
    text.extend(ignore.call.iter().map(|call| format!(" on `{}`", call.text)));
    let until =
        ignore.expires_at.map_or("for ever".into(), |end| format!("until {:.10}", end.to_string()));
    format!("{}, {until} (id {})", line(&text, 300), line(&ignore.id, 20))
}
