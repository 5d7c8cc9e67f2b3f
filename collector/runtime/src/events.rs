//! What just happened, in order, for the event stream and for other parts of the collector.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use spanwarden_core::model::{Finding, RunSummary, SpanId, TraceId};
use tokio::sync::watch;

/// How far back a subscriber can resume.
const KEPT: usize = 8192;

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Event {
    /// A run began, grew or closed.
    Run {
        run: Arc<RunSummary>,
        closed: bool,
    },
    /// Sent once a finding, and again if its severity rises. It is provisional until its run closes.
    Finding {
        run: Arc<RunSummary>,
        finding: Finding,
    },
    Occurrence(Occurrence),
    /// A finding was acknowledged, marked false or reopened, here or on another collector.
    Review {
        trace_id: TraceId,
        finding_id: SpanId,
    },
    /// Alerts or silences have changed, here or on another collector.
    Alerts {},
}

/// Something other than a finding that alert rules can pick up by its kind.
#[derive(Clone, Debug, Serialize)]
pub struct Occurrence {
    /// `hold` or `pattern`; also the event's name.
    pub kind: &'static str,
    /// The same for an occurrence and for its resolution.
    pub key: String,
    pub agent: String,
    /// A sentence for a person.
    pub summary: String,
    /// Its page in the console, such as `/approvals/1f3a`.
    pub path: String,
    pub resolved: bool,
    /// An operator's own order brought it about, so it raises no alert.
    #[serde(skip)]
    pub is_ordered: bool,
}

impl Event {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Run { .. } => "run",
            Self::Finding { .. } => "finding",
            Self::Occurrence(occurrence) => occurrence.kind,
            Self::Review { .. } => "review",
            Self::Alerts {} => "alert",
        }
    }
}

struct Ring {
    /// The id of the first event kept.
    first: u64,
    events: VecDeque<Arc<Event>>,
    /// No new subscriber is given an event before this one.
    resumable: u64,
}

#[derive(Clone)]
pub struct Events {
    ring: Arc<Mutex<Ring>>,
    next_id: watch::Sender<u64>,
}

pub struct Subscription {
    ring: Arc<Mutex<Ring>>,
    next_id: watch::Receiver<u64>,
    wanted: u64,
    /// It asked to resume at an event that it may not have.
    skipped: bool,
}

pub enum Delivery {
    Event {
        id: u64,
        event: Arc<Event>,
    },
    /// Events were dropped before they were read. What they told is in ClickHouse.
    Missed,
}

impl Default for Events {
    fn default() -> Self {
        Self::new()
    }
}

impl Events {
    /// Ids start at the time in microseconds, so one from before a restart reads as missed.
    pub fn new() -> Self {
        let first = crate::clock::now().0 / 1000;
        Self {
            ring: Arc::new(Mutex::new(Ring { first, events: VecDeque::new(), resumable: first })),
            next_id: watch::Sender::new(first),
        }
    }

    pub fn publish(&self, event: Event) {
        let mut ring = self.ring.lock();
        if ring.events.len() == KEPT {
            ring.events.pop_front();
            ring.first += 1;
        }
        ring.events.push_back(Arc::new(event));
        self.next_id.send_replace(ring.first + ring.events.len() as u64);
    }

    /// The events after `last_seen`, or from now on.
    pub fn subscribe(&self, last_seen: Option<u64>) -> Subscription {
        let ring = self.ring.lock();
        let next = ring.first + ring.events.len() as u64;
        let asked = last_seen.map_or(next, |id| if id < next { id + 1 } else { 0 });
        Subscription {
            ring: self.ring.clone(),
            next_id: self.next_id.subscribe(),
            wanted: asked.max(ring.resumable),
            skipped: asked < ring.resumable,
        }
    }

    /// After an erasure: whoever resumes from before now is told that they have missed events.
    pub fn forget_history(&self) {
        let mut ring = self.ring.lock();
        ring.resumable = ring.first + ring.events.len() as u64;
    }
}

impl Subscription {
    pub fn last_seen(&self) -> u64 {
        self.wanted.saturating_sub(1)
    }

    /// Cancel-safe.
    pub async fn next(&mut self) -> Delivery {
        if std::mem::take(&mut self.skipped) {
            return Delivery::Missed;
        }
        let id = self.wanted;
        if self.next_id.wait_for(|next| *next > id).await.is_err() {
            std::future::pending::<()>().await;
        }
        let ring = self.ring.lock();
        match id.checked_sub(ring.first).and_then(|index| ring.events.get(index as usize)) {
            Some(event) => {
                self.wanted += 1;
                Delivery::Event { id, event: event.clone() }
            }
            None => {
                self.wanted = ring.first;
                Delivery::Missed
            }
        }
    }
}
