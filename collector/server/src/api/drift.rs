//! Drift: one comparison, and what the automatic ones find.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use spanwarden_core::detect::tuning::glob;
use spanwarden_runtime::clock;
use spanwarden_services::drift::{self, Comparison, DriftQuery, Drifted, Watch};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{ApiError, ApiResult, CanRead, Params, Routes};
use crate::collector::Shared;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(compare_runs)).routes(routes!(current_drifts))
}

/// Compares two versions, prompt versions, models or periods of one agent.
#[utoipa::path(get, path = "/api/v1/drift", params(DriftQuery), responses((status = OK, body = Comparison)))]
async fn compare_runs(
    _: CanRead,
    State(collector): State<Shared>,
    Params(question): Params<DriftQuery>,
) -> ApiResult<Json<Comparison>> {
    let question = question.check(clock::now()).map_err(ApiError::bad_request)?;
    Ok(Json(drift::answer(&collector.store, question).await?))
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
struct Among {
    /// A name, in which `*` stands for any text.
    agent: Option<String>,
    environment: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Drifts {
    pub drifts: Vec<Drifted>,
}

/// What the automatic comparisons find now, with their default settings.
#[utoipa::path(get, path = "/api/v1/drift/current", params(Among), responses((status = OK, body = Drifts)))]
async fn current_drifts(
    _: CanRead,
    State(collector): State<Shared>,
    Params(among): Params<Among>,
) -> ApiResult<Json<Drifts>> {
    let settings = Watch { environment: among.environment.unwrap_or_default(), ..Watch::default() };
    let pattern = among.agent.unwrap_or_default();
    let is_wanted = |agent: &str| pattern.is_empty() || glob::matches(&pattern, agent);
    let drifts = drift::watch(&collector.store, clock::now(), &settings, is_wanted).await?;
    Ok(Json(Drifts { drifts }))
}
