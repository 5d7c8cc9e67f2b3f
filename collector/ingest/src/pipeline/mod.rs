//! Turns the journal into rows and judged runs.
//!
//! Guarantees:
//! - The checkpoint moves only after ClickHouse holds every row before it. It also lists the runs
//!   that are still open, so a restart resumes them from ClickHouse and none pins the journal.
//! - A trace is read back before anything is added to it. So a repeat is dropped before a detector
//!   sees it, a late span reopens its run, and a run's verdict never depends on how it was delivered.
//! - A revision outranks the one before it whatever the clock says, and never knows less: where
//!   items have expired or do not fit, the last verdict is kept and the rest is added to it.
//! - A turn is judged with what the turn before it left, and one that comes late corrects those
//!   after it.
//! - The loop does not wait for a trace to be read back, nor for a heavy run to be judged. Such a
//!   trace's items wait instead, and hold the checkpoint back meanwhile.
//! - Memory is bounded: one batch being filled, one being written, the items that wait, recent
//!   conversations, and the open runs, of which the least recently heard close early.

mod background;
mod baselines;
mod commit;
mod conversations;
mod intake;
mod judging;
mod kept;
mod open;
mod open_trace;
mod rescan;
mod told;
mod trace;
mod waiting;
mod worker;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use parking_lot::RwLock;
use spanwarden_core::model::{Run, TraceId};
use spanwarden_runtime::events::Events;
use spanwarden_runtime::status::Status;
use spanwarden_store::Store;
use tokio::sync::{mpsc, oneshot};

pub use baselines::Baselines;
pub use commit::Checkpoint;
pub use intake::Intake;
pub use rescan::{Change, Rescanned};
pub use trace::Trace;

use crate::journal::Journal;
use crate::tuning::Live;

/// What the pipeline works with.
#[derive(Clone)]
pub struct Parts {
    pub data_dir: std::path::PathBuf,
    pub journal: Journal,
    pub store: Store,
    pub outbox: Option<crate::forward::Outbox>,
    pub tuning: Live,
    pub status: Arc<Status>,
    pub events: Events,
    pub baselines: Baselines,
}

/// Each is carried out after everything acknowledged before it, and is done once that is stored.
enum Order {
    Store,
    Close { only_imported: bool },
    Rejudge(Vec<TraceId>),
    Forget(Vec<TraceId>),
}

/// The latest verdict on each run that ClickHouse may not have yet. Under a backlog a finished run
/// is not kept, and is here as `None` until it is stored.
type Latest = Arc<RwLock<foldhash::HashMap<TraceId, Option<Arc<Run>>>>>;

/// How long a reader waits for a run that is on its way to ClickHouse.
const STORING_PATIENCE: Duration = Duration::from_secs(30);
const STORING_POLL: Duration = Duration::from_millis(25);

#[derive(Clone)]
pub struct Pipeline {
    parts: Parts,
    orders: mpsc::Sender<(Order, oneshot::Sender<()>)>,
    latest: Latest,
}

impl Pipeline {
    /// The future is the pipeline's work, and ends only if that fails. It must not be polled
    /// before the schema is in place.
    pub fn new(
        parts: Parts,
        checkpoint: Checkpoint,
    ) -> (Self, impl Future<Output = anyhow::Result<()>>) {
        let (orders, queue) = mpsc::channel(256);
        let latest = Latest::default();
        let worker = worker::Worker::new(parts.clone(), latest.clone(), &checkpoint);
        let work = async move {
            // It computes between its awaits, so it has a thread to itself.
            let runtime = tokio::runtime::Handle::current();
            let (done, ended) = oneshot::channel();
            let run = move || done.send(runtime.block_on(worker.run(checkpoint.open, queue)));
            std::thread::Builder::new().name("pipeline".into()).spawn(run)?;
            ended.await.context("the pipeline panicked")?
        };
        (Self { parts, orders, latest }, work)
    }

    /// Stores all that was acknowledged, and leaves open runs open.
    pub async fn store(&self) -> anyhow::Result<()> {
        self.order(Order::Store).await
    }

    /// Closes the open runs, and stores all that was acknowledged.
    pub async fn flush(&self, only_imported: bool) -> anyhow::Result<()> {
        self.order(Order::Close { only_imported }).await
    }

    /// Drops the traces from memory and from what their conversations remember, and empties the journal of all that was acknowledged.
    pub async fn forget(&self, ids: Vec<TraceId>) -> anyhow::Result<()> {
        self.order(Order::Forget(ids)).await
    }

    /// A run that is open or has only just closed, as last judged.
    pub fn live_run(&self, id: TraceId) -> Option<Arc<Run>> {
        self.latest.read().get(&id)?.clone()
    }

    /// Whether the run is neither in memory nor, as last judged, in ClickHouse.
    pub fn is_storing(&self, id: TraceId) -> bool {
        matches!(self.latest.read().get(&id), Some(None))
    }

    /// A run with its texts and verdicts, open or closed. A trace that was joined into another run
    /// gives that.
    pub async fn run(&self, id: TraceId) -> anyhow::Result<Option<Arc<Run>>> {
        if let Some(run) = self.listed_run(id).await? {
            return Ok(Some(run));
        }
        match self.parts.store.host_of(id).await? {
            Some(host) => self.listed_run(host).await,
            None => Ok(None),
        }
    }

    async fn listed_run(&self, id: TraceId) -> anyhow::Result<Option<Arc<Run>>> {
        let began = Instant::now();
        while self.is_storing(id) {
            ensure!(
                began.elapsed() < STORING_PATIENCE,
                "the run is still on its way to ClickHouse"
            );
            tokio::time::sleep(STORING_POLL).await;
        }
        if let Some(run) = self.live_run(id) {
            return Ok(Some(run));
        }
        let (store, tuning) = (&self.parts.store, self.parts.tuning.get());
        let Some(row) = store.stored_rows(&[id]).await?.pop() else { return Ok(None) };
        let mut run = row.clone().into_run().context("a stored run cannot be read")?;
        let has_session = !run.summary.conversation_id.is_empty();
        let shares = if has_session { store.shares_of(&[id]).await? } else { Vec::new() };
        let ids: Vec<_> = [id].into_iter().chain(shares.iter().map(|(guest, _)| *guest)).collect();
        let room = tuning.limits.run_memory();
        let mut traces = match shares.is_empty() {
            true => store.load_run(row, room).await?,
            false => store.load_some(&ids, room).await?.0,
        };
        let status = self.parts.status.clone();
        let with_texts = move || {
            let mut load =
                |id| Trace::load(id, traces.remove(&id).unwrap_or_default(), &tuning, &status);
            let mut trace = load(id);
            trace.guests = shares.into_iter().map(|(id, ended)| load(id).share(ended)).collect();
            if let Some(read) = trace.assemble(&tuning, true) {
                trace::add_texts(&mut run, read, trace.gap.is_none());
            }
            Some(Arc::new(run))
        };
        Ok(tokio::task::spawn_blocking(with_texts).await?)
    }

    async fn order(&self, order: Order) -> anyhow::Result<()> {
        let (done, result) = oneshot::channel();
        self.orders.send((order, done)).await.ok().context("the pipeline has stopped")?;
        result.await.context("the pipeline has stopped")
    }
}
