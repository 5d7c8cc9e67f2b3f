//! All that alerting must remember. It is kept in the data folder, so none of it needs ClickHouse.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use spanwarden_core::model::{Source, SpanId, Time};

use super::lifecycle::{self, Active, Tracked};
use super::model::{Alert, AlertState, Labels, Silence};
use super::outbox::Outbox;
use super::rule::{Reading, Rule, fingerprint};
use super::settings::{Destination, ReceiverKind, Settings};

pub const FORMAT: u32 = 1;
/// Enough for the findings of a journal's replay; older ones are looked up in ClickHouse.
const MAX_RAISED: usize = 4096;
const MAX_UNSTORED: usize = 20_000;
const MAX_ACTIVE: usize = 10_000;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub format: u32,
    /// This collector's name among those that share a ClickHouse.
    pub collector: String,
    /// The findings of every request that arrived before this have been put to the rules.
    pub heard_until: Time,
    /// Alerts on findings are not here: they need nothing more once they are raised.
    pub active: Active,
    /// The ids of the latest alerts on findings.
    raised: VecDeque<SpanId>,
    /// Revisions that ClickHouse does not have yet, by id.
    pub unstored: BTreeMap<String, Alert>,
    pub silences: BTreeMap<String, Silence>,
    pub unstored_silences: BTreeSet<String>,
    pub outboxes: BTreeMap<String, Outbox>,
    /// The agents whose latest run was not live. An event names only its agent.
    pub sources: BTreeMap<String, Source>,

    /// Whether this collector answers for the alerts of the shared kinds.
    #[serde(skip)]
    pub leading: bool,
    /// Something changed that should be saved, stored or sent.
    #[serde(skip)]
    pub dirty: bool,
    /// An alert or a silence changed, and the event stream has not been told.
    #[serde(skip)]
    pub has_news: bool,
    /// Notifications given up, by receiver, that are not counted in the metrics yet.
    #[serde(skip)]
    pub dropped: BTreeMap<String, usize>,
}

impl State {
    pub fn is_silenced(&self, labels: &Labels, now: Time) -> bool {
        self.silences.values().any(|silence| silence.covers(labels, now))
    }

    pub fn has_raised(&self, id: &str) -> bool {
        id.parse().is_ok_and(|id| self.raised.contains(&id))
    }

    /// Records and sends an alert on a finding, unless that was done before.
    pub fn raise(&mut self, mut alert: Alert, settings: &Settings, now: Time) {
        if self.has_raised(&alert.id) {
            return;
        }
        if self.raised.len() == MAX_RAISED {
            self.raised.pop_front();
        }
        self.raised.extend(alert.id.parse::<SpanId>());
        self.notify_if_due(&mut alert, settings, now);
        self.record(alert);
    }

    /// Fires an alert on a finding that a review had resolved, and sends it as if it were new.
    pub fn fire_again(&mut self, mut alert: Alert, settings: &Settings, now: Time) {
        (alert.state, alert.resolved_at, alert.notified_at) = (AlertState::Firing, None, None);
        alert.touch(now);
        self.notify_if_due(&mut alert, settings, now);
        self.record(alert);
    }

    /// Starts an alert on an event. The same event again is passed over, and news under the same
    /// key, such as a pattern that is back, takes the old alert's place.
    pub fn begin(&mut self, mut alert: Alert, settings: &Settings, now: Time) {
        let key = fingerprint(&alert.labels);
        if self.active.get(&key).is_some_and(|known| known.alert.summary == alert.summary) {
            return;
        }
        if let Some(old) = self.active.remove(&key) {
            self.record(old.alert.resolved(now));
        }
        self.notify_if_due(&mut alert, settings, now);
        self.record(alert.clone());
        if self.active.len() < MAX_ACTIVE {
            self.active.insert(key, Tracked { alert, held_at: now });
        }
    }

    /// Resolves the active alerts that are `over`.
    pub fn end(&mut self, over: impl Fn(&Alert) -> bool, settings: &Settings, now: Time) {
        let ended: Vec<_> = self.active.extract_if(.., |_, it| over(&it.alert)).collect();
        for (_, tracked) in ended {
            self.close(tracked.alert.resolved(now), settings, now);
        }
    }

    pub fn apply(&mut self, rule: &Rule, reading: Reading, settings: &Settings, now: Time) {
        let changed = lifecycle::advance(&mut self.active, rule, reading, now);
        let any = !changed.is_empty();
        for alert in changed {
            match alert.state {
                AlertState::Resolved => self.close(alert, settings, now),
                _ => self.record(alert),
            }
        }
        if any {
            self.notify_active(settings, now);
        }
    }

    /// What the passing of time brings: ends, reminders, and silences that begin or end.
    pub fn sweep(&mut self, settings: &Settings, now: Time) {
        let expired = |it: &mut Tracked| it.alert.expires_at.is_some_and(|time| time <= now);
        // The history knows of the end already, and it is no news to a receiver.
        self.dirty |= self.active.extract_if(.., |_, it| expired(it)).count() > 0;
        let unstored = &self.unstored_silences;
        self.silences.retain(|id, silence| silence.ends_at > now || unstored.contains(id));
        self.notify_active(settings, now);

        self.outboxes.retain(|name, _| settings.receiver(name).is_some());
        for (name, outbox) in &mut self.outboxes {
            let before = outbox.len();
            let covered =
                |alert: &Alert| self.silences.values().any(|it| it.covers(&alert.labels, now));
            outbox.withdraw(|alert| alert.state == AlertState::Firing && covered(alert));
            *self.dropped.entry(name.clone()).or_default() += outbox.give_up_old(now);
            self.dirty |= outbox.len() != before;
        }
    }

    /// Alertmanager takes an alert for resolved unless it hears of it again.
    pub fn remind_alertmanagers(&mut self, settings: &Settings, now: Time) {
        let told = |alert: &&Alert| alert.notified_at.is_some() && !alert.silenced;
        let alerts = self.active.values().map(|it| &it.alert).filter(|it| self.answers_for(it));
        for alert in alerts.filter(told).cloned().collect::<Vec<_>>() {
            let mut destinations = settings.destinations(&alert.labels);
            destinations.retain(|it| it.receiver.kind == ReceiverKind::Alertmanager);
            self.enqueue(&alert, destinations, now);
        }
    }

    pub fn keep_silence(&mut self, silence: Silence) {
        self.unstored_silences.insert(silence.id.clone());
        self.silences.insert(silence.id.clone(), silence);
        (self.dirty, self.has_news) = (true, true);
    }

    /// Takes in the stored silences, ended ones too. The later revision of each wins.
    pub fn merge_silences(&mut self, stored: Vec<Silence>, now: Time) {
        for silence in stored {
            let is_news = match self.silences.get(&silence.id) {
                Some(known) => known.updated_at < silence.updated_at,
                None => silence.ends_at > now,
            };
            if is_news {
                self.silences.insert(silence.id.clone(), silence);
                (self.dirty, self.has_news) = (true, true);
            }
        }
    }

    /// Puts `stored` in the place of this collector's own view of the shared alerts.
    pub fn replace_shared(&mut self, stored: Vec<Alert>, now: Time) {
        let before = self.active.len();
        self.active.retain(|_, tracked| !tracked.alert.kind.is_shared());
        self.dirty |= self.active.len() != before || !stored.is_empty();
        for alert in stored {
            // Two collectors that were cut off from each other may each have started one.
            let twin =
                self.active.insert(fingerprint(&alert.labels), Tracked { alert, held_at: now });
            if let Some(twin) = twin {
                self.record(twin.alert.resolved(now));
            }
        }
    }

    fn answers_for(&self, alert: &Alert) -> bool {
        self.leading || !alert.kind.is_shared()
    }

    fn notify_active(&mut self, settings: &Settings, now: Time) {
        let mut active = std::mem::take(&mut self.active);
        for Tracked { alert, .. } in active.values_mut() {
            if self.answers_for(alert) && self.notify_if_due(alert, settings, now) {
                alert.touch(now);
                self.record(alert.clone());
            }
        }
        self.active = active;
    }

    /// Sends a firing alert that is new, out of a silence, or due a reminder. Returns whether the
    /// alert changed.
    fn notify_if_due(&mut self, alert: &mut Alert, settings: &Settings, now: Time) -> bool {
        let was_silenced = alert.silenced;
        alert.silenced = self.is_silenced(&alert.labels, now);
        let reminds =
            |last: Time| alert.expires_at.is_none() && now.since(last) >= settings.repeat_interval;
        let is_due = was_silenced || alert.notified_at.is_none_or(reminds);
        let is_sent = alert.state == AlertState::Firing && alert.source != Source::Demo;
        if is_due && is_sent && !alert.silenced {
            let destinations = settings.destinations(&alert.labels);
            if !destinations.is_empty() {
                alert.notified_at = Some(now);
                self.enqueue(alert, destinations, now);
                return true;
            }
        }
        was_silenced != alert.silenced
    }

    /// Whoever was told that it fired is told that it is over, silence or not.
    pub fn close(&mut self, alert: Alert, settings: &Settings, now: Time) {
        if alert.notified_at.is_some() {
            let mut destinations = settings.destinations(&alert.labels);
            destinations.retain(|it| it.receiver.send_resolved);
            self.enqueue(&alert, destinations, now);
        }
        self.record(alert);
    }

    fn enqueue(&mut self, alert: &Alert, destinations: Vec<Destination<'_>>, now: Time) {
        for Destination { receiver, group, group_interval } in destinations {
            // Alertmanager does its own grouping.
            let (group, interval) = match receiver.kind {
                ReceiverKind::Alertmanager => (Labels::new(), Duration::ZERO),
                _ => (group, group_interval),
            };
            let outbox = self.outboxes.entry(receiver.name.clone()).or_default();
            if !outbox.push(alert.clone(), group, interval, now) {
                *self.dropped.entry(receiver.name.clone()).or_default() += 1;
            }
            self.dirty = true;
        }
    }

    fn record(&mut self, alert: Alert) {
        if self.unstored.len() < MAX_UNSTORED || self.unstored.contains_key(&alert.id) {
            self.unstored.insert(alert.id.clone(), alert);
        }
        (self.dirty, self.has_news) = (true, true);
    }
}
