//! The line of an error that says what went wrong.

use std::borrow::Cow;

use crate::detect::pattern::{pattern, tail};
use crate::model::head;

/// How much of each end of a long output is read.
const EDGE_BYTES: usize = 4096;
const SHORT_LINES: usize = 3;

pattern! {
    /// The fields of a JSON or Python error body that hold its sentence.
    MESSAGE_FIELD = r#"["'](message|Message|msg|error_message|errorMessage|error_description|detail)["']\s*:\s*["']"#
}
pattern! { LESSER_FIELD = r#"["'](error|Error|errors|reason|stderr|output|text)["']\s*:\s*\[?["']"# }
pattern! {
    /// The last word of a test runner.
    TESTS_FAILED = r"(?m)
      ^=*\x20?(tests\x20finished:\x20)?(\d+\x20[\w\x20]+,\x20)*[1-9]\d*\x20(failed|errors?|exceptions?)\b[^\n]*\x20in\x20[\d.]+\x20?s
    | ^FAILED\x20\((failures|errors)= | ^test\x20result:\x20FAILED | ^Tests:\x20+[1-9]\d*\x20failed
    | ^FAIL\t | ^Tests\x20run:[^\n]*(Failures|Errors):\x20[1-9] | ^\s*[1-9]\d*\x20failing\b"
}
pattern! {
    COMPLAINT = r"(?i)(error|exception)\b[:\]\[(] | \b(error|fatal|panic(ked)?|failed|failure|cannot|can't|could\x20not|couldn't|unable
    | denied|refused|invalid|unknown|unrecognized|unexpected|missing|illegal|no\x20such|no\x20module|not\x20(found|permitted|allowed)|timed\x20out)\b"
}

/// One line, unless the text is empty.
pub(super) fn telling_line(text: &str) -> Cow<'_, str> {
    let text = text.trim();
    let line = match in_body(head(text, EDGE_BYTES)) {
        Some((prefix, message)) => format!("{prefix}{}", among_lines(message.trim())).into(),
        None => among_lines(text),
    };
    match line.contains('\n') {
        true => line.split_whitespace().collect::<Vec<_>>().join(" ").into(),
        false => line,
    }
}

pub(super) fn is_test_summary(line: &str) -> bool {
    TESTS_FAILED.is_match(line.as_bytes())
}

/// What stands before a JSON body on the first line, and the body's message. The body may be cut
/// short or be a Python `repr`, so it is not parsed.
fn in_body(text: &str) -> Option<(&str, String)> {
    let open =
        memchr::memchr2(b'{', b'\n', text.as_bytes()).filter(|at| text.as_bytes()[*at] == b'{')?;
    let body = &text[open..];
    let mut fields =
        MESSAGE_FIELD.find_iter(body.as_bytes()).chain(LESSER_FIELD.find_iter(body.as_bytes()));
    let message = fields.find_map(|field| {
        Some(unquoted(&body[field.end() - 1..])).filter(|message| !message.trim().is_empty())
    })?;
    Some((text[..open].trim_end_matches('['), message))
}

/// The string literal that opens `text`.
fn unquoted(text: &str) -> String {
    let mut chars = text.chars();
    let quote = chars.next();
    let mut value = String::new();
    while let Some(next) = chars.next().filter(|next| Some(*next) != quote) {
        match (next, chars.clone().next()) {
            ('\\', Some(escaped)) if escaped != 'u' => {
                chars.next();
                value.push(match escaped {
                    'n' => '\n',
                    'r' | 't' => ' ',
                    other => other,
                });
            }
            _ => value.push(next),
        }
    }
    value
}

fn among_lines(text: &str) -> Cow<'_, str> {
    if !text.contains('\n') || text.starts_with("{\n") {
        return head(text, EDGE_BYTES).into();
    }
    let (start, end) = (head(text, EDGE_BYTES), tail(text, EDGE_BYTES));
    let summary = || {
        let found = TESTS_FAILED.find(end.as_bytes())?;
        end[found.start()..].trim_start().lines().next().map(|line| line.trim_matches(['=', ' ']))
    };
    if let Some(summary) = summary() {
        return summary.into();
    }
    let from_the = |text: &'_ str| {
        let at = COMPLAINT.find(text.as_bytes())?.start();
        Some(text.as_bytes()[..at].iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1))
    };
    let rest = raised(end)
        .or_else(|| Some(&start[from_the(start)?..]))
        .or_else(|| Some(&end[from_the(end)?..]));
    match rest {
        Some(rest) => with_sequel(rest),
        // A program that refuses its arguments says why, and then how to get help.
        None if text.lines().nth(SHORT_LINES).is_none() => with_sequel(start),
        None => {
            let says_something =
                |line: &&str| !line.starts_with("</") && line.contains(char::is_alphabetic);
            end.lines().map(str::trim).rfind(says_something).unwrap_or_default().into()
        }
    }
}

/// The text from the exception that ends the last Python traceback.
fn raised(text: &str) -> Option<&str> {
    let frame = memchr::memmem::rfind(text.as_bytes(), b"\n  File \"")?;
    let mut rest = &text[frame + 1..];
    while rest.starts_with(char::is_whitespace) {
        rest = rest.split_once('\n')?.1;
    }
    Some(rest)
}

/// The first line, and a later one if the first only announces it.
fn with_sequel(text: &str) -> Cow<'_, str> {
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let first = lines.next().unwrap_or_default();
    let sequel = if first.contains(" validation error") {
        // Pydantic names the field, and then says what is wrong with it.
        lines
            .nth(1)
            .and_then(|line| line.split(" [type=").next())
            .map(|line| format!("{first}: {line}"))
    } else {
        lines.next().filter(|_| first.ends_with(':')).map(|line| format!("{first} {line}"))
    };
    sequel.map_or(first.into(), Cow::from)
}

pub(super) fn has_complaint(text: &str) -> bool {
    [head(text, EDGE_BYTES), tail(text, EDGE_BYTES)]
        .iter()
        .any(|edge| COMPLAINT.is_match(edge.as_bytes()))
}
