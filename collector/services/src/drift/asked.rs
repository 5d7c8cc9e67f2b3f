//! A comparison that someone asks for.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use spanwarden_core::drift::{ASKED, By, Change, DriftResult, MIN_RUNS, Pick, Selection};
use spanwarden_core::model::Time;
use spanwarden_store::listing::Sort;
use spanwarden_store::runs::parse_time;
use spanwarden_store::{Store, select};
use utoipa::{IntoParams, ToSchema};

use super::sample::{self, Scope};

const SAMPLE: usize = 500;
const DAY: Duration = Duration::from_hours(24);

/// An empty value is one that was not given.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct DriftQuery {
    /// Whose runs to compare
    #[arg(long)]
    pub agent: Option<String>,
    /// What tells the two sides apart: version (the default, unless a side is FROM..TO), prompt_version, model or time
    #[arg(long, requires = "agent")]
    pub by: Option<String>,
    /// The earlier value, or FROM..TO such as 7d..1d. By default, what came before the candidate
    #[arg(long, requires = "agent")]
    pub baseline: Option<String>,
    /// The later value, or FROM..TO such as 6h..now. By default the newest value, or the last day
    #[arg(long, requires = "agent")]
    pub candidate: Option<String>,
    /// Only runs in this environment
    #[arg(long)]
    pub environment: Option<String>,
    /// Only runs of this version
    #[arg(
        long = "agent-version",
        id = "agent_version",
        value_name = "VERSION",
        requires = "agent"
    )]
    pub version: Option<String>,
    /// Only runs of this prompt version
    #[arg(long, requires = "agent")]
    pub prompt_version: Option<String>,
    /// Only runs of this model
    #[arg(long, requires = "agent")]
    pub model: Option<String>,
    /// By time: keep only this much of each of the baseline's days, such as 6h
    #[arg(long, requires = "agent")]
    pub daily: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Comparison {
    pub agent: String,
    pub by: By,
    pub baseline: Side,
    pub candidate: Side,
    /// False with too few runs, which is no verdict.
    pub enough_runs: bool,
    pub drifted: bool,
    /// The chance that an unchanged agent differs this much in any measure; null with too few runs.
    pub p_value: Option<f64>,
    /// The answer in a sentence.
    pub summary: String,
    /// What moved, the most telling first.
    pub changes: Vec<Change>,
    /// The headline measures that are not among the changes.
    pub steady: Vec<Change>,
    /// What there is to compare, the newest first. Empty by time.
    pub values: Vec<LabelValue>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Side {
    /// A label's value, or FROM..TO. Null if there is none to take by default.
    pub value: Option<String>,
    /// How many were compared.
    pub runs: usize,
    /// The console's list of them, if there are any. Its query also works on `/api/v1/runs`.
    pub runs_path: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct LabelValue {
    pub value: String,
    pub runs: u64,
    pub first_seen: Time,
    pub last_seen: Time,
}

/// A question that makes sense.
pub struct Checked {
    scope: Scope,
    by: By,
    names: [Option<String>; 2],
    sides: [Selection; 2],
}

fn given(text: &Option<String>) -> Option<String> {
    text.clone().filter(|text| !text.is_empty())
}

/// To the second.
pub fn show_period(period: &Range<Time>) -> String {
    let [start, end] = [period.start, period.end].map(|time| Time(time.0 - time.0 % 1_000_000_000));
    format!("{start}..{end}")
}

pub fn parse_period(name: &str, text: &str, now: Time) -> Result<Range<Time>, String> {
    let (from, to) = text.split_once("..").ok_or_else(|| {
        format!("{name}: expected FROM..TO, such as 7d..1d or 2026-03-01..now, not {text:?}")
    })?;
    let end = |text: &str| match text.trim() {
        "" | "now" => Ok(now),
        text => parse_time(text).map_err(|error| format!("{name}: {error}")),
    };
    let period = end(from)?..end(to)?;
    if period.is_empty() {
        return Err(format!("{name}: {text:?} must start before it ends"));
    }
    Ok(period)
}

impl DriftQuery {
    /// The error names what cannot be read.
    pub fn check(&self, now: Time) -> Result<Checked, String> {
        let agent = given(&self.agent).ok_or("agent: name the agent to compare")?;
        let mut names = [&self.baseline, &self.candidate].map(given);
        let is_period = |name: &String| parse_period("", name, now).is_ok();
        let implied = if names.iter().flatten().any(is_period) { By::Time } else { By::Version };
        let by = given(&self.by).map_or(Ok(implied), |text| {
            By::parse(&text.to_ascii_lowercase().replace('-', "_")).ok_or_else(|| {
                format!("by: {text:?} is not one of version, prompt_version, model, time")
            })
        })?;
        let all = Selection {
            labels: [&self.version, &self.prompt_version, &self.model].map(given),
            period: Time(0)..Time(u64::MAX),
            daily: None,
            pick: if by == By::Time { Pick::Spread } else { Pick::Latest },
            limit: SAMPLE,
        };
        let mut sides = [all.clone(), all];
        if by == By::Time {
            let later = parse_period("candidate", names[1].as_deref().unwrap_or("1d..now"), now)?;
            let earlier = match &names[0] {
                Some(text) => parse_period("baseline", text, now)?,
                None => later.start.minus(7 * DAY)..later.start,
            };
            let daily = given(&self.daily).map(|text| humantime::parse_duration(&text));
            sides[0].daily = daily.transpose().map_err(|error| format!("daily: {error}"))?;
            names = [&earlier, &later].map(|period| Some(show_period(period)));
            (sides[0].period, sides[1].period) = (earlier, later);
        }
        let environment = given(&self.environment).unwrap_or_default();
        Ok(Checked { scope: Scope { agent, environment, imported: true }, by, names, sides })
    }
}

pub async fn answer(store: &Store, question: Checked) -> anyhow::Result<Comparison> {
    let Checked { scope, by, mut names, mut sides } = question;
    let mut values: Vec<LabelValue> = Vec::new();
    let mut has_no_runs = false;
    if let Some(label) = By::LABELS.iter().position(|label| *label == by) {
        let sql = include_str!("values.sql").replace("/* label */", by.as_str());
        values = select(sample::query(store, &sql, &scope, &sides[0])).await?;
        has_no_runs = values.is_empty();
        values.retain(|it| !it.value.is_empty());
        let [baseline, candidate] = names;
        let newest_first = || values.iter().map(|it| it.value.clone());
        let candidate =
            candidate.or_else(|| newest_first().find(|it| Some(it) != baseline.as_ref()));
        let before = || newest_first().skip_while(|it| Some(it) != candidate.as_ref()).nth(1);
        names = [baseline.or_else(before), candidate];
        for (side, name) in sides.iter_mut().zip(&names) {
            side.labels[label] = name.clone();
            if name.is_none() {
                side.limit = 0;
            }
        }
    }
    let (verdict, samples) = sample::judge(store, &scope, sides.each_ref(), ASKED).await?;
    let [baseline, candidate] = [0, 1].map(|at| Side {
        value: names[at].take(),
        runs: samples[at].runs,
        runs_path: samples[at].filter.as_ref().map(|runs| runs.link(Sort::Newest)),
    });
    let summary = if has_no_runs {
        format!("Nothing to compare: no finished run of an agent named {:?} matches.", scope.agent)
    } else {
        summary(&verdict, by, &baseline, &candidate)
    };
    Ok(Comparison {
        summary,
        agent: scope.agent,
        enough_runs: verdict.p_value.is_some(),
        drifted: verdict.drifted(),
        p_value: verdict.p_value,
        changes: verdict.changes,
        steady: verdict.steady,
        by,
        baseline,
        candidate,
        values,
    })
}

fn summary(verdict: &DriftResult, by: By, baseline: &Side, candidate: &Side) -> String {
    let (Some(earlier), Some(later)) = (&baseline.value, &candidate.value) else {
        return format!("Nothing to compare: there are no runs of an earlier {}.", by.noun());
    };
    match verdict.p_value {
        None => format!(
            "Too few runs to say: {earlier} has {} and {later} has {}, and each needs {MIN_RUNS}.",
            baseline.runs, candidate.runs
        ),
        Some(_) if verdict.drifted() => format!("Drifted: {}", verdict.what_moved()),
        Some(p_value) if p_value <= ASKED => {
            "No drift: what differs is too small to matter.".into()
        }
        Some(_) => "No drift: the two differ no more than this agent's runs do by chance.".into(),
    }
}
