//! Runs summed up, for the console. Each route reads run summaries, never spans.

use axum::Json;
use axum::extract::State;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use spanwarden_core::model::{RunSummary, Time};
use spanwarden_runtime::clock;
use spanwarden_store::runs::{Condition, RunFilter, parse_time};
use spanwarden_store::select;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{ApiError, ApiResult, CanRead, Params, Routes};
use crate::collector::Shared;
use crate::config::Listen;

const SECOND: u64 = 1_000_000_000;
const MAX_POINTS: u64 = 50;
/// Seconds between two points of a chart: the first that gives few enough of them.
const STEPS: [u64; 9] = [60, 120, 300, 900, 1800, 3600, 4 * 3600, 12 * 3600, 86_400];
/// Without a period, labels are those of the newest days that hold this many runs.
const LABELLED_RUNS: u64 = 100_000;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(overview))
        .routes(routes!(attention))
        .routes(routes!(labels))
        .routes(routes!(endpoints))
}

fn condition_of(filter: &RunFilter) -> ApiResult<Condition> {
    filter.condition().map_err(ApiError::bad_request)
}

async fn rows<T: DeserializeOwned>(
    collector: &Shared,
    sql: &str,
    condition: &Condition,
    numbers: &[(&str, u64)],
) -> ApiResult<Vec<T>> {
    let query = collector.store.query(&sql.replace("/* condition */", &condition.sql));
    let query = numbers.iter().fold(query, |query, (name, value)| query.param(name, value));
    Ok(select(condition.bind(query)).await?)
}

/// A rate or a time is null if no run gives one.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
struct Measures {
    runs: u64,
    flagged_runs: u64,
    /// Those that reported an error.
    failed_runs: u64,
    /// Those that have ended with a health below 0.8.
    unhealthy_runs: u64,
    /// Of the runs that reported success or an error.
    success_rate: Option<f64>,
    /// Of the runs that have ended.
    healthy_rate: Option<f64>,
    median_ms: Option<f64>,
    p95_ms: Option<f64>,
    tokens: u64,
    /// Of the calls whose price is known.
    cost_usd: Option<f64>,
    /// Runs that used tokens of a model with no price.
    unpriced_runs: u64,
    tool_calls: u64,
    tool_errors: u64,
    tool_failure_rate: Option<f64>,
}

#[derive(Deserialize)]
#[serde(tag = "scope", rename_all = "snake_case")]
enum Scope {
    Total,
    Previous,
    Point { point: usize },
    Agent { name: String },
}

#[derive(Deserialize)]
struct MeasuresRow {
    #[serde(flatten)]
    scope: Scope,
    #[serde(flatten)]
    measures: Measures,
}

#[derive(Serialize, ToSchema)]
struct AgentMeasures {
    agent: String,
    #[serde(flatten)]
    measures: Measures,
}

#[derive(Default, Serialize, ToSchema)]
struct Overview {
    total: Measures,
    /// The period of the same length before.
    previous: Measures,
    /// When the period begins, in seconds since 1970. The first item of `series` may begin before.
    since: u64,
    /// When each item of `series` begins, in seconds since 1970.
    times: Vec<u64>,
    series: Vec<Measures>,
    /// The 100 busiest.
    agents: Vec<AgentMeasures>,
}

/// Success, latency, cost and tool failures, from `since` (24 hours ago unless given) to `until`.
#[utoipa::path(get, path = "/api/v1/overview", params(RunFilter), responses((status = OK, body = Overview)))]
async fn overview(
    _: CanRead,
    State(collector): State<Shared>,
    Params(mut filter): Params<RunFilter>,
) -> ApiResult<Json<Overview>> {
    let seconds = |text: Option<String>| {
        let time = text.filter(|text| !text.is_empty()).map(|text| parse_time(&text));
        time.transpose().map(|time| time.map(|it| it.0 / SECOND)).map_err(ApiError::bad_request)
    };
    let to = seconds(filter.until.take())?.unwrap_or(clock::now().0 / SECOND + 1);
    let from = seconds(filter.since.take())?.unwrap_or(to.saturating_sub(86_400));
    if from >= to {
        return Err(ApiError::bad_request("since: must be before until, and before now"));
    }
    let least_step = (to - from).div_ceil(MAX_POINTS);
    let step = STEPS.into_iter().find(|step| *step >= least_step);
    let step = step.unwrap_or(least_step.next_multiple_of(86_400));
    let times: Vec<u64> = (from / step..to.div_ceil(step)).map(|point| point * step).collect();
    let series = vec![Measures::default(); times.len()];
    let mut overview = Overview { since: from, times, series, ..Overview::default() };

    let sql = include_str!("queries/overview.sql");
    let period = [("from", from), ("to", to), ("step", step)];
    let [since, until] =
        [from.saturating_sub(to - from), to].map(|it| Time(it.saturating_mul(SECOND)));
    let both_periods = condition_of(&filter)?.within(since, until);
    for MeasuresRow { scope, measures } in rows(&collector, sql, &both_periods, &period).await? {
        match scope {
            Scope::Total => overview.total = measures,
            Scope::Previous => overview.previous = measures,
            Scope::Agent { name } => overview.agents.push(AgentMeasures { agent: name, measures }),
            Scope::Point { point } => {
                if let Some(item) = overview.series.get_mut(point) {
                    *item = measures;
                }
            }
        }
    }
    Ok(Json(overview))
}

#[derive(Serialize, ToSchema)]
struct Attention {
    runs: Vec<RunSummary>,
}

/// The worst few runs with a flagged finding that nobody has reviewed, at most three an agent:
/// hijacked ones, then the riskiest, then the least healthy.
#[utoipa::path(get, path = "/api/v1/overview/attention", params(RunFilter), responses((status = OK, body = Attention)))]
async fn attention(
    _: CanRead,
    State(collector): State<Shared>,
    Params(filter): Params<RunFilter>,
) -> ApiResult<Json<Attention>> {
    let one_agent = filter.agent.as_ref().is_some_and(|agent| !agent.is_empty());
    let each = [("each", if one_agent { 8 } else { 3 })];
    let condition = condition_of(&filter)?;
    let sql = include_str!("queries/attention.sql").replace("/* days */", &condition.days());
    let runs = rows(&collector, &sql, &condition, &each).await?;
    Ok(Json(Attention { runs }))
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
struct Labels {
    agent: Vec<String>,
    version: Vec<String>,
    prompt_version: Vec<String>,
    model: Vec<String>,
    environment: Vec<String>,
}

/// The 200 commonest values of each label among the runs that match.
#[utoipa::path(get, path = "/api/v1/overview/labels", params(RunFilter), responses((status = OK, body = Labels)))]
async fn labels(
    _: CanRead,
    State(collector): State<Shared>,
    Params(filter): Params<RunFilter>,
) -> ApiResult<Json<Labels>> {
    let mut condition = condition_of(&filter)?;
    if !condition.has_period() {
        condition = condition.among_newest(LABELLED_RUNS);
    }
    let mut found = rows(&collector, include_str!("queries/labels.sql"), &condition, &[]).await?;
    Ok(Json(found.pop().unwrap_or_default()))
}

#[derive(Serialize, ToSchema)]
struct Endpoints {
    otlp_http: String,
    otlp_grpc: String,
}

/// The addresses at which this collector listens for telemetry.
#[utoipa::path(get, path = "/api/v1/overview/endpoints", responses((status = OK, body = Endpoints)))]
async fn endpoints(_: CanRead, State(collector): State<Shared>) -> Json<Endpoints> {
    let Listen { otlp_http, otlp_grpc, .. } = collector.addresses;
    Json(Endpoints { otlp_http: otlp_http.to_string(), otlp_grpc: otlp_grpc.to_string() })
}
