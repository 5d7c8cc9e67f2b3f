//! A few lines for a prompt: what worked for similar tasks, and what to avoid.
//!
//! The text reaches a model on behalf of another user, so it holds only tool names, our own
//! sentences and figures. Tasks are compared and never quoted.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::behaviour::{self, HEALTHY, SampledRun, tally};
use crate::detect;
use crate::model::{FindingKind, Outcome, Severity, head};

/// As much of a task as a stored run keeps.
const TASK_BYTES: usize = 160;
const MIN_SIMILARITY: f64 = 0.3;
const MAX_SIMILAR: usize = 50;
/// One run is an anecdote, and could be planted.
const MIN_RUNS: usize = 2;
const MAX_WORKED: usize = 2;
const MAX_AVOID: usize = 3;
const MAX_PATH: usize = 10;
const FILLERS: &str = "a an and are as at be by can could do for from have hi i in is it me my of on or please that the this to we what with would you your";

#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Experience {
    /// Lines for a prompt; empty if there is nothing to say.
    pub text: String,
    /// The runs that it draws on.
    pub similar_runs: usize,
    pub worked: Vec<String>,
    pub avoid: Vec<String>,
}

/// Without a task, every run is similar. `runs` is newest first.
pub fn recall(runs: &[SampledRun], task: &str) -> Experience {
    let is_attack = |kind| matches!(kind, FindingKind::Injection | FindingKind::Hijack);
    let clean: Vec<_> =
        runs.iter().filter(|run| !run.findings.iter().any(|it| is_attack(it.kind))).collect();
    let similar = if task.trim().is_empty() { clean.clone() } else { similar(&clean, task) };
    let tools = real_tools(&clean);
    let (worked, avoid) = (worked(&similar, &tools), avoid(&similar, &tools));
    let lines: Vec<_> = worked.iter().chain(&avoid).map(|line| format!("- {line}")).collect();
    let text = match lines.is_empty() {
        true => String::new(),
        false => {
            format!("From {} earlier runs on similar tasks:\n{}", similar.len(), lines.join("\n"))
        }
    };
    Experience { text, similar_runs: similar.len(), worked, avoid }
}

/// A model can call a tool of any name, so a name is trusted only if it looks like one and a call
/// to it has worked.
fn real_tools<'a>(runs: &[&'a SampledRun]) -> BTreeSet<&'a str> {
    let is_name = |name: &str| {
        name.len() <= 64
            && name.matches(' ').count() <= 3
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.: ".contains(c))
    };
    let worked = runs.iter().flat_map(|run| {
        let invented = |tool: &str| {
            run.findings.iter().any(|it| it.rule == "anomaly.unknown-tool" && it.step_name == tool)
        };
        run.tools
            .iter()
            .filter(move |tool| !invented(tool) && !run.errors.iter().any(|it| it.tool == **tool))
    });
    worked.map(String::as_str).filter(|name| is_name(name)).collect()
}

fn worked(similar: &[&SampledRun], tools: &BTreeSet<&str>) -> Vec<String> {
    let went_well = |run: &&SampledRun| {
        let flagged = run.findings.iter().any(|it| it.severity >= Severity::Warning);
        run.outcome == Outcome::Success && run.health >= HEALTHY && !flagged
    };
    let (clusters, _) = behaviour::cluster(similar.iter().copied());
    let lines = clusters.iter().filter_map(|cluster| {
        let good: Vec<_> = cluster.iter().copied().filter(went_well).collect();
        let (path, followers) =
            tally(&good, |run| std::iter::once(&run.tools)).into_iter().next()?;
        let is_sound = followers.len() >= MIN_RUNS
            && 2 * good.len() > cluster.len()
            && (1..=MAX_PATH).contains(&path.len())
            && path.iter().all(|tool| tools.contains(tool.as_str()));
        let steps = path.join("`, then `");
        is_sound.then(|| {
            format!(
                "Worked in {} of {} runs that went this way: `{steps}`.",
                good.len(),
                cluster.len()
            )
        })
    });
    lines.take(MAX_WORKED).collect()
}

fn avoid(similar: &[&SampledRun], tools: &BTreeSet<&str>) -> Vec<String> {
    let recurs = |runs: &[&SampledRun]| runs.len() >= MIN_RUNS && 10 * runs.len() >= similar.len();
    let flagged = tally(similar, |run| {
        let flagged = run.findings.iter().filter(|it| it.severity >= Severity::Warning);
        flagged.map(|it| (it.rule.as_str(), tools.get(it.step_name.as_str()).copied()))
    });
    let (mut lines, mut covered) = (Vec::new(), BTreeSet::new());
    for ((id, tool), runs) in flagged.into_iter().filter(|(_, runs)| recurs(runs)) {
        // The built-in words, never the finding's own, which may quote the run.
        let rule = detect::rules().find(|rule| rule.id == id && !rule.hint.is_empty());
        if let Some(rule) = rule.filter(|_| covered.insert(tool)) {
            let place = tool.map(|tool| format!(" at `{tool}`")).unwrap_or_default();
            lines.push(format!(
                "Avoid what went wrong{place} in {} runs. {} If that happens: {}",
                runs.len(),
                rule.summary,
                rule.hint
            ));
        }
    }
    let failing = tally(similar, |run| {
        run.errors.iter().filter_map(|it| tools.get(it.tool.as_str()).copied())
    });
    for (tool, runs) in
        failing.into_iter().filter(|(tool, runs)| recurs(runs) && !covered.contains(&Some(*tool)))
    {
        lines.push(format!("`{tool}` failed in {} runs. Check its arguments first, and read its result before going on.", runs.len()));
    }
    lines.truncate(MAX_AVOID);
    lines
}

/// The runs whose tasks are nearest by the cosine of their words, rare words weighing more.
fn similar<'a>(runs: &[&'a SampledRun], task: &str) -> Vec<&'a SampledRun> {
    let (wanted, titles) =
        (words(task), runs.iter().map(|run| words(&run.title)).collect::<Vec<_>>());
    let mut counts: BTreeMap<&str, f64> = BTreeMap::new();
    titles.iter().flatten().for_each(|word| *counts.entry(word).or_default() += 1.0);
    // A word of one task alone, such as a name, says nothing about the kind of task.
    let weight = |word: &String| match counts.get(word.as_str()) {
        Some(&count) if count > 1.0 => (1.0 + runs.len() as f64 / count).ln().powi(2),
        _ => 0.5,
    };
    let length = |words: &BTreeSet<String>| words.iter().map(weight).sum::<f64>().sqrt();
    let wanted_length = length(&wanted);
    let cosine = |title: &BTreeSet<String>| {
        title.intersection(&wanted).map(weight).sum::<f64>() / (length(title) * wanted_length)
    };
    let scored = titles.iter().map(cosine).zip(runs.iter().copied());
    let mut scored: Vec<_> = scored.filter(|(score, _)| *score >= MIN_SIMILARITY).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(MAX_SIMILAR).map(|(_, run)| run).collect()
}

/// Stems in lower case; for scripts that have no spaces, pairs of characters.
fn words(task: &str) -> BTreeSet<String> {
    let task = head(task.trim(), TASK_BYTES).to_lowercase();
    let mut words = BTreeSet::new();
    for word in task.split(|c: char| !c.is_alphanumeric()) {
        if word.contains(|c| c >= '\u{2e80}') {
            words.extend(
                word.chars().zip(word.chars().skip(1)).map(|(a, b)| String::from_iter([a, b])),
            );
        } else if word.len() > 1
            && !word.contains(char::is_numeric)
            && !FILLERS.split(' ').any(|it| it == word)
        {
            let stem =
                ["ing", "ed", "es", "s", "e"].iter().find_map(|ending| word.strip_suffix(ending));
            words.insert(stem.filter(|stem| stem.len() > 2).unwrap_or(word).to_owned());
        }
    }
    words
}
