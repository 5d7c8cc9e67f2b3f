//! What the passes know of each bucket, kept up from the runs that were written since the last one.
//!
//! A sweep reads all stored errors. Between sweeps the counts only grow, though a run's next
//! revision may drop an error, so a count is checked against its runs before it makes a pattern.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use spanwarden_core::learn::pattern::Definition;
use spanwarden_core::model::Time;
use spanwarden_store::Store;

use super::pass::{MAX_BUCKETS, MAX_PATTERNS, MIN_RUNS};
use super::tables::{self, Scope, Tally};

/// Only a sweep notices that errors have expired.
const SWEEP_EVERY: Duration = Duration::from_hours(6);
/// Another collector's rows are written a little after they are judged, and by its own clock.
const OVERLAP: Duration = Duration::from_secs(30);
const MAX_WITNESSES: usize = 16;
/// Their witnesses must fit in one query.
const CHECKED_AT_ONCE: usize = 100;

#[derive(Default)]
pub struct Tallies {
    by_bucket: HashMap<String, Tally>,
    /// When the last sweep was, and how often history had changed by then.
    swept: Option<(Instant, u64)>,
    /// Every run of ours that was judged before this is counted.
    read_until: Time,
}

impl Tallies {
    pub fn needs_sweep(&self, history: u64) -> bool {
        self.swept.is_none_or(|(at, known)| known != history || at.elapsed() > SWEEP_EVERY)
    }

    /// Returns every bucket.
    pub async fn sweep(&mut self, store: &Store) -> anyhow::Result<Vec<Tally>> {
        self.swept = None;
        let all = Scope::default().buckets(store, MAX_BUCKETS).await?;
        self.by_bucket = all.iter().map(|tally| (tally.id.clone(), tally.clone())).collect();
        Ok(all)
    }

    /// Returns the ids of the buckets that have new errors. To read an error twice changes nothing.
    pub async fn read_new(&mut self, store: &Store) -> anyhow::Result<HashSet<String>> {
        let fresh = tables::new_buckets(store, self.read_until.minus(OVERLAP), MAX_BUCKETS).await?;
        let ids: HashSet<String> = fresh.iter().map(|tally| tally.id.clone()).collect();
        for tally in fresh {
            let tally = match self.by_bucket.remove(&tally.id) {
                Some(known) => joined(known, tally),
                None => tally,
            };
            self.by_bucket.insert(tally.id.clone(), tally);
        }
        if self.by_bucket.len() > MAX_BUCKETS {
            let mut all: Vec<_> = self.by_bucket.drain().collect();
            all.sort_by_key(|(id, it)| Reverse((ids.contains(id), it.run_count, it.last_seen)));
            self.by_bucket.extend(all.into_iter().take(MAX_BUCKETS));
        }
        Ok(ids)
    }

    /// Counts anew the runs of those of these buckets that seem ready to become patterns.
    pub async fn check(&mut self, store: &Store, ids: &HashSet<String>) -> anyhow::Result<()> {
        let is_ready = |it: &&Tally| {
            it.assigned_to.is_empty() && it.run_count >= MIN_RUNS && !it.bucket.is_mute()
        };
        let ready = ids.iter().filter_map(|id| self.by_bucket.get(id)).filter(is_ready);
        let ready: Vec<Tally> = ready.cloned().collect();
        let assigned = self.by_bucket.values().map(|it| &it.assigned_to);
        // No more are made then, so they would be checked at every pass.
        if ready.is_empty() || assigned.collect::<HashSet<_>>().len() > MAX_PATTERNS {
            return Ok(());
        }
        for seeming in ready.chunks(CHECKED_AT_ONCE) {
            let mut borne_out = tables::witnessed(store, seeming).await?;
            for Tally { id, .. } in seeming {
                let found = borne_out.iter().position(|it| it.id == *id);
                match (found.map(|at| borne_out.swap_remove(at)), self.by_bucket.get_mut(id)) {
                    (Some(found), Some(known)) => {
                        known.run_count = found.run_count;
                        known.live_run_count = found.live_run_count;
                        known.witnesses = found.witnesses;
                    }
                    _ => _ = self.by_bucket.remove(id),
                }
            }
        }
        Ok(())
    }

    /// These buckets, and the others of patterns that have yet to recur. Those in most runs first.
    pub fn to_weigh(&self, ids: &HashSet<String>, patterns: &[Definition]) -> Vec<Tally> {
        let provisional: HashSet<&String> =
            patterns.iter().filter(|it| it.provisional).map(|it| &it.id).collect();
        let counts = |it: &&Tally| ids.contains(&it.id) || provisional.contains(&it.assigned_to);
        let mut tallies: Vec<Tally> = self.by_bucket.values().filter(counts).cloned().collect();
        tallies.sort_by(|a, b| (b.run_count, &a.id).cmp(&(a.run_count, &b.id)));
        tallies
    }

    /// Takes pairs of a bucket and its pattern.
    pub fn assign(&mut self, changes: &[(String, String)]) {
        for (bucket, pattern_id) in changes {
            if let Some(tally) = self.by_bucket.get_mut(bucket) {
                tally.assigned_to.clone_from(pattern_id);
            }
        }
    }

    /// A pass has acted on all that it read. Until then, the next one reads the same again.
    pub fn finish(&mut self, read_until: Time, history: u64) {
        self.read_until = read_until;
        self.swept.get_or_insert((Instant::now(), history));
    }
}

/// Its counts are lower bounds, which is all that a pass needs once they reach [`MIN_RUNS`].
fn joined(known: Tally, mut new: Tally) -> Tally {
    for witness in known.witnesses {
        if new.witnesses.len() < MAX_WITNESSES && !new.witnesses.contains(&witness) {
            new.witnesses.push(witness);
        }
    }
    if known.first_seen <= new.first_seen {
        (new.first_seen, new.example) = (known.first_seen, known.example);
    }
    if known.last_live > new.last_live {
        (new.last_live, new.latest_agent) = (known.last_live, known.latest_agent);
    }
    new.bucket.runs_code |= known.bucket.runs_code;
    Tally {
        run_count: new.run_count.max(known.run_count).max(new.witnesses.len() as u64),
        live_run_count: new.live_run_count.max(known.live_run_count),
        error_count: new.error_count.max(known.error_count),
        last_seen: new.last_seen.max(known.last_seen),
        first_day: new.first_day.min(known.first_day),
        ..new
    }
}
