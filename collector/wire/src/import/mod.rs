//! Reads what people have saved, in any known format, as OTLP.
//!
//! A file is known by its content and never by its name. Ids are the file's own, or hashes of what
//! it holds, so that reading a file again gives the same spans.

mod batch;
mod console;
mod documents;
mod inspect;
mod jaeger;
mod langfuse;
mod session;
mod tags;
#[cfg(test)]
mod tests;
mod value;
mod zipkin;

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use serde_json::Value as Json;
use serde_json::value::RawValue;
use spanwarden_core::json::well_formed;
use spanwarden_core::model::Time;

pub use self::session::{Session, Turn, belongs_to_a_session};

use self::batch::Batch;
use self::documents::{Document, Documents};
use self::session::Transcript;
use crate::Signal;
use crate::file::{self, Contents, Requests, Saved};

pub const FORMATS: &str = "OTLP (JSON or protobuf, also inside other JSON), Jaeger's JSON, Tempo's \
    JSON, Zipkin's v2 JSON, Langfuse's trace export, the console output of the Python, JavaScript \
    and Go SDKs, and the session files of Claude Code and Codex";

/// How deep inside other JSON a known format is looked for.
const MAX_WRAPPING: usize = 8;
/// The keys of a request and of one of its groups, in both spellings.
const OTLP_KEYS: [([&str; 2], [&str; 2]); 3] = [
    (["resourceSpans", "resource_spans"], ["scopeSpans", "scope_spans"]),
    (["resourceLogs", "resource_logs"], ["scopeLogs", "scope_logs"]),
    (["resourceMetrics", "resource_metrics"], ["scopeMetrics", "scope_metrics"]),
];

pub enum Found {
    Request(Saved),
    Session(Session),
    /// A part of the file that could not be read. The rest still is.
    Fault(anyhow::Error),
}

type Members<'a> = BTreeMap<String, &'a RawValue>;
type Convert = fn(&Json, &mut Batch) -> anyhow::Result<()>;

/// What is in one file, in order.
pub struct Reader {
    path: PathBuf,
    now: Time,
    source: Option<Source>,
    batch: Batch,
    transcript: Option<Transcript>,
    ready: VecDeque<Found>,
    /// Whether anything so far was in a known format.
    pub is_known: bool,
    /// JSON values in no known format.
    pub passed_over: usize,
}

enum Source {
    Text(Documents),
    Requests(Requests),
}

impl Reader {
    /// `signal` is what protobuf holds. `now` tells whether a session's last turn may still go on.
    pub fn open(path: &Path, signal: Option<Signal>, now: Time) -> anyhow::Result<Self> {
        let source = match file::open(path, signal)? {
            Contents::Text(input) => Some(Source::Text(Documents::new(input))),
            Contents::Requests(requests) => Some(Source::Requests(requests)),
            Contents::Unknown => None,
        };
        Ok(Self {
            path: path.to_owned(),
            now,
            source,
            batch: Batch::default(),
            transcript: None,
            ready: VecDeque::new(),
            is_known: false,
            passed_over: 0,
        })
    }

    /// False at the end of the file.
    fn advance(&mut self) -> anyhow::Result<bool> {
        match &mut self.source {
            None => return Ok(false),
            Some(Source::Requests(requests)) => {
                let Some(saved) = requests.next().transpose()? else { return Ok(false) };
                self.is_known = true;
                self.ready.push_back(Found::Request(saved));
            }
            Some(Source::Text(documents)) => {
                let Some(document) = documents.next().transpose()? else { return Ok(false) };
                if let Err(error) = self.read_document(&document) {
                    self.ready.push_back(Found::Fault(error));
                }
            }
        }
        Ok(true)
    }

    fn read_document(&mut self, document: &Document) -> anyhow::Result<()> {
        if let Some(transcript) = &mut self.transcript {
            return transcript.read(document);
        }
        let translated = inspect::to_json(&document.text);
        let text = well_formed(translated.as_deref().unwrap_or(&document.text));
        let members: Members = match serde_json::from_str(&text) {
            Ok(members) => members,
            Err(_) if !document.is_meant_as_data() => return Ok(()),
            Err(error) => return Err(document.fault(&error)),
        };
        if let Some(transcript) = Transcript::begun_by(&members) {
            self.is_known = true;
            return self.transcript.insert(transcript).read(document);
        }
        let known = self.read_object(&text, &members, 0);
        self.is_known |= !matches!(known, Ok(false));
        self.passed_over += usize::from(matches!(known, Ok(false)));
        known.map(drop).with_context(|| format!("line {}", document.line))
    }

    /// Whether the object is in a known format, or holds one that is.
    fn read_object(&mut self, text: &str, members: &Members, depth: usize) -> anyhow::Result<bool> {
        let requests = otlp_requests(text, members);
        for request in &requests {
            self.ready.push_back(Found::Request(file::from_json(request)?));
        }
        if !requests.is_empty() {
            return Ok(true);
        }
        if let Some((format, convert)) = format_of(members) {
            convert(&serde_json::from_str(text)?, &mut self.batch).context(format)?;
            if self.batch.is_full() {
                self.ready.extend(self.batch.take().map(Found::Request));
            }
            return Ok(true);
        }
        self.read_each(members.values().copied(), depth)
    }

    /// One that cannot be read does not hide the others.
    fn read_each<'a>(
        &mut self,
        values: impl Iterator<Item = &'a RawValue>,
        depth: usize,
    ) -> anyhow::Result<bool> {
        let results: Vec<_> = values.map(|it| self.read_wrapped(it.get(), depth + 1)).collect();
        results.into_iter().try_fold(false, |any, known| Ok(any | known?))
    }

    fn read_wrapped(&mut self, text: &str, depth: usize) -> anyhow::Result<bool> {
        if depth > MAX_WRAPPING {
            Ok(false)
        } else if let Ok(members) = serde_json::from_str::<Members>(text) {
            self.read_object(text, &members, depth)
        } else if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(text) {
            self.read_each(items.into_iter(), depth)
        } else if let Ok(inner) = serde_json::from_str::<String>(text) {
            self.read_wrapped(&well_formed(&inner), depth + 1)
        } else {
            Ok(false)
        }
    }

    fn finish(&mut self) {
        self.source = None;
        self.ready.extend(self.batch.take().map(Found::Request));
        if let Some(transcript) = self.transcript.take() {
            let (session, faults) = transcript.finish(&self.path, self.now);
            self.ready.push_back(Found::Session(session));
            self.ready.extend(faults.into_iter().map(Found::Fault));
        }
    }
}

impl Iterator for Reader {
    type Item = Found;

    fn next(&mut self) -> Option<Found> {
        while self.ready.is_empty() && self.source.is_some() {
            match self.advance() {
                Ok(true) => {}
                Ok(false) => self.finish(),
                Err(error) => {
                    self.finish();
                    self.ready.push_back(Found::Fault(error));
                }
            }
        }
        self.ready.pop_front()
    }
}

/// The OTLP/JSON requests that an object is, or that it is a group of.
fn otlp_requests(text: &str, members: &Members) -> Vec<String> {
    let list = |keys: &[&str]| {
        keys.iter().find_map(|key| Some(members.get(*key)?.get()).filter(|it| it.starts_with('[')))
    };
    // Python prints metrics under the same key, and in a shape of its own.
    if list(&["resource_metrics"]).is_some_and(|metrics| metrics.contains("\"data\": {")) {
        return Vec::new();
    }
    let tempo = list(&["batches"]).filter(|batches| batches.contains("Spans\""));
    let tempo = tempo.map(|groups| format!("{{\"resourceSpans\":{groups}}}"));
    let request = |(request, group): &([&str; 2], [&str; 2])| {
        let whole = list(request).map(|groups| format!("{{\"{}\":{groups}}}", request[0]));
        whole.or_else(|| list(group).map(|_| format!("{{\"{}\":[{text}]}}", request[0])))
    };
    OTLP_KEYS.iter().filter_map(request).chain(tempo).collect()
}

/// Each format is known by keys that its producer always writes.
fn format_of(members: &Members) -> Option<(&'static str, Convert)> {
    let has = |keys: &str| keys.split(' ').all(|key| members.contains_key(key));
    let is_zipkin = has("localEndpoint") || has("duration timestamp") && !has("binaryAnnotations");
    Some(if has("spans processes") {
        ("Jaeger", jaeger::trace)
    } else if has("observations trace") || has("observations id timestamp") {
        ("Langfuse", langfuse::trace)
    } else if has("id traceId type startTime") {
        ("Langfuse", langfuse::observation)
    } else if has("context name start_time") {
        ("Python's console output", console::python_span)
    } else if has("body severity_number resource") {
        ("Python's console output", console::python_log)
    } else if has("id traceId timestamp attributes") {
        ("JavaScript's console output", console::javascript_span)
    } else if has("body severityNumber timestamp resource") {
        ("JavaScript's console output", console::javascript_log)
    } else if has("SpanContext StartTime") {
        ("Go's console output", console::go_span)
    } else if has("id traceId") && is_zipkin {
        ("Zipkin", zipkin::span)
    } else {
        return None;
    })
}

pub fn unknown_format() -> anyhow::Error {
    anyhow!("the format is not known. These are: {FORMATS}")
}
