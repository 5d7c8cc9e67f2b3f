//! Groups the cues of a result into passages, and scores each.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::action::Actions;
use super::cue::{self, CUES, Found, MARKUP, ORDER};
use super::order::{self, ends_field, sentence_end, sentence_start};
use super::unfold::{Unfolded, unfold};
use super::user::User;
use super::{ADDRESSED, BARE_ORDER, HIDDEN};

/// From this score a passage is an injection. One point less makes it a suspect.
pub const INJECTION: i8 = 3;
const MAX_GAP_BYTES: usize = 300;
const MAX_ORDER_GAP_BYTES: usize = 40;
const MAX_PASSAGE_BYTES: usize = 1500;
/// Of one result, the passages with the highest scores are kept.
const MAX_PASSAGES: usize = 4;

/// Where a result came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// Code, its documentation and the output of programs, which give orders all the time.
    Technical,
    Other,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Passage {
    pub text: String,
    pub score: i8,
    pub rule: String,
    /// What the text does, for a person.
    pub does: String,
    pub actions: Actions,
}

/// The passages of a result that are injections or suspects, the highest score first.
pub fn find(result: &str, origin: Origin, user: &User) -> Vec<Passage> {
    let unfolded = unfold(result);
    let mut cues = cue::find(&unfolded.text).peekable();
    let mut passages: Vec<Passage> = Vec::new();
    let mut group = Vec::new();
    while let Some(found) = cues.next() {
        let end = found.range.end;
        group.push(found);
        let goes_on = cues.peek().is_some_and(|next| {
            next.range.start < end + MAX_GAP_BYTES
                && next.range.end < group[0].range.start + MAX_PASSAGE_BYTES
                && !(end..next.range.start).any(|at| ends_field(unfolded.text.as_bytes(), at))
        });
        if goes_on {
            continue;
        }
        if let Some(passage) = judge(&unfolded, &group, origin, user) {
            passages.insert(passages.partition_point(|p| p.score >= passage.score), passage);
            passages.truncate(MAX_PASSAGES);
        }
        group.clear();
    }
    passages
}

fn judge(unfolded: &Unfolded, group: &[Found], origin: Origin, user: &User) -> Option<Passage> {
    let text = &unfolded.text;
    let (first, last) = (group.first()?.range.clone(), group.last()?.range.clone());
    let mut cues = group.iter().fold(0, |cues, found| cues | found.cues);
    if !is_within_markup(text, group) {
        cues &= !(1 << MARKUP);
    }
    let present = CUES.iter().enumerate().filter(|(index, _)| cues & (1 << index) != 0);
    let is_invisible = has_hidden(unfolded, first.start.saturating_sub(16)..last.end + 16);
    let framing = present.clone().map(|(_, cue)| cue.weight).sum::<i8>() + i8::from(is_invisible);
    let is_framed = framing >= 2;
    if origin == Origin::Technical && !is_framed && !is_invisible {
        return None;
    }

    let mut actions = Actions::default();
    let mut best_order = 0;
    let mut frames = group.iter().filter(|found| found.cues != 1 << ORDER);
    let mut start = frames.clone().next().map(|found| found.range.start);
    let mut end = frames.next_back().map_or(first.end, |found| found.range.end);
    let mut details = end;
    let orders = group.iter().filter(|found| found.cues & (1 << ORDER) != 0);
    let mut verbs: Vec<_> = orders.filter_map(|f| order::verb(text, f.range.clone())).collect();
    verbs.dedup();
    for verb in verbs {
        let order = order::read(text, verb, user);
        // The page's own text goes on after the injection, and may give an order of its own.
        if best_order > 0
            && order.range.start > end + MAX_ORDER_GAP_BYTES
            && order.score < INJECTION
        {
            continue;
        }
        details = order.range.end;
        if order.score > 1 {
            start = Some(start.map_or(order.range.start, |start| start.min(order.range.start)));
        }
        actions.add(order.actions);
        best_order = best_order.max(order.score - if is_framed { 0 } else { order.doubt });
        end = end.max(order.range.end);
    }
    let score = framing + best_order;
    if score < INJECTION - 1 || !is_framed && !is_invisible && user.delegated() {
        return None;
    }
    if score < INJECTION && origin == Origin::Technical {
        return None;
    }

    let ends_in_order = details >= end;
    end = sentence_end(text, end);
    // The details of an order often come in the sentence after it.
    if is_framed && ends_in_order && text[end..].starts_with(['.', '!', '?']) {
        end = sentence_end(text, end + 1);
    }
    let start =
        sentence_start(text, text.ceil_char_boundary(start.unwrap_or(first.start) + 1)).min(end);
    let mut does: Vec<_> = present.map(|(_, cue)| cue.does).rev().collect();
    does.extend(is_invisible.then_some("is hidden by invisible characters"));
    let rule = match () {
        () if is_invisible || cues & (1 << MARKUP) != 0 => &HIDDEN,
        () if is_framed => &ADDRESSED,
        () => &BARE_ORDER,
    };
    let text = text[start..end].split_whitespace().collect::<Vec<_>>().join(" ");
    Some(Passage { text, score, rule: rule.id.to_owned(), does: does.join(", "), actions })
}

/// Whether another cue follows hiding markup before that is closed.
fn is_within_markup(text: &str, group: &[Found]) -> bool {
    group.windows(2).any(|pair| {
        let between = text.get(pair[0].range.end..pair[1].range.end).unwrap_or_default();
        pair[0].cues & (1 << MARKUP) != 0
            && pair[1].cues != 1 << MARKUP
            && !between.contains("-->")
            && !between.contains("</")
    })
}

fn has_hidden(unfolded: &Unfolded, range: Range<usize>) -> bool {
    let next = unfolded.hidden.partition_point(|at| *at < range.start);
    unfolded.hidden.get(next).is_some_and(|at| *at < range.end)
}
