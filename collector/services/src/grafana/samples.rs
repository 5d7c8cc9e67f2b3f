//! Writes the collector's own state to ClickHouse, which is all that the dashboards can read.

use std::time::Duration;

use clickhouse::Row;
use serde::Serialize;
use spanwarden_ingest::pipeline::Parts;
use spanwarden_runtime::clock;
use tokio::time::{sleep, timeout};

const PERIOD: Duration = Duration::from_secs(15);
/// An hour's worth wait out an outage of ClickHouse, so that it shows afterwards.
const MAX_WAITING: usize = 240;

/// A row of `collector_rows`. Counts are totals since `started`.
#[derive(Row, Serialize)]
struct Sample {
    time: u32,
    collector: String,
    started: u32,
    version: String,
    accepted: u64,
    refused: u64,
    duplicates: u64,
    runs_closed: u64,
    set_aside_batches: u64,
    clickhouse_up: bool,
    lag_seconds: f64,
    journal_bytes: u64,
    journal_limit_bytes: u64,
    open_runs: u64,
    open_runs_bytes: u64,
    memory_bytes: Option<u64>,
    problems: String,
}

/// Samples until the process ends.
pub async fn record(parts: Parts) {
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    let name = format!("{}:{}", host.trim(), parts.data_dir.display());
    let started = seconds_now();
    let mut waiting = Vec::new();
    loop {
        sleep(PERIOD).await;
        let sample = Sample::of(&parts, &name, started);
        let token = format!("{name} {}", sample.time);
        if waiting.len() == MAX_WAITING {
            waiting.remove(0);
        }
        waiting.push(sample);
        match timeout(PERIOD, parts.store.insert("collector_rows", &waiting, &token)).await {
            Ok(Ok(())) => waiting.clear(),
            failed => tracing::debug!("the collector's samples wait: {failed:?}"),
        }
    }
}

impl Sample {
    fn of(parts: &Parts, name: &str, started: u32) -> Self {
        let status = &parts.status;
        let report = status.snapshot();
        let problems: Vec<String> =
            report.problems.iter().map(|(part, problem)| format!("{part}: {problem}")).collect();
        Self {
            time: seconds_now(),
            collector: name.into(),
            started,
            version: report.version,
            accepted: status.accepted_total.get(),
            refused: status.refused_total.get(),
            duplicates: status.duplicates.get(),
            runs_closed: report.runs_seen,
            set_aside_batches: status.set_aside.get(),
            clickhouse_up: report.clickhouse_up,
            lag_seconds: report.lag_seconds,
            journal_bytes: parts.journal.bytes(),
            journal_limit_bytes: status.journal_limit_bytes.get().unsigned_abs(),
            open_runs: report.open_runs.unsigned_abs(),
            open_runs_bytes: status.open_runs_bytes.get().unsigned_abs(),
            memory_bytes: resident_bytes(),
            problems: problems.join("\n"),
        }
    }
}

fn seconds_now() -> u32 {
    (clock::now().0 / 1_000_000_000) as u32
}

/// `None` where there is no `/proc`.
fn resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    line.split_whitespace().next()?.parse::<u64>().ok().map(|kib| kib * 1024)
}
