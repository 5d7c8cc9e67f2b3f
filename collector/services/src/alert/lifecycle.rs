//! Pending, firing, resolved. Live evaluation and backtests share this, and it does no I/O.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use spanwarden_core::model::Time;

use super::model::{Alert, AlertState};
use super::rule::{Reading, Rule, fingerprint};

#[derive(Serialize, Deserialize)]
pub struct Tracked {
    pub alert: Alert,
    /// When its condition last held.
    pub held_at: Time,
}

/// The alerts that are pending or firing, by the fingerprint of their labels.
pub type Active = BTreeMap<u64, Tracked>;

impl Alert {
    /// The latest revision wins in ClickHouse, also where clocks differ or step back.
    pub fn touch(&mut self, now: Time) {
        self.updated_at = now.max(Time(self.updated_at.0 + 1));
    }

    pub fn resolved(mut self, now: Time) -> Self {
        self.state = AlertState::Resolved;
        self.resolved_at = Some(now.max(self.fired_at.unwrap_or(self.started_at)));
        self.touch(now);
        self
    }
}

/// Takes in a reading of the rule, and returns the alerts that it changed.
pub fn advance(active: &mut Active, rule: &Rule, reading: Reading, now: Time) -> Vec<Alert> {
    let mut changed = Vec::new();
    let mut kept: BTreeSet<u64> =
        reading.undecided.iter().map(|labels| fingerprint(&rule.labels_for(labels))).collect();
    for case in reading.cases {
        let fresh = rule.alert(case, now);
        let key = fingerprint(&fresh.labels);
        if !kept.insert(key) {
            continue;
        }
        let before = active.remove(&key).map(|tracked| tracked.alert);
        let mut alert = match before.clone() {
            None => fresh,
            Some(known) => {
                let Alert { summary, description, value, runbook_url, path, .. } = fresh;
                Alert { summary, description, value, runbook_url, path, ..known }
            }
        };
        if alert.state == AlertState::Pending && now.since(alert.started_at) >= rule.pending_for {
            (alert.state, alert.fired_at) = (AlertState::Firing, Some(now));
        }
        if before.as_ref() != Some(&alert) {
            alert.touch(now);
            changed.push(alert.clone());
        }
        active.insert(key, Tracked { alert, held_at: now });
    }
    let ended = active.extract_if(.., |key, Tracked { alert, held_at }| {
        let lingers =
            alert.state == AlertState::Firing && now.since(*held_at) < rule.keep_firing_for;
        alert.rule == rule.name && !kept.contains(key) && !lingers
    });
    changed.extend(ended.map(|(_, tracked)| tracked.alert.resolved(now)));
    changed
}
