//! What is usual for each agent. It is read from ClickHouse, so it survives a restart and is the
//! same for every collector there. Each refresh reads only the runs that were judged since the last.

use std::sync::Arc;
use std::time::Duration;

use clickhouse::Row;
use foldhash::{HashMap, HashSet};
use parking_lot::RwLock;
use serde::Deserialize;
use spanwarden_core::detect::baseline::Baseline;
use spanwarden_core::model::{Outcome, RunSummary, Time, TraceId, Usage};
use spanwarden_runtime::clock;
use spanwarden_store::Store;

use crate::normal::{Normals, OVERLAP};

const REFRESH: Duration = Duration::from_mins(1);
/// How long new runs wait for their agents' baselines at a start.
const START_PATIENCE: Duration = Duration::from_secs(30);
/// The busiest have a baseline.
const MAX_AGENTS: usize = 100;

#[derive(Row, Deserialize)]
struct RecentRun {
    trace_id: String,
    agent: String,
    start: u64,
    duration: u64,
    step_count: u32,
    tokens: u64,
    cost_usd: Option<f64>,
    tool_errors: u32,
}

impl RecentRun {
    fn summary(&self) -> RunSummary {
        RunSummary {
            trace_id: self.trace_id.parse().unwrap_or(TraceId([0; 16])),
            start_time: Time(self.start),
            duration_ms: self.duration as f64 / 1e6,
            outcome: Outcome::Success,
            step_count: self.step_count,
            usage: Usage { input_tokens: self.tokens, ..Usage::default() },
            cost_usd: self.cost_usd,
            tool_errors: self.tool_errors,
            ..RunSummary::default()
        }
    }
}

/// Each agent's latest finished runs.
#[derive(Default)]
struct Windows {
    by_agent: HashMap<String, Vec<RecentRun>>,
    read: Time,
    /// They are read anew whenever the normals are: each day, and after an erasure.
    normals_begun: Time,
}

impl Windows {
    fn add(&mut self, runs: Vec<RecentRun>) {
        // A later revision may name another agent.
        let revised: HashSet<&str> = runs.iter().map(|run| &*run.trace_id).collect();
        for window in self.by_agent.values_mut() {
            window.retain(|run| !revised.contains(&*run.trace_id));
        }
        for run in runs {
            self.by_agent.entry(run.agent.clone()).or_default().push(run);
        }
        for window in self.by_agent.values_mut() {
            window.sort_unstable_by(|a, b| (b.start, &b.trace_id).cmp(&(a.start, &a.trace_id)));
            window.truncate(Baseline::WINDOW);
            window.shrink_to_fit();
        }
        // Twice as many, so that a newcomer has room to gather its runs.
        let mut fullest: Vec<_> = self.by_agent.drain().collect();
        fullest.sort_unstable_by_key(|(_, window)| std::cmp::Reverse(window.len()));
        self.by_agent.extend(fullest.into_iter().take(2 * MAX_AGENTS));
    }

    fn baselines(&self) -> HashMap<String, Baseline> {
        let enough = self.by_agent.iter().filter(|(_, runs)| runs.len() >= Baseline::MIN_RUNS);
        let of =
            |runs: &[RecentRun]| Baseline::of(&Vec::from_iter(runs.iter().map(RecentRun::summary)));
        enough.map(|(agent, runs)| (agent.clone(), of(runs))).collect()
    }
}

#[derive(Clone, Default)]
pub struct Baselines {
    quantiles: Arc<RwLock<HashMap<String, Baseline>>>,
    windows: Arc<tokio::sync::Mutex<Windows>>,
    normals: Normals,
}

impl super::Pipeline {
    pub fn normals(&self) -> &Normals {
        &self.parts.baselines.normals
    }
}

impl Baselines {
    pub fn of(&self, agent: &str) -> Option<Arc<Baseline>> {
        match (self.quantiles.read().get(agent).cloned(), self.normals.of(agent)) {
            (None, None) => None,
            (known, normal) => Some(Arc::new(Baseline { normal, ..known.unwrap_or_default() })),
        }
    }

    /// The old ones stay if ClickHouse does not answer.
    async fn refresh(&self, store: &Store) {
        if let Err(error) = self.normals.refresh(store).await {
            tracing::debug!("normals were not refreshed: {error:#}");
        }
        if let Err(error) = self.refresh_quantiles(store).await {
            tracing::debug!("baselines were not refreshed: {error:#}");
        }
    }

    async fn refresh_quantiles(&self, store: &Store) -> anyhow::Result<()> {
        let mut windows = self.windows.lock().await;
        let (now, normals_begun) = (clock::now(), self.normals.begun().await);
        let anew = normals_begun != windows.normals_begun;
        let query = (store.query(include_str!("recent_runs.sql")))
            .param("judged", if anew { 0 } else { windows.read.minus(OVERLAP).0 })
            .param("agents", MAX_AGENTS)
            .param("window", Baseline::WINDOW);
        let runs: Vec<RecentRun> = query.fetch_all().await?;
        windows.read = now;
        if anew {
            (windows.by_agent, windows.normals_begun) = (HashMap::default(), normals_begun);
        } else if runs.is_empty() {
            return Ok(());
        }
        windows.add(runs);
        *self.quantiles.write() = windows.baselines();
        Ok(())
    }

    /// Keeps them fresh from now on. Returns once they are read, or a large store has had its time.
    pub async fn start(&self, store: &Store) {
        let (baselines, store) = (self.clone(), store.clone());
        let (read, first_read) = tokio::sync::oneshot::channel();
        tokio::spawn(async move {
            baselines.refresh(&store).await;
            let _ = read.send(());
            loop {
                tokio::time::sleep(REFRESH).await;
                baselines.refresh(&store).await;
            }
        });
        let _ = tokio::time::timeout(START_PATIENCE, first_read).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs(agent: &str, numbers: std::ops::Range<u64>, step_count: u32) -> Vec<RecentRun> {
        let run = |start| RecentRun {
            trace_id: format!("{start:032x}"),
            agent: agent.into(),
            start,
            duration: 0,
            step_count,
            tokens: 0,
            cost_usd: None,
            tool_errors: 0,
        };
        numbers.map(run).collect()
    }

    #[test]
    fn a_window_holds_the_latest_revision_of_the_latest_runs() {
        let mut windows = Windows::default();
        let steps = |windows: &Windows, agent: &str| {
            windows.baselines().get(agent).and_then(|it| it.steps).map(|it| (it.runs, it.median))
        };
        windows.add(runs("a", 1..21, 3));
        windows.add(runs("a", 1..21, 3));
        assert_eq!(steps(&windows, "a"), None);
        windows.add(runs("a", 21..401, 3));
        assert_eq!(steps(&windows, "a"), Some((400, 3.0)));
        windows.add(runs("a", 401..701, 9));
        assert_eq!(steps(&windows, "a"), Some((500, 9.0)));
        windows.add(runs("b", 501..701, 7));
        assert_eq!(
            [steps(&windows, "a"), steps(&windows, "b")],
            [Some((300, 3.0)), Some((200, 7.0))]
        );
    }
}
