//! ClickHouse: the one storage path, whether the engine is embedded or a server.

pub mod attributes;
mod batch;
mod cluster;
mod condition;
pub mod days;
pub mod engine;
pub mod erase;
pub mod export;
pub mod items;
pub mod link;
pub mod listing;
pub mod matcher;
mod migrate;
pub mod outgoing;
mod parts;
pub mod reviews;
pub mod rows;
pub mod runs;
mod search;
mod search_index;
mod seen;
mod settings;
mod traces;
mod turns;
mod untrusted;
mod version;
mod write;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, ensure};
use clickhouse::query::Query;
use clickhouse::{Client, Compression, RowOwned, RowWrite};
use serde::de::DeserializeOwned;
use spanwarden_runtime::project::Project;
use spanwarden_runtime::secret::Secret;
use spanwarden_runtime::status::Status;

pub use batch::{Batch, Chunk, Rows};
pub use cluster::Cluster;
pub use settings::{Retention, Settings};
pub use traces::{IDS_PER_QUERY, StoredTrace, Tally};
pub use untrusted::{SqlError, how_to_add_a_reader, in_database_of};

/// The default project's. Another's name follows it.
pub const DATABASE: &str = "spanwarden";

/// The longest silence from ClickHouse before a call is given up and made again.
const CALL_TIMEOUT: Duration = Duration::from_mins(2);
const MAX_BACKOFF: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Login {
    pub user: String,
    pub password: Secret,
}

#[derive(Clone)]
pub struct Connection {
    /// Without credentials.
    pub url: String,
    pub writer: Login,
    pub reader: Option<Login>,
    pub cluster: Option<Cluster>,
    pub place: Place,
    pub project: Project,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Embedded,
    /// Other collectors may write there too.
    Server,
    /// The collector only forwards, and every query fails.
    Nowhere,
}

impl Connection {
    /// The server that the settings name; `None` for the embedded engine.
    pub fn to_server(settings: &Settings, project: &Project) -> anyhow::Result<Option<Self>> {
        let Some(text) = &settings.url else { return Ok(None) };
        let expected = "clickhouse.url: expected ClickHouse's HTTP interface, such as http://host:8123 or https://host:8443";
        let mut url = url::Url::parse(text.expose()).context(expected)?;
        ensure!(matches!(url.scheme(), "http" | "https"), expected);
        let decoded = |part: &str| {
            percent_encoding::percent_decode_str(part).decode_utf8_lossy().into_owned()
        };
        let user_in_url = Some(decoded(url.username())).filter(|user| !user.is_empty());
        let writer = Login {
            user: user_in_url.or_else(|| settings.user.clone()).unwrap_or_else(|| "default".into()),
            password: (url.password().map(|text| decoded(text).into()))
                .or_else(|| settings.password.clone())
                .unwrap_or_else(|| String::new().into()),
        };
        let reader = settings.reader_user.clone().map(|user| Login {
            user,
            password: settings.reader_password.clone().unwrap_or_else(|| String::new().into()),
        });
        let _ = (url.set_username(""), url.set_password(None));
        Ok(Some(Self {
            url: url.into(),
            writer,
            reader,
            cluster: settings.cluster.clone(),
            place: Place::Server,
            project: project.clone(),
        }))
    }

    pub fn nowhere() -> Self {
        let writer = Login { user: String::new(), password: String::new().into() };
        let (place, project) = (Place::Nowhere, Project::default());
        Self { url: String::new(), writer, reader: None, cluster: None, place, project }
    }

    fn client(&self, login: &Login) -> Client {
        let local = self.url.starts_with("http://127.0.0.1:");
        Client::default()
            .with_url(&self.url)
            .with_user(&login.user)
            .with_password(login.password.expose())
            .with_compression(if local { Compression::None } else { Compression::Lz4 })
            // Rows are checked against the schema by the tests, not on every insert.
            .with_validation(false)
    }
}

#[derive(Clone)]
pub struct Store {
    writer: Client,
    /// A server has none unless the config names one.
    reader: Option<Client>,
    /// How many calls have failed and are being made again.
    retrying: Arc<AtomicUsize>,
    layout: cluster::Layout,
    seen: Arc<seen::Seen>,
    place: Place,
    project: Project,
    status: Arc<Status>,
}

/// Counts one call among those being made again, until it is dropped.
struct Retrying<'a>(&'a AtomicUsize);

impl<'a> Retrying<'a> {
    fn among(count: &'a AtomicUsize) -> Self {
        count.fetch_add(1, Ordering::SeqCst);
        Self(count)
    }
}

impl Drop for Retrying<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Store {
    pub fn new(connection: &Connection, status: Arc<Status>) -> Self {
        let client = |login: &Login| {
            let settings = connection.cluster.iter().flat_map(|_| cluster::SETTINGS);
            let client =
                connection.client(login).with_database(connection.project.identifier(DATABASE));
            settings.fold(client, |client, (name, value)| client.with_setting(name, value))
        };
        // Under `FINAL`, ClickHouse would also read the same keys in every part that an index
        // skips, in case of a later revision there. No index of ours skips one: see days.rs.
        let mut writer = client(&connection.writer)
            .with_setting("use_skip_indexes_if_final_exact_mode", "0")
            // Rows of other ids are then dropped before their wide columns are read and merged.
            .with_setting("optimize_move_to_prewhere_if_final", "1");
        if connection.place == Place::Server && connection.cluster.is_none() {
            // On ClickHouse Cloud a read may go to a replica that lacks the rows just written.
            writer = writer.with_setting("select_sequential_consistency", "1");
        }
        let reader = match &connection.reader {
            Some(login) => Some(client(login)),
            // Its queries fail as all others do.
            None if connection.place == Place::Nowhere => Some(writer.clone()),
            None => None,
        };
        Self {
            writer,
            reader,
            retrying: Arc::default(),
            layout: cluster::Layout::new(connection),
            seen: Arc::default(),
            place: connection.place,
            project: connection.project.clone(),
            status,
        }
    }

    pub fn project(&self) -> &Project {
        &self.project
    }

    /// False if no trace or conversation of this id is stored. It asks ClickHouse nothing.
    pub fn may_hold(&self, id: &spanwarden_core::model::TraceId) -> bool {
        !self.is_absent() && self.seen.may_be_run(id)
    }

    pub fn is_shared(&self) -> bool {
        self.place == Place::Server
    }

    pub fn is_absent(&self) -> bool {
        self.place == Place::Nowhere
    }

    /// A query of ours. Values go in by `.param(name, value)` and `{name: Type}`.
    pub fn query(&self, sql: &str) -> Query {
        self.writer.query_raw(sql)
    }

    /// A mutation of ours, once for each node that holds rows.
    pub fn on_each_node(&self, sql: &str) -> Vec<Query> {
        self.layout.row_holders().iter().map(|node| node.query_raw(sql)).collect()
    }

    /// Rows are written in the order of the struct's fields, as the table's exact types. A repeat of
    /// the same `token` is dropped, so a call whose reply was lost can be made again.
    pub async fn insert<T: RowOwned + RowWrite>(
        &self,
        table: &str,
        rows: &[T],
        token: &str,
    ) -> clickhouse::error::Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let mut insert = self.inserting(token).insert::<T>(table).await?;
        for row in rows {
            insert.write(row).await?;
        }
        insert.end().await
    }

    fn inserting(&self, token: &str) -> Client {
        (self.writer.clone())
            .with_setting("async_insert", "0")
            // Repeats are rare, and merges and `FINAL` collapse them.
            .with_setting("optimize_on_insert", "0")
            .with_setting("insert_deduplication_token", token)
    }

    /// Makes the call until ClickHouse gives an answer that a retry would not change.
    pub async fn retry<T, F>(&self, call: impl Fn() -> F) -> anyhow::Result<T>
    where
        F: Future<Output = anyhow::Result<T>>,
    {
        let mut backoff = Duration::from_millis(50);
        let mut retrying = None;
        loop {
            let outcome = tokio::time::timeout(CALL_TIMEOUT, call()).await;
            match outcome.unwrap_or_else(|_| Err(clickhouse::error::Error::TimedOut.into())) {
                Err(error) if !is_final(&error) => {
                    retrying.get_or_insert_with(|| Retrying::among(&self.retrying));
                    self.note_health(Some(&error));
                }
                outcome => {
                    drop(retrying);
                    // A server that answers a ping and refuses every insert is not well.
                    if self.retrying.load(Ordering::SeqCst) == 0 {
                        self.note_health(None);
                    }
                    return outcome;
                }
            }
            tokio::time::sleep(backoff).await;
            backoff = MAX_BACKOFF.min(2 * backoff);
        }
    }

    /// Keeps the status true while nothing is being written.
    pub async fn watch_health(self) {
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            let ping = || async { Ok(self.query("SELECT 1").execute().await?) };
            let _ = self.retry(ping).await;
            if self.place == Place::Embedded && self.project.is_default() {
                let kill = (self.query(include_str!("queries/end_runaway_queries.sql")))
                    .param("seconds", engine::LONGEST_QUERY_SECONDS)
                    .param("bytes", untrusted::QUERY_MEMORY);
                if let Err(error) = kill.execute().await {
                    tracing::debug!("cannot end runaway queries: {error}");
                }
            }
        }
    }

    fn note_health(&self, error: Option<&anyhow::Error>) {
        if self.is_absent() {
            return;
        }
        self.status.set_clickhouse_up(error.is_none());
        let problem =
            error.map(|error| format!("exports wait in the journal, because of this: {error:#}"));
        self.status.report("clickhouse", problem);
    }
}

/// For an insert that is no retry of another, even if it repeats rows that were deleted since.
pub fn fresh_token() -> String {
    fastrand::u128(..).to_string()
}

/// Runs a query and reads its rows by column name, as JSON would hold them. Times are RFC 3339.
pub async fn select<T: DeserializeOwned>(query: Query) -> anyhow::Result<Vec<T>> {
    let bytes = as_json(query).fetch_bytes("JSONEachRow")?.collect().await?;
    let rows = serde_json::Deserializer::from_slice(&bytes).into_iter();
    rows.collect::<Result<_, _>>().context("ClickHouse sent rows of an unexpected shape")
}

/// Settles how a JSON format writes values, whatever the server's defaults are.
pub fn as_json(query: Query) -> Query {
    query
        .with_setting("date_time_output_format", "iso")
        .with_setting("output_format_json_quote_64bit_integers", "0")
        .with_setting("output_format_json_validate_utf8", "1")
        .with_setting("wait_end_of_query", "1")
        // Up to this size the result waits in memory, so a full disk does not stop reads.
        .with_setting("http_response_buffer_size", "67108864")
}

/// The number in ClickHouse's `Code: 60. DB::Exception: ...`.
pub fn exception_code(error: &anyhow::Error) -> Option<u32> {
    let clickhouse::error::Error::BadResponse(text) = error.downcast_ref()? else { return None };
    text.split_once("Code: ")?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Whether trying again later is pointless until a person changes something.
pub fn is_refusal(error: &anyhow::Error) -> bool {
    // READONLY, UNKNOWN_USER, WRONG_PASSWORD, REQUIRED_PASSWORD, ACCESS_DENIED, AUTHENTICATION_FAILED,
    // and for a server that is too old UNKNOWN_FUNCTION, SYNTAX_ERROR and UNKNOWN_SETTING.
    const MISCONFIGURED: [u32; 9] = [164, 192, 193, 194, 497, 516, 46, 62, 115];
    is_final(error) || exception_code(error).is_some_and(|code| MISCONFIGURED.contains(&code))
}

/// Whether the data or the query is at fault. Anything else is taken for the server's trouble
/// (memory, disk, rights, a missing table), which the journal sits out.
fn is_final(error: &anyhow::Error) -> bool {
    use clickhouse::error::Error::{
        BadResponse, Decompression, Network, NotEnoughData, Other, TimedOut,
    };
    // CANNOT_PARSE_TEXT, CANNOT_PARSE_INPUT_ASSERTION_FAILED, BAD_ARGUMENTS, TYPE_MISMATCH,
    // ARGUMENT_OUT_OF_BOUND, CANNOT_CONVERT_TYPE, INCORRECT_DATA, TOO_LARGE_ARRAY_SIZE,
    // TOO_LARGE_STRING_SIZE, FUNCTION_THROW_IF_VALUE_IS_NON_ZERO, DECIMAL_OVERFLOW, VIOLATED_CONSTRAINT.
    const BAD_DATA: [u32; 12] = [6, 27, 36, 53, 69, 70, 117, 128, 131, 395, 407, 469];
    match error.downcast_ref() {
        Some(BadResponse(_)) => exception_code(error).is_some_and(|code| BAD_DATA.contains(&code)),
        Some(Network(_) | TimedOut | NotEnoughData | Decompression(_) | Other(_)) => false,
        _ => true,
    }
}
