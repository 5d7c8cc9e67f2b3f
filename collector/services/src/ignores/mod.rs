//! The ignores that operators make while the collector runs. They live in ClickHouse, so every
//! collector on a server applies them.

mod suggest;

use std::time::Duration;

use clickhouse::Row;
use serde::{Deserialize, Serialize};
use spanwarden_core::detect::tuning::{Ignore, IgnoredCall};
use spanwarden_core::model::{Finding, Run, Time, TraceId};
use spanwarden_ingest::tuning::Live;
use spanwarden_runtime::clock;
use spanwarden_store::{Store, fresh_token};
use utoipa::ToSchema;

pub use suggest::{Suggestion, suggestions};

pub const MAX_IGNORES: usize = 1000;
const POLL: Duration = Duration::from_secs(5);
/// An older reading must not be applied after a newer one.
static LOADING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

/// Which findings of the same rule are its like.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[schema(as = IgnoreScope)]
pub enum Scope {
    /// The same command, file or arguments, from this agent
    Call,
    /// Any call of this tool, from this agent
    Tool,
    /// Anything that this agent does
    Agent,
    /// Every agent
    Everywhere,
}

impl Scope {
    /// An ignore with only its conditions filled in.
    pub fn around(self, finding: &Finding, run: &Run) -> Result<Ignore, String> {
        let step = run.steps.iter().find(|step| finding.steps.first() == Some(&step.id));
        let step = step.ok_or("the finding is about the whole run; use the scope `agent`");
        let mut ignore = Ignore { rule: finding.rule.clone(), ..Ignore::default() };
        if !matches!(self, Self::Everywhere) {
            ignore.agent = Some(run.summary.agent.clone());
        }
        if matches!(self, Self::Tool | Self::Call) {
            ignore.tool = Some(step?.name.clone());
        }
        if matches!(self, Self::Call) {
            let unseen = "the step's arguments are not stored; use the scope `tool`";
            ignore.call = Some(IgnoredCall::of(step?).ok_or(unseen)?);
        }
        Ok(ignore)
    }
}

#[derive(Row, Serialize)]
struct IgnoreRow {
    trace_id: String,
    id: String,
    undone: u8,
    body: String,
}

pub fn in_force(tuning: &Live) -> Vec<Ignore> {
    let mut all = tuning.get().judge.settings().ignores.clone();
    all.retain(|ignore| ignore.is_in_force(clock::now()));
    all
}

/// It applies here when this returns. One that quotes a call of `run` is erased with that run.
pub async fn add(
    store: &Store,
    tuning: &Live,
    ignore: &Ignore,
    run: Option<TraceId>,
) -> anyhow::Result<()> {
    let quoted = run.filter(|_| ignore.call.is_some());
    let row = IgnoreRow {
        trace_id: quoted.map(|id| id.to_string()).unwrap_or_default(),
        id: ignore.id.clone(),
        undone: 0,
        body: serde_json::to_string(ignore)?,
    };
    store.insert("ignore_rows", &[row], &fresh_token()).await?;
    load(store, tuning).await
}

pub async fn undo(store: &Store, tuning: &Live, id: &str) -> anyhow::Result<()> {
    let row =
        IgnoreRow { trace_id: String::new(), id: id.to_owned(), undone: 1, body: String::new() };
    store.insert("ignore_rows", &[row], &fresh_token()).await?;
    load(store, tuning).await
}

/// Returns whether there was such an ignore.
pub async fn undo_made_at(store: &Store, tuning: &Live, time: Time) -> anyhow::Result<bool> {
    load(store, tuning).await?;
    match in_force(tuning).iter().find(|ignore| ignore.created_at == time) {
        Some(ignore) => undo(store, tuning, &ignore.id).await.map(|()| true),
        None => Ok(false),
    }
}

pub async fn load(store: &Store, tuning: &Live) -> anyhow::Result<()> {
    let _turn = LOADING.lock().await;
    let query = store.query("SELECT body FROM ignore_rows FINAL WHERE NOT undone");
    let bodies: Vec<String> = query.fetch_all().await?;
    let mut all: Vec<Ignore> =
        bodies.iter().map(|body| serde_json::from_str(body)).collect::<Result<_, _>>()?;
    all.retain(|ignore| ignore.is_in_force(clock::now()));
    all.sort_by_key(|ignore| std::cmp::Reverse(ignore.created_at));
    tuning.set_ignores(all);
    Ok(())
}

/// Loads them, and leaves a task that takes in other collectors' changes.
pub async fn start(store: &Store, tuning: &Live) {
    if let Err(error) = store.retry(|| load(store, tuning)).await {
        tracing::warn!("the ignores cannot be read, so none applies: {error:#}");
    }
    let (store, tuning) = (store.clone(), tuning.clone());
    tokio::spawn(async move {
        while store.is_shared() {
            tokio::time::sleep(POLL).await;
            if let Err(error) = load(&store, &tuning).await {
                tracing::debug!("the ignores were not read again: {error:#}");
            }
        }
    });
}
