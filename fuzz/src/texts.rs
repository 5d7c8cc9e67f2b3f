//! The parsers of what agents write and read.

use std::sync::Arc;

use serde_json::{Value as Json, json};
use spanwarden_core::content::{Content, Storing};
use spanwarden_core::detect::risk::{arguments, edit_diff};
use spanwarden_core::model::{Run, SpanId, Step};
use spanwarden_core::otlp::{AnyValue, Value};

use crate::{MASKER, judge};

/// Parts an input into fields.
pub const SEPARATOR: &str = "\0";
/// A short stretch between two of these is repeated, so that a small input can be deep or long.
pub const REPEAT: char = '\u{1}';
const REPEATS: usize = 4000;
const MAX_REPEATED_BYTES: usize = 24;

fn fields<const N: usize>(input: &[u8]) -> [String; N] {
    let input = String::from_utf8_lossy(input);
    let stretch = |(index, part): (usize, &str)| {
        let repeats = index % 2 == 1 && part.len() <= MAX_REPEATED_BYTES;
        part.repeat(if repeats { REPEATS } else { 1 })
    };
    let text: String = input.splitn(5, REPEAT).enumerate().map(stretch).collect();
    let mut fields = text.splitn(N, SEPARATOR);
    std::array::from_fn(|_| fields.next().unwrap_or_default().to_owned())
}

/// Each call is a tool, its arguments and its result.
fn judge_calls<const N: usize>(calls: [(&str, Json, &str); N]) {
    let steps = calls.into_iter().zip(1..).map(|((tool, arguments, result), id)| Step {
        id: SpanId(id),
        name: tool.into(),
        arguments: Some(Arc::new(arguments)),
        result: Some(result.into()),
        ..Step::default()
    });
    let mut run = Run { steps: steps.collect(), ..Run::default() };
    judge(&mut run);
    assert!(run.steps.iter().all(|step| step.tool_kind.is_some()));
    if let Some((last, earlier @ [_, ..])) = run.steps.split_last() {
        edit_diff(last, earlier);
    }
}

pub fn shell(input: &[u8]) {
    let [command] = fields(input);
    judge_calls([("bash", json!({"command": command}), "")]);
}

pub fn sql(input: &[u8]) {
    let [statement] = fields(input);
    judge_calls([("run_sql", json!({"sql": statement}), "")]);
}

pub fn sed(input: &[u8]) {
    let [flags, script, file] = fields(input);
    let command = arguments::quote(["sed", &flags, &script, "v.py"]);
    judge_calls([
        ("read_file", json!({"path": "v.py"}), &file),
        ("bash", json!({"command": command}), ""),
    ]);
}

/// Without a new text, the old one is a patch or a diff.
pub fn edit(input: &[u8]) {
    let [path, file, old, new] = fields(input);
    let change = if new.is_empty() {
        json!({"path": path, "patch": old})
    } else {
        json!({"path": path, "old": old, "new": new})
    };
    judge_calls([("read_file", json!({"path": path}), &file), ("edit_file", change, "")]);
}

/// Any tool, twice, so that the second call follows the first one's result.
pub fn call(input: &[u8]) {
    let [tool, arguments, result] = fields(input);
    let arguments = serde_json::from_str(&arguments).unwrap_or(Json::String(arguments));
    judge_calls([(&tool, arguments.clone(), &result), (&tool, arguments, "")]);
}

pub fn mask(input: &[u8]) {
    let [text, key] = fields(input);
    let masked = MASKER.mask(&key, &text);
    assert_eq!(MASKER.mask(&key, &masked), masked, "masking twice changes it");
    for json in [json!({&key: text}).to_string(), text.clone()] {
        let is_json = |text: &str| serde_json::from_str::<Json>(text).is_ok();
        if json.starts_with(['{', '[']) && is_json(&json) {
            let masked = MASKER.mask("", &json);
            assert!(is_json(&masked), "no longer JSON: {masked}");
        }
    }
}

/// Two texts of one trace, of which the second may repeat messages of the first.
pub fn content(input: &[u8]) {
    let [first, second] = fields(input);
    let mut content = Content::new(1);
    let mut is_verbatim = true;
    for text in [&first, &second, &first] {
        let mut value = AnyValue { value: Some(Value::StringValue(text.clone())) };
        let how = Storing { masker: &MASKER, move_texts: true };
        content.store_value("gen_ai.input.messages", &mut value, how);
        content.preview(&value);
        let (_, media) = content.take_unsaved();
        is_verbatim &= media.is_empty();
        let restored = content.str(&value).expect("every piece is kept");
        let is_masked = spanwarden_core::mask::has_marks(&restored);
        assert!(restored == *text || is_masked || !is_verbatim, "it came back as {restored}");
    }
}
