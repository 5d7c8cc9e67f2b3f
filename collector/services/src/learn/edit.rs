//! Changes to patterns. Each is matched against history before it returns.

use std::sync::atomic::Ordering;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use spanwarden_core::learn::Category;
use spanwarden_core::learn::pattern::{Author, Definition, MatchRule, State};
use spanwarden_runtime::clock;
use spanwarden_runtime::events::{Event, Occurrence};
use tokio::sync::MutexGuard;
use utoipa::ToSchema;

use super::merges;
use super::pass::{self, Cause};
use super::patterns::{find, find_merged};
use super::tables::{self, Scope};
use crate::Refusal;
use crate::learn::Learner;

/// What is left out stays as it is. A new pattern needs `name` and `rules`.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PatternEdit {
    pub name: Option<String>,
    pub category: Option<Category>,
    pub state: Option<State>,
    /// These replace the pattern's rules.
    pub rules: Option<Vec<MatchRule>>,
    pub note: Option<String>,
}

impl PatternEdit {
    fn apply(self, old: &Definition) -> Definition {
        let relabelled = self.name.is_some() || self.category.is_some() || self.rules.is_some();
        let old = old.clone();
        let has_new_rules = self.rules.as_ref().is_some_and(|rules| *rules != old.rules);
        let fixed_now = self.state == Some(State::Fixed);
        Definition {
            name: self.name.map_or(old.name, |name| name.trim().to_owned()),
            category: self.category.unwrap_or(old.category),
            state: self.state.unwrap_or(old.state),
            rules: self.rules.unwrap_or(old.rules),
            note: self.note.unwrap_or(old.note),
            labelled_by: if relabelled { Author::Person } else { old.labelled_by },
            provisional: false,
            edited_at: Some(clock::now()),
            fixed_at: if fixed_now { Some(clock::now()) } else { old.fixed_at },
            rules_changed_at: has_new_rules.then(clock::now).or(old.rules_changed_at),
            returned_at: old.returned_at.filter(|_| !fixed_now),
            ..old
        }
    }
}

/// Stores what `change` makes of all the patterns, and returns the id of the first that it gives.
async fn revise(
    learner: &Learner,
    change: impl FnOnce(&[Definition]) -> Result<Vec<Definition>, Refusal>,
) -> Result<String, Refusal> {
    let _turn = take_turn(learner).await?;
    let store = &learner.store;
    let all = tables::definitions(store).await?;
    let changed = change(&all)?;
    // An erasure may have left a merged pattern without rules.
    changed
        .iter()
        .filter(|it| it.merged_into.is_none())
        .try_for_each(Definition::check)
        .map_err(Refusal::Invalid)?;
    let mut settled = Vec::new();
    for pattern in changed.iter().filter(|it| !is_open(it)) {
        if all.iter().any(|old| old.id == pattern.id && is_open(old)) {
            settled.push(resolution(learner, pattern).await?);
        }
    }
    tables::save(store, &changed, clock::now().0).await?;
    settled.into_iter().for_each(|news| learner.events.publish(Event::Occurrence(news)));
    rematch(learner).await?;
    Ok(changed.into_iter().next().map(|pattern| pattern.id).unwrap_or_default())
}

/// An error that came before an edit is weighed under the rules of its time.
async fn take_turn(learner: &Learner) -> anyhow::Result<MutexGuard<'_, ()>> {
    learner.fresh.store(false, Ordering::SeqCst);
    super::catch_up(learner).await
}

async fn rematch(learner: &Learner) -> anyhow::Result<()> {
    // Should this pass fail, the next one finishes its work.
    learner.history_changed();
    pass::run(learner, Cause::Edit).await.inspect_err(|_| learner.runs_changed())
}

fn is_open(pattern: &Definition) -> bool {
    pattern.state == State::Open && pattern.merged_into.is_none()
}

async fn resolution(learner: &Learner, pattern: &Definition) -> anyhow::Result<Occurrence> {
    let largest =
        Scope { runs: None, pattern: Some(&pattern.id) }.buckets(&learner.store, 1).await?;
    let agent = largest.first().map_or("", |tally| &tally.latest_agent);
    let summary = format!("An error pattern is no longer open: {}", pass::title(pattern));
    Ok(Occurrence { resolved: true, ..pass::occurrence(pattern, agent, summary) })
}

pub async fn create(learner: &Learner, edit: PatternEdit) -> Result<String, Refusal> {
    let rules = edit.rules.clone().unwrap_or_default();
    let blank =
        Definition::new(String::new(), Category::Unknown, rules, Author::Person, clock::now());
    revise(learner, |all| {
        let conflict = |message| Err(Refusal::Conflict(message));
        if all.iter().any(|pattern| pattern.id == blank.id) {
            return conflict(format!(
                "pattern {} began with the same rules; edit that one",
                blank.id
            ));
        }
        if all.len() >= 2 * pass::MAX_PATTERNS {
            return conflict(format!("there are {} patterns already; delete some", all.len()));
        }
        Ok(vec![edit.apply(&blank)])
    })
    .await
}

pub async fn change(learner: &Learner, id: &str, edit: PatternEdit) -> Result<String, Refusal> {
    revise(learner, |all| Ok(vec![edit.apply(find(all, id)?)])).await
}

/// The pattern `first`, then the others that `change` alters.
fn altered(
    all: &[Definition],
    first: &str,
    change: impl FnOnce(&mut [Definition]),
) -> Vec<Definition> {
    let mut after = all.to_vec();
    change(&mut after);
    let pairs = after.into_iter().zip(all).filter(|(new, old)| new.id == first || new != *old);
    let mut changed: Vec<Definition> = pairs.map(|(new, _)| new).collect();
    changed.sort_by_key(|pattern| pattern.id != first);
    changed
}

/// The pattern `id` takes the rules of the others, whose ids lead to it from then on.
pub async fn merge(learner: &Learner, id: &str, others: &[String]) -> Result<String, Refusal> {
    revise(learner, |all| {
        let (target, now) = (find(all, id)?, clock::now());
        let mut sources = others.iter().map(|id| find(all, id)).collect::<Result<Vec<_>, _>>()?;
        if sources.is_empty() || sources.iter().any(|source| source.id == target.id) {
            return Err(Refusal::Invalid("patterns: expected one or more other patterns".into()));
        }
        let mut seen = HashSet::default();
        sources.retain(|source| seen.insert(source.id.clone()));
        Ok(altered(all, &target.id, |all| {
            sources.iter().for_each(|source| merges::merge(all, &target.id, &source.id, now));
        }))
    })
    .await
}

/// Parts the others from the pattern `id`, each as it was before it was merged.
pub async fn unmerge(learner: &Learner, id: &str, others: &[String]) -> Result<String, Refusal> {
    revise(learner, |all| {
        let target = find(all, id)?;
        let sources = others.iter().map(|id| find_merged(all, target, id));
        let sources = sources.collect::<Result<Vec<_>, _>>()?;
        if sources.is_empty() {
            return Err(Refusal::Invalid("patterns: expected one or more merged patterns".into()));
        }
        Ok(altered(all, &target.id, |all| {
            sources.iter().for_each(|source| merges::undo(all, &source.id));
        }))
    })
    .await
}

/// Patterns that were merged into it come back. Its own buckets go back to the collector, which
/// makes patterns of those that recur.
pub async fn delete(learner: &Learner, id: &str) -> Result<(), Refusal> {
    let _turn = take_turn(learner).await?;
    let all = tables::definitions(&learner.store).await?;
    let pattern = find(&all, id)?;
    let news = resolution(learner, pattern).await?;
    let parted = altered(&all, &pattern.id, |all| merges::undo_all(all, &pattern.id));
    // An erasure may have left a merged pattern without rules.
    let (doomed, parted): (Vec<_>, Vec<_>) =
        parted.into_iter().partition(|it| it.id == pattern.id || it.rules.is_empty());
    tables::save(&learner.store, &parted, clock::now().0).await?;
    let doomed: Vec<&str> = doomed.iter().map(|it| it.id.as_str()).collect();
    tables::remove(&learner.store, &doomed, u64::MAX).await?;
    if is_open(pattern) {
        learner.events.publish(Event::Occurrence(news));
    }
    Ok(rematch(learner).await?)
}
