//! Reads bounded samples of an agent's runs, from run rows alone.

use clickhouse::Row;
use clickhouse::query::Query;
use serde::Deserialize;
use spanwarden_core::drift::{
    self, By, DriftResult, Pick, Profile, RunFacts, Selection, StepFacts,
};
use spanwarden_core::model::{StepKind, Time};
use spanwarden_store::Store;

/// Which runs count at all.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scope {
    pub agent: String,
    /// Empty for all.
    pub environment: String,
    pub imported: bool,
}

#[derive(Row, Deserialize)]
struct SampledRun {
    failed: bool,
    duration: u64,
    step_count: u32,
    input_tokens: u64,
    output_tokens: u64,
    cached_input_tokens: u64,
    cost_usd: Option<f64>,
    health: f64,
    evaluations: String,
    flags: Vec<String>,
    first_steps: Vec<(String, String, bool, u64, u32, String)>,
}

impl SampledRun {
    fn into_profile(self) -> Profile {
        let steps = self.first_steps.into_iter();
        let steps = steps.map(|(kind, name, error, micros, result_bytes, shape)| StepFacts {
            kind: StepKind::parse(&kind).unwrap_or_default(),
            duration_ms: micros as f64 / 1e3,
            name,
            error,
            result_bytes,
            shape,
        });
        Profile::new(&RunFacts {
            failed: self.failed,
            duration_ms: self.duration as f64 / 1e6,
            step_count: self.step_count,
            input_tokens: self.input_tokens,
            output_tokens: self.output_tokens,
            cached_input_tokens: self.cached_input_tokens,
            cost_usd: self.cost_usd,
            health: self.health,
            evaluations: serde_json::from_str(&self.evaluations).unwrap_or_default(),
            flags: self.flags,
            steps: steps.collect(),
        })
    }
}

/// As ClickHouse can hold it.
pub fn nanos(time: Time) -> u64 {
    time.0.min(i64::MAX as u64)
}

/// Binds what `selected.sql` needs, and puts it in the place of `/* selected */`.
pub fn query(store: &Store, sql: &str, scope: &Scope, selection: &Selection) -> Query {
    let query = store
        .query(&sql.replace("/* selected */", include_str!("selected.sql")))
        .param("agent", &scope.agent)
        .param("environment", &scope.environment)
        .param("imported", scope.imported)
        .param("since", nanos(selection.period.start))
        .param("until", nanos(selection.period.end))
        .param("daily", selection.daily.map_or(u64::MAX, |time| time.as_secs()))
        .param("limit", selection.limit);
    let labels = By::LABELS.iter().zip(&selection.labels);
    labels.fold(query, |query, (by, value)| query.param(by.as_str(), value.as_slice()))
}

async fn read(
    store: &Store,
    scope: &Scope,
    selection: &Selection,
) -> anyhow::Result<Vec<SampledRun>> {
    let order = match selection.pick {
        Pick::Earliest => "start_time, trace_id",
        Pick::Latest => "start_time DESC, trace_id",
        // Trace ids are random, and the table is in their order, so this reads few blocks.
        Pick::Spread => "trace_id",
    };
    let sql = include_str!("sample.sql").replace("/* order */", order);
    Ok(query(store, &sql, scope, selection).fetch_all().await?)
}

/// The verdict, and how many runs each side had.
pub async fn judge(
    store: &Store,
    scope: &Scope,
    [baseline, candidate]: [&Selection; 2],
    level: f64,
) -> anyhow::Result<(DriftResult, [usize; 2])> {
    let sides = [read(store, scope, baseline).await?, read(store, scope, candidate).await?];
    let judging = tokio::task::spawn_blocking(move || {
        let sides =
            sides.map(|runs| Vec::from_iter(runs.into_iter().map(SampledRun::into_profile)));
        let [baseline, candidate] = sides.each_ref().map(Vec::from_iter);
        (drift::compare(&baseline, &candidate, level), [baseline.len(), candidate.len()])
    });
    Ok(judging.await?)
}
