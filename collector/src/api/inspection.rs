//! Inspection by a model.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use spanwarden_services::learn::inspection::{self, Inspection, Round};
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{ApiResult, CanOperate, CanRead, Params, Routes};
use crate::collector::Shared;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_inspection, inspect_now))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Choice {
    /// Only the review of this run: a trace id, or its start.
    run: Option<String>,
}

/// The budget, the latest calls to the model, and its reviews of runs.
#[utoipa::path(get, path = "/api/v1/inspection", params(Choice), responses((status = OK, body = Inspection)))]
async fn get_inspection(
    _: CanRead,
    State(collector): State<Shared>,
    Params(choice): Params<Choice>,
) -> ApiResult<Json<Inspection>> {
    Ok(Json(inspection::report(&collector.learner, &choice.run.unwrap_or_default()).await?))
}

/// Runs a round now, within the budget, and answers when it is over.
#[utoipa::path(post, path = "/api/v1/inspection", responses((status = OK, body = Round), (status = CONFLICT)))]
async fn inspect_now(_: CanOperate, State(collector): State<Shared>) -> ApiResult<Json<Round>> {
    Ok(Json(inspection::inspect_now(collector.learner.clone()).await?))
}
