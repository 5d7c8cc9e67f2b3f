//! What people have said of findings.

use serde::{Deserialize, Serialize};
use spanwarden_core::model::{SpanId, Time, TraceId};
use utoipa::ToSchema;

use super::{Store, select};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum ReviewMark {
    /// Someone has seen it. It still counts.
    Acknowledged,
    /// A false alarm, which no longer counts towards flags, risk or health.
    False,
    /// Takes an earlier verdict back.
    Open,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Review {
    pub finding_id: SpanId,
    pub verdict: ReviewMark,
    pub note: String,
    pub by: String,
    pub time: Time,
}

impl Store {
    pub async fn add_review(&self, run: TraceId, review: &Review) -> anyhow::Result<()> {
        let query = self
            .query(include_str!("queries/add_review.sql"))
            .param("trace_id", run)
            .param("finding_id", review.finding_id);
        let query = query
            .param("verdict", serde_json::to_value(review.verdict)?.as_str().unwrap_or_default())
            .param("note", &review.note)
            .param("by", &review.by);
        Ok(query.param("time", review.time.0).execute().await?)
    }

    /// The latest word on each finding of a run.
    pub async fn reviews(&self, run: TraceId) -> anyhow::Result<Vec<Review>> {
        let sql = "SELECT * FROM reviews WHERE trace_id = {trace_id: String} AND verdict != 'open' ORDER BY time";
        select(self.query(sql).param("trace_id", run)).await
    }
}
