//! Erases a run, conversation, user or tenant from every place that holds it.

mod items;
mod others;
mod set_aside;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;
use spanwarden_core::model::TraceId;
use spanwarden_ingest::pipeline::{Parts, Pipeline};
use spanwarden_store::erase::{Doomed, Subject};
use tokio::task::block_in_place;

pub use others::follow;

use crate::alert::Alerting;
use crate::control::{Control, trace_of};
use crate::learn::Learner;

/// How many of each kind of row.
pub type Counts = BTreeMap<String, u64>;

/// Every place that can hold something of a run.
pub struct Eraser {
    pub parts: Parts,
    pub pipeline: Pipeline,
    pub control: Arc<Control>,
    pub learner: Arc<Learner>,
    pub alerting: Arc<Alerting>,
}

/// Counts what is held of the subject and, unless `dry_run`, deletes it.
pub async fn erase(eraser: &Eraser, subject: &Subject, dry_run: bool) -> anyhow::Result<Counts> {
    let store = &eraser.parts.store;
    store.query("SELECT 1").execute().await?;
    eraser.pipeline.store().await?;
    eraser.control.flush().await?;
    let mut run_ids = store.runs_of(subject).await?;
    run_ids.extend(block_in_place(|| set_aside::runs_of(&eraser.parts.data_dir, subject))?);
    // A run that has only a name has its gated steps in a trace that is made from that name.
    let traces: HashSet<TraceId> = run_ids.iter().map(|id| trace_of(id)).collect();
    let names = store.gated_names().await?.into_iter();
    run_ids.extend(names.filter(|name| traces.contains(&trace_of(name))));
    run_ids.extend(traces.iter().map(TraceId::to_string));
    run_ids.sort_unstable();
    run_ids.dedup();
    let doomed = Doomed { subject: Some(subject), run_ids: &run_ids, arrived_by: u32::MAX };
    if dry_run {
        return delete(eraser, doomed, true).await;
    }
    let counts = carry_out(eraser, doomed).await?;
    others::tell(store, &run_ids).await?;
    Ok(counts)
}

/// Memory is emptied first, so that nothing is written back after the rows have gone.
async fn carry_out(eraser: &Eraser, doomed: Doomed<'_>) -> anyhow::Result<Counts> {
    let traces: Vec<TraceId> = doomed.run_ids.iter().filter_map(|id| id.parse().ok()).collect();
    let conversation = doomed.subject.and_then(Subject::conversation);
    eraser.control.erase(doomed.run_ids, conversation).await?;
    eraser.pipeline.forget(traces.clone()).await?;
    eraser.learner.runs_changed();
    let (_no_pass, patterns) = crate::learn::erase::forget(&eraser.learner, &traces).await?;
    crate::alert::operate::forget(&eraser.alerting, &traces, &patterns).await?;
    let counts = delete(eraser, doomed, false).await;
    eraser.learner.history_changed();
    eraser.learner.runs_changed();
    eraser.parts.events.forget_history();
    eraser.pipeline.normals().relearn(&eraser.parts.store).await?;
    crate::ignores::load(&eraser.parts.store, &eraser.parts.tuning).await?;
    counts
}

async fn delete(eraser: &Eraser, doomed: Doomed<'_>, dry_run: bool) -> anyhow::Result<Counts> {
    let set_aside = block_in_place(|| set_aside::remove(&eraser.parts.data_dir, doomed, dry_run))?;
    let unsent = match &eraser.parts.outbox {
        Some(outbox) => outbox.erase(items::sieve(doomed), dry_run).await?,
        None => 0,
    };
    let mut counts = eraser.parts.store.erase(doomed, dry_run).await?;
    let in_files = [("set_aside".to_owned(), set_aside), ("outbox".to_owned(), unsent)];
    counts.extend(in_files.into_iter().filter(|(_, count)| *count > 0));
    Ok(counts)
}
