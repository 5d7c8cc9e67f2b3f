//! Reads and writes definitions, and reads the `errors` view.

use anyhow::Context;
use clickhouse::Row;
use clickhouse::query::Query;
use serde::{Deserialize, Serialize};
use spanwarden_core::learn::error::Bucket;
use spanwarden_core::learn::pattern::Definition;
use spanwarden_core::model::Time;
use spanwarden_runtime::clock;
use spanwarden_store::runs::Condition;
use spanwarden_store::{Store, fresh_token, select};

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
#[derive(Deserialize)]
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

/// Which errors a query reads.
#[derive(Clone, Copy, Default)]
pub struct Scope<'a> {
    pub runs: Option<&'a Condition>,
    /// An empty id stands for the errors that no pattern explains.
    pub pattern: Option<&'a str>,
}

impl Scope<'_> {
    pub fn query(self, store: &Store, sql: &str) -> Query {
        let runs = self.runs.filter(|runs| !runs.is_empty());
        let of_runs =
            runs.map(|runs| format!("trace_id IN (SELECT trace_id FROM runs WHERE {})", runs.sql));
        let of_pattern =
            if self.pattern.is_some() { "pattern_id = {pattern_id: String}" } else { "true" };
        let condition = format!("{of_pattern} AND {}", of_runs.as_deref().unwrap_or("true"));
        let query = store.query(&sql.replace("/* condition */", &condition));
        let query = query.param("pattern_id", self.pattern.unwrap_or_default());
        runs.into_iter().fold(query, |query, runs| runs.bind(query))
    }

    /// Those in most runs first.
    pub async fn buckets(self, store: &Store, limit: usize) -> anyhow::Result<Vec<Tally>> {
        select(self.query(store, include_str!("queries/buckets.sql")).param("limit", limit)).await
    }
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
