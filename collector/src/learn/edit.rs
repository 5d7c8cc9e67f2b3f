//! Changes to patterns. Each is matched against history before it returns.

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use spanwarden_core::learn::Category;
use spanwarden_core::learn::pattern::{Author, Definition, MatchRule, State};
use utoipa::ToSchema;

use super::pass::{self, Cause};
use super::patterns::find;
use super::tables::{self, Scope};
use crate::api::{ApiError, ApiResult};
use crate::clock;
use crate::collector::Collector;
use crate::events::{Event, Occurrence};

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
    collector: &Collector,
    change: impl FnOnce(&[Definition]) -> ApiResult<Vec<Definition>>,
) -> ApiResult<String> {
    let _turn = super::catch_up(collector).await?;
    let store = &collector.store;
    let all = tables::definitions(store).await?;
    let changed = change(&all)?;
    changed.iter().try_for_each(Definition::check).map_err(ApiError::bad_request)?;
    let mut settled = Vec::new();
    for pattern in changed.iter().filter(|it| !is_open(it)) {
        if all.iter().any(|old| old.id == pattern.id && is_open(old)) {
            settled.push(resolution(collector, pattern).await?);
        }
    }
    tables::save(store, &changed, clock::now().0).await?;
    settled.into_iter().for_each(|news| collector.events.publish(Event::Occurrence(news)));
    rematch(collector).await?;
    Ok(changed.into_iter().next().map(|pattern| pattern.id).unwrap_or_default())
}

async fn rematch(collector: &Collector) -> anyhow::Result<()> {
    // Should this pass fail, the next one finishes its work.
    pass::run(collector, Cause::Edit).await.inspect_err(|_| collector.learner.runs_changed())
}

fn is_open(pattern: &Definition) -> bool {
    pattern.state == State::Open && pattern.merged_into.is_none()
}

async fn resolution(collector: &Collector, pattern: &Definition) -> anyhow::Result<Occurrence> {
    let largest =
        Scope { runs: None, pattern: Some(&pattern.id) }.buckets(&collector.store, 1).await?;
    let agent = largest.first().map_or("", |tally| &tally.latest_agent);
    let summary = format!("An error pattern is no longer open: {}", pass::title(pattern));
    Ok(Occurrence { resolved: true, ..pass::occurrence(pattern, agent, summary) })
}

pub async fn create(collector: &Collector, edit: PatternEdit) -> ApiResult<String> {
    let rules = edit.rules.clone().unwrap_or_default();
    let blank =
        Definition::new(String::new(), Category::Unknown, rules, Author::Person, clock::now());
    revise(collector, |all| {
        let conflict = |message| Err(ApiError::new(StatusCode::CONFLICT, message));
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

pub async fn change(collector: &Collector, id: &str, edit: PatternEdit) -> ApiResult<String> {
    revise(collector, |all| Ok(vec![edit.apply(find(all, id)?)])).await
}

/// The pattern `id` takes the rules of the others, whose ids lead to it from then on.
pub async fn merge(collector: &Collector, id: &str, others: &[String]) -> ApiResult<String> {
    revise(collector, |all| {
        let mut target = PatternEdit::default().apply(find(all, id)?);
        let sources = others.iter().map(|id| find(all, id)).collect::<ApiResult<Vec<_>>>()?;
        if sources.is_empty() || sources.iter().any(|source| source.id == target.id) {
            return Err(ApiError::bad_request("patterns: expected one or more other patterns"));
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
pub async fn delete(collector: &Collector, id: &str) -> ApiResult<()> {
    let _turn = super::catch_up(collector).await?;
    let all = tables::definitions(&collector.store).await?;
    let pattern = find(&all, id)?;
    let news = resolution(collector, pattern).await?;
    let doomed = all.iter().filter(|it| *it.merged_into.as_ref().unwrap_or(&it.id) == pattern.id);
    tables::remove(
        &collector.store,
        &doomed.map(|it| it.id.as_str()).collect::<Vec<_>>(),
        u64::MAX,
    )
    .await?;
    if is_open(pattern) {
        collector.events.publish(Event::Occurrence(news));
    }
    Ok(rematch(collector).await?)
}
