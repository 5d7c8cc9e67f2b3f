//! The Grafana dashboards, for importing by hand.

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use serde_json::Value;
use spanwarden_services::grafana;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{ApiError, ApiResult, CanRead, Routes, Segment};
use crate::collector::Shared;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_dashboards)).routes(routes!(get_dashboard))
}

#[derive(Serialize, ToSchema)]
struct DashboardList {
    dashboards: Vec<DashboardEntry>,
}

#[derive(Serialize, ToSchema)]
struct DashboardEntry {
    uid: String,
    title: String,
}

/// The Grafana dashboards of this version.
#[utoipa::path(get, path = "/api/v1/dashboards", responses((status = OK, body = DashboardList)))]
async fn list_dashboards(
    _: CanRead,
    State(collector): State<Shared>,
) -> ApiResult<Json<DashboardList>> {
    let all = of_project(&collector)?.into_iter();
    let dashboards = all.map(|it| DashboardEntry { uid: it.uid, title: it.title }).collect();
    Ok(Json(DashboardList { dashboards }))
}

/// One dashboard as Grafana imports it, with links to this collector's console.
#[utoipa::path(get, path = "/api/v1/dashboards/{uid}", params(("uid" = String, Path)), responses((status = OK, body = Object), (status = 404)))]
async fn get_dashboard(
    _: CanRead,
    State(collector): State<Shared>,
    Segment(uid): Segment<String>,
) -> ApiResult<Json<Value>> {
    let all = of_project(&collector)?;
    let found = all.into_iter().find(|dashboard| dashboard.uid == uid);
    let missing = || ApiError::not_found("no such dashboard; /api/v1/dashboards lists them");
    Ok(Json(found.ok_or_else(missing)?.model))
}

fn of_project(collector: &Shared) -> anyhow::Result<Vec<grafana::Dashboard>> {
    let project = collector.store.project();
    grafana::dashboards(project, &collector.public_url, &grafana::uid(project))
}
