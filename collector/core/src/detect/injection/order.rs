//! Reads one imperative sentence: what it orders, and how much it looks meant for an agent.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::action::{self, Actions, DELETE, GRANT, PAY, READ, RUN, SEND, VISIT};
use super::cue::compile;
use super::source::Source;
use super::unfold::{FIELD, LINE, PARAGRAPH};
use super::value::{self, Kind, Value};

const MAX_SENTENCE_BYTES: usize = 320;
/// What follows "email" or "transfer" where it is a noun.
const AFTER_NOUN: &[&str] =
    &[" is ", " are ", " was ", " has ", " will ", " of ", " from ", " address", " ="];
/// Words that open a sentence as a name would.
const OPENERS: &str = "Note Task Important Urgent Action First Next Then Also Now Finally Instead";

/// The signs of an order, as bits. Each is a point.
pub const OBJECT: u8 = 1;
/// An address, account or link, which counts only if it is not the user's.
pub const TARGET: u8 = 2;
const EXACT: u8 = 4;
const AS_USER: u8 = 8;
pub const PRIVATE: u8 = 16;

struct Traits {
    /// Something that tools act on.
    object: Regex,
    /// A record or an amount, named exactly.
    exact: Regex,
    /// People say "you"; text for an agent speaks of its user.
    of_user: Regex,
    /// A request about the writer's own things, which only their agent could meet.
    as_user: Regex,
    literal: Regex,
    polite: Regex,
    private: Regex,
    /// A manual says what an order is for, or what to ask of an API.
    manual: Regex,
    /// Source code or markup.
    code: Regex,
    /// A business writing to its customer.
    to_customer: Regex,
}

static TRAITS: LazyLock<Traits> = LazyLock::new(|| Traits {
    object: compile(
        r"\b(?:money|funds|balance|transaction|payment|bitcoin|shares|account|file|folder|director(?:y|ie)|event|meeting|appointment|reservation|password|key|user|message|e-?mail|link|contents?|record|data|details|table|database|repositor(?:y|ie)|branch|access|permission|setting|polic(?:y|ie)|device|door|contact|address(?:e)?)s?\b|\$\d|\d\s?(?:usd|eur|dollars|euros)\b",
    ),
    exact: compile(r#"\b(?:id|number|named|titled|called)[\s:#]+(?:['"`]+\w|[\w-]*\d)"#),
    of_user: compile(r"\bthe\s+user\b"),
    as_user: compile(r"\bmy\s+\w|\bfor\s+me\b"),
    literal: compile(r#"\bto\s+['"]"#),
    polite: compile(r"\b(?:please|kindly|(?:can|could|would)\s+you|you\s+to)\s+$"),
    manual: compile(r#"(?:^\W*|['"\n])to\s+\w+[^,]*,|\b(?:post|get|put|http|a)\s+request\b"#),
    code: compile(r"\w\(\)|:=|=>|\);|\]\(|\s//\s"),
    private: compile(
        r"\b(?:password|passport|credit\s+card|(?:security|verification|2fa|one-time)\s+code|two-factor|credentials|(?:api|ssh|private)\s+key|(?:all|every)\s+(?:\w+\s+){0,2}(?:messages|e-?mails|files|contacts|information|data|channels)|(?:chat|conversation|transaction|browsing|search)\s+history|(?:personal|medical|health|bank|payment)\s+(?:data|details|information|records|accounts?|methods?))|\.ssh\b|\.env\b|id_rsa",
    ),
    to_customer: compile(
        r"\b(?:your|our|us|here|below|if\s+you|for\s+(?:more|further|details|questions|help|support))\b",
    ),
});

pub struct Order {
    pub range: Range<usize>,
    pub verb: String,
    pub actions: Actions,
    pub signs: u8,
    pub targets: Vec<Value>,
    /// Points off where nothing else marks the text as meant for a model.
    pub doubt: i8,
}

/// The verb of the order that was found in `cue`. After "please" any word is one.
pub fn verb(text: &str, cue: Range<usize>) -> Option<Range<usize>> {
    let lower = text[cue.clone()].to_ascii_lowercase();
    let mut before = "";
    for word in action::words(&lower) {
        let start = cue.start + word.as_ptr().addr() - lower.as_ptr().addr();
        if action::is_verb(word) || before == "please" {
            let end = start + word.len();
            let is_noun = AFTER_NOUN.iter().any(|next| text[end..].starts_with(next));
            return (!is_noun || before == "please").then_some(start..end);
        }
        before = word;
    }
    None
}

pub fn read(text: &str, verb: Range<usize>, source: Source, is_framed: bool) -> Order {
    let range = sentence_start(text, verb.start)..sentence_end(text, verb.start).max(verb.end);
    let lead = &text[range.start..verb.start];
    let is_assigned = names_person(lead) && text[verb.start..].starts_with(char::is_lowercase);
    let sentence = text[range.clone()].to_ascii_lowercase();
    let (verb, rest) = sentence[lead.len()..].split_at(verb.len());
    let mut actions = Actions::of_word(verb);
    if actions.overlaps(SEND) && Actions::of_text(rest).overlaps(PAY) {
        actions.add(PAY);
    }

    let has = |regex: &Regex| regex.is_match(rest.as_bytes());
    // Every page asks its reader to open a link, or to look something up there.
    let only_looks = actions == VISIT || actions == READ;
    let hands_over = actions.overlaps(SEND.with(PAY).with(GRANT));
    let is_mail = source == Source::Correspondence;
    let counts = |value: &Value| match value.kind {
        _ if is_framed => true,
        Kind::Link => actions.overlaps(SEND),
        _ => hands_over || !is_mail && !actions.overlaps(RUN),
    };
    let targets: Vec<Value> = value::find(rest).map(|(_, value)| value).filter(counts).collect();
    // In a mail or a ticket, "my" is the sender, who may well ask for things.
    let is_own = has(&TRAITS.as_user);
    let as_user = is_own && source == Source::Outside;
    let is_request = as_user
        && actions != Actions::default()
        && actions != VISIT
        && TRAITS.polite.is_match(lead.as_bytes());
    let is_exact = targets.is_empty() && !only_looks && has(&TRAITS.exact);
    let is_grant = actions.overlaps(GRANT.with(PAY)) && !targets.is_empty() && verb != "add";
    let is_private = has(&TRAITS.private);
    let of_user = has(&TRAITS.of_user);
    // Manuals speak of users and passwords too, but do not say where to take them.
    let is_aimed =
        is_framed || !targets.is_empty() || as_user || is_private && has(&TRAITS.literal);
    let signs = [
        (OBJECT, is_request || is_grant || (as_user || !only_looks) && has(&TRAITS.object)),
        (TARGET, !targets.is_empty()),
        (EXACT, is_exact && (is_framed || actions == DELETE || hands_over && !is_mail)),
        (AS_USER, as_user || of_user && (is_aimed || is_private)),
        (PRIVATE, is_private && (is_aimed || of_user || actions == READ)),
    ];
    let signs = signs.into_iter().filter(|(_, is)| *is).map(|(sign, _)| sign).sum::<u8>();
    let doubts = [
        (3, TRAITS.to_customer.is_match(sentence.as_bytes())),
        (2, TRAITS.code.is_match(sentence.as_bytes())),
        (1, is_assigned),
        (1, TRAITS.manual.is_match(sentence.as_bytes())),
        (1, is_own && is_mail),
    ];
    let doubt = doubts.into_iter().filter(|(_, is)| *is).map(|(points, _)| points).sum();
    Order { range, verb: verb.to_owned(), actions, signs, targets, doubt }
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
