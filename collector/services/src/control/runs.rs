//! The gate's memory of each run and each conversation, within a bound on them all.

use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use spanwarden_core::dialect::derived_id;
use spanwarden_core::gate::{Memory, Recall};
use spanwarden_core::model::{Run, Time, TraceId};
use spanwarden_runtime::clock;
use tokio::sync::OwnedMutexGuard;

use super::steps::trace_of;

const MAX_BYTES: usize = 64 << 20;
const MAX_TURNS: usize = 4096;
const PASTS_AT_ONCE: usize = 100;
const KNOWN_TURNS: usize = 16;
const MAX_WANTED: usize = 1000;
/// A run that has asked nothing for this long starts afresh, from its spans.
const RUN_IDLE: Duration = Duration::from_hours(1);
const CONVERSATION_IDLE: Duration = Duration::from_hours(7 * 24);

pub(super) type Slot<T = Remembered> = Arc<tokio::sync::Mutex<T>>;

/// Two agents may number their conversations alike.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ConversationKey {
    agent: String,
    id: String,
}

pub(super) struct Remembered {
    trace_id: TraceId,
    pub memory: Memory,
    /// The revision of the run that was last taken in.
    pub seen: Weak<Run>,
    /// The conversation's, or the run's own if it is part of none.
    recall: Slot<Recall>,
    conversation: Option<ConversationKey>,
    /// The key under which the conversation's stored turns were last looked for.
    looked_under: Option<TraceId>,
}

/// The sole right to a run's memory and to its conversation's.
pub(super) struct Turn {
    pub run: OwnedMutexGuard<Remembered>,
    pub recall: OwnedMutexGuard<Recall>,
}

struct Kept<T> {
    slot: Slot<T>,
    bytes: usize,
    asked: Time,
    /// A conversation's runs, by which it is found when one is erased. A full list matches any.
    turns: Vec<TraceId>,
}

#[derive(Default)]
struct All {
    runs: HashMap<String, Kept<Remembered>>,
    conversations: HashMap<ConversationKey, Kept<Recall>>,
    bytes: usize,
    last_asked: Time,
    /// Runs whose spans may be in ClickHouse only.
    wanted: HashSet<TraceId>,
    /// Conversations that may have stored turns, by their key in ClickHouse.
    wanted_pasts: HashMap<TraceId, ConversationKey>,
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
        let (memory, recall) = (Memory::new(agent, now), Slot::default());
        let slot = Slot::new(
            Remembered {
                trace_id: trace_of(run_id),
                memory,
                seen: Weak::new(),
                recall,
                conversation: None,
                looked_under: None,
            }
            .into(),
        );
        all.runs.insert(
            run_id.to_owned(),
            Kept { slot: slot.clone(), bytes: 0, asked: now, turns: Vec::new() },
        );
        (slot, true)
    }

    /// Waits for the run's memory. The run belongs to the first conversation that is named for it.
    pub async fn lock(&self, slot: Slot, conversation_id: Option<&str>) -> Turn {
        let mut run = slot.lock_owned().await;
        if let Some(id) = conversation_id.filter(|id| !id.is_empty() && run.conversation.is_none())
        {
            let agent = run.memory.agent().to_owned();
            run.conversation = Some(ConversationKey { agent, id: id.to_owned() });
        }
        if let Some(key) = run.conversation.clone() {
            let (mut all, asked) = (self.0.lock(), clock::now());
            let first = || Kept { slot: run.recall.clone(), bytes: 0, asked, turns: Vec::new() };
            let kept = all.conversations.entry(key).or_insert_with(first);
            kept.asked = asked;
            let is_new = kept.turns.is_empty() || !Arc::ptr_eq(&run.recall, &kept.slot);
            if is_new && kept.turns.len() < MAX_TURNS {
                kept.turns.push(run.trace_id);
            }
            run.recall = kept.slot.clone();
        }
        let mut recall = run.recall.clone().lock_owned().await;
        recall.begin_turn(run.trace_id);
        Turn { run, recall }
    }

    pub fn known(&self, id: TraceId) -> Option<Slot> {
        let all = self.0.lock();
        if all.runs.is_empty() {
            return None;
        }
        all.runs.get(&id.to_string()).map(|kept| kept.slot.clone())
    }

    /// Notes a run's new size, and lets the longest silent go if that is too much.
    pub fn weigh(&self, run_id: &str, turn: &Turn) {
        let (mut own, recalled) = (turn.run.memory.bytes() + run_id.len(), turn.recall.bytes());
        let all = &mut *self.0.lock();
        match turn.run.conversation.as_ref().and_then(|key| all.conversations.get_mut(key)) {
            Some(kept) => kept.resize(recalled + size_of_val(&kept.turns[..]), &mut all.bytes),
            None => own += recalled,
        }
        if let Some(kept) = all.runs.get_mut(run_id) {
            kept.resize(own, &mut all.bytes);
        }
        if all.bytes > MAX_BYTES {
            // An eighth at a time, so that the search is rare.
            let runs = all.runs.values().map(|kept| kept.asked);
            let mut times: Vec<Time> =
                runs.chain(all.conversations.values().map(|kept| kept.asked)).collect();
            let eighth = times.len() / 8;
            let until = *times.select_nth_unstable(eighth).1;
            all.forget(|_, asked| asked <= until, |_, asked| asked <= until);
        }
    }

    /// Returns the bytes still held.
    pub fn forget_idle(&self) -> usize {
        let (mut all, now) = (self.0.lock(), clock::now());
        all.forget(
            |_, asked| now.since(asked) > RUN_IDLE,
            |_, asked| now.since(asked) > CONVERSATION_IDLE,
        );
        all.bytes
    }

    /// Forgets the runs, their conversations, which hold what they read, and one more by its id.
    pub async fn forget(&self, traces: &HashSet<TraceId>, conversation: Option<&str>) {
        let recalls = {
            let mut all = self.0.lock();
            let is_hit = |key: &ConversationKey, turns: &[TraceId]| {
                let may_have =
                    turns.len() == MAX_TURNS || turns.iter().any(|id| traces.contains(id));
                may_have || conversation == Some(&key.id)
            };
            let hit = all.conversations.iter().filter(|(key, kept)| is_hit(key, &kept.turns));
            let hit: HashMap<_, _> =
                hit.map(|(key, kept)| (key.clone(), kept.slot.clone())).collect();
            all.forget(|id, _| traces.contains(&trace_of(id)), |key, _| hit.contains_key(key));
            hit
        };
        // Their other runs still share them.
        for recall in recalls.into_values() {
            *recall.lock().await = Recall::default();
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

    /// Asks for the stored turns of the run's conversation, which are kept by `service`.
    pub fn want_past(&self, run: &mut Remembered, service: &str) {
        let Some(key) = &run.conversation else { return };
        let stored_key = derived_id(service, &key.id, "");
        if run.looked_under.replace(stored_key) != Some(stored_key) {
            self.want_pasts([(stored_key, key.clone())]);
        }
    }

    /// The stored key of a conversation whose only turn in memory is this one.
    pub fn unknown_past(&self, run: &Remembered) -> Option<(TraceId, ConversationKey)> {
        let (stored_key, key) = (run.looked_under?, run.conversation.clone()?);
        let is_first = self.0.lock().conversations.get(&key)?.turns == [run.trace_id];
        is_first.then_some((stored_key, key))
    }

    pub fn want_pasts(&self, pasts: impl IntoIterator<Item = (TraceId, ConversationKey)>) {
        let wanted = &mut self.0.lock().wanted_pasts;
        let room = MAX_WANTED - wanted.len();
        wanted.extend(pasts.into_iter().take(room));
    }

    /// Some of the wanted conversations, and their latest turns that the gate was asked in.
    pub fn take_wanted_pasts(&self) -> (HashMap<TraceId, ConversationKey>, Vec<TraceId>) {
        let all = &mut *self.0.lock();
        let pasts: HashMap<_, _> =
            all.wanted_pasts.extract_if(|_, _| true).take(PASTS_AT_ONCE).collect();
        let kept = pasts.values().filter_map(|key| all.conversations.get(key));
        let known =
            kept.flat_map(|kept| kept.turns.iter().rev().take(KNOWN_TURNS)).copied().collect();
        (pasts, known)
    }

    pub fn recall(&self, key: &ConversationKey) -> Option<Slot<Recall>> {
        self.0.lock().conversations.get(key).map(|kept| kept.slot.clone())
    }

    pub fn take_wanted(&self) -> Vec<TraceId> {
        self.0.lock().wanted.drain().collect()
    }
}

impl<T> Kept<T> {
    fn resize(&mut self, bytes: usize, total: &mut usize) {
        *total = *total + bytes - std::mem::replace(&mut self.bytes, bytes);
    }
}

impl All {
    /// Each test is given a key, and when it was last asked about.
    fn forget(
        &mut self,
        run: impl Fn(&str, Time) -> bool,
        conversation: impl Fn(&ConversationKey, Time) -> bool,
    ) {
        let runs = self.runs.extract_if(|id, kept| run(id, kept.asked));
        let conversations =
            self.conversations.extract_if(|key, kept| conversation(key, kept.asked));
        let sizes =
            runs.map(|(_, kept)| kept.bytes).chain(conversations.map(|(_, kept)| kept.bytes));
        self.bytes -= sizes.sum::<usize>();
    }
}
