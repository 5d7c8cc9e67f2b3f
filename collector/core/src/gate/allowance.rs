//! A run's budgets at the gate. A spent one asks a person, whose approval grants it anew.

use super::{Gate, Memory};
use crate::detect::budget;
use crate::detect::rule::Rule;
use crate::model::{Finding, Step};

static BUDGETS: [(&Rule, &str); 5] = [
    (&budget::TOOL_CALLS, "tool calls"),
    (&budget::STEPS, "steps"),
    (&budget::DURATION, "seconds"),
    (&budget::TOKENS, "tokens"),
    (&budget::COST, "USD"),
];

/// One figure for each of [`BUDGETS`].
pub(super) type Amounts = [f64; 5];

impl Gate<'_> {
    /// What the run has used, if it makes one more call.
    fn used(&self, memory: &Memory) -> Amounts {
        let calls = f64::from(memory.calls.made + 1);
        // By one clock each, since the agent's may differ from ours.
        let elapsed = memory.waits.working_time(memory.began, self.now).max(memory.traced_time);
        let tokens = memory.summary.usage.total() as f64;
        [
            calls,
            calls + f64::from(memory.other_steps),
            elapsed.as_secs_f64(),
            tokens,
            memory.cost_usd,
        ]
    }

    /// A finding for each budget that the run has used up.
    pub(super) fn spent_budgets(&self, memory: &Memory, call: &Step) -> Vec<Finding> {
        let budgets = self.judge.settings().budgets(memory.agent());
        let count = |limit: Option<u64>| limit.map(|limit| limit as f64);
        let limits = [
            count(budgets.tool_calls),
            count(budgets.steps),
            budgets.duration.map(|limit| limit.as_secs_f64()),
            count(budgets.tokens),
            budgets.cost_usd,
        ];
        let used = self.used(memory);
        let spent = BUDGETS.iter().enumerate().filter_map(|(index, (rule, unit))| {
            let (used, granted_at) = (used[index], memory.granted_at[index]);
            let limit = limits[index].filter(|limit| used - granted_at > *limit)?;
            let again = if granted_at > 0.0 { " again" } else { "" };
            let message = format!("The run has used up its budget of {limit} {unit}{again}.");
            Some(rule.finding(vec![call.id], &format!("{used:.2} of {limit} {unit}"), message))
        });
        spent.collect()
    }

    /// Starts anew the budgets among the `rules` that held a call, which is about to be made.
    pub(super) fn renew_budgets(&self, memory: &mut Memory, rules: &[String]) {
        let used = self.used(memory);
        for (index, (budget, _)) in BUDGETS.iter().enumerate() {
            if rules.iter().any(|rule| rule == budget.id) {
                memory.granted_at[index] = used[index];
            }
        }
    }
}
