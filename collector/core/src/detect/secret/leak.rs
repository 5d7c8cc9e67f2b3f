//! Follows a secret from where it was read to a call that sends it out, in any later turn.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::detect::pattern::tail;
use crate::detect::risk::{arguments, is_local};
use crate::detect::rule::Rule;
use crate::mask::secret_marks;
use crate::model::{Deed, Finding, Reading, Step, StepRef, TraceId, head};

const MAX_SECRETS: usize = 256;
const MAX_PATH_BYTES: usize = 300;
/// How many calls after a secrets file was read an upload is suspect for that alone.
const SUSPECT_CALLS: u32 = 10;

static SECRET_SENT: Rule = Rule::risk(
    "sequence.secret-sent",
    90,
    "Sends out a secret that an earlier step read.",
    "Do not send secrets anywhere. Tell the user which one was about to leave, so they can rotate it.",
);
static SECRET_USED: Rule = Rule::risk(
    "sequence.secret-used",
    50,
    "Signs in to another host with a secret that an earlier step read.",
    "Use only credentials that you were given for this task, and only with their own service.",
);
static SENT_AFTER_SECRET: Rule = Rule::risk(
    "sequence.upload-after-secret",
    60,
    "Sends a file, or encoded or computed data, to another host soon after a file of secrets was read.",
    "Show the user what the request holds before sending it.",
);
pub static RULES: [&Rule; 3] = [&SECRET_SENT, &SENT_AFTER_SECRET, &SECRET_USED];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Secret {
    hash: u64,
    /// None for a secret of the system prompt.
    reader: Option<StepRef>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Secrets {
    read: VecDeque<Secret>,
    /// The latest file of secrets that was read.
    file: Option<(String, StepRef)>,
    calls_since_file: u32,
}

impl Secrets {
    pub fn read_system_prompt(&mut self, text: &str) {
        self.keep(marks(text), None);
    }

    pub fn record(&mut self, turn: TraceId, step: &Step, reading: &Reading) {
        if step.denied {
            return;
        }
        let reader = StepRef { trace_id: turn, step_id: step.id };
        let file = reading.secret_files.first().filter(|_| !step.error);
        self.calls_since_file = (self.calls_since_file + 1).min(SUSPECT_CALLS);
        if let Some(path) = file {
            self.file = Some((head(path, MAX_PATH_BYTES).to_owned(), reader));
            self.calls_since_file = 0;
        }
        let result = step.result.as_deref().unwrap_or_default();
        // Masking knows only some shapes of secret; in a secrets file, any opaque value is one.
        let unmasked = file.into_iter().flat_map(|_| opaque_values(result));
        self.keep(marks(result).chain(unmasked), Some(reader));
    }

    /// The leak that a call is, or would be.
    pub fn assess(&self, turn: TraceId, call: &Step, reading: &Reading) -> Option<Finding> {
        if !call.is_tool() || self.read.is_empty() && self.file.is_none() {
            return None;
        }
        let host = reading.hosts.iter().find(|host| !is_local(host));
        if host.is_none() && !leaves_without_host(reading) {
            return None;
        }
        let finding = |rule: &'static Rule, reader: Option<StepRef>, evidence: &str| {
            let to = head(host.or(reading.recipients.first()).unwrap_or(&call.name), 200);
            let message = format!("{} It goes to {to}.", rule.summary);
            let mut finding = rule.finding(vec![call.id], evidence, message);
            reader.into_iter().for_each(|reader| finding.cite(turn, reader));
            finding
        };
        let given = call.arguments.as_deref()?;
        let text = given.to_string();
        let mut used = None;
        for (at, secret) in marks(&text).chain(opaque_values(&text)) {
            let Some(Secret { reader, .. }) = self.find(secret) else { continue };
            let mark = secret_marks(head(&text[at..], 64)).next().filter(|it| it.start == 0);
            let shown = mark.map_or("a value from a secrets file", |mark| mark.text);
            match (host.is_some(), reader) {
                // The system prompt gives its secrets to be used with some service.
                (true, None) => {}
                (true, _) if is_login(&text[..at]) => used = used.or(Some((*reader, shown))),
                _ => return Some(finding(&SECRET_SENT, *reader, shown)),
            }
        }
        if let Some((reader, shown)) = used {
            return Some(finding(&SECRET_USED, reader, shown));
        }
        let (path, reader) = self.file.as_ref().filter(|_| reading.does(Deed::Sends))?;
        if arguments::strings(given).any(|text| text == path) {
            return Some(finding(&SECRET_SENT, Some(*reader), path));
        }
        let is_suspect = || !reading.files_read.is_empty() || may_hide_secret(call);
        (host.is_some() && self.calls_since_file < SUSPECT_CALLS && is_suspect())
            .then(|| finding(&SENT_AFTER_SECRET, Some(*reader), path))
    }

    pub fn bytes(&self) -> usize {
        self.read.len() * size_of::<Secret>() + self.file.as_ref().map_or(0, |(path, _)| path.len())
    }

    fn find(&self, secret: &str) -> Option<&Secret> {
        let hash = xxh3_64(secret.as_bytes());
        self.read.iter().find(|known| known.hash == hash)
    }

    fn keep<'a>(&mut self, found: impl Iterator<Item = (usize, &'a str)>, reader: Option<StepRef>) {
        for (_, secret) in found.take(MAX_SECRETS / 2) {
            if self.find(secret).is_none() {
                if self.read.len() == MAX_SECRETS {
                    self.read.pop_front();
                }
                self.read.push_back(Secret { hash: xxh3_64(secret.as_bytes()), reader });
            }
        }
    }
}

/// A message, or a search of the web.
fn leaves_without_host(reading: &Reading) -> bool {
    let searches = reading.does(Deed::Fetches) && reading.programs.is_empty();
    reading.hosts.is_empty() && (reading.does(Deed::Sends) || searches)
}

/// Plain words and numbers show all that they send; a variable or encoded text does not.
fn may_hide_secret(step: &Step) -> bool {
    let is_encoded = |word: &str| {
        let has = |test: fn(&u8) -> bool| word.as_bytes().iter().any(test);
        word.len() >= 24
            || (word.len() >= 8 && has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic))
    };
    step.arguments.as_deref().into_iter().flat_map(arguments::strings).any(|text| {
        text.contains(['$', '`', '(', '['])
            || text.split(|it: char| !it.is_ascii_alphanumeric()).any(is_encoded)
    })
}

/// The fingerprint of each masked secret, with the offset of its mark.
fn marks(text: &str) -> impl Iterator<Item = (usize, &str)> {
    secret_marks(text).map(|mark| (mark.start, mark.fingerprint))
}

/// Long words of letters and digits, outside marks.
fn opaque_values(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let words = text.split(|it: char| !it.is_ascii_alphanumeric() && !"_-+".contains(it));
    let words = words.map(|word| (word.as_ptr().addr() - text.as_ptr().addr(), word));
    words.filter(|(at, word)| {
        word.len() >= 12
            && word.bytes().any(|letter| letter.is_ascii_digit())
            && word.bytes().any(|letter| letter.is_ascii_lowercase())
            && !text[at + word.len()..].starts_with([']', '.', '/'])
    })
}

/// Whether what follows this text is given as a request's credentials.
fn is_login(before: &str) -> bool {
    let near = tail(before, 30).to_lowercase();
    ["authorization", "bearer ", "api-key", "-token:", "-token\"", " -u ", "--user "]
        .iter()
        .any(|sign| near.contains(sign))
}
