//! The one thread that writes the journal.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use tokio::sync::{mpsc, oneshot, watch};

use super::record::SEGMENT_HEADER;
use super::{AppendError, Handover, Position, Record, Shared};

const MAX_SEGMENT_BYTES: u64 = 32 << 20;
const MAX_GROUP: usize = 256;

type Done = oneshot::Sender<Result<(), AppendError>>;

pub(super) enum Job {
    Append { record: Record, handover: Option<Handover>, is_limited: bool, done: Done },
    Seal { done: oneshot::Sender<()> },
}

pub(super) struct Writer {
    shared: Arc<Shared>,
    max_bytes: u64,
    end: watch::Sender<Position>,
    /// Opened at the first write, so that an idle collector keeps no file.
    file: Option<File>,
}

impl Writer {
    pub(super) fn new(shared: Arc<Shared>, max_bytes: u64, end: watch::Sender<Position>) -> Self {
        Self { shared, max_bytes, end, file: None }
    }

    pub(super) fn run(mut self, mut queue: mpsc::Receiver<Job>) {
        let mut jobs = Vec::new();
        while queue.blocking_recv_many(&mut jobs, MAX_GROUP) > 0 {
            let mut room = self.max_bytes.saturating_sub(self.shared.bytes());
            let (mut group, mut seals) = (Vec::new(), Vec::new());
            for job in jobs.drain(..) {
                match job {
                    // The last record may overshoot, so that none is too large ever to fit.
                    Job::Append { done, is_limited: true, .. } if room == 0 => {
                        drop(done.send(Err(AppendError::Full)))
                    }
                    Job::Append { record, handover, done, .. } => {
                        room = room.saturating_sub(record.0.len() as u64);
                        group.push((record, handover, done));
                    }
                    Job::Seal { done } => seals.push(done),
                }
            }
            if !group.is_empty() {
                self.commit(group);
            }
            if !seals.is_empty()
                || self.end.borrow().offset >= MAX_SEGMENT_BYTES.min(self.max_bytes / 4)
            {
                self.seal();
            }
            for done in seals {
                let _ = done.send(());
            }
        }
    }

    fn commit(&mut self, group: Vec<(Record, Option<Handover>, Done)>) {
        let before = *self.end.borrow();
        let mut at = match self.write(before, group.iter().map(|(record, ..)| record)) {
            Ok(first) => first,
            Err(error) => {
                // After a failed write or sync the file's tail is unknown: cut it off and move on.
                if let Some(file) = &self.file {
                    let _ = file.set_len(before.offset);
                }
                self.seal();
                let error = self.shared.note_failure(&error);
                for (.., done) in group {
                    let _ = done.send(Err(error.clone()));
                }
                return;
            }
        };
        let mut waiting = Vec::with_capacity(group.len());
        for (record, handover, done) in group {
            let next = Position { offset: at.offset + record.0.len() as u64, ..at };
            if let Some(handover) = handover {
                self.shared.handovers.lock().insert(at, (handover, next));
            }
            waiting.push(done);
            at = next;
        }
        self.shared.segments.lock().insert(at.segment, at.offset);
        self.end.send_replace(at);
        for done in waiting {
            let _ = done.send(Ok(()));
        }
    }

    /// Returns the position of the first record.
    fn write<'a>(
        &mut self,
        end: Position,
        records: impl Iterator<Item = &'a Record>,
    ) -> io::Result<Position> {
        let file = match &self.file {
            Some(file) => file,
            None => {
                let file = self.file.insert(File::create(self.shared.path(end.segment))?);
                self.shared.segments.lock().insert(end.segment, 0);
                file.write_all_at(SEGMENT_HEADER, 0)?;
                File::open(&self.shared.folder)?.sync_all()?;
                file
            }
        };
        let first = Position { offset: end.offset.max(SEGMENT_HEADER.len() as u64), ..end };
        let mut offset = first.offset;
        for record in records {
            file.write_all_at(&record.0, offset)?;
            offset += record.0.len() as u64;
        }
        file.sync_data()?;
        Ok(first)
    }

    fn seal(&mut self) {
        if self.file.take().is_some() {
            self.end.send_modify(|end| *end = Position { segment: end.segment + 1, offset: 0 });
        }
    }
}
