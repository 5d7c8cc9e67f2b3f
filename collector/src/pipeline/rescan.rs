//! Applies today's rules and prices to stored runs.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use spanwarden_core::model::{Outcome, Run, RunSummary, TraceId};
use utoipa::ToSchema;

use super::{Order, Pipeline, Trace};

#[derive(Serialize, Deserialize, ToSchema)]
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
    /// Runs whose spans or content have expired. They keep their verdicts.
    pub skipped: usize,
    pub changes: Vec<Change>,
}

fn findings_only_in(run: &Run, other: &Run) -> Vec<String> {
    let others: BTreeSet<_> =
        other.findings.iter().map(|it| (it.id, it.severity, it.risk)).collect();
    let only = run.findings.iter().filter(|it| !others.contains(&(it.id, it.severity, it.risk)));
    only.map(|finding| finding.rule.clone()).collect()
}

fn compare(before: Run, after: Run) -> Option<Change> {
    let (added, removed) = (findings_only_in(&after, &before), findings_only_in(&before, &after));
    let figures =
        |run: &RunSummary| (run.risk, run.health, run.cost_usd, run.usage, run.step_count);
    let changed = !added.is_empty()
        || !removed.is_empty()
        || figures(&before.summary) != figures(&after.summary);
    changed.then_some(Change { before: before.summary, after: after.summary, added, removed })
}

impl Pipeline {
    /// Judges up to a page of runs again and, unless `dry_run`, stores what changes. No event is sent.
    pub async fn rescan(&self, ids: &[TraceId], dry_run: bool) -> anyhow::Result<Rescanned> {
        let mut result = Rescanned::default();
        let mut rest = ids;
        while !rest.is_empty() {
            let (parts, tuning) = (self.parts.clone(), self.parts.tuning.get());
            let (mut traces, done) =
                parts.store.load_some(rest, tuning.config.limits.run_memory() / 4).await?;
            let stored = parts.store.stored_runs(&rest[..done]).await?;
            rest = &rest[done..];
            let judge = move || {
                for before in stored {
                    let (id, summary) = (before.summary.trace_id, &before.summary);
                    let trace = traces
                        .remove(&id)
                        .map(|rows| Trace::load(id, rows, &tuning, &parts.status));
                    let trace = trace.filter(Trace::is_whole);
                    let closed = summary.outcome != Outcome::Running;
                    let after = trace.and_then(|trace| {
                        trace.judge(&tuning, &parts.baselines, closed, &parts.status)
                    });
                    result.scanned += 1;
                    match after.filter(|after| after.summary.step_count >= summary.step_count) {
                        Some(after) => result.changes.extend(compare(before, after)),
                        None => result.skipped += 1,
                    }
                }
                result
            };
            result = tokio::task::spawn_blocking(judge).await?;
        }
        if !dry_run && !result.changes.is_empty() {
            self.order(Order::Rejudge(
                result.changes.iter().map(|change| change.after.trace_id).collect(),
            ))
            .await?;
        }
        Ok(result)
    }
}
