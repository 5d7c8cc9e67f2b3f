//! Tells most new traces and conversations from stored ones without a lookup in ClickHouse, whose
//! answer costs more the more it holds.
//!
//! Bloom filters hold every stored run and conversation, and the traces whose items arrived in the
//! last two days. They are filled from the tables at the start, and follow this collector's writes
//! and the announcements of others. Until they are filled, any id may be stored.

mod announcements;
mod filter;

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use spanwarden_core::model::TraceId;
use xxhash_rust::xxh3::xxh3_64;

use self::announcements::{Announcement, Cursor};
use self::filter::Filter;
use crate::{Chunk, Store};

const CHECK_INTERVAL: Duration = Duration::from_secs(10);
/// Filters that cannot grow are filled anew this often, which drops the ids that have expired.
const LONGEST_FULL: Duration = Duration::from_hours(24);

/// A table, the start of its key, and the column of ids.
type Source = (&'static str, &'static str, &'static str);
const OF_RUNS: [Source; 2] =
    [("run_rows", "trace_id", "trace_id"), ("turn_rows", "conversation", "conversation")];
/// As far back as `known_traces.sql` looks.
const OF_ITEMS: [Source; 3] = [
    ("span_rows WHERE arrived > now() - INTERVAL 2 DAY", "service, trace_id", "trace_id"),
    ("log_rows WHERE arrived > now() - INTERVAL 2 DAY", "service, home", "home"),
    ("content_rows WHERE arrived > now() - INTERVAL 2 DAY", "service, trace_id", "trace_id"),
];

fn hash(id: &TraceId) -> u64 {
    xxh3_64(&id.0)
}

/// What stands in the filter for "another collector wrote this".
fn foreign(hash: u64) -> u64 {
    xxh3_64(&hash.to_le_bytes())
}

/// Two, so that a flood of ordinary traces does not blur what is known of runs.
struct Filters {
    runs: Filter,
    items: Filter,
}

impl Filters {
    fn add(&mut self, runs: &[u64], ids: &[u64]) {
        runs.iter().for_each(|it| self.runs.add(*it));
        ids.iter().for_each(|it| self.items.add(*it));
    }

    fn add_foreign(&mut self, announced: &Announcement) {
        self.add(&announced.runs, &announced.ids);
        announced.ids.iter().for_each(|it| self.items.add(foreign(*it)));
    }
}

#[derive(Default)]
struct State {
    ready: Option<Filters>,
    filling: Option<Filters>,
}

pub(crate) struct Seen {
    state: Mutex<State>,
    author: u64,
    /// The sequence number of its last announcement, held while one is made.
    announced: tokio::sync::Mutex<u64>,
    /// Belongs to the filters that are ready.
    cursor: tokio::sync::Mutex<Cursor>,
}

impl Default for Seen {
    fn default() -> Self {
        Self {
            state: Mutex::default(),
            author: fastrand::u64(..),
            announced: tokio::sync::Mutex::default(),
            cursor: tokio::sync::Mutex::default(),
        }
    }
}

impl Seen {
    fn passes(&self, id: &TraceId, test: impl Fn(&Filters, u64) -> bool) -> bool {
        self.state.lock().ready.as_ref().is_none_or(|filters| test(filters, hash(id)))
    }

    /// Of a trace or a conversation, as of the last [`Store::catch_up`].
    pub fn may_be_stored(&self, id: &TraceId) -> bool {
        self.passes(id, |it, hash| it.runs.may_hold(hash) || it.items.may_hold(hash))
    }

    pub fn may_be_run(&self, id: &TraceId) -> bool {
        self.passes(id, |it, hash| it.runs.may_hold(hash))
    }
}

/// The ids of a batch, hashed.
pub(crate) fn ids_of(chunks: &[Chunk]) -> [Vec<u64>; 2] {
    let runs = chunks.iter().flat_map(|chunk| &chunk.judged).map(hash).collect();
    [runs, chunks.iter().flat_map(|chunk| &chunk.traces).map(hash).collect()]
}

impl Store {
    /// Before their rows are written.
    pub(crate) async fn announce(&self, [runs, ids]: &[Vec<u64>; 2]) -> anyhow::Result<()> {
        if !self.is_shared() || ids.is_empty() {
            return Ok(());
        }
        let mut sequence = self.seen.announced.lock().await;
        *sequence += 1;
        let (author, runs, ids) = (self.seen.author, runs.clone(), ids.clone());
        Announcement { author, sequence: *sequence, runs, ids }.make(self).await
    }

    /// After their rows are written, so that a filling finds either the one or the other.
    pub(crate) fn note_stored(&self, [runs, ids]: &[Vec<u64>; 2]) {
        let State { ready, filling } = &mut *self.seen.state.lock();
        ready.iter_mut().chain(filling).for_each(|filters| filters.add(runs, ids));
    }

    /// Takes in what other collectors have announced. It costs what they wrote since the last call.
    pub(crate) async fn catch_up(&self) -> anyhow::Result<()> {
        if !self.is_shared() {
            return Ok(());
        }
        let (seen, mut cursor) = (&self.seen, self.seen.cursor.lock().await);
        if cursor.is_lost() {
            seen.state.lock().ready = None;
        }
        if seen.state.lock().ready.is_none() {
            return Ok(());
        }
        let take = |announced: &Announcement| {
            seen.state.lock().ready.iter_mut().for_each(|it| it.add_foreign(announced));
        };
        cursor.advance(self, seen.author, take).await
    }

    /// Those of `all` whose trace or conversation another collector may have written to in the
    /// last day. This one's earlier process is another.
    pub async fn written_by_others<T: Copy>(
        &self,
        all: &[T],
        id: impl Fn(&T) -> TraceId,
    ) -> anyhow::Result<Vec<T>> {
        if all.is_empty() || !self.is_shared() {
            return Ok(Vec::new());
        }
        self.catch_up().await?;
        let is_foreign = |it: &Filters, hash| it.items.may_hold(foreign(hash));
        Ok(all.iter().filter(|it| self.seen.passes(&id(it), is_foreign)).copied().collect())
    }

    /// Fills the filters, and again whenever one is full.
    pub async fn follow_stored_ids(self) {
        let mut filled = Instant::now();
        loop {
            let is_outgrown = |filter: &Filter| {
                filter.is_full() && (filter.may_grow() || filled.elapsed() > LONGEST_FULL)
            };
            let is_due = (self.seen.state.lock().ready.as_ref())
                .is_none_or(|it| is_outgrown(&it.runs) || is_outgrown(&it.items));
            let outcome = if is_due { self.fill_filters().await } else { self.catch_up().await };
            match outcome {
                Ok(()) if is_due => filled = Instant::now(),
                Ok(()) => {}
                Err(error) => tracing::debug!("the stored ids were not read: {error:#}"),
            }
            tokio::time::sleep(CHECK_INTERVAL).await;
        }
    }

    async fn fill_filters(&self) -> anyhow::Result<()> {
        let seen = &self.seen;
        let announced = "SELECT uniqArray(ids) FROM written_rows";
        let announced = self.query(announced).fetch_one::<u64>().await? as usize;
        let runs = Filter::with_room_for(2 * self.count_ids(&OF_RUNS).await?);
        let items = self.count_ids(&OF_ITEMS).await? + 2 * announced;
        seen.state.lock().filling = Some(Filters { runs, items: Filter::with_room_for(2 * items) });

        let fill = |add: &dyn Fn(&mut Filters)| seen.state.lock().filling.iter_mut().for_each(add);
        self.each_id(&OF_RUNS, |hash| fill(&|it| it.runs.add(hash))).await?;
        self.each_id(&OF_ITEMS, |hash| fill(&|it| it.items.add(hash))).await?;
        let mut cursor = Cursor::default();
        let take = |announced: &Announcement| fill(&|it| it.add_foreign(announced));
        cursor.advance(self, seen.author, take).await?;
        // Once more, so that the new filters know no less than whoever has just caught up expects.
        let mut in_use = seen.cursor.lock().await;
        cursor.advance(self, seen.author, take).await?;
        let mut state = seen.state.lock();
        state.ready = state.filling.take();
        *in_use = cursor;
        Ok(())
    }

    /// About as many as [`Self::each_id`] finds distinct ones.
    async fn count_ids(&self, sources: &[Source]) -> anyhow::Result<usize> {
        let ids = sources.iter().map(|(table, _, id)| format!("SELECT {id} AS id FROM {table}"));
        let sql = format!("SELECT uniq(id) FROM ({})", Vec::from_iter(ids).join(" UNION ALL "));
        Ok(self.query(&sql).with_setting("max_threads", "1").fetch_one::<u64>().await? as usize)
    }

    /// The hash of every id, some more than once.
    async fn each_id(&self, sources: &[Source], take: impl Fn(u64)) -> anyhow::Result<()> {
        for (table, key, id) in sources {
            // Grouped in the order of the key, so that ClickHouse holds few at a time.
            let query = (self.query(&format!("SELECT {id} FROM {table} GROUP BY {key}")))
                .with_setting("optimize_aggregation_in_order", "1")
                .with_setting("max_threads", "1");
            let mut ids = query.fetch::<String>()?;
            while let Some(id) = ids.next().await? {
                id.parse().into_iter().for_each(|id| take(hash(&id)));
            }
        }
        Ok(())
    }
}
