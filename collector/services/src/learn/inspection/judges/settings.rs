//! The config under `inspection.judges`.

use std::collections::BTreeMap;

use serde::Deserialize;
use spanwarden_core::learn::judge::{Answer, Charge, SHIPPED};
use spanwarden_store::runs::{Condition, RunFilter};

const MAX_QUESTION_BYTES: usize = 8 << 10;

/// A judge that has the name of a shipped one takes from it what it leaves out.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JudgeSettings {
    pub enabled: bool,
    question: Option<String>,
    fails_on: Option<String>,
    results: Option<bool>,
    /// Filters of the runs API.
    runs: BTreeMap<String, String>,
    pub sample: f64,
    pub daily_tokens: u64,
}

impl Default for JudgeSettings {
    fn default() -> Self {
        Self {
            enabled: false,
            question: None,
            fails_on: None,
            results: None,
            runs: BTreeMap::new(),
            sample: 0.1,
            daily_tokens: 200_000,
        }
    }
}

impl JudgeSettings {
    pub fn charge(&self, name: &str) -> Result<Charge<'_>, String> {
        let shipped = SHIPPED.iter().find(|(known, _)| *known == name).map(|(_, charge)| *charge);
        let question =
            self.question.as_deref().or(shipped.map(|it| it.question)).unwrap_or_default();
        if question.trim().is_empty() || question.len() > MAX_QUESTION_BYTES {
            return Err(
                "question: give one of up to 8 KiB that can be answered with yes or no".into()
            );
        }
        let fails_on = match self.fails_on.as_deref().map(str::to_ascii_lowercase).as_deref() {
            Some("yes" | "true") => Some(Answer::Yes),
            Some("no" | "false") => Some(Answer::No),
            Some(_) => None,
            None => shipped.map(|it| it.fails_on),
        };
        Ok(Charge {
            question,
            fails_on: fails_on.ok_or("fails_on: say whether `yes` or `no` is the bad answer")?,
            sees_results: self.results.or(shipped.map(|it| it.sees_results)).unwrap_or(true),
        })
    }

    pub fn condition(&self) -> Result<Condition, String> {
        let known = RunFilter::names();
        if let Some(name) = self.runs.keys().find(|name| !known.contains(name)) {
            return Err(format!(
                "runs: there is no filter {name:?}; there are {}",
                known.join(", ")
            ));
        }
        let filter = RunFilter::deserialize(serde_json::json!(self.runs));
        filter.map_err(|error| error.to_string())?.condition().map_err(|it| format!("runs.{it}"))
    }

    pub fn problems(&self, name: &str) -> Vec<String> {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
        let problems = [
            (name.is_empty() || !name.chars().all(is_plain))
                .then(|| "its name may have only letters, digits, `_` and `-`".into()),
            self.charge(name).err(),
            self.condition().err(),
            (!(0.0..=1.0).contains(&self.sample))
                .then(|| "sample: expected a share from 0 to 1".into()),
        ];
        problems.into_iter().flatten().map(|it| format!("judges.{name}: {it}")).collect()
    }
}
