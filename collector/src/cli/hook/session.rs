//! What the hook remembers of a session, since the host starts it anew for every event.
//!
//! Calls that run side by side start hooks side by side, so a session's file is locked while it is
//! read and written. The lock is never held while the collector is asked.

use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use serde::{Deserialize, Serialize};
use spanwarden_core::model::{SpanId, Time, TraceId};
use spanwarden_runtime::clock;
use spanwarden_runtime::data_dir;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::event::{Call, Event};
use super::host::Host;

/// A sub-agent in the background may still work for an earlier prompt.
const MAX_TURNS: usize = 4;
const MAX_CALLS: usize = 256;
/// A host that is killed never ends its session.
const KEEP: Duration = Duration::from_hours(7 * 24);

#[derive(Default, Serialize, Deserialize)]
pub struct Session {
    turns: Vec<Turn>,
    calls: Vec<Begun>,
    pub latest_words: String,
}

/// One prompt and the work on it, which is one run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Turn {
    /// The host's id for the prompt, or ours if it has none.
    pub id: String,
    pub start: Time,
    pub task: String,
    pub folder: Option<String>,
    ended: bool,
}

/// A call that has been put to the gate.
#[derive(Clone, Serialize, Deserialize)]
pub struct Begun {
    /// The host's id for the call, or ours if it has none.
    pub id: String,
    pub span_id: SpanId,
    pub start: Time,
    tool: String,
    arguments_hash: u64,
    ended: bool,
}

fn folder() -> anyhow::Result<PathBuf> {
    Ok(dirs::cache_dir().context("there is no home folder")?.join("spanwarden/hook"))
}

fn hash_of(call: &Call) -> u64 {
    xxh3_64(call.arguments.to_string().as_bytes())
}

impl Turn {
    fn new(event: &Event, task: &str) -> Self {
        let start = clock::now();
        Self {
            id: event.prompt_id().map_or_else(|| start.to_string(), String::from),
            start,
            task: task.to_owned(),
            folder: event.folder().map(String::from),
            ended: false,
        }
    }
}

impl Begun {
    pub fn new(call: &Call, start: Time) -> Self {
        let span_id = SpanId(fastrand::u64(1..));
        Self {
            id: call.id.clone().unwrap_or_else(|| span_id.to_string()),
            span_id,
            start,
            tool: call.tool.clone(),
            arguments_hash: hash_of(call),
            ended: false,
        }
    }
}

impl Session {
    /// Begins the prompt's turn. `None` if the words were typed into one that goes on.
    pub fn hear(&mut self, event: &Event) -> Option<Turn> {
        event.prompt().clone_into(&mut self.latest_words);
        let is_known = self.turns.iter().any(|turn| Some(&*turn.id) == event.prompt_id());
        (!is_known).then(|| self.begin(Turn::new(event, event.prompt())))
    }

    fn begin(&mut self, turn: Turn) -> Turn {
        if self.turns.len() >= MAX_TURNS {
            self.turns.remove(0);
        }
        self.turns.push(turn.clone());
        turn
    }

    fn find(&self, event: &Event) -> Option<&Turn> {
        let named = self.turns.iter().find(|turn| Some(&*turn.id) == event.prompt_id());
        // Codex gives a sub-agent turn ids of its own.
        let is_latest = event.prompt_id().is_none() || event.is_from_sub_agent();
        named.or(self.turns.last().filter(|_| is_latest))
    }

    /// The turn that an event is part of. A host may begin one that nobody typed.
    pub fn turn_of(&mut self, event: &Event) -> Turn {
        self.find(event).cloned().unwrap_or_else(|| self.begin(Turn::new(event, "")))
    }

    /// Ends the event's turn, unless it has ended.
    pub fn end_turn(&mut self, event: &Event) -> Option<Turn> {
        let id = self.find(event)?.id.clone();
        self.end_turns(|turn| turn.id == id).pop()
    }

    pub fn end_turns(&mut self, wanted: impl Fn(&Turn) -> bool) -> Vec<Turn> {
        let open = self.turns.iter_mut().filter(|turn| !turn.ended && wanted(turn));
        open.map(|turn| {
            turn.ended = true;
            turn.clone()
        })
        .collect()
    }

    /// Notes a call. One that is `ended` already was denied.
    pub fn begin_call(&mut self, begun: &Begun, ended: bool) {
        if self.calls.len() >= MAX_CALLS {
            // A sub-agent's call stays open while hundreds of others come and go.
            self.calls.remove(self.calls.iter().position(|call| call.ended).unwrap_or(0));
        }
        self.calls.push(Begun { ended, ..begun.clone() });
    }

    /// How the call began, or `None` if its end has been told. Without an id it is known by its
    /// tool and arguments or, since an operator may have changed those, by its tool alone.
    pub fn end_call(&mut self, call: &Call, presumed_start: Time) -> Option<Begun> {
        let open = |fits: &dyn Fn(&Begun) -> bool| {
            self.calls.iter().rposition(|begun| !begun.ended && fits(begun))
        };
        let hash = hash_of(call);
        let place = match &call.id {
            Some(id) => open(&|begun| begun.id == *id),
            None => open(&|begun| begun.tool == call.tool && begun.arguments_hash == hash)
                .or_else(|| open(&|begun| begun.tool == call.tool)),
        };
        if let Some(place) = place {
            self.calls[place].ended = true;
            return Some(self.calls[place].clone());
        }
        if self.calls.iter().any(|begun| Some(&begun.id) == call.id.as_ref()) {
            return None;
        }
        let begun = Begun::new(call, presumed_start);
        self.begin_call(&begun, true);
        Some(begun)
    }
}

/// Where a session is remembered. Only a prompt creates the file, so a hook that is installed for
/// calls alone begins no run that it could never end.
pub struct SessionFile(PathBuf);

impl SessionFile {
    pub fn of(agent: &str, event: &Event) -> anyhow::Result<Self> {
        let session = event.session().context("the host names no session")?;
        let name = xxh3_128([agent, session].join("\0").as_bytes());
        Ok(Self(folder()?.join(format!("{name:032x}.json"))))
    }

    pub fn create(&self) -> anyhow::Result<()> {
        if !self.0.exists() {
            remove_abandoned(&data_dir::make_private(&folder()?)?);
            File::options().append(true).create(true).mode(0o600).open(&self.0)?;
        }
        Ok(())
    }

    pub fn update<T>(&self, change: impl FnOnce(&mut Session) -> T) -> anyhow::Result<T> {
        let mut file = File::options().read(true).write(true).open(&self.0)?;
        file.lock()?;
        let mut saved = Vec::new();
        file.read_to_end(&mut saved)?;
        // It is empty when it is new, and may be torn if a hook was killed.
        let mut session = serde_json::from_slice(&saved).unwrap_or_default();
        let outcome = change(&mut session);
        let changed = serde_json::to_vec(&session)?;
        if changed != saved {
            file.rewind()?;
            file.write_all(&changed)?;
            file.set_len(changed.len() as u64)?;
        }
        Ok(outcome)
    }

    pub fn remove(&self) {
        let _ = fs::remove_file(&self.0);
    }
}

fn remove_abandoned(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let changed = entry.metadata().and_then(|it| it.modified());
        let is_old = changed.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEEP));
        if is_old && entry.path().extension().is_some_and(|it| it == "json") {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// The run that a host began last on this machine, which `doctor` looks for at the collector.
pub fn latest_run(host: Host) -> Option<TraceId> {
    fs::read_to_string(folder().ok()?.join(host.name())).ok()?.parse().ok()
}

pub fn note_latest_run(host: Host, run: TraceId) -> anyhow::Result<()> {
    Ok(fs::write(folder()?.join(host.name()), run.to_string())?)
}
