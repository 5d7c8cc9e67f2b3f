//! Behaviours and experience, from a sample of recent runs.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use spanwarden_core::learn::behaviour::{self, Behaviour, SampledRun};
use spanwarden_core::learn::experience::{self, Experience};
use spanwarden_core::model::head;
use spanwarden_store::listing::Sort;
use spanwarden_store::runs::{Condition, RunFilter};
use spanwarden_store::{Store, select};
use tokio::sync::OnceCell;
use utoipa::ToSchema;

use crate::Refusal;
use crate::learn::Learner;

/// The latest runs of each agent that are read.
const SAMPLE: usize = 1000;
/// Where no agent is named, the busiest are read.
const AGENTS: usize = 10;
/// A link gives the fewest digits of a path's id that tell the sample's paths apart.
const PATH_DIGITS: [usize; 3] = [6, 7, 8];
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

pub async fn list(learner: &Learner, filter: &RunFilter) -> Result<BehaviourList, Refusal> {
    let condition = filter.condition().map_err(Refusal::Invalid)?;
    drop(super::catch_up(learner).await?);
    let store = &learner.store;
    let (runs, agents) = tokio::try_join!(
        sample(store, &condition),
        select(store.query(include_str!("queries/agents.sql")))
    )?;
    let filter = filter.clone();
    let cluster = move || {
        let by_agent = runs.chunk_by(|a, b| a.agent == b.agent);
        let behaviours = by_agent.flat_map(|runs| linked_behaviours(runs, &filter)).collect();
        BehaviourList { behaviours, sampled_runs: runs.len(), agents }
    };
    Ok(tokio::task::spawn_blocking(cluster).await.map_err(anyhow::Error::from)?)
}

/// `runs` are one agent's sample, which `filter` chose.
fn linked_behaviours(runs: &[SampledRun], filter: &RunFilter) -> Vec<Behaviour> {
    let mut sampled = filter.clone().with_label("agent", &runs[0].agent);
    if runs.len() == SAMPLE {
        sampled.since = runs.iter().map(|run| run.start_time).min().map(|it| it.to_string());
    }
    // A behaviour may have hundreds of paths, and proxies refuse an address of over 8 kB.
    let distinct = |digits: usize| {
        runs.iter().map(|run| head(&run.path_id, digits)).collect::<BTreeSet<_>>().len()
    };
    let paths = distinct(usize::MAX);
    let digits = PATH_DIGITS.into_iter().find(|it| distinct(*it) == paths).unwrap_or(usize::MAX);
    let mut behaviours = behaviour::behaviours(runs);
    for behaviour in &mut behaviours {
        let starts: Vec<&str> = behaviour.path_ids.iter().map(|id| head(id, digits)).collect();
        let own = RunFilter { tool_path: Some(starts.join(".")), ..sampled.clone() };
        behaviour.runs_path = own.link(Sort::Newest);
    }
    behaviours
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
