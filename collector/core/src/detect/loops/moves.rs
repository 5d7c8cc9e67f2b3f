//! The calls of one lane, reduced to whether each brought anything new.

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};

use crate::detect::facts::{Facts, is_call};
use crate::detect::settings::Settings;
use crate::detect::{call, fingerprint};
use crate::model::{Deed, Run, Step};

/// A call is compared with this many of its latest distinct results.
const RESULTS_KEPT: usize = 4;

pub(super) struct Move {
    /// Its position in the run.
    pub step: usize,
    /// The first step that made the same call and got the same result.
    pub original: usize,
    /// The call was made before, and this time the result is new.
    pub changed: bool,
    /// The user said something new since the previous move.
    pub prompted: bool,
    /// No different call was asked for in the same turn.
    pub alone: bool,
    /// Its result was exported.
    pub seen: bool,
    /// Set for a repeated call that waits for or asks after a job.
    pub poll: bool,
}

impl Move {
    pub fn is_new(&self) -> bool {
        self.original == self.step
    }
}

/// A result, normalised only if it has to be compared with one that is nearly the same.
struct Answer<'a> {
    step: usize,
    failed: bool,
    text: &'a str,
    fingerprint: OnceCell<u64>,
}

impl Answer<'_> {
    fn is_same(&self, other: &Self) -> bool {
        let print =
            |answer: &Self| *answer.fingerprint.get_or_init(|| fingerprint::result(answer.text));
        let close = self.text.len().abs_diff(other.text.len()) <= 32 + self.text.len() / 50;
        self.failed == other.failed
            && close
            && (self.text == other.text || print(self) == print(other))
    }
}

/// What a call answered, or the error that it raised.
pub(super) fn answer(step: &Step) -> Option<&str> {
    step.result.as_deref().or(step.error_message.as_deref())
}

pub(super) fn read(run: &Run, facts: &Facts, lane: &[usize], settings: &Settings) -> Vec<Move> {
    let mut moves: Vec<Move> = Vec::new();
    let mut seen: HashMap<u64, (usize, Vec<Answer>)> = HashMap::default();
    let mut said = HashSet::default();
    let mut prompted = false;
    for &index in lane {
        let (step, fact) = (&run.steps[index], &facts.steps[index]);
        // Harnesses nudge a model with the same words again and again; that is no news.
        for message in &step.user_messages {
            prompted |= said.insert(message);
        }
        if !is_call(step) {
            continue;
        }
        let (mut original, mut changed) = (index, false);
        if let Some(call) = fact.call {
            let (turn, answers) = seen.entry(call).or_default();
            if !answers.is_empty() && *turn == fact.turn {
                continue;
            }
            *turn = fact.turn;
            let text = answer(step).unwrap_or_default();
            let new =
                Answer { step: index, failed: step.error, text, fingerprint: OnceCell::new() };
            if let Some(old) = answers.iter().rev().find(|old| old.is_same(&new)) {
                original = old.step;
            } else {
                changed = !answers.is_empty();
                answers.drain(..answers.len().saturating_sub(RESULTS_KEPT - 1));
                answers.push(new);
            }
        }
        let poll = original != index
            && is_poll(step, moves.last().map(|last| &run.steps[last.step]), settings);
        let partner = moves.last_mut().filter(|last| facts.steps[last.step].turn == fact.turn);
        let alone = partner.map(|partner| partner.alone = false).is_none();
        let prompted = std::mem::take(&mut prompted);
        moves.push(Move {
            step: index,
            original,
            changed,
            prompted,
            alone,
            seen: answer(step).is_some(),
            poll,
        });
    }
    moves
}

pub(super) fn is_wait(step: &Step) -> bool {
    step.reading.as_ref().is_some_and(|reading| reading.does(Deed::Waits))
}

/// Whatever is asked again right after a wait is a poll too, unless the config says otherwise.
fn is_poll(step: &Step, previous: Option<&Step>, settings: &Settings) -> bool {
    let declared = settings.tool(&step.name).and_then(|tool| tool.polling);
    call::polls(settings, step, answer(step))
        || (declared.is_none() && previous.is_some_and(is_wait))
}
