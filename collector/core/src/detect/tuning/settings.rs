//! The entries of `detection.rules` and `detection.overrides`, as users write them.

use serde::{Deserialize, Serialize};

use super::glob;
use crate::model::Severity;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct UserRule {
    pub id: String,
    /// A CEL expression over one tool call.
    pub when: String,
    pub risk: Option<u8>,
    pub severity: Option<Severity>,
    pub message: String,
    pub hint: String,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Override {
    pub rule: Patterns,
    pub agent: Option<Patterns>,
    pub environment: Option<Patterns>,
    pub tool: Option<Patterns>,
    /// Matches the whole of any one text among the call's arguments.
    pub arguments: Option<Patterns>,
    pub suppress: bool,
    pub risk: Option<u8>,
    pub severity: Option<Severity>,
    pub expires: Option<String>,
    pub reason: String,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(untagged, expecting = "a pattern such as \"deploy-*\", or a list of them")]
pub enum Patterns {
    One(String),
    Any(Vec<String>),
}

impl Default for Patterns {
    fn default() -> Self {
        Self::Any(Vec::new())
    }
}

impl Patterns {
    fn all(&self) -> &[String] {
        match self {
            Self::One(pattern) => std::slice::from_ref(pattern),
            Self::Any(patterns) => patterns,
        }
    }

    pub(super) fn matches(&self, text: &str) -> bool {
        self.all().iter().any(|pattern| glob::matches(pattern.trim(), text))
    }
}

fn failed<const N: usize>(checks: [(bool, &str); N]) -> Vec<String> {
    checks.into_iter().filter(|(fails, _)| *fails).map(|(_, problem)| problem.to_owned()).collect()
}

const RISK_RANGE: &str = "`risk` goes from 0 to 100";

impl UserRule {
    pub(super) fn problems(&self, taken: &[&str]) -> Vec<String> {
        let is_plain = |letter: char| letter.is_alphanumeric() || "._-".contains(letter);
        failed([
            (
                self.id.is_empty() || !self.id.chars().all(is_plain),
                "give an `id` of letters, digits, dots, dashes and underscores",
            ),
            (
                taken.iter().any(|id| id.eq_ignore_ascii_case(&self.id)),
                "another rule has this `id`; to change a rule, use `detection.overrides`",
            ),
            (self.risk.is_some() == self.severity.is_some(), "give either `risk` or `severity`"),
            (self.risk > Some(100), RISK_RANGE),
            (self.message.trim().is_empty(), "give a `message` that tells a person what happened"),
        ])
    }
}

impl Override {
    pub(super) fn problems(&self, known: &[&str]) -> Vec<String> {
        let actions = [self.suppress, self.risk.is_some(), self.severity.is_some()];
        let mut problems = failed([
            (self.rule.all().is_empty(), "give `rule`: an id, a pattern with `*`, or a list"),
            (
                actions.into_iter().filter(|given| *given).count() != 1,
                "give one of `suppress: true`, `risk` and `severity`",
            ),
            (self.risk > Some(100), RISK_RANGE),
            (self.reason.trim().is_empty(), "give a `reason`, for whoever reads this later"),
        ]);
        for pattern in self.rule.all() {
            if !known.iter().any(|id| glob::matches(pattern.trim(), id)) {
                let near = similar::get_close_matches(pattern.as_str(), known, 1, 0.7);
                problems.push(match near.first() {
                    Some(id) => format!("no rule matches {pattern:?}; did you mean {id:?}?"),
                    None => format!("no rule matches {pattern:?}; see `spanwarden rules list`"),
                });
            }
        }
        problems
    }
}
