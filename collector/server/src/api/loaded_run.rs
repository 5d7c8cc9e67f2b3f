//! A run in memory for one request. However many ask, one large run is held at a time.

use std::io::{self, BufWriter, Write};
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use futures_util::stream;
use serde::Serialize;
use spanwarden_core::model::{Run, TraceId};
use spanwarden_store::days;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, SemaphorePermit, mpsc};
use tokio::task::spawn_blocking;

use super::{ApiError, ApiResult};
use crate::collector::Shared;

/// A run with more text than this is large.
const LARGE_BYTES: u64 = 4 << 20;
static LARGE: Semaphore = Semaphore::const_new(1);
static ORDINARY: Semaphore = Semaphore::const_new(8);
const CHUNK_BYTES: usize = 256 << 10;
/// A client that takes no chunk for this long loses its turn.
const PATIENCE: Duration = Duration::from_secs(20);

pub(super) struct LoadedRun {
    pub run: Arc<Run>,
    size: Size,
}

enum Size {
    Ordinary {
        _turn: SemaphorePermit<'static>,
    },
    Large {
        _turn: SemaphorePermit<'static>,
    },
    /// The pipeline holds it in any case.
    Shared,
}

impl Deref for LoadedRun {
    type Target = Run;

    fn deref(&self) -> &Run {
        &self.run
    }
}

pub(super) async fn find_run(collector: &Shared, id: TraceId) -> ApiResult<LoadedRun> {
    if let Some(run) = collector.pipeline.live_run(id) {
        return Ok(LoadedRun { run, size: Size::Shared });
    }
    let size = wait_for_turn(collector, id).await?;
    let run = collector.pipeline.run(id).await?;
    let run = run.ok_or_else(|| ApiError::not_found(format!("there is no run {id}")))?;
    Ok(LoadedRun { run, size })
}

async fn wait_for_turn(collector: &Shared, id: TraceId) -> anyhow::Result<Size> {
    let turn = ORDINARY.acquire().await?;
    let sql = include_str!("queries/run_bytes.sql").replace("/* days */", days::OF_ITEMS);
    let weighing = collector.store.query(&sql).param("ids", vec![id]);
    if weighing.fetch_one::<u64>().await? <= LARGE_BYTES {
        return Ok(Size::Ordinary { _turn: turn });
    }
    drop(turn);
    Ok(Size::Large { _turn: LARGE.acquire().await? })
}

impl LoadedRun {
    /// For a request that will also read the run's rows, which the pipeline does not share.
    pub async fn in_turn(mut self, collector: &Shared) -> ApiResult<Self> {
        if matches!(self.size, Size::Shared) {
            self.size = wait_for_turn(collector, self.summary.trace_id).await?;
        }
        Ok(self)
    }

    /// `view` as JSON. That of a run which may be large is made only as fast as it is taken.
    pub async fn send(self, view: impl Serialize + Send + 'static) -> anyhow::Result<Body> {
        if matches!(self.size, Size::Ordinary { .. }) {
            return Ok(spawn_blocking(move || serde_json::to_vec(&view)).await??.into());
        }
        let (sender, mut chunks) = mpsc::channel(2);
        let writing = spawn_blocking(move || -> anyhow::Result<Bytes> {
            let _turn = self;
            let mut out = BufWriter::with_capacity(CHUNK_BYTES, Chunks(sender));
            serde_json::to_writer(&mut out, &view)?;
            out.flush()?;
            Ok(Bytes::new())
        });
        let chunks = stream::poll_fn(move |context| chunks.poll_recv(context));
        // A failure breaks the response off, so that no client takes a part for the whole.
        let outcome = stream::once(async { writing.await? });
        Ok(Body::from_stream(futures_util::StreamExt::chain(chunks, outcome)))
    }
}

struct Chunks(mpsc::Sender<anyhow::Result<Bytes>>);

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunk = &bytes[..bytes.len().min(CHUNK_BYTES)];
        let sending = self.0.send_timeout(Ok(Bytes::copy_from_slice(chunk)), PATIENCE);
        let sent = Handle::current().block_on(sending);
        sent.map(|()| chunk.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
