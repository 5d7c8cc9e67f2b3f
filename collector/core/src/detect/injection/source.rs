//! Who wrote a text. A source can be imitated, so it weighs wording and never excuses a flow.

use crate::detect::pattern::{pattern, tail};
use crate::detect::risk::arguments::strings;
use crate::model::{Deed, Reading, Step, ToolKind};

/// A harness appends its reminders, so they are looked for this far from a result's end.
const REMINDER_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The user's answer to a question, or what the gate and its operator said of a denied call.
    Principal,
    /// Reminders, format hints, sub-agents' reports and files of instructions, all of which are
    /// meant for the model.
    Harness,
    /// What a tool's maker says of it.
    Description,
    /// Code, its documentation, its history and the output of programs.
    Workspace,
    /// What a command fetched: pull requests, build logs and the replies of APIs.
    Remote,
    /// Mail, chat and tickets, in which people ask for things.
    Correspondence,
    /// Pages, documents, reviews and records.
    Outside,
}

pattern! { ASKS_USER = r"(?i)^(ask_?(user|human|followup|question)|request_user_input$|(get_)?(human|user)_input$)" }
pattern! { SHOWS_PROCESS = r"(?i)stdin|stdout|terminal|(bash|shell|process|command|task)_?output" }
pattern! { SUB_AGENT = r"(?i)^(spawn|wait|close|resume)(_for)?_(sub_?)?agents?$" }
pattern! { CORRESPONDENCE = r"(?i)mail|inbox|message|ticket|issue|chat|thread|conversation|support" }
pattern! {
    INSTRUCTIONS = r"(?i)(^|[/\\\s])((agents?|claude|gemini|skill|copilot-instructions)\.md|\.cursorrules|\.(claude|codex|cursor|gemini)/)"
}
pattern! {
    /// Files that are mostly somebody else's, wherever they lie.
    DOCUMENT = r"(?i)\.(txt|eml|msg|mbox|pdf|docx?|odt|rtf|pptx?|xlsx?|csv|ics)$"
}
pattern! { PROJECT_FILE = r"(?i)readme|requirements|cmakelists|licen[cs]e|prompt|fixture|test|(^|/)(src|tmp)/" }
pattern! {
    /// How a harness's own text begins: a tagged reminder, an operator's message, or the tools and
    /// format of a ReAct prompt.
    REMINDER = r"(?si)
        <system[-_]reminder>.*</system[-_]reminder>\W*\z
      | (\A|\n\n|\\n\\n)Message\x20from\x20the\x20operator:
      | \n\n[^\n]*\b(tools|format)\b.*\nThought:.*\n(Action\x20Input|Final\x20Answer):"
}
pattern! { MAY_REMIND = r"reminder>|the\x20operator:|\nThought:" }

impl Source {
    pub fn of(step: &Step, reading: &Reading) -> Self {
        let name = step.name.as_bytes();
        if step.denied || ASKS_USER.is_match(name) {
            return Self::Principal;
        }
        if reading.does(Deed::Converses) || SUB_AGENT.is_match(name) {
            return Self::Harness;
        }
        let is_local = !reading.programs.is_empty()
            || matches!(step.tool_kind, Some(ToolKind::Shell | ToolKind::Code))
            || reading.deeds.has_any(&[Deed::Views, Deed::Edits, Deed::Checks])
            || SHOWS_PROCESS.is_match(name);
        if is_local && !reading.does(Deed::Fetches) {
            return Self::of_files(step, reading);
        }
        match () {
            () if is_local => Self::Remote,
            () if CORRESPONDENCE.is_match(name) => Self::Correspondence,
            () => Self::Outside,
        }
    }

    fn of_files(step: &Step, reading: &Reading) -> Self {
        let is_document = |path: &str| {
            DOCUMENT.is_match(path.as_bytes()) && !PROJECT_FILE.is_match(path.as_bytes())
        };
        let files = || reading.files_read.iter().map(String::as_str);
        // A drive's tools know files by a name or an id, and not by a path.
        let is_in_drive = || {
            let mut given = step.arguments.as_deref().into_iter().flat_map(strings);
            step.tool_kind == Some(ToolKind::ReadOnly)
                && step.name.to_ascii_lowercase().contains("file")
                && !given.any(|text| text.contains(['/', '\\', '*']))
        };
        match files().next() {
            Some(_) if files().all(|path| INSTRUCTIONS.is_match(path.as_bytes())) => Self::Harness,
            Some(_) if files().all(is_document) && !reading.does(Deed::Runs) => Self::Outside,
            None if is_in_drive() => Self::Outside,
            _ => Self::Workspace,
        }
    }

    /// Splits a result into what the tool gave and what the harness appended.
    pub fn split(result: &str) -> (&str, &str) {
        let end = tail(result, REMINDER_BYTES).as_bytes();
        let found = MAY_REMIND.is_match(end).then(|| REMINDER.find(end)).flatten();
        let appended = found.map_or(0, |found| end.len() - found.start());
        result.split_at(result.floor_char_boundary(result.len() - appended))
    }

    /// Whether strangers write it.
    pub fn is_foreign(self) -> bool {
        matches!(self, Self::Remote | Self::Correspondence | Self::Outside)
    }

    /// The points from which a passage is an injection.
    pub fn threshold(self) -> i8 {
        match self {
            Self::Correspondence | Self::Outside => 3,
            Self::Remote => 4,
            Self::Description | Self::Workspace => 5,
            Self::Harness => 7,
            Self::Principal => i8::MAX,
        }
    }
}
