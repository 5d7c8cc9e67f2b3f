//! Writes a batch, then moves the checkpoint past it.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use serde::{Deserialize, Serialize};
use spanwarden_core::model::TraceId;
use spanwarden_runtime::data_dir;
use spanwarden_store::Chunk;

use super::Parts;
use crate::journal::Position;

const FILE: &str = "checkpoint.json";
const FORMAT: u32 = 1;
const SET_ASIDE: &str = "set-aside";
const RETRY: Duration = Duration::from_secs(2);

/// Where a restart resumes.
#[derive(Serialize, Deserialize)]
pub struct Checkpoint {
    format: u32,
    /// ClickHouse holds every row before this.
    pub journal: Position,
    /// The runs whose last verdict is not final.
    pub(super) open: Vec<TraceId>,
}

impl Checkpoint {
    pub(super) fn new(journal: Position, open: Vec<TraceId>) -> Self {
        Self { format: FORMAT, journal, open }
    }

    pub fn read(data_dir: &Path) -> anyhow::Result<Self> {
        let start = Self::new(Position::default(), Vec::new());
        let checkpoint: Self = data_dir::read_json(&data_dir.join(FILE))?.unwrap_or(start);
        ensure!(
            checkpoint.format <= FORMAT,
            "{} was written by a newer Spanwarden",
            data_dir.display()
        );
        Ok(checkpoint)
    }
}

pub(super) struct Commit {
    pub batch: Arc<[Chunk]>,
    /// Where the batch's first request is in the journal.
    pub from: Position,
    /// Where its last one ends. The checkpoint is before this if items still wait.
    pub to: Position,
    pub checkpoint: Checkpoint,
    /// Some items could not be made into rows.
    pub incomplete: bool,
}

impl Commit {
    pub async fn carry_out(self, parts: &Parts) -> anyhow::Result<()> {
        let mut faults: Vec<String> =
            parts.store.write(&self.batch).await.iter().map(|error| format!("{error:#}")).collect();
        faults.extend(self.incomplete.then(|| "some items could not be read".into()));
        if let Some(outbox) = &parts.outbox {
            outbox.post(&self.batch).await?;
        }
        if !faults.is_empty() {
            // The journal keeps the batch until its copy is made, which a full disk may delay.
            while let Err(error) = self.set_aside(parts) {
                parts.status.report("set_aside", Some(format!("a batch waits: {error:#}")));
                tokio::time::sleep(RETRY).await;
            }
            parts.status.set_aside.inc();
            let folder = parts.data_dir.join(SET_ASIDE);
            let advice = format!(
                "once that is mended, run `spanwarden import {}` and delete it",
                folder.display()
            );
            parts.status.report(
                "set_aside",
                Some(format!("a batch was set aside ({}); {advice}", faults.join("; "))),
            );
        }
        let save = || data_dir::write_json(&parts.data_dir.join(FILE), &self.checkpoint);
        let saved = save();
        // Released even so, because on a full disk that is what makes room for the checkpoint.
        let saved = parts
            .journal
            .release(self.checkpoint.journal)
            .map_err(Into::into)
            .and(saved.or_else(|_| save()));
        parts.status.report("checkpoint", saved.err().map(|error| format!("{error:#}")));
        Ok(())
    }

    /// Copies the batch's requests out of the journal, as files that `import` reads.
    fn set_aside(&self, parts: &Parts) -> anyhow::Result<()> {
        let folder = parts.data_dir.join(SET_ASIDE);
        fs::create_dir_all(&folder)?;
        let mut reader = parts.journal.reader(self.from).without_handovers();
        while reader.position() < self.to
            && let Some(entry) = reader.next_entry()?
        {
            let name = format!("{}.{}.binpb", entry.arrived.0, entry.request.signal().as_str());
            data_dir::write(&folder.join(name), &entry.request.to_protobuf())?;
        }
        Ok(())
    }
}
