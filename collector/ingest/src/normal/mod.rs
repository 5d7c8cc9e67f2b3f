//! Learns each agent's normal from its stored runs. So it survives a restart, is the same for every
//! collector on a server, and forgets what is erased.

mod snapshot;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use clickhouse::Row;
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use spanwarden_core::detect::normal::{HabitKind, Normal, Sightings};
use spanwarden_core::model::Time;
use spanwarden_runtime::clock;
use spanwarden_store::{Store, fresh_token};

use self::snapshot::Snapshot;

/// What has not been seen for this long is new again.
const MEMORY: Duration = Duration::from_hours(30 * 24);
/// This often, what has expired is dropped and the rest is stored.
const SNAPSHOT_AGE: Duration = Duration::from_hours(24);
/// A run is stored a little after it is judged, and collectors' clocks differ.
pub(crate) const OVERLAP: Duration = Duration::from_mins(2);
const MAX_ROWS: usize = 100_000;
const MAX_AGENTS: usize = 500;

#[derive(Clone, Default)]
pub struct Normals {
    by_agent: Arc<RwLock<BTreeMap<String, Arc<Normal>>>>,
    progress: Arc<tokio::sync::Mutex<Progress>>,
}

#[derive(Default)]
struct Progress {
    begun: Time,
    read: Time,
    /// The sum of their times, which each new one changes.
    resets: u64,
    /// Runs were deleted, and stored habits may still tell of them.
    erased: bool,
}

#[derive(Row, Serialize, Deserialize)]
struct Reset {
    agent: String,
    time: u64,
}

#[derive(Clone, Row, Deserialize)]
struct HabitRow {
    agent: String,
    kind: String,
    value: String,
    earliest: Vec<u64>,
    latest: u64,
    obeyed: bool,
    /// Of the last run that shows it.
    arrived: u32,
}

impl Normals {
    pub fn of(&self, agent: &str) -> Option<Arc<Normal>> {
        self.by_agent.read().get(agent).cloned()
    }

    pub fn all(&self) -> BTreeMap<String, Arc<Normal>> {
        self.by_agent.read().clone()
    }

    /// When they were last put together anew.
    pub(crate) async fn begun(&self) -> Time {
        self.progress.lock().await.begun
    }

    /// The agent's earlier runs no longer count.
    pub async fn reset(&self, store: &Store, agent: &str) -> anyhow::Result<()> {
        let reset = Reset { agent: agent.to_owned(), time: clock::now().0 };
        store.insert("normal_reset_rows", &[reset], &fresh_token()).await?;
        self.refresh(store).await
    }

    /// For when runs have been deleted.
    pub async fn relearn(&self, store: &Store) -> anyhow::Result<()> {
        self.progress.lock().await.erased = true;
        self.refresh(store).await
    }

    pub async fn refresh(&self, store: &Store) -> anyhow::Result<()> {
        let mut progress = self.progress.lock().await;
        let now = clock::now();
        let resets = "SELECT agent, max(time) FROM normal_reset_rows GROUP BY agent ORDER BY agent";
        let resets: Vec<Reset> = store.query(resets).fetch_all().await?;
        let reset_sum = resets.iter().fold(0, |sum: u64, it| sum.wrapping_add(it.time));
        let horizon = now.minus(MEMORY);
        let judged_since = |time: Time| {
            (store.query(include_str!("habits.sql")))
                .param("arrived", horizon.0 / 1_000_000_000)
                .param("judged", time.minus(OVERLAP).0)
                .param("reset_agents", resets.iter().map(|it| &it.agent).collect::<Vec<_>>())
                .param("reset_times", resets.iter().map(|it| it.time).collect::<Vec<_>>())
                .param("habits", Normal::MAX_HABITS)
                .param("rows", MAX_ROWS)
                .fetch_all::<HabitRow>()
        };
        let is_outdated = reset_sum != progress.resets || now.since(progress.begun) > SNAPSHOT_AGE;
        let (mut normals, rows) = if is_outdated || progress.erased {
            let mut snapshot = Snapshot::default();
            if progress.erased {
                Snapshot::delete_all(store).await?;
            } else {
                snapshot = Snapshot::read(store, reset_sum, horizon).await?;
            }
            snapshot.add(judged_since(snapshot.learned).await?);
            if now.since(snapshot.learned) > SNAPSHOT_AGE / 2 {
                snapshot.learned = now;
                if let Err(error) = snapshot.write(store, reset_sum).await {
                    tracing::debug!("the normals were not stored: {error:#}");
                }
            }
            (progress.begun, progress.resets, progress.erased) = (now, reset_sum, false);
            (BTreeMap::new(), snapshot.rows)
        } else {
            (self.all(), judged_since(progress.read).await?)
        };
        for row in rows {
            if normals.len() < MAX_AGENTS || normals.contains_key(&row.agent) {
                row.add_to(&mut normals);
            }
        }
        progress.read = now;
        *self.by_agent.write() = normals;
        Ok(())
    }
}

impl HabitRow {
    fn add_to(self, normals: &mut BTreeMap<String, Arc<Normal>>) {
        let normal = Arc::make_mut(normals.entry(self.agent).or_default());
        let earliest = self.earliest.into_iter().map(Time).collect();
        let seen = Sightings { earliest, latest: Time(self.latest), obeyed: self.obeyed };
        match serde_json::from_value::<HabitKind>(self.kind.into()) {
            Ok(kind) => normal.add(kind, self.value, seen),
            Err(_) => normal.add_runs(seen),
        }
    }
}
