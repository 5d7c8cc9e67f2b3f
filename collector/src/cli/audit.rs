//! `spanwarden audit`.

use spanwarden_services::audit::{AuditEntry, AuditFilter, AuditPage};

use super::client::Client;
use super::terminal::{self as term, line, say};

#[derive(clap::Args)]
pub struct Audit {
    /// Only what this name did
    #[arg(long, value_name = "NAME")]
    actor: Option<String>,
    /// How many entries
    #[arg(long, short = 'n', default_value_t = 50)]
    limit: usize,
    #[command(flatten)]
    client: Client,
}

impl Audit {
    pub async fn run(self) -> anyhow::Result<()> {
        let filter = AuditFilter { actor: self.actor, limit: Some(self.limit), cursor: None };
        let page: AuditPage = self.client.get("audit", &filter).await?;
        if self.client.json {
            return term::print_json(&page);
        }
        if page.entries.is_empty() {
            say!("No operator has done anything yet.");
            return Ok(());
        }
        let row = |entry: &AuditEntry| {
            let verb = entry.action.split(' ').next().unwrap_or_default();
            let refusal = format!(" (refused: {})", entry.status);
            let outcome = if entry.status >= 400 { &refusal } else { "" };
            vec![
                term::ago(entry.time),
                line(&entry.actor, 40),
                line(&format!("{verb} {}{outcome}", entry.target), 70),
                line(&entry.note, 30),
                line(&entry.details, 100),
            ]
        };
        let rows: Vec<_> = page.entries.iter().map(row).collect();
        term::print_table(&["WHEN", "WHO", "ACTION", "NOTE", "DETAILS"], &rows)
    }
}
