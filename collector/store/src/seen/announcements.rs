//! How the collectors on one server tell each other which ids they write.
//!
//! A collector announces a batch's ids before it writes the batch. So whoever has read all
//! announcements knows of every id that a query could have found.

use std::collections::BTreeMap;
use std::time::Duration;

use clickhouse::Row;
use serde::{Deserialize, Serialize};
use spanwarden_core::model::Time;
use spanwarden_runtime::clock;

use crate::{CALL_TIMEOUT, Store, fresh_token};

/// A row shows at most this long after its time, or its insert is made again.
const OVERLAP_SECONDS: u32 = CALL_TIMEOUT.as_secs() as u32 + 60;
/// Half of what the table keeps.
const LONGEST_GAP: Duration = Duration::from_hours(12);

#[derive(Row, Serialize, Deserialize)]
pub struct Announcement {
    pub author: u64,
    /// An author numbers its announcements, and makes one at a time.
    pub sequence: u64,
    /// Hashes of the traces that get a run's row.
    pub runs: Vec<u64>,
    /// Hashes of all traces and conversations that get any row.
    pub ids: Vec<u64>,
}

#[derive(Row, Deserialize)]
struct Stored {
    time: u32,
    author: u64,
    sequence: u64,
    runs: Vec<u64>,
    ids: Vec<u64>,
}

/// How far the announcements were read.
#[derive(Default)]
pub struct Cursor {
    /// Each recent author's last sequence number and its time, by ClickHouse's clock.
    authors: BTreeMap<u64, (u64, u32)>,
    since: u32,
    read_at: Time,
}

impl Cursor {
    /// Whether announcements may have expired unread.
    pub fn is_lost(&self) -> bool {
        clock::now().since(self.read_at) > LONGEST_GAP
    }

    /// Gives `take` what was announced since the last call, by all but `own`.
    pub async fn advance(
        &mut self,
        store: &Store,
        own: u64,
        mut take: impl FnMut(&Announcement),
    ) -> anyhow::Result<()> {
        let began = clock::now();
        let query = (store.query(include_str!("announcements.sql")))
            .param("own", own)
            .param("since", self.since)
            .param("authors", Vec::from_iter(self.authors.keys()))
            .param("sequences", Vec::from_iter(self.authors.values().map(|it| it.0)));
        // Rows come in no order, so the cursor moves only once all are read.
        let (mut rows, mut authors) = (query.fetch::<Stored>()?, self.authors.clone());
        while let Some(Stored { time, author, sequence, runs, ids }) = rows.next().await? {
            take(&Announcement { author, sequence, runs, ids });
            let last = authors.entry(author).or_default();
            *last = (sequence, time).max(*last);
        }
        let latest = authors.values().map(|it| it.1).max().unwrap_or_default();
        let since = latest.saturating_sub(OVERLAP_SECONDS).max(self.since);
        authors.retain(|_, (_, time)| *time >= since);
        *self = Self { authors, since, read_at: began };
        Ok(())
    }
}

impl Announcement {
    pub async fn make(&self, store: &Store) -> anyhow::Result<()> {
        let rows = std::slice::from_ref(self);
        store
            .retry(|| async { Ok(store.insert("written_rows", rows, &fresh_token()).await?) })
            .await
    }
}
