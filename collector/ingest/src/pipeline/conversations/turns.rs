//! The turns of one conversation: which follows which, and which traces tell of the same turn.
//!
//! A coding agent can report one prompt in a trace, in log events and through its hook. Those that
//! overlap in time are one run. The *host* gives the run its id, and counts its *guests'* items.

use std::ops::{Range, RangeInclusive};

use spanwarden_core::model::{Text, Time, TraceId};
use xxhash_rust::xxh3::Xxh3Default;

/// How many of the turns after a late one are judged again.
const CORRECTED: usize = 100;
pub const ALWAYS: Range<Time> = Time(0)..Time(u64::MAX);

/// What a trace's id stands for. One that says more surely which turn it is hosts the others.
/// The numbers are stored.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    /// What a hook saw from a prompt to its answer.
    Hooked = 0,
    /// The events that name one prompt.
    Prompt = 1,
    #[default]
    Trace = 2,
    /// The events that name only their session.
    Session = 3,
}

impl Extent {
    pub const ALL: [Self; 4] = [Self::Hooked, Self::Prompt, Self::Trace, Self::Session];
}

/// The part of a guest that one host counts.
#[derive(Clone, PartialEq)]
pub struct Share {
    pub guest: TraceId,
    pub ended: Range<Time>,
    /// Of the whole guest.
    pub items: u32,
    /// Changes when the guest adds to this part.
    progress: u64,
}

/// What a verdict rested on and what it left, as hashes. Zero is none.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Basis {
    pub recalled: u64,
    pub joined: u64,
    pub remembered: u64,
}

#[derive(Default)]
pub struct Turn {
    pub id: TraceId,
    pub extent: Extent,
    pub start: Time,
    pub end: Time,
    pub items: u32,
    pub arrived: u32,
    pub running: bool,
    pub revision: u64,
    pub basis: Basis,
    /// What it left, as JSON. `None` while that is in ClickHouse only.
    pub memory: Option<Text>,
    /// The number of the batch that has, or will have, its latest row.
    pub batch: u64,
    pub is_guest: bool,
    pub shares: Vec<Share>,
}

pub struct Turns {
    /// In order of start time, then id, once arranged.
    pub all: Vec<Turn>,
    /// Every turn that starts in this time is here, and so is the one before the first.
    pub known: RangeInclusive<Time>,
}

impl Turn {
    /// The hash of the shares that it should be judged with.
    pub fn joined(&self) -> u64 {
        let mut hash = Xxh3Default::new();
        for share in &self.shares {
            hash.update(&share.guest.0);
            for number in [share.ended.start.0, share.ended.end.0, share.progress] {
                hash.update(&number.to_le_bytes());
            }
        }
        if self.shares.is_empty() { 0 } else { hash.digest() }
    }
}

impl Turns {
    pub fn new(all: Vec<Turn>) -> Self {
        Self { all, known: ALWAYS.start..=ALWAYS.end }
    }

    pub fn position(&self, id: TraceId) -> Option<usize> {
        self.all.iter().rposition(|turn| turn.id == id)
    }

    /// The turn, which is added if it is new. [`Self::arrange`] must follow.
    pub fn entry(&mut self, id: TraceId) -> &mut Turn {
        let at = self.position(id).unwrap_or_else(|| {
            self.all.push(Turn { id, ..Turn::default() });
            self.all.len() - 1
        });
        &mut self.all[at]
    }

    /// Puts the turns in order, and shares each guest out among the hosts that it overlaps. Every
    /// item goes to exactly one: the last to start before it ended, or else the first.
    pub fn arrange(&mut self) {
        self.all.sort_by_key(|turn| (turn.start, turn.id));
        for turn in &mut self.all {
            (turn.is_guest, turn.shares) = (false, Vec::new());
        }
        let mut reach: Vec<_> = self.all.iter().map(|turn| (turn.start, turn.end)).collect();
        for extent in [Extent::Prompt, Extent::Trace, Extent::Session] {
            let ranked = |at: usize| self.all[at].extent;
            let guests: Vec<_> = (0..reach.len()).filter(|at| ranked(*at) == extent).collect();
            let hosts = (0..reach.len()).filter(|at| ranked(*at) < extent);
            let hosts: Vec<_> =
                hosts.filter(|at| !self.all[*at].is_guest).map(|at| (at, reach[at])).collect();
            for guest in guests {
                let (start, end) = reach[guest];
                let overlapping = hosts.iter().filter(|(_, host)| host.0 <= end && start <= host.1);
                let own: Vec<usize> = overlapping.map(|(at, _)| *at).collect();
                for &host in &own {
                    reach[host] = (reach[host].0.min(start), reach[host].1.max(end));
                }
                self.share_out(guest, &own);
            }
        }
    }

    fn share_out(&mut self, guest: usize, hosts: &[usize]) {
        self.all[guest].is_guest = !hosts.is_empty();
        let Turn { id, extent, start, end, items, .. } = self.all[guest];
        let is_session = extent == Extent::Session;
        for (rank, &host) in hosts.iter().enumerate() {
            let is_first = rank == 0 && (!is_session || self.known.contains(&start));
            let from = if is_first { ALWAYS.start } else { self.all[host].start };
            let last = if is_session { *self.known.end() } else { ALWAYS.end };
            let before = hosts.get(rank + 1).map_or(last, |next| self.all[*next].start);
            // A session's events go on and on, and must not outdate each of its turns each time.
            let progress = if is_session && before <= end { 0 } else { items.into() };
            self.all[host].shares.push(Share { guest: id, ended: from..before, items, progress });
        }
    }

    pub fn previous(&self, at: usize) -> Option<&Turn> {
        self.all[..at].iter().rfind(|turn| !turn.is_guest)
    }

    pub fn following(&self, at: usize) -> impl Iterator<Item = usize> {
        (at + 1..self.all.len()).filter(|at| !self.all[*at].is_guest)
    }

    /// The hash of the memory that the turn should be judged with.
    pub fn recalled(&self, at: usize) -> u64 {
        self.previous(at).map_or(0, |turn| turn.basis.remembered)
    }

    /// Whether the turn was judged with a memory that has since expired or been erased.
    pub fn has_lost_its_past(&self, at: usize) -> bool {
        let has_absorbed_it = at > 0 && self.previous(at).is_none();
        self.all[at].basis.recalled != 0 && self.recalled(at) == 0 && !has_absorbed_it
    }

    pub fn is_outdated(&self, at: usize) -> bool {
        let turn = &self.all[at];
        let recalls_another = turn.basis.recalled != self.recalled(at);
        turn.basis.joined != turn.joined() || recalls_another && !self.has_lost_its_past(at)
    }

    /// The turns that count a part of the trace, each with that part.
    pub fn hosts(&self, guest: TraceId) -> impl Iterator<Item = (usize, &Share)> {
        let shares = self.all.iter().map(move |it| it.shares.iter().find(|it| it.guest == guest));
        shares.enumerate().filter_map(|(at, share)| Some((at, share?)))
    }

    /// The turns whose verdicts do not fit what the trace now holds.
    pub fn to_correct(&self, id: TraceId) -> impl Iterator<Item = &Turn> {
        let suspects: Vec<usize> = match self.position(id) {
            Some(at) if self.all[at].is_guest => self.hosts(id).map(|(at, _)| at).collect(),
            Some(at) => {
                // The one before may have been its host until now.
                let before = (0..at).rfind(|at| !self.all[*at].is_guest);
                let left = before.filter(|at| self.all[*at].basis.joined != self.all[*at].joined());
                left.into_iter().chain([at]).chain(self.following(at).take(1)).collect()
            }
            None => Vec::new(),
        };
        let first = suspects.into_iter().find(|at| self.is_outdated(*at));
        let chain = first.into_iter().flat_map(|at| [at].into_iter().chain(self.following(at)));
        chain.take(CORRECTED).map(|at| &self.all[at])
    }

    pub fn bytes(&self) -> usize {
        let held = |turn: &Turn| turn.memory.as_deref().map_or(0, str::len);
        size_of::<Self>() + self.all.iter().map(|it| size_of::<Turn>() + held(it)).sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_item_of_a_guest_is_counted_by_exactly_one_listed_run() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut turns = Turns::new(Vec::new());
            for number in 0..random.u8(1..9) {
                let turn = turns.entry(TraceId([number; 16]));
                turn.extent = Extent::ALL[random.usize(..4)];
                turn.start = Time(random.u64(..100));
                turn.end = Time(turn.start.0 + random.u64(..40));
            }
            turns.arrange();
            for turn in &turns.all {
                assert!(!turn.is_guest || turn.shares.is_empty());
                for time in (turn.start.0..=turn.end.0).map(Time) {
                    let hosts = turns.hosts(turn.id).filter(|(_, it)| it.ended.contains(&time));
                    assert_eq!(hosts.count(), usize::from(turn.is_guest));
                }
            }
        }
    }
}
