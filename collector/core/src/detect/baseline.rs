//! What is usual for an agent, and runs that are far from it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::normal::{self, Normal};
use super::rule::Rule;
use crate::model::{Finding, FindingKind, Outcome, RunSummary, Severity};

/// An outlier is this many times the median, and this many times the 90th percentile. The second
/// keeps quiet about an agent that does small tasks and large ones.
const TIMES_MEDIAN: f64 = 5.0;
const TIMES_HIGH: f64 = 4.0;

/// Quantiles of an agent's latest runs. A few wild runs among them move neither.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Baseline {
    pub steps: Option<Usual>,
    pub tokens: Option<Usual>,
    pub cost_usd: Option<Usual>,
    pub seconds: Option<Usual>,
    pub tool_errors: Option<Usual>,
    #[serde(skip)]
    pub normal: Option<Arc<Normal>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Usual {
    pub runs: usize,
    pub median: f64,
    pub p90: f64,
}

struct Measure {
    rule: Rule,
    unit: &'static str,
    /// Less than this is not worth anyone's attention, however unusual.
    floor: f64,
    /// `None` where the run does not report it.
    read: fn(&RunSummary) -> Option<f64>,
}

const fn rule(id: &'static str, summary: &'static str) -> Rule {
    let hint =
        "This is taking far more than such tasks usually do. Check that you are still on the task.";
    Rule::new(id, FindingKind::Outlier, Severity::Warning, summary, hint)
}

/// In the order of the fields of [`Baseline`].
static MEASURES: [Measure; 5] = [
    Measure {
        rule: rule("outlier.steps", "The run took far more steps than the agent usually does."),
        unit: "steps",
        floor: 30.0,
        read: |run| Some(run.step_count.into()),
    },
    Measure {
        rule: rule("outlier.tokens", "The run used far more tokens than the agent usually does."),
        unit: "tokens",
        floor: 50_000.0,
        read: |run| Some(run.usage.total() as f64).filter(|tokens| *tokens > 0.0),
    },
    Measure {
        rule: rule("outlier.cost", "The run cost far more than the agent's runs usually do."),
        unit: "USD",
        floor: 0.5,
        read: |run| run.cost_usd.filter(|cost| *cost > 0.0),
    },
    Measure {
        rule: rule("outlier.duration", "The run took far longer than the agent usually does."),
        unit: "seconds",
        floor: 60.0,
        read: |run| Some(run.duration_ms / 1000.0),
    },
    Measure {
        rule: rule("outlier.tool-errors", "Far more calls failed than usually do for the agent."),
        unit: "failed calls",
        floor: 10.0,
        read: |run| Some(run.tool_errors.into()),
    },
];

pub fn rules() -> impl Iterator<Item = &'static Rule> {
    MEASURES.iter().map(|measure| &measure.rule).chain(normal::rules())
}

impl Baseline {
    /// How many of the latest runs count.
    pub const WINDOW: usize = 500;
    /// With less history than this, nothing is an outlier.
    pub const MIN_RUNS: usize = 30;

    /// From one agent's runs, in any order. Those still running are left out.
    pub fn of(runs: &[RunSummary]) -> Self {
        let mut ended: Vec<_> = runs.iter().filter(|run| run.outcome != Outcome::Running).collect();
        ended.sort_unstable_by_key(|run| std::cmp::Reverse((run.start_time, run.trace_id)));
        ended.truncate(Self::WINDOW);
        let [steps, tokens, cost_usd, seconds, tool_errors] = MEASURES.each_ref().map(|measure| {
            let mut values: Vec<f64> = ended.iter().filter_map(|run| (measure.read)(run)).collect();
            values.sort_unstable_by(f64::total_cmp);
            let runs = values.len();
            (runs >= Self::MIN_RUNS).then(|| Usual {
                runs,
                median: values[runs / 2],
                p90: values[runs * 9 / 10],
            })
        });
        Self { steps, tokens, cost_usd, seconds, tool_errors, normal: None }
    }

    pub(super) fn outliers(&self, run: &RunSummary) -> impl Iterator<Item = Finding> {
        let usual = [self.steps, self.tokens, self.cost_usd, self.seconds, self.tool_errors];
        MEASURES.iter().zip(usual).filter_map(|(measure, usual)| {
            let (Usual { runs, median, p90 }, value) = (usual?, (measure.read)(run)?);
            (value > measure.floor.max(TIMES_MEDIAN * median).max(TIMES_HIGH * p90)).then(|| {
                let [value, median, p90] = [value, median, p90].map(|it| (it * 1e3).round() / 1e3);
                let evidence = format!("median {median}, 90th percentile {p90}, over {runs} runs");
                let message = format!(
                    "The run came to {value} {}, where {median} is usual for this agent.",
                    measure.unit
                );
                measure.rule.finding(Vec::new(), &evidence, message)
            })
        })
    }
}
