//! What the gate remembers of a conversation, from turn to turn.

use foldhash::HashSet;
use xxhash_rust::xxh3::xxh3_64;

use crate::detect::conversation::Conversation;
use crate::detect::risk;
use crate::model::{Finding, Step, TraceId};

const OVERHEAD_BYTES: usize = 1024;
const MAX_TURNS: usize = 4096;

/// What was said, read and done. A run that is part of no conversation has one to itself.
#[derive(Default)]
pub struct Recall {
    pub(super) risk: risk::History,
    pub(super) conversation: Conversation,
    /// What stored turns left, of which the gate was not told.
    earlier: Option<Conversation>,
    /// The runs whose bans and edits `risk` has had. It may have seen those undone since.
    turns: HashSet<TraceId>,
    /// A hash of the user's latest words, which come again with every question.
    heard: Option<u64>,
}

impl Recall {
    /// About how much it holds.
    pub fn bytes(&self) -> usize {
        OVERHEAD_BYTES
            + self.turns.len() * size_of::<TraceId>()
            + self.risk.text_bytes()
            + self.conversation.bytes()
            + self.earlier.as_ref().map_or(0, Conversation::bytes)
    }

    /// What follows is of this run. Runs of one conversation may go on side by side.
    pub fn begin_turn(&mut self, run: TraceId) {
        self.note_turn(run);
        self.risk.begin_turn(run);
        self.all().for_each(|conversation| conversation.begin_turn(run));
    }

    /// Takes in the stored memory of turns that the gate was not asked in, or has forgotten.
    pub fn learn(&mut self, mut earlier: Conversation) {
        let since = self.conversation.said().to_owned();
        if self.note_turn(earlier.turn()) {
            self.risk.inherit(&earlier.risk, &since);
        }
        if self.earlier.is_none() {
            self.conversation.hear(earlier.said());
        }
        earlier.hear(&since);
        self.earlier = Some(earlier);
    }

    /// Returns whether it is new.
    fn note_turn(&mut self, run: TraceId) -> bool {
        self.turns.len() < MAX_TURNS && self.turns.insert(run)
    }

    /// The hijack and the leak that a call would be.
    pub(super) fn flows(&self, call: &Step) -> impl Iterator<Item = Finding> {
        [&self.conversation].into_iter().chain(&self.earlier).flat_map(|it| it.assess(call))
    }

    fn all(&mut self) -> impl Iterator<Item = &mut Conversation> {
        [&mut self.conversation].into_iter().chain(&mut self.earlier)
    }

    pub(super) fn hear(&mut self, words: &str) {
        let hash = xxh3_64(words.as_bytes());
        if self.heard.replace(hash) != Some(hash) {
            self.risk.hear(words);
            self.all().for_each(|conversation| conversation.hear(words));
        }
    }

    /// An operator's message reaches the model in a tool's result, and is no injection.
    pub fn hear_operator(&mut self, message: &str) {
        self.all().for_each(|conversation| conversation.hear(message));
    }
}
