//! Items whose trace is being read back or judged in the background. They are in no batch yet, so
//! the checkpoint must not pass them.

use foldhash::HashMap;
use spanwarden_core::model::TraceId;

use super::intake::{Arrivals, Intake, Since};

struct Held {
    items: Arrivals,
    weight: usize,
}

#[derive(Default)]
pub struct Waiting(HashMap<TraceId, Held>);

impl Waiting {
    pub fn has(&self, id: &TraceId) -> bool {
        self.0.contains_key(id)
    }

    pub fn weight(&self) -> usize {
        self.0.values().map(|held| held.weight).sum()
    }

    /// Of the oldest.
    pub fn since(&self) -> Option<Since> {
        self.0.values().map(|held| held.items.since).min()
    }

    /// Takes the items of the traces that are busy out of the intake.
    pub fn hold(&mut self, intake: &mut Intake, is_busy: impl Fn(&TraceId) -> bool) {
        for (id, items) in intake.by_trace.extract_if(|id, _| is_busy(id)) {
            let empty = || Held { items: Arrivals::new(items.since), weight: 0 };
            let held = self.0.entry(id).or_insert_with(empty);
            held.weight += items.weight();
            held.items.append(items);
        }
    }

    /// The items of the traces that are busy no more.
    pub fn release(&mut self, is_busy: impl Fn(&TraceId) -> bool) -> Intake {
        let free = self.0.extract_if(|id, _| !is_busy(id));
        Intake { by_trace: free.map(|(id, held)| (id, held.items)).collect() }
    }
}
