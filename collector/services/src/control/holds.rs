//! The holds that this collector opened: in memory, and in a file each.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use foldhash::HashMap;
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use spanwarden_core::gate::Decision;
use spanwarden_core::model::SpanId;
use spanwarden_runtime::clock;
use spanwarden_runtime::data_dir;

use super::{FORMAT, Hold, check_format};

const MAX_WAITING: usize = 1000;
const MAX_WAITING_IN_RUN: usize = 50;
const MAX_HOLDS: usize = 2 * MAX_WAITING;
const MAX_BYTES: usize = 64 << 20;
/// How long an agent can fetch a decision without ClickHouse.
const KEPT_FOR: Duration = Duration::from_hours(1);

/// A hold's file.
#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    pub version: u32,
    pub hold: Hold,
    /// The call's id in the memory of its run.
    pub call: SpanId,
    /// Changed arguments as the operator typed them, where masking alters them.
    pub unmasked: Option<Value>,
}

struct Kept {
    record: Arc<Record>,
    bytes: usize,
    /// ClickHouse has this revision.
    shared: bool,
    /// Only its denial is left, for the agent to fetch.
    erased: bool,
}

pub(super) struct Holds {
    folder: PathBuf,
    kept: Mutex<HashMap<String, Kept>>,
    writing: Mutex<()>,
}

/// The sole right to change holds. Its methods wait on the disk.
pub(super) struct HoldWriter<'a> {
    holds: &'a Holds,
    _turn: MutexGuard<'a, ()>,
}

impl Holds {
    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        let folder = data_dir::make_private(folder)?;
        let mut kept = HashMap::default();
        for entry in fs::read_dir(&folder)? {
            let path = entry?.path();
            if path.extension().is_none_or(|extension| extension != "json") {
                continue;
            }
            let bytes =
                fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
            let version =
                serde_json::from_slice::<Value>(&bytes).unwrap_or_default()["version"].take();
            check_format(serde_json::from_value(version).unwrap_or(FORMAT), &path)?;
            match serde_json::from_slice::<Record>(&bytes) {
                Ok(record) => {
                    let (id, record) = (record.hold.hold_id.clone(), Arc::new(record));
                    kept.insert(
                        id,
                        Kept { record, bytes: bytes.len(), shared: false, erased: false },
                    );
                }
                Err(error) => {
                    tracing::warn!("{} is damaged, and left out: {error}", path.display())
                }
            }
        }
        Ok(Self { folder, kept: Mutex::new(kept), writing: Mutex::default() })
    }

    pub fn get(&self, id: &str) -> Option<Arc<Record>> {
        self.kept.lock().get(id).map(|kept| kept.record.clone())
    }

    pub fn all(&self) -> Vec<Arc<Record>> {
        self.select(|_| true)
    }

    pub fn waiting(&self) -> Vec<Arc<Record>> {
        self.select(|kept| kept.record.hold.is_waiting())
    }

    pub fn unshared(&self) -> Vec<Arc<Record>> {
        self.select(|kept| !kept.shared)
    }

    fn select(&self, wanted: impl Fn(&Kept) -> bool) -> Vec<Arc<Record>> {
        self.kept
            .lock()
            .values()
            .filter(|it| !it.erased && wanted(it))
            .map(|it| it.record.clone())
            .collect()
    }

    pub fn mark_shared(&self, records: &[Arc<Record>]) {
        let mut all = self.kept.lock();
        for record in records {
            if let Some(kept) = all.get_mut(&record.hold.hold_id) {
                kept.shared |= Arc::ptr_eq(&kept.record, record);
            }
        }
    }

    pub fn writer(&self) -> HoldWriter<'_> {
        HoldWriter { holds: self, _turn: self.writing.lock() }
    }
}

impl HoldWriter<'_> {
    pub fn add(&self, record: Record) -> anyhow::Result<()> {
        let waiting = self.holds.waiting();
        let in_run = waiting.iter().filter(|it| it.hold.run_id == record.hold.run_id).count();
        ensure!(waiting.len() < MAX_WAITING, "{MAX_WAITING} holds are waiting");
        ensure!(in_run < MAX_WAITING_IN_RUN, "{in_run} holds of its run are waiting");
        ensure!(self.tidy(), "the waiting holds take {} MiB", MAX_BYTES >> 20);
        self.put(record)
    }

    pub fn put(&self, record: Record) -> anyhow::Result<()> {
        let path = self.path(&record.hold.hold_id);
        let bytes = serde_json::to_vec(&record)?;
        data_dir::write(&path, &bytes)
            .with_context(|| format!("cannot write {}", path.display()))?;
        self.keep(record, bytes.len());
        Ok(())
    }

    /// Changes a hold in memory only.
    pub fn keep(&self, record: Record, bytes: usize) {
        let (id, record) = (record.hold.hold_id.clone(), Arc::new(record));
        self.holds.kept.lock().insert(id, Kept { record, bytes, shared: false, erased: false });
    }

    /// Drops settled holds that are old or in the way, and returns whether there is room for more.
    pub fn tidy(&self) -> bool {
        let old = clock::now().minus(KEPT_FOR);
        let mut all = self.holds.kept.lock();
        let mut bytes: usize = all.values().map(|kept| kept.bytes).sum();
        let settled = all.iter().filter_map(|(id, kept)| {
            Some((!kept.shared, kept.record.hold.decided_at?, id.clone()))
        });
        let mut settled: Vec<_> = settled.collect();
        settled.sort_unstable();
        let mut gone = Vec::new();
        for (unshared, decided_at, id) in settled {
            if bytes >= MAX_BYTES || all.len() >= MAX_HOLDS || (!unshared && decided_at < old) {
                bytes -= all.remove(&id).map_or(0, |kept| kept.bytes);
                gone.push(id);
            }
        }
        drop(all);
        gone.iter().for_each(|id| drop(fs::remove_file(self.path(id))));
        bytes < MAX_BYTES
    }

    pub fn forget(&self, covers: impl Fn(&Hold) -> bool) {
        for Record { hold, call, .. } in self.holds.all().iter().map(Arc::as_ref) {
            if hold.is_waiting() || !covers(hold) {
                continue;
            }
            let _ = fs::remove_file(self.path(&hold.hold_id));
            let mut all = self.holds.kept.lock();
            all.remove(&hold.hold_id);
            if hold.decision == Decision::Deny {
                let record =
                    Record { version: FORMAT, hold: hold.blank(), call: *call, unmasked: None };
                let kept = Kept { record: Arc::new(record), bytes: 0, shared: true, erased: true };
                all.insert(hold.hold_id.clone(), kept);
            }
        }
    }

    fn path(&self, id: &str) -> PathBuf {
        self.holds.folder.join(format!("{id}.json"))
    }
}
