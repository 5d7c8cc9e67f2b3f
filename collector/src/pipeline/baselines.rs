//! What is usual for each agent. It is read from ClickHouse, so it survives a restart and is the
//! same for every collector there.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::RwLock;
use spanwarden_core::detect::baseline::Baseline;
use spanwarden_core::model::RunSummary;

use crate::store::{Store, select};

const REFRESH: Duration = Duration::from_mins(1);

#[derive(Clone, Default)]
pub struct Baselines(Arc<RwLock<HashMap<String, Arc<Baseline>>>>);

impl Baselines {
    pub fn of(&self, agent: &str) -> Option<Arc<Baseline>> {
        self.0.read().get(agent).cloned()
    }

    /// The old ones stay if ClickHouse does not answer.
    pub async fn refresh(&self, store: &Store) {
        let query = store
            .query(include_str!("../store/queries/recent_runs.sql"))
            .param("fewest", Baseline::MIN_RUNS)
            .param("window", Baseline::WINDOW);
        match select::<RunSummary>(query).await {
            Ok(runs) => {
                let by_agent = runs.chunk_by(|a, b| a.agent == b.agent);
                let fresh = by_agent
                    .map(|runs| (runs[0].agent.clone(), Arc::new(Baseline::of(runs))))
                    .collect();
                *self.0.write() = fresh;
            }
            Err(error) => tracing::debug!("baselines were not refreshed: {error:#}"),
        }
    }

    pub async fn follow(self, store: Store) {
        loop {
            tokio::time::sleep(REFRESH).await;
            self.refresh(&store).await;
        }
    }
}
