//! What is usual for each agent. It is read from ClickHouse, so it survives a restart and is the
//! same for every collector there.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::RwLock;
use spanwarden_core::detect::baseline::Baseline;
use spanwarden_core::model::RunSummary;
use spanwarden_store::{Store, select};

use crate::normal::Normals;

const REFRESH: Duration = Duration::from_mins(1);

#[derive(Clone, Default)]
pub struct Baselines {
    quantiles: Arc<RwLock<HashMap<String, Baseline>>>,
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
    pub async fn refresh(&self, store: &Store) {
        if let Err(error) = self.normals.refresh(store).await {
            tracing::debug!("normals were not refreshed: {error:#}");
        }
        let query = store
            .query(include_str!("recent_runs.sql"))
            .param("fewest", Baseline::MIN_RUNS)
            .param("window", Baseline::WINDOW);
        match select::<RunSummary>(query).await {
            Ok(runs) => {
                let by_agent = runs.chunk_by(|a, b| a.agent == b.agent);
                let fresh =
                    by_agent.map(|runs| (runs[0].agent.clone(), Baseline::of(runs))).collect();
                *self.quantiles.write() = fresh;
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
