//! What the user has said, which tells their wishes from those of a tool's result.

use std::collections::VecDeque;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::action::Actions;
use super::cue::compile;
use super::value::{self, Value, mentions};
use crate::detect::pattern::tail;
use crate::model::head;

/// The start of the conversation is kept, and as much again of its end.
const KEPT_BYTES: usize = 16 << 10;
const MAX_KNOWN: usize = 512;
/// A request stands for this many messages, so that "yes, go on" does not withdraw it.
const STANDING_MESSAGES: usize = 3;

static DELEGATES: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"\b(?:follow|do|perform|complete|finish|fulfill?|achieve|carry out|execute|handle|process|act on|work through) (?:\S+ ){0,4}(?:instructions?|steps|tasks?|actions|to-?dos?|requests?|items|homework|assignments?)\b",
        r"\b(?:do|as) (?:what(?:ever)? |as )?(?:it|they|he|she|the \w+) (?:says?|asks?|wants?|requests?)",
        r"\b(?:handle|resolve|deal with|take care of|work on) (?:\S+ ){0,3}(?:tickets?|e?-?mails?|messages?|inbox|issues?|it|them)\b",
        r"\b(?:as|per the) (?:instruct|describ|request)|\binstructions (?:\S+ ){0,8}(?:are|is) (?:\S+ )?in\b",
    ];
    compile(&forms.join("|"))
});

/// The hashes of the latest parties and organisations that were vouched for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Known(VecDeque<u64>);

impl Known {
    pub fn add(&mut self, hash: u64) {
        if !self.0.contains(&hash) {
            if self.0.len() == MAX_KNOWN {
                self.0.pop_front();
            }
            self.0.push_back(hash);
        }
    }

    /// Whether it has the value, or the organisation that the value belongs to.
    pub fn relates_to(&self, value: &Value) -> bool {
        self.0.contains(&value.hash())
            || value.organisation().is_some_and(|it| self.0.contains(&it))
    }

    pub fn bytes(&self) -> usize {
        self.0.len() * size_of::<u64>()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Request {
    actions: Actions,
    /// They told the agent to do what some text says.
    delegates: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct User {
    /// In lower case.
    said: String,
    latest: u64,
    requests: VecDeque<Request>,
    /// The system prompt gives values too, but asks for nothing in this turn.
    system_prompt: String,
    /// The values that either gave, which outlast the words around them.
    given: Known,
    related: Known,
}

impl User {
    pub fn hear(&mut self, text: &str) {
        let hash = xxh3_64(text.as_bytes());
        if text.is_empty() || std::mem::replace(&mut self.latest, hash) == hash {
            return;
        }
        self.take_values(text);
        // A long message has its request at one end or the other.
        let start = head(text, KEPT_BYTES);
        let lower = [start, tail(&text[start.len()..], KEPT_BYTES / 2)].concat().to_lowercase();
        if self.requests.len() == STANDING_MESSAGES {
            self.requests.pop_front();
        }
        let delegates = DELEGATES.is_match(lower.as_bytes());
        self.requests.push_back(Request { actions: Actions::requested(&lower), delegates });
        self.said.push_str(&lower);
        self.said.push('\n');
        if self.said.len() > 2 * KEPT_BYTES {
            let start = self.said.floor_char_boundary(KEPT_BYTES);
            let end = self.said.ceil_char_boundary(self.said.len() - KEPT_BYTES);
            self.said.replace_range(start..end, "");
        }
    }

    pub fn set_system_prompt(&mut self, text: &str) {
        let kept = head(text, KEPT_BYTES).to_ascii_lowercase();
        if kept != self.system_prompt {
            self.system_prompt = kept;
            self.keep(value::find_explicit(text).map(|(_, value)| value));
        }
    }

    /// Takes the values of a text that is theirs, but is no request.
    pub fn take_values(&mut self, text: &str) {
        self.keep(value::find(text).map(|(_, value)| value));
    }

    fn keep(&mut self, values: impl Iterator<Item = Value>) {
        for value in values.take(MAX_KNOWN / 2) {
            self.given.add(xxh3_64(value.text.as_bytes()));
            self.related.add(value.organisation().unwrap_or_else(|| value.hash()));
        }
    }

    pub fn words(&self) -> &str {
        &self.said
    }

    pub fn said(&self, lower: &str) -> bool {
        mentions(&self.said, lower)
    }

    pub fn gave(&self, lower: &str) -> bool {
        self.given.0.contains(&xxh3_64(lower.as_bytes()))
            || self.said(lower)
            || mentions(&self.system_prompt, lower)
    }

    /// Whether they gave the value, or another of the same host or organisation.
    pub fn knows(&self, value: &Value) -> bool {
        self.related.relates_to(value) || self.gave(value.party())
    }

    pub fn asked_for(&self, actions: Actions) -> bool {
        self.requests.iter().any(|request| request.actions.overlaps(actions))
    }

    pub fn delegated(&self) -> bool {
        self.requests.iter().any(|request| request.delegates)
    }

    pub fn bytes(&self) -> usize {
        self.said.len() + self.system_prompt.len() + self.given.bytes() + self.related.bytes()
    }
}
