//! What was learned up to a moment, stored, so that neither a start nor a new day reads a month of
//! runs again.

use std::collections::BTreeMap;

use clickhouse::Row;
use serde::{Deserialize, Serialize};
use spanwarden_core::detect::normal::Normal;
use spanwarden_core::model::Time;
use spanwarden_store::{Store, fresh_token};

use super::{HabitRow, MAX_ROWS};

/// As many as `habits.sql` gives.
const EARLIEST: usize = 90;

#[derive(Default)]
pub(super) struct Snapshot {
    /// It holds the runs that were judged before this. Zero if it holds none.
    pub learned: Time,
    pub rows: Vec<HabitRow>,
}

#[derive(Row, Serialize, Deserialize)]
struct Stored {
    learned: u64,
    resets: u64,
    agent: String,
    kind: String,
    value: String,
    earliest: Vec<u64>,
    latest: u64,
    obeyed: bool,
    arrived: u32,
}

impl Snapshot {
    /// The latest that was learned under the same `resets`, less what no run since `horizon` shows.
    pub async fn read(store: &Store, resets: u64, horizon: Time) -> anyhow::Result<Self> {
        let query = store.query(include_str!("snapshot.sql")).param("resets", resets);
        let stored: Vec<Stored> =
            query.param("arrived", horizon.0 / 1_000_000_000).fetch_all().await?;
        let learned = Time(stored.first().map_or(0, |it| it.learned));
        let row = |Stored { agent, kind, value, earliest, latest, obeyed, arrived, .. }| HabitRow {
            agent,
            kind,
            value,
            earliest,
            latest,
            obeyed,
            arrived,
        };
        Ok(Self { learned, rows: stored.into_iter().map(row).collect() })
    }

    /// Where there are too many, those seen longest ago go.
    pub fn add(&mut self, rows: Vec<HabitRow>) {
        let mut by_habit: BTreeMap<_, HabitRow> = BTreeMap::new();
        for row in std::mem::take(&mut self.rows).into_iter().chain(rows) {
            let key = (row.agent.clone(), row.kind.clone(), row.value.clone());
            let Some(known) = by_habit.get_mut(&key) else {
                by_habit.insert(key, row);
                continue;
            };
            known.earliest.extend(row.earliest);
            known.earliest.sort_unstable();
            known.earliest.dedup();
            known.earliest.truncate(EARLIEST);
            known.latest = known.latest.max(row.latest);
            known.arrived = known.arrived.max(row.arrived);
            known.obeyed |= row.obeyed;
        }
        self.rows.extend(by_habit.into_values());
        // An agent's count of runs comes last, so that one which is cut short is not taken for known.
        let place = |it: &HabitRow| (it.agent.clone(), it.kind.is_empty(), u32::MAX - it.arrived);
        self.rows.sort_by_cached_key(place);
        let mut counts: BTreeMap<_, usize> = BTreeMap::new();
        self.rows.retain(|row| {
            let count = counts.entry((row.agent.clone(), row.kind.clone())).or_default();
            *count += 1;
            *count <= Normal::MAX_HABITS
        });
        self.rows.truncate(MAX_ROWS);
    }

    /// In one insert, so that a reader finds all of it or none.
    pub async fn write(&self, store: &Store, resets: u64) -> anyhow::Result<()> {
        let stored = |row: &HabitRow| {
            let HabitRow { agent, kind, value, earliest, latest, obeyed, arrived } = row.clone();
            let learned = self.learned.0;
            Stored { learned, resets, agent, kind, value, earliest, latest, obeyed, arrived }
        };
        let rows: Vec<Stored> = self.rows.iter().map(stored).collect();
        Ok(store.insert("habit_rows", &rows, &fresh_token()).await?)
    }

    pub async fn delete_all(store: &Store) -> anyhow::Result<()> {
        if store.query("SELECT count() FROM habit_rows").fetch_one::<u64>().await? == 0 {
            return Ok(());
        }
        for query in store.on_each_node("ALTER TABLE habit_rows DELETE WHERE learned > 0") {
            query.with_setting("mutations_sync", "2").execute().await?;
        }
        Ok(())
    }
}
