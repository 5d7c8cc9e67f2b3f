//! Changes to patterns. Each is matched against history before it returns.

use serde::{Deserialize, Serialize};
use spanwarden_core::learn::Category;
use spanwarden_core::learn::pattern::{Author, Definition, MatchRule, State};
use spanwarden_runtime::clock;
use spanwarden_runtime::events::{Event, Occurrence};
use utoipa::ToSchema;

use super::pass::{self, Cause};
use super::patterns::find;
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
    let _turn = super::catch_up(learner).await?;
    let store = &learner.store;
    let all = tables::definitions(store).await?;
    let changed = change(&all)?;
    changed.iter().try_for_each(Definition::check).map_err(Refusal::Invalid)?;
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

async fn rematch(learner: &Learner) -> anyhow::Result<()> {
    // Should this pass fail, the next one finishes its work.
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

/// The pattern `id` takes the rules of the others, whose ids lead to it from then on.
pub async fn merge(learner: &Learner, id: &str, others: &[String]) -> Result<String, Refusal> {
    revise(learner, |all| {
        let mut target = PatternEdit::default().apply(find(all, id)?);
        let sources = others.iter().map(|id| find(all, id)).collect::<Result<Vec<_>, Refusal>>()?;
        if sources.is_empty() || sources.iter().any(|source| source.id == target.id) {
            return Err(Refusal::Invalid("patterns: expected one or more other patterns".into()));
        }
        for rule in sources.iter().flat_map(|source| &source.rules) {
            if !target.rules.contains(rule) {
                target.rules.push(rule.clone());
            }
        }
        // Those that were merged into a source follow it, so that one hop always suffices.
        let is_source = |id: &String| sources.iter().any(|source| source.id == *id);
        let moved = all.iter().filter(|it| is_source(it.merged_into.as_ref().unwrap_or(&it.id)));
        let moved: Vec<_> = moved
            .map(|it| Definition {
                merged_into: Some(target.id.clone()),
                ..PatternEdit::default().apply(it)
            })
            .collect();
        Ok(std::iter::once(target).chain(moved).collect())
    })
    .await
}

/// Its buckets go back to the collector, which makes patterns of those that recur.
pub async fn delete(learner: &Learner, id: &str) -> Result<(), Refusal> {
    let _turn = super::catch_up(learner).await?;
    let all = tables::definitions(&learner.store).await?;
    let pattern = find(&all, id)?;
    let news = resolution(learner, pattern).await?;
    let doomed = all.iter().filter(|it| *it.merged_into.as_ref().unwrap_or(&it.id) == pattern.id);
    tables::remove(&learner.store, &doomed.map(|it| it.id.as_str()).collect::<Vec<_>>(), u64::MAX)
        .await?;
    if is_open(pattern) {
        learner.events.publish(Event::Occurrence(news));
    }
    Ok(rematch(learner).await?)
}
