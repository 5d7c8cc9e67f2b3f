//! How the rules and receivers are doing, as the API tells it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use spanwarden_core::model::{Severity, Time};
use utoipa::ToSchema;

use super::model::RuleKind;
use super::rule::Rule;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AlertSetup {
    pub rules: Vec<RuleReport>,
    pub receivers: Vec<ReceiverReport>,
    /// Whether this collector is the one that evaluates thresholds, SQL and drift.
    pub evaluating: bool,
    /// Why the rule files were not reloaded.
    pub problem: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RuleReport {
    pub name: String,
    pub kind: RuleKind,
    pub severity: Severity,
    /// In words, such as `success_rate < 80% over 15m by agent`.
    pub condition: String,
    pub labels: BTreeMap<String, String>,
    /// The labels that its alerts can have, but for those that are a query's columns.
    pub label_names: Vec<String>,
    pub runbook_url: String,
    /// `default`, or the rule's file.
    pub origin: String,
    pub evaluated_at: Option<Time>,
    /// Why its last evaluation failed.
    pub error: Option<String>,
}

impl RuleReport {
    /// Of a rule that has not been evaluated.
    pub fn of(rule: &Rule) -> Self {
        Self {
            name: rule.name.clone(),
            kind: rule.kind(),
            severity: rule.severity,
            condition: rule.in_words(),
            labels: rule.labels.clone(),
            label_names: rule.label_names().into_iter().map(Into::into).collect(),
            runbook_url: rule.runbook_url.clone(),
            origin: rule.origin.clone(),
            evaluated_at: None,
            error: None,
        }
    }
}

/// Never holds the receiver's URL.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct ReceiverReport {
    pub name: String,
    /// `webhook`, `slack` or `alertmanager`.
    pub kind: String,
    /// Alerts that wait to be sent.
    pub queued: usize,
    pub sent_at: Option<Time>,
    /// Why the last attempt failed.
    pub error: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct TestResult {
    pub receiver: String,
    /// Null if it took the message.
    pub error: Option<String>,
}
