//! `spanwarden runs` and `spanwarden rescan`.

use std::time::Duration;

use reqwest::Method;
use spanwarden_core::model::RunSummary;

use super::client::Client;
use super::terminal::{self as term, GREEN, RED, line, paint, say};
use crate::api::{RescanReply, RescanRequest, RunPage};
use crate::pipeline::{Change, Rescanned};
use crate::store::runs::RunFilter;

#[derive(clap::Args)]
pub struct List {
    /// How many runs
    #[arg(long, short = 'n', default_value_t = 20)]
    limit: usize,
    #[command(flatten)]
    filter: RunFilter,
    #[command(flatten)]
    client: Client,
}

/// Up to `limit` runs, over as many pages as that takes.
pub async fn fetch(client: &Client, filter: &RunFilter, limit: usize) -> anyhow::Result<RunPage> {
    let mut all = RunPage { runs: Vec::new(), next_cursor: Some(String::new()) };
    while all.runs.len() < limit
        && let Some(cursor) = all.next_cursor
    {
        let paging = [("cursor", cursor), ("limit", (limit - all.runs.len()).to_string())];
        let request = client.request(Method::GET, "runs")?.query(filter).query(&paging);
        let page: RunPage = client.send(request).await?.json().await?;
        all.runs.extend(page.runs);
        all.next_cursor = page.next_cursor;
    }
    Ok(all)
}

impl List {
    pub async fn run(self) -> anyhow::Result<()> {
        let page = fetch(&self.client, &self.filter, self.limit).await?;
        if self.client.json {
            return term::print_json(&page);
        }
        if page.runs.is_empty() {
            say!("No run was found. `spanwarden doctor` says what is arriving.");
            return Ok(());
        }
        let header = [
            "RUN", "STARTED", "AGENT", "OUTCOME", "TIME", "STEPS", "TOKENS", "COST", "RISK",
            "HEALTH", "FLAGS", "TASK",
        ];
        term::print_table(&header, &page.runs.iter().map(row).collect::<Vec<_>>())
    }
}

fn row(run: &RunSummary) -> Vec<String> {
    vec![
        term::short_id(run),
        term::ago(run.start_time),
        line(&run.agent, 24),
        run.outcome.to_string(),
        term::duration(Duration::from_secs_f64(run.duration_ms / 1e3)),
        run.step_count.to_string(),
        term::count(run.usage.total()),
        term::cost(run.cost_usd),
        term::risk(run.risk),
        term::health(run.health),
        term::flags(run),
        line(&run.title, 40),
    ]
}

#[derive(clap::Args)]
pub struct Rescan {
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    filter: RunFilter,
    #[command(flatten)]
    client: Client,
}

impl Rescan {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut request = RescanRequest {
            filter: self.filter,
            dry_run: self.dry_run,
            cursor: Some(String::new()),
        };
        let mut all = Rescanned::default();
        while request.cursor.is_some() {
            let reply: RescanReply = self.client.post("rescan", &request).await?;
            all.scanned += reply.page.scanned;
            all.skipped += reply.page.skipped;
            all.changes.extend(reply.page.changes);
            request.cursor = reply.next_cursor;
        }
        if self.client.json {
            return term::print_json(&all);
        }
        if !all.changes.is_empty() {
            let header = ["RUN", "AGENT", "RISK", "HEALTH", "COST", "FINDINGS"];
            term::print_table(&header, &all.changes.iter().map(change_row).collect::<Vec<_>>())?;
        }
        let verb = if self.dry_run { "would change" } else { "changed" };
        say!("{} of {} runs {verb}.", all.changes.len(), all.scanned);
        if all.skipped > 0 {
            say!(
                "{} skipped, for spans or content that have expired or are still arriving.",
                all.skipped
            );
        }
        Ok(())
    }
}

fn change_row(Change { before, after, added, removed }: &Change) -> Vec<String> {
    let moved = |show: fn(&RunSummary) -> String| match (show(before), show(after)) {
        (old, new) if old == new => new,
        (old, new) => format!("{old} → {new}"),
    };
    let added = added.iter().map(|rule| paint(RED, format!("+{}", line(rule, 60))));
    let removed = removed.iter().map(|rule| paint(GREEN, format!("-{}", line(rule, 60))));
    vec![
        term::short_id(after),
        line(&after.agent, 24),
        moved(|run| term::risk(run.risk)),
        moved(|run| term::health(run.health)),
        moved(|run| term::cost(run.cost_usd)),
        added.chain(removed).collect::<Vec<_>>().join(" "),
    ]
}
