//! What people keep approving or marking false, and so may want to ignore.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use spanwarden_core::detect::tuning::Ignore;
use spanwarden_store::Store;
use utoipa::ToSchema;

/// With fewer verdicts than this, it may have been the occasion and not the rule.
const FEWEST: u64 = 3;

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Suggestion {
    pub rule: String,
    pub agent: String,
    /// Null for a finding about a whole run.
    pub tool: Option<String>,
    /// In the last 30 days.
    pub approvals: u64,
    pub false_alarms: u64,
}

impl Suggestion {
    fn is_met_by(&self, ignore: &Ignore) -> bool {
        ignore.rule == self.rule
            && ignore.call.is_none()
            && ignore.agent.as_ref().is_none_or(|agent| *agent == self.agent)
            && (ignore.tool.is_none() || ignore.tool == self.tool)
    }
}

/// The best supported first. `is_rule` leaves out the gate's own reasons, which are no findings.
pub async fn suggestions(
    store: &Store,
    in_force: &[Ignore],
    is_rule: impl Fn(&str) -> bool,
) -> anyhow::Result<Vec<Suggestion>> {
    let read = |sql| store.query(sql).fetch_all::<(String, String, String, u64)>();
    let (approved, dismissed) = tokio::try_join!(
        read(include_str!("approvals.sql")),
        read(include_str!("false_alarms.sql"))
    )?;
    let mut counts: BTreeMap<_, [u64; 2]> = BTreeMap::new();
    for (source, rows) in [approved, dismissed].into_iter().enumerate() {
        for (rule, agent, tool, times) in rows {
            counts.entry((rule, agent, tool)).or_default()[source] = times;
        }
    }
    let all = counts.into_iter().map(|((rule, agent, tool), [approvals, false_alarms])| {
        let tool = Some(tool).filter(|tool| !tool.is_empty());
        Suggestion { rule, agent, tool, approvals, false_alarms }
    });
    let mut all: Vec<Suggestion> = all.collect();
    all.retain(|it| {
        it.approvals + it.false_alarms >= FEWEST
            && is_rule(&it.rule)
            && !in_force.iter().any(|ignore| it.is_met_by(ignore))
    });
    all.sort_by_key(|it| std::cmp::Reverse(it.approvals + it.false_alarms));
    Ok(all)
}
