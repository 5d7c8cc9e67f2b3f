//! Applies today's rules and prices to stored runs.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use spanwarden_core::model::{Outcome, Run, RunSummary, TraceId};
use utoipa::ToSchema;

use super::open::OpenRuns;
use super::{Latest, Order, Parts, Pipeline};

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = RescanChange)]
pub struct Change {
    pub before: RunSummary,
    pub after: RunSummary,
    /// The rules of the findings that appear.
    pub added: Vec<String>,
    /// The rules of the findings that go.
    pub removed: Vec<String>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Rescanned {
    pub scanned: usize,
    /// Runs whose spans or content have expired, or that are too large. They keep their verdicts.
    pub skipped: usize,
    pub changes: Vec<Change>,
}

fn findings_only_in(run: &Run, other: &Run) -> Vec<String> {
    let others: BTreeSet<_> =
        other.findings.iter().map(|it| (it.id, it.severity, it.risk)).collect();
    let only = run.findings.iter().filter(|it| !others.contains(&(it.id, it.severity, it.risk)));
    only.map(|finding| finding.rule.clone()).collect()
}

fn compare(before: Run, after: &Run) -> Option<Change> {
    let (added, removed) = (findings_only_in(after, &before), findings_only_in(&before, after));
    let figures =
        |run: &RunSummary| (run.risk, run.health, run.cost_usd, run.usage, run.step_count);
    let changed = !added.is_empty()
        || !removed.is_empty()
        || figures(&before.summary) != figures(&after.summary);
    changed.then(|| Change { before: before.summary, after: after.summary.clone(), added, removed })
}

/// Judges the runs beside the pipeline, and stores nothing. Also returns those that have anything
/// new to store, if only for later turns.
async fn try_out(parts: Parts, ids: &[TraceId]) -> anyhow::Result<(Rescanned, Vec<TraceId>)> {
    let tuning = parts.tuning.get();
    let mut stored = parts.store.stored_runs(ids).await?;
    // A turn is judged with what the one before it leaves.
    stored.sort_by_key(|run| run.summary.start_time);
    let mut rest: &[TraceId] = &stored.iter().map(|run| run.summary.trace_id).collect::<Vec<_>>();
    let (mut stored, mut runs) = (stored.into_iter(), OpenRuns::new(parts, Latest::default()));
    runs.is_trial = true;
    let (mut result, mut changed) = (Rescanned::default(), Vec::new());
    while !rest.is_empty() {
        let loaded;
        (loaded, rest) = rest.split_at(runs.reopen_some(rest, &tuning).await?);
        let before: Vec<Run> = stored.by_ref().take(loaded.len()).collect();
        for run in &before {
            if let Some(open) = runs.traces.get_mut(&run.summary.trace_id) {
                open.closing = run.summary.outcome != Outcome::Running;
            }
        }
        runs.judge(loaded.to_vec(), false, &tuning).await?;
        for before in before {
            result.scanned += 1;
            let id = before.summary.trace_id;
            let open = runs.traces.remove(&id).filter(|open| open.is_whole());
            let Some((after, changed_turn)) =
                open.and_then(|open| Some((open.latest?, open.changed_turn)))
            else {
                result.skipped += 1;
                continue;
            };
            let change = compare(before, &after);
            if change.is_some() || changed_turn {
                changed.push(id);
            }
            result.changes.extend(change);
        }
        runs.traces.clear();
    }
    Ok((result, changed))
}

impl Pipeline {
    /// Stores a run's verdict anew after a review, also where a rescan would skip it.
    pub async fn apply_reviews(&self, id: TraceId) -> anyhow::Result<()> {
        self.store().await?;
        self.order(Order::Rejudge(vec![id])).await
    }

    /// Judges up to a page of runs again and, unless `dry_run`, stores what changes. No event is sent.
    pub async fn rescan(&self, ids: &[TraceId], dry_run: bool) -> anyhow::Result<Rescanned> {
        let (parts, ids) = (self.parts.clone(), ids.to_vec());
        // It computes between its awaits, which is no work for an async thread.
        let runtime = tokio::runtime::Handle::current();
        let work = move || runtime.block_on(try_out(parts, &ids));
        let (result, changed) = tokio::task::spawn_blocking(work).await??;
        if !dry_run && !changed.is_empty() {
            self.order(Order::Rejudge(changed)).await?;
        }
        Ok(result)
    }
}
