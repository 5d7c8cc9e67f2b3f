//! The gate's memory of each run, within a bound on them all.

use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use spanwarden_core::gate::Memory;
use spanwarden_core::model::{Run, Time, TraceId};

use crate::clock;

const MAX_BYTES: usize = 64 << 20;
const MAX_WANTED: usize = 1000;
/// A run that has asked nothing for this long starts afresh, from its spans.
const IDLE: Duration = Duration::from_hours(1);

pub(super) struct Remembered {
    pub memory: Memory,
    /// The revision of the run that was last taken in.
    pub seen: Weak<Run>,
}

pub(super) type Slot = Arc<tokio::sync::Mutex<Remembered>>;

struct Kept {
    slot: Slot,
    bytes: usize,
    asked: Time,
}

#[derive(Default)]
struct All {
    runs: HashMap<String, Kept>,
    bytes: usize,
    last_asked: Time,
    /// Runs whose spans may be in ClickHouse only.
    wanted: HashSet<TraceId>,
}

#[derive(Default)]
pub(super) struct Runs(Mutex<All>);

impl Runs {
    /// The run's memory, and whether it is new.
    pub fn enter(&self, run_id: &str, agent: &str) -> (Slot, bool) {
        let (mut all, now) = (self.0.lock(), clock::now());
        all.last_asked = now;
        if let Some(kept) = all.runs.get_mut(run_id) {
            kept.asked = now;
            return (kept.slot.clone(), false);
        }
        let slot =
            Slot::new(Remembered { memory: Memory::new(agent, now), seen: Weak::new() }.into());
        all.runs.insert(run_id.to_owned(), Kept { slot: slot.clone(), bytes: 0, asked: now });
        (slot, true)
    }

    pub fn known(&self, id: TraceId) -> Option<Slot> {
        let all = self.0.lock();
        if all.runs.is_empty() {
            return None;
        }
        all.runs.get(&id.to_string()).map(|kept| kept.slot.clone())
    }

    /// Notes a run's new size, and lets the longest silent go if that is too much.
    pub fn weigh(&self, run_id: &str, memory: &Memory) {
        let mut all = self.0.lock();
        let Some(kept) = all.runs.get_mut(run_id) else { return };
        let bytes = memory.bytes() + run_id.len();
        let before = std::mem::replace(&mut kept.bytes, bytes);
        all.bytes = all.bytes + bytes - before;
        if all.bytes > MAX_BYTES {
            // An eighth at a time, so that the search is rare.
            let mut times: Vec<Time> = all.runs.values().map(|kept| kept.asked).collect();
            let eighth = times.len() / 8;
            all.forget_until(*times.select_nth_unstable(eighth).1);
        }
    }

    /// Returns the bytes still held.
    pub fn forget_idle(&self) -> usize {
        let mut all = self.0.lock();
        all.forget_until(clock::now().minus(IDLE));
        all.bytes
    }

    pub fn forget(&self, run_ids: &HashSet<String>) {
        let mut all = self.0.lock();
        for run_id in run_ids {
            all.bytes -= all.runs.remove(run_id).map_or(0, |kept| kept.bytes);
        }
    }

    pub fn last_asked(&self) -> Time {
        self.0.lock().last_asked
    }

    pub fn want(&self, id: TraceId) {
        let wanted = &mut self.0.lock().wanted;
        if wanted.len() < MAX_WANTED {
            wanted.insert(id);
        }
    }

    pub fn take_wanted(&self) -> Vec<TraceId> {
        self.0.lock().wanted.drain().collect()
    }
}

impl All {
    fn forget_until(&mut self, time: Time) {
        let gone = self.runs.extract_if(|_, kept| kept.asked <= time);
        self.bytes -= gone.map(|(_, kept)| kept.bytes).sum::<usize>();
    }
}
