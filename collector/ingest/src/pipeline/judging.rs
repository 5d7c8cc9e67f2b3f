//! Judges open runs, each with the turn before it and with the other traces that tell of it.

use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use spanwarden_core::model::{Outcome, Text, TraceId};
use xxhash_rust::xxh3::xxh3_64;

use super::Parts;
use super::conversations::{ALWAYS, Basis, Place, Share, Turns};
use super::open::{Closing, OpenRuns, SHARE, conversations_bytes};
use super::open_trace::OpenTrace;
use super::trace::Gap;
use crate::tuning::Tuning;

/// How long a conversation that other collectors may add to is trusted for live verdicts.
const FRESH: Duration = Duration::from_secs(1);

/// Each may read and leave a memory of 256 KiB, however small it is itself.
const TURNS_AT_ONCE: usize = 128;

/// Traces, each with whether it is still running.
type Hosts = Vec<(TraceId, bool)>;

impl OpenRuns {
    /// Judges the traces, and the runs that they are joined into. Returns them all. Such a run that
    /// had closed is opened, to close again at once if `closing`.
    pub async fn judge(
        &mut self,
        mut due: Vec<TraceId>,
        closing: bool,
        tuning: &Tuning,
    ) -> anyhow::Result<Vec<TraceId>> {
        let mut judged = Vec::new();
        while !due.is_empty() {
            let mut places = self.begin_judging(&due, tuning);
            judged.append(&mut due);
            let store = self.parts.store.clone();
            let since = Instant::now().checked_sub(FRESH).filter(|_| store.is_shared());
            let mut hosts = Hosts::new();
            while !places.is_empty() {
                let mut covered = self.conversations.cover(&store, &mut places, since).await?;
                covered.sort_unstable_by_key(|it| (it.conversation, it.start, it.id));
                for places in covered.chunks(TURNS_AT_ONCE) {
                    hosts.extend(self.judge_turns(places, tuning).await?);
                    let to = Some(&store).filter(|_| !self.is_trial);
                    self.conversations.spill(to, conversations_bytes(tuning)).await;
                }
            }
            hosts.sort_unstable();
            hosts.dedup_by_key(|(id, _)| *id);
            due.extend(hosts.iter().map(|(id, _)| *id));
            hosts.retain(|(id, _)| !self.contains(id));
            self.reopen_all(&Vec::from_iter(hosts.iter().map(|(id, _)| *id)), tuning).await?;
            for (id, running) in hosts {
                self.traces.entry(id).and_modify(|open| open.closing = closing && !running);
            }
        }
        Ok(judged)
    }

    fn begin_judging(&mut self, ids: &[TraceId], tuning: &Tuning) -> Vec<Place> {
        let mut due: Vec<_> = ids.iter().filter_map(|id| self.traces.remove(id)).collect();
        let begin = |open: &mut Box<OpenTrace>| open.begin_judging(&self.parts, tuning);
        let places = due.par_iter_mut().with_max_len(SHARE).filter_map(begin).collect();
        self.traces.extend(due.into_iter().map(|open| (open.trace.id, open)));
        places
    }

    /// Returns the hosts that must be judged next.
    async fn judge_turns(&mut self, places: &[Place], tuning: &Tuning) -> anyhow::Result<Hosts> {
        let mut by_conversation: HashMap<TraceId, Vec<TraceId>> = HashMap::default();
        for place in places {
            by_conversation.entry(place.conversation).or_default().push(place.id);
            self.note_place(place);
        }
        let due: HashSet<TraceId> = places.iter().map(|place| place.id).collect();
        let (mut memories, mut hosts) = (Vec::new(), Vec::new());
        for conversation in by_conversation.keys() {
            let Some(held) = self.conversations.held.get_mut(conversation) else { continue };
            held.turns.arrange();
            let turns = &held.turns;
            for (at, turn) in turns.all.iter().enumerate().filter(|(_, it)| due.contains(&it.id)) {
                let Some(open) = self.traces.get_mut(&turn.id) else { continue };
                if turns.has_lost_its_past(at) && !turn.running && open.kept.is_none() {
                    open.keep_verdict(Gap::Expired);
                }
                let previous = turns.previous(at).filter(|it| !due.contains(&it.id));
                let own = open.kept.as_ref().filter(|kept| kept.memory.is_none()).map(|_| turn);
                let wanted = previous.into_iter().chain(own).filter(|_| !turn.is_guest);
                let wanted = wanted.filter(|it| it.memory.is_none() && it.basis.remembered != 0);
                memories.extend(wanted.map(|it| (*conversation, it.id)));
                if !turn.shares.is_empty() || turn.basis.joined != 0 {
                    hosts.push((turn.id, turn.shares.clone(), turn.basis.joined == 0));
                }
            }
        }
        self.conversations.recall(&self.parts.store, &memories).await?;
        for (id, shares, is_first) in hosts {
            self.seat_guests(id, shares, is_first, tuning).await?;
        }

        let mut work = Vec::new();
        for (conversation, ids) in by_conversation {
            let runs: HashMap<_, _> =
                ids.iter().filter_map(|id| self.traces.remove_entry(id)).collect();
            work.extend(
                self.conversations.held.remove(&conversation).map(|it| (conversation, it, runs)),
            );
        }
        let (parts, batch) = (&self.parts, self.conversations.batch());
        let outcomes: Vec<_> = (work.par_iter_mut().with_max_len(SHARE))
            .map(|(_, held, runs)| judge_in_order(&mut held.turns, runs, batch, parts, tuning))
            .collect();
        let mut hosts = Hosts::new();
        for ((conversation, held, runs), outcome) in work.into_iter().zip(outcomes) {
            self.traces.extend(runs);
            self.conversations.held.insert(conversation, held);
            self.conversations.changed(conversation, outcome.bytes);
            outcome.outdated.iter().for_each(|id| self.touch(id));
            hosts.extend(outcome.hosts);
        }
        Ok(hosts)
    }

    fn note_place(&mut self, place: &Place) {
        let batch = self.conversations.batch();
        let held = self.conversations.held.get_mut(&place.conversation);
        let Some((held, open)) = held.zip(self.traces.get(&place.id)) else { return };
        let turn = held.turns.entry(place.id);
        if turn.start != place.start {
            // What it recalled may not have come before it after all.
            turn.basis.recalled = 0;
        }
        let now = (place.extent, place.start, place.end, open.trace.items);
        if (turn.extent, turn.start, turn.end, turn.items) != now {
            (turn.extent, turn.start, turn.end, turn.items) = now;
            (turn.arrived, turn.batch) = (open.trace.arrived, batch);
        }
    }

    /// Gives a host its part of each guest.
    async fn seat_guests(
        &mut self,
        id: TraceId,
        shares: Vec<Share>,
        is_first: bool,
        tuning: &Tuning,
    ) -> anyhow::Result<()> {
        let Some(mut host) = self.traces.remove(&id) else { return Ok(()) };
        let seated = std::mem::take(&mut host.shares).into_iter().zip(host.trace.guests.drain(..));
        let mut seated: Vec<_> = seated.filter(|(share, _)| shares.contains(share)).collect();
        let new: Vec<_> =
            shares.into_iter().filter(|it| seated.iter().all(|old| old.0 != *it)).collect();
        // Another collector may have added to one that is open here.
        let is_here = |share: &&Share| {
            self.traces.get(&share.guest).is_some_and(|open| open.trace.items >= share.items)
        };
        let absent: Vec<_> = new.iter().filter(|it| !is_here(it)).map(|it| it.guest).collect();
        self.reopen_all(&absent, tuning).await?;
        for share in new {
            let Some(guest) = self.traces.get_mut(&share.guest) else { continue };
            guest.is_guest = true;
            if let Some(gap) = guest.trace.gap {
                host.keep_verdict(gap);
            }
            if is_first && share.ended == ALWAYS {
                host.told.merge(&guest.told);
            }
            host.trace.arrived = host.trace.arrived.max(guest.trace.arrived);
            host.heard = host.heard.max(guest.heard);
            let facts = guest.trace.share(share.ended.clone());
            seated.push((share, facts));
        }
        host.share_bytes = seated.iter().map(|(_, facts)| facts.bytes()).sum();
        (host.shares, host.trace.guests) = seated.into_iter().unzip();
        host.is_host = true;
        self.traces.insert(id, host);
        Ok(())
    }

    /// Finds the turns whose verdicts do not fit those at the places. An open one is judged again
    /// in its own time, and a closed one waits to be corrected.
    pub async fn follow_up(
        &mut self,
        mut places: Vec<Place>,
        since: Option<Instant>,
        how: Closing,
    ) -> anyhow::Result<()> {
        while !places.is_empty() {
            for place in self.conversations.cover(&self.parts.store, &mut places, since).await? {
                let held = self.conversations.held.get(&place.conversation);
                for turn in held.iter().flat_map(|held| held.turns.to_correct(place.id)) {
                    if let Some(open) = self.traces.get_mut(&turn.id) {
                        open.stale = true;
                    } else if !turn.running && !self.background.is_judging(&turn.id) {
                        // One that is running is open on another collector, which will see to it.
                        // One that is in the background is held against its past when it is back.
                        let waiting = self.corrections.entry((turn.start, turn.id)).or_insert(how);
                        *waiting = if *waiting == how { how } else { Closing::Corrected };
                    }
                }
            }
        }
        Ok(())
    }
}

/// What follows from judging some turns of a conversation.
#[derive(Default)]
struct Aftermath {
    hosts: Hosts,
    /// Turns that were judged with what the one before them no longer leaves.
    outdated: Vec<TraceId>,
    /// Of the memories to be stored.
    bytes: usize,
}

fn judge_in_order(
    turns: &mut Turns,
    runs: &mut HashMap<TraceId, Box<OpenTrace>>,
    batch: u64,
    parts: &Parts,
    tuning: &Tuning,
) -> Aftermath {
    let mut aftermath = Aftermath::default();
    let due: Vec<_> =
        (0..turns.all.len()).filter(|at| runs.contains_key(&turns.all[*at].id)).collect();
    for &at in &due {
        let turn = &turns.all[at];
        let Some(open) = runs.get_mut(&turn.id) else { continue };
        open.is_guest = turn.is_guest;
        if let Some(kept) = &mut open.kept {
            kept.memory.get_or_insert_with(|| turn.memory.clone().unwrap_or_default());
        }
        let earlier =
            turns.previous(at).filter(|_| !turn.is_guest).and_then(|it| it.memory.clone());
        let left = open.judge(earlier, parts, tuning);
        let (memory, basis) = if turn.is_guest {
            (Text::default(), Basis::default())
        } else {
            let has_kept_it = turns.has_lost_its_past(at) && open.kept.is_some();
            let recalled = if has_kept_it { turn.basis.recalled } else { turns.recalled(at) };
            let remembered = if left.is_empty() { 0 } else { xxh3_64(left.as_bytes()) };
            (left, Basis { recalled, joined: turn.joined(), remembered })
        };
        let running = open.latest.as_ref().is_some_and(|it| it.summary.outcome == Outcome::Running);
        let turn = &mut turns.all[at];
        if (turn.basis, turn.running) != (basis, running) || turn.batch == batch {
            (turn.basis, turn.running, turn.batch) = (basis, running, batch);
            open.changed_turn = true;
            aftermath.bytes += size_of::<Basis>() + memory.len();
        }
        turn.memory = Some(memory);
    }
    for at in due {
        let id = turns.all[at].id;
        let news_from = runs.get_mut(&id).and_then(|open| open.trace.news_from.take());
        if !turns.all[at].is_guest {
            let next = turns.following(at).next().filter(|next| turns.is_outdated(*next));
            aftermath.outdated.extend(next.map(|next| turns.all[next].id));
            continue;
        }
        for (host, share) in turns.hosts(id).map(|(host, share)| (&turns.all[host], share)) {
            let has_news = news_from.is_some_and(|time| time < share.ended.end);
            if (has_news || host.basis.joined != host.joined()) && !runs.contains_key(&host.id) {
                aftermath.hosts.push((host.id, host.running));
            }
        }
    }
    aftermath
}
