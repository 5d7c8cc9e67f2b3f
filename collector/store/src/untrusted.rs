//! SQL that users wrote: run as the reader, and bounded in time, memory and size.

use std::borrow::Cow;
use std::sync::LazyLock;
use std::time::Duration;

use bytesize::ByteSize;
use clickhouse::query::Query;
use regex::{Captures, Regex};
use spanwarden_runtime::project::Project;

use super::{DATABASE, Store, as_json};

pub const QUERY_SECONDS: u64 = 60;
pub const QUERY_MEMORY: u64 = 2 << 30;
/// ClickHouse looks at its clock only between blocks of rows.
const OVERTIME: Duration = Duration::from_secs(5);

pub fn how_to_add_a_reader(project: &Project) -> String {
    let (user, database) = (project.identifier("grafana"), project.identifier(DATABASE));
    let section =
        if project.is_default() { "clickhouse".into() } else { format!("projects.{project}") };
    format!(
        "CREATE USER {user} IDENTIFIED BY '...' SETTINGS readonly = 2; \
         GRANT SELECT ON {database}.* TO {user}; \
         then set {section}.reader_user and {section}.reader_password"
    )
}

/// Has a query that names the database `spanwarden` read the project's. This is a convenience: what
/// keeps a reader out of the others is its grants.
pub fn in_database_of<'a>(project: &Project, sql: &'a str) -> Cow<'a, str> {
    // Texts, quoted names and comments are matched too, so that nothing inside them is.
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let name = r#"(?:\bspanwarden\b|`spanwarden`|"spanwarden")"#;
        let database = format!(r"\b(?<from>(?i:from)\s+){name}|{name}(?<dot>\.)");
        let passed = r#"'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`|--[^\n]*|/\*.*?\*/|\.\w+"#;
        Regex::new(&format!("(?s){database}|{passed}")).expect("the pattern is valid")
    });
    let database = project.identifier(DATABASE);
    TOKEN.replace_all(sql, |found: &Captures| match (found.name("from"), found.name("dot")) {
        (Some(from), _) => format!("{}{database}", from.as_str()),
        (_, Some(_)) => format!("{database}."),
        _ => found[0].to_owned(),
    })
}

/// Constraints on the reader would not do: `SETTINGS name = DEFAULT` passes any constraint.
static LIFTED_LIMIT: LazyLock<Regex> = LazyLock::new(|| {
    let limits = "max_execution_time|max_memory_usage\\w*|max_temporary_data\\w*|max_result_bytes|\
                  max_untracked_memory|cancel_http\\w*|readonly|profile";
    Regex::new(&format!("(?s)SETTINGS (?:.*?, )??({limits})(?: = |,|$)"))
        .expect("the pattern is valid")
});

#[derive(Debug, thiserror::Error)]
pub enum SqlError {
    /// For the query's author to mend.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Failed(clickhouse::error::Error),
}

impl From<clickhouse::error::Error> for SqlError {
    fn from(error: clickhouse::error::Error) -> Self {
        match error {
            // The embedded engine has no working directory, which is what stops `file()`.
            clickhouse::error::Error::BadResponse(text) if text.contains("filesystem error") => {
                Self::Refused("a query cannot read files".into())
            }
            clickhouse::error::Error::BadResponse(text) => Self::Refused(text),
            other => Self::Failed(other),
        }
    }
}

pub struct UntrustedQuery(Query);

impl Store {
    pub async fn untrusted_query(&self, sql: &str) -> Result<UntrustedQuery, SqlError> {
        let Some(reader) = &self.reader else {
            return Err(SqlError::Refused(format!(
                "users' SQL needs a ClickHouse user that can read nothing else: {}",
                how_to_add_a_reader(&self.project)
            )));
        };
        let sql = &*in_database_of(&self.project, sql);
        // ClickHouse spells the query out, so that no quoting or comment can hide a setting's name.
        let has_settings = sql.to_ascii_lowercase().contains("settings");
        let (spelled_out, readonly, seconds, memory): (String, u64, u64, u64) = reader
            .query(include_str!("queries/before_untrusted.sql"))
            .bind(if has_settings { sql } else { "SELECT 1" })
            .fetch_one()
            .await?;
        if let Some(found) = LIFTED_LIMIT.captures(&spelled_out) {
            return Err(SqlError::Refused(format!("a query may not change {}", &found[1])));
        }
        let mut query = as_json(reader.query_raw(sql))
            .with_setting("cancel_http_readonly_queries_on_client_close", "1");
        // Where the reader's own limit is stricter, it stays.
        for (name, own, ours) in [
            ("max_execution_time", seconds, QUERY_SECONDS),
            ("max_memory_usage", memory, QUERY_MEMORY),
            ("readonly", readonly, 2),
        ] {
            if own == 0 || own > ours {
                query = query.with_setting(name, ours.to_string());
            }
        }
        Ok(UntrustedQuery(query))
    }
}

impl UntrustedQuery {
    pub fn param(self, name: &str, value: impl serde::Serialize) -> Self {
        Self(self.0.param(name, value))
    }

    /// Dropping the future closes the connection, which ends the query.
    pub async fn fetch(self, format: &str, max_bytes: usize) -> Result<Vec<u8>, SqlError> {
        let read = async {
            let query = self.0.with_setting("max_result_bytes", max_bytes.to_string());
            let (mut cursor, mut bytes) = (query.fetch_bytes(format)?, Vec::new());
            while let Some(chunk) = cursor.next().await? {
                bytes.extend_from_slice(&chunk);
                if bytes.len() > max_bytes {
                    let limit = ByteSize(max_bytes as u64);
                    let why = format!("the result is over {limit:.0}; add a LIMIT");
                    return Err(SqlError::Refused(why));
                }
            }
            Ok(bytes)
        };
        let late = |_| SqlError::Refused(format!("the query took over {QUERY_SECONDS} seconds"));
        let deadline = Duration::from_secs(QUERY_SECONDS) + OVERTIME;
        tokio::time::timeout(deadline, read).await.map_err(late)?
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_name_of_the_database_is_changed() {
        // `§` is where the project's name is to be added.
        for sql in [
            "SELECT 1 FROM spanwarden§.runs a, spanwarden§.steps b JOIN spanwarden§.logs c",
            "DESCRIBE spanwarden§.runs",
            "show tables from spanwarden§",
            "SELECT 'from spanwarden.runs', 'it''s \\' spanwarden.x' FROM spanwarden§.runs",
            "-- it's from spanwarden.runs\nSELECT `spanwarden.risk`, a.spanwarden.b FROM spanwarden§.runs",
            "SELECT /* spanwarden. */ my_spanwarden.x AS spanwarden FROM spanwarden_pay.runs",
        ] {
            let given = sql.replace('§', "");
            let changed = super::in_database_of(&"pay".parse().unwrap(), &given);
            assert_eq!(changed, sql.replace('§', "_pay"));
        }
        let quoted = super::in_database_of(&"pay".parse().unwrap(), "FROM `spanwarden`.runs");
        assert_eq!(quoted, "FROM spanwarden_pay.runs");
    }
}
