//! Runs: listing, reading and rescanning.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use spanwarden_core::detect::risk;
use spanwarden_core::model::{Run, RunSummary, SpanId, TraceId};
use spanwarden_ingest::pipeline::Rescanned;
use spanwarden_services::control::Entry;
use spanwarden_services::drift;
use spanwarden_store::attributes::MAX_COLUMNS;
use spanwarden_store::listing::{Cursor, Sort};
use spanwarden_store::reviews::Review;
use spanwarden_store::runs::RunFilter;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::loaded_run::find_run;
use super::{ApiError, ApiResult, Body, CanOperate, CanRead, Params, Routes, Segment, query};
use crate::collector::Shared;

const DEFAULT_PAGE: usize = 100;
const MAX_PAGE: usize = 1000;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_runs))
        .routes(routes!(get_run))
        .routes(routes!(step_diff))
        .routes(routes!(rescan))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Paging {
    /// 100 unless given, and at most 1,000.
    limit: Option<String>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
    #[param(inline)]
    sort: Option<Sort>,
    /// Up to 8 attributes to give the values of, with commas between them; `tags` is a run's tags.
    columns: Option<String>,
    /// Only the runs that show a change in drift, as its `runs_path` names it. The other filters
    /// must leave at most 1,000 runs.
    shows: Option<String>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct RunPage {
    pub runs: Vec<RunSummary>,
    /// Null on the last page.
    pub next_cursor: Option<String>,
    /// With `q`: by trace id, the text where it was found.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub matches: BTreeMap<String, String>,
    /// With `columns`: by trace id, the values of each.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub columns: BTreeMap<String, BTreeMap<String, String>>,
}

pub(super) async fn page(
    collector: &Shared,
    filter: &RunFilter,
    (sort, cursor): (Sort, Option<&str>),
    limit: usize,
) -> ApiResult<RunPage> {
    let condition = filter.condition().map_err(ApiError::bad_request)?;
    let after = Cursor::given(cursor).map_err(ApiError::bad_request)?;
    let (runs, next) = collector.store.page(&condition, sort, after, limit).await?;
    Ok(RunPage { runs, next_cursor: next.map(|it| it.to_string()), ..RunPage::default() })
}

/// Run summaries, newest first unless `sort` says otherwise.
#[utoipa::path(get, path = "/api/v1/runs", params(RunFilter, Paging), responses((status = OK, body = RunPage)))]
async fn list_runs(
    _: CanRead,
    State(collector): State<Shared>,
    Params(mut filter): Params<RunFilter>,
    Params(paging): Params<Paging>,
) -> ApiResult<Json<RunPage>> {
    let limit = match paging.limit.as_deref() {
        None | Some("") => DEFAULT_PAGE,
        Some(text) => text
            .parse()
            .ok()
            .filter(|n| *n > 0)
            .ok_or_else(|| ApiError::bad_request("limit: expected 1 to 1000"))?,
    };
    let keys = paging.columns.as_deref().unwrap_or_default().split(',').map(str::trim);
    let keys: Vec<&str> = keys.filter(|key| !key.is_empty()).collect();
    if keys.len() > MAX_COLUMNS {
        return Err(ApiError::bad_request(format!("columns: at most {MAX_COLUMNS}")));
    }
    if let Some(sign) = paging.shows.as_deref().filter(|text| !text.is_empty()) {
        filter.among = Some(drift::runs_showing(&collector.store, &filter, sign).await?);
    }
    let place = (paging.sort.unwrap_or_default(), paging.cursor.as_deref());
    let mut page = page(&collector, &filter, place, limit.min(MAX_PAGE)).await?;
    let ids: Vec<TraceId> = page.runs.iter().map(|run| run.trace_id).collect();
    if let Some(text) = filter.q.as_deref().filter(|text| !text.is_empty() && !ids.is_empty()) {
        page.matches = collector.store.excerpts(text, &ids).await?;
    }
    if !keys.is_empty() && !ids.is_empty() {
        page.columns = collector.store.attribute_columns(&keys, &ids).await?;
    }
    Ok(Json(page))
}

#[derive(Serialize, ToSchema)]
struct RunView {
    #[serde(flatten)]
    run: Arc<Run>,
    /// What people have said of its findings.
    reviews: Vec<Review>,
    /// The last 1,000 of the gate and of operators, and the orders to its whole agent, oldest first.
    decisions: Vec<Entry>,
}

/// One run, with its steps and findings.
#[utoipa::path(
    get,
    path = "/api/v1/runs/{trace_id}",
    params(("trace_id" = String, Path)),
    responses((status = OK, body = RunView), (status = NOT_FOUND))
)]
async fn get_run(
    _: CanRead,
    State(collector): State<Shared>,
    Segment(id): Segment<TraceId>,
) -> ApiResult<impl IntoResponse> {
    let run_id = id.to_string();
    let (run, reviews, mut decisions) = tokio::join!(
        find_run(&collector, id),
        collector.store.reviews(id),
        collector.control.decisions_of(&run_id)
    );
    // An open run is shown from memory while ClickHouse is away.
    let (loaded, reviews) = (run?, reviews.unwrap_or_default());
    collector.control.add_agent_orders(&mut decisions, &loaded.run.summary).await;
    let view = RunView { run: loaded.run.clone(), reviews, decisions };
    Ok(([(CONTENT_TYPE, "application/json")], loaded.send(view).await?))
}

#[derive(Serialize, ToSchema)]
struct StepDiff {
    /// Null unless the step edits a file.
    diff: Option<String>,
}

/// What a step changed in files, as a unified diff.
#[utoipa::path(
    get,
    path = "/api/v1/runs/{trace_id}/steps/{step_id}/diff",
    params(("trace_id" = String, Path), ("step_id" = String, Path)),
    responses((status = OK, body = StepDiff), (status = NOT_FOUND))
)]
async fn step_diff(
    _: CanRead,
    State(collector): State<Shared>,
    Segment((id, step)): Segment<(TraceId, SpanId)>,
) -> ApiResult<Json<StepDiff>> {
    let run = find_run(&collector, id).await?;
    let index = run.steps.iter().position(|it| it.id == step);
    let index = index.ok_or_else(|| ApiError::not_found(format!("run {id} has no step {step}")))?;
    let diffing = tokio::task::spawn_blocking(move || {
        risk::edit_diff(&run.steps[index], &run.steps[..index])
    });
    Ok(Json(StepDiff { diff: diffing.await.map_err(anyhow::Error::from)? }))
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RescanRequest {
    #[serde(deserialize_with = "known_filters")]
    pub filter: RunFilter,
    /// Only report. This needs no operator token.
    pub dry_run: bool,
    pub cursor: Option<String>,
}

fn known_filters<'de, D: Deserializer<'de>>(input: D) -> Result<RunFilter, D::Error> {
    let given = serde_json::Map::deserialize(input)?;
    let known = RunFilter::names();
    given.keys().try_for_each(|name| query::check(name, &known)).map_err(D::Error::custom)?;
    serde_json::from_value(given.into()).map_err(D::Error::custom)
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RescanReply {
    #[serde(flatten)]
    pub page: Rescanned,
    /// Call again with this until it is null.
    pub next_cursor: Option<String>,
}

/// Applies today's rules and prices to a page of stored runs.
#[utoipa::path(post, path = "/api/v1/rescan", request_body = RescanRequest, responses((status = OK, body = RescanReply)))]
async fn rescan(
    _: CanRead,
    operator: ApiResult<CanOperate>,
    State(collector): State<Shared>,
    Body(request): Body<RescanRequest>,
) -> ApiResult<Json<RescanReply>> {
    if !request.dry_run {
        operator?;
    }
    let place = (Sort::Newest, request.cursor.as_deref());
    let runs = page(&collector, &request.filter, place, MAX_PAGE / 2).await?;
    let ids: Vec<TraceId> = runs.runs.iter().map(|run| run.trace_id).collect();
    let page = collector.pipeline.rescan(&ids, request.dry_run).await?;
    if !request.dry_run {
        collector.learner.history_changed();
    }
    Ok(Json(RescanReply { page, next_cursor: runs.next_cursor }))
}
