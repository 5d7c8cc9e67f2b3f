//! Looks for drift in every agent, unasked.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use spanwarden_core::drift::watch::{self, Found, HISTORY, Plan, Tally, Trial};
use spanwarden_core::drift::{By, Change, DriftResult, MIN_RUNS, Selection};
use spanwarden_core::model::Time;
use spanwarden_runtime::project::Project;
use spanwarden_store::days;
use spanwarden_store::{Store, select};
use tokio::runtime::Handle;
use utoipa::ToSchema;

use super::asked::show_period;
use super::sample::{self, Scope, nanos};

/// The newest runs are left out, because the short ones among them finish first.
const SETTLING: Duration = Duration::from_mins(10);
const MAX_WINDOW: Duration = Duration::from_hours(72);
const MAX_MIN_RUNS: usize = 250;
const MAX_REMEMBERED: usize = 4_096;

type Key = (Project, Scope, Trial);

/// Between whole hours the same trials come again, and cost nothing.
static VERDICTS: LazyLock<Mutex<HashMap<Key, DriftResult>>> = LazyLock::new(Mutex::default);

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Watch {
    /// Empty for all.
    pub environment: String,
    /// The recent period that is compared with the week before, in whole hours.
    #[serde(with = "humantime_serde")]
    pub window: Duration,
    /// On each side.
    pub min_runs: usize,
    /// A rule sets this through its `match`.
    #[serde(skip)]
    pub imported: bool,
}

impl Default for Watch {
    fn default() -> Self {
        Self {
            environment: String::new(),
            window: Duration::from_hours(6),
            min_runs: 30,
            imported: false,
        }
    }
}

impl Watch {
    /// The error names the setting that is out of range.
    pub fn check(&self) -> Result<(), String> {
        if !(Duration::from_hours(1)..=MAX_WINDOW).contains(&self.window) {
            return Err("window: must be between 1h and 3d".into());
        }
        if !(MIN_RUNS..=MAX_MIN_RUNS).contains(&self.min_runs) {
            return Err(format!("min_runs: must be between {MIN_RUNS} and {MAX_MIN_RUNS}"));
        }
        Ok(())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Drifted {
    /// The same for as long as the drift lasts.
    pub key: String,
    pub agent: String,
    /// What moved, in words and figures.
    pub summary: String,
    /// The console's page. Its query also works on `/api/v1/drift`.
    pub path: String,
    pub by: By,
    /// A label's value, or FROM..TO.
    pub baseline: String,
    pub candidate: String,
    pub p_value: f64,
    pub changes: Vec<Change>,
}

#[derive(Deserialize)]
struct AgentTally {
    agent: String,
    #[serde(flatten)]
    tally: Tally,
}

/// The drifts that last at `now`, which may be in the past.
pub async fn watch(
    store: &Store,
    now: Time,
    settings: &Watch,
    is_wanted: impl Fn(&str) -> bool,
) -> anyhow::Result<Vec<Drifted>> {
    let Watch { environment, window, min_runs, imported } = settings.clone();
    let now = now.minus(SETTLING);
    let days = days::during(now.minus(HISTORY), now);
    let query = store
        .query(&include_str!("tallies.sql").replace("/* days */", &days))
        .param("since", nanos(now.minus(HISTORY)))
        .param("until", nanos(now))
        .param("environment", &environment)
        .param("imported", imported);
    let mut agents: BTreeMap<String, Vec<Tally>> = BTreeMap::new();
    for AgentTally { agent, tally } in select(query).await?.into_iter().rev() {
        agents.entry(agent).or_default().push(tally);
    }
    agents.retain(|agent, _| is_wanted(agent));

    let plan = Plan { window_hours: window.as_secs().div_ceil(3_600), min_runs };
    let (store, runtime) = (store.clone(), Handle::current());
    let search = tokio::task::spawn_blocking(move || {
        let mut drifts = Vec::new();
        for (agent, tallies) in agents {
            let scope = Scope { agent, environment: environment.clone(), imported };
            let mut judge = |trial: &Trial| runtime.block_on(verdict(&store, &scope, trial));
            let found = watch::find(&tallies, now, plan, &mut judge)?;
            drifts.extend(found.into_iter().map(|found| Drifted::new(&scope, found)));
        }
        Ok(drifts)
    });
    search.await?
}

async fn verdict(store: &Store, scope: &Scope, trial: &Trial) -> anyhow::Result<DriftResult> {
    let key = (store.project().clone(), scope.clone(), trial.clone());
    if let Some(verdict) = VERDICTS.lock().get(&key) {
        return Ok(verdict.clone());
    }
    let sides = [&trial.baseline, &trial.candidate];
    let (verdict, _) = sample::judge(store, scope, sides, trial.level()).await?;
    let verdict = DriftResult { steady: Vec::new(), ..verdict };
    let mut verdicts = VERDICTS.lock();
    if verdicts.len() >= MAX_REMEMBERED {
        verdicts.clear();
    }
    verdicts.insert(key, verdict.clone());
    Ok(verdict)
}

impl Drifted {
    fn new(scope: &Scope, Found { by, trial, verdict }: Found) -> Self {
        let agent = &scope.agent;
        let name = |side: &Selection| match by {
            By::Time => show_period(&side.period),
            _ => side.labels.iter().flatten().cloned().collect(),
        };
        let (baseline, candidate) = (name(&trial.baseline), name(&trial.candidate));
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        query.extend_pairs([("agent", agent), ("baseline", &baseline), ("candidate", &candidate)]);
        if by != By::Version {
            query.append_pair("by", by.as_str());
        }
        if !scope.environment.is_empty() {
            query.append_pair("environment", &scope.environment);
        }
        let (key, what) = if by == By::Time {
            let labels = By::LABELS.iter().zip(&trial.candidate.labels);
            query.extend_pairs(
                labels.filter_map(|(by, value)| Some((by.as_str(), value.as_ref()?))),
            );
            let daily = trial.baseline.daily.map(humantime::format_duration);
            query.extend_pairs(daily.map(|daily| ("daily", daily.to_string())));
            let period = &trial.candidate.period;
            let hours = period.end.since(period.start).as_secs() / 3_600;
            (format!("time:{agent}"), format!("{agent}, over {hours}h against the week before"))
        } else {
            let what = format!("{agent}, {} {candidate} against {baseline}", by.noun());
            (format!("{by}:{agent}:{candidate}"), what)
        };
        Self {
            summary: format!("{what}: {}", verdict.what_moved()),
            path: format!("/drift?{}", query.finish()),
            agent: agent.clone(),
            p_value: verdict.p_value.unwrap_or(1.0),
            changes: verdict.changes,
            key,
            by,
            baseline,
            candidate,
        }
    }
}
