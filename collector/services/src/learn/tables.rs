//! Reads and writes definitions, and reads the `errors` view.

use std::time::Duration;

use anyhow::Context;
use clickhouse::Row;
use clickhouse::query::Query;
use serde::{Deserialize, Serialize};
use spanwarden_core::learn::error::Bucket;
use spanwarden_core::learn::pattern::Definition;
use spanwarden_core::model::{Time, TraceId};
use spanwarden_runtime::clock;
use spanwarden_store::runs::{Condition, RunFilter, parse_time};
use spanwarden_store::{Store, fresh_token, select};

use crate::Refusal;

/// A run arrives after it starts, unless its agent's clock is ahead.
const CLOCK_AHEAD: Duration = Duration::from_hours(24);
const BUCKETS: &str = include_str!("queries/buckets.sql");
/// A run that is judged later than this after it arrived, as from a long backlog, waits for a sweep.
const LONGEST_WAIT: Duration = Duration::from_hours(24);

/// The revisions of a pattern that no person has edited. That of an edit is its time, so it
/// outranks these on whichever collector it was made.
pub const FOUND: u64 = 0;
pub const LABELLED: u64 = 1;
pub const CONFIRMED: u64 = 2;

#[derive(Row, Serialize)]
struct PatternRow {
    id: String,
    revision: u64,
    definition: String,
}

#[derive(Row, Serialize)]
struct BucketRow {
    bucket: String,
    revision: u64,
    pattern_id: String,
}

/// A bucket and its counts.
#[derive(Clone, Deserialize)]
pub struct Tally {
    pub id: String,
    #[serde(flatten, with = "Aggregated")]
    pub bucket: Bucket,
    /// Its first message.
    pub example: String,
    pub assigned_to: String,
    pub error_count: u64,
    pub run_count: u64,
    pub live_run_count: u64,
    /// Some of its runs: all, while there are too few for a pattern.
    pub witnesses: Vec<TraceId>,
    /// The day on which its first error arrived, as YYYYMMDD.
    pub first_day: u32,
    pub latest_is_live: bool,
    pub latest_agent: String,
    pub first_seen: Time,
    pub last_seen: Time,
    /// The latest error that was not imported.
    pub last_live: Option<Time>,
}

/// ClickHouse lets no aggregate take the name of its column.
#[derive(Deserialize)]
#[serde(remote = "Bucket")]
struct Aggregated {
    #[serde(rename = "any_tool")]
    tool: String,
    #[serde(rename = "any_provider")]
    provider: String,
    #[serde(rename = "any_error_type")]
    error_type: String,
    #[serde(rename = "any_status")]
    status: u16,
    #[serde(rename = "any_template")]
    template: String,
    #[serde(rename = "any_runs_code")]
    runs_code: bool,
}

/// The runs whose errors are counted.
pub struct Counted {
    condition: Condition,
    /// None of them arrived before this.
    earliest: Time,
    /// Whether more than a time range chooses them.
    pub is_narrowed: bool,
}

impl Counted {
    pub fn of(filter: &RunFilter) -> Result<Self, Refusal> {
        let condition = filter.condition().map_err(Refusal::Invalid)?;
        let since = filter.since.as_deref().and_then(|text| parse_time(text).ok());
        let timeless = RunFilter { since: None, until: None, ..filter.clone() };
        let is_narrowed = !timeless.condition().map_err(Refusal::Invalid)?.is_empty();
        Ok(Self { condition, earliest: since.unwrap_or_default().minus(CLOCK_AHEAD), is_narrowed })
    }
}

/// Which errors a query reads.
#[derive(Clone, Copy, Default)]
pub struct Scope<'a> {
    pub runs: Option<&'a Counted>,
    /// An empty id stands for the errors that no pattern explains.
    pub pattern: Option<&'a str>,
}

impl Scope<'_> {
    pub fn query(self, store: &Store, sql: &str) -> Query {
        const IN_RANGE: &str =
            "arrival_day >= toString(toYYYYMMDD(toDateTime({earliest: UInt32})))";
        let runs = self.runs.filter(|runs| !runs.condition.is_empty());
        let of_runs = runs.map(|Counted { condition, .. }| {
            let chosen =
                format!("SELECT trace_id FROM runs WHERE {IN_RANGE} AND {}", condition.sql);
            format!("{IN_RANGE} AND trace_id IN ({chosen})")
        });
        let of_pattern =
            if self.pattern.is_some() { "pattern_id = {pattern_id: String}" } else { "true" };
        let condition = format!("{of_pattern} AND {}", of_runs.as_deref().unwrap_or("true"));
        let query = store.query(&sql.replace("/* condition */", &condition));
        let query = query.param("pattern_id", self.pattern.unwrap_or_default());
        let Some(runs) = runs else { return query };
        let earliest = (runs.earliest.0 / 1_000_000_000).min(u32::MAX.into());
        runs.condition.bind(query).param("earliest", earliest)
    }

    /// Those in most runs first.
    pub async fn buckets(self, store: &Store, limit: usize) -> anyhow::Result<Vec<Tally>> {
        select(self.query(store, &BUCKETS.replace("/* errors */", "errors")).param("limit", limit))
            .await
    }
}

/// The buckets of the runs that were judged since then, counted over all revisions of those runs.
pub async fn new_buckets(store: &Store, since: Time, limit: usize) -> anyhow::Result<Vec<Tally>> {
    let new_errors = format!("({})", include_str!("queries/new_errors.sql"));
    let sql = BUCKETS.replace("/* errors */", &new_errors).replace("/* condition */", "true");
    let query = (store.query(&sql))
        .param("judged_since", since.0)
        .param("arrived_since", since.minus(LONGEST_WAIT).0 / 1_000_000_000)
        .param("limit", limit);
    select(query).await
}

/// These buckets, counted over the latest revisions of their witnesses.
pub async fn witnessed(store: &Store, tallies: &[Tally]) -> anyhow::Result<Vec<Tally>> {
    let condition = "trace_id IN {runs: Array(String)} AND bucket IN {buckets: Array(String)} \
        AND arrival_day >= {first_day: String}";
    let runs: Vec<String> =
        tallies.iter().flat_map(|it| &it.witnesses).map(TraceId::to_string).collect();
    let first_day = tallies.iter().map(|it| it.first_day).min().unwrap_or_default();
    let sql = BUCKETS.replace("/* errors */", "errors").replace("/* condition */", condition);
    let query = (store.query(&sql))
        .param("runs", runs)
        .param("buckets", Vec::from_iter(tallies.iter().map(|it| &it.id)))
        .param("first_day", first_day.to_string())
        .param("limit", tallies.len());
    select(query).await
}

/// Merged ones too.
pub async fn definitions(store: &Store) -> anyhow::Result<Vec<Definition>> {
    let rows: Vec<String> =
        store.query(include_str!("queries/definitions.sql")).fetch_all().await?;
    rows.iter()
        .map(|json| serde_json::from_str(json).context("a stored pattern cannot be read"))
        .collect()
}

pub async fn save(store: &Store, patterns: &[Definition], revision: u64) -> anyhow::Result<()> {
    let row = |pattern: &Definition| {
        Ok(PatternRow {
            id: pattern.id.clone(),
            revision,
            definition: serde_json::to_string(pattern)?,
        })
    };
    let rows = patterns.iter().map(row).collect::<anyhow::Result<Vec<_>>>()?;
    Ok(store.insert("pattern_rows", &rows, &fresh_token()).await?)
}

/// Takes pairs of a bucket and its pattern.
pub async fn assign(store: &Store, changes: Vec<(String, String)>) -> anyhow::Result<()> {
    let revision = clock::now().0;
    let rows: Vec<_> = changes
        .into_iter()
        .map(|(bucket, pattern_id)| BucketRow { bucket, revision, pattern_id })
        .collect();
    Ok(store.insert("bucket_rows", &rows, &fresh_token()).await?)
}

/// Deletes the patterns' revisions up to this one.
pub async fn remove(store: &Store, ids: &[&str], up_to: u64) -> anyhow::Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    for query in store.on_each_node(include_str!("queries/drop_patterns.sql")) {
        query.param("ids", ids).param("up_to", up_to).execute().await?;
    }
    Ok(())
}
