//! Recordings of runs.

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use serde::Deserialize;
use spanwarden_core::model::TraceId;
use spanwarden_services::replay::Recording;
use spanwarden_services::replay::record::{Expecting, record};
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::loaded_run::find_run;
use super::{ApiError, ApiResult, CanRead, Params, Routes, Segment};
use crate::collector::Shared;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_recording))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Wanted {
    /// Whether the expectations describe what happened, which is the default, or a mended agent.
    #[param(inline)]
    expect: Option<Expecting>,
}

/// A run as a YAML file for `spanwarden replay`.
#[utoipa::path(
    get,
    path = "/api/v1/runs/{trace_id}/recording",
    params(("trace_id" = String, Path), Wanted),
    responses(
        (status = OK, body = String, content_type = "application/yaml"),
        (status = NOT_FOUND),
        (status = UNPROCESSABLE_ENTITY, description = "The run is open, or its content is missing; the error names the setting."),
    )
)]
async fn get_recording(
    _: CanRead,
    State(collector): State<Shared>,
    Segment(id): Segment<TraceId>,
    Params(wanted): Params<Wanted>,
) -> ApiResult<impl IntoResponse> {
    // A request holds one run at a time, so this one is let go of while its history is read.
    let summary = find_run(&collector, id).await?.summary.clone();
    let history = super::transcript::history(&collector, &summary).await?;
    let run = find_run(&collector, id).await?;
    let write = move || {
        let recording = Recording { history, ..record(&run, wanted.expect.unwrap_or_default())? };
        Ok((recording.file_name(), recording.to_text().map_err(|error| error.to_string())?))
    };
    let written: Result<_, String> =
        tokio::task::spawn_blocking(write).await.map_err(anyhow::Error::from)?;
    let (name, text) = written.map_err(|it| ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, it))?;
    let disposition = format!("attachment; filename=\"{name}\"");
    Ok(([(CONTENT_TYPE, "application/yaml".into()), (CONTENT_DISPOSITION, disposition)], text))
}
