//! What waits to be sent to one receiver, and when.
//!
//! The first alert of a group is due at once. Those that follow within the group's interval wait
//! for its end and go together. An alert leaves only when the receiver has taken or refused it.

use std::cmp::Reverse;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use spanwarden_core::model::Time;

use super::model::{Alert, Labels};
use super::notify::Failure;

const MAX_QUEUED: usize = 1000;
const MAX_BATCH: usize = 100;
const MAX_AGE: Duration = Duration::from_hours(24);
const MAX_BACKOFF: Duration = Duration::from_mins(1);

#[derive(Serialize, Deserialize)]
struct Queued {
    alert: Alert,
    group: Labels,
    group_interval: Duration,
    queued_at: Time,
    due_at: Time,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Outbox {
    queue: Vec<Queued>,
    /// The groups that were sent lately, and until when each waits.
    resting: Vec<(Labels, Time)>,
    pub sent_at: Option<Time>,
    /// Set by the receiver's own `Retry-After` too, which a restart must not forget.
    retry_at: Time,
    #[serde(skip)]
    failures: u32,
    #[serde(skip)]
    pub sending: bool,
    #[serde(skip)]
    pub error: Option<String>,
}

/// One message.
pub struct Batch {
    pub group: Labels,
    pub alerts: Vec<Alert>,
}

impl Outbox {
    pub fn len(&self) -> usize {
        self.queue.len()
    }

    /// Takes the place of an earlier revision. Returns false if the queue was full, and the oldest
    /// of its least severe alerts made room.
    pub fn push(
        &mut self,
        alert: Alert,
        group: Labels,
        group_interval: Duration,
        now: Time,
    ) -> bool {
        if let Some(queued) = self.queue.iter_mut().find(|queued| queued.alert.id == alert.id) {
            queued.alert = alert;
            return true;
        }
        let rest = self.resting.iter().find(|(resting, _)| *resting == group);
        let due_at = rest.map_or(now, |(_, until)| now.max(*until));
        self.queue.push(Queued { alert, group, group_interval, queued_at: now, due_at });
        if self.queue.len() <= MAX_QUEUED {
            return true;
        }
        let least = (0..self.queue.len()).min_by_key(|at| self.queue[*at].alert.severity);
        self.queue.remove(least.unwrap_or_default());
        false
    }

    pub fn withdraw(&mut self, unwanted: impl Fn(&Alert) -> bool) {
        self.queue.retain(|queued| !unwanted(&queued.alert));
    }

    /// Returns how many alerts had waited too long.
    pub fn give_up_old(&mut self, now: Time) -> usize {
        self.resting.retain(|(_, until)| *until > now);
        self.queue.extract_if(.., |queued| now.since(queued.queued_at) > MAX_AGE).count()
    }

    /// For when the receiver's settings may have been mended.
    pub fn retry_now(&mut self) {
        (self.retry_at, self.failures) = (Time(0), 0);
    }

    pub fn next_due(&self) -> Option<Time> {
        let first = self.queue.iter().map(|queued| queued.due_at).min();
        first.filter(|_| !self.sending).map(|time| time.max(self.retry_at))
    }

    /// The group with the most severe alert that is due. Call [`Self::finish`] once it is tried.
    pub fn begin(&mut self, now: Time) -> Option<Batch> {
        self.next_due().filter(|due| *due <= now)?;
        let due = || self.queue.iter().filter(|queued| queued.due_at <= now);
        let group = due().min_by_key(|queued| Reverse(queued.alert.severity))?.group.clone();
        let mut alerts: Vec<&Alert> =
            due().filter(|queued| queued.group == group).map(|queued| &queued.alert).collect();
        alerts.sort_by_key(|alert| (alert.resolved_at.is_some(), Reverse(alert.severity)));
        let alerts = alerts.into_iter().take(MAX_BATCH).cloned().collect();
        self.sending = true;
        Some(Batch { group, alerts })
    }

    /// `pace` is the least time between two messages to this receiver.
    pub fn finish(
        &mut self,
        batch: &Batch,
        outcome: Result<(), Failure>,
        pace: Duration,
        now: Time,
    ) {
        self.sending = false;
        self.error = outcome.as_ref().err().map(|failure| failure.message.clone());
        if let Err(Failure { is_final: false, retry_after, .. }) = outcome {
            let backoff = MAX_BACKOFF.min(Duration::from_secs(1 << self.failures.min(8)));
            self.retry_at = now.plus(backoff.max(retry_after.unwrap_or_default()));
            self.failures += 1;
            return;
        }
        (self.retry_at, self.failures) = (now.plus(pace), 0);
        self.sent_at = outcome.map_or(self.sent_at, |()| Some(now));
        // An alert that resolved while it was being sent has still to be told.
        let is_told = |queued: &mut Queued| {
            batch.alerts.iter().any(|it| it.id == queued.alert.id && it.state == queued.alert.state)
        };
        let interval = self.queue.extract_if(.., is_told).map(|it| it.group_interval).max();
        let had_firing = batch.alerts.iter().any(|alert| alert.resolved_at.is_none());
        if let Some(interval) = interval.filter(|_| had_firing && batch.alerts.len() < MAX_BATCH) {
            let until = now.plus(interval);
            self.resting.retain(|(group, rest)| *group != batch.group && *rest > now);
            self.resting.push((batch.group.clone(), until));
            let waiting = self.queue.iter_mut().filter(|queued| queued.group == batch.group);
            waiting.for_each(|queued| queued.due_at = until);
        }
    }
}
