//! Pages of run summaries, in any order.

use std::fmt;

use serde::{Deserialize, Serialize};
use spanwarden_core::model::{RunSummary, TraceId};
use utoipa::ToSchema;

use super::runs::Condition;
use super::{Store, select};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum Sort {
    #[default]
    Newest,
    Oldest,
    /// The dearest first
    Cost,
    /// The slowest first
    Duration,
    /// The riskiest first
    Risk,
    /// The least healthy first
    Health,
    /// Those with most tokens first
    Tokens,
    /// Those with most steps first
    Steps,
}

impl Sort {
    /// A whole number, of which the highest comes first. What is unknown comes last.
    fn key(self) -> &'static str {
        match self {
            Self::Newest => "0",
            Self::Oldest => "-toUnixTimestamp64Nano(start_time)",
            Self::Cost => "ifNull(cost_usd * 1e9, -1)",
            Self::Duration => "duration_ms * 1e3",
            Self::Risk => "ifNull(risk, -1)",
            Self::Health => "-health * 1e9",
            Self::Tokens => "input_tokens + output_tokens",
            Self::Steps => "step_count",
        }
    }
}

/// The last run of a page, after which the next page starts.
#[derive(Clone, Copy)]
pub struct Cursor {
    key: i64,
    pub(crate) start: i64,
    trace_id: TraceId,
}

impl Cursor {
    const FIRST: Self = Self { key: i64::MAX, start: i64::MAX, trace_id: TraceId([0; 16]) };

    /// An empty text is no cursor.
    pub fn given(text: Option<&str>) -> Result<Option<Self>, &'static str> {
        let parse = |text: &str| {
            let (rest, id) = text.rsplit_once('_')?;
            let (key, start) = rest.split_once('_')?;
            Some(Self {
                key: key.parse().ok()?,
                start: start.parse().ok()?,
                trace_id: id.parse().ok()?,
            })
        };
        let text = text.filter(|text| !text.is_empty());
        text.map(|text| parse(text).ok_or("cursor: not one that this API gave")).transpose()
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}_{}", self.key, self.start, self.trace_id)
    }
}

#[derive(Deserialize)]
struct Listed {
    sort_key: i64,
    start_nanos: i64,
    #[serde(flatten)]
    run: RunSummary,
}

impl Store {
    /// Up to `limit` runs and, if there are more, where they begin. Ties go to the newest.
    pub async fn page(
        &self,
        condition: &Condition,
        sort: Sort,
        after: Option<Cursor>,
        limit: usize,
    ) -> anyhow::Result<(Vec<RunSummary>, Option<Cursor>)> {
        let sql = include_str!("queries/list_runs.sql")
            .replace("/* condition */", &condition.sql)
            .replace("/* key */", sort.key());
        let after = after.unwrap_or(Cursor::FIRST);
        let query = (self.query(&sql))
            .param("after_key", after.key)
            .param("after_start", after.start)
            .param("after_id", after.trace_id)
            .param("limit", limit + 1);
        let mut rows: Vec<Listed> = select(condition.bind(query)).await?;
        let more = rows.len() > limit;
        rows.truncate(limit);
        let next = rows.last().filter(|_| more).map(|last| Cursor {
            key: last.sort_key,
            start: last.start_nanos,
            trace_id: last.run.trace_id,
        });
        Ok((rows.into_iter().map(|row| row.run).collect(), next))
    }
}
