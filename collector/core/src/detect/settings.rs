//! The `detection` section of the config.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::tuning::glob::matches;
use super::tuning::{Ignore, Override, UserRule};
use crate::model::ToolKind;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// What is known of tools, by name or glob.
    pub tools: BTreeMap<String, ToolSettings>,
    /// What agents may do, by name or glob.
    pub agents: BTreeMap<String, AgentSettings>,
    /// What holds for an agent where `agents` is silent.
    pub defaults: AgentSettings,
    /// Users' own rules.
    pub rules: Vec<UserRule>,
    /// Changes to any rule. The first that matches a finding applies.
    pub overrides: Vec<Override>,
    /// Made by operators, and no part of the config file.
    #[serde(skip)]
    pub ignores: Vec<Ignore>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolSettings {
    pub kind: Option<ToolKind>,
    /// Whether calling it twice is as safe as calling it once.
    pub idempotent: Option<bool>,
    /// The JSON Schema of its arguments, in place of the one that the agent exports.
    pub schema: Option<serde_json::Value>,
    /// A call that takes longer has timed out.
    #[serde(with = "humantime_serde")]
    pub timeout: Option<Duration>,
    /// Whether it is meant to be called until its answer changes.
    pub polling: Option<bool>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentSettings {
    /// Names or globs. Unset allows every tool.
    pub allowed_tools: Option<Vec<String>>,
    pub budgets: Budgets,
}

/// What one run may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budgets {
    pub steps: Option<u64>,
    pub tool_calls: Option<u64>,
    #[serde(with = "humantime_serde")]
    pub duration: Option<Duration>,
    pub tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    /// The input of one model call.
    pub context_tokens: Option<u64>,
    /// Polls in a row that bring no news.
    pub polls: Option<u64>,
    /// How long polls may go on bringing no news.
    #[serde(with = "humantime_serde")]
    pub polling: Option<Duration>,
}

impl Budgets {
    const BUILT_IN: Self = Self {
        steps: Some(1000),
        tool_calls: Some(500),
        duration: Some(Duration::from_hours(4)),
        tokens: Some(50_000_000),
        cost_usd: Some(50.0),
        context_tokens: Some(500_000),
        polls: Some(60),
        polling: Some(Duration::from_mins(30)),
    };

    fn or(self, other: Self) -> Self {
        Self {
            steps: self.steps.or(other.steps),
            tool_calls: self.tool_calls.or(other.tool_calls),
            duration: self.duration.or(other.duration),
            tokens: self.tokens.or(other.tokens),
            cost_usd: self.cost_usd.or(other.cost_usd),
            context_tokens: self.context_tokens.or(other.context_tokens),
            polls: self.polls.or(other.polls),
            polling: self.polling.or(other.polling),
        }
    }
}

impl Settings {
    /// The entry with this name, else the longest pattern that matches it.
    pub fn tool(&self, name: &str) -> Option<&ToolSettings> {
        closest(&self.tools, name)
    }

    /// Each budget from the agent's entry, else `defaults`, else the built-in value.
    pub fn budgets(&self, agent: &str) -> Budgets {
        let own = closest(&self.agents, agent).map(|agent| agent.budgets).unwrap_or_default();
        own.or(self.defaults.budgets).or(Budgets::BUILT_IN)
    }

    /// The agent's own allow-list, without that of `defaults`.
    pub(super) fn allowed_tools(&self, agent: &str) -> Option<&[String]> {
        closest(&self.agents, agent)?.allowed_tools.as_deref()
    }

    /// Whether the agent's allow-list, if it has one, names the tool.
    pub fn allows(&self, agent: &str, tool: &str) -> bool {
        let allowed = self.allowed_tools(agent).or(self.defaults.allowed_tools.as_deref());
        allowed.is_none_or(|allowed| allowed.iter().any(|glob| matches(glob, tool)))
    }

    /// Values that parse but cannot be meant.
    pub(super) fn problems(&self) -> Vec<String> {
        let schemas = self.tools.iter().filter_map(|(name, tool)| {
            let error = super::anomaly::schema::compile(tool.schema.as_ref()?).err()?;
            Some(format!("detection.tools.{name}.schema is not a usable JSON Schema: {error}"))
        });
        let agents = self.agents.iter().map(|(name, agent)| (format!("agents.{name}"), agent));
        let costs = agents
            .chain([("defaults".to_owned(), &self.defaults)])
            .filter(|(_, agent)| {
                agent.budgets.cost_usd.is_some_and(|cost| cost < 0.0 || cost.is_nan())
            })
            .map(|(key, _)| format!("detection.{key}.budgets.cost_usd must be 0 or more"));
        schemas.chain(costs).collect()
    }
}

/// The entry of that name, else that of the longest glob which matches it.
pub(crate) fn closest<'a, T>(entries: &'a BTreeMap<String, T>, name: &str) -> Option<&'a T> {
    entries.get(name).or_else(|| {
        let matching = entries.iter().filter(|(glob, _)| matches(glob, name));
        matching.max_by_key(|(glob, _)| glob.len()).map(|(_, entry)| entry)
    })
}
