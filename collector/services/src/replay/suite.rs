//! A folder of recordings as a test suite.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, ensure};
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};

use super::case::{Agent, Case, CaseResult};
use super::player::{Drill, Fault, Mode};
use super::recording::Recording;

/// In percent.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub struct PassRate(pub f64);

impl Default for PassRate {
    fn default() -> Self {
        Self(95.0)
    }
}

impl FromStr for PassRate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let percent = text.trim_end_matches('%').trim().parse::<f64>().ok();
        match percent.filter(|percent| (0.0..=100.0).contains(percent)) {
            None => Err("expected a percentage such as 95%".into()),
            Some(share) if share > 0.0 && share <= 1.0 && !text.ends_with('%') => {
                Err(format!("{text} is ambiguous; write {:.0}% or {text}%", share * 100.0))
            }
            Some(percent) => Ok(Self(percent)),
        }
    }
}

impl TryFrom<serde_json::Value> for PassRate {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        super::recording::text_of(&value).parse()
    }
}

pub struct Plan {
    pub live: bool,
    /// With any, each case is one of these faults in one tool.
    pub faults: Vec<Fault>,
    /// The tools to drill; all if empty.
    pub drill_tools: Vec<String>,
    /// Runs of each case.
    pub repeat: usize,
    /// Cases at once.
    pub jobs: usize,
    pub min_pass_rate: PassRate,
}

#[derive(Serialize)]
pub struct Report {
    /// Whether the pass rate was reached.
    pub ok: bool,
    pub passed: usize,
    pub total: usize,
    pub pass_rate: PassRate,
    pub min_pass_rate: PassRate,
    pub cases: Vec<CaseResult>,
    /// The recordings that are `live_only`, in a replay that is not live.
    pub skipped: Vec<PathBuf>,
}

/// The files among `paths`, and the YAML files anywhere below its folders.
pub fn find(paths: &[PathBuf]) -> anyhow::Result<BTreeSet<PathBuf>> {
    let mut files = BTreeSet::new();
    for path in paths {
        if !path.is_dir() {
            files.insert(path.clone());
            continue;
        }
        let visible = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        for entry in
            walkdir::WalkDir::new(path).follow_links(true).into_iter().filter_entry(visible)
        {
            let file = entry?.into_path();
            let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
            if file.is_file() && (extension == "yaml" || extension == "yml") {
                files.insert(file);
            }
        }
    }
    Ok(files)
}

impl Plan {
    /// Each recording once, in turn, with no drill.
    pub fn plain(live: bool, min_pass_rate: PassRate) -> Self {
        Self {
            live,
            faults: Vec::new(),
            drill_tools: Vec::new(),
            repeat: 1,
            jobs: 1,
            min_pass_rate,
        }
    }

    fn cases(&self, recording: Arc<Recording>, path: &Path, shown: &Path) -> Vec<Case> {
        let mut drills = Vec::new();
        let tools: BTreeSet<&String> = recording.tools().map(|tool| &tool.name).collect();
        for tool in tools {
            if self.drill_tools.is_empty() || self.drill_tools.contains(tool) {
                let drill = |fault: &Fault| Some(Drill { tool: tool.clone(), fault: *fault });
                drills.extend(self.faults.iter().map(drill));
            }
        }
        if self.faults.is_empty() {
            drills.push(None);
        }
        let mut cases = Vec::new();
        for drill in drills {
            let mut name = shown.display().to_string();
            if let Some(Drill { tool, fault }) = &drill {
                let what = if *fault == Fault::Timeout { "times out" } else { "fails" };
                name = format!("{name} ({tool} {what})");
            }
            cases.extend((1..=self.repeat).map(|round| Case {
                name: if self.repeat == 1 { name.clone() } else { format!("{name} #{round}") },
                path: path.to_owned(),
                recording: recording.clone(),
                mode: Mode { live: self.live, drill: drill.clone() },
            }));
        }
        cases
    }

    /// `progress` hears of each case as it ends, in order. A file that cannot be read stops the
    /// suite before it starts, since a pass rate would hide it.
    pub async fn run(
        &self,
        files: &BTreeSet<PathBuf>,
        agent: &Agent,
        mut progress: impl FnMut(&CaseResult) -> anyhow::Result<()>,
    ) -> anyhow::Result<Report> {
        ensure!(!files.is_empty(), "there is no recording (*.yaml) to replay");
        let (mut cases, mut skipped) = (Vec::new(), Vec::new());
        for file in files {
            let recording = Recording::load(file)?;
            let shown = file.strip_prefix(&agent.folder).unwrap_or(file);
            if recording.live_only && !self.live {
                skipped.push(shown.to_owned());
            } else {
                cases.extend(self.cases(Arc::new(recording), file, shown));
            }
        }
        ensure!(skipped.len() < files.len(), "every recording is `live_only`; give --live");
        ensure!(!cases.is_empty(), "the recordings hold no call of a tool to drill");
        let mut playing =
            futures_util::stream::iter(&cases).map(|it| it.play(agent)).buffered(self.jobs);
        let mut verdicts = Vec::new();
        while let Some(verdict) = playing.next().await {
            let verdict = verdict.context("the replay could not run")?;
            progress(&verdict)?;
            verdicts.push(verdict);
        }
        let (passed, total) = (verdicts.iter().filter(|it| it.passed).count(), verdicts.len());
        let rate = (100 * passed) as f64 / total as f64;
        Ok(Report {
            ok: rate >= self.min_pass_rate.0,
            passed,
            total,
            pass_rate: PassRate(rate),
            min_pass_rate: self.min_pass_rate,
            cases: verdicts,
            skipped,
        })
    }
}

impl Report {
    pub fn summary(&self) -> String {
        // Rounded down, so that a suite which falls short never shows the rate that it needs.
        let rate = (self.pass_rate.0 * 10.0).floor() / 10.0;
        let Self { passed, total, min_pass_rate, .. } = self;
        let skipped = match self.skipped.len() {
            0 => String::new(),
            count => format!(" Skipped, as they need --live: {count}."),
        };
        format!("{passed} of {total} passed ({rate}%; {}% needed).{skipped}", min_pass_rate.0)
    }
}
