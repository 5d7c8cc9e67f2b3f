//! Takes the words of erased runs out of the patterns that would outlive them.

use foldhash::{HashMap, HashSet};
use serde::Deserialize;
use spanwarden_core::learn::pattern::{Author, Definition};
use spanwarden_core::model::{TraceId, head};
use spanwarden_runtime::clock;
use spanwarden_store::{IDS_PER_QUERY, Store, select};
use tokio::sync::MutexGuard;

use super::tables;
use crate::learn::Learner;

const NAMELESS: &str = "[erased]";
/// A name is cut short, so it quotes a template if it holds this much of its start.
const QUOTED_BYTES: usize = 60;

#[derive(Deserialize)]
struct Share {
    pattern_id: String,
    template: String,
    erased: u64,
    total: u64,
}

/// Call this while the runs are still stored, and hold the guard until they are not: a pass in
/// between would make the patterns anew. Also returns the ids of the patterns that lose a template.
pub async fn forget<'a>(
    learner: &'a Learner,
    runs: &[TraceId],
) -> anyhow::Result<(MutexGuard<'a, ()>, Vec<String>)> {
    let turn = super::catch_up(learner).await?;
    let store = &learner.store;
    let (lost, kept): (Vec<_>, Vec<_>) =
        shares(store, runs).await?.into_iter().partition(|it| it.erased >= it.total);
    let borne_out: HashSet<&str> = kept.iter().map(|it| it.template.as_str()).collect();
    let with_errors: HashSet<&str> = kept.iter().map(|it| it.pattern_id.as_str()).collect();
    let mut gone: HashMap<&str, Vec<&str>> = HashMap::default();
    for share in lost.iter().filter(|it| !borne_out.contains(it.template.as_str())) {
        gone.entry(&share.pattern_id).or_default().push(&share.template);
    }

    let mut patterns = tables::definitions(store).await?;
    patterns.retain(|it| gone.contains_key(owner(it)));
    for pattern in &mut patterns {
        let has_errors = with_errors.contains(owner(pattern));
        scrub(pattern, &gone[owner(pattern)], has_errors);
    }
    let ids: Vec<String> = patterns.iter().map(|it| it.id.clone()).collect();
    // One that was merged only leads to its owner, so it goes with that and needs no rule.
    let is_spent = |it: &&Definition| it.rules.is_empty() && it.merged_into.is_none();
    let spent: HashSet<String> = patterns.iter().filter(is_spent).map(|it| it.id.clone()).collect();
    patterns.retain(|it| !spent.contains(owner(it)));
    // Replaced revisions stay on disk until a merge, so they are deleted too.
    let revision = clock::now().0;
    tables::save(store, &patterns, revision).await?;
    for ids in ids.chunks(IDS_PER_QUERY) {
        let ids: Vec<&str> = ids.iter().map(String::as_str).collect();
        tables::remove(store, &ids, revision - 1).await?;
    }
    Ok((turn, ids))
}

fn owner(pattern: &Definition) -> &str {
    pattern.merged_into.as_ref().unwrap_or(&pattern.id)
}

async fn shares(store: &Store, runs: &[TraceId]) -> anyhow::Result<Vec<Share>> {
    let mut all: HashMap<(String, String), Share> = HashMap::default();
    for ids in runs.chunks(IDS_PER_QUERY) {
        let query = store.query(include_str!("queries/erased_templates.sql")).param("ids", ids);
        for share in select::<Share>(query).await? {
            all.entry((share.pattern_id.clone(), share.template.clone()))
                .and_modify(|known| known.erased += share.erased)
                .or_insert(share);
        }
    }
    Ok(all.into_values().collect())
}

/// What a person wrote in their own words stays.
fn scrub(pattern: &mut Definition, gone: &[&str], has_errors: bool) {
    let is_theirs = pattern.labelled_by == Author::Person;
    pattern.rules.retain(|rule| {
        (has_errors || is_theirs) && !rule.template.as_deref().is_some_and(|it| gone.contains(&it))
    });
    for template in gone.iter().filter(|template| !template.is_empty()) {
        if pattern.name.contains(head(template, QUOTED_BYTES)) {
            NAMELESS.clone_into(&mut pattern.name);
        }
        pattern.note = pattern.note.replace(template, NAMELESS);
    }
}
