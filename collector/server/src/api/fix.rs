//! Briefs for mending a pattern or a behaviour.

use axum::Json;
use axum::extract::State;
use spanwarden_services::fix::brief::{self, Brief};
use spanwarden_store::runs::RunFilter;
use utoipa_axum::routes;

use super::{ApiResult, CanRead, Params, Routes, Segment};
use crate::collector::Shared;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(pattern_brief)).routes(routes!(behaviour_brief))
}

/// A pattern's cause and evidence, with recordings of its latest runs.
#[utoipa::path(
    get,
    path = "/api/v1/patterns/{id}/brief",
    params(("id" = String, Path), RunFilter),
    responses((status = OK, body = Brief), (status = NOT_FOUND))
)]
async fn pattern_brief(
    _: CanRead,
    State(collector): State<Shared>,
    Segment(id): Segment<String>,
    Params(filter): Params<RunFilter>,
) -> ApiResult<Json<Brief>> {
    Ok(Json(brief::of_pattern(&sources(&collector), &id, &filter).await?))
}

/// An unhealthy behaviour's advice and evidence, with recordings of its worst runs.
#[utoipa::path(
    get,
    path = "/api/v1/behaviours/{id}/brief",
    params(("id" = String, Path), RunFilter),
    responses((status = OK, body = Brief), (status = NOT_FOUND))
)]
async fn behaviour_brief(
    _: CanRead,
    State(collector): State<Shared>,
    Segment(id): Segment<String>,
    Params(filter): Params<RunFilter>,
) -> ApiResult<Json<Brief>> {
    Ok(Json(brief::of_behaviour(&sources(&collector), &id, &filter).await?))
}

fn sources(collector: &Shared) -> brief::Sources<'_> {
    brief::Sources { learner: &collector.learner, public_url: &collector.public_url }
}
