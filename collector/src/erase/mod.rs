//! Erases a run, conversation, user or tenant from every place that holds it.

mod others;
mod set_aside;

use std::collections::BTreeMap;

use foldhash::HashSet;
use spanwarden_core::model::TraceId;
use tokio::task::block_in_place;

pub use others::follow;

use crate::collector::Collector;
use crate::control::trace_of;
use crate::store::erase::{Doomed, Subject};

/// How many of each kind of row.
pub type Counts = BTreeMap<String, u64>;

/// Counts what is held of the subject and, unless `dry_run`, deletes it.
pub async fn erase(
    collector: &Collector,
    subject: &Subject,
    dry_run: bool,
) -> anyhow::Result<Counts> {
    let store = &collector.store;
    store.query("SELECT 1").execute().await?;
    collector.pipeline.store().await?;
    collector.control.flush().await?;
    let mut run_ids = store.runs_of(subject).await?;
    run_ids.extend(block_in_place(|| set_aside::runs_of(&collector.data_dir, subject))?);
    // A run that has only a name has its gated steps in a trace that is made from that name.
    let traces: HashSet<TraceId> = run_ids.iter().map(|id| trace_of(id)).collect();
    let names = store.gated_names().await?.into_iter();
    run_ids.extend(names.filter(|name| traces.contains(&trace_of(name))));
    run_ids.extend(traces.iter().map(TraceId::to_string));
    run_ids.sort_unstable();
    run_ids.dedup();
    let doomed = Doomed { subject: Some(subject), run_ids: &run_ids, arrived_by: u32::MAX };
    if dry_run {
        return delete(collector, doomed, true).await;
    }
    let counts = carry_out(collector, doomed).await?;
    others::tell(store, &run_ids).await?;
    Ok(counts)
}

/// Memory is emptied first, so that nothing is written back after the rows have gone.
async fn carry_out(collector: &Collector, doomed: Doomed<'_>) -> anyhow::Result<Counts> {
    let traces: Vec<TraceId> = doomed.run_ids.iter().filter_map(|id| id.parse().ok()).collect();
    let conversation = doomed.subject.and_then(Subject::conversation);
    collector.control.erase(doomed.run_ids, conversation).await?;
    collector.pipeline.forget(traces.clone()).await?;
    collector.learner.runs_changed();
    let (_no_pass, patterns) = crate::learn::erase::forget(collector, &traces).await?;
    crate::alert::operate::forget(collector, &traces, &patterns).await?;
    let counts = delete(collector, doomed, false).await;
    collector.learner.runs_changed();
    collector.events.forget_history();
    collector.pipeline.normals().relearn(&collector.store).await?;
    crate::ignores::load(&collector.store, &collector.tuning).await?;
    counts
}

async fn delete(
    collector: &Collector,
    doomed: Doomed<'_>,
    dry_run: bool,
) -> anyhow::Result<Counts> {
    let set_aside = block_in_place(|| set_aside::remove(&collector.data_dir, doomed, dry_run))?;
    let mut counts = collector.store.erase(doomed, dry_run).await?;
    counts.extend((set_aside > 0).then(|| ("set_aside".to_owned(), set_aside)));
    Ok(counts)
}
