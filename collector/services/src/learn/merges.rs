//! Merging patterns, and parting them again. A merged pattern keeps all that it had, out of sight.

use spanwarden_core::learn::pattern::{Definition, Merge};
use spanwarden_core::model::Time;

/// The pattern that this one was merged into, which may since have been merged into another.
pub fn parent(pattern: &Definition) -> Option<&str> {
    let recorded = pattern.merge.as_ref().map(|merge| merge.into.as_str());
    recorded.or(pattern.merged_into.as_deref())
}

/// The ids of a pattern and of all that were merged into it, each before those that it took.
fn family(all: &[Definition], id: &str) -> Vec<String> {
    let mut ids = vec![id.to_owned()];
    let mut next = 0;
    while let Some(id) = ids.get(next).cloned() {
        let children = all.iter().filter(|it| parent(it) == Some(&id) && !ids.contains(&it.id));
        let children: Vec<String> = children.map(|it| it.id.clone()).collect();
        ids.extend(children);
        next += 1;
    }
    ids
}

fn get(all: &[Definition], id: &str) -> Option<Definition> {
    all.iter().find(|it| it.id == id).cloned()
}

pub fn merge(all: &mut [Definition], target_id: &str, source_id: &str, now: Time) {
    let (Some(mut target), Some(source)) = (get(all, target_id), get(all, source_id)) else {
        return;
    };
    // Several sources may be merged at one moment, and share the edit that came before it.
    let earlier = all.iter().filter_map(|it| it.merge.as_ref());
    let same_moment = earlier.filter(|it| it.into == target_id).find(|it| it.time == now);
    let target_edited_at = same_moment.map_or(target.edited_at, |it| it.target_edited_at);
    for rule in source.rules {
        if !target.rules.contains(&rule) {
            target.rules.push(rule);
        }
    }
    (target.edited_at, target.rules_changed_at, target.provisional) = (Some(now), Some(now), false);
    let moved = family(all, source_id);
    for pattern in all {
        if pattern.id == target_id {
            *pattern = target.clone();
        } else if moved.contains(&pattern.id) {
            let direct = || Merge { into: target_id.to_owned(), time: now, target_edited_at };
            // A merge from before these were recorded must still be known for the source's own.
            let older = |into| Merge { into, time: Time::default(), target_edited_at: None };
            let older = pattern.merged_into.take().map(older);
            pattern.merge = pattern.merge.take().or(older).or_else(|| Some(direct()));
            // So that one hop always suffices.
            (pattern.merged_into, pattern.provisional) = (Some(target_id.to_owned()), false);
        }
    }
}

/// Gives a merged pattern its rules and its place back, with those that were merged into it.
pub fn undo(all: &mut [Definition], source_id: &str) {
    let Some(source) = get(all, source_id) else { return };
    let Some(mut target) = parent(&source).and_then(|id| get(all, id)) else { return };
    let is_sibling = |it: &Definition| parent(it) == Some(&target.id) && it.id != source_id;
    let siblings: Vec<Definition> = all.iter().filter(|it| is_sibling(it)).cloned().collect();
    let mut rules = target.rules.clone();
    rules.retain(|rule| {
        !source.rules.contains(rule) || siblings.iter().any(|it| it.rules.contains(rule))
    });
    if !rules.is_empty() {
        target.rules = rules;
    }
    // The time of the last edit decides between rules that match alike, so it goes back too.
    let undone = source.merge.filter(|merge| {
        siblings.iter().all(|it| it.merge.as_ref().is_none_or(|it| it.time != merge.time))
    });
    if let Some(merge) = undone.as_ref().filter(|merge| target.edited_at == Some(merge.time)) {
        target.edited_at = merge.target_edited_at;
    }
    let freed = family(all, source_id);
    for pattern in all {
        if pattern.id == target.id {
            *pattern = target.clone();
        } else if pattern.id == source_id {
            (pattern.merged_into, pattern.merge) = (None, None);
        } else if freed.contains(&pattern.id) {
            pattern.merged_into = Some(source_id.to_owned());
        } else if let (Some(later), Some(undone)) = (&mut pattern.merge, &undone)
            && later.into == target.id
            && later.target_edited_at == Some(undone.time)
        {
            later.target_edited_at = undone.target_edited_at;
        }
    }
}

/// Undoes every merge that leads to a pattern.
pub fn undo_all(all: &mut [Definition], id: &str) {
    for merged in family(all, id).iter().skip(1) {
        undo(all, merged);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use spanwarden_core::learn::Category;
    use spanwarden_core::learn::pattern::{Author, MatchRule};

    use super::*;

    proptest! {
        #[test]
        fn merges_undone_in_any_order_leave_the_patterns_as_they_were(
            pairs in prop::collection::vec((0..6_usize, 0..6_usize), 1..8),
            picks in prop::collection::vec(0..6_usize, 6),
        ) {
            let pattern = |n: u64| {
                let rules = vec![MatchRule { tool: Some(n.to_string()), ..MatchRule::default() }];
                let by = if n < 3 { Author::Person } else { Author::Collector };
                Definition::new(n.to_string(), Category::Unknown, rules, by, Time(n))
            };
            let before: Vec<Definition> = (0..6).map(pattern).collect();
            let mut all = before.clone();
            for (time, (target, source)) in (10..).zip(pairs) {
                let stands = |at: usize| all[at].merged_into.is_none();
                if target != source && stands(target) && stands(source) {
                    merge(&mut all, &before[target].id, &before[source].id, Time(time));
                }
            }
            for pick in picks {
                let direct = all.iter().filter(|it| it.merge.is_some() && parent(it) == it.merged_into.as_deref());
                if let Some(id) = direct.cycle().nth(pick).map(|it| it.id.clone()) {
                    undo(&mut all, &id);
                }
            }
            all.iter_mut().for_each(|it| it.rules_changed_at = None);
            prop_assert_eq!(all, before);
        }
    }
}
