//! One pass: gives each bucket to its pattern, makes patterns of buckets that recur, and reopens
//! fixed ones that are back.

use std::sync::atomic::Ordering;

use foldhash::{HashMap, HashSet};
use spanwarden_core::learn::pattern::{Author, Definition, Matcher, State};
use spanwarden_core::model::Time;
use spanwarden_runtime::clock;
use spanwarden_runtime::events::{Event, Occurrence};
use xxhash_rust::xxh3::xxh3_64;

use super::tables::{self, CONFIRMED, FOUND, Tally};
use crate::alert;
use crate::learn::Learner;

/// A run that fails the same way ten times is still one case.
pub const MIN_RUNS: u64 = 3;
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
    confirmed: Vec<Definition>,
    /// Fixed patterns that are back, or that an edit has given more buckets.
    revised: Vec<Definition>,
    assigned: Vec<(String, String)>,
    /// Patterns that no person has edited and that have no errors left.
    emptied: Vec<String>,
    news: Vec<Occurrence>,
}

pub async fn run(learner: &Learner, cause: Cause) -> anyhow::Result<()> {
    let (store, mut tallies) = (&learner.store, learner.tallies.lock().await);
    let history = learner.history.load(Ordering::SeqCst);
    let stored_until = Time(learner.stored_until.load(Ordering::SeqCst));
    let is_sweep = tallies.needs_sweep(history);
    let (mut buckets, mut touched) = (Vec::new(), HashSet::default());
    if is_sweep {
        buckets = tallies.sweep(store).await?;
    } else {
        touched = tallies.read_new(store).await?;
        if touched.is_empty() {
            tallies.finish(stored_until, history);
            return Ok(());
        }
        tallies.check(store, &touched).await?;
    }
    // Read last, so that there is little time for another collector to announce the same.
    let read_at = clock::now();
    let patterns = tables::definitions(store).await?;
    if !is_sweep {
        buckets = tallies.to_weigh(&touched, &patterns);
    }
    let is_whole = is_sweep && buckets.len() < MAX_BUCKETS;
    let deciding = move || decide(&buckets, is_whole, &patterns, cause, clock::now());
    let changes = tokio::task::spawn_blocking(deciding).await?;
    tallies.assign(&changes.assigned);
    // An assignment counts only once its pattern exists, so nobody hears of a pattern without errors.
    tables::assign(store, changes.assigned).await?;
    // A pattern that is stored is no news to the next pass, so a crash must come before both or
    // after its alert. To hear the same news twice raises one.
    alert::hear_for_good(&learner.alerting, &changes.news).await;
    tables::save(store, &changes.found, FOUND).await?;
    tables::save(store, &changes.confirmed, CONFIRMED).await?;
    tables::save(store, &changes.revised, clock::now().0).await?;
    changes.news.into_iter().for_each(|news| learner.events.publish(Event::Occurrence(news)));
    let emptied: Vec<&str> = changes.emptied.iter().map(String::as_str).collect();
    tables::remove(store, &emptied, read_at.0).await?;
    tallies.finish(stored_until, history);
    Ok(())
}

/// Only if `is_whole` are these all the buckets there are.
fn decide(
    buckets: &[Tally],
    is_whole: bool,
    patterns: &[Definition],
    cause: Cause,
    now: Time,
) -> Changes {
    let matcher = Matcher::new(patterns);
    let taken: HashSet<&str> = patterns.iter().map(|pattern| pattern.id.as_str()).collect();
    let mut changes = Changes::default();
    let mut held: HashMap<&str, Vec<&Tally>> = HashMap::default();
    for tally in buckets {
        let recurs = tally.run_count >= MIN_RUNS && !tally.bucket.is_mute();
        let id = match matcher.pattern_of(&tally.bucket, &tally.example) {
            Some(pattern) => {
                held.entry(&pattern.id).or_default().push(tally);
                pattern.id.clone()
            }
            None if recurs && patterns.len() + changes.found.len() < MAX_PATTERNS => {
                let mut pattern = Definition::of_bucket(&tally.bucket, now);
                // The pattern that began with this bucket may live on under other rules.
                while taken.contains(pattern.id.as_str()) {
                    pattern.id = format!("{:016x}", xxh3_64(pattern.id.as_bytes()));
                }
                changes.news.extend(debut(&pattern, &[tally]).filter(|_| cause == Cause::NewRuns));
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
    for pattern in patterns.iter().filter(|pattern| pattern.merged_into.is_none()) {
        let gains = |tallies: &[&Tally]| tallies.iter().any(|it| it.assigned_to != pattern.id);
        match held.get(pattern.id.as_str()) {
            // Their errors were another pattern's when they happened, so this one is not back.
            Some(tallies)
                if cause == Cause::Edit && pattern.state == State::Fixed && gains(tallies) =>
            {
                changes.revised.push(Definition { rules_changed_at: Some(now), ..pattern.clone() });
            }
            Some(tallies) => changes.follow_up(pattern, tallies),
            None if pattern.edited_at.is_none() && is_whole => {
                changes.emptied.push(pattern.id.clone());
            }
            None => {}
        }
    }
    changes
}

impl Changes {
    fn follow_up(&mut self, pattern: &Definition, tallies: &[&Tally]) {
        let Some(latest) = tallies.iter().max_by_key(|tally| tally.last_live) else { return };
        if pattern.state == State::Fixed
            && latest.last_live > pattern.fixed_at.max(pattern.rules_changed_at)
        {
            let summary =
                format!("An error pattern that was marked fixed is back: {}", title(pattern));
            self.news.push(occurrence(pattern, &latest.latest_agent, summary));
            let returned_at = latest.last_live;
            self.revised.push(Definition { state: State::Open, returned_at, ..pattern.clone() });
        }
        if pattern.provisional
            && tallies.iter().map(|tally| tally.run_count).sum::<u64>() >= MIN_RUNS
        {
            self.news.extend(debut(pattern, tallies));
            self.confirmed.push(Definition { provisional: false, ..pattern.clone() });
        }
    }
}

/// The news of a new pattern, unless it was an import that brought it about.
fn debut(pattern: &Definition, tallies: &[&Tally]) -> Option<Occurrence> {
    let live_runs: u64 = tallies.iter().map(|tally| tally.live_run_count).sum();
    let live = tallies.iter().find(|tally| tally.latest_is_live || live_runs >= MIN_RUNS)?;
    Some(occurrence(pattern, &live.latest_agent, format!("New error pattern: {}", title(pattern))))
}

pub fn title(pattern: &Definition) -> String {
    match pattern.labelled_by {
        Author::Model => format!("{} (model-labelled)", pattern.name),
        _ => pattern.name.clone(),
    }
}

pub fn occurrence(pattern: &Definition, agent: &str, summary: String) -> Occurrence {
    Occurrence {
        kind: "pattern",
        key: pattern.id.clone(),
        agent: agent.to_owned(),
        summary,
        path: format!("/patterns/{}", pattern.id),
        resolved: false,
        is_ordered: false,
    }
}
