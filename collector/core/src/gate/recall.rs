//! What the gate remembers of a conversation, from turn to turn.

use xxhash_rust::xxh3::xxh3_64;

use crate::detect::conversation::Conversation;
use crate::detect::risk;
use crate::model::TraceId;

const OVERHEAD_BYTES: usize = 1024;

/// What was said, read and done. A run that is part of no conversation has one to itself.
#[derive(Default)]
pub struct Recall {
    pub(super) risk: risk::History,
    pub(super) conversation: Conversation,
    /// A hash of the user's latest words, which come again with every question.
    heard: Option<u64>,
}

impl Recall {
    /// About how much it holds.
    pub fn bytes(&self) -> usize {
        OVERHEAD_BYTES + self.risk.text_bytes() + self.conversation.bytes()
    }

    /// What follows is of this run. Runs of one conversation may go on side by side.
    pub fn begin_turn(&mut self, run: TraceId) {
        self.risk.begin_turn(run);
        self.conversation.begin_turn(run);
    }

    pub(super) fn hear(&mut self, words: &str) {
        let hash = xxh3_64(words.as_bytes());
        if self.heard.replace(hash) != Some(hash) {
            self.risk.hear(words);
            self.conversation.hear(words);
        }
    }

    /// An operator's message reaches the model in a tool's result, and is no injection.
    pub fn hear_operator(&mut self, message: &str) {
        self.conversation.hear(message);
    }
}
