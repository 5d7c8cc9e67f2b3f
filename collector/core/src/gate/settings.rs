//! The `gate` section of the config.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::checks::{HOLD_LIST_RULE, UNASSESSED_RULE};
use super::{LOOP_RULE, RISKY_RULE};
use crate::detect;
use crate::detect::settings::closest;
use crate::detect::tuning::glob::matches;
use crate::model::named_enum;

/// The gate's own rules that can hold a call.
const HOLDING_RULES: [&str; 4] = [HOLD_LIST_RULE, UNASSESSED_RULE, LOOP_RULE, RISKY_RULE];

named_enum! {
    Mode {
        /// Records what `confirm` would have done, and allows the call.
        Observe = "observe",
        Confirm = "confirm",
        /// Also holds medium risk, and denies tools that are not listed.
        Strict = "strict",
    }
}

/// What the user wrote, for all agents or for one.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    mode: Option<Mode>,
    hold_at: Option<u8>,
    deny_at: Option<u8>,
    #[serde(with = "humantime_serde")]
    hold_timeout: Option<Duration>,
    deny_tools: Vec<String>,
    deny_rules: Vec<String>,
    hold_tools: Vec<String>,
    approvals: Vec<Approval>,
    identical_calls: Option<u32>,
    refusals: Option<u32>,
    risky_calls: Option<u32>,
    enforce_budgets: Option<bool>,
    enforce_schemas: Option<bool>,
    breaker: BreakerSettings,
    checkpoints: Option<Vec<u32>>,
    nudge_repeats: Option<f64>,
    nudge_failures: Option<u32>,
    /// By name or glob.
    agents: BTreeMap<String, Settings>,
}

/// What it takes to allow the holds of some tools or rules, or of all if it names neither.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Approval {
    tools: Vec<String>,
    rules: Vec<String>,
    people: Option<u8>,
    not_by_owner: bool,
}

/// Who must allow one hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Quorum {
    /// This many different people.
    pub people: u8,
    /// The person whose agent asks does not count.
    pub not_by_owner: bool,
}

impl Default for Quorum {
    fn default() -> Self {
        Self { people: 1, not_by_owner: false }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct BreakerSettings {
    failure_rate: Option<f64>,
    min_calls: Option<u32>,
    #[serde(with = "humantime_serde")]
    window: Option<Duration>,
    #[serde(with = "humantime_serde")]
    cooldown: Option<Duration>,
}

/// What holds for one agent. A count of 0 turns its check off.
pub struct Policy<'a> {
    pub mode: Mode,
    pub hold_timeout: Duration,
    pub(super) hold_at: u8,
    pub(super) deny_at: u8,
    pub(super) identical_calls: u32,
    pub(super) refusals: u32,
    pub(super) risky_calls: u32,
    pub(super) enforce_budgets: bool,
    pub(super) enforce_schemas: bool,
    pub(super) failure_rate: f64,
    pub(super) min_calls: u32,
    pub(super) window: Duration,
    pub(super) cooldown: Duration,
    pub(super) checkpoints: &'a [u32],
    pub(super) nudge_repeats: f64,
    pub(super) nudge_failures: u32,
    /// Lists add up, so that an agent's entry cannot lift what is denied to all.
    layers: [&'a Settings; 2],
}

impl Settings {
    pub fn policy(&self, agent: &str) -> Policy<'_> {
        let own = closest(&self.agents, agent).unwrap_or(self);
        macro_rules! pick {
            ($($key:ident).+, $default:expr) => { own.$($key).+.or(self.$($key).+).unwrap_or($default) };
        }
        let mode = pick!(mode, Mode::Confirm);
        let checkpoints = own.checkpoints.as_deref().or(self.checkpoints.as_deref());
        Policy {
            mode,
            hold_timeout: pick!(hold_timeout, Duration::from_mins(10)),
            hold_at: pick!(hold_at, if mode == Mode::Strict { 30 } else { 60 }),
            deny_at: pick!(deny_at, 90),
            identical_calls: pick!(identical_calls, 3),
            refusals: pick!(refusals, 2),
            risky_calls: pick!(risky_calls, 5),
            enforce_budgets: pick!(enforce_budgets, true),
            enforce_schemas: pick!(enforce_schemas, true),
            failure_rate: pick!(breaker.failure_rate, 0.5),
            min_calls: pick!(breaker.min_calls, 10),
            window: pick!(breaker.window, Duration::from_mins(5)),
            cooldown: pick!(breaker.cooldown, Duration::from_secs(30)),
            checkpoints: checkpoints.unwrap_or(&[4, 8, 12]),
            nudge_repeats: pick!(nudge_repeats, 0.5),
            nudge_failures: pick!(nudge_failures, 3),
            layers: [own, self],
        }
    }

    /// Values that parse but cannot be meant.
    pub fn problems(&self, detection: &detect::settings::Settings) -> Vec<String> {
        let mut rules: Vec<&str> = detection.rules.iter().map(|rule| rule.id.as_str()).collect();
        if self.agents.values().chain([self]).any(|layer| layer.named_rules().next().is_some()) {
            detect::rules().for_each(|rule| rules.push(rule.id));
        }
        let rules = &rules;
        let mut problems = self.own_problems("gate", rules);
        for (name, agent) in &self.agents {
            problems.extend(agent.own_problems(&format!("gate.agents.{name}"), rules));
            if !agent.agents.is_empty() {
                problems.push(format!("gate.agents.{name}.agents: belongs directly under `gate`"));
            }
        }
        problems
    }

    /// Each glob with its key.
    fn named_rules(&self) -> impl Iterator<Item = (&str, &String)> {
        let approved = self.approvals.iter().flat_map(|it| &it.rules).map(|it| ("approvals", it));
        self.deny_rules.iter().map(|it| ("deny_rules", it)).chain(approved)
    }

    fn own_problems(&self, at: &str, rules: &[&str]) -> Vec<String> {
        let is_risk = |risk: Option<u8>| risk.is_none_or(|it| (1..=101).contains(&it));
        let is_share = |share: Option<f64>| share.is_none_or(|it| it > 0.0 && it <= 1.0);
        let is_quorum = |it: &Approval| it.people.is_none_or(|people| (1..=5).contains(&people));
        let waits = Duration::from_secs(1)..=Duration::from_hours(7 * 24);
        let (risk, share) = ("a risk from 1 to 100, or 101 for never", "above 0 and at most 1");
        let checks = [
            ("hold_at", is_risk(self.hold_at), risk),
            ("deny_at", is_risk(self.deny_at), risk),
            ("hold_timeout", self.hold_timeout.is_none_or(|it| waits.contains(&it)), "1s to 7d"),
            ("identical_calls", self.identical_calls.is_none_or(|it| it <= 100), "at most 100"),
            ("approvals.people", self.approvals.iter().all(is_quorum), "1 to 5"),
            ("nudge_repeats", is_share(self.nudge_repeats), share),
            ("breaker.failure_rate", is_share(self.breaker.failure_rate), share),
        ];
        let broken = checks.into_iter().filter(|(_, holds, _)| !holds);
        let is_rule = |key, glob: &str| {
            rules.iter().any(|rule| matches(glob, rule))
                || key == "approvals" && HOLDING_RULES.iter().any(|rule| matches(glob, rule))
        };
        let unknown = self.named_rules().filter(|(key, glob)| !is_rule(*key, glob));
        (broken.map(|(key, _, wanted)| format!("{at}.{key}: must be {wanted}")))
            .chain(unknown.map(|(key, glob)| format!("{at}.{key}: {glob:?} matches no rule")))
            .collect()
    }
}

impl Policy<'_> {
    /// The strictest of what the entries ask for a call that these rules held.
    pub fn quorum(&self, tool: &str, rules: &[&str]) -> Quorum {
        let has = |globs: &[String], names: &[&str]| {
            let is_named = |glob: &String| names.iter().any(|name| matches(glob, name));
            globs.is_empty() || globs.iter().any(is_named)
        };
        let entries = self.layers.into_iter().flat_map(|layer| &layer.approvals);
        let applying = entries.filter(|it| has(&it.tools, &[tool]) && has(&it.rules, rules));
        applying.fold(Quorum::default(), |most, it| Quorum {
            people: most.people.max(it.people.unwrap_or(1)),
            not_by_owner: most.not_by_owner || it.not_by_owner,
        })
    }

    pub(super) fn denies_tool(&self, tool: &str) -> bool {
        self.lists(|it| &it.deny_tools, tool)
    }

    pub(super) fn denies_rule(&self, rule: &str) -> bool {
        self.lists(|it| &it.deny_rules, rule)
    }

    pub(super) fn holds_tool(&self, tool: &str) -> bool {
        self.lists(|it| &it.hold_tools, tool)
    }

    fn lists(&self, list: fn(&Settings) -> &Vec<String>, name: &str) -> bool {
        self.layers.into_iter().flat_map(list).any(|glob| matches(glob, name))
    }
}
