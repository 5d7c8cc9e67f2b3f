//! Erasing a subject's data.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use spanwarden_store::erase::Subject;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{ApiError, ApiResult, Body, CanOperate, CanRead, Routes};
use crate::collector::Shared;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(erase))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EraseRequest {
    pub subject: Subject,
    /// Only count. This needs no operator token.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Erased {
    pub dry_run: bool,
    /// How many of each kind of row.
    pub rows: BTreeMap<String, u64>,
}

/// Deletes all that is stored of a run, conversation, user or tenant, from the journal too.
#[utoipa::path(post, path = "/api/v1/erase", request_body = EraseRequest, responses((status = OK, body = Erased)))]
async fn erase(
    _: CanRead,
    operator: ApiResult<CanOperate>,
    State(collector): State<Shared>,
    Body(EraseRequest { subject, dry_run }): Body<EraseRequest>,
) -> ApiResult<Json<Erased>> {
    if let Ok(operator) = &operator {
        operator.audit.add("subject", subject.kind());
    }
    // An empty label would match everything that has none.
    if subject.value().trim().is_empty() {
        return Err(ApiError::bad_request("the subject is empty"));
    }
    if !dry_run {
        operator?;
    }
    // In a task, so that a client which gives up does not stop it half-way.
    let work = async move {
        spanwarden_services::erase::erase(&collector.eraser, &subject, dry_run).await
    };
    let rows = tokio::spawn(work).await.map_err(anyhow::Error::from)??;
    Ok(Json(Erased { dry_run, rows }))
}
