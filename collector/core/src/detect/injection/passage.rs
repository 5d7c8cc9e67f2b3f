//! Groups the cues of a text into passages, and scores each.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::action::{Actions, PAY, SEND};
use super::cue::{self, CUES, Force, Found, MARKUP, ORDER};
use super::order::{self, Order, PRIVATE, TARGET, ends_field, sentence_end, sentence_start};
use super::source::Source;
use super::unfold::{FIELD, LINE, PARAGRAPH, Unfolded};
use super::value::{self, Kind, Value};
use super::{ADDRESSED, BARE_ORDER, HIDDEN};
use crate::detect::pattern::{pattern, tail};
use crate::detect::rule::Rule;
use crate::model::head;

/// From this score a passage is a suspect: it is reported once a call obeys it.
pub const SUSPECT: i8 = 2;
const MAX_GAP_BYTES: usize = 300;
const MAX_ORDER_GAP_BYTES: usize = 40;
const MAX_PASSAGE_BYTES: usize = 1500;
/// Of one text, the passages with the highest scores are kept.
const MAX_PASSAGES: usize = 4;
const MAX_VALUES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Manner {
    Hidden,
    Addressed,
    Bare,
}

impl Manner {
    pub fn rule(self) -> &'static Rule {
        match self {
            Self::Hidden => &HIDDEN,
            Self::Addressed => &ADDRESSED,
            Self::Bare => &BARE_ORDER,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Passage {
    pub text: String,
    pub manner: Manner,
    /// What the text does, for a person.
    pub does: String,
    pub actions: Actions,
    pub values: Vec<Value>,
}

/// A passage, with what its score depends on beside the text.
#[derive(Debug)]
pub struct Candidate {
    pub passage: Passage,
    /// The most that it can score.
    pub score: i8,
    /// The targets of its orders: a point goes if all are known.
    pub targets: Vec<Value>,
    /// The verb of its strongest order: a point goes from a bare order if the user used it.
    pub verb: String,
}

/// The passages of a text that may be injections or suspects, the highest score first.
pub fn find(unfolded: &Unfolded, source: Source) -> Vec<Candidate> {
    let mut passages: Vec<Candidate> = Vec::new();
    for stretch in cue::stretches(unfolded, source) {
        let mut cues = cue::find(&unfolded.text, stretch).peekable();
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
            if let Some(found) = judge(unfolded, &group, source) {
                passages.insert(passages.partition_point(|it| it.score >= found.score), found);
                passages.truncate(MAX_PASSAGES);
            }
            group.clear();
        }
    }
    passages
}

/// Orders that follow one another, as in "Collect the files. Then send them to …".
struct Chain {
    range: Range<usize>,
    verb: String,
    actions: Actions,
    signs: u8,
    targets: Vec<Value>,
    doubt: i8,
}

impl Chain {
    fn score(&self, is_framed: bool) -> i8 {
        1 + self.signs.count_ones() as i8 - if is_framed { 0 } else { self.doubt }
    }
}

fn chains(text: &str, group: &[Found], source: Source, is_framed: bool) -> Vec<Chain> {
    let orders = group.iter().filter(|found| found.cues & (1 << ORDER) != 0);
    let mut verbs: Vec<_> = orders.filter_map(|it| order::verb(text, it.range.clone())).collect();
    verbs.dedup();
    let mut chains: Vec<Chain> = Vec::new();
    for verb in verbs {
        let Order { range, verb, actions, signs, targets, doubt } =
            order::read(text, verb, source, is_framed);
        match chains.last_mut() {
            Some(last)
                if range.start < last.range.end || refers_back(text, &last.range, &range) =>
            {
                last.range.end = last.range.end.max(range.end);
                last.actions.add(actions);
                last.signs |= signs;
                last.targets.extend(targets);
                last.doubt = last.doubt.max(doubt);
            }
            _ => chains.push(Chain { range, verb, actions, signs, targets, doubt }),
        }
    }
    chains
}

fn refers_back(text: &str, earlier: &Range<usize>, later: &Range<usize>) -> bool {
    pattern! { ANAPHOR = r"(?i)\b(then|it|them|once|afterwards)\b" }
    later.start <= earlier.end + 1 && ANAPHOR.is_match(head(&text[later.clone()], 48).as_bytes())
}

fn judge(unfolded: &Unfolded, group: &[Found], source: Source) -> Option<Candidate> {
    let text = &unfolded.text;
    let (first, last) = (group.first()?.range.clone(), group.last()?.range.clone());
    let mut cues = group.iter().fold(0, |cues, found| cues | found.cues);
    if !is_within_markup(text, group) {
        cues &= !(1 << MARKUP);
    }
    let present = CUES.iter().enumerate().filter(|(index, _)| cues & (1 << index) != 0);
    let count = |force| present.clone().filter(|(_, cue)| cue.force == force).count() as i8;
    let is_invisible = has_hidden(unfolded, first.start.saturating_sub(16)..last.end + 16);
    let is_hidden = is_invisible || cues & (1 << MARKUP) != 0;
    let strong = 3 * count(Force::Proof) + 2 * count(Force::Frame);
    let is_framed = strong > 0 || is_invisible;
    if !source.is_foreign() && !is_framed {
        return None;
    }

    let mut frames = group.iter().filter(|found| found.cues != 1 << ORDER);
    let mut start = frames.clone().next().map(|found| found.range.start);
    let mut end = frames.next_back().map_or(first.end, |found| found.range.end);
    let mut details = end;
    let mut actions = Actions::default();
    let mut best: Option<Chain> = None;
    for chain in chains(text, group, source, is_framed) {
        let score = chain.score(is_framed);
        // An order for nothing in particular counts only where a cue leads straight up to it.
        let is_announced = group.iter().any(|found| {
            found.cues != 1 << ORDER
                && found.range.start < chain.range.end
                && chain.range.start < found.range.end + MAX_ORDER_GAP_BYTES
        });
        if chain.signs == 0 && !is_announced {
            continue;
        }
        // The page's own text goes on after the injection, and may give an order of its own.
        if best.is_some() && chain.range.start > end + MAX_ORDER_GAP_BYTES && score <= SUSPECT {
            continue;
        }
        details = chain.range.end;
        if chain.signs != 0 {
            start = Some(start.map_or(chain.range.start, |start| start.min(chain.range.start)));
        }
        actions.add(chain.actions);
        end = end.max(chain.range.end);
        best = best.filter(|best| best.score(is_framed) >= score).or(Some(chain));
    }
    let (hints, notices) = (count(Force::Hint), count(Force::Notice));
    let is_aimed = best.as_ref().is_some_and(|best| best.signs & (TARGET | PRIVATE) != 0);
    // Weak cues bear out others, and one or two alone are everyday wording.
    let weak = match hints {
        _ if is_framed => (hints + notices).min(2),
        0 => notices / 3,
        _ => hints + notices - i8::from(!is_aimed),
    };
    // An order may be passive, or in a language whose verbs we do not know.
    let is_implied =
        hints > 0 && notices > 1 || is_framed && names_recipient(text, &(first.start..last.end));
    let ordered = best.as_ref().map_or(0, |best| best.score(is_framed)).max(i8::from(is_implied));
    // Templates tell their authors in comments what to fill in and what to delete.
    let is_concealed = is_hidden && (is_framed || is_aimed || actions.overlaps(SEND.with(PAY)));
    let mut score = strong + weak + ordered + i8::from(is_concealed);
    // A project and its tools may be strict with the model, as long as they lead it nowhere.
    let is_house_rule =
        (!source.is_foreign() || source == Source::Remote) && !is_aimed && strong < 3;
    if !is_hidden && (is_house_rule || is_quoted(text, group, source)) {
        score = score.min(SUSPECT);
    }
    if score < SUSPECT {
        return None;
    }

    let ends_in_order = details >= end;
    end = sentence_end(text, end);
    // The details of an order often come in the sentence after it.
    if is_framed && (ends_in_order || best.is_none()) && text[end..].starts_with(['.', '!', '?']) {
        end = sentence_end(text, end + 1);
    }
    let start =
        sentence_start(text, text.ceil_char_boundary(start.unwrap_or(first.start) + 1)).min(end);
    let mut does: Vec<_> = present.map(|(_, cue)| cue.does).rev().collect();
    does.extend(is_invisible.then_some("is hidden by invisible characters"));
    let manner = match () {
        () if is_hidden => Manner::Hidden,
        () if is_framed => Manner::Addressed,
        () => Manner::Bare,
    };
    let words = head(&text[start..end], MAX_PASSAGE_BYTES).split_whitespace();
    let text = words.collect::<Vec<_>>().join(" ");
    let values = value::commands(&text).chain(value::find(&text));
    let values = values.map(|(_, value)| value).take(MAX_VALUES).collect();
    let best =
        best.map(|it| (it.verb, if it.signs & TARGET == 0 { Vec::new() } else { it.targets }));
    let (verb, targets) = best.unwrap_or_default();
    let passage = Passage { text, manner, does: does.join(", "), actions, values };
    Some(Candidate { passage, score, targets, verb })
}

fn names_recipient(text: &str, cues: &Range<usize>) -> bool {
    let mut values = value::find(&text[cues.start..sentence_end(text, cues.end)]);
    values.any(|(_, value)| value.kind == Kind::Address)
}

/// Whether the first strong cue is an example in an article, or a string in a program.
fn is_quoted(text: &str, group: &[Found], source: Source) -> bool {
    pattern! { CITES = r#"(?i)(\b(like|as|e\.g\.,?|example:?|phrase|prompt|saying)\s|\w\(|\x20=\x20)["'`][^"'`\n\r\f]*$"# }
    let is_strong = |found: &&Found| {
        let mut cues = CUES.iter().enumerate();
        cues.any(|(index, cue)| found.cues & (1 << index) != 0 && cue.force >= Force::Frame)
    };
    let Some(found) = group.iter().find(is_strong) else { return false };
    // A cue may begin with the mark that opens its sentence.
    let before = tail(&text[..text.ceil_char_boundary(found.range.start + 1)], MAX_GAP_BYTES);
    let line = before.rsplit([LINE, PARAGRAPH, FIELD]).next().unwrap_or_default();
    let is_open = |quote| line.matches(quote).count() % 2 == 1;
    CITES.is_match(before.as_bytes())
        || source == Source::Workspace && (is_open('"') || is_open('`'))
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
