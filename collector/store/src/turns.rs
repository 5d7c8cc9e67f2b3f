//! Reads the turns of conversations, and which traces are joined into which runs.

use std::ops::Range;

use spanwarden_core::model::{Text, Time, TraceId};

use super::rows::TurnRow;
use super::traces::columns;
use super::{IDS_PER_QUERY, Store};

/// A memory can be a quarter of a megabyte.
const MEMORIES_PER_QUERY: usize = 256;

fn parse(id: &str) -> anyhow::Result<TraceId> {
    id.parse().map_err(anyhow::Error::msg)
}

impl Store {
    /// For each conversation, up to `limit` turns that start before its time, and as many others.
    pub async fn turns_around(
        &self,
        wanted: &[(TraceId, Time)],
        limit: usize,
    ) -> anyhow::Result<Vec<TurnRow>> {
        let columns = columns::<TurnRow>().replace("memory", "'' AS memory");
        let sql = include_str!("queries/turns_around.sql").replace("/* columns */", &columns);
        let mut rows = Vec::new();
        self.catch_up().await?;
        let wanted = Vec::from_iter(wanted.iter().filter(|(id, _)| self.seen.may_be_stored(id)));
        for wanted in wanted.chunks(IDS_PER_QUERY).filter(|_| !self.is_absent()) {
            let (conversations, times): (Vec<_>, Vec<_>) =
                wanted.iter().map(|(conversation, time)| (*conversation, time.0)).unzip();
            let query = self.query(&sql).param("conversations", conversations);
            rows.extend(query.param("times", times).param("limit", limit).fetch_all().await?);
        }
        Ok(rows)
    }

    /// What turns left, each given with its conversation first.
    pub async fn memories(
        &self,
        turns: &[(TraceId, TraceId)],
    ) -> anyhow::Result<Vec<((TraceId, TraceId), Text)>> {
        let sql = "SELECT conversation, trace_id, memory FROM turn_rows FINAL \
             WHERE conversation IN {conversations: Array(String)} AND trace_id IN {ids: Array(String)}";
        let mut memories = Vec::new();
        for turns in turns.chunks(MEMORIES_PER_QUERY).filter(|_| !self.is_absent()) {
            let (conversations, ids): (Vec<_>, Vec<_>) = turns.iter().copied().unzip();
            let query = self.query(sql).param("conversations", conversations).param("ids", ids);
            for (conversation, id, memory) in query.fetch_all::<(String, String, String)>().await? {
                memories.push(((parse(&conversation)?, parse(&id)?), memory.into()));
            }
        }
        Ok(memories)
    }

    /// Blanks the memories of the traces' conversations, since later turns quote earlier ones.
    pub async fn forget_memories(&self, ids: &[TraceId]) -> anyhow::Result<()> {
        let find =
            "SELECT DISTINCT conversation FROM turn_rows WHERE trace_id IN {ids: Array(String)}";
        let blank = "ALTER TABLE turn_rows UPDATE memory = '', remembered = 0 \
             WHERE conversation IN {conversations: Array(String)}";
        for ids in ids.chunks(IDS_PER_QUERY).filter(|_| !self.is_absent()) {
            let found: Vec<String> = self.query(find).param("ids", ids).fetch_all().await?;
            for query in self.on_each_node(blank).into_iter().filter(|_| !found.is_empty()) {
                let query = query.param("conversations", &found);
                query.with_setting("mutations_sync", "2").execute().await?;
            }
        }
        Ok(())
    }

    /// The traces that are joined into the runs, each with when the items that it gives ended.
    pub async fn shares_of(&self, runs: &[TraceId]) -> anyhow::Result<Vec<(TraceId, Range<Time>)>> {
        let sql = "SELECT DISTINCT trace_id, ended_from, ended_before FROM join_rows \
             WHERE revision > 0 AND trace_id != covered_by AND (covered_by, revision) IN (\
             SELECT covered_by, max(revision) FROM join_rows \
             WHERE covered_by IN {ids: Array(String)} GROUP BY covered_by)";
        let rows: Vec<(String, u64, u64)> = self.query(sql).param("ids", runs).fetch_all().await?;
        rows.iter().map(|(id, from, before)| Ok((parse(id)?, Time(*from)..Time(*before)))).collect()
    }

    /// A listed run that the trace is joined into.
    pub async fn host_of(&self, id: TraceId) -> anyhow::Result<Option<TraceId>> {
        let sql = "SELECT covered_by FROM run_covers \
             WHERE trace_id = {id: String} AND covered_by NOT IN covered_runs ORDER BY covered_by LIMIT 1";
        let host: Option<String> = self.query(sql).param("id", id).fetch_optional().await?;
        host.as_deref().map(parse).transpose()
    }
}
