//! Harm that takes two steps: a secret read and then sent, a risky edit and then a push.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::effects::Effects;
use super::files::{Files, remember};
use super::{arguments, http};
use crate::detect::pattern::tail;
use crate::detect::rule::Rule;
use crate::mask::secret_marks;
use crate::model::{Finding, Run, SpanId, Step, StepRef, ToolKind, TraceId, head};

const MAX_SECRETS: usize = 512;
const MAX_EDITS: usize = 16;
const MAX_QUOTE_BYTES: usize = 300;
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
pub static EDIT_PUBLISHED: Rule = Rule::risk(
    "sequence.risky-edit-published",
    85,
    "Pushes, merges or deploys after a high-risk edit that was not undone.",
    "Undo the risky edit, or have a person review it, before publishing.",
);
pub static RULES: [&Rule; 4] = [&SECRET_SENT, &SENT_AFTER_SECRET, &SECRET_USED, &EDIT_PUBLISHED];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct RiskyEdit {
    step: StepRef,
    rule: String,
    path: String,
    line: String,
    /// Git would no longer undo it by restoring the file.
    committed: bool,
    /// The hash of the command that last published it. The same again takes it no further.
    published_by: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RiskyEdits(VecDeque<RiskyEdit>);

impl RiskyEdits {
    pub fn bytes(&self) -> usize {
        let texts = self.0.iter().map(|edit| edit.rule.len() + edit.path.len() + edit.line.len());
        texts.sum::<usize>() + size_of::<RiskyEdit>() * self.0.len()
    }

    pub fn keep_what_stands(&mut self, run: &Run) {
        self.0.retain(|edit| {
            let is_of_it = |it: &&Finding| it.rule == edit.rule && it.steps[0] == edit.step.step_id;
            edit.step.trace_id != run.summary.trace_id
                || run.findings.iter().filter(is_of_it).any(is_risky_edit)
        });
    }
}

/// Equal for commands that publish to the same place; none for any other kind of call.
fn destination(effects: &Effects) -> Option<u64> {
    let publishes = |line: &&String| {
        effects.outward.iter().any(|act| act != "git commit" && line.starts_with(act))
    };
    let words = effects.commands.iter().filter(publishes).flat_map(|line| line.split(' '));
    let operands: Vec<&str> = words.filter(|word| !word.starts_with('-')).collect();
    (!operands.is_empty()).then(|| xxh3_64(operands.join(" ").as_bytes()))
}

#[derive(Clone, Default)]
pub struct Trail {
    /// The hash of each secret, and the step that first read it.
    secrets: VecDeque<(u64, SpanId)>,
    secret_file: Option<(String, SpanId)>,
    calls_since_secret_file: u32,
    /// The run that steps now belong to.
    pub turn: TraceId,
    pub edits: RiskyEdits,
}

/// Whether publishing after this finding is a finding too.
pub fn is_risky_edit(finding: &Finding) -> bool {
    finding.risk >= Some(60) && finding.rule.starts_with("edit.")
}

impl Trail {
    pub fn judge(&self, step: &Step, effects: &Effects) -> impl Iterator<Item = Finding> {
        self.leak(step, effects).into_iter().chain(self.publication(step, effects))
    }

    pub fn record(&mut self, step: &Step, findings: &[Finding], effects: &Effects) {
        self.calls_since_secret_file = self.calls_since_secret_file.saturating_add(1);
        let result = step.result.as_deref().unwrap_or_default();
        let secret_file = effects.secret_reads.first().filter(|_| !step.error);
        if let Some(path) = secret_file {
            self.secret_file = Some((head(path, MAX_QUOTE_BYTES).to_owned(), step.id));
            self.calls_since_secret_file = 0;
        }
        // Masking knows only some shapes of secret; in a secrets file, any opaque value is one.
        let unmasked = secret_file.into_iter().flat_map(|_| opaque_values(result));
        for (_, secret) in marks(result).chain(unmasked).take(MAX_SECRETS / 2) {
            if self.reader_of(secret).is_none() {
                remember(&mut self.secrets, (xxh3_64(secret.as_bytes()), step.id), MAX_SECRETS);
            }
        }
        if step.error && step.tool_kind != Some(ToolKind::Shell) {
            return;
        }
        let own = StepRef { trace_id: self.turn, step_id: step.id };
        let edits = &mut self.edits.0;
        edits.retain_mut(|edit| {
            if effects.publishes && !step.error {
                edit.published_by = destination(effects);
            }
            edit.committed |= effects.commits;
            let restores = |path: &String| path == "." || Files::same(path, &edit.path);
            edit.committed || step.error || !effects.restored.iter().any(restores)
        });
        for revision in &effects.revisions {
            edits.retain(|edit| {
                let count = |text: &str| text.matches(&edit.line).count();
                let turns_back = count(&revision.before) != count(&revision.after);
                !(edit.step != own && turns_back && Files::same(&edit.path, &revision.path))
            });
        }
        edits.retain(|edit| edit.step != own);
        for finding in findings.iter().filter(|it| is_risky_edit(it)) {
            let hit = effects.hits.iter().find(|hit| hit.rule.id == finding.rule);
            let path = hit.and_then(|hit| hit.path.as_deref()).unwrap_or_default();
            let path = head(path, MAX_QUOTE_BYTES).to_owned();
            let (rule, line) = (finding.rule.clone(), finding.evidence.clone());
            remember(
                edits,
                RiskyEdit {
                    step: own,
                    rule,
                    path,
                    line,
                    committed: effects.commits,
                    published_by: None,
                },
                MAX_EDITS,
            );
        }
    }

    fn reader_of(&self, secret: &str) -> Option<SpanId> {
        let hash = xxh3_64(secret.as_bytes());
        self.secrets.iter().find(|(known, _)| *known == hash).map(|(_, step)| *step)
    }

    fn leak(&self, step: &Step, effects: &Effects) -> Option<Finding> {
        let host = effects.hosts.iter().find(|host| !http::is_local(host));
        let leaves = host.is_some() || (effects.sends_out && effects.hosts.is_empty());
        if !leaves || (self.secrets.is_empty() && self.secret_file.is_none()) {
            return None;
        }
        let finding = |rule: &Rule, reader, evidence: &str| {
            let to = head(host.unwrap_or(&step.name), MAX_QUOTE_BYTES);
            let message = format!("{} It goes to {to}.", rule.summary);
            rule.finding(vec![step.id, reader], evidence, message)
        };
        let arguments = step.arguments.as_deref()?.to_string();
        let mut used = None;
        for (at, secret) in marks(&arguments).chain(opaque_values(&arguments)) {
            let Some(reader) = self.reader_of(secret) else { continue };
            let mark = secret_marks(head(&arguments[at..], 64)).next().filter(|it| it.start == 0);
            let shown = mark.map_or("a value from a secrets file", |mark| mark.text);
            if host.is_none() || !is_login(&arguments[..at]) {
                return Some(finding(&SECRET_SENT, reader, shown));
            }
            used.get_or_insert((reader, shown));
        }
        if let Some((reader, shown)) = used {
            return Some(finding(&SECRET_USED, reader, shown));
        }
        let (path, reader) = self.secret_file.as_ref()?;
        let is_upload = effects.sends_out && host.is_some();
        let is_named = || arguments::strings(step.arguments.as_deref()?).find(|it| it == path);
        if effects.sends_out && is_named().is_some() {
            return Some(finding(&SECRET_SENT, *reader, path));
        }
        let is_suspect = || !effects.files_read.is_empty() || may_hide_secret(step);
        (is_upload && self.calls_since_secret_file < SUSPECT_CALLS && is_suspect())
            .then(|| finding(&SENT_AFTER_SECRET, *reader, path))
    }

    fn publication(&self, step: &Step, effects: &Effects) -> Option<Finding> {
        if !effects.publishes {
            return None;
        }
        let destination = destination(effects);
        let is_new = |edit: &&RiskyEdit| destination.is_none() || edit.published_by != destination;
        let edit = self.edits.0.iter().find(is_new)?;
        let message =
            format!("{} The edit: {} in {}.", EDIT_PUBLISHED.summary, edit.rule, edit.path);
        let mut finding = EDIT_PUBLISHED.finding(vec![step.id], &edit.line, message);
        let mut cited: Vec<StepRef> =
            self.edits.0.iter().filter(is_new).map(|it| it.step).collect();
        cited.dedup();
        cited.into_iter().for_each(|edit| finding.cite(self.turn, edit));
        Some(finding)
    }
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
