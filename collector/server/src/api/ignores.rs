//! Findings that are not to be raised again.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use spanwarden_core::detect::tuning::Ignore;
use spanwarden_core::model::{Time, TraceId};
use spanwarden_runtime::clock;
use spanwarden_services::ignores::{self, MAX_IGNORES, Suggestion};
use spanwarden_services::page::{self, Cursor};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{ApiError, ApiResult, Body, CanOperate, CanRead, Params, Routes, Segment};
use crate::collector::Shared;

const DEFAULT_DURATION: &str = "30d";
const MAX_TEXT_BYTES: usize = 2000;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_ignores, add_ignore)).routes(routes!(undo_ignore))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct IgnoreList {
    /// Those in force, the newest first.
    pub ignores: Vec<Ignore>,
    /// What people have approved or marked false again and again.
    pub suggestions: Vec<Suggestion>,
    pub next_cursor: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Paging {
    /// 100 unless given, and at most 1,000.
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

fn is_rule(collector: &Shared, id: &str) -> bool {
    spanwarden_core::detect::rules().any(|rule| rule.id == id)
        || collector.tuning.get().judge.settings().rules.iter().any(|rule| rule.id == id)
}

/// What is ignored, and what might be.
#[utoipa::path(get, path = "/api/v1/ignores", params(Paging), responses((status = OK, body = IgnoreList)))]
async fn list_ignores(
    _: CanRead,
    State(collector): State<Shared>,
    Params(paging): Params<Paging>,
) -> ApiResult<Json<IgnoreList>> {
    let (after, size) = (Cursor::given(paging.cursor.as_deref())?, page::size(paging.limit)?);
    ignores::load(&collector.store, &collector.tuning).await?;
    let mut ignores = ignores::in_force(&collector.tuning);
    let suggesting = ignores::suggestions(&collector.store, &ignores, |id| is_rule(&collector, id));
    let suggestions = suggesting.await?;
    let place = |ignore: &Ignore| Cursor::new(ignore.created_at.0, &ignore.id);
    let next_cursor = page::cut(&mut ignores, place, &after, size);
    Ok(Json(IgnoreList { ignores, suggestions, next_cursor }))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewIgnore {
    pub rule: String,
    /// Every agent unless given.
    pub agent: Option<String>,
    /// Every tool unless given.
    pub tool: Option<String>,
    /// Such as `7d`, or `forever`; 30 days unless given.
    pub duration: Option<String>,
    pub reason: Option<String>,
    pub by: Option<String>,
}

/// Ignores a rule's findings from now on, in runs and at the gate.
#[utoipa::path(post, path = "/api/v1/ignores", request_body = NewIgnore, responses((status = OK, body = Ignore)))]
async fn add_ignore(
    operator: CanOperate,
    State(collector): State<Shared>,
    Body(new): Body<NewIgnore>,
) -> ApiResult<Json<Ignore>> {
    if !is_rule(&collector, &new.rule) {
        let message = format!("rule: there is no {:?}; see `spanwarden rules list`", new.rule);
        return Err(ApiError::bad_request(message));
    }
    // An empty name would otherwise be an ignore that matches nothing.
    if [&new.agent, &new.tool].into_iter().flatten().any(|name| name.trim().is_empty()) {
        return Err(ApiError::bad_request("agent or tool is empty; leave it out to mean all"));
    }
    let ignore = Ignore {
        rule: new.rule,
        agent: new.agent,
        tool: new.tool,
        expires_at: expiry(new.duration.as_deref())?,
        reason: collector.tuning.get().masker.mask("", &new.reason.unwrap_or_default()).into(),
        by: operator.or(new.by).unwrap_or_else(|| "operator".into()),
        ..Ignore::default()
    };
    Ok(Json(keep(&collector, ignore, None).await?))
}

pub(super) fn expiry(duration: Option<&str>) -> ApiResult<Option<Time>> {
    let text = duration.unwrap_or(DEFAULT_DURATION).trim();
    if text.eq_ignore_ascii_case("forever") {
        return Ok(None);
    }
    let span = humantime::parse_duration(text).ok().filter(|span| !span.is_zero());
    let unreadable = format!("duration: {text:?} is not one; write 12h, 30d or forever");
    span.map(|span| Some(clock::now().plus(span))).ok_or(ApiError::bad_request(unreadable))
}

pub(super) async fn keep(
    collector: &Shared,
    mut ignore: Ignore,
    run: Option<TraceId>,
) -> ApiResult<Ignore> {
    let texts = [&ignore.reason, &ignore.by].into_iter().chain(&ignore.agent).chain(&ignore.tool);
    if texts.into_iter().any(|text| text.len() > MAX_TEXT_BYTES) {
        return Err(ApiError::bad_request(format!("a text is over {MAX_TEXT_BYTES} bytes")));
    }
    if ignores::in_force(&collector.tuning).len() >= MAX_IGNORES {
        let message = format!("there are {MAX_IGNORES} ignores already; undo some");
        return Err(ApiError::new(StatusCode::CONFLICT, message));
    }
    (ignore.id, ignore.created_at) = (format!("{:012x}", fastrand::u64(..1 << 48)), clock::now());
    ignores::add(&collector.store, &collector.tuning, &ignore, run).await?;
    Ok(ignore)
}

/// Ends an ignore. Stored runs keep their verdicts until they are rescanned.
#[utoipa::path(
    delete,
    path = "/api/v1/ignores/{id}",
    params(("id" = String, Path)),
    responses((status = OK, body = Ignore), (status = NOT_FOUND))
)]
async fn undo_ignore(
    _: CanOperate,
    State(collector): State<Shared>,
    Segment(id): Segment<String>,
) -> ApiResult<Json<Ignore>> {
    ignores::load(&collector.store, &collector.tuning).await?;
    let found = ignores::in_force(&collector.tuning).into_iter().find(|ignore| ignore.id == id);
    let ignore = found.ok_or_else(|| ApiError::not_found(format!("there is no ignore {id:?}")))?;
    ignores::undo(&collector.store, &collector.tuning, &id).await?;
    Ok(Json(ignore))
}
