//! The index that lets a search skip most texts: for each granule, a Bloom filter of every four
//! letters in a row. A day is indexed once, when it is over, so ingest does not pay for it.

use std::time::Duration;

use super::Store;

const INTERVAL: Duration = Duration::from_mins(30);
const POLL: Duration = Duration::from_secs(1);

/// A table that holds runs' texts.
pub(super) struct Source {
    pub table: &'static str,
    /// The column of the trace that a row belongs to.
    pub id: &'static str,
    /// Which rows are an agent's.
    pub rows: &'static str,
    /// Each of a row's texts in turn.
    pub text: &'static str,
    /// Exactly as the migration defines `by_text`, or ClickHouse does not use it.
    pub indexed: &'static str,
}

/// Short texts never leave their span or log record.
pub(super) const SOURCES: [Source; 3] = [
    Source {
        table: "content_rows",
        id: "trace_id",
        rows: "true",
        text: "text",
        indexed: "if(indexed, lower(text), '')",
    },
    Source {
        table: "span_rows",
        id: "trace_id",
        rows: "step_kind != ''",
        // Without the offered tools' names, and the cut start of their definitions.
        text: "arrayJoin(arrayPushBack(mapValues(mapFilter((key, value) -> NOT if(endsWith(value, '…'), \
            match(key, 'tool.definitions|^llm.tools'), key LIKE 'llm.request.functions.%.name'), attributes)), \
            status_message))",
        indexed: "if(indexed AND notEmpty(step_kind), \
            lower(concat(arrayStringConcat(mapValues(attributes), ' '), ' ', status_message)), '')",
    },
    Source {
        table: "log_rows",
        id: "home",
        rows: "home != ''",
        text: "arrayJoin(arrayPushBack(mapValues(attributes), body))",
        indexed: "if(indexed AND notEmpty(home), \
            lower(concat(arrayStringConcat(mapValues(attributes), ' '), ' ', body)), '')",
    },
];

impl Store {
    pub async fn index_past_days(self) {
        loop {
            for Source { table, .. } in &SOURCES {
                if let Err(error) = self.index_table(table).await {
                    tracing::warn!("{table} was not indexed for search: {error:#}");
                }
            }
            tokio::time::sleep(INTERVAL).await;
        }
    }

    /// A day at a time, newest first, so that merges and erasures keep their share of the server.
    async fn index_table(&self, table: &str) -> anyhow::Result<()> {
        let find = format!(
            "SELECT DISTINCT toUInt32(_partition_id) AS day FROM {table} \
             WHERE arrived < toDateTime(toDate(now() - INTERVAL 10 MINUTE)) AND indexed = false \
             ORDER BY day DESC"
        );
        let mutating = "SELECT count() FROM system.mutations \
             WHERE database = currentDatabase() AND table = {table: String} AND NOT is_done";
        for node in self.layout.row_holders() {
            for day in node.query_raw(&find).fetch_all::<u32>().await? {
                // Another collector may be at it, and mutations that fail must not pile up.
                let pending = || node.query_raw(mutating).param("table", table).fetch_one::<u64>();
                while pending().await? > 0 {
                    tokio::time::sleep(POLL).await;
                }
                let is_left = format!(
                    "SELECT 1 FROM {table} WHERE _partition_id = '{day}' AND indexed = false LIMIT 1"
                );
                if node.query_raw(&is_left).fetch_optional::<u8>().await?.is_none() {
                    continue;
                }
                // The second and third are for parts from before the indexes existed.
                let index = format!(
                    "ALTER TABLE {table} UPDATE indexed = true IN PARTITION ID '{day}' WHERE NOT indexed, \
                     MATERIALIZE INDEX by_text IN PARTITION ID '{day}', \
                     MATERIALIZE INDEX by_indexed IN PARTITION ID '{day}'"
                );
                node.query_raw(&index).with_setting("mutations_sync", "1").execute().await?;
            }
        }
        Ok(())
    }
}
