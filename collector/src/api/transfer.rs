//! Bringing saved data in, taking it out, and erasing it.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use prost::Message;
use serde::{Deserialize, Serialize};
use spanwarden_core::model::{RunSummary, Source, Time, TraceId};
use spanwarden_ingest::receive;
use spanwarden_store::Store;
use spanwarden_store::erase::Subject;
use spanwarden_store::export::Export;
use spanwarden_store::listing::Sort;
use spanwarden_store::runs::{Condition, RunFilter};
use spanwarden_wire::{Envelope, Request, Signal};
use tokio::sync::mpsc::{self, Sender};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{ApiError, ApiResult, Body, CanIngest, CanOperate, CanRead, Params, Routes, Segment};
use crate::collector::{MAX_EXPORTS, Shared};

pub const MAX_TURNS: usize = 1000;
/// A listed time may be rounded by this much.
const PRECISION: Duration = Duration::from_millis(1);

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(import))
        .routes(routes!(stored_turns))
        .routes(routes!(export))
        .routes(routes!(media))
        .routes(routes!(erase))
}

/// A turn in a coding agent's session file.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct SessionTurn {
    pub conversation: String,
    /// The id that an import would give it.
    pub trace_id: TraceId,
    pub start: Time,
    pub end: Time,
}

impl SessionTurn {
    fn is(&self, run: &RunSummary) -> bool {
        let middle = self.start.plus(self.end.since(self.start) / 2);
        match run.source {
            // A sub-agent in the background may have added to it since.
            Source::Import if run.trace_id == self.trace_id => {
                run.end_time.plus(PRECISION) >= self.end
            }
            Source::Import => false,
            // An agent that exports traces names its runs itself.
            _ => run.trace_id == self.trace_id || (run.start_time..=run.end_time).contains(&middle),
        }
    }
}

/// For each turn, whether it is stored already, from an import or from the live agent.
#[utoipa::path(post, path = "/api/v1/stored-turns", request_body = Vec<SessionTurn>, responses((status = OK, body = Vec<bool>)))]
async fn stored_turns(
    _: CanIngest,
    State(collector): State<Shared>,
    Body(turns): Body<Vec<SessionTurn>>,
) -> ApiResult<Json<Vec<bool>>> {
    if turns.len() > MAX_TURNS {
        return Err(ApiError::bad_request(format!("at most {MAX_TURNS} turns at a time")));
    }
    let mut runs: BTreeMap<_, _> = turns.iter().map(|it| (&it.conversation, Vec::new())).collect();
    for (id, runs) in runs.iter_mut().filter(|it| !it.0.is_empty() && !collector.store.is_absent())
    {
        let filter = RunFilter { conversation: Some((*id).clone()), ..RunFilter::default() };
        let mut cursor = None;
        loop {
            let place = (Sort::Newest, cursor.as_deref());
            let page = super::runs::page(&collector, &filter, place, MAX_TURNS).await?;
            runs.extend(page.runs);
            cursor = page.next_cursor;
            if cursor.is_none() {
                break;
            }
        }
    }
    let is_stored = |turn: &SessionTurn| runs[&turn.conversation].iter().any(|run| turn.is(run));
    Ok(Json(turns.iter().map(is_stored).collect()))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ImportReply {
    /// The others are kept.
    pub rejected_spans: u64,
    /// Why; empty if none was rejected.
    pub message: String,
}

/// Takes one OTLP request, as the OTLP/HTTP port does. Its runs have the source `import`.
#[utoipa::path(
    post,
    path = "/api/v1/import/{signal}",
    params(("signal" = inline(Signal), Path)),
    request_body(content(("application/x-protobuf"), ("application/json"))),
    responses((status = OK, body = ImportReply), (status = 503, description = "Busy; send it again"))
)]
async fn import(
    _: CanIngest,
    State(collector): State<Shared>,
    Segment(signal): Segment<Signal>,
    request: axum::extract::Request,
) -> ApiResult<Json<ImportReply>> {
    let taken = receive::http::import(&collector.receiver, signal, request).await;
    let rejected = taken.map_err(|(status, message)| ApiError::new(status, message))?;
    Ok(Json(ImportReply { rejected_spans: rejected.count, message: rejected.message }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Wanted {
    /// One signal; all three unless given.
    #[param(inline)]
    signal: Option<Signal>,
    /// One protobuf request in place of JSON lines. It needs `signal`.
    #[serde(default)]
    protobuf: bool,
}

/// What was received, secrets and media aside, as OTLP/JSON with a request on each line. With a
/// filter it is the spans and logs of those runs; without one, everything.
#[utoipa::path(get, path = "/api/v1/export", params(RunFilter, Wanted), responses((status = OK, content_type = "application/jsonl", body = String)))]
async fn export(
    _: CanRead,
    State(collector): State<Shared>,
    Params(filter): Params<RunFilter>,
    Params(wanted): Params<Wanted>,
) -> ApiResult<impl IntoResponse> {
    if wanted.protobuf && wanted.signal.is_none() {
        return Err(ApiError::bad_request("protobuf holds one signal; give `signal` too"));
    }
    let condition = filter.condition().map_err(ApiError::bad_request)?;
    collector.store.query("SELECT 1").execute().await?;
    let turn = collector.turns.exports.clone().try_acquire_owned().map_err(|_| {
        let message = format!("{MAX_EXPORTS} exports are under way; try again when one has ended");
        ApiError::new(StatusCode::TOO_MANY_REQUESTS, message)
    })?;
    let (out, mut requests) = mpsc::channel(2);
    let signals = wanted.signal.map_or(Signal::ALL.to_vec(), |signal| vec![signal]);
    let reading = tokio::spawn(read(collector.store.clone(), condition, signals, out));
    let encode = move |(signal, request): (Signal, Envelope)| -> anyhow::Result<Bytes> {
        let protobuf = request.encode_to_vec();
        if wanted.protobuf {
            return Ok(protobuf.into());
        }
        let mut line = serde_json::to_vec(&Request::decode(signal, &protobuf)?)?;
        line.push(b'\n');
        Ok(line.into())
    };
    let encoded = stream::poll_fn(move |context| requests.poll_recv(context)).then(
        move |request| async move { tokio::task::spawn_blocking(move || encode(request)).await? },
    );
    // A failure breaks the response off, so that no client takes a part for the whole.
    let outcome = stream::once(async move {
        let _turn = turn;
        reading.await?.map(|()| Bytes::new())
    });
    let content_type = if wanted.protobuf { "application/x-protobuf" } else { "application/jsonl" };
    Ok(([(CONTENT_TYPE, content_type)], axum::body::Body::from_stream(encoded.chain(outcome))))
}

async fn read(
    store: Store,
    runs: Condition,
    signals: Vec<Signal>,
    out: Sender<(Signal, Envelope)>,
) -> anyhow::Result<()> {
    let exports = || {
        signals
            .iter()
            .map(|signal| Export::new(store.clone(), *signal, out.clone()))
            .collect::<Vec<_>>()
    };
    if runs.is_empty() {
        for export in exports() {
            export.everything().await?;
        }
        return Ok(());
    }
    let mut after = None;
    loop {
        let (page, next) = store.page(&runs, Sort::Newest, after, 1000).await?;
        let ids: Vec<TraceId> = page.iter().map(|run| run.trace_id).collect();
        for export in exports() {
            export.traces(&ids).await?;
        }
        if next.is_none() {
            return Ok(());
        }
        after = next;
    }
}

/// The data behind a `[media:HASH:BYTES]` mark in a run's text.
#[utoipa::path(
    get,
    path = "/api/v1/runs/{trace_id}/media/{hash}",
    params(("trace_id" = String, Path), ("hash" = String, Path)),
    responses((status = OK, content_type = "application/octet-stream"), (status = NOT_FOUND))
)]
async fn media(
    _: CanRead,
    State(collector): State<Shared>,
    Segment((run, hash)): Segment<(TraceId, String)>,
) -> ApiResult<impl IntoResponse> {
    let sql = "SELECT data FROM media_rows WHERE trace_id = {run: String} AND hash = {hash: String} LIMIT 1";
    let data = collector
        .store
        .query(sql)
        .param("run", run)
        .param("hash", hash)
        .fetch_bytes("RawBLOB")?
        .collect()
        .await?;
    if data.is_empty() {
        return Err(ApiError::not_found("the run has no such media, or it has expired"));
    }
    Ok(([(CONTENT_TYPE, "application/octet-stream"), (CONTENT_DISPOSITION, "attachment")], data))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EraseRequest {
    pub subject: Subject,
    /// Only count. This needs no operator token.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Erased {
    pub dry_run: bool,
    /// How many of each kind of row.
    pub rows: BTreeMap<String, u64>,
}

/// Deletes all that is stored of a run, conversation, user or tenant, from the journal too.
#[utoipa::path(post, path = "/api/v1/erase", request_body = EraseRequest, responses((status = OK, body = Erased)))]
async fn erase(
    _: CanRead,
    operator: ApiResult<CanOperate>,
    State(collector): State<Shared>,
    Body(EraseRequest { subject, dry_run }): Body<EraseRequest>,
) -> ApiResult<Json<Erased>> {
    if let Ok(operator) = &operator {
        operator.audit.add("subject", subject.kind());
    }
    // An empty label would match everything that has none.
    if subject.value().trim().is_empty() {
        return Err(ApiError::bad_request("the subject is empty"));
    }
    if !dry_run {
        operator?;
    }
    // In a task, so that a client which gives up does not stop it half-way.
    let work = async move {
        spanwarden_services::erase::erase(&collector.eraser, &subject, dry_run).await
    };
    let rows = tokio::spawn(work).await.map_err(anyhow::Error::from)??;
    Ok(Json(Erased { dry_run, rows }))
}
