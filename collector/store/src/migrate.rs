//! Brings the database to this version's schema, and its tables to the configured retention.
//!
//! Every statement can be run twice, so collectors may migrate at the same moment, and one that
//! dies half-way is finished by the next.

use std::time::Duration;

use anyhow::{Context, bail};
use clickhouse::Client;

use super::Store;
use crate::Retention;

/// A released migration never changes. Its number is its place here.
pub(super) const MIGRATIONS: &[&str] = &[
    include_str!("migrations/0001_telemetry.sql"),
    include_str!("migrations/0002_run_views.sql"),
    include_str!("migrations/0003_otel_views.sql"),
    include_str!("migrations/0004_alerts.sql"),
    include_str!("migrations/0005_dashboards.sql"),
    include_str!("migrations/0006_patterns.sql"),
    include_str!("migrations/0007_control.sql"),
    include_str!("migrations/0008_inspection.sql"),
    include_str!("migrations/0009_gate_conversations.sql"),
    include_str!("migrations/0010_turns.sql"),
    include_str!("migrations/0011_operators.sql"),
    include_str!("migrations/0012_evaluations.sql"),
    include_str!("migrations/0013_orders.sql"),
    include_str!("migrations/0014_bounded_reads.sql"),
    include_str!("migrations/0015_bounded_views.sql"),
    include_str!("migrations/0016_audit.sql"),
    include_str!("migrations/0017_step_evaluations.sql"),
];

/// An insert is on disk when it returns, and a retry with the same token is dropped. Replaced
/// parts go soon, since erased rows stay in them.
const DURABLE: &str = "fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, \
     non_replicated_deduplication_window = 256, ttl_only_drop_parts = 1, \
     materialize_ttl_recalculate_only = 1, old_parts_lifetime = 30";

/// For the large tables. Merging ten parts at a time, not five, rewrites each row a third less often.
const BULK: &str = "merge_selector_base = 10";

impl Store {
    pub async fn migrate(&self, retention: &Retention) -> anyhow::Result<()> {
        self.layout.create_databases().await?;
        // A shard's tables must exist before any node reads through to them.
        let mut pending = Vec::new();
        for node in self.layout.fronts() {
            node.query_raw(include_str!("queries/create_migrations.sql")).execute().await?;
            pending.push((applied_version(&node).await?, node));
        }
        for (version, script) in (1_u32..).zip(MIGRATIONS) {
            let nodes: Vec<&Client> = pending
                .iter()
                .filter(|(applied, _)| *applied < version)
                .map(|(_, node)| node)
                .collect();
            self.run_script(script, &nodes)
                .await
                .with_context(|| format!("migration {version} failed"))?;
            for node in nodes {
                let record =
                    node.query_raw("INSERT INTO migrations (version) SELECT {version: UInt32}");
                record.param("version", version).execute().await?;
            }
        }
        for node in self.layout.row_holders() {
            apply_retention(&node, retention).await?;
        }
        Ok(())
    }

    async fn run_script(&self, script: &str, nodes: &[&Client]) -> anyhow::Result<()> {
        for statement in statements(script) {
            for adapted in self.layout.adapt(&statement)? {
                for node in nodes {
                    node.query_raw(&adapted).execute().await?;
                }
            }
        }
        Ok(())
    }
}

pub(super) fn statements(script: &str) -> Vec<String> {
    let script = script.replace("{durable}", DURABLE).replace("{bulk}", BULK);
    script.split(";\n").filter(|it| !it.trim().is_empty()).map(str::to_owned).collect()
}

async fn applied_version(node: &Client) -> anyhow::Result<u32> {
    let applied: u32 = node.query("SELECT max(version) FROM migrations").fetch_one().await?;
    if applied as usize > MIGRATIONS.len() {
        bail!(
            "the database has schema {applied}, from a newer Spanwarden; this one knows up to {}. \
                 Run the newer version, or restore a backup",
            MIGRATIONS.len()
        );
    }
    Ok(applied)
}

async fn apply_retention(node: &Client, retention: &Retention) -> anyhow::Result<()> {
    let of_content = [
        "content_rows",
        "turn_rows",
        "decision_rows",
        "hold_rows",
        "receipt_rows",
        "model_review_rows",
    ];
    // What is set, the days for a new database, and the tables, of which the oldest comes first.
    let groups: [(Option<Duration>, u64, &[&str]); 7] = [
        (retention.runs, 90, &["run_rows", "join_rows", "alert_rows", "review_rows"]),
        (retention.spans, 30, &["span_rows"]),
        (retention.logs, 30, &["log_rows"]),
        (retention.metrics, 30, &["metric_rows"]),
        (retention.content, 30, &of_content),
        (retention.media, 7, &["media_rows"]),
        (retention.audit, 366, &["audit_rows"]),
    ];
    let engines: Vec<(String, String)> = node
        .query("SELECT name, engine_full FROM system.tables WHERE database = currentDatabase()")
        .fetch_all()
        .await?;
    let ttl_of = |table: &str| {
        let (_, engine) = engines.iter().find(|(name, _)| name == table)?;
        let (_, ttl) = engine.split_once(" TTL ")?;
        ttl.split(" SETTINGS ").next()
    };
    let ttl_for = |seconds: u64| format!("arrived + toIntervalSecond({seconds})");
    for (set, days, tables) in groups {
        let kept = || ttl_of(tables[0]).map(str::to_owned);
        let wanted = set.map(|time| ttl_for(time.as_secs())).or_else(kept);
        let wanted = wanted.unwrap_or_else(|| ttl_for(days * 86_400));
        // A TTL that an operator wrote by hand may not suit another table.
        let is_ours = wanted.starts_with("arrived + toIntervalSecond(") && wanted.ends_with(')');
        for table in tables.iter().filter(|table| is_ours && ttl_of(table) != Some(&*wanted)) {
            if let Some(before) = ttl_of(table).filter(|_| ttl_of(tables[0]).is_some()) {
                tracing::info!("the retention of {table} changes from `{before}` to `{wanted}`");
            }
            node.query(&format!("ALTER TABLE {table} MODIFY TTL {wanted}")).execute().await?;
        }
    }
    Ok(())
}
