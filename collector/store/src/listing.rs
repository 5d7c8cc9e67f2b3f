//! Pages of run summaries, in any order.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use spanwarden_core::model::{RunSummary, Time, TraceId};
use utoipa::ToSchema;

use super::runs::Condition;
use super::{Store, select};

const REACHES: [Duration; 3] =
    [Duration::from_hours(1), Duration::from_hours(24), Duration::from_hours(7 * 24)];
/// One query over this many runs costs less than several over fewer.
const FEW_ROWS: u64 = 2000;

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
    start: i64,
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
        if sort != Sort::Newest {
            return self.page_of_all(condition, sort, after, limit).await;
        }
        let until =
            after.map_or(Condition::NEVER, |it| Time(it.start.saturating_add(1).max(0) as u64));
        let condition = &condition.within(Time::default(), until);
        for recent in self.recent_parts(condition).await? {
            if let page @ (_, Some(_)) = self.page_of_all(&recent, sort, after, limit).await? {
                return Ok(page);
            }
        }
        self.page_of_all(condition, sort, after, limit).await
    }

    /// The condition over ever longer times that end where it does, short of its whole time. The
    /// newest runs are in the first of them that has enough.
    pub async fn recent_parts(&self, condition: &Condition) -> anyhow::Result<Vec<Condition>> {
        if condition.indexed_days().is_some() {
            return Ok(Vec::new());
        }
        // ClickHouse answers this from what it knows of each part.
        let extent = self.query("SELECT count(), toUInt32(max(arrived)) FROM run_rows");
        let (rows, last_arrival) = extent.fetch_one::<(u64, u32)>().await?;
        if rows <= FEW_ROWS {
            return Ok(Vec::new());
        }
        let end = condition.until.min(Time(u64::from(last_arrival) * 1_000_000_000));
        // Items are read by the day, so a shorter time would spare none.
        let reaches = &REACHES[usize::from(condition.reads_items())..];
        let starts = reaches.iter().map(|reach| end.minus(*reach));
        let starts = starts.filter(|start| *start > condition.since);
        Ok(starts.map(|start| condition.within(start, Condition::NEVER)).collect())
    }

    async fn page_of_all(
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
