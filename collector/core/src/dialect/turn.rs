//! Whether a coding agent has finished its prompt. Its events have no root span to say so.

use super::aliases::Field;
use super::node::Node;
use super::role::Role;
use crate::model::Time;

/// What an event that is no step says of the turn.
#[derive(Clone, Copy)]
pub enum Sign {
    /// A tool call waits for a hook.
    Calling,
    Stopped,
}

/// The latest time of each kind of event on the main thread, so their order does not matter.
#[derive(Default)]
pub struct Turn {
    /// A prompt, or anything about a tool call: each is followed by a model call.
    fed: Time,
    call_began: Time,
    answered: Option<Time>,
    stopped: Option<Time>,
}

impl Turn {
    pub fn sign(&mut self, sign: Sign, time: Time) {
        match sign {
            Sign::Calling => self.fed = self.fed.max(time),
            Sign::Stopped => self.stopped = self.stopped.max(Some(time)),
        }
    }

    pub fn add(&mut self, event: &Node) {
        if event.label(Field::Thread).is_some() {
            return;
        }
        let is_answer = match event.role {
            // Gemini CLI's sub-agents end by calling this.
            Role::Tool if event.name().is_some_and(|name| &**name == "complete_task") => {
                return self.sign(Sign::Stopped, event.end);
            }
            Role::Prompt | Role::Tool => return self.sign(Sign::Calling, event.end),
            Role::Llm => {
                self.call_began = self.call_began.max(event.start);
                event.failure.as_ref().is_some_and(|failure| failure.is_final)
                    || event.reply().is_some_and(|it| it.calls.is_empty() && it.text.is_some())
            }
            role => role == Role::Answer,
        };
        self.answered = self.answered.max(is_answer.then_some(event.end));
    }

    /// A reply is the last unless a tool was called for since its model call began.
    pub fn is_over(&self) -> bool {
        self.stopped >= Some(self.fed.max(self.call_began))
            || self.answered >= Some(self.call_began) && self.fed <= self.call_began
    }
}
