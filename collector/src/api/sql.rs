//! Users' own SQL.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{ApiError, ApiResult, Body, CanRead, Routes};
use crate::collector::Shared;
use crate::store;

const MAX_RESULT_BYTES: usize = 64 << 20;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(sql))
}

#[derive(Deserialize, ToSchema)]
struct Question {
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

/// ClickHouse's `JSON` format.
#[derive(Deserialize)]
struct Answer {
    meta: Vec<Column>,
    data: Vec<serde_json::Map<String, serde_json::Value>>,
}

/// Runs one read-only query, for up to a minute and 64 MiB of result.
#[utoipa::path(post, path = "/api/v1/sql", request_body = Question, responses((status = OK, body = Table), (status = BAD_REQUEST)))]
async fn sql(
    _: CanRead,
    State(collector): State<Shared>,
    Body(question): Body<Question>,
) -> ApiResult<Json<Table>> {
    let refused = |error| match error {
        clickhouse::error::Error::BadResponse(text) => ApiError::bad_request(text),
        other => other.into(),
    };
    let query =
        collector.store.untrusted_query(question.query.trim_end_matches([';', ' ', '\n', '\r']));
    let query =
        store::as_json(query).with_setting("max_result_bytes", MAX_RESULT_BYTES.to_string());
    let mut cursor = query.fetch_bytes("JSON")?;
    let mut bytes = Vec::new();
    while let Some(chunk) = cursor.next().await.map_err(refused)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > MAX_RESULT_BYTES {
            return Err(ApiError::bad_request("the result is over 64 MiB; add a LIMIT"));
        }
    }
    let answer: Answer = serde_json::from_slice(&bytes).map_err(|_| {
        ApiError::bad_request("the query gives no table; it must read, and have no FORMAT clause")
    })?;
    Ok(Json(Table { columns: answer.meta, rows: answer.data }))
}
