//! Patterns with their counts.

use std::cmp::Reverse;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use spanwarden_core::learn::error::Bucket;
use spanwarden_core::learn::pattern::Definition;
use spanwarden_core::model::{Outcome, Source, Time, TraceId};
use spanwarden_store::runs::RunFilter;
use spanwarden_store::select;
use utoipa::ToSchema;

use super::merges;
use super::tables::{self, Counted, Scope, Tally};
use crate::Refusal;
use crate::learn::Learner;
use crate::page::Cursor;

const SHOWN_BUCKETS: usize = 50;
const MIN_PREFIX: usize = 4;

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Pattern {
    #[serde(flatten)]
    pub definition: Definition,
    #[serde(flatten)]
    pub counts: Counts,
}

/// Over the runs that were asked for.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = PatternCounts)]
pub struct Counts {
    pub errors: u64,
    pub runs: u64,
    /// Those of the runs that ended in an error.
    pub failed_runs: u64,
    pub first_seen: Option<Time>,
    pub last_seen: Option<Time>,
    pub agents: Vec<String>,
    pub versions: Vec<String>,
    /// The latest message.
    pub example: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct BucketSummary {
    pub id: String,
    #[serde(flatten)]
    pub bucket: Bucket,
    /// The first message.
    pub example: String,
    pub errors: u64,
    pub runs: u64,
    pub first_seen: Time,
    pub last_seen: Time,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ErrorsInHour {
    pub hour: Time,
    pub errors: u64,
    pub explained: u64,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PatternList {
    /// Those with most errors first.
    pub patterns: Vec<Pattern>,
    /// How many patterns there are on all pages.
    pub total: usize,
    /// Null on the last page.
    pub next_cursor: Option<String>,
    /// All errors of the runs asked for, whatever the state and category.
    pub errors: u64,
    /// Those that belong to a pattern.
    pub explained: u64,
    /// The runs that have one of the others.
    pub unexplained_runs: u64,
    /// The 50 largest buckets that belong to none.
    pub unexplained: Vec<BucketSummary>,
    /// The latest 720 hours that have errors, oldest first.
    pub hours: Vec<ErrorsInHour>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ErrorExample {
    pub trace_id: TraceId,
    /// Empty where the run itself failed.
    pub step_id: String,
    pub time: Time,
    pub agent: String,
    pub version: String,
    pub source: Source,
    pub tool: String,
    pub message: String,
    /// The step was reported as fine.
    pub silent: bool,
    pub run_outcome: Outcome,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct VersionAffected {
    pub agent: String,
    pub version: String,
    pub errors: u64,
    pub runs: u64,
    pub first_seen: Time,
    pub last_seen: Time,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PatternDetail {
    #[serde(flatten)]
    pub pattern: Pattern,
    /// One error from each of the latest 20 runs.
    pub examples: Vec<ErrorExample>,
    pub by_version: Vec<VersionAffected>,
    /// The 50 largest that its rules take.
    pub buckets: Vec<BucketSummary>,
    /// The patterns that were merged into it, as they would come back.
    pub merged: Vec<Definition>,
    pub hours: Vec<ErrorsInHour>,
}

impl Pattern {
    pub fn place(&self) -> Cursor {
        Cursor::new(self.counts.errors, &self.definition.id)
    }
}

impl From<Tally> for BucketSummary {
    fn from(tally: Tally) -> Self {
        let Tally { id, bucket, example, error_count, run_count, first_seen, last_seen, .. } =
            tally;
        Self { id, bucket, example, errors: error_count, runs: run_count, first_seen, last_seen }
    }
}

async fn counts(learner: &Learner, scope: Scope<'_>) -> anyhow::Result<HashMap<String, Counts>> {
    #[derive(Deserialize)]
    struct Row {
        pattern_id: String,
        #[serde(flatten)]
        counts: Counts,
    }
    let rows: Vec<Row> =
        select(scope.query(&learner.store, include_str!("queries/counts.sql"))).await?;
    Ok(rows.into_iter().map(|row| (row.pattern_id, row.counts)).collect())
}

/// A pattern without errors is listed only if somebody edited it, and only time chose the runs.
pub async fn list(learner: &Learner, filter: &RunFilter) -> Result<PatternList, Refusal> {
    let runs = &Counted::of(filter)?;
    drop(super::catch_up(learner).await?);
    let (store, scope) = (&learner.store, Scope { runs: Some(runs), pattern: None });
    let (definitions, mut counts, unexplained, hours) = tokio::try_join!(
        tables::definitions(store),
        counts(learner, scope),
        Scope { pattern: Some(""), ..scope }.buckets(store, SHOWN_BUCKETS),
        select(scope.query(store, include_str!("queries/hours.sql"))),
    )?;
    let errors: u64 = counts.values().map(|counts| counts.errors).sum();
    let rest = counts.remove("").unwrap_or_default();
    let mut patterns: Vec<_> = (definitions.into_iter())
        .filter(|definition| definition.merged_into.is_none())
        .map(|definition| Pattern {
            counts: counts.remove(&definition.id).unwrap_or_default(),
            definition,
        })
        .filter(|it| {
            it.counts.errors > 0 || (it.definition.edited_at.is_some() && !runs.is_narrowed)
        })
        .collect();
    patterns.sort_by_key(|pattern| Reverse(pattern.place()));
    let unexplained = unexplained.into_iter().map(Into::into).collect();
    Ok(PatternList {
        total: patterns.len(),
        patterns,
        next_cursor: None,
        errors,
        explained: errors - rest.errors,
        unexplained_runs: rest.runs,
        unexplained,
        hours,
    })
}

pub async fn detail(
    learner: &Learner,
    id: &str,
    filter: Option<&RunFilter>,
) -> Result<PatternDetail, Refusal> {
    let runs = filter.map(Counted::of).transpose()?;
    drop(super::catch_up(learner).await?);
    let store = &learner.store;
    let mut merged = tables::definitions(store).await?;
    let definition = find(&merged, id)?.clone();
    merged.retain(|it| merges::parent(it) == Some(&definition.id));
    let scope = Scope { runs: runs.as_ref(), pattern: Some(&definition.id) };
    let (mut counts, examples, by_version, buckets, hours) = tokio::try_join!(
        counts(learner, scope),
        select(scope.query(store, include_str!("queries/examples.sql"))),
        select(scope.query(store, include_str!("queries/versions.sql"))),
        scope.buckets(store, SHOWN_BUCKETS),
        select(scope.query(store, include_str!("queries/hours.sql"))),
    )?;
    let pattern = Pattern { counts: counts.remove(&definition.id).unwrap_or_default(), definition };
    let buckets = buckets.into_iter().map(Into::into).collect();
    Ok(PatternDetail { pattern, examples, by_version, buckets, merged, hours })
}

/// The pattern whose id starts with `prefix`, or the one that it was merged into.
pub(super) fn find<'a>(all: &'a [Definition], prefix: &str) -> Result<&'a Definition, Refusal> {
    let wanted = prefix.to_ascii_lowercase();
    let found: Vec<_> =
        all.iter().filter(|it| wanted.len() >= MIN_PREFIX && it.id.starts_with(&wanted)).collect();
    let missing = || {
        Refusal::Unknown(format!(
            "there is no pattern {prefix:?}; `spanwarden patterns` lists them"
        ))
    };
    match found[..] {
        [] => Err(missing()),
        [pattern] => match &pattern.merged_into {
            Some(id) => all.iter().find(|it| it.id == *id).ok_or_else(missing),
            None => Ok(pattern),
        },
        _ => Err(Refusal::Invalid(format!("several patterns' ids start with {prefix:?}"))),
    }
}

/// The pattern whose id starts with `prefix`, among those that were merged into `target`.
pub(super) fn find_merged<'a>(
    all: &'a [Definition],
    target: &Definition,
    prefix: &str,
) -> Result<&'a Definition, Refusal> {
    let wanted = prefix.to_ascii_lowercase();
    let merged = all.iter().filter(|it| merges::parent(it) == Some(&target.id));
    let found: Vec<_> =
        merged.filter(|it| wanted.len() >= MIN_PREFIX && it.id.starts_with(&wanted)).collect();
    match found[..] {
        [] => Err(Refusal::Unknown(format!("no pattern {prefix:?} was merged into {}", target.id))),
        [pattern] => Ok(pattern),
        _ => Err(Refusal::Invalid(format!("several patterns' ids start with {prefix:?}"))),
    }
}
