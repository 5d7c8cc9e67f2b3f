//! Erasures among collectors that share a ClickHouse server. Each has runs in its own memory and
//! data folder, which it would otherwise go on showing, and store again.

use std::sync::Arc;
use std::sync::LazyLock;
use std::time::Duration;

use clickhouse::Row;
use serde::{Deserialize, Serialize};
use spanwarden_runtime::data_dir;
use spanwarden_store::erase::Doomed;
use spanwarden_store::{Store, fresh_token};

use super::Eraser;
use crate::control::{HoldFilter, HoldState};

const LAST_DONE: &str = "last-erasure.json";
const POLL: Duration = Duration::from_secs(2);
/// Tells this process's erasures from the others'.
static AUTHOR: LazyLock<u64> = LazyLock::new(|| fastrand::u64(..));

#[derive(Row, Serialize)]
struct Notice {
    author: u64,
    run_ids: Vec<String>,
}

#[derive(Row, Deserialize)]
struct Erasure {
    micros: i64,
    author: u64,
    run_ids: Vec<String>,
}

pub(super) async fn tell(store: &Store, run_ids: &[String]) -> anyhow::Result<()> {
    if run_ids.is_empty() || !store.is_shared() {
        return Ok(());
    }
    let notice = Notice { author: *AUTHOR, run_ids: run_ids.to_vec() };
    Ok(store.insert("erasure_rows", &[notice], &fresh_token()).await?)
}

/// Carries out the others' erasures, also those made while this collector was stopped.
pub async fn follow(eraser: Arc<Eraser>) {
    while eraser.parts.store.is_shared() {
        if let Err(error) = catch_up(&eraser).await {
            tracing::debug!("other collectors' erasures are not done yet: {error:#}");
        }
        tokio::time::sleep(POLL).await;
    }
}

async fn catch_up(eraser: &Eraser) -> anyhow::Result<()> {
    let (store, path) = (&eraser.parts.store, eraser.parts.data_dir.join(LAST_DONE));
    let Ok(Some(done)) = data_dir::read_json::<i64>(&path) else {
        // A new data folder holds nothing that was erased before.
        let latest = store.query("SELECT toUnixTimestamp64Micro(max(time)) FROM erasure_rows");
        return data_dir::write_json(&path, &latest.fetch_one::<i64>().await?);
    };
    let query = store.query(include_str!("erasures.sql")).param("after", done);
    for Erasure { micros, author, run_ids } in query.fetch_all().await? {
        if author != *AUTHOR {
            let filter = HoldFilter {
                state: Some(HoldState::Waiting),
                limit: Some(1000),
                ..HoldFilter::default()
            };
            let waiting = eraser.control.list_holds(&filter).await?.holds;
            // What was sent again since the erasure stays. But to deny a hold makes new rows.
            let arrived_by = match waiting.iter().any(|hold| run_ids.contains(&hold.run_id)) {
                true => u32::MAX,
                false => u32::try_from(micros / 1_000_000)?,
            };
            super::carry_out(eraser, Doomed { subject: None, run_ids: &run_ids, arrived_by })
                .await?;
        }
        data_dir::write_json(&path, &micros)?;
    }
    Ok(())
}
