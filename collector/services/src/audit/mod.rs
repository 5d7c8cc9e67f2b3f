//! The audit log: who did what as an operator.
//!
//! An entry is in the data folder before its action is acknowledged, and waits there until
//! ClickHouse has it. A full disk stops no action, and its entry then waits in memory.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use clickhouse::Row;
use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use spanwarden_core::model::{SpanId, Time};
use spanwarden_runtime::status::Status;
use spanwarden_store::{Store, fresh_token, select};
use utoipa::{IntoParams, ToSchema};

use crate::Refusal;
use crate::page::{self, Cursor};

const FILE: &str = "audit.jsonl";
const INTERVAL: Duration = Duration::from_secs(1);
/// ClickHouse takes up to 100 partitions in an insert.
const MAX_BATCH: usize = 100;
/// Of one name in a minute, so that an agent's token cannot fill the log.
const MAX_REFUSALS: u8 = 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct AuditEntry {
    pub id: SpanId,
    pub time: Time,
    /// The token's or the signed-in person's name, or `operator` for the token that has none.
    pub actor: String,
    /// A token or the sign-in vouches for that name.
    pub verified: bool,
    /// The route, such as `POST /holds/{hold_id}`, or `sign-in`, `sign-out`, `token-create` or
    /// `token-revoke`.
    pub action: String,
    /// The path that was requested, or a token's name.
    pub target: String,
    /// The reply's HTTP status. 0 if there was no request, or its client left before the end.
    pub status: u16,
    /// What was given as `by`.
    pub note: String,
    /// The request's fields as JSON, masked, and without free text or whom it erased.
    pub details: String,
}

#[derive(Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AuditFilter {
    pub actor: Option<String>,
    /// 100 unless given, and at most 1,000.
    pub limit: Option<usize>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AuditPage {
    /// Newest first.
    pub entries: Vec<AuditEntry>,
    pub next_cursor: Option<String>,
}

#[derive(Row, Serialize)]
struct AuditRow {
    arrived: u32,
    time: i64,
    id: u64,
    actor: String,
    verified: bool,
    action: String,
    target: String,
    status: u16,
    note: String,
    details: String,
}

impl From<AuditEntry> for AuditRow {
    fn from(entry: AuditEntry) -> Self {
        let AuditEntry { id, time, actor, verified, action, target, status, note, details } = entry;
        let (arrived, time) = ((time.0 / 1_000_000_000) as u32, time.0 as i64);
        Self { arrived, time, id: id.0, actor, verified, action, target, status, note, details }
    }
}

pub struct Audit {
    path: PathBuf,
    unsent: Mutex<Vec<AuditEntry>>,
    sending: tokio::sync::Mutex<()>,
    /// By name: when its first recent refusal came, and how many since.
    refusals: Mutex<HashMap<String, (Instant, u8)>>,
    store: Store,
    status: Arc<Status>,
}

impl Audit {
    pub fn open(data_dir: &Path, store: Store, status: Arc<Status>) -> anyhow::Result<Arc<Self>> {
        let path = data_dir.join(FILE);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        // A line that a crash tore is of an action that was never acknowledged.
        let lines = bytes.split(|byte| *byte == b'\n');
        let unsent = Mutex::new(lines.flat_map(serde_json::from_slice).collect());
        let (sending, refusals) = Default::default();
        Ok(Arc::new(Self { path, unsent, sending, refusals, store, status }))
    }

    /// Counts a request that lacked its role, and says whether to record it.
    pub fn has_room_for_refusal(&self, name: &str) -> bool {
        let mut refusals = self.refusals.lock();
        refusals.retain(|_, (first, _)| first.elapsed() < Duration::from_mins(1));
        let (_, count) = refusals.entry(name.to_owned()).or_insert((Instant::now(), 0));
        *count = count.saturating_add(1);
        *count <= MAX_REFUSALS
    }

    /// It waits on the disk. An entry with the time and id of an earlier one is stored once.
    pub fn record(&self, entry: AuditEntry) {
        if self.store.is_absent() {
            return tracing::info!("{} by {}: {}", entry.action, entry.actor, entry.target);
        }
        let mut unsent = self.unsent.lock();
        let append = || {
            let mut file = File::options().create(true).append(true).open(&self.path)?;
            file.write_all(format!("\n{}", serde_json::to_string(&entry)?).as_bytes())?;
            file.sync_data()
        };
        if let Err(error) = append() {
            self.status.report("audit", Some(format!("entries wait in memory: {error}")));
        }
        unsent.push(entry);
    }

    pub async fn follow(self: Arc<Self>) {
        loop {
            let problem = self.send().await.err();
            self.status.report("audit", problem.map(|it| format!("entries wait: {it:#}")));
            tokio::time::sleep(INTERVAL).await;
        }
    }

    async fn send(&self) -> anyhow::Result<()> {
        let _turn = self.sending.lock().await;
        loop {
            let rows: Vec<AuditRow> =
                self.unsent.lock().iter().take(MAX_BATCH).cloned().map(Into::into).collect();
            if rows.is_empty() {
                return Ok(());
            }
            self.store.insert("audit_rows", &rows, &fresh_token()).await?;
            let mut unsent = self.unsent.lock();
            unsent.drain(..rows.len());
            if unsent.is_empty() {
                let _ = fs::remove_file(&self.path);
            }
        }
    }

    pub async fn list(&self, filter: &AuditFilter) -> Result<AuditPage, Refusal> {
        let (after, size) = (Cursor::given(filter.cursor.as_deref())?, page::size(filter.limit)?);
        self.send().await?;
        let query = (self.store.query(include_str!("entries.sql")))
            .param("actor", filter.actor.as_deref().unwrap_or_default())
            .param("after_time", after.key)
            .param("after_id", &after.id)
            .param("limit", size + 1);
        let mut entries: Vec<AuditEntry> = select(query).await?;
        let place = |entry: &AuditEntry| Cursor::new(entry.time.0, entry.id);
        let next_cursor = page::cut(&mut entries, place, &after, size);
        Ok(AuditPage { entries, next_cursor })
    }
}
