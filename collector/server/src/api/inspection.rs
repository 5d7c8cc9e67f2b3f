//! Inspection by a model.

use axum::Json;
use axum::extract::State;
use spanwarden_services::learn::inspection::{self, Inspection, ReviewFilter, Round};
use utoipa_axum::routes;

use super::{ApiResult, CanOperate, CanRead, Params, Routes};
use crate::collector::Shared;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_inspection, inspect_now))
}

/// The budget, the latest calls to the model, and its reviews of runs.
#[utoipa::path(get, path = "/api/v1/inspection", params(ReviewFilter), responses((status = OK, body = Inspection)))]
async fn get_inspection(
    _: CanRead,
    State(collector): State<Shared>,
    Params(filter): Params<ReviewFilter>,
) -> ApiResult<Json<Inspection>> {
    Ok(Json(inspection::report(&collector.learner, &filter).await?))
}

/// Runs a round now, within the budget, and answers when it is over.
#[utoipa::path(post, path = "/api/v1/inspection", responses((status = OK, body = Round), (status = CONFLICT)))]
async fn inspect_now(_: CanOperate, State(collector): State<Shared>) -> ApiResult<Json<Round>> {
    Ok(Json(inspection::inspect_now(collector.learner.clone()).await?))
}
