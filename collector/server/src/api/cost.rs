//! Why cost changed between two periods, versions or models.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use clickhouse::Row;
use serde::{Deserialize, Serialize};
use spanwarden_core::drift::By;
use spanwarden_core::learn::cost::{Causes, Spend};
use spanwarden_core::model::Usage;
use spanwarden_core::price::DearTokens;
use spanwarden_runtime::clock;
use spanwarden_services::drift::parse_period;
use spanwarden_store::runs::RunFilter;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{ApiError, ApiResult, CanRead, Params, Routes};
use crate::collector::Shared;

const MAX_GROUPS: usize = 50;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(cost))
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum CostGroup {
    #[default]
    Agent,
    Model,
    User,
    Tenant,
}

#[derive(Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct CostSides {
    /// What tells the two sides apart: time (the default), version, prompt_version or model
    #[arg(long)]
    by: Option<String>,
    /// The earlier value, or FROM..TO. By time, as long a period before the candidate unless given
    #[arg(long)]
    baseline: Option<String>,
    /// The later value, or FROM..TO. By time, 7d..now unless given
    #[arg(long)]
    candidate: Option<String>,
    /// What to split the change by [default: agent]
    #[arg(long)]
    #[param(inline)]
    group: Option<CostGroup>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct CostChange {
    /// Of the agent, model, user or tenant.
    pub name: String,
    pub baseline: Spend,
    pub candidate: Spend,
    pub causes: Causes,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CostReport {
    /// The runs of each side, as filters of the runs API.
    pub baseline: RunFilter,
    pub candidate: RunFilter,
    /// Its causes are the sum of each agent's, so more work for a cheap agent is no fall in prices.
    pub total: CostChange,
    /// The 50 that changed most. Each is split on its own, so a move from one to another shows as
    /// runs.
    pub groups: Vec<CostChange>,
    /// Calls on either side that are left out, because their price is unknown.
    pub unpriced_calls: u64,
}

#[derive(Row, Deserialize)]
struct SpendRow {
    is_total: bool,
    all_models: bool,
    owner: String,
    provider: String,
    model: String,
    runs: u64,
    calls: u64,
    unpriced: u64,
    input_tokens: u64,
    cached_input_tokens: u64,
    cache_write_tokens: u64,
    output_tokens: u64,
    cost_usd: f64,
}

impl CostSides {
    fn filters(&self, common: &RunFilter) -> Result<[RunFilter; 2], String> {
        let [by, baseline, candidate] = [&self.by, &self.baseline, &self.candidate]
            .map(|given| given.clone().filter(|text| !text.is_empty()));
        let by = by.map_or(Ok(By::Time), |text| {
            By::parse(&text.to_ascii_lowercase().replace('-', "_"))
                .ok_or(format!("by: {text:?} is not one of time, version, prompt_version, model"))
        })?;
        let side = || common.clone();
        if by == By::Time {
            if common.since.is_some() || common.until.is_some() {
                return Err("by time, give the periods as baseline and candidate".into());
            }
            let now = clock::now();
            let later = parse_period("candidate", candidate.as_deref().unwrap_or("7d..now"), now)?;
            let before = later.start.minus(later.end.since(later.start))..later.start;
            let earlier =
                baseline.map_or(Ok(before), |text| parse_period("baseline", &text, now))?;
            return Ok([earlier, later].map(|period| {
                let [since, until] = [period.start, period.end].map(|it| Some(it.to_string()));
                RunFilter { since, until, ..side() }
            }));
        }
        if baseline.is_none() || candidate.is_none() {
            return Err(format!("name the two {}s as baseline and candidate", by.noun()));
        }
        Ok([baseline, candidate].map(|value| match by {
            By::Version => RunFilter { version: value, ..side() },
            By::PromptVersion => RunFilter { prompt_version: value, ..side() },
            By::Model | By::Time => RunFilter { model: value, ..side() },
        }))
    }
}

/// By group, with the total under `None`, and the calls that have no price.
async fn spending(
    collector: &Shared,
    filter: &RunFilter,
    group: CostGroup,
) -> ApiResult<(BTreeMap<Option<String>, Spend>, u64)> {
    let column = match group {
        CostGroup::Agent => "chosen.agent",
        CostGroup::Model => "calls.model",
        CostGroup::User => "chosen.user",
        CostGroup::Tenant => "chosen.tenant",
    };
    let condition = filter.condition().map_err(ApiError::bad_request)?;
    let sql = include_str!("queries/spend.sql").replace("/* group */", column);
    let sql = sql.replace("/* days */", &condition.days());
    let query = collector.store.query(&sql.replace("/* condition */", &condition.sql));
    let rows: Vec<SpendRow> = condition.bind(query).fetch_all().await?;
    let (tuning, now) = (collector.tuning.get(), clock::now());
    let (mut groups, mut unpriced) = (BTreeMap::<_, Spend>::new(), 0);
    for row in rows {
        let spend = groups.entry(Some(row.owner).filter(|_| !row.is_total)).or_default();
        if row.all_models {
            spend.runs = row.runs;
            unpriced += if row.is_total { row.unpriced } else { 0 };
            continue;
        }
        let usage = Usage {
            input_tokens: row.input_tokens,
            cached_input_tokens: row.cached_input_tokens,
            cache_write_tokens: row.cache_write_tokens,
            output_tokens: row.output_tokens,
            ..Usage::default()
        };
        let tariff = tuning.prices.tariff(&row.provider, &[&row.model]);
        let list = |usage: &Usage| {
            tariff.as_ref().map_or(0.0, |it| it.cost(usage, &DearTokens::default(), "", now))
        };
        spend.add(row.calls, usage, row.cost_usd, list);
    }
    Ok((groups, unpriced))
}

/// Over all, of each group, and the calls that have no price.
async fn changes(
    collector: &Shared,
    [baseline, candidate]: [&RunFilter; 2],
    group: CostGroup,
) -> ApiResult<(CostChange, Vec<CostChange>, u64)> {
    let (before, unpriced_before) = spending(collector, baseline, group).await?;
    let (after, unpriced_after) = spending(collector, candidate, group).await?;
    let change = |name: &Option<String>| {
        let [baseline, candidate] =
            [&before, &after].map(|side| side.get(name).copied().unwrap_or_default());
        let causes = Causes::between(&baseline, &candidate);
        CostChange { name: name.clone().unwrap_or_default(), baseline, candidate, causes }
    };
    let names = before.keys().chain(after.keys().filter(|name| !before.contains_key(name)));
    let groups = names.filter(|name| name.is_some()).map(change).collect();
    Ok((change(&None), groups, unpriced_before + unpriced_after))
}

/// The change of cost between two sets of runs, split into more runs, more calls, longer prompts,
/// longer replies, less cache and dearer models.
#[utoipa::path(get, path = "/api/v1/cost", params(RunFilter, CostSides), responses((status = OK, body = CostReport)))]
async fn cost(
    _: CanRead,
    State(collector): State<Shared>,
    Params(common): Params<RunFilter>,
    Params(sides): Params<CostSides>,
) -> ApiResult<Json<CostReport>> {
    let [baseline, candidate] = sides.filters(&common).map_err(ApiError::bad_request)?;
    let group = sides.group.unwrap_or_default();
    let both = [&baseline, &candidate];
    let (mut total, mut groups, unpriced_calls) = changes(&collector, both, group).await?;
    let sum = |agents: &[CostChange]| agents.iter().map(|it| it.causes).sum();
    total.causes = match group {
        CostGroup::Agent => sum(&groups),
        _ => sum(&changes(&collector, both, CostGroup::Agent).await?.1),
    };
    groups.retain(|it| it.baseline.calls + it.candidate.calls > 0);
    let size = |it: &CostChange| (it.candidate.cost_usd - it.baseline.cost_usd).abs();
    groups.sort_by(|a, b| size(b).total_cmp(&size(a)));
    groups.truncate(MAX_GROUPS);
    Ok(Json(CostReport { baseline, candidate, total, groups, unpriced_calls }))
}
