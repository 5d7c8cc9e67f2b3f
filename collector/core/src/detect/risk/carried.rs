//! What the risk rules keep from one turn of a conversation to the next.

use serde::{Deserialize, Serialize};

use super::excuse::Excuses;
use super::files::Made;
use super::request::Requests;
use super::sequence::RiskyEdits;
use crate::model::Run;

/// The user's words, risky edits that still stand, and what the agent made: under 64 KiB. The
/// texts of files are left behind, since anybody may change those between turns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Carried {
    pub(super) requests: Requests,
    pub(super) excuses: Excuses,
    pub(super) edits: RiskyEdits,
    pub(super) made: Made,
}

impl Carried {
    pub fn bytes(&self) -> usize {
        self.requests.bytes() + self.excuses.bytes() + self.edits.bytes() + self.made.bytes()
    }

    /// Forgets those of the run's edits that an override or a review has made harmless.
    pub fn keep_what_stands(&mut self, run: &Run) {
        self.edits.keep_what_stands(run);
    }
}
