//! The named measures: the one definition behind thresholds, backtests and `/metrics`.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use spanwarden_core::model::FindingKind;
use spanwarden_store::listing::Sort;
use spanwarden_store::runs::RunFilter;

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
    /// Whether more of it is better.
    is_good: bool,
    /// The runs that it is taken over.
    counted: RunFilter,
    /// The runs that make it worse.
    culprits: RunFilter,
    worst_first: Sort,
}

impl Measure {
    fn new(name: &str, unit: Unit, sql: &str, help: &str) -> Self {
        Self {
            name: name.into(),
            unit,
            sql: sql.into(),
            help: help.into(),
            is_total: false,
            is_good: false,
            counted: RunFilter::default(),
            culprits: RunFilter::default(),
            worst_first: Sort::Newest,
        }
    }

    fn good(self) -> Self {
        Self { is_good: true, ..self }
    }

    fn ranked_by(self, worst_first: Sort) -> Self {
        Self { worst_first, ..self }
    }
}

pub static MEASURES: LazyLock<Vec<Measure>> = LazyLock::new(|| {
    use Unit::{Dollars, Number, Seconds, Share};
    let measure = Measure::new;
    let total =
        |name, unit, sql, help| Measure { is_total: true, ..measure(name, unit, sql, help) };
    let share = |name: &str, sql: &str, help: &str, culprits: RunFilter| Measure {
        culprits,
        ..measure(name, Share, sql, help)
    };
    let (all_runs, any) = (RunFilter::default, || Some("any".to_owned()));
    let ended_in = |outcome: &str| RunFilter { outcome: Some(outcome.into()), ..all_runs() };
    let flagged = |flag: &str| RunFilter { flag: Some(flag.into()), ..all_runs() };
    let of_ended = |outcome| {
        format!("countIf(outcome = '{outcome}') / countIf(outcome IN ('success', 'error'))")
    };
    let mut all = vec![
        total("runs", Number, "count()", "Runs that ended"),
        share(
            "success_rate",
            &of_ended("success"),
            "Share of runs that reported success",
            ended_in("error"),
        )
        .good(),
        share(
            "error_rate",
            &of_ended("error"),
            "Share of runs that reported an error",
            ended_in("error"),
        ),
        share(
            "incomplete_share",
            "avg(outcome = 'incomplete')",
            "Share of runs that paused or never finished",
            ended_in("incomplete"),
        ),
        share(
            "healthy_share",
            "avg(health >= 0.8)",
            "Share of runs that are healthy",
            RunFilter { max_health: Some("0.8".into()), ..all_runs() },
        )
        .good()
        .ranked_by(Sort::Health),
        measure("latency_mean", Seconds, "avg(duration_ms) / 1000", "Mean time of a run")
            .ranked_by(Sort::Duration),
        measure(
            "latency_median",
            Seconds,
            "quantileExactInclusive(0.5)(duration_ms) / 1000",
            "Median time of a run",
        )
        .ranked_by(Sort::Duration),
        measure(
            "latency_p95",
            Seconds,
            "quantileExactInclusive(0.95)(duration_ms) / 1000",
            "95th percentile of a run's time",
        )
        .ranked_by(Sort::Duration),
        total("tokens", Number, "sum(input_tokens + output_tokens)", "Tokens in and out")
            .ranked_by(Sort::Tokens),
        measure("tokens_per_run", Number, "avg(input_tokens + output_tokens)", "Tokens a run")
            .ranked_by(Sort::Tokens),
        total("cost", Dollars, "sum(cost_usd)", "Cost of the calls whose prices are known")
            .ranked_by(Sort::Cost),
        measure("cost_per_run", Dollars, "avg(cost_usd)", "Cost of the priced calls of a run")
            .ranked_by(Sort::Cost),
        measure("steps_per_run", Number, "avg(step_count)", "Steps a run").ranked_by(Sort::Steps),
        total("tool_calls", Number, "sum(tool_calls)", "Tool calls").ranked_by(Sort::Steps),
        share(
            "tool_failure_rate",
            "sum(tool_errors) / sum(tool_calls)",
            "Share of tool calls that failed",
            RunFilter { failed_tool: any(), ..all_runs() },
        ),
        measure(
            "cache_share",
            Share,
            "sum(cached_input_tokens) / sum(input_tokens)",
            "Share of input tokens read from the cache",
        )
        .good()
        .ranked_by(Sort::Tokens),
        Measure {
            counted: RunFilter { evaluation: any(), ..all_runs() },
            ..share(
                "failed_evaluation_share",
                r#"avgIf(position(detail, '"name":"evaluation","score":0.25,"reason"') > 0, position(detail, '"evaluations":[{') > 0)"#,
                "Share of evaluated runs that failed an evaluation",
                RunFilter { failed_evaluation: any(), ..all_runs() },
            )
        },
        measure("max_risk", Number, "max(risk)", "The highest risk of a step")
            .ranked_by(Sort::Risk),
        share(
            "flagged_share",
            "avg(notEmpty(flags))",
            "Share of runs with any flag",
            flagged("any"),
        ),
    ];
    all.extend(FindingKind::ALL.iter().map(|flag| {
        share(
            &format!("{flag}_share"),
            &format!("avg(has(flags, '{flag}'))"),
            &format!("Share of runs with the flag {flag}"),
            flagged(flag.as_str()),
        )
    }));
    all
});

impl Measure {
    /// `evaluation.NAME.failure_rate` or `evaluation.NAME.score`, over the runs that have it.
    fn of_evaluation(name: &str) -> Option<Self> {
        let (evaluation, figure) = name.strip_prefix("evaluation.")?.rsplit_once('.')?;
        // As `Evaluation::latest`: the last of each step stands, and of those a failed one counts.
        let given = format!(
            "arrayFilter(it -> JSONExtractString(it, 'name') = unhex('{}'), arrayReverse(JSONExtractArrayRaw(detail, 'evaluations')))",
            hex::encode(evaluation)
        );
        let standing = format!(
            "arrayFilter((it, number) -> number = 1, {given}, arrayEnumerateUniq(arrayMap(it -> JSONExtractString(it, 'step_id'), {given})))"
        );
        let latest = format!(
            "arrayConcat(arrayFilter(it -> JSONExtractBool(it, 'failed'), {standing}), {standing})[1]"
        );
        let mean = |unit, key: &str| {
            Self::new(name, unit, &format!("avg(JSONExtract({latest}, {key}))"), "")
        };
        let named = Some(evaluation.to_owned());
        let counted = RunFilter { evaluation: named.clone(), ..RunFilter::default() };
        let (measure, culprits) = match figure {
            "failure_rate" => (
                mean(Unit::Share, "'failed', 'Nullable(Bool)'"),
                RunFilter { failed_evaluation: named, ..RunFilter::default() },
            ),
            "score" => (mean(Unit::Number, "'score', 'Nullable(Float64)'").good(), counted.clone()),
            _ => return None,
        };
        Some(Self { counted, culprits, ..measure })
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
    /// The runs that make it hold, worst first. If it holds when things go well, all that count.
    pub fn culprits(&self) -> (RunFilter, Sort) {
        let Measure { is_good, counted, culprits, worst_first, .. } = &self.measure;
        if !self.operator.starts_with(if *is_good { '<' } else { '>' }) {
            return (counted.clone(), Sort::Newest);
        }
        let (mut culprits, is_strict) = (culprits.clone(), self.operator == ">");
        match worst_first {
            Sort::Duration => {
                let least = if is_strict { self.limit } else { (self.limit - 1e-6).max(0.0) };
                culprits.slower_than = Some(format!("{least}s"));
            }
            Sort::Risk => {
                let least = if is_strict { self.limit.floor() + 1.0 } else { self.limit.ceil() };
                culprits.min_risk = Some(least.to_string());
            }
            _ => {}
        }
        (culprits, *worst_first)
    }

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
