//! The config under `inspection:`.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use spanwarden_runtime::secret::Secret;

use super::judges::JudgeSettings;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub enabled: bool,
    /// The base of an OpenAI-compatible API.
    pub url: String,
    pub model: String,
    pub api_key: Option<Secret>,
    #[serde(with = "humantime_serde")]
    pub every: Duration,
    /// For any 24 hours, over all collectors that share the ClickHouse.
    pub daily_tokens: u64,
    pub reply_tokens: u32,
    /// This and the next are the most calls in a round.
    pub buckets: usize,
    pub runs: usize,
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    pub judges: BTreeMap<String, JudgeSettings>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            enabled: false,
            url: String::new(),
            model: String::new(),
            api_key: None,
            every: Duration::from_hours(1),
            daily_tokens: 200_000,
            reply_tokens: 1000,
            buckets: 10,
            runs: 3,
            timeout: Duration::from_mins(2),
            judges: BTreeMap::new(),
        }
    }
}

impl Settings {
    pub fn problems(&self) -> impl Iterator<Item = String> {
        let is_http =
            url::Url::parse(&self.url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        let is_used = self.enabled || self.judges.values().any(|judge| judge.enabled);
        let checks = [
            (
                is_http || !is_used,
                "url: expected the base of an OpenAI-compatible API, such as http://127.0.0.1:8080/v1",
            ),
            (
                !self.model.trim().is_empty() || !is_used,
                "model: needed, because inspection or a judge is enabled",
            ),
            (self.every >= Duration::from_secs(1), "every: must be at least 1s"),
            (self.timeout >= Duration::from_secs(1), "timeout: must be at least 1s"),
            (
                (100..=100_000).contains(&self.reply_tokens),
                "reply_tokens: must be between 100 and 100000",
            ),
            (self.buckets <= 1000, "buckets: must be at most 1000"),
            (self.runs <= 1000, "runs: must be at most 1000"),
        ];
        checks
            .into_iter()
            .filter(|(holds, _)| !holds)
            .map(|(_, problem)| problem.to_owned())
            .chain(self.judges.iter().flat_map(|(name, judge)| judge.problems(name)))
            .map(|problem| format!("inspection.{problem}"))
    }
}
