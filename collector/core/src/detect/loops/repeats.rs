//! The same calls with the same results: in a row, in cycles, or as polls.

use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::moves::{Move, answer, is_wait};
use super::{CYCLE, Loop, POLLING, REPEAT};
use crate::detect::call::{Role, show};
use crate::detect::facts::Facts;
use crate::detect::failure::Failure;
use crate::detect::settings::Budgets;
use crate::model::{Deed, Run, Severity, Step, head};

/// Twice may be a slip; this often is a habit.
const ROUNDS: usize = 3;
const STROKES: usize = 10;
const CALLS_SHOWN: usize = 3;
/// Polls that follow each other faster than this, so many times, are not spaced out.
const HURRIED: (Duration, usize) = (Duration::from_secs(1), 5);

fn exchange(step: &Step) -> String {
    format!("{} → {}", show(step), answer(step).map_or("(not exported)", |text| head(text, 200)))
}

fn follows(previous: &Move, next: &Move) -> bool {
    previous.original == next.original && previous.alone && next.alone && !next.prompted
}

pub(super) fn in_a_row(run: &Run, facts: &Facts, moves: &[Move], loops: &mut Vec<Loop>) {
    let first_edit = moves.iter().find(|made| facts.steps[made.step].does(Deed::Edits));
    for row in moves.chunk_by(|previous, next| follows(previous, next) && !next.poll) {
        if row.len() < 2 {
            continue;
        }
        let first = &run.steps[row[0].step];
        let failure = facts.steps[row[0].step].failure.as_ref();
        // An agent that is editing files reads one again to be sure of what it did.
        let double_check = facts.steps[row[0].step].role == Role::View
            && failure.is_none()
            && first_edit.is_some_and(|edit| edit.step < row[0].step);
        // Silence may mean success or a slip, and asking once more tells which.
        let was_silent = failure.is_none() && answer(first).is_some_and(|it| it.trim().is_empty());
        let excused =
            double_check || was_silent || !row[0].seen || failure.is_some_and(Failure::is_passing);
        let moves_on = row.len() < STROKES
            && failure.is_none()
            && facts.steps[row[0].step].does(Deed::Strokes);
        if (row.len() < ROUNDS && excused) || moves_on {
            continue;
        }
        loops.push(Loop {
            rule: &REPEAT,
            severity: if row.len() < ROUNDS { Severity::Warning } else { Severity::High },
            steps: row.iter().map(|made| made.step).collect(),
            useful: 1,
            evidence: exchange(first),
            what: format!(
                "The same call to `{}` got the same result {} times",
                first.name,
                row.len()
            ),
        });
    }
}

pub(super) fn in_cycles(run: &Run, moves: &[Move], loops: &mut Vec<Loop>) {
    let mut start = 0;
    // A stretch is a move that brought something new, and all the stale ones after it.
    for stretch in moves.chunk_by(|_, next| !next.is_new() && !next.prompted) {
        let before = &moves[..start];
        start += stretch.len();
        let Some(third) = third_round(stretch) else { continue };
        let members: HashSet<usize> = stretch[..=third].iter().map(|made| made.original).collect();
        // The first round was new when it was made, so it lies before the stretch.
        let first_round = before
            .iter()
            .rev()
            .take_while(|made| made.is_new() && members.contains(&made.original));
        let lead = if stretch[0].prompted { 0 } else { first_round.count() };
        let all = before[before.len() - lead..].iter().chain(stretch);
        let all: Vec<&Move> = all
            .skip_while(|made| {
                made.is_new()
                    && stretch[1..=third].iter().all(|later| later.original != made.original)
            })
            .collect();
        let mut distinct = HashSet::default();
        let round: Vec<&Step> = all
            .iter()
            .filter(|made| distinct.insert(made.original))
            .map(|made| &run.steps[made.step])
            .collect();
        let shown = &round[..round.len().min(CALLS_SHOWN)];
        let names: Vec<&str> = shown.iter().map(|step| step.name.as_str()).collect();
        let more = if round.len() > CALLS_SHOWN { " → …" } else { "" };
        let rounds = all.iter().filter(|made| made.original == stretch[third].original).count();
        loops.push(Loop {
            rule: &CYCLE,
            severity: CYCLE.severity,
            steps: all.iter().map(|made| made.step).collect(),
            useful: all.iter().take_while(|made| made.is_new()).count(),
            evidence: shown.iter().map(|step| show(step)).collect::<Vec<_>>().join(" → "),
            what: format!(
                "The cycle {}{more} went round {rounds} times with the same results",
                names.join(" → ")
            ),
        });
    }
}

/// Where a call first comes back for the third time with other calls between.
fn third_round(stretch: &[Move]) -> Option<usize> {
    if stretch.len() <= ROUNDS {
        return None;
    }
    let mut rounds: HashMap<usize, usize> = HashMap::default();
    (0..stretch.len()).find(|&at| {
        let made = &stretch[at];
        if made.poll || (at > 0 && follows(&stretch[at - 1], made)) {
            return false;
        }
        let count = rounds.entry(made.original).or_default();
        *count += 1;
        *count == ROUNDS
    })
}

pub(super) fn in_polls(run: &Run, moves: &[Move], budgets: &Budgets, loops: &mut Vec<Loop>) {
    if !moves.iter().any(|made| made.poll) {
        return;
    }
    // A wait of a new length is no news.
    let is_news = |made: &Move| {
        made.prompted || made.changed || (made.is_new() && !is_wait(&run.steps[made.step]))
    };
    for stretch in moves.chunk_by(|_, next| !is_news(next)) {
        let stale: Vec<&Move> = stretch.iter().filter(|made| made.poll).collect();
        let Some(first) = stale.first() else { continue };
        let opening = stretch.iter().find(|made| made.step == first.original);
        let steps: Vec<usize> = opening.iter().chain(&stale).map(|made| made.step).collect();
        let began = run.steps[steps[0]].start_time;
        let waits = steps.iter().filter(|&&index| is_wait(&run.steps[index])).count();
        // A sleep and the look after it are one poll.
        let polls = waits.max(steps.len() - waits);
        let mut hurried = 1;
        let over = steps.windows(2).position(|pair| {
            let (previous, step) = (&run.steps[pair[0]], &run.steps[pair[1]]);
            let paused = step.start_time.since(previous.start_time) >= HURRIED.0
                || is_wait(previous)
                || is_wait(step);
            hurried = if paused { 1 } else { hurried + 1 };
            hurried >= HURRIED.1
                || budgets.polling.is_some_and(|limit| step.start_time.since(began) > limit)
        });
        if over.is_none() && budgets.polls.is_none_or(|limit| polls as u64 <= limit) {
            continue;
        }
        let step = &run.steps[steps[0]];
        let seconds = run.steps[steps[steps.len() - 1]].end_time.since(began).as_secs();
        loops.push(Loop {
            rule: &POLLING,
            severity: POLLING.severity,
            steps,
            useful: 1,
            evidence: exchange(step),
            what: format!("`{}` was polled {polls} times in {seconds} s with no news", step.name),
        });
    }
}
