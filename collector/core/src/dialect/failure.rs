//! Whether a span or an event says that its work failed.

use super::aliases::Field;
use super::fields::Fields;
use crate::model::head;
use crate::otlp::{Event, Status, find_str};

const STATUS_OK: i32 = 1;
const STATUS_ERROR: i32 = 2;
const MAX_BYTES: usize = 4096;

/// Frameworks raise these to wait for a person, and Python the first when a stream's reader leaves.
const PAUSES: [&str; 7] = [
    "GeneratorExit",
    "GraphInterrupt",
    "NodeInterrupt",
    "Interrupt",
    "ApprovalRequired",
    "CallDeferred",
    "InterruptException",
];

/// These mean that the caller stopped waiting. A tool that is cancelled has still not done its work.
const CANCELLATIONS: [&str; 3] = ["CancelledError", "AbortError", "APIUserAbortError"];

/// Frameworks raise these to pass control on.
const JUMPS: [&str; 2] = ["ParentCommand", "GraphBubbleUp"];

#[derive(Clone, Debug, Default)]
pub struct Failure {
    pub kind: Option<String>,
    pub message: Option<String>,
    pub is_pause: bool,
    /// The call is known not to be tried again.
    pub is_final: bool,
}

impl Failure {
    pub fn read(
        status: Option<&Status>,
        events: &[Event],
        fields: &Fields<'_>,
    ) -> Option<Box<Self>> {
        let code = status.map_or(0, |status| status.code);
        let exception = events.iter().rfind(|event| event.name == "exception");
        let thrown = |key| find_str(&exception?.attributes, key).filter(|text| !text.is_empty());
        let error_type = fields.word(Field::ErrorType);
        // An exception that was recorded and then handled leaves an output behind.
        let outputs = [Field::Result, Field::Output, Field::OutputMessages, Field::OutputTokens];
        let raised = exception.is_some()
            && fields.has(Field::ToolName)
            && !outputs.iter().any(|field| fields.has(*field));
        let failed = code == STATUS_ERROR
            || fields.word(Field::Status).is_some_and(|word| word.eq_ignore_ascii_case("error"))
            || fields.flag(Field::Success) == Some(false)
            || fields.flag(Field::Failed) == Some(true)
            || fields.count(Field::HttpStatus) >= 400
            || code != STATUS_OK && (error_type.is_some() || raised);
        failed.then(|| {
            let kind = thrown("exception.type").or(error_type.as_deref());
            let stated = fields.word(Field::ErrorMessage);
            let described = status.map(|status| status.message.as_str());
            let described = described.filter(|text| !text.is_empty() && Some(*text) != kind);
            let message = thrown("exception.message").or(described).or(stated.as_deref());
            let mut failure = Self::new(kind, message)?;
            let class =
                kind.or(message).and_then(class_name).filter(|_| !fields.has(Field::ToolName));
            failure.is_pause |= class.is_some_and(|class| CANCELLATIONS.contains(&class));
            Some(failure)
        })?
    }

    pub fn new(kind: Option<&str>, message: Option<&str>) -> Option<Box<Self>> {
        let is_among = |names: &[&str]| {
            [kind, message]
                .into_iter()
                .flatten()
                .filter_map(class_name)
                .any(|it| names.contains(&it))
        };
        let kept = |text: &str| head(text, MAX_BYTES).to_owned();
        let failure = Self {
            kind: kind.map(kept),
            message: message.map(kept),
            is_pause: is_among(&PAUSES),
            is_final: false,
        };
        (!is_among(&JUMPS)).then(|| Box::new(failure))
    }

    pub fn bytes(&self) -> usize {
        let texts: usize = [&self.kind, &self.message].into_iter().flatten().map(String::len).sum();
        size_of::<Self>() + texts
    }
}

/// The class that opens `module.Class`, `Class: text` or `Class(...)`.
fn class_name(text: &str) -> Option<&str> {
    text.trim_start_matches(['(', '[']).split(['(', ':']).next()?.rsplit('.').next()
}
