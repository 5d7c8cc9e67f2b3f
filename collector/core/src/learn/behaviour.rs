//! An agent's runs, clustered by the tools that they call.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::advice::{self, Advice};
use crate::model::{FindingKind, Outcome, Severity, Time, TraceId};

pub const HEALTHY: f64 = 0.8;
const MAX_CLUSTERS: usize = 30;
/// A path with this share of the runs is a behaviour of its own, whatever it resembles.
const COMMON_SHARE: f64 = 0.05;
const MIN_COMMON_RUNS: usize = 3;
const MIN_SIMILARITY: f64 = 0.5;
pub(super) const EXAMPLES: usize = 3;
/// Stands for the runs that resemble no behaviour.
const OTHER: &str = "other";

/// What is read of a finished run.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct SampledRun {
    pub trace_id: TraceId,
    pub agent: String,
    pub title: String,
    pub start_time: Time,
    pub outcome: Outcome,
    pub health: f64,
    pub cost_usd: Option<f64>,
    pub tokens: u64,
    pub duration_ms: f64,
    pub tool_calls: u32,
    /// The same for runs of one agent with the same `tools` and `repeats`.
    pub path_id: String,
    /// In order of first use.
    pub tools: Vec<String>,
    /// For each tool, the highest of 1, 3, 10 and 30 that its calls reach.
    pub repeats: Vec<u8>,
    pub findings: Vec<SampledFinding>,
    pub errors: Vec<SampledError>,
    /// The names of the parts of its health that are below 0.8.
    pub weak_parts: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct SampledFinding {
    pub kind: FindingKind,
    pub rule: String,
    pub severity: Severity,
    pub step_name: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct SampledError {
    pub tool: String,
    /// This and the rest are empty if no pattern explains it.
    pub pattern_id: String,
    pub pattern_name: String,
    pub category: Option<super::Category>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Behaviour {
    /// Made from the agent and its most common path; `other` for the runs that resemble none.
    pub id: String,
    pub agent: String,
    /// That path, such as `search ×3+ → read → answer`.
    pub name: String,
    pub tools: Vec<String>,
    pub runs: usize,
    /// Of the agent's sampled runs, 0 to 1.
    pub share: f64,
    /// Of the runs that reported success or an error, 0 to 1; null if none did.
    pub success_rate: Option<f64>,
    /// This and the next four are means.
    pub health: f64,
    /// Over the runs whose cost is known; null if there are none.
    pub cost_usd: Option<f64>,
    pub tokens: f64,
    pub duration_ms: f64,
    pub tool_calls: f64,
    pub last_seen: Time,
    /// The least healthy runs of an unhealthy behaviour, else the latest.
    pub examples: Vec<TraceId>,
    /// Empty unless health is below 0.8. Critical advice comes first.
    pub advice: Vec<Advice>,
    /// The console's list of its runs. Its query also works on `/api/v1/runs`.
    pub runs_path: String,
    /// The paths that its runs took. Whoever knows the sample's filter makes `runs_path` of them.
    #[serde(skip)]
    pub path_ids: BTreeSet<String>,
}

/// Runs, the first of which has the cluster's most common path.
pub(super) type Cluster<'a> = Vec<&'a SampledRun>;

/// The behaviours of one agent, largest first. The order of `runs` does not matter.
pub fn behaviours(runs: &[SampledRun]) -> Vec<Behaviour> {
    let (clusters, rest) = cluster(runs.iter());
    let mut found: Vec<_> = clusters.iter().map(|it| describe(it, runs.len(), &clusters)).collect();
    if !rest.is_empty() {
        let all = describe(&rest, runs.len(), &[]);
        found.push(Behaviour {
            id: OTHER.into(),
            name: "other paths".into(),
            tools: Vec::new(),
            ..all
        });
    }
    found
}

/// Paths are taken from the most common down. Each joins the cluster that it resembles most, or
/// founds one. Returns the clusters, and the runs for which there was no room.
pub(super) fn cluster<'a>(
    runs: impl Iterator<Item = &'a SampledRun>,
) -> (Vec<Cluster<'a>>, Cluster<'a>) {
    let mut runs: Vec<_> = runs.collect();
    runs.sort_by_key(|run| (&run.path_id, Reverse(run.start_time), run.trace_id));
    let mut paths: Vec<_> = runs.chunk_by(|a, b| a.path_id == b.path_id).collect();
    paths.sort_by_key(|path| Reverse(path.len()));
    let common = MIN_COMMON_RUNS.max((COMMON_SHARE * runs.len() as f64).ceil() as usize);
    let (mut clusters, mut founders, mut rest) =
        (Vec::<Cluster<'_>>::new(), Vec::new(), Vec::new());
    for path in paths {
        let own = features(path[0]);
        let likeness = founders.iter().map(|founder| similarity(&own, founder)).enumerate().rev();
        let nearest = likeness.max_by(|a, b| a.1.total_cmp(&b.1));
        match nearest.filter(|(_, likeness)| *likeness >= MIN_SIMILARITY && path.len() < common) {
            Some((at, _)) => clusters[at].extend(path),
            None if clusters.len() < MAX_CLUSTERS => {
                clusters.push(path.to_vec());
                founders.push(own);
            }
            None => rest.extend(path),
        }
    }
    clusters.sort_by_key(|cluster| Reverse(cluster.len()));
    (clusters, rest)
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Feature<'a> {
    CalledAtLeast(&'a str, u8),
    Follows(&'a str, &'a str),
}

pub(super) fn features(run: &SampledRun) -> BTreeSet<Feature<'_>> {
    let (mut all, mut previous) = (BTreeSet::new(), "");
    for (tool, &repeats) in run.tools.iter().zip(&run.repeats) {
        let reached = [1, 3, 10, 30].into_iter().filter(|times| *times <= repeats);
        all.extend(reached.map(|times| Feature::CalledAtLeast(tool, times)));
        all.insert(Feature::Follows(previous, tool));
        previous = tool;
    }
    all
}

/// Dice's coefficient.
pub(super) fn similarity(a: &BTreeSet<Feature<'_>>, b: &BTreeSet<Feature<'_>>) -> f64 {
    2.0 * a.intersection(b).count() as f64 / (a.len() + b.len()).max(1) as f64
}

pub(super) fn path_name(run: &SampledRun) -> String {
    let step = |(tool, repeats): (&String, &u8)| match repeats {
        0 | 1 => tool.clone(),
        times => format!("{tool} ×{times}+"),
    };
    let steps: Vec<_> = run.tools.iter().zip(&run.repeats).map(step).collect();
    if steps.is_empty() { "no tools".into() } else { steps.join(" → ") }
}

pub(super) fn mean(runs: &[&SampledRun], of: impl Fn(&SampledRun) -> f64) -> f64 {
    runs.iter().map(|run| of(run)).sum::<f64>() / runs.len().max(1) as f64
}

pub(super) fn least_healthy(runs: &[&SampledRun]) -> Vec<TraceId> {
    let mut runs = runs.to_vec();
    runs.sort_by(|a, b| a.health.total_cmp(&b.health).then(b.start_time.cmp(&a.start_time)));
    runs.iter().take(EXAMPLES).map(|run| run.trace_id).collect()
}

/// The runs under each key, where a run counts once however often it has the key.
pub(super) fn tally<'a, K: Ord, I: Iterator<Item = K>>(
    runs: &[&'a SampledRun],
    keys: impl Fn(&'a SampledRun) -> I,
) -> Vec<(K, Cluster<'a>)> {
    let mut found: BTreeMap<K, Cluster<'a>> = BTreeMap::new();
    for run in runs {
        for key in keys(run).collect::<BTreeSet<_>>() {
            found.entry(key).or_default().push(run);
        }
    }
    let mut found: Vec<_> = found.into_iter().collect();
    found.sort_by_key(|(_, runs)| Reverse(runs.len()));
    found
}

fn describe(runs: &[&SampledRun], sampled: usize, all: &[Cluster<'_>]) -> Behaviour {
    let (founder, health) = (runs[0], mean(runs, |run| run.health));
    let priced: Vec<_> = runs.iter().copied().filter(|run| run.cost_usd.is_some()).collect();
    let ended_in = |outcome| runs.iter().filter(|run| run.outcome == outcome).count();
    let succeeded = ended_in(Outcome::Success);
    let reported = succeeded + ended_in(Outcome::Error);
    let (examples, advice) = if health < HEALTHY {
        (least_healthy(runs), advice::for_cluster(runs, all))
    } else {
        (runs.iter().take(EXAMPLES).map(|run| run.trace_id).collect(), Vec::new())
    };
    Behaviour {
        id: founder.path_id.clone(),
        agent: founder.agent.clone(),
        name: path_name(founder),
        tools: founder.tools.clone(),
        runs: runs.len(),
        share: runs.len() as f64 / sampled as f64,
        success_rate: (reported > 0).then(|| succeeded as f64 / reported as f64),
        health,
        cost_usd: (!priced.is_empty())
            .then(|| mean(&priced, |run| run.cost_usd.unwrap_or_default())),
        tokens: mean(runs, |run| run.tokens as f64),
        duration_ms: mean(runs, |run| run.duration_ms),
        tool_calls: mean(runs, |run| run.tool_calls.into()),
        last_seen: runs.iter().map(|run| run.start_time).max().unwrap_or_default(),
        examples,
        advice,
        runs_path: String::new(),
        path_ids: runs.iter().map(|run| run.path_id.clone()).collect(),
    }
}
