//! `spanwarden doctor`.

mod hosts;

use bytesize::ByteSize;
use spanwarden_runtime::status::{Observation, Report};

use super::client::Client;
use super::terminal::{self as term, BOLD, Failed, GREEN, RED, YELLOW, line, paint, say};

#[derive(clap::Args)]
pub struct Doctor {
    #[command(flatten)]
    client: Client,
}

impl Doctor {
    /// Fails if the collector itself has a problem.
    pub async fn run(self) -> anyhow::Result<()> {
        let mut report: Report = self.client.get("status", &()).await?;
        let hosts = hosts::examine(&self.client).await;
        for notice in &mut report.notices {
            hosts.iter().for_each(|host| host.trim(&notice.subject, &mut notice.detail));
        }
        if self.client.json {
            let mut json = serde_json::to_value(&report)?;
            json["coding_agents"] = serde_json::to_value(hosts)?;
            term::print_json(&json)?;
        } else {
            print(&report)?;
            hosts::print(&hosts)?;
        }
        if report.problems.is_empty() { Ok(()) } else { Err(Failed.into()) }
    }
}

fn print(report: &Report) -> anyhow::Result<()> {
    say!(
        "Spanwarden {} · ClickHouse {} · journal {} · {:.1}s behind · {}",
        line(&report.version, 20),
        match (report.forwards_only, report.clickhouse_up) {
            (true, _) => "none (forwarding only)".into(),
            (_, true) => paint(GREEN, "up"),
            (_, false) => paint(RED, "away"),
        },
        ByteSize(report.journal_bytes as u64),
        report.lag_seconds,
        term::counted(report.open_runs, "open run"),
    );
    for (part, problem) in &report.problems {
        say!("{} {}", paint(RED, format!("{}:", line(part, 30))), term::plain(problem));
    }
    say!("\n{}", paint(BOLD, "Arriving since the collector started"));
    if report.arrivals.is_empty() {
        say!(
            "Nothing. Set OTEL_EXPORTER_OTLP_ENDPOINT in the agent's environment to the address that `serve` printed, or run `spanwarden connect` for a coding agent."
        );
    } else {
        let row = |it: &Observation| {
            vec![
                line(&it.subject, 50),
                line(&it.detail, 10),
                term::count(it.tally.count),
                term::ago(it.tally.last_seen),
            ]
        };
        term::print_table(
            &["SERVICE", "SIGNAL", "ITEMS", "LAST"],
            &report.arrivals.iter().map(row).collect::<Vec<_>>(),
        )?;
    }
    if report.runs_seen == 0 && report.open_runs == 0 && !report.arrivals.is_empty() {
        say!(
            "All of it is stored, and none is a run: no span or log record describes an agent, a model call or a tool call."
        );
    }
    for (title, list) in [("Refused", &report.refusals), ("Missing from runs", &report.notices)] {
        say!("\n{}{}", paint(BOLD, title), if list.is_empty() { ": nothing" } else { "" });
        for it in list {
            let when = format!(
                "{}, last {}",
                term::counted(it.tally.count, "time"),
                term::ago(it.tally.last_seen)
            );
            say!("{} ({when})", paint(YELLOW, line(&it.subject, 50)));
            term::print_wrapped("  ", &line(&it.detail, 800))?;
        }
    }
    Ok(())
}
