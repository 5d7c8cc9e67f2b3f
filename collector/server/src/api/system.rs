//! The collector's own state.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use spanwarden_runtime::status::Report;
use utoipa_axum::routes;

use super::{ApiError, ApiResult, CanIngest, CanRead, Params, Routes};
use crate::collector::Shared;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(healthz))
        .routes(routes!(readyz))
        .routes(routes!(metrics))
        .routes(routes!(status))
        .routes(routes!(flush))
}

/// The process is alive.
#[utoipa::path(get, path = "/healthz", security(()), responses((status = OK, body = String)))]
async fn healthz() -> &'static str {
    "ok\n"
}

/// Exports are accepted, which needs room in the journal and on its disk, and not ClickHouse.
#[utoipa::path(get, path = "/readyz", security(()), responses((status = OK, body = String), (status = 503)))]
async fn readyz(State(collector): State<Shared>) -> ApiResult<&'static str> {
    // A probe that took the collector away for one project's backlog would stop the others too.
    let is_alone = collector.audits.len() == 1;
    if is_alone && collector.journal.bytes() >= collector.status.journal_limit_bytes.get() as u64 {
        return Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "the journal is full"));
    }
    if collector.status.journal_writable.get() == 0 {
        let why = "the journal cannot be written";
        return Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, why));
    }
    Ok("ready\n")
}

/// Metrics for Prometheus.
#[utoipa::path(get, path = "/metrics", responses((status = OK, body = String)))]
async fn metrics(_: CanRead, State(collector): State<Shared>) -> ApiResult<impl IntoResponse> {
    collector.status.journal_bytes.set(collector.journal.bytes() as i64);
    let text = collector.status.prometheus_text().map_err(anyhow::Error::from)?;
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}

/// What is arriving, what was refused, and what is wrong.
#[utoipa::path(get, path = "/api/v1/status", responses((status = OK, body = Report)))]
async fn status(_: CanRead, State(collector): State<Shared>) -> Json<Report> {
    collector.status.journal_bytes.set(collector.journal.bytes() as i64);
    Json(Report { forwards_only: collector.store.is_absent(), ..collector.status.snapshot() })
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct Flush {
    /// Leave live agents' runs open.
    #[serde(default)]
    only_imported: bool,
}

/// Closes open runs, and returns when all that was acknowledged is judged and can be queried.
#[utoipa::path(post, path = "/api/v1/flush", params(Flush), responses((status = OK)))]
async fn flush(
    _: CanIngest,
    Params(flush): Params<Flush>,
    State(collector): State<Shared>,
) -> ApiResult<Json<serde_json::Value>> {
    collector.pipeline.flush(flush.only_imported).await?;
    collector.learner.runs_changed();
    // Its own task keeps trying, and reports what is wrong.
    let _ = collector.control.flush().await;
    Ok(Json(serde_json::json!({})))
}
