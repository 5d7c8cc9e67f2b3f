//! Alerts, their rules, and silences.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use spanwarden_core::model::Time;
use spanwarden_runtime::clock;
use spanwarden_services::alert::backtest::{Backtest, Stretch};
use spanwarden_services::alert::listing::{self, AlertFilter, AlertList};
use spanwarden_services::alert::model::Silence;
use spanwarden_services::alert::report::{AlertSetup, TestResult};
use spanwarden_services::alert::silences::{self, SilenceList, SilencePaging, SilencePreview};
use spanwarden_services::alert::{operate, rule};
use spanwarden_store::matcher::Matchers;
use spanwarden_store::runs::parse_time;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{ApiError, ApiResult, Body, CanOperate, CanRead, Params, Routes, Segment};
use crate::collector::Shared;

const DEFAULT_SILENCE: Duration = Duration::from_hours(2);
const MAX_SILENCE: Duration = Duration::from_hours(24 * 366);
const DEFAULT_BACKTEST: Duration = Duration::from_hours(7 * 24);
const MAX_BACKTEST: Duration = Duration::from_hours(366 * 24);
const MAX_RULES_BYTES: usize = 1 << 20;
const MAX_COMMENT_BYTES: usize = 2000;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_alerts))
        .routes(routes!(alert_setup))
        .routes(routes!(test_receivers))
        .routes(routes!(backtest))
        .routes(routes!(list_silences, add_silence))
        .routes(routes!(preview_silence))
        .routes(routes!(end_silence))
}

/// Alerts and their history: active ones first, then the newest, unless `sort` says otherwise.
#[utoipa::path(get, path = "/api/v1/alerts", params(AlertFilter), responses((status = OK, body = AlertList)))]
async fn list_alerts(
    _: CanRead,
    State(collector): State<Shared>,
    Params(filter): Params<AlertFilter>,
) -> ApiResult<Json<AlertList>> {
    let wanted = filter.selection().map_err(ApiError::bad_request)?;
    Ok(Json(listing::list(&collector.alerting, wanted).await))
}

/// The rules and receivers in force, and how each is doing.
#[utoipa::path(get, path = "/api/v1/alerts/rules", responses((status = OK, body = AlertSetup)))]
async fn alert_setup(_: CanRead, State(collector): State<Shared>) -> Json<AlertSetup> {
    Json(operate::describe(&collector.alerting))
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TestRequest {
    /// Every receiver unless given.
    pub receiver: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct TestReply {
    pub results: Vec<TestResult>,
}

/// Sends a test alert at once, past routes and silences. Needs the operator token.
#[utoipa::path(post, path = "/api/v1/alerts/test", request_body = TestRequest, responses((status = OK, body = TestReply), (status = NOT_FOUND)))]
async fn test_receivers(
    _: CanOperate,
    State(collector): State<Shared>,
    Body(request): Body<TestRequest>,
) -> ApiResult<Json<TestReply>> {
    let results = operate::test(&collector.alerting, request.receiver.as_deref()).await;
    if results.is_empty() {
        let which = request.receiver.map(|name| format!(" {name:?}")).unwrap_or_default();
        return Err(ApiError::not_found(format!(
            "there is no receiver{which} under alerts.receivers"
        )));
    }
    Ok(Json(TestReply { results }))
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BacktestRequest {
    /// The text of a rule file; without it, the rules in force.
    pub rules: Option<String>,
    /// Only the rule of this name.
    pub rule: Option<String>,
    /// A time, a date, or an age such as 2h; a week before `until` unless given.
    pub since: Option<String>,
    /// Now unless given.
    pub until: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct BacktestReply {
    pub since: Time,
    pub until: Time,
    pub rules: Vec<Backtest>,
}

/// What the rules would have fired on the stored runs. Nothing is sent or recorded.
#[utoipa::path(post, path = "/api/v1/alerts/backtest", request_body = BacktestRequest, responses((status = OK, body = BacktestReply)))]
async fn backtest(
    _: CanRead,
    State(collector): State<Shared>,
    Body(request): Body<BacktestRequest>,
) -> ApiResult<Json<BacktestReply>> {
    let time = |name: &str, text: &Option<String>| {
        let parsed = text.as_deref().map(parse_time).transpose();
        parsed.map_err(|error| ApiError::bad_request(format!("{name}: {error}")))
    };
    let until = time("until", &request.until)?.unwrap_or(Time(u64::MAX)).min(clock::now());
    let since = time("since", &request.since)?.unwrap_or(until.minus(DEFAULT_BACKTEST));
    if since >= until || until.since(since) > MAX_BACKTEST {
        return Err(ApiError::bad_request("since: must be before until, by at most a year"));
    }
    let setup = collector.alerting.alerts.setup();
    let mut rules = match &request.rules {
        None => setup.rules.clone(),
        Some(text) if text.len() > MAX_RULES_BYTES => {
            return Err(ApiError::bad_request("rules: over 1 MiB"));
        }
        Some(text) => {
            let rules =
                rule::from_text(text).map_err(|it| ApiError::bad_request(format!("{it:#}")))?;
            rules.into_iter().map(Arc::new).collect()
        }
    };
    if let Some(name) = &request.rule {
        rules.retain(|rule| rule.name == *name);
        if rules.is_empty() {
            return Err(ApiError::not_found(format!("there is no rule {name:?}")));
        }
    }
    let stretch = Stretch { since, until, interval: setup.settings.evaluation_interval };
    let mut reply = BacktestReply { since, until, rules: Vec::new() };
    for rule in rules {
        reply.rules.push(Backtest::run(&collector.store, &rule, &stretch).await);
    }
    Ok(Json(reply))
}

/// The silences that have not ended, the first to end first.
#[utoipa::path(get, path = "/api/v1/silences", params(SilencePaging), responses((status = OK, body = SilenceList)))]
async fn list_silences(
    _: CanRead,
    State(collector): State<Shared>,
    Params(paging): Params<SilencePaging>,
) -> ApiResult<Json<SilenceList>> {
    silences::list(&collector.alerting, &paging).await.map(Json).map_err(ApiError::bad_request)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Draft {
    /// One a line.
    matchers: String,
}

/// What a silence would cover now. It is refused as the silence would be.
#[utoipa::path(get, path = "/api/v1/silences/preview", params(Draft), responses((status = OK, body = SilencePreview)))]
async fn preview_silence(
    _: CanRead,
    State(collector): State<Shared>,
    Params(draft): Params<Draft>,
) -> ApiResult<Json<SilencePreview>> {
    let matchers = Matchers::from_each(draft.matchers.lines()).map_err(ApiError::bad_request)?;
    silences::preview(&collector.alerting, matchers).await.map(Json).map_err(ApiError::bad_request)
}

fn length_of_time<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    let text = match serde_json::Value::deserialize(input)? {
        serde_json::Value::Null => return Ok(None),
        serde_json::Value::String(text) => text.trim().to_owned(),
        other => other.to_string(),
    };
    humantime::parse_duration(&text).map(Some).map_err(|_| {
        D::Error::custom(match text.parse::<u64>() {
            Ok(number) => format!("{number} has no unit; write {number}m, {number}h or {number}d"),
            Err(_) => format!("{text:?} is not a length of time; write 30m, 2h or 7d"),
        })
    })
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSilence {
    /// Such as `["alertname=\"RunLoop\""]`. A map of labels to values is read too.
    #[schema(value_type = Vec<String>)]
    pub matchers: Matchers,
    /// Such as `30m` or `7d`; `2h` unless given.
    #[serde(
        default,
        serialize_with = "humantime_serde::serialize",
        deserialize_with = "length_of_time"
    )]
    #[schema(value_type = Option<String>)]
    pub duration: Option<Duration>,
    /// Now unless given.
    pub starts_at: Option<Time>,
    #[serde(default)]
    pub comment: String,
    #[serde(default)]
    pub created_by: String,
}

impl NewSilence {
    fn into_silence(self, now: Time) -> Result<Silence, &'static str> {
        let starts_at = self.starts_at.map_or(now, |time| time.max(now));
        let ends_at = starts_at.plus(self.duration.unwrap_or(DEFAULT_SILENCE));
        if ends_at == starts_at || ends_at.since(now) > MAX_SILENCE {
            return Err("duration: a silence must last some time, and end within a year");
        }
        if self.comment.len() + self.created_by.len() > MAX_COMMENT_BYTES {
            return Err("comment: over 2,000 bytes");
        }
        let Self { matchers, comment, created_by, .. } = self;
        let id = format!("{:012x}", fastrand::u64(..1 << 48));
        Ok(Silence { id, matchers, comment, created_by, starts_at, ends_at, updated_at: now })
    }
}

/// Keeps matching alerts from being sent for a time. Needs the operator token.
#[utoipa::path(post, path = "/api/v1/silences", request_body = NewSilence, responses((status = OK, body = Silence)))]
async fn add_silence(
    operator: CanOperate,
    State(collector): State<Shared>,
    Body(mut request): Body<NewSilence>,
) -> ApiResult<Json<Silence>> {
    request.created_by = operator.or(None).unwrap_or(request.created_by);
    let mut silence = request.into_silence(clock::now()).map_err(ApiError::bad_request)?;
    collector.tuning.get().masker.mask_in_place(&mut silence.comment);
    silences::add(&collector.alerting, silence.clone()).await.map_err(ApiError::bad_request)?;
    Ok(Json(silence))
}

/// Ends a silence now. Needs the operator token.
#[utoipa::path(
    delete,
    path = "/api/v1/silences/{id}",
    params(("id" = String, Path)),
    responses((status = OK, body = Silence), (status = NOT_FOUND))
)]
async fn end_silence(
    _: CanOperate,
    State(collector): State<Shared>,
    Segment(id): Segment<String>,
) -> ApiResult<Json<Silence>> {
    let ended = silences::end(&collector.alerting, &id).await;
    ended.map(Json).ok_or_else(|| ApiError::not_found(format!("there is no silence {id}")))
}
