//! The tool calls of one run, each counted once, whether the gate was asked about it, its span
//! arrived, or both.

use std::collections::VecDeque;

use foldhash::HashMap;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::NOT_RUN;
use crate::detect::fingerprint;
use crate::detect::risk::arguments;
use crate::model::{SpanId, Step, Time, head};

/// How far back a span finds its question, and a repeat its earlier attempts.
const MAX_CALLS: usize = 512;
const DENIAL_BYTES: usize = 160;
const MAX_KNOWN: usize = 2048;
/// Some models give every call the same id, and their loops must still count.
const MAX_RETRIES: u8 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Made,
    Held,
    Denied,
}

#[derive(Clone, Copy)]
pub(super) struct Call {
    pub id: SpanId,
    pub fate: Fate,
    pub time: Time,
    /// Of the arguments as asked, and as an operator changed them.
    fingerprints: [u64; 2],
    tool: u64,
    call_id: Option<u64>,
    /// How many more times the question may come again and be the same call.
    retries_left: u8,
    /// Its outcome has been taken in.
    ended: bool,
    /// That outcome came from a message, a log or a hook, so a span may yet tell of it again.
    second_hand: bool,
    /// A client reported that outcome, and telemetry has not.
    only_reported: bool,
    /// It was new to the run, or got a new answer, or a person spoke after it.
    progress: bool,
    failed: Option<bool>,
    /// How much of its result has been read. A client reports only the start of a long one.
    pub result_bytes: usize,
}

/// What a call answered last time.
#[derive(Clone, Copy, Default)]
pub(super) struct Known {
    pub result: Option<u64>,
    /// That answer differed from the one before.
    changing: bool,
    pub poll: Option<bool>,
}

/// How a finished step relates to the calls so far.
#[derive(Clone, Copy)]
pub(super) enum Tie {
    Asked(usize),
    /// Its outcome is known already, though perhaps not all of its result.
    Told(usize),
    New,
}

#[derive(Default)]
pub(super) struct Calls {
    recent: VecDeque<Call>,
    known: HashMap<u64, Known>,
    /// All calls, denied ones too.
    pub rounds: u32,
    pub made: u32,
    pub repeats: u32,
}

pub(super) fn fingerprint_of(step: &Step) -> u64 {
    let given = step.called_with.as_deref().or(step.arguments.as_deref()).unwrap_or(&Value::Null);
    fingerprint::call(&step.name, &arguments::unwrap(given))
}

fn call_id(step: &Step) -> Option<u64> {
    step.call_id.as_deref().filter(|id| !id.is_empty()).map(|id| xxh3_64(id.as_bytes()))
}

/// It came from a client, and from no span or log record.
fn is_reported(step: &Step) -> bool {
    step.span_id == SpanId::default()
}

/// Telemetry shows a denied call with our hint as its result, after a few words of the host's.
pub(super) fn shows_denial(step: &Step) -> bool {
    let said = step.result.as_deref().or(step.error_message.as_deref());
    step.denied || said.is_some_and(|text| head(text, DENIAL_BYTES).contains(NOT_RUN))
}

impl Calls {
    pub fn bytes(&self) -> usize {
        self.recent.capacity() * size_of::<Call>() + self.known.capacity() * 48
    }

    pub fn known(&self, fingerprint: u64) -> Option<Known> {
        self.known.get(&fingerprint).copied()
    }

    pub fn at(&self, index: usize) -> Call {
        self.recent[index]
    }

    pub fn find(&self, id: SpanId) -> Option<usize> {
        self.recent.iter().rposition(|call| call.id == id)
    }

    /// The earlier question that this one repeats, as a client does whose answer was lost.
    pub fn retried(&mut self, step: &Step, fingerprint: u64) -> Option<usize> {
        let id = Some(call_id(step)?);
        let index = self
            .recent
            .iter()
            .rposition(|it| it.call_id == id && it.fingerprints[0] == fingerprint)?;
        let call = Some(&mut self.recent[index]).filter(|call| !call.ended)?;
        call.retries_left = call.retries_left.checked_sub(1)?;
        Some(index)
    }

    /// An approval is for one call, so the same question afterwards is a new one.
    pub fn spend(&mut self, index: usize) {
        self.recent[index].retries_left = 0;
    }

    /// Adds a call that has not been made so far.
    pub fn add(
        &mut self,
        step: &Step,
        fingerprint: u64,
        fate: Fate,
        is_poll: bool,
        time: Time,
    ) -> usize {
        if self.recent.len() == MAX_CALLS {
            self.recent.pop_front();
        }
        self.rounds += 1;
        self.repeats += u32::from(!is_poll && self.known.contains_key(&fingerprint));
        self.recent.push_back(Call {
            id: step.id,
            fate,
            time,
            fingerprints: [fingerprint; 2],
            tool: xxh3_64(step.name.as_bytes()),
            call_id: call_id(step),
            retries_left: MAX_RETRIES,
            ended: false,
            second_hand: false,
            only_reported: false,
            progress: false,
            failed: None,
            result_bytes: 0,
        });
        self.recent.len() - 1
    }

    pub fn set_fate(&mut self, index: usize, fate: Fate) {
        self.recent[index].fate = fate;
    }

    pub fn make(&mut self, index: usize, fingerprint: u64) {
        if self.known.len() == MAX_KNOWN {
            self.known.clear();
        }
        let call = &mut self.recent[index];
        (call.fate, call.fingerprints[1]) = (Fate::Made, fingerprint);
        call.progress = !self.known.contains_key(&fingerprint);
        self.known.entry(fingerprint).or_default();
        self.made += 1;
    }

    /// A person's word starts the count of repeats anew, from this call on.
    pub fn mark_progress(&mut self, index: usize) {
        self.recent[index].progress = true;
    }

    pub fn last(&self) -> Option<usize> {
        self.recent.len().checked_sub(1)
    }

    /// By call id, else by tool, arguments and order.
    pub fn tie(&mut self, step: &Step, fingerprint: u64) -> Tie {
        let id = call_id(step);
        let has_id = |call: &Call| id.is_some() && call.call_id == id;
        let unseen = step.arguments.is_none().then(|| xxh3_64(step.name.as_bytes()));
        let is_alike =
            |call: &Call| call.fingerprints.contains(&fingerprint) || unseen == Some(call.tool);
        // A span may have an id that its client did not know, and some models use one id for all.
        let fits = |call: &Call| has_id(call) || id.is_none() || call.call_id.is_none();
        let is_echo = |call: &Call| call.only_reported && is_alike(call) && fits(call);
        if let Some(index) = self.recent.iter().position(is_echo).filter(|_| !is_reported(step)) {
            self.recent[index].only_reported = false;
            return Tie::Told(index);
        }
        let open = || self.recent.iter().enumerate().filter(|(_, call)| !call.ended);
        if let Some((index, _)) =
            open().filter(|(_, it)| has_id(it)).min_by_key(|(_, it)| !is_alike(it))
        {
            return Tie::Asked(index);
        }
        let second_hand = step.id != step.span_id;
        let is_told =
            |call: &Call| has_id(call) && is_alike(call) && (second_hand || call.second_hand);
        if let Some(index) = self.recent.iter().rposition(is_told) {
            return Tie::Told(index);
        }
        let denied = shows_denial(step);
        let alike = open().filter(|(_, call)| is_alike(call));
        let alike = alike.filter(|(_, call)| id.is_none() || call.call_id.is_none());
        let best = alike.min_by_key(|(_, call)| (call.fate != Fate::Made) != denied);
        best.map_or(Tie::New, |(index, _)| Tie::Asked(index))
    }

    /// Takes in how a call went.
    pub fn end(&mut self, index: usize, step: &Step, failed: bool, poll: bool) {
        let call = &mut self.recent[index];
        (call.ended, call.second_hand) = (true, step.id != step.span_id);
        call.only_reported = is_reported(step);
        call.result_bytes = step.result.as_deref().map_or(0, str::len);
        if call.fate != Fate::Made {
            return;
        }
        call.failed = Some(failed);
        let Some(said) = step.result.as_deref().or(step.error_message.as_deref()) else { return };
        let result = fingerprint::result(said);
        if let Some(known) = self.known.get_mut(&call.fingerprints[1]) {
            let changing = known.result.is_some_and(|earlier| earlier != result);
            *known = Known { result: Some(result), changing, poll: Some(poll) };
            call.progress |= changing;
        }
    }

    /// How often this call was made since the run last got anywhere, and when that began.
    pub fn fruitless(&self, fingerprint: u64) -> (u32, Option<Time>) {
        // Spans lag, so a call that brought news last time is taken to bring it still.
        if self.known(fingerprint).is_some_and(|known| known.changing) {
            return (0, None);
        }
        let (mut count, mut since) = (0, None);
        for call in self.recent.iter().rev() {
            if call.fate == Fate::Made && call.fingerprints[1] == fingerprint {
                (count, since) = (count + 1, Some(call.time));
            }
            if call.progress {
                break;
            }
        }
        (count, since)
    }

    /// Of the calls whose outcome is known.
    pub fn failures_running(&self) -> u32 {
        let outcomes = self.recent.iter().rev().filter_map(|call| call.failed);
        outcomes.take_while(|failed| *failed).count() as u32
    }
}
