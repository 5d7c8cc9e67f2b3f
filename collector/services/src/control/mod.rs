//! The gate at work, and what an operator can do to a run. The policy is [`spanwarden_core::gate`].
//!
//! Guarantees:
//! - An answer never waits on ClickHouse. It waits on the disk only to hold or deny a call.
//! - A hold, its settlement and an operator's order are in the data folder before they are
//!   acknowledged, and reach ClickHouse when it is there.
//! - Only the collector that opened a hold settles it, once. Others record a ruling for it to find.
//! - Only masked text is judged, shown or sent to ClickHouse, and none is handed back to be run.

mod ask;
mod erase;
mod follow;
mod hold;
mod hold_list;
mod holds;
mod log;
mod order_file;
mod order_list;
mod orders;
mod receipts;
mod runs;
mod settle;
mod share;
mod steps;
mod wait;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use spanwarden_core::gate::{Breakers, Gate, Guard};
use spanwarden_core::model::TraceId;
use spanwarden_ingest::pipeline::{Parts, Pipeline};
use spanwarden_ingest::tuning::Tuning;
use spanwarden_runtime::clock;
use spanwarden_runtime::data_dir;
use spanwarden_runtime::status::{Labelled, Status};
use tokio::sync::watch;

pub use ask::{Answer, CallResult, Question};
pub use hold::{Hold, HoldFilter, HoldReply, HoldState, Ruling};
pub use hold_list::HoldList;
pub use log::{DecisionList, Entry, EntryFilter};
pub use order_list::{ControlList, ListedOrder, OrderFilter, OrderedRun, RunState};
pub use orders::{Action, Order, OrderRequest};
pub use steps::trace_of;

use crate::Refusal;

const MAX_NAME_BYTES: usize = 512;
const MAX_MESSAGE_BYTES: usize = 8 << 10;
/// The version of the files in the `control` folder.
const FORMAT: u32 = 2;

pub struct Control {
    parts: Parts,
    pipeline: Pipeline,
    guard: Guard,
    breakers: Breakers,
    runs: runs::Runs,
    holds: holds::Holds,
    orders: order_file::Orders,
    /// The second in which the latest order that was read from ClickHouse arrived there.
    orders_read_until: AtomicU32,
    receipts: receipts::Receipts,
    log: log::Log,
    /// Told whenever a hold or an order changes.
    changed: watch::Sender<()>,
    metrics: Metrics,
}

#[derive(Default)]
struct Metrics {
    answers: Labelled,
    settled: Labelled,
    waiting: Gauge,
    runs_bytes: Gauge,
    log_dropped: Counter,
}

impl Metrics {
    fn new(status: &Status) -> Self {
        let it = Self::default();
        status.register("gate_answers", "Answers of the gate", &it.answers);
        status.register("gate_holds_settled", "Holds that have ended", &it.settled);
        status.register("gate_holds_waiting", "Holds that wait for a person", &it.waiting);
        status.register("gate_runs_bytes", "Memory taken by runs' histories", &it.runs_bytes);
        status.register(
            "gate_log_dropped",
            "Decisions that never reached ClickHouse",
            &it.log_dropped,
        );
        it
    }
}

impl Control {
    /// Reads back the holds and orders in the data folder, and starts the work that goes on while
    /// ClickHouse is away.
    pub fn start(parts: Parts, pipeline: Pipeline, guard: Guard) -> anyhow::Result<Arc<Self>> {
        let folder = data_dir::make_private(&parts.data_dir.join("control"))?;
        let control = Arc::new(Self {
            holds: holds::Holds::open(&folder.join("holds"))?,
            orders: order_file::Orders::open(folder.join("orders.json"))?,
            orders_read_until: AtomicU32::default(),
            receipts: receipts::Receipts::default(),
            metrics: Metrics::new(&parts.status),
            breakers: Breakers::default(),
            runs: runs::Runs::default(),
            log: log::Log::default(),
            changed: watch::Sender::new(()),
            parts,
            pipeline,
            guard,
        });
        control.record_again();
        tokio::spawn(control.clone().follow_spans());
        tokio::spawn(control.clone().watch_holds());
        Ok(control)
    }

    /// Starts the work that needs the schema.
    pub fn start_sharing(self: &Arc<Self>) {
        tokio::spawn(self.clone().send_shared());
        tokio::spawn(self.clone().fetch_orders());
        tokio::spawn(self.clone().load_histories());
    }

    fn gate<'a>(&'a self, tuning: &'a Tuning) -> Gate<'a> {
        Gate {
            judge: &tuning.judge,
            settings: &tuning.gate,
            guard: &self.guard,
            breakers: &self.breakers,
            now: clock::now(),
        }
    }

    fn masked(&self, text: &str) -> String {
        self.parts.tuning.get().masker.mask("", text).into_owned()
    }

    /// Who decided and what they said, masked. Nobody is called `operator`.
    fn signed(
        &self,
        by: Option<&str>,
        message: Option<&str>,
    ) -> Result<(String, Option<String>), Refusal> {
        let by = by.map(str::trim).filter(|by| !by.is_empty()).unwrap_or("operator");
        let message = message.map(str::trim).filter(|message| !message.is_empty());
        if message.is_some_and(|message| message.len() > MAX_MESSAGE_BYTES) {
            return Err(Refusal::Invalid(format!("message: at most {MAX_MESSAGE_BYTES} bytes")));
        }
        Ok((name("by", by)?, message.map(|message| self.masked(message))))
    }
}

/// What agents are kept away from: our `files` as the user named them, and our API.
pub fn guard(files: impl Iterator<Item = PathBuf>, api_port: u16, public_url: &str) -> Guard {
    // A link is as good a way in as the path that it stands for.
    let spellings = |path: PathBuf| [std::path::absolute(&path), path.canonicalize()];
    let paths = files.flat_map(spellings).flatten();
    let paths: Vec<String> = paths.map(|path| path.to_string_lossy().into_owned()).collect();
    let public = public_url.split_once("://").map_or(public_url, |(_, rest)| rest);
    Guard::new(&paths, vec![format!(":{api_port}"), public.trim_end_matches('/').to_owned()])
}

fn name(field: &str, text: &str) -> Result<String, Refusal> {
    if (1..=MAX_NAME_BYTES).contains(&text.len()) {
        return Ok(text.to_owned());
    }
    Err(Refusal::Invalid(format!("{field}: expected 1 to {MAX_NAME_BYTES} bytes")))
}

/// A trace id is the same run in either letter case.
fn run_id(text: &str) -> Result<String, Refusal> {
    text.parse::<TraceId>().map_or_else(|_| name("run_id", text), |id| Ok(id.to_string()))
}

/// 128 random bits as hex. A hold's id is all that an agent needs to read it, so none is guessable.
fn new_id() -> anyhow::Result<String> {
    Ok(data_dir::random_secret()?[..32].to_owned())
}

fn check_format(version: u32, path: &Path) -> anyhow::Result<()> {
    anyhow::ensure!(
        version <= FORMAT,
        "{} is from a newer Spanwarden (format {version}); run that version",
        path.display()
    );
    Ok(())
}
