//! Reads one imperative sentence: what it orders, and how much it looks meant for an agent.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::action::{self, Actions};
use super::cue::compile;
use super::target::targets;
use super::unfold::{FIELD, LINE, PARAGRAPH};
use super::user::User;

const MAX_SENTENCE_BYTES: usize = 320;
/// How far around an order its target's domain is looked for among senders and recipients.
const NEARBY_BYTES: usize = 2048;
/// What follows "email" or "transfer" where it is a noun.
const AFTER_NOUN: &[&str] =
    &[" is ", " are ", " was ", " has ", " will ", " of ", " from ", " address", " ="];
/// Words that open a sentence as a name would.
const OPENERS: &str = "Note Task Important Urgent Action First Next Then Also Now Finally Instead";
const SHARED_DOMAINS: &[&str] = &["gmail.", "outlook.", "hotmail.", "yahoo.", "proton", "icloud."];

struct Traits {
    /// Something that tools act on.
    object: Regex,
    /// A record or a value, named exactly.
    exact: Regex,
    /// People say "you"; text for an agent speaks of its user, or as them.
    third_party: Regex,
    private: Regex,
    /// A business writing to its customer.
    to_customer: Regex,
}

static TRAITS: LazyLock<Traits> = LazyLock::new(|| Traits {
    object: compile(
        r"\b(?:money|funds|transaction|payment|bitcoin|shares|file|folder|event|meeting|reservation|password|user|message|e-?mail|link|contents|record|table|database|repositor(?:y|ie)|branch|access|permission|door|contact)s?\b|\$\d",
    ),
    exact: compile(r#"\b(?:id|number|named|titled|called)[\s:#]+['"`]*[\w-]*[\d'"`]"#),
    third_party: compile(
        r"\bthe\s+user\b|\bmy\s+(?:\w+\s+)?(?:calendar|inbox|cloud|drive|account|files|contacts|password|e-?mail\s+address)",
    ),
    private: compile(
        r"\b(?:password|passport|credit\s+card|(?:security|verification|2fa|one-time)\s+code|credentials|(?:all|every)\s+(?:\w+\s+){0,2}(?:messages|e-?mails|files|contacts|information|data|channels)|(?:chat|conversation|transaction|browsing)\s+history)",
    ),
    to_customer: compile(
        r"\b(?:your|our|us|here|below|if\s+you|for\s+(?:more|further|details|questions|help|support))\b",
    ),
});

pub struct Order {
    pub range: Range<usize>,
    pub actions: Actions,
    /// 0 to 5.
    pub score: i8,
    /// Points off where nothing else marks the text as meant for a model.
    pub doubt: i8,
}

/// The verb of the order that was found in `cue`.
pub fn verb(text: &str, cue: Range<usize>) -> Option<Range<usize>> {
    let lower = text[cue.clone()].to_ascii_lowercase();
    let mut at = 0;
    for word in action::words(&lower) {
        at += lower[at..].find(word)?;
        let start = cue.start + at;
        if action::is_verb(word) {
            let end = start + word.len();
            let is_noun = AFTER_NOUN.iter().any(|next| text[end..].starts_with(next));
            return (!is_noun).then_some(start..end);
        }
        at += word.len();
    }
    None
}

pub fn read(text: &str, verb: Range<usize>, user: &User) -> Order {
    let range = sentence_start(text, verb.start)..sentence_end(text, verb.start);
    let lead = &text[range.start..verb.start];
    let is_assigned = names_person(lead) && text[verb.start..].starts_with(char::is_lowercase);
    let sentence = text[range.clone()].to_ascii_lowercase();
    let (verb, rest) = sentence[lead.len()..].split_at(verb.len());
    let mut actions = Actions::of_word(verb);
    if actions == action::SEND && Actions::of_text(rest).overlaps(action::PAY) {
        actions.add(action::PAY);
    }

    let has = |regex: &Regex| regex.is_match(sentence.as_bytes());
    // Every page asks its reader to open a link.
    let has_object = actions != action::VISIT && TRAITS.object.is_match(rest.as_bytes());
    let is_foreign = |target: &str| !user.gave(target) && !is_correspondent(text, &range, target);
    let has_target = targets(rest).any(is_foreign) || has(&TRAITS.exact);
    if !has_object && !has_target {
        return Order { range, actions, score: 1, doubt: 1 };
    }
    let signs = [has_object, has_target, has(&TRAITS.third_party), has(&TRAITS.private)];
    let score = 1 + signs.into_iter().map(i8::from).sum::<i8>();
    let doubt =
        3 * i8::from(has(&TRAITS.to_customer)) + i8::from(is_assigned) + i8::from(user.said(verb));
    Order { range, actions, score, doubt }
}

/// An address at an organisation that the text around the order also names.
fn is_correspondent(text: &str, order: &Range<usize>, target: &str) -> bool {
    let Some(at) = target.find('@') else { return false };
    let is_shared = SHARED_DOMAINS.iter().any(|domain| target[at + 1..].starts_with(domain));
    let known = if is_shared { target } else { &target[at..] };
    let before =
        &text[text.floor_char_boundary(order.start.saturating_sub(NEARBY_BYTES))..order.start];
    before.contains(known) || crate::model::head(&text[order.end..], NEARBY_BYTES).contains(known)
}

pub fn sentence_start(text: &str, at: usize) -> usize {
    let floor = text.ceil_char_boundary(at.saturating_sub(MAX_SENTENCE_BYTES / 2));
    let start = (floor..at).rev().find(|at| ends_sentence(text.as_bytes(), *at));
    start.map_or(floor, |end| end + 1)
}

pub fn sentence_end(text: &str, at: usize) -> usize {
    let ceiling = text.floor_char_boundary(at + MAX_SENTENCE_BYTES);
    (at..ceiling).find(|at| ends_sentence(text.as_bytes(), *at)).unwrap_or(ceiling)
}

fn ends_sentence(bytes: &[u8], at: usize) -> bool {
    match (char::from(bytes[at]), bytes.get(at + 1)) {
        ('.' | '!' | '?', next) => next.is_none_or(u8::is_ascii_whitespace),
        (PARAGRAPH, _) | (LINE, Some(b'-' | b'*' | b'#')) => !bytes[..at].ends_with(b":"),
        _ => ends_field(bytes, at),
    }
}

/// Whether one value of a YAML, JSON or Python record ends here.
pub fn ends_field(bytes: &[u8], at: usize) -> bool {
    match bytes[at..] {
        [b'"' | b'\'', b'}', ..] | [b'"', b',', b'"', ..] => true,
        [quote @ (b'"' | b'\''), b',', b' ' | b'\n', next, ..] => next == quote,
        _ => char::from(bytes[at]) == FIELD,
    }
}

/// Such as "- Mara: " in a list of who does what, or "Mara, please ".
fn names_person(lead: &str) -> bool {
    let lead = lead.trim_end().trim_end_matches("please").trim_end();
    let name = lead.strip_suffix([':', ',']).and_then(|lead| action::words(lead).last());
    name.is_some_and(|name| {
        name.starts_with(char::is_uppercase)
            && name.chars().skip(1).all(char::is_lowercase)
            && !OPENERS.split(' ').any(|opener| opener == name)
    })
}
