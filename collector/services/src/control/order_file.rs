//! The orders in force and the messages on their way: in memory, and in `orders.json`.
//!
//! Collectors that have heard the same orders agree, in whatever order they heard them:
//! - A resume lifts every earlier pause and stop of its target.
//! - A stop outranks a pause, even a later one that was given in ignorance of it.
//! - The message that comes with a pause, stop or resume ends when that order is replaced.

use std::path::PathBuf;

use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use spanwarden_core::model::Time;
use spanwarden_runtime::{clock, data_dir};
use xxhash_rust::xxh3::xxh3_64;

use super::{Action, FORMAT, Order, check_format};
use crate::Refusal;

const MAX_STANDING: usize = 10_000;
const MAX_MESSAGES: usize = 1000;
const MAX_HEARERS: usize = 1000;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PendingMessage {
    pub order: Order,
    /// Hashes of the runs that have had it.
    pub heard_by: Vec<u64>,
}

impl PendingMessage {
    pub fn was_heard_by(&self, run_id: &str) -> bool {
        self.heard_by.contains(&xxh3_64(run_id.as_bytes()))
    }

    /// Returns whether that is news.
    fn note_hearer(&mut self, run_id: &str) -> bool {
        let is_new = self.heard_by.len() < MAX_HEARERS && !self.was_heard_by(run_id);
        self.heard_by.extend(is_new.then(|| xxh3_64(run_id.as_bytes())));
        is_new
    }

    /// That of a pause or a stop is part of its order, and is not listed or withdrawn apart from it.
    fn is_pending(&self, now: Time) -> bool {
        let has_hearers_left = self.order.run_id.is_none() || self.heard_by.is_empty();
        !self.order.restrains() && self.order.speaks(now) && has_hearers_left
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct OrderFile {
    version: u32,
    /// By [`Order::key`]: each target's latest stop or resume, a later pause, and withdrawals.
    standing: HashMap<String, Order>,
    #[serde(rename = "letters")]
    messages: Vec<PendingMessage>,
    /// Given here, and not in ClickHouse yet.
    unshared: Vec<Order>,
    #[serde(skip)]
    unsaved: bool,
}

fn is_later(order: &Order, than: &Order) -> bool {
    (order.time, &order.id) > (than.time, &than.id)
}

impl OrderFile {
    /// Returns whether the order was news.
    fn apply(&mut self, order: &Order, now: Time) -> bool {
        let replaces = self.takes(order, now);
        if replaces {
            self.standing.insert(order.key(), order.clone());
            let pause = order.pause_key();
            if order.ends_pauses()
                && self.standing.get(&pause).is_some_and(|it| is_later(order, it))
            {
                self.standing.remove(&pause);
            }
        }
        let is_new = self.messages.iter().all(|it| it.order.id != order.id);
        let speaks = is_new && self.may_speak(order, now);
        if speaks {
            self.messages.push(PendingMessage { order: order.clone(), heard_by: Vec::new() });
        }
        replaces || speaks
    }

    fn takes(&self, order: &Order, now: Time) -> bool {
        let beats = |key: &str| self.standing.get(key).map(|known| is_later(order, known));
        match order.action {
            Action::Message => false,
            Action::Withdraw => beats(&order.key()).unwrap_or(order.stands(now)),
            Action::Pause => {
                beats(&order.target()) != Some(false)
                    && beats(&order.key()).unwrap_or(order.stands(now))
            }
            Action::Stop | Action::Resume => beats(&order.key())
                .unwrap_or(order.stands(now) || beats(&order.pause_key()) == Some(true)),
        }
    }

    fn may_speak(&self, order: &Order, now: Time) -> bool {
        let is_current = || self.standing.get(&order.key()).is_some_and(|it| it.id == order.id);
        order.speaks(now)
            && (order.action == Action::Message || is_current())
            && !self.standing.contains_key(&Order::withdrawal_key(&order.id))
    }

    fn forget_old(&mut self, now: Time) {
        self.standing.retain(|_, order| order.stands(now));
        let mut messages = std::mem::take(&mut self.messages);
        messages.retain(|message| self.may_speak(&message.order, now));
        messages.drain(..messages.len().saturating_sub(MAX_MESSAGES));
        self.messages = messages;
    }

    /// The stop of a target, else its pause, else the resume that lifted them.
    fn in_force(&self, target: &str) -> Option<&Order> {
        let last = self.standing.get(target);
        let stop = last.filter(|order| order.action == Action::Stop);
        stop.or_else(|| self.standing.get(&format!("pause:{target}"))).or(last)
    }

    /// Why the order cannot be given. `expected` is the order that its giver saw in force.
    fn conflict(&self, order: &Order, expected: Option<&str>) -> Option<String> {
        let known = self.in_force(&order.target());
        let state = known.map_or("not paused or stopped".to_owned(), Order::outcome);
        if order.action == Action::Pause && known.is_some_and(|it| it.action == Action::Stop) {
            return Some(format!("{} is {state}; a pause would not lift that", order.subject()));
        }
        if expected.is_some_and(|id| known.is_none_or(|it| it.id != id)) {
            return Some(format!(
                "that order is no longer in force: {} is {state}",
                order.subject()
            ));
        }
        let is_full = known.is_none() && self.standing.len() >= MAX_STANDING;
        (is_full || self.unshared.len() >= MAX_STANDING)
            .then(|| format!("there are {MAX_STANDING} orders already"))
    }
}

pub(super) struct Orders {
    path: PathBuf,
    /// Never held while the disk is awaited, since every question reads it.
    state: Mutex<OrderFile>,
    writing: Mutex<()>,
}

impl Orders {
    pub fn open(path: PathBuf) -> anyhow::Result<Self> {
        let file: Option<serde_json::Value> = data_dir::read_json(&path)?;
        let version = file.and_then(|file| u32::try_from(file["version"].as_u64()?).ok());
        check_format(version.unwrap_or(FORMAT), &path)?;
        let mut state =
            OrderFile { version: FORMAT, ..data_dir::read_json(&path)?.unwrap_or_default() };
        // An older file has its pauses under their targets.
        state.standing = state.standing.drain().map(|(_, order)| (order.key(), order)).collect();
        state.forget_old(clock::now());
        Ok(Self { path, state: Mutex::new(state), writing: Mutex::default() })
    }

    /// The stricter of the orders for a run and for its agent, or else the later.
    pub fn governing(&self, run_id: &str, agent: &str) -> Option<Order> {
        let state = self.state.lock();
        if state.standing.is_empty() {
            return None;
        }
        let targets = [format!("run:{run_id}"), format!("agent:{agent}")];
        let orders = targets.iter().filter_map(|target| state.in_force(target));
        orders.max_by_key(|order| (order.standing(), order.time)).cloned()
    }

    /// The pauses and stops in force.
    pub fn restraints(&self) -> Vec<Order> {
        let (state, now) = (self.state.lock(), clock::now());
        let rules = |order: &&Order| {
            state.in_force(&order.target()).is_some_and(|first| first.id == order.id)
        };
        let standing = state.standing.values().filter(|it| it.restrains() && it.stands(now));
        standing.filter(rules).cloned().collect()
    }

    /// The messages that some run may yet get.
    pub fn pending(&self) -> Vec<PendingMessage> {
        let now = clock::now();
        self.state.lock().messages.iter().filter(|it| it.is_pending(now)).cloned().collect()
    }

    /// The orders whose messages this run has not had yet.
    pub fn deliver(&self, run_id: &str, agent: &str) -> Vec<Order> {
        let mut state = self.state.lock();
        let mut delivered = Vec::new();
        for message in &mut state.messages {
            let order = &message.order;
            let is_ours =
                order.run_id.as_deref() == Some(run_id) || order.agent.as_deref() == Some(agent);
            if is_ours && order.speaks(clock::now()) && message.note_hearer(run_id) {
                delivered.push(message.order.clone());
            }
        }
        state.unsaved |= !delivered.is_empty();
        delivered
    }

    /// Another collector has given a message to a run.
    pub fn note_delivery(&self, order_id: &str, run_id: &str) {
        let mut state = self.state.lock();
        let message = state.messages.iter_mut().find(|it| it.order.id == order_id);
        let is_news = message.is_some_and(|message| message.note_hearer(run_id));
        state.unsaved |= is_news;
    }

    /// The order takes effect once it is on disk.
    pub fn give(&self, order: &mut Order, expected: Option<&str>) -> Result<(), Refusal> {
        let _turn = self.writing.lock();
        let (mut next, now) = (self.state.lock().clone(), clock::now());
        next.forget_old(now);
        if let Some(why) = next.conflict(order, expected) {
            return Err(Refusal::Conflict(why));
        }
        // Those that it replaces may come from a collector whose clock is ahead.
        let keys = [order.target(), order.pause_key()];
        let replaced = keys.iter().filter_map(|key| next.standing.get(key));
        order.time = replaced.map(|known| Time(known.time.0 + 1)).fold(now, Time::max);
        let add = |state: &mut OrderFile| {
            state.apply(order, now);
            state.forget_old(now);
            state.unshared.push(order.clone());
        };
        add(&mut next);
        data_dir::write_json(&self.path, &next)?;
        add(&mut self.state.lock());
        Ok(())
    }

    /// Takes in the orders of other collectors, and returns whether any was news.
    pub fn merge(&self, orders: &[Order]) -> bool {
        // An old resume is not kept, so the pause that it lifted must not be taken in again.
        let ends: HashMap<String, &Order> =
            orders.iter().filter(|it| it.ends_pauses()).map(|it| (it.target(), it)).collect();
        let is_lifted = |order: &Order| {
            order.action == Action::Pause
                && ends.get(&order.target()).is_some_and(|end| is_later(end, order))
        };
        let (mut state, now) = (self.state.lock(), clock::now());
        let news = orders.iter().filter(|it| !is_lifted(it) && state.apply(it, now)).count();
        state.forget_old(now);
        state.unsaved |= news > 0;
        news > 0
    }

    /// Drops the orders and messages for some runs.
    pub fn forget(&self, is_erased: impl Fn(&str) -> bool) -> anyhow::Result<()> {
        let _turn = self.writing.lock();
        let stays = |order: &Order| !order.run_id.as_deref().is_some_and(&is_erased);
        let mut state = self.state.lock();
        state.standing.retain(|_, order| stays(order));
        state.messages.retain(|message| stays(&message.order));
        let copy = state.clone();
        drop(state);
        data_dir::write_json(&self.path, &copy)
    }

    pub fn unshared(&self) -> Vec<Order> {
        self.state.lock().unshared.clone()
    }

    pub fn mark_shared(&self, count: usize) {
        let mut state = self.state.lock();
        state.unshared.drain(..count);
        state.unsaved |= count > 0;
    }

    pub fn has_unsaved(&self) -> bool {
        self.state.lock().unsaved
    }

    /// Saves what nobody was promised: deliveries, and the orders of others.
    pub fn save_quietly(&self) {
        let _turn = self.writing.lock();
        let mut state = self.state.lock();
        state.unsaved = false;
        state.forget_old(clock::now());
        let copy = state.clone();
        drop(state);
        if let Err(error) = data_dir::write_json(&self.path, &copy) {
            tracing::warn!("{error:#}");
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn order(action: Action, minutes_ago: u64, message: Option<&str>) -> Order {
        Order {
            id: format!("{}-{minutes_ago}", action.as_str()),
            action,
            run_id: None,
            agent: Some("a".into()),
            message: message.map(Into::into),
            by: "ana".into(),
            time: clock::now().minus(Duration::from_mins(minutes_ago)),
            withdraws: None,
        }
    }

    /// What a new run meets, which must be the same however three orders were heard.
    fn check(given: [Order; 3], standing: Action, messages: &[&str]) {
        for turns in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
            let folder = tempfile::tempdir().unwrap();
            let orders = Orders::open(folder.path().join("orders.json")).unwrap();
            for at in turns {
                orders.merge(&given[at..=at]);
            }
            assert_eq!(orders.governing("r", "a").unwrap().action, standing, "{turns:?}");
            let heard = orders.deliver("r", "a");
            assert_eq!(
                heard.iter().flat_map(|it| it.message.as_deref()).collect::<Vec<_>>(),
                messages
            );
            assert!(!orders.merge(&given));
        }
    }

    #[test]
    fn collectors_agree_in_whatever_order_they_hear() {
        use Action::{Message, Pause, Resume, Stop, Withdraw};
        let abort = |minutes_ago| order(Stop, minutes_ago, Some("Abort"));
        check([order(Pause, 3, Some("Wait")), abort(2), order(Resume, 1, None)], Resume, &[]);
        check([order(Pause, 90, Some("Wait")), abort(60), order(Pause, 1, None)], Stop, &["Abort"]);
        check([abort(3), order(Resume, 2, None), order(Pause, 1, Some("Wait"))], Pause, &["Wait"]);
        let hurry = order(Message, 2, Some("Hurry"));
        let withdrawal =
            Order { withdraws: Some(hurry.id.clone()), ..order(Withdraw, 1, Some("Hurry")) };
        check([order(Pause, 3, None), hurry, withdrawal], Pause, &[]);
    }

    #[test]
    fn a_pause_that_was_lifted_long_ago_stays_lifted() {
        let folder = tempfile::tempdir().unwrap();
        let orders = Orders::open(folder.path().join("orders.json")).unwrap();
        let rows = [order(Action::Resume, 20_000, None), order(Action::Pause, 20_001, None)];
        assert!(orders.merge(&rows[1..]) && orders.merge(&rows));
        assert!(!orders.merge(&rows) && orders.restraints().is_empty());
    }
}
