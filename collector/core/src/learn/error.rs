//! The errors of a run, each in its bucket.

use std::sync::LazyLock;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{cause, template};
use crate::detect::failure::Failure;
use crate::detect::pattern::pattern;
use crate::detect::risk;
use crate::detect::settings::Settings;
use crate::model::{Outcome, Run, Step, StepKind, ToolKind, head};

const MESSAGE_BYTES: usize = 400;
const NAME_BYTES: usize = 120;
/// With these, the quoted name is the bug.
const NAMING_TYPES: [&str; 5] =
    ["KeyError", "AttributeError", "NameError", "ImportError", "ModuleNotFoundError"];

pattern! {
    STATUS = r#"(?i)(\bHTTP(/[\d.]+|\x20?Error)?|status(.?code)?|\bcode|^Error|API\x20?Error)["':=\x20(]{1,4}[45]\d\d\b
    | \b[45]\d\d:?\x20(Bad|Unauthori|Payment|Forbidden|Not\x20Found|Conflict|Unprocessable|Too\x20Many|Internal|Service|Gateway|Overloaded|(Client|Server)\x20Error|Rate\x20limit|\{)"#
}

/// What errors with one cause have in common. Parts that do not apply are empty, or 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Bucket {
    /// Empty for a model call, and for the run's own failure.
    pub tool: String,
    pub provider: String,
    pub error_type: String,
    /// An HTTP status.
    pub status: u16,
    /// The telling line, with ids, numbers, paths and quoted values masked.
    pub template: String,
    /// The tool runs a command, query or program. This is no part of the id.
    pub runs_code: bool,
}

impl Bucket {
    /// Users keep these ids, so the way that they are made must not change.
    pub fn id(&self) -> u64 {
        let parts = [&self.tool, &self.provider, &self.error_type, &self.template];
        parts.iter().fold(self.status.into(), |seed, part| xxh3_64_with_seed(part.as_bytes(), seed))
    }

    /// The type and the template, as the error would print.
    pub fn text(&self) -> String {
        match (self.error_type.as_str(), self.template.as_str()) {
            ("", only) | (only, "") => only.to_owned(),
            (kind, template) => format!("{kind}: {template}"),
        }
    }

    pub fn shared_words(&self, other: &Self) -> usize {
        let is_shared = |word: &&str| other.template.split(' ').any(|it| it == *word);
        self.template.split(' ').filter(is_shared).count()
    }

    /// Errors that say nothing may have any cause.
    pub fn is_mute(&self) -> bool {
        let is_word = |word: &str| !word.starts_with('<') && word.contains(char::is_alphabetic);
        !self.template.split(' ').any(is_word) && self.error_type.is_empty() && self.status == 0
    }
}

#[derive(Debug)]
pub struct RunError<'a> {
    /// `None` where the run itself failed.
    pub step: Option<&'a Step>,
    /// The step was reported as fine.
    pub silent: bool,
    /// The line that says what went wrong.
    pub message: String,
    pub bucket: Bucket,
}

/// The errors of a judged run. One that passes up through a sub-agent, or ends the run, counts
/// once, where it began.
pub fn errors_of(run: &Run) -> Vec<RunError<'_>> {
    let parents: HashSet<_> =
        run.steps.iter().filter(|step| step.error).filter_map(|step| step.parent_id).collect();
    let passes_on = |step: &Step| {
        matches!(step.kind, StepKind::Agent | StepKind::Step) && parents.contains(&step.id)
    };
    let mut errors: Vec<_> =
        run.steps.iter().filter(|step| !passes_on(step)).filter_map(of_step).collect();
    if run.summary.outcome == Outcome::Error {
        let own = read(None, run.error_message.as_deref().unwrap_or_default(), false);
        let repeats = |error: &RunError<'_>| {
            let told = &error.bucket.template;
            own.bucket.is_mute() || (!told.is_empty() && own.bucket.template.contains(told))
        };
        if !run.steps.last().is_some_and(|step| step.error) && !errors.iter().any(repeats) {
            errors.push(own);
        }
    }
    errors
}

fn of_step(step: &Step) -> Option<RunError<'_>> {
    let result = step.result.as_deref().unwrap_or_default();
    if step.error {
        // A message that was cut from the result has lost its end, where a traceback tells.
        let stated = step.error_message.as_deref().filter(|message| !result.starts_with(message));
        return Some(read(Some(step), stated.unwrap_or(result), false));
    }
    // The judge has read every result already, so only those that it faulted are read again.
    if step.quality.correct != Some(false) {
        return None;
    }
    let failure = Failure::of(step)?;
    // An exit code says less than the output around it.
    let text = if result.starts_with('{') || cause::has_complaint(result) {
        result
    } else {
        &failure.text
    };
    Some(read(Some(step), text, true))
}

fn read<'a>(step: Option<&'a Step>, text: &str, silent: bool) -> RunError<'a> {
    let line = cause::telling_line(text);
    let message = head(&line, MESSAGE_BYTES);
    let name = |text: Option<&str>| head(text.unwrap_or_default(), NAME_BYTES).to_owned();
    let stated = step.and_then(|step| step.error_type.as_deref()).filter(|kind| *kind != "_OTHER");
    let stated_status =
        stated.and_then(|kind| kind.parse().ok()).filter(|code| (400..600).contains(code));
    let (written, said) = split_class(message);
    let stated =
        stated.filter(|_| stated_status.is_none()).and_then(|kind| kind.rsplit('.').next());
    let error_type = name(written.or(stated));
    let runs_code = step.is_some_and(runs_code);
    let names_a_bug =
        NAMING_TYPES.contains(&&*error_type) || said.starts_with("Cannot read propert");
    let is_model = |step: &&Step| matches!(step.kind, StepKind::Llm | StepKind::Embedding);
    let bucket = Bucket {
        tool: name(step.filter(|step| !is_model(step)).map(|step| step.name.as_str())),
        provider: name(step.filter(is_model).and_then(|step| step.provider.as_deref())),
        status: stated_status
            .or_else(|| status(message))
            .or_else(|| status_in_body(text))
            .unwrap_or(0),
        template: match cause::is_test_summary(message) {
            true => "tests failed".to_owned(),
            false => template::of(said, names_a_bug && !runs_code),
        },
        error_type,
        runs_code,
    };
    RunError { step, silent, message: message.to_owned(), bucket }
}

fn runs_code(step: &Step) -> bool {
    static INFERRED: LazyLock<Settings> = LazyLock::new(Settings::default);
    let kind = step.tool_kind.map(|kind| match kind {
        ToolKind::ReadOnly => risk::kind_of_tool(step, &INFERRED),
        other => other,
    });
    matches!(kind, Some(ToolKind::Shell | ToolKind::Sql | ToolKind::Code))
}

/// The class that opens `module.SomeError: text`, and the text. A bare `Error:` is no class.
fn split_class(line: &str) -> (Option<&str>, &str) {
    let (name, said) = line.split_once(':').unwrap_or((line, ""));
    if name.eq_ignore_ascii_case("error") {
        return split_class(said.trim_start());
    }
    let class = name.rsplit('.').next().unwrap_or(name);
    let is_class =
        name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.'))
            && class.starts_with(|c: char| c.is_ascii_uppercase())
            && (class.ends_with("Error")
                || class.ends_with("Exception")
                || (class != name && !said.is_empty()));
    if is_class { (Some(class), said.trim_start()) } else { (None, line) }
}

fn status(text: &str) -> Option<u16> {
    let found = STATUS.find(text.as_bytes())?;
    let numbers = text.get(found.range())?.split(|c: char| !c.is_ascii_digit());
    numbers.filter(|digits| digits.len() == 3).find_map(|digits| digits.parse().ok())
}

fn status_in_body(text: &str) -> Option<u16> {
    text.starts_with('{').then(|| status(head(text, MESSAGE_BYTES)))?
}
