//! Users' own SQL.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use spanwarden_store::SqlError;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{ApiError, ApiResult, Body, CanRead, Routes};
use crate::collector::Shared;

const MAX_RESULT_BYTES: usize = 64 << 20;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(sql))
}

#[derive(Deserialize, ToSchema)]
struct SqlRequest {
    query: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Table {
    pub columns: Vec<Column>,
    #[schema(value_type = Vec<Object>)]
    pub rows: Vec<serde_json::Map<String, serde_json::Value>>,
}

/// Read as ClickHouse's `JSON` format, and written as a [`Table`]. Parsed, the rows would take many
/// times their size.
#[derive(Serialize, Deserialize)]
struct Answer {
    #[serde(rename(deserialize = "meta"))]
    columns: Vec<Column>,
    #[serde(rename(deserialize = "data"))]
    rows: Box<RawValue>,
}

impl From<SqlError> for ApiError {
    fn from(error: SqlError) -> Self {
        match error {
            SqlError::Refused(text) => Self::bad_request(text),
            SqlError::Failed(error) => error.into(),
        }
    }
}

/// Runs one read-only query, for up to a minute, 2 GiB of memory and 64 MiB of result.
#[utoipa::path(post, path = "/api/v1/sql", request_body = SqlRequest, responses((status = OK, body = Table), (status = BAD_REQUEST)))]
async fn sql(
    _: CanRead,
    State(collector): State<Shared>,
    Body(question): Body<SqlRequest>,
) -> ApiResult<Json<Answer>> {
    let _turn = collector.turns.queries.acquire().await;
    let sql = question.query.trim_end_matches([';', ' ', '\n', '\r']);
    let query = collector.store.untrusted_query(sql).await?;
    let bytes = query.fetch("JSON", MAX_RESULT_BYTES).await?;
    serde_json::from_slice(&bytes).map(Json).map_err(|_| {
        ApiError::bad_request("the query gives no table; it must read, and have no FORMAT clause")
    })
}
