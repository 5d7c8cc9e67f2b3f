//! Deletes all that is stored of a run, conversation, user or tenant.

use std::collections::BTreeMap;

use clickhouse::query::Query;
use serde::{Deserialize, Serialize};
use spanwarden_core::dialect::{self, Label};
use spanwarden_core::model::TraceId;
use utoipa::ToSchema;

use super::Store;

/// A span, log record or metric point that carries the label, itself or on its resource.
const LABELLED: &str = "arrayExists(key -> has( \
     [attributes[key], JSONExtractString(origin_json, 'resource', key)], {value: String}), {keys: Array(String)})";

/// ClickHouse takes a parameter of up to 128 KiB, and quoting may double a name.
const ID_BYTES_PER_QUERY: usize = 60 << 10;

/// Whose data.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// A trace id, or the name by which the gate knows a run.
    Run(String),
    Conversation(String),
    User(String),
    Tenant(String),
}

/// What one erasure deletes.
#[derive(Clone, Copy)]
pub struct Doomed<'a> {
    /// Its items that belong to no trace.
    pub subject: Option<&'a Subject>,
    pub run_ids: &'a [String],
    /// Rows that arrived after this second stay.
    pub arrived_by: u32,
}

impl Subject {
    pub fn value(&self) -> &str {
        let (Self::Run(id) | Self::Conversation(id) | Self::User(id) | Self::Tenant(id)) = self;
        id
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Run(_) => "run",
            Self::Conversation(_) => "conversation",
            Self::User(_) => "user",
            Self::Tenant(_) => "tenant",
        }
    }

    /// The attributes that name it.
    pub fn keys(&self) -> Vec<&'static str> {
        match self {
            Self::Run(_) => Vec::new(),
            Self::Conversation(_) => dialect::keys_of(Label::Conversation),
            Self::User(_) => dialect::keys_of(Label::User),
            Self::Tenant(_) => dialect::keys_of(Label::Tenant),
        }
    }

    pub fn conversation(&self) -> Option<&str> {
        matches!(self, Self::Conversation(_)).then(|| self.value())
    }

    fn bind(&self, query: Query) -> Query {
        query.param("keys", self.keys()).param("value", self.value())
    }
}

fn batches(mut ids: &[String]) -> impl Iterator<Item = &[String]> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let fit = ids.iter().take_while(|id| {
            bytes += id.len() + 2;
            bytes <= ID_BYTES_PER_QUERY
        });
        ids.split_off(..fit.count().max(1))
    })
}

impl Store {
    /// The subject's runs, those that only the gate knows included, and every other trace in which
    /// an item carries its label.
    pub async fn runs_of(&self, subject: &Subject) -> anyhow::Result<Vec<String>> {
        let column = match subject {
            Subject::Run(id) => {
                return Ok(vec![id.parse::<TraceId>().map_or(id.clone(), |id| id.to_string())]);
            }
            Subject::Conversation(_) => "conversation_id",
            Subject::User(_) => "user",
            Subject::Tenant(_) => "tenant",
        };
        let sql = include_str!("queries/traces_of.sql").replace("/* labelled */", LABELLED);
        let query = subject.bind(self.query(&sql)).param("column", column);
        let mut ids: Vec<String> = query.fetch_all().await?;
        if let Some(conversation) = subject.conversation() {
            let asked = self.query(include_str!("queries/gated_runs.sql"));
            ids.extend(asked.param("conversation", conversation).fetch_all::<String>().await?);
        } else {
            let turns = self.query(include_str!("queries/unlabelled_turns.sql"));
            ids.extend(subject.bind(turns).param("column", column).fetch_all::<String>().await?);
        }
        ids.retain(|id| !id.is_empty());
        Ok(ids)
    }

    /// The runs that have had a call held or denied under a name that is no trace id.
    pub async fn gated_names(&self) -> anyhow::Result<Vec<String>> {
        let sql = "SELECT DISTINCT trace_id FROM decision_rows \
             WHERE decision != 'allow' AND trace_id != '' AND NOT match(trace_id, '^[0-9a-f]{32}$')";
        Ok(self.query(sql).fetch_all().await?)
    }

    /// Counts the rows in each table and, unless `dry_run`, rewrites the tables without them.
    pub async fn erase(
        &self,
        doomed: Doomed<'_>,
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
        let mut deletions = Vec::new();
        if doomed.subject.is_some() {
            deletions.push(("metric_rows", LABELLED.to_owned(), &[][..]));
            deletions.push((
                "log_rows",
                format!("trace_id = '' AND home = '' AND {LABELLED}"),
                &[],
            ));
        }
        for table in &traced {
            deletions
                .extend(batches(doomed.run_ids).map(|ids| (table.as_str(), by_trace(table), ids)));
        }
        let mut counts = BTreeMap::new();
        for (table, condition, ids) in deletions {
            let condition = format!("({condition}) AND toUInt32(arrived) <= {}", doomed.arrived_by);
            let bind = |query: Query| match doomed.subject {
                Some(subject) => subject.bind(query).param("ids", ids),
                None => query.param("ids", ids),
            };
            let counted = if table == "run_rows" { "uniqExact(trace_id)" } else { "count()" };
            let counting = self.query(&format!("SELECT {counted} FROM {table} WHERE {condition}"));
            let count: u64 = bind(counting).fetch_one().await?;
            if count > 0 {
                *counts.entry(table.trim_end_matches("_rows").to_owned()).or_default() += count;
            }
            if count > 0 && !dry_run {
                // A lightweight DELETE would only hide the rows.
                let delete = format!("ALTER TABLE {table} DELETE WHERE {condition}");
                for query in self.on_each_node(&delete) {
                    bind(query).with_setting("mutations_sync", "2").execute().await?;
                }
            }
        }
        Ok(counts)
    }
}
