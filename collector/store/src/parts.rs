//! Finds damaged parts, takes them out of use, and keeps saying so until someone has seen to them.
//!
//! One damaged part fails every query and merge that touches it, and can stop the pipeline. Detached,
//! it only costs its own rows, and its files stay. A server's parts are for its operator to check.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use serde::Deserialize;
use tokio::time::sleep;

use super::{Place, Store, exception_code, select};

const LOOK_INTERVAL: Duration = Duration::from_secs(5);
const SWEEP_INTERVAL: Duration = Duration::from_hours(24);
/// A sweep rests this many times as long as it works.
const REST_FACTOR: u32 = 20;
const PATHS_SHOWN: usize = 3;
const NO_SUCH_DATA_PART: u32 = 232;

#[derive(Deserialize)]
struct Part {
    table: String,
    name: String,
}

#[derive(Deserialize)]
struct Detached {
    table: String,
    path: String,
    bytes_on_disk: u64,
}

#[derive(Deserialize)]
struct Checked {
    is_passed: u8,
    message: String,
}

impl Store {
    pub async fn watch_parts(self) {
        let embedded = self.place == Place::Embedded;
        if embedded {
            tokio::spawn(self.clone().sweep());
        }
        loop {
            sleep(if embedded { LOOK_INTERVAL } else { 12 * LOOK_INTERVAL }).await;
            if embedded {
                for part in self.parts_to_check(false).await.unwrap_or_default() {
                    self.check(&part).await;
                }
            }
            self.report_detached_parts().await;
        }
    }

    /// Reads every part against its checksums, newest first.
    async fn sweep(self) {
        loop {
            let Ok(parts) = self.parts_to_check(true).await else {
                sleep(LOOK_INTERVAL).await;
                continue;
            };
            for part in parts {
                let began = Instant::now();
                self.check(&part).await;
                sleep(began.elapsed() * REST_FACTOR).await;
            }
            sleep(SWEEP_INTERVAL).await;
        }
    }

    async fn parts_to_check(&self, all: bool) -> anyhow::Result<Vec<Part>> {
        select(self.query(include_str!("queries/parts_to_check.sql")).param("all", all)).await
    }

    async fn check(&self, part: &Part) {
        let Part { table, name } = part;
        let on_part =
            |sql: &str| self.writer.query(sql).bind(clickhouse::sql::Identifier(table)).bind(name);
        let check =
            on_part("CHECK TABLE ? PART ?").with_setting("check_query_single_value_result", "0");
        let outcome = async {
            let checked: Vec<Checked> = select(check).await?;
            if let Some(Checked { message, .. }) = checked.iter().find(|it| it.is_passed == 0) {
                tracing::error!("the part {name} of {table} is damaged: {message}");
                on_part("ALTER TABLE ? DETACH PART ?").execute().await?;
                self.report_detached_parts().await;
            }
            anyhow::Ok(())
        };
        match outcome.await {
            // The first means that it was merged meanwhile, and the second that the engine is away.
            Err(error) if !matches!(exception_code(&error), Some(NO_SUCH_DATA_PART) | None) => {
                tracing::warn!("cannot see to the part {name} of {table}: {error:#}");
            }
            _ => {}
        }
    }

    /// What was last reported stays if ClickHouse is away, or a server's user may not see its parts.
    pub async fn report_detached_parts(&self) {
        let query = self.query(include_str!("queries/detached_parts.sql"));
        let query = query.param("embedded", self.place == Place::Embedded);
        let Ok(parts) = select::<Detached>(query).await else { return };
        self.status.damaged_parts.set(parts.len() as i64);
        self.status.report("damaged_parts", (!parts.is_empty()).then(|| describe(&parts)));
    }
}

fn describe(parts: &[Detached]) -> String {
    let tables: BTreeSet<&str> = parts.iter().map(|part| part.table.as_str()).collect();
    let paths: Vec<&str> = parts.iter().take(PATHS_SHOWN).map(|part| part.path.as_str()).collect();
    format!(
        "stored rows may be missing: damaged parts of {} were taken out of use ({} in all, {}). \
         Restore a backup, or send that telemetry again. Then delete {}{}",
        Vec::from_iter(tables).join(", "),
        parts.len(),
        ByteSize(parts.iter().map(|part| part.bytes_on_disk).sum()),
        paths.join(" "),
        if parts.len() > PATHS_SHOWN { ", and the next ones will be named" } else { "" },
    )
}
