//! Signs of life from agents: that one waits on its hold, or has taken a decision or a message.
//!
//! An agent may come to any collector, so each writes what it saw to ClickHouse. Receipts only inform
//! people, and spare a run a message that it has had. No hold is decided by one.

use std::time::Duration;

use clickhouse::Row;
use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use spanwarden_core::gate::Decision;
use spanwarden_core::model::Time;
use spanwarden_runtime::clock;

use super::share::promptly;
use super::{Control, Hold};

/// How soon an agent that was told to ask again does so.
const AFTER_A_REPLY: Duration = Duration::from_secs(30);
/// How soon one whose connection broke is back, if it lives.
const AFTER_A_BREAK: Duration = Duration::from_secs(3);
const KEPT_FOR: Duration = Duration::from_hours(1);
const MAX_KEPT: usize = 10_000;

#[derive(Clone, PartialEq, Row, Serialize, Deserialize)]
pub(super) struct Receipt {
    /// The run.
    pub trace_id: String,
    /// The id of a hold or of a message.
    subject: String,
    /// When the agent was last there.
    pub time: u64,
    /// If it is not back by then, it is taken to be gone.
    until: u64,
    taken: bool,
}

impl Receipt {
    pub fn is_awaited(&self, now: Time) -> bool {
        !self.taken && now.0 <= self.until
    }

    pub fn abandoned_at(&self, now: Time) -> Option<Time> {
        (!self.taken && now.0 > self.until).then_some(Time(self.time))
    }

    fn key(&self) -> (String, String) {
        (self.subject.clone(), self.trace_id.clone())
    }
}

struct Kept {
    receipt: Receipt,
    waiters: usize,
    shared: bool,
}

/// By subject and run.
#[derive(Default)]
pub(super) struct Receipts(Mutex<HashMap<(String, String), Kept>>);

/// An agent's request that waits on a hold. Dropped without a reply, its connection has broken.
pub(super) struct Waiter<'a> {
    receipts: &'a Receipts,
    key: (String, String),
    expected_within: Duration,
}

impl Waiter<'_> {
    pub fn replied(mut self) {
        self.expected_within = AFTER_A_REPLY;
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        if let Some(kept) = self.receipts.0.lock().get_mut(&self.key) {
            kept.waiters = kept.waiters.saturating_sub(1);
            if kept.waiters == 0 {
                kept.renew(self.expected_within);
            }
        }
    }
}

impl Kept {
    fn renew(&mut self, expected_within: Duration) {
        let now = clock::now();
        (self.receipt.time, self.receipt.until) = (now.0, now.plus(expected_within).0);
        self.shared = false;
    }
}

impl Receipts {
    fn note(&self, subject: &str, run_id: &str, change: impl FnOnce(&mut Kept)) {
        let (trace_id, subject) = (run_id.to_owned(), subject.to_owned());
        let receipt = Receipt { trace_id, subject, time: 0, until: 0, taken: false };
        let mut all = self.0.lock();
        if all.len() >= MAX_KEPT {
            all.retain(|_, kept| !kept.shared || kept.waiters > 0);
        }
        if all.len() < MAX_KEPT || all.contains_key(&receipt.key()) {
            change(all.entry(receipt.key()).or_insert(Kept { receipt, waiters: 0, shared: false }));
        }
    }

    /// The agent was told that its call is held.
    pub fn note_held(&self, hold_id: &str, run_id: &str) {
        self.note(hold_id, run_id, |kept| kept.renew(AFTER_A_REPLY));
    }

    pub fn note_taken(&self, subject: &str, run_id: &str) {
        self.note(subject, run_id, |kept| {
            kept.renew(Duration::ZERO);
            kept.receipt.taken = true;
        });
    }

    pub fn wait(&self, hold: &Hold, up_to: Duration) -> Waiter<'_> {
        self.note(&hold.hold_id, &hold.run_id, |kept| {
            kept.renew(up_to + AFTER_A_REPLY);
            kept.waiters += 1;
        });
        let key = (hold.hold_id.clone(), hold.run_id.clone());
        Waiter { receipts: self, key, expected_within: AFTER_A_BREAK }
    }

    pub fn unshared(&self) -> Vec<Receipt> {
        self.0.lock().values().filter(|it| !it.shared).map(|it| it.receipt.clone()).collect()
    }

    pub fn mark_shared(&self, receipts: &[Receipt]) {
        let mut all = self.0.lock();
        for receipt in receipts {
            if let Some(kept) = all.get_mut(&receipt.key()) {
                kept.shared |= kept.receipt == *receipt;
            }
        }
    }

    pub fn forget(&self, is_erased: impl Fn(&str) -> bool) {
        self.0.lock().retain(|_, kept| !is_erased(&kept.receipt.trace_id));
    }

    pub fn tidy(&self) {
        let old = clock::now().minus(KEPT_FOR).0;
        self.0.lock().retain(|_, kept| kept.receipt.time > old);
    }

    fn has_waiter(&self, receipt: &Receipt) -> bool {
        self.0.lock().get(&receipt.key()).is_some_and(|kept| kept.waiters > 0)
    }

    fn own(&self, wanted: impl Fn(&Receipt) -> bool) -> Vec<Receipt> {
        self.0.lock().values().map(|it| &it.receipt).filter(|it| wanted(it)).cloned().collect()
    }
}

impl Control {
    /// Those whose `column` holds one of `values`. None while ClickHouse is away.
    async fn stored_receipts(&self, column: &str, values: &[&str]) -> Vec<Receipt> {
        if values.is_empty() {
            return Vec::new();
        }
        let query = self.parts.store.query(include_str!("queries/receipts.sql"));
        let query = query.param("column", column).param("values", values);
        promptly(async { Ok(query.fetch_all().await?) }).await.unwrap_or_default()
    }

    pub(super) async fn receipts_of_runs(&self, run_ids: &[&str]) -> Vec<Receipt> {
        let own = self.receipts.own(|it| run_ids.contains(&it.trace_id.as_str()));
        latest(own, self.stored_receipts("trace_id", run_ids).await)
    }

    /// Learns which pending messages other collectors have delivered.
    pub(super) async fn take_deliveries(&self) {
        let pending = self.orders.pending();
        let ids: Vec<&str> = pending.iter().map(|it| it.order.id.as_str()).collect();
        for receipt in self.stored_receipts("subject", &ids).await {
            self.orders.note_delivery(&receipt.subject, &receipt.trace_id);
        }
    }

    /// Sets `abandoned_at`. A denied call does not run either way, so it never has one.
    pub async fn mark_abandoned(&self, holds: &mut [Hold]) {
        let now = clock::now();
        let mut doubtful: HashMap<String, &mut Hold> = (holds.iter_mut())
            .filter(|hold| hold.decision != Decision::Deny)
            .map(|hold| (hold.hold_id.clone(), hold))
            .collect();
        let own = self.receipts.own(|it| doubtful.contains_key(&it.subject));
        for receipt in own.iter().filter(|it| it.taken || self.receipts.has_waiter(it)) {
            doubtful.remove(&receipt.subject);
        }
        let ids: Vec<&str> = doubtful.keys().map(String::as_str).collect();
        let stored = self.stored_receipts("subject", &ids).await;
        for receipt in latest(own, stored) {
            if let Some(hold) = doubtful.get_mut(&receipt.subject) {
                hold.abandoned_at = receipt.abandoned_at(now);
            }
        }
    }
}

/// One receipt for each subject and run. What was taken stays taken.
fn latest(own: Vec<Receipt>, stored: Vec<Receipt>) -> Vec<Receipt> {
    let mut all = [own, stored].concat();
    all.sort_by_key(|receipt| (receipt.taken, receipt.time));
    let last: HashMap<_, _> = all.into_iter().map(|receipt| (receipt.key(), receipt)).collect();
    last.into_values().collect()
}
