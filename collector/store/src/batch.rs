//! The rows that go to ClickHouse together.

use std::mem::take;

use foldhash::HashSet;
use parking_lot::Mutex;
use spanwarden_core::model::TraceId;

use super::rows::native::Block;
use super::rows::{ContentRow, JoinRow, LogRow, MediaRow, MetricRow, RunRow, SpanRow, TurnRow};
use crate::outgoing::Outgoing;

/// Small enough to search for one trace, and large enough that ClickHouse spends little on each.
const CHUNK_BYTES: usize = 2 << 20;

/// Rows that have just been made.
#[derive(Default)]
pub struct Rows {
    pub content: Vec<ContentRow>,
    pub media: Vec<MediaRow>,
    pub spans: Vec<SpanRow>,
    pub logs: Vec<LogRow>,
    pub metrics: Vec<MetricRow>,
    pub turns: Vec<TurnRow>,
    pub joins: Vec<JoinRow>,
    pub run: Option<RunRow>,
    /// Copies of the items, where they are forwarded too.
    pub outgoing: Vec<Outgoing>,
}

/// Some traces' rows, encoded.
#[derive(Default)]
pub struct Chunk {
    pub(crate) content: Block<ContentRow>,
    pub(crate) media: Block<MediaRow>,
    pub(crate) spans: Block<SpanRow>,
    pub(crate) logs: Block<LogRow>,
    pub(crate) metrics: Block<MetricRow>,
    pub(crate) turns: Block<TurnRow>,
    pub(crate) joins: Block<JoinRow>,
    pub runs: Block<RunRow>,
    pub outgoing: Vec<Outgoing>,
    /// The traces and conversations that have any row here.
    pub(crate) traces: HashSet<TraceId>,
    /// Those that have a run's row.
    pub judged: HashSet<TraceId>,
    outgoing_bytes: usize,
}

impl Chunk {
    fn add(&mut self, trace: Option<TraceId>, mut rows: Rows) {
        self.content.extend(&rows.content);
        self.media.extend(&rows.media);
        self.spans.extend(&rows.spans);
        self.logs.extend(&rows.logs);
        self.metrics.extend(&rows.metrics);
        self.turns.extend(&rows.turns);
        self.joins.extend(&rows.joins);
        self.runs.extend(rows.run.as_slice());
        self.outgoing_bytes += rows.outgoing.iter().map(Outgoing::bytes).sum::<usize>();
        self.outgoing.append(&mut rows.outgoing);
        self.traces.extend(trace);
        self.judged.extend(trace.filter(|_| rows.run.is_some()));
    }

    fn bytes(&self) -> usize {
        let items = self.spans.bytes() + self.logs.bytes() + self.metrics.bytes();
        let verdicts = self.runs.bytes() + self.turns.bytes() + self.joins.bytes();
        items + verdicts + self.content.bytes() + self.media.bytes() + self.outgoing_bytes
    }

    fn successor(&self) -> Self {
        Self {
            content: self.content.successor(),
            spans: self.spans.successor(),
            logs: self.logs.successor(),
            runs: self.runs.successor(),
            ..Self::default()
        }
    }
}

/// A batch that is being filled, by all threads at once.
pub struct Batch {
    /// For each thread its chunks, of which the last has room.
    lanes: Vec<Mutex<Vec<Chunk>>>,
}

impl Default for Batch {
    fn default() -> Self {
        Self::new()
    }
}

impl Batch {
    pub fn new() -> Self {
        Self { lanes: (0..rayon::current_num_threads()).map(|_| Mutex::default()).collect() }
    }

    /// The rows of one trace or conversation, or of none.
    pub fn add(&self, trace: Option<TraceId>, rows: Rows) {
        if rows.is_empty() {
            return;
        }
        let mut chunks = self.lanes[rayon::current_thread_index().unwrap_or_default()].lock();
        match chunks.last_mut() {
            Some(chunk) if chunk.bytes() < CHUNK_BYTES => chunk.add(trace, rows),
            full => {
                let mut chunk = full.map(|chunk| chunk.successor()).unwrap_or_default();
                chunk.add(trace, rows);
                chunks.push(chunk);
            }
        }
    }

    pub fn chunks(&mut self) -> impl Iterator<Item = &Chunk> {
        self.lanes.iter_mut().flat_map(|lane| lane.get_mut().iter())
    }

    pub fn bytes(&mut self) -> usize {
        self.chunks().map(Chunk::bytes).sum()
    }

    pub fn take(&mut self) -> Vec<Chunk> {
        self.lanes.iter_mut().flat_map(|lane| take(lane.get_mut())).collect()
    }
}

impl Rows {
    fn is_empty(&self) -> bool {
        let items = self.spans.len() + self.logs.len() + self.metrics.len();
        items + self.content.len() + self.media.len() + self.turns.len() == 0 && self.run.is_none()
    }
}
