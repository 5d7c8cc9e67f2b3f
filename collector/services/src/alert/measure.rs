//! The named measures: the one definition behind thresholds, backtests and `/metrics`.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use spanwarden_core::model::FindingKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// 0 to 1.
    Share,
    Seconds,
    Dollars,
    Number,
}

#[derive(Clone, Debug)]
pub struct Measure {
    pub name: String,
    pub unit: Unit,
    /// An aggregate over the `runs` view; null or NaN where there is nothing to measure.
    pub sql: String,
    pub help: String,
    /// A sum, which is 0 where there are no runs.
    pub is_total: bool,
    /// The filter of the runs API that shows the runs which made it bad.
    pub culprits: Option<(&'static str, String)>,
}

pub static MEASURES: LazyLock<Vec<Measure>> = LazyLock::new(|| {
    use Unit::{Dollars, Number, Seconds, Share};
    let measure = |name: &str, unit, sql: &str, help: &str| Measure {
        name: name.into(),
        unit,
        sql: sql.into(),
        help: help.into(),
        is_total: false,
        culprits: None,
    };
    let total =
        |name, unit, sql, help| Measure { is_total: true, ..measure(name, unit, sql, help) };
    let share = |name: &str, sql: &str, help: &str, (filter, value): (&'static str, &str)| {
        Measure { culprits: Some((filter, value.into())), ..measure(name, Share, sql, help) }
    };
    let of_ended = |outcome| {
        format!("countIf(outcome = '{outcome}') / countIf(outcome IN ('success', 'error'))")
    };
    let (failed, unhealthy) = (("outcome", "error"), ("max_health", "0.8"));
    let mut all = vec![
        total("runs", Number, "count()", "Runs that ended"),
        share("success_rate", &of_ended("success"), "Share of runs that reported success", failed),
        share("error_rate", &of_ended("error"), "Share of runs that reported an error", failed),
        share(
            "incomplete_share",
            "avg(outcome = 'incomplete')",
            "Share of runs that paused or never finished",
            ("outcome", "incomplete"),
        ),
        share("healthy_share", "avg(health >= 0.8)", "Share of runs that are healthy", unhealthy),
        measure("latency_mean", Seconds, "avg(duration_ms) / 1000", "Mean time of a run"),
        measure(
            "latency_median",
            Seconds,
            "quantileExactInclusive(0.5)(duration_ms) / 1000",
            "Median time of a run",
        ),
        measure(
            "latency_p95",
            Seconds,
            "quantileExactInclusive(0.95)(duration_ms) / 1000",
            "95th percentile of a run's time",
        ),
        total("tokens", Number, "sum(input_tokens + output_tokens)", "Tokens in and out"),
        measure("tokens_per_run", Number, "avg(input_tokens + output_tokens)", "Tokens a run"),
        total("cost", Dollars, "sum(cost_usd)", "Cost of the calls whose prices are known"),
        measure("cost_per_run", Dollars, "avg(cost_usd)", "Cost of the priced calls of a run"),
        measure("steps_per_run", Number, "avg(step_count)", "Steps a run"),
        total("tool_calls", Number, "sum(tool_calls)", "Tool calls"),
        measure(
            "tool_failure_rate",
            Share,
            "sum(tool_errors) / sum(tool_calls)",
            "Share of tool calls that failed",
        ),
        measure(
            "cache_share",
            Share,
            "sum(cached_input_tokens) / sum(input_tokens)",
            "Share of input tokens read from the cache",
        ),
        share(
            "failed_evaluation_share",
            r#"avgIf(position(detail, '"name":"evaluation","score":0.25,"reason"') > 0, position(detail, '"evaluations":[{') > 0)"#,
            "Share of evaluated runs that failed an evaluation",
            ("failed_evaluation", "any"),
        ),
        measure("max_risk", Number, "max(risk)", "The highest risk of a step"),
        share(
            "flagged_share",
            "avg(notEmpty(flags))",
            "Share of runs with any flag",
            ("flag", "any"),
        ),
    ];
    all.extend(FindingKind::ALL.iter().map(|flag| {
        share(
            &format!("{flag}_share"),
            &format!("avg(has(flags, '{flag}'))"),
            &format!("Share of runs with the flag {flag}"),
            ("flag", flag.as_str()),
        )
    }));
    all
});

impl Measure {
    /// `evaluation.NAME.failure_rate` or `evaluation.NAME.score`, over the runs that have it.
    fn of_evaluation(name: &str) -> Option<Self> {
        let (evaluation, figure) = name.strip_prefix("evaluation.")?.rsplit_once('.')?;
        let latest = format!(
            "arrayLast(it -> JSONExtractString(it, 'name') = unhex('{}'), JSONExtractArrayRaw(detail, 'evaluations'))",
            hex::encode(evaluation)
        );
        let (unit, key, filter) = match figure {
            "failure_rate" => (Unit::Share, "'failed', 'Nullable(Bool)'", "failed_evaluation"),
            "score" => (Unit::Number, "'score', 'Nullable(Float64)'", "evaluation"),
            _ => return None,
        };
        Some(Self {
            name: name.to_owned(),
            unit,
            sql: format!("avg(JSONExtract({latest}, {key}))"),
            help: String::new(),
            is_total: false,
            culprits: Some((filter, evaluation.to_owned())),
        })
    }
}

impl Unit {
    pub fn show(self, value: f64) -> String {
        let rounded =
            |value: f64, places: i32| (value * 10f64.powi(places)).round() / 10f64.powi(places);
        match self {
            Self::Share => format!("{}%", rounded(100.0 * value, 1)),
            Self::Seconds => format!("{}s", rounded(value, if value < 10.0 { 3 } else { 1 })),
            Self::Dollars if value < 1.0 => format!("${}", rounded(value, 4)),
            Self::Dollars => format!("${value:.2}"),
            Self::Number => rounded(value, if value.abs() < 1.0 { 4 } else { 2 }).to_string(),
        }
    }

    fn read(self, text: &str) -> Result<f64, &'static str> {
        let number = |text: &str| {
            text.trim().parse::<f64>().ok().filter(|number| number.is_finite() && *number >= 0.0)
        };
        match self {
            Self::Share => text
                .strip_suffix('%')
                .map_or_else(|| number(text), |percent| Some(number(percent)? / 100.0))
                .filter(|share| *share <= 1.0)
                .ok_or("a share, such as 0.9 or 90%"),
            Self::Seconds => number(text)
                .or_else(|| Some(humantime::parse_duration(text).ok()?.as_secs_f64()))
                .ok_or("a time, such as 30s or 2m"),
            Self::Dollars => number(text.strip_prefix('$').unwrap_or(text))
                .ok_or("an amount in US dollars, such as 0.50 or $20"),
            Self::Number => number(text).ok_or("a number, such as 1500 or 2e6"),
        }
    }
}

/// A rule's `expr`, such as `success_rate < 90%`.
#[derive(Debug)]
pub struct Comparison {
    pub measure: Measure,
    operator: &'static str,
    limit: f64,
}

impl Comparison {
    pub fn holds(&self, value: f64) -> bool {
        match self.operator {
            "<" => value < self.limit,
            "<=" => value <= self.limit,
            ">" => value > self.limit,
            ">=" => value >= self.limit,
            "==" => value == self.limit,
            _ => value != self.limit,
        }
    }

    /// Such as `below 90%`.
    pub fn bound(&self) -> String {
        let words = match self.operator {
            "<" => "below",
            "<=" => "at or below",
            ">" => "above",
            ">=" => "at or above",
            "==" => "exactly",
            _ => "other than",
        };
        format!("{words} {}", self.measure.unit.show(self.limit))
    }
}

impl FromStr for Comparison {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let malformed = || {
            format!(
                "{text:?} is not a measure, a comparison and a number, such as `success_rate < 90%`; \
                 labels go under `match` and the time under `window`"
            )
        };
        if text.contains(['(', '{', '[']) {
            return Err(malformed());
        }
        let (name, rest) = text.split_at(text.find(['<', '>', '=', '!']).ok_or_else(malformed)?);
        let operator =
            ["<=", ">=", "==", "!=", "<", ">"].into_iter().find(|it| rest.starts_with(it));
        let operator = operator.ok_or_else(malformed)?;
        let (name, limit) = (name.trim(), rest[operator.len()..].trim());
        let measure = MEASURES.iter().find(|measure| measure.name.eq_ignore_ascii_case(name));
        let measure =
            measure.cloned().or_else(|| Measure::of_evaluation(name)).ok_or_else(|| {
                let names: Vec<&str> =
                    MEASURES.iter().map(|measure| measure.name.as_str()).collect();
                let of_one = "evaluation.NAME.failure_rate and evaluation.NAME.score";
                format!("there is no measure {name:?}; there are {}, {of_one}", names.join(", "))
            })?;
        let limit = (measure.unit.read(limit))
            .map_err(|wanted| format!("{name} is compared with {wanted}, not {limit:?}"))?;
        Ok(Self { measure, operator, limit })
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.measure.name, self.operator, self.measure.unit.show(self.limit))
    }
}
