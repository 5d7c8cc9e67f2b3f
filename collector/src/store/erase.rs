//! Deletes all that is stored of a run, conversation, user or tenant.

use std::collections::BTreeMap;

use clickhouse::query::Query;
use serde::{Deserialize, Serialize};
use spanwarden_core::dialect::{self, Label};
use spanwarden_core::model::TraceId;
use utoipa::ToSchema;

use super::Store;
use super::traces::IDS_PER_QUERY;

/// A span, log record or metric point that carries the label, itself or on its resource.
const LABELLED: &str = "arrayExists(key -> {value: String} IN \
     (attributes[key], JSONExtractString(origin_json, 'resource', key)), {keys: Array(String)})";

/// Whose data.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Run(TraceId),
    Conversation(String),
    User(String),
    Tenant(String),
}

impl Subject {
    /// Its column in `run_rows`, the attributes that name it, and its value.
    fn label(&self) -> (&'static str, Vec<&'static str>, String) {
        match self {
            Self::Run(id) => ("trace_id", Vec::new(), id.to_string()),
            Self::Conversation(id) => {
                ("conversation_id", dialect::keys_of(Label::Conversation), id.clone())
            }
            Self::User(id) => ("user", dialect::keys_of(Label::User), id.clone()),
            Self::Tenant(id) => ("tenant", dialect::keys_of(Label::Tenant), id.clone()),
        }
    }

    /// An empty label would match everything that has none.
    pub fn is_blank(&self) -> bool {
        self.label().2.trim().is_empty()
    }

    fn bind(&self, query: Query) -> Query {
        let (column, keys, value) = self.label();
        query.param("column", column).param("keys", keys).param("value", value)
    }
}

impl Store {
    /// The subject's runs, and every other trace in which an item carries its label.
    pub async fn traces_of(&self, subject: &Subject) -> anyhow::Result<Vec<TraceId>> {
        let sql = include_str!("queries/traces_of.sql").replace("/* labelled */", LABELLED);
        let found: Vec<String> = subject.bind(self.query(&sql)).fetch_all().await?;
        let mut ids: Vec<TraceId> = found.iter().filter_map(|id| id.parse().ok()).collect();
        if let Subject::Run(id) = subject
            && !ids.contains(id)
        {
            ids.push(*id);
        }
        Ok(ids)
    }

    /// Counts the subject's rows in each table and, unless `dry_run`, rewrites the tables without them.
    pub async fn erase(
        &self,
        subject: &Subject,
        ids: &[TraceId],
        dry_run: bool,
    ) -> anyhow::Result<BTreeMap<String, u64>> {
        let traced: Vec<String> =
            self.query(include_str!("queries/traced_tables.sql")).fetch_all().await?;
        let by_trace = |table: &str| match table {
            "log_rows" => {
                "trace_id IN {ids: Array(String)} OR home IN {ids: Array(String)}".to_owned()
            }
            _ => "trace_id IN {ids: Array(String)}".to_owned(),
        };
        let mut deletions = vec![
            ("metric_rows", LABELLED.to_owned(), &[][..]),
            ("log_rows", format!("trace_id = '' AND home = '' AND {LABELLED}"), &[]),
        ];
        for table in &traced {
            deletions.extend(
                ids.chunks(IDS_PER_QUERY).map(|ids| (table.as_str(), by_trace(table), ids)),
            );
        }
        let mut counts = BTreeMap::new();
        for (table, condition, ids) in deletions {
            let query = |sql: String| subject.bind(self.query(&sql)).param("ids", ids);
            let counted = if table == "run_rows" { "uniqExact(trace_id)" } else { "count()" };
            let count: u64 = query(format!("SELECT {counted} FROM {table} WHERE {condition}"))
                .fetch_one()
                .await?;
            if count > 0 {
                *counts.entry(table.trim_end_matches("_rows").to_owned()).or_default() += count;
            }
            if count > 0 && !dry_run {
                // A lightweight DELETE would only hide the rows.
                for node in self.layout.row_holders() {
                    let delete = subject.bind(
                        node.query_raw(&format!("ALTER TABLE {table} DELETE WHERE {condition}")),
                    );
                    delete.param("ids", ids).with_setting("mutations_sync", "2").execute().await?;
                }
            }
        }
        Ok(counts)
    }
}
