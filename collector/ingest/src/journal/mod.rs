//! The write-ahead journal of export requests.
//!
//! Guarantees:
//! - [`Journal::append`] returns only after the record is synced. Concurrent appends share a sync.
//! - A [`Reader`] sees every appended record, in order, and nothing that is not yet synced.
//! - A segment is deleted only once [`Journal::release`] has passed it.
//! - A damaged record costs only itself: reading resumes at the next one whose checksum holds.
//! - Each start opens a new segment, so a tail torn by a crash is never written after.

mod reader;
mod record;
mod writer;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io};

use anyhow::Context;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use spanwarden_core::model::Time;
use spanwarden_wire::Request;
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot, watch};

pub use reader::Reader;
pub use record::Record;

use writer::{Job, Writer};

/// On a disk that is all but full some writes succeed, which is no recovery.
const RECOVERY: Duration = Duration::from_secs(3);

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Position {
    segment: u64,
    offset: u64,
}

/// An acknowledged request.
pub struct Entry {
    pub request: Request,
    pub arrived: Time,
    pub imported: bool,
    /// Its size as protobuf.
    pub bytes: usize,
}

/// What an item takes once decoded, beside its texts.
pub const ITEM_WEIGHT: usize = 1280;

impl Entry {
    /// Its share of a memory budget. Small items take several times their size once decoded.
    pub fn weight(&self) -> usize {
        self.bytes + ITEM_WEIGHT * self.request.items()
    }
}

/// An entry that the receiver has already decoded, kept so that a reader need not do it again.
pub struct Handover {
    pub entry: Entry,
    /// Its share of the memory set aside for this.
    pub _permit: OwnedSemaphorePermit,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum AppendError {
    #[error("the journal is full, as ClickHouse is away or slower than the senders")]
    Full,
    #[error("the journal cannot be written: {0}")]
    Disk(String),
}

struct Shared {
    folder: PathBuf,
    /// The synced length of each segment.
    segments: Mutex<BTreeMap<u64, u64>>,
    /// By position, each with the position after it.
    handovers: Mutex<HashMap<Position, (Handover, Position)>>,
    /// The latest write that failed, until a probe has succeeded.
    failure: Mutex<Option<(Instant, String)>>,
}

impl Shared {
    fn path(&self, segment: u64) -> PathBuf {
        self.folder.join(format!("{segment:020}.journal"))
    }

    fn note_failure(&self, error: &io::Error) -> AppendError {
        *self.failure.lock() = Some((Instant::now(), error.to_string()));
        AppendError::Disk(error.to_string())
    }

    fn bytes(&self) -> u64 {
        self.segments.lock().values().sum()
    }
}

#[derive(Clone)]
pub struct Journal {
    shared: Arc<Shared>,
    jobs: mpsc::Sender<Job>,
    end: watch::Receiver<Position>,
}

impl Journal {
    /// New records go after `read_up_to`, even if the segments before it are gone.
    pub fn open(folder: &Path, max_bytes: u64, read_up_to: Position) -> anyhow::Result<Self> {
        let segments = list_segments(folder)
            .with_context(|| format!("cannot open the journal in {}", folder.display()))?;
        let last = segments.keys().next_back().copied().unwrap_or_default().max(read_up_to.segment);
        let shared = Arc::new(Shared {
            folder: folder.to_owned(),
            segments: Mutex::new(segments),
            handovers: Mutex::default(),
            failure: Mutex::default(),
        });
        let (end_sender, end) = watch::channel(Position { segment: last + 1, offset: 0 });
        let (jobs, queue) = mpsc::channel(1024);
        let writer = Writer::new(shared.clone(), max_bytes, end_sender);
        std::thread::Builder::new().name("journal".into()).spawn(move || writer.run(queue))?;
        Ok(Self { shared, jobs, end })
    }

    pub async fn append(
        &self,
        record: Record,
        handover: Option<Handover>,
    ) -> Result<(), AppendError> {
        self.write(record, handover, true).await
    }

    /// For a record that takes the place of one which is about to be released.
    pub async fn append_beyond_limit(&self, record: Record) -> Result<(), AppendError> {
        self.write(record, None, false).await
    }

    async fn write(
        &self,
        record: Record,
        handover: Option<Handover>,
        is_limited: bool,
    ) -> Result<(), AppendError> {
        let stopped = || AppendError::Disk("its writer has stopped".into());
        let (done, result) = oneshot::channel();
        self.jobs
            .send(Job::Append { record, handover, is_limited, done })
            .await
            .map_err(|_| stopped())?;
        result.await.map_err(|_| stopped())?
    }

    /// Ends the current segment, so that it can be deleted once it is read.
    pub async fn seal(&self) {
        let (done, result) = oneshot::channel();
        if self.jobs.send(Job::Seal { done }).await.is_ok() {
            let _ = result.await;
        }
    }

    /// The position after the last synced record.
    pub fn end(&self) -> Position {
        *self.end.borrow()
    }

    pub fn reader(&self, from: Position) -> Reader {
        Reader::new(self.shared.clone(), self.end.clone(), from)
    }

    /// Deletes the segments that lie wholly before `position`.
    pub fn release(&self, position: Position) -> io::Result<()> {
        let passed: Vec<u64> =
            self.shared.segments.lock().range(..position.segment).map(|(n, _)| *n).collect();
        for segment in passed {
            match fs::remove_file(self.shared.path(segment)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => self.shared.segments.lock().remove(&segment),
            };
        }
        Ok(())
    }

    /// Why records cannot be written, if they cannot. After a failure it tries the disk, and blocks.
    pub fn probe(&self, has_room: bool) -> Option<AppendError> {
        let failure = self.shared.failure.lock().clone();
        match failure {
            _ if !has_room => Some(self.shared.note_failure(&io::ErrorKind::StorageFull.into())),
            None => None,
            Some((time, why)) if time.elapsed() < RECOVERY => Some(AppendError::Disk(why)),
            Some(_) => {
                let path = self.shared.folder.join("probe");
                let tried =
                    fs::write(&path, "probe").and_then(|()| fs::File::open(&path)?.sync_data());
                let _ = fs::remove_file(path);
                *self.shared.failure.lock() = None;
                tried.err().map(|error| self.shared.note_failure(&error))
            }
        }
    }

    /// The size on disk.
    pub fn bytes(&self) -> u64 {
        self.shared.bytes()
    }
}

fn list_segments(folder: &Path) -> anyhow::Result<BTreeMap<u64, u64>> {
    fs::create_dir_all(folder)?;
    let mut segments = BTreeMap::new();
    for file in fs::read_dir(folder)? {
        let path = file?.path();
        let name = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".journal"));
        if let Some(number) = name.and_then(|name| name.parse().ok()) {
            record::check_version(&path)?;
            segments.insert(number, fs::metadata(&path)?.len());
        }
    }
    Ok(segments)
}

#[cfg(test)]
mod tests;
