//! The session files of coding agents. A session is a conversation, and each turn in it a run.
//!
//! A stored span never changes, while these files grow. So a turn is given out only once it is
//! over, and its ids follow from what the file held before it.

mod claude_code;
mod codex;
mod spans;
mod work;

use std::path::Path;

use serde_json::Value as Json;
use spanwarden_core::dialect::derived_id;
use spanwarden_core::model::{Time, TraceId};

pub use claude_code::belongs_to_a_session;

use self::work::Work;
use super::Members;
use super::documents::Document;

pub struct Session {
    pub turns: Vec<Turn>,
    /// Whether a last turn was left out, because it may still go on.
    pub is_running: bool,
}

/// Where a turn took place.
#[derive(Clone, Default)]
struct Setting {
    host: &'static str,
    provider: String,
    version: String,
    session: String,
    folder: String,
}

/// A prompt, and all that was done about it.
pub struct Turn {
    /// The host's own, which a fork of the session keeps.
    pub id: String,
    setting: Setting,
    work: Work,
    sub_agents: Vec<SubAgent>,
}

struct SubAgent {
    id: String,
    name: String,
    /// The tool call that started it.
    call_id: String,
    work: Work,
}

impl Turn {
    fn new(id: &str, setting: Setting, start: u64) -> Self {
        Self { id: id.to_owned(), setting, work: Work::new(start), sub_agents: Vec::new() }
    }

    pub fn conversation(&self) -> &str {
        &self.setting.session
    }

    /// The same that the host's hook and its log events give this turn.
    pub fn trace_id(&self) -> TraceId {
        derived_id(self.setting.host, &self.setting.session, &self.id)
    }

    pub fn start(&self) -> Time {
        Time(self.work.start)
    }

    pub fn end(&self) -> Time {
        Time(self.sub_agents.iter().map(|agent| agent.work.end).fold(self.work.end, u64::max))
    }
}

/// A session file that is being read.
pub enum Transcript {
    ClaudeCode(claude_code::Reader),
    Codex(codex::Reader),
}

impl Transcript {
    /// `None` unless this is a record that a session file may begin with.
    pub fn begun_by(record: &Members) -> Option<Self> {
        let has = |key| record.contains_key(key);
        let kind = record.get("type")?.get();
        if kind == "\"session_meta\"" && has("payload") {
            return Some(Self::Codex(codex::Reader::default()));
        }
        let is_claude_code =
            has("sessionId") && !has("traceId") || has("leafUuid") || has("snapshot");
        is_claude_code.then(|| Self::ClaudeCode(claude_code::Reader::default()))
    }

    pub fn read(&mut self, document: &Document) -> anyhow::Result<()> {
        let record = record(document)?;
        match self {
            Self::ClaudeCode(reader) => reader.read(&record),
            Self::Codex(reader) => reader.read(&record),
        }
    }

    /// Also returns what could not be read of the files that go with this one.
    pub fn finish(self, path: &Path, now: Time) -> (Session, Vec<anyhow::Error>) {
        let (mut turns, faults) = match self {
            Self::ClaudeCode(reader) => reader.finish(path),
            Self::Codex(reader) => (reader.finish(), Vec::new()),
        };
        let last = turns.pop_if(|turn| turn.work.may_go_on(now));
        // A command such as `/clear` is recorded as a prompt, and no model hears it.
        turns.retain(|turn| !turn.work.is_empty());
        for turn in &mut turns {
            turn.sub_agents.retain(|agent| !agent.work.is_empty() && !agent.work.may_go_on(now));
        }
        (Session { turns, is_running: last.is_some_and(|turn| !turn.work.is_empty()) }, faults)
    }
}

/// Null for a last line that the agent is still writing.
fn record(document: &Document) -> anyhow::Result<Json> {
    if document.is_unfinished {
        return Ok(Json::Null);
    }
    spanwarden_core::json::from_str(&document.text).map_err(|error| document.fault(&error))
}

/// The text of a message or a result, which is a string or a list of blocks.
fn text_of(content: &Json) -> String {
    let of_block = |block: &Json| match (block["text"].as_str(), block["type"].as_str()) {
        (Some(text), _) => text.to_owned(),
        (None, Some(kind)) if kind.contains("image") || kind == "document" => format!("[{kind}]"),
        (None, _) => block.to_string(),
    };
    match content {
        Json::Null => String::new(),
        Json::Array(blocks) => blocks.iter().map(of_block).collect::<Vec<_>>().join("\n"),
        other => super::value::as_text(other),
    }
}
