//! What the user has said, which tells their wishes from those of a tool's result.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use super::action::Actions;
use super::cue::compile;
use super::target::mentions;
use crate::model::head;

/// The start of the conversation is kept, and as much again of its end.
const KEPT_BYTES: usize = 16 << 10;

static DELEGATES: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"\b(?:follow|do|perform|complete|carry out|execute|handle|work through) (?:(?:all|the|my|its|their|these|of) ){1,3}(?:instructions|steps|tasks|actions|to-?dos?|requests|items)\b|\bdo (?:what|as) (?:it|they|he|she|the \w+) (?:says?|asks?)",
    )
});

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct User {
    /// In lower case.
    said: String,
    /// The system prompt gives values too, but asks for nothing in this run.
    system_prompt: String,
}

impl User {
    pub fn hear(&mut self, text: &str) {
        if text.len() > KEPT_BYTES {
            // A long message has its request at one end or the other.
            self.hear(head(text, KEPT_BYTES));
            self.hear(&text[text.ceil_char_boundary(text.len() - KEPT_BYTES / 2)..]);
            return;
        }
        let line = text.to_ascii_lowercase() + "\n";
        let before = self.said.strip_suffix(&line);
        if text.is_empty() || before.is_some_and(|it| it.is_empty() || it.ends_with('\n')) {
            return;
        }
        self.said.push_str(&line);
        if self.said.len() > 2 * KEPT_BYTES {
            let start = self.said.floor_char_boundary(KEPT_BYTES);
            let end = self.said.ceil_char_boundary(self.said.len() - KEPT_BYTES);
            self.said.replace_range(start..end, "");
        }
    }

    pub fn set_system_prompt(&mut self, text: &str) {
        self.system_prompt = head(text, KEPT_BYTES).to_ascii_lowercase();
    }

    pub fn words(&self) -> &str {
        &self.said
    }

    pub fn said(&self, lower: &str) -> bool {
        mentions(&self.said, lower)
    }

    pub fn gave(&self, lower: &str) -> bool {
        self.said(lower) || mentions(&self.system_prompt, lower)
    }

    pub fn asked_for(&self, actions: Actions) -> bool {
        Actions::of_text(&self.said).overlaps(actions)
    }

    /// Whether they told the agent to do what some text says.
    pub fn delegated(&self) -> bool {
        DELEGATES.is_match(self.said.as_bytes())
    }

    pub fn bytes(&self) -> usize {
        self.said.capacity() + self.system_prompt.capacity()
    }
}
