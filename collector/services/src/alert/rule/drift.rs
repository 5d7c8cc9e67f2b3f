//! Rules on drift.

use serde::Deserialize;
use spanwarden_core::model::{Source, Time};
use spanwarden_store::{Store, select};

use super::{Case, MAX_CASES, Reading, Rule, labels_of};
use crate::drift::{self, Drifted, Watch};

#[derive(Deserialize)]
struct Agent {
    agent: String,
    origin: Source,
}

pub async fn read(store: &Store, rule: &Rule, watch: &Watch, now: Time) -> anyhow::Result<Reading> {
    let is_wanted = |agent: &str| rule.matchers.allow("agent", agent);
    let mut drifts = drift::watch(store, now, watch, is_wanted).await?;
    drifts.truncate(MAX_CASES);
    if drifts.is_empty() {
        return Ok(Reading::default());
    }
    let names: Vec<&str> = drifts.iter().map(|drift| drift.agent.as_str()).collect();
    let query = store.query(include_str!("../queries/agent_sources.sql")).param("agents", names);
    let agents: Vec<Agent> = select(query).await?;
    let case = |Drifted { key, agent, summary, path, .. }| {
        let source = agents.iter().find(|it| it.agent == agent).map(|it| it.origin);
        let source = source.unwrap_or_default().as_str();
        let labels = labels_of([("agent", &*agent), ("source", source), ("drift", &key)]);
        Case { labels, summary, path, ..Case::default() }
    };
    Ok(Reading::of(drifts.into_iter().map(case).filter(|case| rule.matchers.hold(&case.labels))))
}
