//! Finds runs. Lists read run summaries, never spans.

use std::time::Duration;

use anyhow::Context;
use clickhouse::Row;
use serde::{Deserialize, Serialize};
use spanwarden_core::content::PREVIEW_BYTES;
use spanwarden_core::model::{FindingKind, Outcome, RUN_LABELS, Run, Source, Time, TraceId};
use spanwarden_runtime::clock;
use utoipa::IntoParams;

use super::condition::AND_ARRIVED;
pub use super::condition::Condition;
use super::matcher::Matchers;
use super::rows::RunRow;
use super::{Store, attributes, search};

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
    /// Matchers on labels, as in alert rules, with commas between them: environment!="staging",version=""
    #[arg(long = "match", value_name = "MATCHERS")]
    #[serde(rename = "match")]
    pub matchers: Option<String>,
    /// running, success, error, incomplete, or `finished` for the last three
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
    /// Runs with an error of this pattern, by its id or the start of it; `none` for one that no pattern explains
    #[arg(long = "error-pattern", id = "error_pattern", value_name = "ID")]
    pub pattern: Option<String>,
    /// Runs with an error of this bucket, by its id
    #[arg(long = "error-bucket", id = "error_bucket", value_name = "ID")]
    pub bucket: Option<String>,
    /// Runs that called this tool
    #[arg(long)]
    pub tool: Option<String>,
    /// Runs in which a call of this tool failed, or `any`
    #[arg(long, value_name = "NAME")]
    pub failed_tool: Option<String>,
    /// Finished runs whose `path_id` starts with one of these, with dots between them
    #[arg(skip)]
    pub tool_path: Option<String>,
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
    /// Took longer than this, such as 30s or 2m
    #[arg(long, value_name = "TIME")]
    pub slower_than: Option<String>,
    /// Started at or after: a time, a date, or an age such as 2h
    #[arg(long)]
    pub since: Option<String>,
    /// Started before: a time, a date, or an age such as 2h
    #[arg(long)]
    pub until: Option<String>,
    /// Finished after: a time, a date, or an age such as 2h
    #[arg(long, value_name = "TIME")]
    pub ended_after: Option<String>,
    /// Finished at or before: a time, a date, or an age such as 2h
    #[arg(long, value_name = "TIME")]
    pub ended_by: Option<String>,
    /// Started within this long of the time of day of `since`, such as 6h
    #[arg(skip)]
    pub daily: Option<String>,
    /// A sample: the runs whose trace id has a hash no higher than this one's
    #[arg(skip)]
    pub last_id: Option<String>,
    /// The start of a trace id
    #[arg(skip)]
    pub id: Option<String>,
    /// Text anywhere in the run's messages, arguments, results or errors, in any letter case
    #[arg(long = "search", short = 'q', value_name = "TEXT")]
    pub q: Option<String>,
    /// Only these, where SQL alone cannot tell which runs are meant.
    #[arg(skip)]
    #[serde(skip)]
    pub among: Option<Vec<TraceId>>,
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

/// In nanoseconds.
fn length_of_time(text: &str) -> Result<String, String> {
    let seconds = text.strip_suffix('s').unwrap_or(text).parse().ok();
    let length = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let length = length.or_else(|| humantime::parse_duration(text).ok());
    length
        .map(|length| length.as_nanos().min(i64::MAX as u128).to_string())
        .ok_or_else(|| format!("{text:?} is not a length of time, such as 30s or 2m"))
}

/// As a regular expression.
fn starts_of_ids(text: &str) -> Result<String, String> {
    let is_hex = |start: &str| !start.is_empty() && start.bytes().all(|it| it.is_ascii_hexdigit());
    if !text.split('.').all(is_hex) {
        return Err("expected groups of hex digits, with dots between them".into());
    }
    Ok(format!("^(?:{})", text.to_ascii_lowercase().replace('.', "|")))
}

fn on_labels(text: &str) -> Result<Matchers, String> {
    let matchers = Matchers::from_list(text)?;
    match matchers.0.iter().find(|it| !RUN_LABELS.contains(&it.label.as_str())) {
        Some(it) => {
            Err(format!("a run has no label {}; it has {}", it.label, RUN_LABELS.join(", ")))
        }
        None => Ok(matchers),
    }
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
        let outcome: Check = |text| {
            let outcomes = Outcome::ALL.iter().map(|outcome| outcome.as_str());
            one_of(text, &outcomes.chain(["finished"]).collect::<Vec<_>>())
        };
        let lower_case: Check = |text| Ok(text.to_ascii_lowercase());
        let pair: Check = |text| match text.split_once('=') {
            Some((_, value)) if value.len() > PREVIEW_BYTES => Err(format!(
                "a value of over {PREVIEW_BYTES} bytes is not kept with its name; search for it with q"
            )),
            Some((key, value)) if !value.is_empty() => Ok(format!("{}={value}", key.trim())),
            _ => Err(format!("{text:?} is not KEY=VALUE")),
        };
        let evaluated = |name: &str, more: &str| {
            let is_named = format!("({{{name}: String}} = 'any' OR name = {{{name}: String}})");
            format!("trace_id IN (SELECT trace_id FROM evaluations WHERE {is_named}{more})")
        };
        let matches = search::matches_sql(&format!("true{AND_ARRIVED}"));
        let searched = include_str!("queries/search_runs.sql").replace("/* matches */", &matches);
        let failed_tool = match self.failed_tool.as_deref() {
            Some("any") => "tool_errors > 0",
            _ => {
                "trace_id IN (SELECT trace_id FROM step_arrays ARRAY JOIN kind, name, error WHERE kind = 'tool' AND error AND name = {failed_tool: String})"
            }
        };
        let is_given = |text: &Option<String>| text.as_deref().is_some_and(|text| !text.is_empty());
        if is_given(&self.daily) && !is_given(&self.since) {
            return Err("daily: its hours count from `since`, which is not given".into());
        }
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
                outcome,
                "if({outcome: String} = 'finished', outcome != 'running', outcome = {outcome: String})",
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
                lower_case,
                "trace_id IN (SELECT trace_id FROM errors WHERE if({pattern: String} = 'none', pattern_id = '', startsWith(pattern_id, {pattern: String})))",
            ),
            (
                "bucket",
                &self.bucket,
                lower_case,
                "trace_id IN (SELECT trace_id FROM errors WHERE bucket = {bucket: String})",
            ),
            ("failed_tool", &self.failed_tool, text, failed_tool),
            (
                "tool_path",
                &self.tool_path,
                starts_of_ids,
                "trace_id IN (SELECT trace_id FROM run_paths WHERE match(path_id, {tool_path: String}))",
            ),
            (
                "slower_than",
                &self.slower_than,
                length_of_time,
                "duration_ms > {slower_than: Int64} / 1e6",
            ),
            (
                "ended_after",
                &self.ended_after,
                time,
                "outcome != 'running' AND end_time > fromUnixTimestamp64Nano({ended_after: Int64})",
            ),
            (
                "ended_by",
                &self.ended_by,
                time,
                "outcome != 'running' AND end_time <= fromUnixTimestamp64Nano({ended_by: Int64})",
            ),
            (
                "daily",
                &self.daily,
                length_of_time,
                "(toUnixTimestamp64Nano(start_time) - {since: Int64}) % 86400000000000 < {daily: Int64}",
            ),
            (
                "last_id",
                &self.last_id,
                lower_case,
                "cityHash64(trace_id) <= cityHash64({last_id: String})",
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
            ("id", &self.id, lower_case, "startsWith(trace_id, {id: String})"),
            ("q", &self.q, text, &searched),
        ];
        let (mut all, mut values) = (String::from("true"), Vec::<(String, String)>::new());
        for &(name, given, check, sql) in filters {
            if let Some(given) = given.as_deref().filter(|given| !given.is_empty()) {
                values
                    .push((name.into(), check(given).map_err(|error| format!("{name}: {error}"))?));
                all += &format!(" AND ({sql})");
            }
        }
        if let Some(text) = self.q.as_deref().filter(|text| !text.is_empty()) {
            values.extend(search::needle(text)?.map(|(name, it)| (name.into(), it)));
        }
        if let Some(text) = self.matchers.as_deref().filter(|text| !text.is_empty()) {
            let matchers = on_labels(text).map_err(|error| format!("match: {error}"))?;
            let (sql, of_labels) = matchers.sql(str::to_owned);
            all += &format!(" AND {sql}");
            values.extend(of_labels);
        }
        if let Some(ids) = &self.among {
            let ids: Vec<String> = ids.iter().map(TraceId::to_string).collect();
            all += " AND trace_id IN (SELECT arrayJoin(splitByChar(',', {among: String})))";
            values.push(("among".into(), ids.join(",")));
        }
        Ok(Condition::new(all, values))
    }
}

impl Store {
    /// The latest revisions, with verdicts and without texts, in no order.
    pub async fn stored_runs(&self, ids: &[TraceId]) -> anyhow::Result<Vec<Run>> {
        let rows = self.stored_rows(ids).await?;
        rows.into_iter().map(|row| row.into_run().context("a stored run cannot be read")).collect()
    }

    pub async fn stored_rows(&self, ids: &[TraceId]) -> anyhow::Result<Vec<RunRow>> {
        let sql = include_str!("queries/stored_runs.sql")
            .replace("/* columns */", &RunRow::COLUMN_NAMES.join(", "));
        Ok(self.query(&sql).param("ids", ids).fetch_all().await?)
    }
}
