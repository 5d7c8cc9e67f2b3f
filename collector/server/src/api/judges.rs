//! Judges, and their dry runs.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use spanwarden_services::learn::inspection::judges::trial::{self, JudgeTrial};
use spanwarden_services::learn::inspection::judges::{self, JudgeState};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{ApiError, ApiResult, Body, CanOperate, CanRead, Routes, Segment};
use crate::collector::Shared;

const DEFAULT_RUNS: usize = 20;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_judges)).routes(routes!(try_judge))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct JudgeList {
    pub judges: Vec<JudgeState>,
    /// The model that answers. Null until `inspection.url` and `inspection.model` are set.
    pub model: Option<String>,
}

/// The shipped judges and those of the config, with what each has spent.
#[utoipa::path(get, path = "/api/v1/judges", responses((status = OK, body = JudgeList)))]
async fn list_judges(_: CanRead, State(collector): State<Shared>) -> ApiResult<Json<JudgeList>> {
    let settings = collector.learner.inspection.borrow().clone();
    let judges = judges::list(&collector.store, &settings).await?;
    let has_model = !settings.url.is_empty() && !settings.model.trim().is_empty();
    Ok(Json(JudgeList { judges, model: has_model.then(|| settings.model.clone()) }))
}

#[derive(Default, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct TrialRequest {
    /// How many runs to ask about: 20 unless given, and at most 200
    #[arg(long)]
    runs: Option<usize>,
    /// The evaluation to compare with, in place of the scores that people gave in the console
    #[arg(long, value_name = "NAME")]
    against: Option<String>,
}

/// Asks a judge about a few runs, within its budget, and stores none of its answers.
#[utoipa::path(
    post,
    path = "/api/v1/judges/{name}/dry-run",
    params(("name" = String, Path)),
    request_body = TrialRequest,
    responses((status = OK, body = JudgeTrial), (status = NOT_FOUND), (status = CONFLICT))
)]
async fn try_judge(
    _: CanOperate,
    State(collector): State<Shared>,
    Segment(name): Segment<String>,
    Body(request): Body<TrialRequest>,
) -> ApiResult<Json<JudgeTrial>> {
    let settings = collector.learner.inspection.borrow().clone();
    let judge = trial::find(&settings, &name);
    let judge = judge.ok_or_else(|| ApiError::not_found(format!("there is no judge {name:?}")))?;
    if settings.url.is_empty() || settings.model.trim().is_empty() {
        let message = "a judge needs a model; set inspection.url and inspection.model";
        return Err(ApiError::new(StatusCode::CONFLICT, message));
    }
    let runs = request.runs.unwrap_or(DEFAULT_RUNS);
    if !(1..=trial::MAX_RUNS).contains(&runs) {
        return Err(ApiError::bad_request(format!("runs: expected 1 to {}", trial::MAX_RUNS)));
    }
    let against = request.against.unwrap_or_default();
    Ok(Json(trial::run(&collector.learner, (&name, &judge), (runs, &against)).await?))
}
