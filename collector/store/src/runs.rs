//! Finds runs. Lists read run summaries, never spans.

use std::time::Duration;

use anyhow::Context;
use clickhouse::Row;
use clickhouse::query::Query;
use serde::{Deserialize, Serialize};
use spanwarden_core::model::{FindingKind, Outcome, Run, Source, Time, TraceId};
use spanwarden_runtime::clock;
use utoipa::IntoParams;

use super::rows::RunRow;
use super::{Store, attributes, search};

/// A run's items arrive after it starts, unless its agent's clock is ahead.
const CLOCK_AHEAD: Duration = Duration::from_hours(24);

/// Which runs. An empty value is no filter.
#[derive(
    Clone, Debug, Default, Deserialize, Serialize, IntoParams, utoipa::ToSchema, clap::Args,
)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct RunFilter {
    /// Runs of this agent
    #[arg(long)]
    pub agent: Option<String>,
    /// Runs of this service
    #[arg(long)]
    pub service: Option<String>,
    /// Runs of this version of the agent
    #[arg(long = "agent-version", id = "agent_version", value_name = "VERSION")]
    pub version: Option<String>,
    /// Runs with this prompt version
    #[arg(long)]
    pub prompt_version: Option<String>,
    /// Runs with this model
    #[arg(long)]
    pub model: Option<String>,
    /// Runs in this environment, such as production
    #[arg(long)]
    pub environment: Option<String>,
    /// Runs of this user id
    #[arg(long)]
    pub user: Option<String>,
    /// Runs of this tenant id
    #[arg(long)]
    pub tenant: Option<String>,
    /// Runs of this conversation or session id
    #[arg(long)]
    pub conversation: Option<String>,
    /// running, success, error or incomplete
    #[arg(long)]
    pub outcome: Option<String>,
    /// live, import or demo
    #[arg(long)]
    pub source: Option<String>,
    /// A kind of finding, such as risk or loop, or `any`
    #[arg(long)]
    pub flag: Option<String>,
    /// Runs with a finding of this rule
    #[arg(long)]
    pub rule: Option<String>,
    /// Runs with an error of this pattern, by its id or the start of it
    #[arg(long = "error-pattern", id = "error_pattern", value_name = "ID")]
    pub pattern: Option<String>,
    /// Runs that called this tool
    #[arg(long)]
    pub tool: Option<String>,
    /// Runs with this tag
    #[arg(long)]
    pub tag: Option<String>,
    /// Runs in which a span, an event or their resource has this attribute
    #[arg(long, value_name = "KEY=VALUE")]
    pub attribute: Option<String>,
    /// Runs with an evaluation of this name, or `any`
    #[arg(long, value_name = "NAME")]
    pub evaluation: Option<String>,
    /// Runs that failed the evaluation of this name, or `any`
    #[arg(long, value_name = "NAME")]
    pub failed_evaluation: Option<String>,
    /// At least this risk, 0 to 100
    #[arg(long)]
    pub min_risk: Option<String>,
    /// Below this health, 0 to 1
    #[arg(long)]
    pub max_health: Option<String>,
    /// Started at or after: a time, a date, or an age such as 2h
    #[arg(long)]
    pub since: Option<String>,
    /// Started before: a time, a date, or an age such as 2h
    #[arg(long)]
    pub until: Option<String>,
    /// The start of a trace id
    #[arg(skip)]
    pub id: Option<String>,
    /// Text anywhere in the run's messages, arguments, results or errors, in any letter case
    #[arg(long = "search", short = 'q', value_name = "TEXT")]
    pub q: Option<String>,
}

/// A `WHERE` condition on the `runs` view, and the values to bind to it.
pub struct Condition {
    pub sql: String,
    values: Vec<(&'static str, String)>,
}

/// An RFC 3339 time, a date or time without a zone (UTC), or an age.
pub fn parse_time(text: &str) -> Result<Time, String> {
    let text = text.trim();
    let civil = || {
        text.parse::<jiff::civil::DateTime>().ok().and_then(|time| format!("{time}Z").parse().ok())
    };
    let age = || humantime::parse_duration(text).ok().map(|age: Duration| clock::now().minus(age));
    text.parse().ok().or_else(civil).or_else(age).ok_or_else(|| {
        format!("{text:?} is not a time; write 2026-03-01, 2026-03-01T09:30:00Z, or an age such as 2h or 7d")
    })
}

pub fn one_of<T: std::fmt::Display>(text: &str, choices: &[T]) -> Result<String, String> {
    let names: Vec<String> = choices.iter().map(T::to_string).collect();
    let found = names.iter().find(|name| name.eq_ignore_ascii_case(text));
    found.cloned().ok_or_else(|| format!("{text:?} is not one of {}", names.join(", ")))
}

fn number(text: &str, highest: f64) -> Result<String, String> {
    let parsed = text.parse::<f64>().ok().filter(|number| (0.0..=highest).contains(number));
    parsed
        .map(|number| number.to_string())
        .ok_or_else(|| format!("{text:?} is not a number from 0 to {highest}"))
}

impl RunFilter {
    /// The names of the filters. The type cannot refuse others itself, since it shares query
    /// strings with other types.
    pub fn names() -> Vec<String> {
        Self::into_params(|| None).into_iter().map(|it| it.name).collect()
    }

    /// The error names the filter that cannot be read.
    pub fn condition(&self) -> Result<Condition, String> {
        type Check = fn(&str) -> Result<String, String>;
        let text: Check = |text| Ok(text.to_owned());
        let time: Check = |text| Ok(parse_time(text)?.0.min(i64::MAX as u64).to_string());
        let flag: Check = |text| {
            let kinds = FindingKind::ALL.iter().map(|kind| kind.as_str());
            one_of(text, &kinds.chain(["any"]).collect::<Vec<_>>())
        };
        let pair: Check = |text| match text.split_once('=') {
            Some((key, value)) if !value.is_empty() => Ok(format!("{}={value}", key.trim())),
            _ => Err(format!("{text:?} is not KEY=VALUE")),
        };
        let evaluated = |name: &str, more: &str| {
            let is_named = format!("({{{name}: String}} = 'any' OR name = {{{name}: String}})");
            format!("trace_id IN (SELECT trace_id FROM evaluations WHERE {is_named}{more})")
        };
        let matches = search::matches_sql("arrived >= {arrived: UInt32}");
        let searched = include_str!("queries/search_runs.sql").replace("/* matches */", &matches);
        let filters: &[(&'static str, &Option<String>, Check, &str)] = &[
            ("service", &self.service, text, "service = {service: String}"),
            ("tag", &self.tag, text, &attributes::tag_condition()),
            ("attribute", &self.attribute, pair, &attributes::attribute_condition()),
            ("evaluation", &self.evaluation, text, &evaluated("evaluation", "")),
            (
                "failed_evaluation",
                &self.failed_evaluation,
                text,
                &evaluated("failed_evaluation", " AND failed"),
            ),
            ("agent", &self.agent, text, "agent = {agent: String}"),
            ("version", &self.version, text, "version = {version: String}"),
            (
                "prompt_version",
                &self.prompt_version,
                text,
                "prompt_version = {prompt_version: String}",
            ),
            ("model", &self.model, text, "model = {model: String}"),
            ("environment", &self.environment, text, "environment = {environment: String}"),
            ("user", &self.user, text, "user = {user: String}"),
            ("tenant", &self.tenant, text, "tenant = {tenant: String}"),
            ("conversation", &self.conversation, text, "conversation_id = {conversation: String}"),
            (
                "outcome",
                &self.outcome,
                |text| one_of(text, Outcome::ALL),
                "outcome = {outcome: String}",
            ),
            ("source", &self.source, |text| one_of(text, Source::ALL), "source = {source: String}"),
            (
                "flag",
                &self.flag,
                flag,
                "arrayExists(it -> {flag: String} = it OR {flag: String} = 'any', flags)",
            ),
            (
                "rule",
                &self.rule,
                text,
                "trace_id IN (SELECT trace_id FROM finding_arrays WHERE has(rule, {rule: String}))",
            ),
            (
                "pattern",
                &self.pattern,
                text,
                "trace_id IN (SELECT trace_id FROM errors WHERE startsWith(pattern_id, {pattern: String}))",
            ),
            (
                "tool",
                &self.tool,
                text,
                "trace_id IN (SELECT trace_id FROM step_arrays ARRAY JOIN kind, name WHERE kind = 'tool' AND name = {tool: String})",
            ),
            ("min_risk", &self.min_risk, |text| number(text, 100.0), "risk >= {min_risk: Float64}"),
            (
                "max_health",
                &self.max_health,
                |text| number(text, 1.0),
                "health < {max_health: Float64}",
            ),
            ("since", &self.since, time, "start_time >= fromUnixTimestamp64Nano({since: Int64})"),
            ("until", &self.until, time, "start_time < fromUnixTimestamp64Nano({until: Int64})"),
            (
                "id",
                &self.id,
                |text| Ok(text.to_ascii_lowercase()),
                "startsWith(trace_id, {id: String})",
            ),
            ("q", &self.q, text, &searched),
        ];
        let mut condition = Condition { sql: "true".into(), values: Vec::new() };
        for &(name, given, check, sql) in filters {
            if let Some(given) = given.as_deref().filter(|given| !given.is_empty()) {
                condition
                    .values
                    .push((name, check(given).map_err(|error| format!("{name}: {error}"))?));
                condition.sql += &format!(" AND ({sql})");
            }
        }
        if let Some(text) = self.q.as_deref().filter(|text| !text.is_empty()) {
            condition.values.extend(search::needle(text)?);
        }
        if condition.sql.contains("{arrived: UInt32}") {
            let since = self.since.as_deref().and_then(|text| parse_time(text).ok());
            let arrived = since.unwrap_or_default().minus(CLOCK_AHEAD).0 / 1_000_000_000;
            condition.values.push(("arrived", arrived.min(u32::MAX.into()).to_string()));
        }
        Ok(condition)
    }
}

impl Condition {
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn bind(&self, query: Query) -> Query {
        self.values.iter().fold(query, |query, (name, value)| query.param(name, value))
    }
}

impl Store {
    /// The latest revisions, with verdicts and without texts, in no order.
    pub async fn stored_runs(&self, ids: &[TraceId]) -> anyhow::Result<Vec<Run>> {
        let sql = include_str!("queries/stored_runs.sql")
            .replace("/* columns */", &RunRow::COLUMN_NAMES.join(", "));
        let rows: Vec<RunRow> = self.query(&sql).param("ids", ids).fetch_all().await?;
        rows.into_iter().map(|row| row.into_run().context("a stored run cannot be read")).collect()
    }
}
