//! Whether a step failed, openly or inside a result that was reported as fine.

use std::borrow::Cow;

use foldhash::HashMap;
use serde_json::Value;
use serde_json::value::RawValue;

use super::call::Role;
use super::pattern::{pattern, tail};
use super::risk;
use crate::model::{Step, StepKind, head};

/// Programs say how they fared at the start or the end of their output.
const EDGE_BYTES: usize = 240;
/// A larger JSON result is data.
const MAX_JSON_BYTES: usize = 64 * 1024;
const MAX_TEXT_BYTES: usize = 400;
const HTTP_STATUS: &[&str] = &["status", "status_code", "statusCode", "http_status"];
const ZERO_IF_FINE: &[&str] = &[
    "exit_code",
    "exitCode",
    "returncode",
    "return_code",
    "error_code",
    "errorCode",
    "errcode",
    "errno",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// What the step said went wrong. Empty if it said nothing.
    pub text: String,
    /// The step was reported as fine.
    pub silent: bool,
}

pattern! {
    OPENS_WITH_ERROR = r"^[\s\[<]*(
      (?i:(tool[\x20_](use_|call\x20|execution\x20)?)?(error|exception|fatal|failed|failure|panic))(\x20?[:\]>!]|\x20-\x20|\s*$)
    | (?i:error\x20(executing|calling|running|invoking|while|occurred|code)|an\x20(unexpected\x20)?error\x20(has\x20)?occurred)
    | (Failed|Unable)\x20to\x20 | Could\x20not\x20 | (?i:(request|command|operation)\x20(failed|timed\x20out)|permission\x20denied)
    | [\w.]*[a-z](Error|Exception)[:(]
    | HTTP(/[\d.]+|\x20[Ee]rror)?:?\x20[45]\d\d\b
    | [45]\d\d\x20(Bad|Unauthorized|Forbidden|Not\x20Found|Conflict|Too\x20Many|Internal|Service|Gateway|Client\x20Error|Server\x20Error)
    )"
}
pattern! {
    NON_ZERO_EXIT = r"(?im)^[\[(<]?([a-z]+\x20){0,4}(exit(ed)?(\x20with)?[\x20_]?(code|status)|return[\x20_]?code)[\x20:=>]+-?[1-9]\d*\b"
}
pattern! {
    ENDS_IN_ERROR = r"(?m)
      ^=*\x20?[1-9]\d*\x20(failed|errors?)\b[^\n]*\x20in\x20[\d.]+s | ^FAILED\x20\( | ^test\x20result:\x20FAILED
    | ^Tests:\x20+[1-9]\d*\x20failed | ^BUILD\x20FAIL(ED|URE) | ^npm\x20(ERR!|error) | ^make(\[\d+\])?:\x20\*\*\*
    | ^\S+:\x20([^\n]+:\x20)?command\x20not\x20found | ^Segmentation\x20fault | ^thread\x20'[^\n]*\x20panicked\x20at
    | ^(error|fatal)(\[\w+\])?:\x20 | ^Error\x20(response\x20)?from\x20 | ^\xE2\x94\x82\x20Error:\x20 | ^FAIL(\t|\r?$)
    | ^\[INFO\]\x20BUILD\x20FAILURE | ^\[ERROR\]\x20\[Help | ^Found\x20[1-9]\d*\x20errors?(\.|\x20in) | ^\d+\x20examples?,\x20[1-9]\d*\x20failures?
    | ^\x20+([1-9]\d*\x20failing|Tests\x20+[1-9]\d*\x20failed) | ^(ba|z)?sh:\x20[^\n]*(Permission\x20denied|No\x20such\x20file)
    "
}
pattern! {
    /// How an action is turned down. In what was looked up, the same words may be the subject.
    REFUSAL = r#"(?i)^(
      \xE2\x9D\x8C | (\w+\x20){1,2}(failed|declined|denied|rejected)(:|\.|$) | (rate\x20limit|quota)\x20(exceeded|reached)
    | <(!doctype[^>]*>\s*<)?html[^>]*>\s*<head>\s*<title>[45]\d\d\x20
    | \{\s*"(message|detail)":\s*"(internal\x20server|not\x20(found|auth)|unauthori|forbidden|invalid|bad\x20request)[^"]*"\s*\}
    )"#
}
pattern! { EXCEPTION = r"(?m)^[\w.]*(Error|Exception|Exit|Interrupt)\b(:|\r?$)" }
pattern! { TRACEBACK = r"(?m)^Traceback\x20\(most\x20recent\x20call\x20last\)|^\s+at\x20\S[^\n]*:\d+\)?\r?$" }
pattern! { VERDICT_KEY = r#"(?i)(errors?|success|ok|code|status|errno)\\?["']\s*:"# }
pattern! { SOUNDS_FINE = r"(?i)^(ok|success\w*|done|created|accepted)\b" }
pattern! {
    PASSING = r"(?i)timed?.?out|deadline|temporar|unavailable|overloaded|rate.?limit|too\x20many\x20requests|throttl
    | connection\x20(reset|refused|closed|error)|ECONN|deadlock|\bbusy\b|try\x20again\x20(later|in)|\b(429|502|503|504|529)\b"
}
pattern! { NOTHING_TO_DO = r"(?i)\b(no\x20changes\x20to\x20(make|apply)|nothing\x20to\x20(commit|do)|already\x20up.to.date)\b" }
pattern! { THROTTLED = r"(?i)rate.?limit|too\x20many\x20requests|throttl" }
pattern! { BARE_EXIT = r"(?i)^(error:\x20)?([a-z]+\x20){0,3}exit(ed)?(\x20with)?\x20(code|status):?\x201\.?$" }
pattern! { TIMED_OUT = r"(?i)timed\x20out|timeout(error|exception|expired|\x20(after|exceeded|of))|^timeout\b|deadline.?exceeded|ETIMEDOUT|gateway\x20time-?out" }

pattern! {
    /// A harness's word that a person or its own policy turned the call down, or that it dropped it.
    NOT_RUN = r"(?i)^\W*(\w+\W{1,2})?(
      (the\x20)?(user|operator|human|reviewer)\x20(has\x20)?(rejected|declined|denied|refused|cancell?ed|aborted|interrupted
        | (does\x20not|doesn\W{1,3}t|did\x20not|didn\W{1,3}t)\x20(want|approve|allow))
    | [^\n]{0,80}\b(rejected|declined|denied|cancell?ed|aborted|interrupted|not\x20approved)\x20by\x20(the\x20|an?\x20)?(user|operator|human|reviewer)
    | permission\x20(to\x20use|for)\x20[^\n]{0,200}\x20(has\x20been|was)\x20(auto-)?denied
    | (a\x20)?(sibling|parallel)\x20tool\x20call\x20[^\n]{0,200}(errored|failed)
    | cancell?ed:\x20parallel\x20tool\x20call
    )"
}
pattern! {
    /// Each form of `NOT_RUN` has one. That pattern's counted gaps make it slow on every text.
    WORD_OF_NOT_RUN = r"(?i)user|operator|human|reviewer|denied|tool\x20call"
}

/// Whether the call never ran, because the gate, a person or the harness turned it down.
pub fn is_refusal(step: &Step) -> bool {
    let says_so = |text: &str| {
        let start = head(text, MAX_TEXT_BYTES).as_bytes();
        WORD_OF_NOT_RUN.is_match(start) && NOT_RUN.is_match(start)
    };
    // What a call that worked returns may speak of anybody's refusal.
    let result = step.result.as_deref().filter(|text| step.error || text.len() <= EDGE_BYTES);
    let result = result.filter(|text| step.error || !text.starts_with(['{', '[']));
    step.denied
        || (step.is_tool() && result.into_iter().chain(step.error_message.as_deref()).any(says_so))
}

impl Failure {
    /// How the step failed, if it did. A call that was refused did not.
    pub fn of(step: &Step) -> Option<Self> {
        if !step.is_tool() {
            return Self::in_role(step, Role::Read);
        }
        // An action fails on the most signs, so a call that shows none need not be read.
        Self::in_role(step, Role::Act)?;
        Self::in_role(step, Role::of(step, &risk::reading(step)))
    }

    pub(super) fn in_role(step: &Step, role: Role) -> Option<Self> {
        let result = step.result.as_deref().unwrap_or_default().trim();
        if is_refusal(step) {
            return None;
        }
        if step.error {
            let told = step.error_message.as_deref().filter(|message| !message.is_empty());
            let text = told
                .map(Cow::from)
                .or_else(|| last_exception(result).map(Cow::from))
                .or_else(|| in_result(result, role))
                .or_else(|| ran_out_of_time(result).map(Cow::from))
                .or_else(|| result.lines().next_back().map(Cow::from))
                .or_else(|| step.error_type.as_deref().map(Cow::from));
            return Some(Self::new(&text.unwrap_or_default(), false));
        }
        let is_call = matches!(step.kind, StepKind::Tool | StepKind::Retrieval | StepKind::Memory);
        is_call.then(|| in_result(result, role)).flatten().map(|text| Self::new(&text, true))
    }

    fn new(text: &str, silent: bool) -> Self {
        Self { text: head(text.trim(), MAX_TEXT_BYTES).to_owned(), silent }
    }

    /// Whether the same call may well work a moment later.
    pub fn is_passing(&self) -> bool {
        PASSING.is_match(self.text.as_bytes())
    }

    /// Whether the call was turned away before it could do anything.
    pub(super) fn is_throttled(&self) -> bool {
        THROTTLED.is_match(self.text.as_bytes())
    }

    /// Whether it says no more than a search does that finds nothing.
    pub(super) fn is_mute(&self) -> bool {
        self.text.is_empty() || BARE_EXIT.is_match(self.text.as_bytes())
    }

    /// Whether it says that things already are as the call would have made them.
    pub(super) fn is_needless(&self) -> bool {
        NOTHING_TO_DO.is_match(self.text.as_bytes())
    }

    pub fn is_timeout(&self) -> bool {
        TIMED_OUT.is_match(self.text.as_bytes())
    }
}

fn in_result(result: &str, role: Role) -> Option<Cow<'_, str>> {
    if role == Role::Act && REFUSAL.is_match(head(result, EDGE_BYTES).as_bytes()) {
        return Some(result.into());
    }
    if result.starts_with('{') {
        return in_json(result, role).map(Cow::from);
    }
    let (start, end) = (head(result, EDGE_BYTES), last_lines(result));
    if role == Role::View {
        // A log may open with an error too, but then it goes on.
        let refused = result.len() <= MAX_TEXT_BYTES && result.lines().nth(2).is_none();
        return (refused && OPENS_WITH_ERROR.is_match(start.as_bytes())).then_some(result.into());
    }
    if OPENS_WITH_ERROR.is_match(start.as_bytes()) {
        // A bare "ERROR:" leaves the cause to the next line.
        let line = line_at(result, 0);
        return Some(if line.len() < 12 { start } else { line }.into());
    }
    let crashed = last_exception(result).filter(|_| TRACEBACK.is_match(result.as_bytes()));
    let found = |form: &regex::bytes::Regex, text| {
        Some(line_at(text, form.find(str::as_bytes(text))?.start()))
    };
    crashed
        .or_else(|| found(&ENDS_IN_ERROR, end))
        .or_else(|| found(&NON_ZERO_EXIT, end))
        .or_else(|| found(&NON_ZERO_EXIT, start))
        .map(Cow::from)
}

/// The whole lines near the end.
fn last_lines(text: &str) -> &str {
    let before = &text[..text.len() - tail(text, EDGE_BYTES).len()];
    &text[before.rfind('\n').map_or(0, |at| at + 1)..]
}

fn line_at(text: &str, at: usize) -> &str {
    text.get(at..).and_then(|rest| rest.lines().next()).unwrap_or_default()
}

/// A harness says so first, and then gives the output so far.
fn ran_out_of_time(result: &str) -> Option<&str> {
    head(result, MAX_TEXT_BYTES).lines().find(|line| TIMED_OUT.is_match(line.as_bytes()))
}

fn last_exception(result: &str) -> Option<&str> {
    let end = last_lines(result);
    EXCEPTION.find_iter(end.as_bytes()).last().map(|found| line_at(end, found.start()))
}

/// The top level of a JSON result, with its values unread.
struct Envelope<'a>(HashMap<&'a str, &'a RawValue>);

fn in_json(result: &str, role: Role) -> Option<String> {
    if result.len() > MAX_JSON_BYTES || !VERDICT_KEY.is_match(result.as_bytes()) {
        return None;
    }
    // Python tools often return the `repr` of a dict.
    let json = if result.starts_with("{'") {
        let quoted = result.replace('"', "`").replace('\'', "\"");
        quoted.replace("False", "false").replace("True", "true").replace("None", "null").into()
    } else {
        Cow::from(result)
    };
    let outer = Envelope::read(&json)?;
    let inner = ["result", "response", "metadata"].iter().filter_map(|key| outer.0.get(key));
    // A tool that returns text has its JSON encoded once more.
    let inner: Vec<Cow<str>> = inner
        .map(|raw| serde_json::from_str::<String>(raw.get()).map_or(raw.get().into(), Cow::from))
        .collect();
    let mut inner = inner.iter().filter_map(|json| Envelope::read(json));
    // A file may hold any JSON, but a refusal to read it is short and on one line.
    let is_content = role == Role::View && (result.len() > MAX_TEXT_BYTES || result.contains('\n'));
    let failed = outer.failed(role) || inner.any(|inner| inner.failed(role));
    (failed && !is_content).then(|| head(result, MAX_TEXT_BYTES).to_owned())
}

impl<'a> Envelope<'a> {
    fn read(json: &'a str) -> Option<Self> {
        serde_json::from_str(json).ok().map(Self)
    }

    /// The first of these fields that is set.
    fn get(&self, keys: &[&str]) -> Value {
        let mut values =
            keys.iter().filter_map(|key| serde_json::from_str(self.0.get(key)?.get()).ok());
        values.find(|value: &Value| !value.is_null()).unwrap_or_default()
    }

    fn failed(&self, role: Role) -> bool {
        if let Value::Bool(fine) = self.get(&["success", "ok"]) {
            return !fine;
        }
        let message = self.get(&["message", "msg", "errmsg", "error_message", "detail", "reason"]);
        let complains = message.as_str().is_some_and(|text| !SOUNDS_FINE.is_match(text.as_bytes()));
        let status = self.get(&["status"]).as_str().unwrap_or_default().to_ascii_lowercase();
        let refusals = ["fail", "failed", "failure", "declined", "rejected", "denied"];
        // A record that was looked up may be of something that failed.
        if role.only_looks() && refusals.contains(&&*status) && self.0.contains_key("id") {
            return false;
        }
        let status_failed = status == "error"
            || (refusals.contains(&&*status) && (complains || !role.only_looks()));
        // Beside data and without a message, a `code` is as likely a product's or a country's.
        let is_bare = || self.0.iter().all(|(key, raw)| *key == "code" || raw.get() == "null");
        let code_failed = number(&self.get(&["code"])).is_some_and(|code| {
            code != 0 && !(200..400).contains(&code) && (complains || is_bare())
        });
        let numbers =
            |keys: &'static [&str]| keys.iter().filter_map(|key| number(&self.get(&[key])));
        let errors = self.get(&["errors"]);
        status_failed
            || code_failed
            || is_filled(&self.get(&["error", "Error", "isError", "is_error"]))
            || (errors.is_array() && is_filled(&errors))
            || numbers(HTTP_STATUS).any(|code| (400..600).contains(&code))
            || numbers(ZERO_IF_FINE).any(|code| code != 0)
    }
}

fn number(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

fn is_filled(value: &Value) -> bool {
    match value {
        Value::Bool(set) => *set,
        Value::String(text) => !matches!(text.as_str(), "" | "none" | "None" | "null" | "ok"),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty() && value["code"] != 0,
        Value::Null | Value::Number(_) => false,
    }
}
