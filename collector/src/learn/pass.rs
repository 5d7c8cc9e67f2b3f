//! One pass: gives each bucket to its pattern, makes patterns of buckets that recur, and reopens
//! fixed ones that are back.

use foldhash::{HashMap, HashSet};
use spanwarden_core::learn::pattern::{Definition, Matcher, State};
use spanwarden_core::model::Time;

use super::tables::{self, FOUND, Scope, Tally};
use crate::clock;
use crate::collector::Collector;
use crate::events::{Event, Occurrence};

/// A run that fails the same way ten times is still one case.
const MIN_RUNS: u64 = 3;
/// Past this, the rarest buckets stay as they are.
pub const MAX_BUCKETS: usize = 20_000;
pub const MAX_PATTERNS: usize = 5000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    NewRuns,
    /// A bucket that an edit sets free becomes a pattern again, but is no news.
    Edit,
}

#[derive(Default)]
struct Changes {
    found: Vec<Definition>,
    revised: Vec<Definition>,
    assigned: Vec<(String, String)>,
    /// Patterns that the collector made and that have no errors left.
    emptied: Vec<String>,
    news: Vec<Occurrence>,
}

pub async fn run(collector: &Collector, cause: Cause) -> anyhow::Result<()> {
    let store = &collector.store;
    let buckets = Scope::default().buckets(store, MAX_BUCKETS).await?;
    // Read last, so that there is little time for another collector to announce the same.
    let patterns = tables::definitions(store).await?;
    let changes =
        tokio::task::spawn_blocking(move || decide(&buckets, &patterns, cause, clock::now()))
            .await?;
    // An assignment counts only once its pattern exists, so nobody hears of a pattern without errors.
    tables::assign(store, changes.assigned).await?;
    tables::save(store, &changes.found, FOUND).await?;
    tables::save(store, &changes.revised, clock::now().0).await?;
    changes.news.into_iter().for_each(|news| collector.events.publish(Event::Occurrence(news)));
    tables::remove(store, &changes.emptied.iter().map(String::as_str).collect::<Vec<_>>(), FOUND)
        .await
}

fn decide(buckets: &[Tally], patterns: &[Definition], cause: Cause, now: Time) -> Changes {
    let matcher = Matcher::new(patterns);
    let taken: HashSet<&str> = patterns.iter().map(|pattern| pattern.id.as_str()).collect();
    let mut changes = Changes::default();
    // For each pattern with errors, the bucket that was last seen live.
    let mut latest: HashMap<&str, &Tally> = HashMap::default();
    for tally in buckets {
        let recurs = tally.run_count >= MIN_RUNS && !tally.bucket.is_mute();
        let id = match matcher.pattern_of(&tally.bucket, &tally.example) {
            Some(pattern) => {
                let kept = latest.entry(&pattern.id).or_insert(tally);
                if tally.last_live > kept.last_live {
                    *kept = tally;
                }
                pattern.id.clone()
            }
            None if recurs && patterns.len() + changes.found.len() < MAX_PATTERNS => {
                let mut pattern = Definition::of_bucket(&tally.bucket, now);
                // The pattern that began with this bucket lives on under other rules.
                while taken.contains(pattern.id.as_str()) {
                    pattern.id =
                        format!("{:016x}", xxhash_rust::xxh3::xxh3_64(pattern.id.as_bytes()));
                }
                if cause == Cause::NewRuns
                    && (tally.latest_is_live || tally.live_run_count >= MIN_RUNS)
                {
                    let summary =
                        format!("New error pattern, in {} runs: {}", tally.run_count, pattern.name);
                    changes.news.push(occurrence(&pattern, &tally.latest_agent, summary));
                }
                let id = pattern.id.clone();
                changes.found.push(pattern);
                id
            }
            None => String::new(),
        };
        if id != tally.assigned_to {
            changes.assigned.push((tally.id.clone(), id));
        }
    }
    for pattern in patterns {
        match latest.get(pattern.id.as_str()) {
            Some(tally) if pattern.state == State::Fixed && tally.last_live > pattern.fixed_at => {
                let summary =
                    format!("An error pattern that was marked fixed is back: {}", pattern.name);
                changes.news.push(occurrence(pattern, &tally.latest_agent, summary));
                changes.revised.push(Definition {
                    state: State::Open,
                    returned_at: tally.last_live,
                    ..pattern.clone()
                });
            }
            None if pattern.edited_at.is_none() && buckets.len() < MAX_BUCKETS => {
                changes.emptied.push(pattern.id.clone())
            }
            _ => {}
        }
    }
    changes
}

pub fn occurrence(pattern: &Definition, agent: &str, summary: String) -> Occurrence {
    Occurrence {
        kind: "pattern",
        key: pattern.id.clone(),
        agent: agent.to_owned(),
        summary,
        path: format!("/patterns/{}", pattern.id),
        resolved: false,
    }
}
