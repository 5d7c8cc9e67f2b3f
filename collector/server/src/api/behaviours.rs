//! Behaviours, and experience for a prompt.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use spanwarden_core::learn::experience::Experience;
use spanwarden_services::learn::behaviours::{self, BehaviourList};
use spanwarden_store::runs::RunFilter;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{ApiError, ApiResult, CanIngest, CanRead, Params, Routes};
use crate::collector::Shared;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_behaviours)).routes(routes!(get_experience))
}

/// The latest 1,000 finished runs of each of the ten busiest agents that the filters choose,
/// clustered by their tool calls.
#[utoipa::path(get, path = "/api/v1/behaviours", params(RunFilter), responses((status = OK, body = BehaviourList)))]
async fn list_behaviours(
    _: CanRead,
    State(collector): State<Shared>,
    Params(filter): Params<RunFilter>,
) -> ApiResult<Json<BehaviourList>> {
    Ok(Json(behaviours::list(&collector.learner, &filter).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ExperienceQuery {
    agent: String,
    /// The task in hand. Without it, all of the agent's recent runs count as similar.
    task: Option<String>,
    /// Only this tenant's runs.
    tenant: Option<String>,
}

/// A few lines for a prompt: what worked for similar tasks, and what to avoid. It takes the ingest
/// token or the read token.
#[utoipa::path(get, path = "/api/v1/experience", params(ExperienceQuery), responses((status = OK, body = Experience)))]
async fn get_experience(
    as_agent: ApiResult<CanIngest>,
    as_reader: ApiResult<CanRead>,
    State(collector): State<Shared>,
    Params(question): Params<ExperienceQuery>,
) -> ApiResult<Json<Experience>> {
    if as_reader.is_err() {
        as_agent?;
    }
    let ExperienceQuery { agent, task, tenant } = question;
    if agent.is_empty() {
        return Err(ApiError::bad_request("agent: expected an agent's name"));
    }
    Ok(Json(
        behaviours::experience(&collector.learner, agent, tenant, task.unwrap_or_default()).await?,
    ))
}
