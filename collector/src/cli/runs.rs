//! `spanwarden runs` and `spanwarden rescan`.

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::time::Duration;

use reqwest::Method;
use spanwarden_core::model::RunSummary;
use spanwarden_ingest::pipeline::{Change, Rescanned};
use spanwarden_server::api::{RescanReply, RescanRequest, RunPage};
use spanwarden_store::listing::Sort;
use spanwarden_store::runs::RunFilter;

use super::client::Client;
use super::layout;
use super::terminal::{self as term, DIM, GREEN, RED, line, paint, say};

const HEADER: [&str; 12] = [
    "RUN", "STARTED", "AGENT", "OUTCOME", "TIME", "STEPS", "TOKENS", "COST", "RISK", "HEALTH",
    "FLAGS", "TASK",
];
/// What a narrow terminal goes without, in this order.
const SPARE: [&str; 5] = ["TOKENS", "STEPS", "TIME", "COST", "OUTCOME"];
/// Below this width, no column makes way for the task.
const NARROW: usize = 100;
const LEAST_TASK: usize = 10;

#[derive(clap::Args)]
pub struct List {
    /// How many runs
    #[arg(long, short = 'n', default_value = "20")]
    limit: NonZeroUsize,
    /// Which come first
    #[arg(long, default_value = "newest")]
    sort: Sort,
    /// Also show these attributes, with commas between them; `tags` is a run's tags
    #[arg(long, value_name = "KEYS")]
    columns: Option<String>,
    #[command(flatten)]
    filter: RunFilter,
    #[command(flatten)]
    client: Client,
}

impl List {
    /// Up to `limit` runs, over as many pages as that takes.
    async fn fetch(&self) -> anyhow::Result<RunPage> {
        let limit = self.limit.get();
        let mut all = RunPage { next_cursor: Some(String::new()), ..RunPage::default() };
        while all.runs.len() < limit
            && let Some(cursor) = all.next_cursor
        {
            let paging = [("cursor", cursor), ("limit", (limit - all.runs.len()).to_string())];
            let request = (self.client.request(Method::GET, "runs")?.query(&self.filter))
                .query(&paging)
                .query(&[("sort", self.sort)])
                .query(&[("columns", &self.columns)]);
            let page: RunPage = self.client.call(request).await?;
            all.runs.extend(page.runs);
            all.matches.extend(page.matches);
            all.columns.extend(page.columns);
            all.next_cursor = page.next_cursor;
        }
        Ok(all)
    }

    pub async fn run(self) -> anyhow::Result<()> {
        let page = self.fetch().await?;
        if self.client.json {
            return term::print_json(&page);
        }
        if page.runs.is_empty() {
            if self.filter.condition().is_ok_and(|it| it.is_empty()) {
                say!("There is no run yet. `spanwarden doctor` says what is arriving.");
            } else {
                say!("No run matches.");
            }
            return Ok(());
        }
        let header = HEADER.map(|name| paint(DIM, name)).to_vec();
        let rows = std::iter::once(header).chain(page.runs.iter().map(row)).collect();
        let lines = layout::table(&fit(rows, term::room()), usize::MAX);
        let notes = page.runs.iter().map(|run| notes(&page, &run.trace_id.to_string()));
        for (text, notes) in lines.into_iter().zip([Vec::new()].into_iter().chain(notes)) {
            say!("{text}");
            for note in notes {
                say!("  {}", paint(DIM, line(&note, 160)));
            }
        }
        if page.next_cursor.is_some() && std::io::stdout().is_terminal() {
            say!("{}", paint(DIM, "There are more; -n shows more."));
        }
        Ok(())
    }
}

/// The lines under a run: its values of `--columns`, and where a search matched.
fn notes(page: &RunPage, id: &str) -> Vec<String> {
    let values = page.columns.get(id).into_iter().flatten().filter(|(_, value)| !value.is_empty());
    let values: Vec<_> = values.map(|(key, value)| format!("{key} {value}")).collect();
    let columns = (!values.is_empty()).then(|| values.join(" · "));
    columns.into_iter().chain(page.matches.get(id).cloned()).collect()
}

/// Keeps each run on one line: drops columns until the task has some room, and cuts it to that.
fn fit(mut rows: Vec<Vec<String>>, room: usize) -> Vec<Vec<String>> {
    let taken = |rows: &[Vec<String>]| layout::leading_widths(rows).iter().sum::<usize>();
    let for_task = if room < NARROW { 0 } else { layout::LEAST_ROOM };
    let mut names = HEADER.to_vec();
    for spare in SPARE {
        if taken(&rows) + for_task > room
            && let Some(at) = names.iter().position(|name| *name == spare)
        {
            names.remove(at);
            rows.iter_mut().for_each(|row| drop(row.remove(at)));
        }
    }
    let left = room.saturating_sub(taken(&rows));
    for (at, row) in rows.iter_mut().enumerate() {
        let task = row.pop().filter(|_| left >= LEAST_TASK);
        row.extend(task.map(|task| if at == 0 { task } else { line(&task, left) }));
    }
    rows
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
        term::run_cost(run),
        term::risk(run.risk),
        term::health(run.health),
        term::flags(run),
        line(&run.title, 60),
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
        say!("{} of {} {verb}.", all.changes.len(), term::counted(all.scanned, "run"));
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
        moved(term::run_cost),
        added.chain(removed).collect::<Vec<_>>().join(" "),
    ]
}

#[cfg(test)]
mod tests {
    use spanwarden_core::model::FindingKind;

    use super::*;

    #[test]
    fn a_run_keeps_to_one_line_and_to_its_verdicts() {
        let run = RunSummary {
            agent: "support-agent".into(),
            title: "Refund the order, and tell the customer when the money will arrive".into(),
            flags: vec![FindingKind::SilentFailure],
            ..RunSummary::default()
        };
        let rows = vec![HEADER.map(String::from).to_vec(), row(&run)];
        for room in [70, 80, 100, 120] {
            let lines = layout::table(&fit(rows.clone(), room), usize::MAX);
            assert!(lines.iter().all(|it| layout::width(it) <= room), "{room}: {lines:#?}");
            assert!(lines[0].contains("RISK") && lines[1].contains("silent_failure"));
        }
        assert_eq!(fit(rows.clone(), usize::MAX), rows);
    }
}
