//! Behaviours and experience, from a sample of recent runs.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use spanwarden_core::learn::behaviour::{self, Behaviour, SampledRun};
use spanwarden_core::learn::experience::{self, Experience};
use spanwarden_store::runs::{Condition, RunFilter};
use spanwarden_store::{Store, select};
use tokio::sync::OnceCell;
use utoipa::ToSchema;

use crate::learn::Learner;

/// The latest runs of each agent that are read.
const SAMPLE: usize = 1000;
/// Where no agent is named, the busiest are read.
const AGENTS: usize = 10;
/// Agents ask for experience at the start of every run.
const SAMPLE_LIFE: Duration = Duration::from_secs(60);
const KEPT_SAMPLES: usize = 32;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct BehaviourList {
    /// By agent, and then the largest first.
    pub behaviours: Vec<Behaviour>,
    /// The runs that were read.
    pub sampled_runs: usize,
    /// Every agent that has finished runs, whatever the filter, the busiest first.
    pub agents: Vec<AgentRuns>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AgentRuns {
    pub agent: String,
    pub runs: u64,
}

async fn sample(store: &Store, runs: &Condition) -> anyhow::Result<Vec<SampledRun>> {
    let sql = include_str!("queries/sample.sql").replace("/* condition */", &runs.sql);
    select(runs.bind(store.query(&sql)).param("agents", AGENTS).param("runs", SAMPLE)).await
}

pub async fn list(learner: &Learner, runs: &Condition) -> anyhow::Result<BehaviourList> {
    drop(super::catch_up(learner).await?);
    let store = &learner.store;
    let (runs, agents) = tokio::try_join!(
        sample(store, runs),
        select(store.query(include_str!("queries/agents.sql")))
    )?;
    let cluster = move || {
        let behaviours =
            runs.chunk_by(|a, b| a.agent == b.agent).flat_map(behaviour::behaviours).collect();
        BehaviourList { behaviours, sampled_runs: runs.len(), agents }
    };
    Ok(tokio::task::spawn_blocking(cluster).await?)
}

/// An agent, and a tenant or none.
type SampleKey = (String, Option<String>);
type Sample = Arc<OnceCell<Arc<Vec<SampledRun>>>>;

/// Recent samples, oldest first. Callers that ask at once share one query.
#[derive(Default)]
pub(super) struct Samples(Mutex<VecDeque<(SampleKey, Instant, Sample)>>);

impl Samples {
    pub fn clear(&self) {
        self.0.lock().clear();
    }

    fn of(&self, key: SampleKey) -> Sample {
        let mut kept = self.0.lock();
        kept.retain(|(_, since, _)| since.elapsed() < SAMPLE_LIFE);
        if let Some((.., sample)) = kept.iter().find(|(other, ..)| *other == key) {
            return sample.clone();
        }
        if kept.len() == KEPT_SAMPLES {
            kept.pop_front();
        }
        let sample = Sample::default();
        kept.push_back((key, Instant::now(), sample.clone()));
        sample
    }
}

pub async fn experience(
    learner: &Learner,
    agent: String,
    tenant: Option<String>,
    task: String,
) -> anyhow::Result<Experience> {
    let cell = learner.samples.of((agent.clone(), tenant.clone()));
    let filter = RunFilter { agent: Some(agent), tenant, ..RunFilter::default() };
    let condition = filter.condition().map_err(anyhow::Error::msg)?;
    let read = async || sample(&learner.store, &condition).await.map(Arc::new);
    let runs = cell.get_or_try_init(read).await?.clone();
    Ok(tokio::task::spawn_blocking(move || experience::recall(&runs, &task)).await?)
}
