//! Whether a difference is large enough to matter, and how to say it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::profile::{Feature, Measure};
use super::shape::RESULT;
use super::sign::Sign;
use super::table::Column;
use crate::model::{head, named_enum};

const MAX_NAME_BYTES: usize = 80;

named_enum! {
    /// Shares (0 to 1), scores and counts a run are means over runs. The others are medians.
    Unit {
        Share = "share",
        PerRun = "per_run",
        Tokens = "tokens",
        Bytes = "bytes",
        Milliseconds = "milliseconds",
        Dollars = "dollars",
        Score = "score",
    }
}

impl Unit {
    pub(super) fn of(measure: Measure) -> Self {
        use Measure as M;
        match measure {
            M::ToolCalls | M::ToolOrder | M::ToolErrors | M::ModelErrors | M::Steps => Self::PerRun,
            M::RunErrors | M::Findings | M::ArgumentShape | M::ReplyShape => Self::Share,
            M::ParallelCalls | M::Narration | M::FailedEvaluations | M::CacheShare => Self::Share,
            M::Cost => Self::Dollars,
            M::Scores | M::Health => Self::Score,
            M::InputTokens | M::OutputTokens => Self::Tokens,
            M::AnswerLength | M::ReplyLength => Self::Bytes,
            M::Duration | M::ModelLatency => Self::Milliseconds,
        }
    }

    fn show(self, value: f64) -> String {
        match self {
            Self::Share => format!("{:.0}%", value * 100.0),
            Self::PerRun if value > 0.0 && value < 0.95 => format!("{value:.2}"),
            Self::PerRun => format!("{value:.1}"),
            Self::Milliseconds if value >= 1e3 => format!("{:.1} s", value / 1e3),
            Self::Milliseconds => format!("{value:.0} ms"),
            Self::Dollars if value < 0.1 => format!("${value:.4}"),
            Self::Dollars => format!("${value:.2}"),
            Self::Score => format!("{value:.2}"),
            Self::Tokens | Self::Bytes => format!("{value:.0}"),
        }
    }
}

/// One measure in the two samples.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Change {
    pub measure: Measure,
    /// The tool, the evaluation or the kind of finding, if the measure is about one.
    pub subject: Option<String>,
    pub baseline: f64,
    pub candidate: f64,
    pub unit: Unit,
    /// Corrected for all the measures that were tested.
    pub p_value: f64,
    /// Such as "`search_docs` went from 1.1 to 3.4 calls a run".
    pub summary: String,
    /// How many of the candidate's runs are past the baseline's figure, the way that it moved.
    pub shown_by: usize,
    /// The console's list of those runs, if there are any. Its query also works on `/api/v1/runs`.
    pub runs_path: Option<String>,
    /// Set if it moved. Whoever knows where the samples came from makes the two above of it.
    #[serde(skip)]
    pub sign: Option<Sign>,
}

/// The difference as a multiple of the least that matters.
pub(super) fn effect(column: &Column<'_>) -> f64 {
    let measure = column.feature.measure;
    // It must pass both an amount and a share of the smaller figure.
    let (amount, share) = match (measure, Unit::of(measure)) {
        (Measure::RunErrors | Measure::Findings | Measure::FailedEvaluations, _) => (0.05, 0.5),
        (_, Unit::Score) => (0.05, 0.1),
        (_, Unit::Dollars) => (0.0001, 0.25),
        (Measure::ToolErrors | Measure::ModelErrors, _) => (0.1, 0.5),
        (_, Unit::Share) => (0.15, 0.0),
        (_, Unit::PerRun) => (0.2, 0.25),
        (_, Unit::Tokens | Unit::Bytes) => (10.0, 0.25),
        (_, Unit::Milliseconds) => (200.0, 0.5),
    };
    // Negative if a few extreme runs pull the mean against the rest.
    let difference = (column.candidate - column.baseline) * column.z.signum();
    difference / f64::max(amount, share * column.baseline.min(column.candidate))
}

/// `moved` has the strongest first. A form that took the place of another is one change.
pub(super) fn describe(moved: &[(&Column<'_>, f64)]) -> Vec<Change> {
    let replaces = |new: &Column<'_>, old: &Column<'_>| {
        let (key, _) = key_and_form(new.feature);
        (new.z > 0.0 && old.z < 0.0 && !matches!(key, "" | "has"))
            && (new.feature.measure, &new.feature.subject)
                == (old.feature.measure, &old.feature.subject)
            && key == key_and_form(old.feature).0
    };
    let mut changes = Vec::new();
    for &(column, p_value) in moved {
        if moved.iter().any(|(new, _)| replaces(new, column)) {
            continue;
        }
        let mut change = Change { sign: Some(Sign::of(column)), ..Change::new(column, p_value) };
        if let Some((old, _)) = moved.iter().find(|(old, _)| replaces(column, old)) {
            let [before, after] = [old.baseline, column.candidate].map(|it| Unit::Share.show(it));
            change.summary = format!(
                "{} went from {} ({before} of {}) to {} ({after})",
                shaped_thing(column.feature),
                form_words(old.feature),
                if column.feature.subject.is_empty() { "replies" } else { "calls" },
                form_words(column.feature),
            );
        }
        changes.push(change);
    }
    changes.sort_by_key(|change| change.measure);
    changes
}

impl Change {
    pub(super) fn new(column: &Column<'_>, p_value: f64) -> Self {
        let &Column { feature, baseline, candidate, .. } = column;
        let unit = Unit::of(feature.measure);
        let (what, of) = words(feature);
        let summary = match [baseline, candidate].map(|value| unit.show(value)) {
            [before, after] if before == after => format!("{what} stayed at {after}{of}"),
            [before, after] => format!("{what} went from {before} to {after}{of}"),
        };
        Self {
            summary,
            measure: feature.measure,
            subject: Some(feature.subject.clone()).filter(|subject| !subject.is_empty()),
            baseline,
            candidate,
            unit,
            p_value,
            shown_by: 0,
            runs_path: None,
            sign: None,
        }
    }
}

fn quoted(name: &str) -> String {
    format!("`{}`", head(name, MAX_NAME_BYTES))
}

/// What goes before the figures, and after them.
fn words(feature: &Feature) -> (String, &'static str) {
    let (subject, detail) = (quoted(&feature.subject), quoted(&feature.detail));
    let plain = |what: &str, of| (what.to_owned(), of);
    match feature.measure {
        Measure::RunErrors => plain("failures", " of runs"),
        Measure::Findings => (format!("the flag {subject}"), " of runs"),
        Measure::FailedEvaluations => (format!("failing {subject}"), " of the runs that have it"),
        Measure::Scores => (format!("the mean score of {subject}"), ""),
        Measure::Health => plain("mean health", ""),
        Measure::Cost => plain("median cost", " a run"),
        Measure::CacheShare => plain("input read from the cache", ""),
        Measure::ToolCalls => (subject, " calls a run"),
        Measure::ToolErrors if feature.subject.is_empty() => plain("failed tool calls", " a run"),
        Measure::ToolErrors => (format!("failed calls to {subject}"), " a run"),
        Measure::ModelErrors => plain("failed model calls", " a run"),
        Measure::ToolOrder if feature.subject.is_empty() => {
            (format!("starting with {detail}"), " times a run")
        }
        Measure::ToolOrder if feature.detail.is_empty() => {
            (format!("ending with {subject}"), " times a run")
        }
        Measure::ToolOrder => (format!("{detail} straight after {subject}"), " times a run"),
        Measure::ArgumentShape => {
            (format!("{} as {}", shaped_thing(feature), form_words(feature)), " of calls")
        }
        Measure::ReplyShape => {
            let link = match key_and_form(feature).0 {
                "reply" => "in",
                "end" => "ending with",
                _ => "with",
            };
            (format!("replies {link} {}", form_words(feature)), "")
        }
        Measure::Steps => plain("steps", " a run"),
        Measure::ParallelCalls => plain("calling several tools at once", " of turns"),
        Measure::Narration => plain("writing text beside a tool call", " of turns"),
        Measure::AnswerLength => plain("the median answer", " bytes"),
        Measure::ReplyLength => plain("the median reply", " bytes"),
        Measure::InputTokens => plain("median input", " tokens a run"),
        Measure::OutputTokens => plain("median output", " tokens a run"),
        Measure::Duration => plain("the median run", ""),
        Measure::ModelLatency => plain("the median model call", ""),
    }
}

/// Empty unless the feature is a shape.
fn key_and_form(feature: &Feature) -> (&str, &str) {
    let is_shape = matches!(feature.measure, Measure::ArgumentShape | Measure::ReplyShape);
    feature.detail.split_once(':').filter(|_| is_shape).unwrap_or_default()
}

fn shaped_thing(feature: &Feature) -> String {
    let tool = quoted(&feature.subject);
    match (feature.measure, key_and_form(feature).0) {
        (Measure::ReplyShape, "date") => "the date format".into(),
        (Measure::ReplyShape, "end") => "the ending".into(),
        (Measure::ReplyShape, _) => "the reply format".into(),
        (_, RESULT) => format!("the result of {tool}"),
        (_, key) => format!("{} of {tool}", quoted(key)),
    }
}

fn form_words(feature: &Feature) -> String {
    let form = key_and_form(feature).1;
    let example = match form {
        "iso-date" => "2025-01-31",
        "iso-datetime" => "2025-01-31T09:30",
        "date-and-time" => "2025-01-31 09:30",
        "year-first-date" => "2025/01/31",
        "slash-date" => "01/31/2025",
        "dotted-date" => "31.01.2025",
        "dashed-date" => "31-01-2025",
        "full-stop" | "question" | "colon" | "list" | "heading" | "table" => {
            return format!("a {}", form.replace('-', " "));
        }
        _ => return form.replace('-', " "),
    };
    format!("a date like {example}")
}
