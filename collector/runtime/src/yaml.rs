//! Reads the YAML files that users write, with `${env:NAME}` filled in.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, anyhow, bail};
use regex::{Captures, Regex};
use serde::de::DeserializeOwned;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

const MAX_FILE_BYTES: u64 = 4 << 20;

/// `${env:NAME}` or `${env:NAME:-default}`; a doubled `$` keeps it as text.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(\$?)\$\{env:([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}")
        .expect("the pattern is valid")
});

static NO_INTEGER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"invalid [iu](\d+|size)").expect("the pattern is valid"));

/// The words of the parser and of value types, and ours for them.
const PLAINER: [(&str, &str); 5] = [
    ("invalid socket address syntax", "expected an IP address and a port, such as 127.0.0.1:4318,"),
    ("expected a duration", "expected a duration such as 5s, 10m or 30d"),
    ("expected parsable string", "expected a size such as 64MiB"),
    ("expected mapping start", "expected keys with values"),
    ("expected sequence start", "expected a list"),
];

/// Errors name the file and the line. An empty file gives the default.
pub fn load<T: DeserializeOwned + Default>(path: &Path) -> anyhow::Result<T> {
    let read = || {
        if std::fs::metadata(path)?.len() > MAX_FILE_BYTES {
            bail!("the file is over 4 MiB");
        }
        let text = std::fs::read_to_string(path)?;
        parse(&text, &|name| std::env::var(name).ok())
    };
    read().with_context(|| path.display().to_string())
}

pub fn parse<T: DeserializeOwned + Default>(
    text: &str,
    env: &dyn Fn(&str) -> Option<String>,
) -> anyhow::Result<T> {
    let text = substitute(text.trim_start_matches('\u{feff}'), env)?;
    // A snippet would print the neighbouring lines, passwords included. `null_as_string` lets a
    // section stand empty, as it does when its keys are commented out.
    let options = serde_saphyr::options! { with_snippet: false, null_as_string: true };
    let value: Option<T> = serde_saphyr::from_str_with_options(&text, options)
        .map_err(|error| explain(&error, &text))?;
    Ok(value.unwrap_or_default())
}

/// The error in `text`, in words for whoever wrote that.
pub fn explain(error: &serde_saphyr::Error, text: &str) -> anyhow::Error {
    let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
    let message =
        NO_INTEGER.replace(&message, "expected a whole number within range, without quotes,");
    let message = PLAINER
        .iter()
        .fold(message.into_owned(), |text, (terse, plain)| text.replace(terse, plain));
    anyhow!("{message}{}", odd_space(text).unwrap_or_default())
}

/// Text pasted from a page may hold spaces that YAML takes for letters, and that nobody can see.
fn odd_space(text: &str) -> Option<String> {
    text.lines().enumerate().find_map(|(index, line)| {
        let is_odd = |c: &char| !c.is_ascii() && c.is_whitespace();
        let space = u32::from(line.split('#').next()?.chars().find(is_odd)?);
        Some(format!(
            "; line {} has a no-break or other special space (U+{space:04X}), which is no space in YAML: retype it",
            index + 1
        ))
    })
}

/// Fills in each scalar on its own, so that a value stays text whatever it holds, comments are
/// left alone, and lines keep their numbers.
fn substitute(text: &str, env: &dyn Fn(&str) -> Option<String>) -> anyhow::Result<String> {
    // The braces of a reference would end a `{key: value}` map, so the parser sees a stand-in.
    let plain = REFERENCE.replace_all(text, |found: &Captures| "x".repeat(found[0].len()));
    let mut out = String::new();
    let mut copied = 0;
    let mut missing = Vec::new();
    for event in Parser::new_from_str(&plain) {
        // A syntax error is reported when the result is read.
        let Ok((event, span)) = event else { break };
        let (Event::Scalar { style, .. }, Some(range)) = (event, span.byte_range()) else {
            continue;
        };
        let Some(source) = text.get(range.clone()).filter(|source| REFERENCE.is_match(source))
        else {
            continue;
        };
        let filled = REFERENCE.replace_all(source, |found: &Captures| {
            if !found[1].is_empty() {
                return found[0][1..].to_owned();
            }
            let default = found.get(3).map(|default| default.as_str().to_owned());
            let value =
                env(&found[2]).filter(|value| !value.is_empty() || default.is_none()).or(default);
            let value = value.unwrap_or_else(|| {
                missing.push(format!(
                    "line {}: the environment variable {} is not set",
                    span.start.line(),
                    &found[2]
                ));
                String::new()
            });
            escape(value.trim_end_matches(['\r', '\n']), style)
        });
        out.push_str(&text[copied..range.start]);
        let is_number_or_flag =
            matches!(&*filled, "true" | "false") || filled.parse::<f64>().is_ok();
        if matches!(style, ScalarStyle::Plain { .. }) && !is_number_or_flag {
            out.push_str(&serde_json::Value::from(&*filled).to_string());
        } else {
            out.push_str(&filled);
        }
        copied = range.end;
    }
    if !missing.is_empty() {
        bail!("{}", missing.join("\n"));
    }
    Ok(out + &text[copied..])
}

fn escape(value: &str, style: ScalarStyle) -> String {
    match style {
        ScalarStyle::Plain { .. } => value.to_owned(),
        ScalarStyle::DoubleQuoted { .. } => {
            let quoted = serde_json::Value::from(value).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        }
        ScalarStyle::SingleQuoted { .. } => value.replace('\'', "''"),
        _ => value.replace(['\r', '\n'], " "),
    }
}
