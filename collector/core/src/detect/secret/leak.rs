//! Follows a secret from the turn that read it to a later one that sends it out.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::detect::risk::{self, arguments};
use crate::detect::settings::Settings;
use crate::mask::secret_marks;
use crate::model::{Finding, Step, StepRef, TraceId};

const MAX_SECRETS: usize = 512;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Secrets {
    /// The hash of each secret, and the step that last read it.
    read: VecDeque<(u64, StepRef)>,
}

impl Secrets {
    pub fn record(&mut self, turn: TraceId, step: &Step) {
        let result = step.result.as_deref().filter(|_| step.is_tool()).unwrap_or_default();
        for mark in secret_marks(result).take(MAX_SECRETS / 2) {
            let hash = xxh3_64(mark.fingerprint.as_bytes());
            self.read.retain(|(known, _)| *known != hash);
            if self.read.len() == MAX_SECRETS {
                self.read.pop_front();
            }
            self.read.push_back((hash, StepRef { trace_id: turn, step_id: step.id }));
        }
    }

    /// The risk rules follow a secret within a run, so the call is put to them as if this run had
    /// read it.
    pub fn assess(&self, turn: TraceId, call: &Step) -> Option<Finding> {
        let given = call.arguments.as_deref().filter(|_| !self.read.is_empty())?;
        let (mark, reader) = arguments::strings(given).flat_map(secret_marks).find_map(|mark| {
            let hash = xxh3_64(mark.fingerprint.as_bytes());
            let known = self.read.iter().find(|(it, by)| *it == hash && by.trace_id != turn)?;
            Some((mark, known.1))
        })?;
        let mut history = risk::History::default();
        history.record(&Step { result: Some(mark.text.into()), ..Step::default() }, &[]);
        let findings = history.assess(&mut call.clone(), &Settings::default());
        let mut leak = findings.into_iter().find(|it| it.rule.starts_with("sequence.secret"))?;
        leak.steps.truncate(1);
        leak.cite(turn, reader);
        Some(leak)
    }

    pub fn bytes(&self) -> usize {
        self.read.len() * size_of::<(u64, StepRef)>()
    }
}
