//! Where tables live: on one server, or sharded over a cluster.
//!
//! On a cluster, each node holds its rows in `spanwarden_local`, and has in `spanwarden` a
//! `Distributed` table of the same name and the same views. So queries are the same everywhere.
//! Statements are sent to each node rather than `ON CLUSTER`, which would need a Keeper.

use std::sync::LazyLock;

use anyhow::Context;
use clickhouse::Client;
use regex::Regex;
use serde::Deserialize;
use spanwarden_runtime::project::Project;

use super::{Connection, DATABASE};

const LOCAL_DATABASE: &str = "spanwarden_local";

/// For the small tables, which live whole on the first shard.
const FIRST_SHARD: &str = "0";

/// Every table's. A trace stays on one shard, so that `FINAL` sees all its versions.
const SHARD_KEYS: &[(&str, &str)] = &[
    ("span_rows", "cityHash64(trace_id)"),
    ("content_rows", "cityHash64(trace_id)"),
    ("media_rows", "cityHash64(trace_id)"),
    ("run_rows", "cityHash64(trace_id)"),
    ("turn_rows", "cityHash64(conversation)"),
    ("log_rows", "if(home = '', hash, cityHash64(home))"),
    ("metric_rows", "series"),
    ("alert_rows", FIRST_SHARD),
    ("alert_collector_rows", FIRST_SHARD),
    ("audit_rows", FIRST_SHARD),
    ("bucket_rows", FIRST_SHARD),
    ("collector_rows", FIRST_SHARD),
    ("decision_rows", FIRST_SHARD),
    ("erasure_rows", FIRST_SHARD),
    ("habit_rows", FIRST_SHARD),
    ("hold_rows", FIRST_SHARD),
    ("ignore_rows", FIRST_SHARD),
    ("inspection_rows", FIRST_SHARD),
    ("join_rows", FIRST_SHARD),
    ("model_review_rows", FIRST_SHARD),
    ("normal_reset_rows", FIRST_SHARD),
    ("order_rows", FIRST_SHARD),
    ("pattern_rows", FIRST_SHARD),
    ("receipt_rows", FIRST_SHARD),
    ("review_rows", FIRST_SHARD),
    ("ruling_rows", FIRST_SHARD),
    ("silence_rows", FIRST_SHARD),
    ("written_rows", FIRST_SHARD),
];

/// For every query and insert that goes through the collector.
pub(crate) const SETTINGS: [(&str, &str); 5] = [
    // An insert returns once the shards have it, not once it is queued for them.
    ("distributed_foreground_insert", "1"),
    ("prefer_global_in_and_join", "1"),
    // A run is judged on rows that were only just written, which another replica may still lack.
    // So all collectors read and write the first replica of a shard that answers.
    ("load_balancing", "in_order"),
    ("prefer_localhost_replica", "0"),
    ("use_hedged_requests", "0"),
];

/// `clickhouse.cluster` in the config.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cluster {
    /// Its name in the servers' `remote_servers`.
    pub name: String,
    /// The HTTP address of every replica of every shard.
    pub nodes: Vec<String>,
    /// Create `Replicated*` tables, which needs a Keeper and the macros `shard` and `replica`.
    #[serde(default)]
    pub replicated: bool,
}

#[derive(Clone)]
pub(crate) struct Layout {
    /// Each connected to no database of ours, which may not exist yet.
    nodes: Vec<Client>,
    cluster: Option<Cluster>,
    project: Project,
}

static TABLE_STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^(CREATE TABLE IF NOT EXISTS|ALTER TABLE) (\w+)")
        .expect("the pattern is valid")
});
static ENGINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"ENGINE = (\w*MergeTree)(?:\((\w+)\))?").expect("the pattern is valid")
});

impl Layout {
    pub fn new(connection: &Connection) -> Self {
        let urls = connection
            .cluster
            .as_ref()
            .map_or(std::slice::from_ref(&connection.url), |it| &it.nodes);
        let node = |url: &String| {
            Connection { url: url.clone(), ..connection.clone() }.client(&connection.writer)
        };
        let (cluster, project) = (connection.cluster.clone(), connection.project.clone());
        Self { nodes: urls.iter().map(node).collect(), cluster, project }
    }

    pub fn nodes(&self) -> &[Client] {
        &self.nodes
    }

    /// Each node, connected to the database that holds its rows.
    pub fn row_holders(&self) -> Vec<Client> {
        let database = if self.cluster.is_some() { LOCAL_DATABASE } else { DATABASE };
        self.connected_to(database)
    }

    /// Each node, connected to the database that is queried.
    pub fn fronts(&self) -> Vec<Client> {
        self.connected_to(DATABASE)
    }

    fn connected_to(&self, database: &str) -> Vec<Client> {
        let database = self.project.identifier(database);
        self.nodes.iter().map(|node| node.clone().with_database(&database)).collect()
    }

    pub async fn create_databases(&self) -> clickhouse::error::Result<()> {
        for node in &self.nodes {
            for database in
                [DATABASE].into_iter().chain(self.cluster.as_ref().map(|_| LOCAL_DATABASE))
            {
                let database = self.project.identifier(database);
                // Asked first, for a user who may use the database and not create it.
                if node.query(&format!("EXISTS DATABASE {database}")).fetch_one::<u8>().await? == 0
                {
                    node.query(&format!("CREATE DATABASE IF NOT EXISTS {database}"))
                        .execute()
                        .await?;
                }
            }
        }
        Ok(())
    }

    /// What to run on each node for a statement of a migration.
    pub fn adapt(&self, statement: &str) -> anyhow::Result<Vec<String>> {
        let Some(cluster) = &self.cluster else { return Ok(vec![statement.to_owned()]) };
        cluster.adapt(statement, &self.project)
    }
}

impl Cluster {
    fn adapt(&self, statement: &str, project: &Project) -> anyhow::Result<Vec<String>> {
        let [database, holder] = [DATABASE, LOCAL_DATABASE].map(|it| project.identifier(it));
        let Some(found) = TABLE_STATEMENT.captures(statement) else {
            // A view is read with its reader's settings, and its subqueries span the shards.
            let joint = if statement.contains("\nSETTINGS ") { "," } else { "\nSETTINGS" };
            return Ok(vec![format!("{statement}{joint} prefer_global_in_and_join = 1")]);
        };
        let table = &found[2];
        let mut local = TABLE_STATEMENT.replace(statement, format!("$1 {holder}.$2")).into_owned();
        if found[1].starts_with("ALTER") {
            // A `Distributed` table has columns, and no indexes.
            let front = (!statement.contains(" INDEX ")).then(|| statement.to_owned());
            return Ok([local].into_iter().chain(front).collect());
        }
        if self.replicated {
            let replicated = |engine: &regex::Captures| {
                let version = engine
                    .get(2)
                    .map(|column| format!(", {}", column.as_str()))
                    .unwrap_or_default();
                format!(
                    "ENGINE = Replicated{}('/clickhouse/tables/{{shard}}/{database}/{table}', '{{replica}}'{version})",
                    &engine[1]
                )
            };
            local = ENGINE.replace(&local, replicated).into_owned();
        }
        let (_, key) = (SHARD_KEYS.iter().find(|(name, _)| *name == table))
            .with_context(|| format!("the table {table} is missing from SHARD_KEYS"))?;
        let engine = format!("Distributed('{}', {holder}, {table}, {key})", self.name);
        Ok(vec![
            local,
            format!("CREATE TABLE IF NOT EXISTS {table} AS {holder}.{table} ENGINE = {engine}"),
        ])
    }

    pub fn problem(&self) -> Option<&'static str> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.{}".contains(c);
        let is_bare = |text: &String| {
            url::Url::parse(text)
                .is_ok_and(|url| url.scheme().starts_with("http") && url.username().is_empty())
        };
        if self.name.is_empty() || !self.name.chars().all(is_plain) {
            Some("clickhouse.cluster.name: expected letters, digits, `_`, `-` or `.`")
        } else if self.nodes.is_empty() || !self.nodes.iter().all(is_bare) {
            Some("clickhouse.cluster.nodes: expected each node's HTTP address, without credentials")
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::migrate::{MIGRATIONS, statements};

    #[test]
    fn every_table_has_a_shard_key() {
        let cluster = Cluster { name: "c".into(), nodes: Vec::new(), replicated: false };
        let project = Project::default();
        for statement in MIGRATIONS.iter().flat_map(|script| statements(script)) {
            cluster.adapt(&statement, &project).unwrap();
        }
        let error =
            cluster.adapt("CREATE TABLE IF NOT EXISTS new_rows (id String)", &project).unwrap_err();
        assert_eq!(error.to_string(), "the table new_rows is missing from SHARD_KEYS");
    }
}
