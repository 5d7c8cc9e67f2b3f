//! Tells most new traces and conversations from stored ones without asking ClickHouse, whose
//! answer costs more the more it holds.
//!
//! It is a Bloom filter of all stored ids: it may take a new id for a stored one, and never the
//! reverse. That holds only where no one else writes, so it is filled for the embedded engine only.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use spanwarden_core::model::TraceId;
use spanwarden_store::Store;
use xxhash_rust::xxh3::xxh3_128;

/// With these, one new id in a thousand is taken for a stored one when the filter is full.
const BITS_PER_ID: usize = 16;
const PROBES: u64 = 7;
/// From 256 KiB to 32 MiB.
const FEWEST_IDS: usize = 1 << 17;
const MOST_IDS: usize = 1 << 24;
const CHECK_INTERVAL: Duration = Duration::from_secs(10);
/// One that cannot grow is filled anew this often, which drops the ids that have expired.
const LONGEST_FULL: Duration = Duration::from_hours(24);

struct Filter {
    words: Vec<u64>,
    ids: usize,
}

impl Filter {
    fn with_room_for(ids: usize) -> Self {
        let room = ids.clamp(FEWEST_IDS, MOST_IDS).next_power_of_two();
        Self { words: vec![0; room * BITS_PER_ID / 64], ids: 0 }
    }

    fn room(&self) -> usize {
        self.words.len() * 64 / BITS_PER_ID
    }

    /// Each as a word's index and a mask.
    fn bits(&self, id: TraceId) -> impl Iterator<Item = (usize, u64)> + use<> {
        let (hash, words) = (xxh3_128(&id.0), self.words.len());
        let (first, stride) = (hash as u64, (hash >> 64) as u64 | 1);
        let bits = (0..PROBES).map(move |probe| first.wrapping_add(probe.wrapping_mul(stride)));
        bits.map(move |bit| ((bit / 64) as usize & (words - 1), 1 << (bit % 64)))
    }

    fn may_hold(&self, id: TraceId) -> bool {
        self.bits(id).all(|(word, mask)| self.words[word] & mask != 0)
    }

    fn add(&mut self, id: TraceId) {
        self.ids += usize::from(!self.may_hold(id));
        self.bits(id).for_each(|(word, mask)| self.words[word] |= mask);
    }
}

#[derive(Default)]
struct Filters {
    ready: Option<Filter>,
    filling: Option<Filter>,
}

#[derive(Clone, Default)]
pub struct Seen(Arc<Mutex<Filters>>);

impl Seen {
    /// Always true until it is filled.
    pub fn may_be_stored(&self, id: TraceId) -> bool {
        self.0.lock().ready.as_ref().is_none_or(|filter| filter.may_hold(id))
    }

    /// To be called after their rows are stored, so that a filling finds either the one or the other.
    pub fn note_stored(&self, ids: impl Iterator<Item = TraceId>) {
        let Filters { ready, filling } = &mut *self.0.lock();
        for id in ids {
            ready.iter_mut().chain(&mut *filling).for_each(|filter| filter.add(id));
        }
    }

    /// Fills it from ClickHouse, and again whenever it is full.
    pub async fn follow(self, store: Store) {
        let mut filled = Instant::now();
        loop {
            let is_due = self.0.lock().ready.as_ref().is_none_or(|filter| {
                let may_help = filter.room() < MOST_IDS || filled.elapsed() > LONGEST_FULL;
                filter.ids > filter.room() && may_help
            });
            if is_due {
                match self.fill(&store).await {
                    Ok(()) => filled = Instant::now(),
                    Err(error) => tracing::debug!("the stored ids were not read: {error:#}"),
                }
            }
            tokio::time::sleep(CHECK_INTERVAL).await;
        }
    }

    async fn fill(&self, store: &Store) -> anyhow::Result<()> {
        let room = 2 * store.count_ids().await?;
        self.0.lock().filling = Some(Filter::with_room_for(room));
        store.each_id(|id| self.0.lock().filling.iter_mut().for_each(|it| it.add(id))).await?;
        let mut filters = self.0.lock();
        filters.ready = filters.filling.take();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_filter_holds_all_its_ids_and_few_others() {
        let mut filter = Filter::with_room_for(0);
        let ids =
            |from: usize| (from..from + FEWEST_IDS).map(|n| TraceId((n as u128).to_be_bytes()));
        ids(0).for_each(|id| filter.add(id));
        assert!(ids(0).all(|id| filter.may_hold(id)));
        assert!(ids(FEWEST_IDS).filter(|id| filter.may_hold(*id)).count() < FEWEST_IDS / 1000);
    }
}
