//! Error patterns: listing, reading and editing.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use spanwarden_core::learn::{Category, pattern};
use spanwarden_services::learn::edit::{self, PatternEdit};
use spanwarden_services::learn::patterns::{self, Pattern, PatternDetail, PatternList};
use spanwarden_services::page::{self, Cursor};
use spanwarden_store::runs::{RunFilter, one_of};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{ApiError, ApiResult, Body, CanOperate, CanRead, Params, Routes, Segment};
use crate::collector::Shared;

const DEFAULT_LIMIT: usize = 500;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_patterns, create_pattern))
        .routes(routes!(get_pattern, edit_pattern, delete_pattern))
        .routes(routes!(merge_patterns))
        .routes(routes!(unmerge_patterns))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Choice {
    /// open, ignored or fixed.
    state: Option<String>,
    /// user, provider, harness, model or unknown.
    category: Option<String>,
    /// 500 unless given.
    limit: Option<String>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

/// An empty value is no filter.
fn given<T>(
    name: &str,
    text: Option<String>,
    read: impl Fn(&str) -> Result<T, String>,
) -> ApiResult<Option<T>> {
    let value = text.filter(|text| !text.is_empty()).map(|text| read(&text)).transpose();
    value.map_err(|error| ApiError::bad_request(format!("{name}: {error}")))
}

/// Patterns, counted over the runs that the filters choose, and the errors that none explains.
#[utoipa::path(get, path = "/api/v1/patterns", params(Choice, RunFilter), responses((status = OK, body = PatternList)))]
async fn list_patterns(
    _: CanRead,
    State(collector): State<Shared>,
    Params(choice): Params<Choice>,
    Params(filter): Params<RunFilter>,
) -> ApiResult<Json<PatternList>> {
    let state = given("state", choice.state, |text| one_of(text, pattern::State::ALL))?;
    let category = given("category", choice.category, |text| one_of(text, Category::ALL))?;
    let limit = given("limit", choice.limit, |text| {
        text.parse().map_err(|_| "expected a whole number".into())
    })?;
    let after = Cursor::given(choice.cursor.as_deref())?;
    let mut list = patterns::list(&collector.learner, &filter).await?;
    list.patterns.retain(|it| {
        state.as_ref().is_none_or(|state| state == it.definition.state.as_str())
            && category.as_ref().is_none_or(|category| category == it.definition.category.as_str())
    });
    list.total = list.patterns.len();
    let size = limit.unwrap_or(DEFAULT_LIMIT);
    list.next_cursor = page::cut(&mut list.patterns, Pattern::place, &after, size);
    Ok(Json(list))
}

/// One pattern, with examples. The start of an id will do; a merged id gives the pattern that took it.
#[utoipa::path(
    get,
    path = "/api/v1/patterns/{id}",
    params(("id" = String, Path), RunFilter),
    responses((status = OK, body = PatternDetail), (status = NOT_FOUND))
)]
async fn get_pattern(
    _: CanRead,
    State(collector): State<Shared>,
    Segment(id): Segment<String>,
    Params(filter): Params<RunFilter>,
) -> ApiResult<Json<PatternDetail>> {
    Ok(Json(patterns::detail(&collector.learner, &id, Some(&filter)).await?))
}

/// Makes a pattern, and matches it against history.
#[utoipa::path(
    post,
    path = "/api/v1/patterns",
    request_body = PatternEdit,
    responses((status = OK, body = PatternDetail), (status = CONFLICT))
)]
async fn create_pattern(
    _: CanOperate,
    State(collector): State<Shared>,
    Body(fields): Body<PatternEdit>,
) -> ApiResult<Json<PatternDetail>> {
    let id = edit::create(&collector.learner, fields).await?;
    Ok(Json(patterns::detail(&collector.learner, &id, None).await?))
}

/// Changes the fields that are given, and matches the pattern against history.
#[utoipa::path(
    patch,
    path = "/api/v1/patterns/{id}",
    params(("id" = String, Path)),
    request_body = PatternEdit,
    responses((status = OK, body = PatternDetail), (status = NOT_FOUND))
)]
async fn edit_pattern(
    _: CanOperate,
    State(collector): State<Shared>,
    Segment(id): Segment<String>,
    Body(fields): Body<PatternEdit>,
) -> ApiResult<Json<PatternDetail>> {
    let id = edit::change(&collector.learner, &id, fields).await?;
    Ok(Json(patterns::detail(&collector.learner, &id, None).await?))
}

/// Deletes a pattern. Patterns that were merged into it come back, and those of its buckets that recur become patterns again.
#[utoipa::path(
    delete,
    path = "/api/v1/patterns/{id}",
    params(("id" = String, Path)),
    responses((status = OK), (status = NOT_FOUND))
)]
async fn delete_pattern(
    _: CanOperate,
    State(collector): State<Shared>,
    Segment(id): Segment<String>,
) -> ApiResult<Json<serde_json::Value>> {
    edit::delete(&collector.learner, &id).await?;
    Ok(Json(serde_json::json!({})))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct MergeRequest {
    /// The ids of the other patterns.
    patterns: Vec<String>,
}

/// Merges other patterns into this one, which keeps its name, category and state.
#[utoipa::path(
    post,
    path = "/api/v1/patterns/{id}/merge",
    params(("id" = String, Path)),
    request_body = MergeRequest,
    responses((status = OK, body = PatternDetail), (status = NOT_FOUND))
)]
async fn merge_patterns(
    _: CanOperate,
    State(collector): State<Shared>,
    Segment(id): Segment<String>,
    Body(request): Body<MergeRequest>,
) -> ApiResult<Json<PatternDetail>> {
    let id = edit::merge(&collector.learner, &id, &request.patterns).await?;
    Ok(Json(patterns::detail(&collector.learner, &id, None).await?))
}

/// Undoes merges into this pattern. Each of the others comes back with its name, rules, note and state.
#[utoipa::path(
    post,
    path = "/api/v1/patterns/{id}/unmerge",
    params(("id" = String, Path)),
    request_body = MergeRequest,
    responses((status = OK, body = PatternDetail), (status = NOT_FOUND))
)]
async fn unmerge_patterns(
    _: CanOperate,
    State(collector): State<Shared>,
    Segment(id): Segment<String>,
    Body(request): Body<MergeRequest>,
) -> ApiResult<Json<PatternDetail>> {
    let id = edit::unmerge(&collector.learner, &id, &request.patterns).await?;
    Ok(Json(patterns::detail(&collector.learner, &id, None).await?))
}
