//! The conversations that were heard of lately. ClickHouse holds them all, so one that leaves
//! memory is read again when its next turn comes.

mod turns;

use std::time::Instant;

use foldhash::{HashMap, HashSet};
use spanwarden_core::dialect::{derived_id, is_derived_id};
use spanwarden_core::model::{RunSummary, Text, Time, TraceId};
use spanwarden_runtime::clock;
use spanwarden_store::rows::TurnRow;
use spanwarden_store::{Batch, Rows, Store};

pub use turns::{ALWAYS, Basis, Extent, Share, Turn, Turns};

/// How many turns are read on each side of the one that is judged.
const NEIGHBOURS: usize = 512;
/// How many of a conversation's last turns keep their memory at hand.
const AT_HAND: usize = 2;

/// Where a trace stands in its conversation.
#[derive(Clone, Copy)]
pub struct Place {
    /// Made from the service too, so that no service reaches into another's conversation.
    pub conversation: TraceId,
    pub id: TraceId,
    pub extent: Extent,
    pub start: Time,
    pub end: Time,
}

impl Place {
    pub fn of(run: &RunSummary, has_spans: bool) -> Option<Self> {
        let (id, session) = (run.trace_id, &run.conversation_id);
        if session.is_empty() {
            return None;
        }
        let extent = match id {
            _ if !is_derived_id(id) => Extent::Trace,
            _ if id == derived_id(&run.service, session, "") => Extent::Session,
            _ if has_spans => Extent::Hooked,
            _ => Extent::Prompt,
        };
        // Codex names its service for the way that it was started, which it does not tell a hook.
        let service = if run.service.starts_with("codex_") { "codex" } else { &run.service };
        let conversation = derived_id(service, session, "");
        Some(Self { conversation, id, extent, start: run.start_time, end: run.end_time })
    }

    /// Where its neighbours are. A session's events grow at their end.
    fn time(&self) -> Time {
        if self.extent == Extent::Session { self.end } else { self.start }
    }
}

pub struct Held {
    pub turns: Turns,
    read: Instant,
    used: Instant,
}

#[derive(Default)]
pub struct Conversations {
    pub held: HashMap<TraceId, Held>,
    /// The conversations that have a turn with no row yet.
    unsaved: HashSet<TraceId>,
    unsaved_bytes: usize,
    /// How many batches were begun to be written, and how many of them are stored.
    saved: u64,
    stored: u64,
}

impl Conversations {
    /// The number of the batch that is being filled.
    pub fn batch(&self) -> u64 {
        self.saved + 1
    }

    pub fn unsaved_bytes(&self) -> usize {
        self.unsaved_bytes
    }

    /// Takes out at least one of the places, and returns those once their neighbours are held.
    /// What was read before `since` is read again.
    pub async fn cover(
        &mut self,
        store: &Store,
        places: &mut Vec<Place>,
        since: Option<Instant>,
    ) -> anyhow::Result<Vec<Place>> {
        let mut earliest: HashMap<TraceId, Time> = HashMap::default();
        for place in &*places {
            let time = earliest.entry(place.conversation).or_insert(place.time());
            *time = place.time().min(*time);
        }
        let is_held = |(conversation, time): &(TraceId, Time)| {
            let held = self.held.get(conversation).filter(|held| Some(held.read) >= since);
            held.is_some_and(|held| held.turns.known.contains(time))
        };
        let wanted: Vec<_> = earliest.into_iter().filter(|it| !is_held(it)).collect();
        if !wanted.is_empty() {
            let mut rows: HashMap<String, Vec<TurnRow>> = HashMap::default();
            for row in store.retry(|| store.turns_around(&wanted, NEIGHBOURS)).await? {
                rows.entry(row.conversation.clone()).or_default().push(row);
            }
            for (conversation, time) in wanted {
                let rows = rows.remove(&conversation.to_string()).unwrap_or_default();
                self.take_in(conversation, time, rows);
            }
        }
        let now = Instant::now();
        let is_covered = |place: &mut Place| {
            self.held.get_mut(&place.conversation).is_some_and(|held| {
                held.used = now;
                held.turns.known.contains(&place.time())
            })
        };
        Ok(places.extract_if(.., is_covered).collect())
    }

    fn take_in(&mut self, conversation: TraceId, time: Time, rows: Vec<TurnRow>) {
        let mut turns = Turns::new(rows.into_iter().filter_map(turn_of).collect());
        let starts = turns.all.iter().filter(|it| it.extent != Extent::Session).map(|it| it.start);
        let (before, after): (Vec<_>, Vec<_>) = starts.partition(|start| *start < time);
        let first = before.iter().min().filter(|_| before.len() >= NEIGHBOURS);
        let last = after.iter().max().filter(|_| after.len() >= NEIGHBOURS);
        turns.known = first.map_or(ALWAYS.start, |first| Time(first.0 + 1))
            ..=last.copied().unwrap_or(ALWAYS.end);
        for ours in self.held.remove(&conversation).into_iter().flat_map(|held| held.turns.all) {
            let is_stored = ours.batch <= self.stored;
            match turns.position(ours.id).map(|at| &mut turns.all[at]) {
                Some(read) if !is_stored => {
                    *read = Turn { revision: read.revision.max(ours.revision), ..ours };
                }
                Some(read) if read.basis.remembered == ours.basis.remembered => {
                    read.memory = ours.memory;
                }
                None if !is_stored => turns.all.push(ours),
                _ => {}
            }
        }
        turns.arrange();
        let now = Instant::now();
        self.held.insert(conversation, Held { turns, read: now, used: now });
    }

    /// Reads what the turns left, each given with its conversation first.
    pub async fn recall(
        &mut self,
        store: &Store,
        wanted: &[(TraceId, TraceId)],
    ) -> anyhow::Result<()> {
        if wanted.is_empty() {
            return Ok(());
        }
        let mut memories = HashMap::from_iter(store.retry(|| store.memories(wanted)).await?);
        for key @ (conversation, id) in wanted {
            if let Some(held) = self.held.get_mut(conversation) {
                let memory = memories.remove(key).unwrap_or_default();
                held.turns.entry(*id).memory.get_or_insert(memory);
            }
        }
        Ok(())
    }

    /// What a turn at the place would now be judged with.
    pub async fn memory_before(&mut self, store: &Store, place: Place) -> anyhow::Result<Text> {
        self.cover(store, &mut vec![place], None).await?;
        let stored =
            self.before(place).filter(|it| it.memory.is_none() && it.basis.remembered != 0);
        let wanted = stored.map(|turn| (place.conversation, turn.id));
        self.recall(store, wanted.as_slice()).await?;
        Ok(self.before(place).and_then(|turn| turn.memory.clone()).unwrap_or_default())
    }

    fn before(&self, place: Place) -> Option<&Turn> {
        let turns = self.held.get(&place.conversation)?.turns.all.iter();
        let mut others = turns.filter(|it| !it.is_guest && it.id != place.id);
        others.rfind(|it| (it.start, it.id) < (place.start, place.id))
    }

    /// Notes that turns of the conversation have changed, and how much they hold.
    pub fn changed(&mut self, conversation: TraceId, bytes: usize) {
        self.unsaved.insert(conversation);
        self.unsaved_bytes += bytes;
    }

    /// Makes room in the middle of a round, if the memories that wait for its batch are over
    /// `max_bytes`. They are written to the store at once, or dropped if none is given.
    pub async fn spill(&mut self, store: Option<&Store>, max_bytes: usize) {
        if self.unsaved_bytes <= max_bytes {
            return;
        }
        let mut rows = Batch::new();
        self.add_rows(&rows);
        if let Some(store) = store {
            let chunks = rows.take();
            for error in store.write(&chunks).await {
                tracing::error!("conversations' memories were not stored: {error:#}");
            }
        }
        let (batch, mut room) = (self.batch(), max_bytes);
        for held in self.held.values_mut() {
            for (age, turn) in held.turns.all.iter_mut().rev().enumerate() {
                turn.batch = if turn.batch == batch { 0 } else { turn.batch };
                let bytes = turn.memory.as_deref().map_or(0, str::len);
                match room.checked_sub(bytes).filter(|_| age < AT_HAND) {
                    Some(left) => room = left,
                    None if turn.batch <= self.stored => turn.memory = None,
                    None => {}
                }
            }
        }
    }

    /// Adds a row for each turn that has changed. The batch must be written next.
    pub fn save(&mut self, batch: &Batch) {
        self.add_rows(batch);
        self.saved += 1;
    }

    fn add_rows(&mut self, batch: &Batch) {
        let number = self.batch();
        self.unsaved_bytes = 0;
        let now = clock::now().0;
        for conversation in self.unsaved.drain() {
            let Some(held) = self.held.get_mut(&conversation) else { continue };
            let changed = held.turns.all.iter_mut().filter(|turn| turn.batch == number);
            let row = |turn: &mut Turn| {
                turn.revision = now.max(turn.revision + 1);
                row_of(conversation, turn)
            };
            batch.add(
                Some(conversation),
                Rows { turns: changed.map(row).collect(), ..Rows::default() },
            );
        }
    }

    /// Notes that the last batch is stored, and lets go of what is then over `max_bytes`.
    pub fn drop_stored(&mut self, max_bytes: usize) {
        self.stored = self.saved;
        let stored = self.stored;
        let mut droppable = Vec::new();
        let mut bytes = 0;
        for (conversation, Held { turns, used, .. }) in &mut self.held {
            let with_memory = turns.all.iter_mut().rev().filter(|turn| !turn.is_guest);
            for turn in with_memory.skip(AT_HAND).filter(|turn| turn.batch <= stored) {
                turn.memory = None;
            }
            if turns.all.len() > 3 * NEIGHBOURS {
                let first = turns.all[turns.all.len() - NEIGHBOURS].start;
                let stays = |it: &Turn| it.batch > stored || it.extent == Extent::Session;
                turns.all.retain(|turn| turn.start >= first || stays(turn));
                turns.known = Time(first.0.saturating_add(1))..=*turns.known.end();
                turns.arrange();
            }
            bytes += turns.bytes();
            if turns.all.iter().all(|turn| turn.batch <= stored) {
                droppable.push((*used, *conversation));
            }
        }
        if bytes > max_bytes {
            droppable.sort_unstable_by(|a, b| b.cmp(a));
        }
        while bytes > max_bytes
            && let Some((_, conversation)) = droppable.pop()
        {
            bytes -= self.held.remove(&conversation).map_or(0, |held| held.turns.bytes());
        }
    }
}

fn turn_of(row: TurnRow) -> Option<Turn> {
    Some(Turn {
        id: row.trace_id.parse().ok()?,
        extent: *Extent::ALL.get(usize::from(row.extent))?,
        start: Time(row.start_time),
        end: Time(row.end_time),
        items: row.items,
        arrived: row.arrived,
        running: row.running,
        revision: row.revision,
        basis: Basis { recalled: row.recalled, joined: row.joined, remembered: row.remembered },
        ..Turn::default()
    })
}

fn row_of(conversation: TraceId, turn: &Turn) -> TurnRow {
    TurnRow {
        arrived: turn.arrived,
        revision: turn.revision,
        conversation: conversation.to_string(),
        trace_id: turn.id.to_string(),
        extent: turn.extent as u8,
        start_time: turn.start.0,
        end_time: turn.end.0,
        items: turn.items,
        running: turn.running,
        recalled: turn.basis.recalled,
        joined: turn.basis.joined,
        remembered: turn.basis.remembered,
        memory: turn.memory.clone().unwrap_or_default(),
    }
}
