//! Each agent's normal.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use spanwarden_core::detect::normal::Habit;
use spanwarden_runtime::clock;
use spanwarden_services::page::{self, Cursor};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{ApiError, ApiResult, Body, CanOperate, CanRead, Params, Routes};
use crate::collector::Shared;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_normals)).routes(routes!(reset_normal))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Wanted {
    /// Every agent unless given.
    agent: Option<String>,
    /// How many agents: 100 unless given, and at most 1,000.
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AgentNormal {
    pub agent: String,
    /// How many more runs it takes until first uses are reported.
    pub runs_lacking: usize,
    /// By kind, the newest first.
    pub habits: Vec<Habit>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct NormalList {
    /// By the agent's name.
    pub normals: Vec<AgentNormal>,
    pub next_cursor: Option<String>,
}

/// The tools, hosts, recipients and recurring texts of each agent's last 30 days.
#[utoipa::path(get, path = "/api/v1/normals", params(Wanted), responses((status = OK, body = NormalList)))]
async fn list_normals(
    _: CanRead,
    State(collector): State<Shared>,
    Params(wanted): Params<Wanted>,
) -> ApiResult<Json<NormalList>> {
    let (after, size) = (Cursor::given(wanted.cursor.as_deref())?, page::size(wanted.limit)?);
    let normals = collector.pipeline.normals();
    normals.refresh(&collector.store).await?;
    let mut all = normals.all();
    all.retain(|agent, _| after == Cursor::top() || *agent > after.id);
    all.retain(|agent, _| wanted.agent.as_ref().is_none_or(|it| it.is_empty() || it == agent));
    let last = all.keys().nth(size - 1).filter(|_| all.len() > size);
    let next_cursor = last.map(|agent| Cursor::new(0, agent).to_string());
    let normals = all.into_iter().take(size).map(|(agent, normal)| AgentNormal {
        agent,
        runs_lacking: normal.runs_lacking(),
        habits: normal.habits(clock::now()),
    });
    Ok(Json(NormalList { normals: normals.collect(), next_cursor }))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NormalReset {
    pub agent: String,
}

/// Forgets an agent's normal, which is learned again from the runs that start after this.
#[utoipa::path(post, path = "/api/v1/normals/reset", request_body = NormalReset, responses((status = OK, body = NormalReset), (status = NOT_FOUND)))]
async fn reset_normal(
    _: CanOperate,
    State(collector): State<Shared>,
    Body(reset): Body<NormalReset>,
) -> ApiResult<Json<NormalReset>> {
    let normals = collector.pipeline.normals();
    normals.refresh(&collector.store).await?;
    if normals.of(&reset.agent).is_none() {
        return Err(ApiError::not_found(format!("no agent {:?} has a normal", reset.agent)));
    }
    normals.reset(&collector.store, &reset.agent).await?;
    Ok(Json(reset))
}
