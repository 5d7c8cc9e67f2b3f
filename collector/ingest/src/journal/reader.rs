//! Follows the journal from a position.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use tokio::sync::watch;

use super::record::{self, FRAME_BYTES, MARK, SEGMENT_HEADER};
use super::{Entry, Position, Shared};

pub struct Reader {
    shared: Arc<Shared>,
    end: watch::Receiver<Position>,
    at: Position,
    skipped_bytes: u64,
    takes_handovers: bool,
}

impl Reader {
    pub(super) fn new(shared: Arc<Shared>, end: watch::Receiver<Position>, at: Position) -> Self {
        Self { shared, end, at, skipped_bytes: 0, takes_handovers: true }
    }

    /// For any reader but the pipeline's, to which the decoded entries belong.
    pub fn without_handovers(self) -> Self {
        Self { takes_handovers: false, ..self }
    }

    /// Everything before this has been returned.
    pub fn position(&self) -> Position {
        self.at
    }

    /// The damaged bytes passed over since the last call.
    pub fn take_skipped_bytes(&mut self) -> u64 {
        std::mem::take(&mut self.skipped_bytes)
    }

    /// Resolves when there is something to read.
    pub async fn wait(&mut self) {
        let at = self.at;
        if self.end.wait_for(|end| *end > at).await.is_err() {
            std::future::pending::<()>().await;
        }
    }

    /// The next entry, or `None` at the end. Blocks on the disk unless the entry was handed over.
    pub fn next_entry(&mut self) -> io::Result<Option<Entry>> {
        loop {
            let end = *self.end.borrow();
            if self.at >= end {
                return Ok(None);
            }
            let found = self
                .shared
                .segments
                .lock()
                .range(self.at.segment..=end.segment)
                .next()
                .map(|(n, len)| (*n, *len));
            let Some((segment, length)) = found else {
                self.at = end;
                continue;
            };
            let offset = if segment == self.at.segment { self.at.offset } else { 0 };
            let at = Position { segment, offset: offset.max(SEGMENT_HEADER.len() as u64) };
            if at.offset >= length {
                self.at = end.min(Position { segment: segment + 1, offset: 0 });
                continue;
            }
            if self.takes_handovers
                && let Some((handover, next)) = self.shared.handovers.lock().remove(&at)
            {
                self.at = next;
                return Ok(Some(handover.entry));
            }
            let file = File::open(self.shared.path(segment))?;
            if let Some((entry, next)) = read_record(&file, at.offset, length)? {
                self.at = Position { segment, offset: next };
                return Ok(Some(entry));
            }
            let next = next_mark(&file, at.offset + 1, length)?;
            self.skipped_bytes += next - at.offset;
            self.at = Position { segment, offset: next };
        }
    }
}

/// The entry at `offset` and the offset after it; `None` if what is there is damaged.
fn read_record(file: &File, offset: u64, length: u64) -> io::Result<Option<(Entry, u64)>> {
    let payload_at = offset + FRAME_BYTES as u64;
    if payload_at > length {
        return Ok(None);
    }
    let mut frame = [0; FRAME_BYTES];
    file.read_exact_at(&mut frame, offset)?;
    let fits = |(bytes, _): &(usize, u32)| payload_at + *bytes as u64 <= length;
    let Some((bytes, checksum)) = record::read_frame(&frame).filter(fits) else { return Ok(None) };
    let mut payload = vec![0; bytes];
    file.read_exact_at(&mut payload, payload_at)?;
    if crc32fast::hash(&payload) != checksum {
        return Ok(None);
    }
    Ok(record::read_payload(&payload).ok().map(|entry| (entry, payload_at + bytes as u64)))
}

/// The offset of the next record mark, or `length`.
fn next_mark(file: &File, mut from: u64, length: u64) -> io::Result<u64> {
    let mut window = vec![0; 64 * 1024];
    while length.saturating_sub(from) >= MARK.len() as u64 {
        window.truncate((length - from) as usize);
        file.read_exact_at(&mut window, from)?;
        if let Some(index) = window.windows(MARK.len()).position(|bytes| bytes == MARK) {
            return Ok(from + index as u64);
        }
        from += (window.len() + 1 - MARK.len()) as u64;
    }
    Ok(length)
}
