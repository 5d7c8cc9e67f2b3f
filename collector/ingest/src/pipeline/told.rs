//! Which findings of a run have been announced, so that each raises its alerts once.

use foldhash::HashMap;
use spanwarden_core::model::{Finding, Run, Severity, SpanId};

#[derive(Clone, Default)]
pub struct Told {
    severities: HashMap<SpanId, Severity>,
    counts: HashMap<(String, Severity), usize>,
}

impl Told {
    pub fn of(findings: impl Iterator<Item = (SpanId, String, Severity)>) -> Self {
        let mut told = Self::default();
        for (id, rule, severity) in findings {
            told.severities.insert(id, severity);
            *told.counts.entry((rule, severity)).or_default() += 1;
        }
        told
    }

    /// Takes in what was told of the same run elsewhere, perhaps under other ids.
    pub fn merge(&mut self, other: &Self) {
        for (id, severity) in &other.severities {
            let known = self.severities.entry(*id).or_insert(*severity);
            *known = (*known).max(*severity);
        }
        for (key, count) in &other.counts {
            let known = self.counts.entry(key.clone()).or_default();
            *known = (*known).max(*count);
        }
    }

    /// The findings that are new or more severe, which count as told from now on.
    ///
    /// Where traces are `joined`, a finding gets another id when a fuller telling of its step
    /// comes. So only one more of its rule than was told is news.
    pub fn news<'a>(&mut self, run: &'a Run, joined: bool) -> Vec<&'a Finding> {
        let mut counts: HashMap<(&str, Severity), usize> = HashMap::default();
        for finding in run.findings.iter().filter(|_| joined) {
            *counts.entry((&finding.rule, finding.severity)).or_default() += 1;
        }
        let is_news = |finding: &&Finding| {
            if self.severities.get(&finding.id) >= Some(&finding.severity) {
                return false;
            }
            self.severities.insert(finding.id, finding.severity);
            let told = self.counts.entry((finding.rule.clone(), finding.severity)).or_default();
            let found = counts.get(&(&*finding.rule, finding.severity));
            let is_news = found.is_none_or(|found| found > told);
            *told += usize::from(is_news);
            is_news
        };
        run.findings.iter().filter(is_news).collect()
    }
}
