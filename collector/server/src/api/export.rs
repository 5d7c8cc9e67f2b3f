//! Taking stored telemetry out.

use std::task::ready;

use anyhow::anyhow;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use prost::Message;
use serde::Deserialize;
use spanwarden_core::model::TraceId;
use spanwarden_store::Store;
use spanwarden_store::export::Export;
use spanwarden_store::listing::Sort;
use spanwarden_store::runs::{Condition, RunFilter};
use spanwarden_wire::{Envelope, Request, Signal};
use tokio::sync::mpsc::{self, Sender};
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::access::right_is_lost;
use super::{ApiError, ApiResult, CanRead, Params, Routes, Segment};
use crate::collector::{MAX_EXPORTS, Shared};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(export)).routes(routes!(media))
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
    headers: HeaderMap,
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
    let mut allowed =
        encoded.chain(outcome).boxed().take_until(Box::pin(right_is_lost(collector, headers)));
    let body = stream::poll_fn(move |context| {
        let next = ready!(allowed.poll_next_unpin(context));
        let cut = || allowed.take_result().map(|()| Err(anyhow!("the token or session has ended")));
        next.or_else(cut).into()
    });
    let content_type = if wanted.protobuf { "application/x-protobuf" } else { "application/jsonl" };
    Ok(([(CONTENT_TYPE, content_type)], axum::body::Body::from_stream(body)))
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
