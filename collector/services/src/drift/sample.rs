//! Reads bounded samples of an agent's runs, from run rows alone.

use clickhouse::Row;
use clickhouse::query::Query;
use serde::Deserialize;
use spanwarden_core::drift::{
    self, By, DriftResult, Pick, Profile, RunFacts, Selection, Sign, StepFacts,
};
use spanwarden_core::model::{Source, StepKind, Time, TraceId};
use spanwarden_store::Store;
use spanwarden_store::days::Days;
use spanwarden_store::matcher::Matcher;
use spanwarden_store::runs::RunFilter;

use crate::Refusal;

/// The most runs that are read to see which show a change. No side of a comparison has more.
const MAX_EXAMINED: usize = 1000;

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
    trace_id: String,
    id_hash: u64,
    start_nanos: i64,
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
    let days = Days::between(selection.period.start, selection.period.end);
    let sql = (sql.replace("/* selected */", include_str!("selected.sql")))
        .replace("/* days */", &days.condition())
        .replace("/* partitions and */", &(days.partitions() + " AND"));
    let query = store
        .query(&sql)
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
        // Some trace ids begin with their time, as X-Ray's do.
        Pick::Spread => "cityHash64(trace_id)",
    };
    let sql = include_str!("sample.sql").replace("/* order */", order);
    Ok(query(store, &sql, scope, selection).fetch_all().await?)
}

/// The runs of one side.
pub struct Sample {
    pub runs: usize,
    /// Chooses those and no others, however many have started since. `None` if there are none.
    pub filter: Option<RunFilter>,
}

fn filter_of(scope: &Scope, selection: &Selection, runs: &[SampledRun]) -> Option<RunFilter> {
    let starts = || runs.iter().map(|run| Time(run.start_nanos.max(0) as u64));
    let (first, after_last) = (starts().min()?, Time(starts().max()?.0 + 1));
    let Selection { labels, period, daily, pick, limit } = selection;
    let cut_to = (runs.len() == *limit).then_some(*pick);
    let since = if cut_to == Some(Pick::Latest) && daily.is_none() { first } else { period.start };
    let is_open = period.end == Time(u64::MAX) || cut_to == Some(Pick::Earliest);
    let last_id = runs.iter().max_by_key(|run| run.id_hash).map(|run| &run.trace_id);
    let mut filter = RunFilter {
        outcome: Some("finished".into()),
        environment: Some(scope.environment.clone()),
        since: (since > Time(0) || daily.is_some()).then(|| since.to_string()),
        until: Some(if is_open { after_last } else { period.end }.to_string()),
        daily: daily.map(|time| humantime::format_duration(time).to_string()),
        last_id: last_id.filter(|_| cut_to == Some(Pick::Spread)).cloned(),
        ..RunFilter::default()
    };
    filter = filter.with_label("agent", &scope.agent);
    for (by, value) in By::LABELS.iter().zip(labels) {
        if let Some(value) = value {
            filter = filter.with_label(by.as_str(), value);
        }
    }
    if !scope.imported {
        let imports = Matcher::equal("source", Source::Import.as_str());
        filter = filter.with_matcher(&Matcher { negated: true, ..imports });
    }
    Some(filter)
}

/// What moved, and the runs of each side.
pub async fn judge(
    store: &Store,
    scope: &Scope,
    selections: [&Selection; 2],
    level: f64,
) -> anyhow::Result<(DriftResult, [Sample; 2])> {
    let sides =
        [read(store, scope, selections[0]).await?, read(store, scope, selections[1]).await?];
    let samples = [0, 1].map(|at| Sample {
        runs: sides[at].len(),
        filter: filter_of(scope, selections[at], &sides[at]),
    });
    let judging = tokio::task::spawn_blocking(move || {
        let sides =
            sides.map(|runs| Vec::from_iter(runs.into_iter().map(SampledRun::into_profile)));
        let [baseline, candidate] = sides.each_ref().map(Vec::from_iter);
        let mut result = drift::compare(&baseline, &candidate, level);
        for change in &mut result.changes {
            let (Some(sign), Some(filter)) = (&change.sign, &samples[1].filter) else { continue };
            change.shown_by = candidate.iter().filter(|run| sign.is_shown_by(run)).count();
            change.runs_path = (change.shown_by > 0).then(|| filter.link_showing(sign));
        }
        (result, samples)
    });
    Ok(judging.await?)
}

/// Of the runs that the filter chooses, those that show a change. `sign` is a [`Sign`] as text.
pub async fn runs_showing(
    store: &Store,
    filter: &RunFilter,
    sign: &str,
) -> Result<Vec<TraceId>, Refusal> {
    let sign: Sign = sign.parse().map_err(|it| Refusal::Invalid(format!("shows: {it}")))?;
    let condition = filter.condition().map_err(Refusal::Invalid)?;
    let sql = include_str!("sample.sql")
        .replace("/* order */", "trace_id")
        .replace("/* selected */", &condition.sql);
    let query = condition.bind(store.query(&sql)).param("limit", MAX_EXAMINED + 1);
    let runs: Vec<SampledRun> = query.fetch_all().await?;
    if runs.len() > MAX_EXAMINED {
        let message = format!("shows: the other filters must leave at most {MAX_EXAMINED} runs");
        return Err(Refusal::Invalid(message));
    }
    let examining = tokio::task::spawn_blocking(move || {
        let showing = runs.into_iter().filter_map(|run| {
            let id: TraceId = run.trace_id.parse().ok()?;
            sign.is_shown_by(&run.into_profile()).then_some(id)
        });
        showing.collect()
    });
    Ok(examining.await.map_err(anyhow::Error::from)?)
}
