//! Takes a tool's arguments and result out of what frameworks wrap them in. The wrapping holds ids
//! and timings, which would make equal calls look different.

use std::sync::Arc;

use serde_json::{Map, Value as Json};

use super::python;
use crate::json;
use crate::model::Text;

/// Only JSON that opens with one of these keys is parsed to see whether it is an envelope.
const OPENING_KEYS: [&str; 21] = [
    "content",
    "type",
    "lc",
    "output",
    "text",
    "json",
    "blocks",
    "role",
    "parts",
    "meta",
    "_meta",
    "isError",
    "is_error",
    "call_id",
    "tool_call_id",
    "tool_name",
    "toolResult",
    "toolUseId",
    "status",
    "additional_kwargs",
    "structuredContent",
];

/// The lines that Codex puts before a tool's output.
const HEADERS: [&str; 6] = [
    "Wall time:",
    "Chunk ID:",
    "Original token count:",
    "Total output lines:",
    "Exit code:",
    "Process ",
];

/// A tool's result, and whether its envelope says that the call failed.
#[derive(Clone, Debug)]
pub struct Returned {
    pub text: Text,
    pub failed: bool,
}

/// Text that is not JSON, as when a length limit cut it, stays a string.
pub fn arguments(text: &str) -> Arc<Json> {
    // Claude Code's detailed traces put a heading before them.
    let headed = text.strip_prefix("[TOOL INPUT: ").and_then(|rest| rest.split_once("]\n"));
    let text = headed.map_or(text, |(_, json)| json);
    Arc::new(bare_arguments(json::from_str(text).unwrap_or_else(|_| text.into())))
}

pub fn bare_arguments(mut json: Json) -> Json {
    for _ in 0..3 {
        let inner = match &mut json {
            Json::String(text) if text.starts_with('{') => json::from_str(text).ok(),
            Json::Object(map) if map.contains_key("tool_string") => crewai_arguments(map),
            Json::Object(map) => wrapped_arguments(map).map(Json::take),
            // Monocle lists the `repr` of each argument.
            Json::Array(items) if items.len() == 1 && items[0].is_string() => {
                items[0].as_str().and_then(python::dict)
            }
            Json::Array(messages) => messages
                .first_mut()
                .and_then(|message| message.pointer_mut("/parts/0/arguments"))
                .map(Json::take),
            _ => None,
        };
        let Some(inner) = inner else { break };
        json = inner;
    }
    json
}

/// CrewAI has the call as it parsed it, and the model's text that it parsed it from.
fn crewai_arguments(map: &Map<String, Json>) -> Option<Json> {
    let calling = map.get("calling").unwrap_or(&Json::Null);
    let in_repr = || python::dict(calling.as_str()?.split_once(" arguments=")?.1);
    let in_text = || {
        let input = map["tool_string"].as_str()?.split_once("Action Input:")?.1;
        serde_json::Deserializer::from_str(input).into_iter().next()?.ok()
    };
    calling.get("arguments").cloned().or_else(in_repr).or_else(in_text)
}

fn wrapped_arguments(map: &mut Map<String, Json>) -> Option<&mut Json> {
    if map.contains_key("input_str") {
        let named = map.get("inputs").is_some_and(Json::is_object);
        return map.get_mut(if named { "inputs" } else { "input_str" });
    }
    if map.get("type").is_some_and(|kind| kind == "tool_call") {
        return map.get_mut("args");
    }
    let named = map.get("kwargs")?.as_object()?.len();
    match map.get("args").map(Json::as_array) {
        None if map.len() == 1 => map.get_mut("kwargs"),
        Some(Some(positional)) if positional.is_empty() => map.get_mut("kwargs"),
        Some(Some(positional)) if positional.len() == 1 && named == 0 => {
            map.get_mut("args")?.get_mut(0)
        }
        _ => None,
    }
}

pub fn result(text: Text) -> Returned {
    let mut failed = false;
    let inner = match text.as_bytes().first() {
        Some(b'"') => json::from_str::<String>(&text).ok(),
        Some(b'{' | b'[') if may_be_envelope(&text) => {
            json::from_str(&text).ok().and_then(|json| opened(&json, &mut failed))
        }
        _ if text.starts_with("content=") && text.contains(" tool_call_id=") => {
            python::string_after(&text, "content=")
        }
        _ => without_headers(&text).or_else(|| without_marking(&text)),
    };
    Returned { text: inner.map_or(text, Text::from), failed }
}

/// As [`result`], for a value that is already parsed.
pub fn result_of(json: &Json) -> Returned {
    if let Json::String(text) = json {
        return result(text.as_str().into());
    }
    let mut failed = false;
    let text = payload(json, &mut failed).into();
    Returned { text, failed }
}

/// Gemini takes only objects as results, so anything else comes under one key.
pub fn unboxed(json: &Json) -> Returned {
    let lone = json.as_object().filter(|map| map.len() == 1);
    result_of(lone.and_then(|map| map.get("result").or(map.get("output"))).unwrap_or(json))
}

fn may_be_envelope(text: &str) -> bool {
    let key = text.trim_start_matches(['[', '{', ' ', '\n']).strip_prefix('"');
    key.and_then(|key| key.split_once('"')).is_some_and(|(key, _)| OPENING_KEYS.contains(&key))
}

fn payload(json: &Json, failed: &mut bool) -> String {
    match json {
        Json::String(text) => text.clone(),
        _ => opened(json, failed).unwrap_or_else(|| json.to_string()),
    }
}

/// What is inside `json`; `None` if it is no envelope. The JSON parser bounds the recursion.
fn opened(json: &Json, failed: &mut bool) -> Option<String> {
    if let Json::Array(blocks) = json {
        let texts: Option<Vec<_>> = blocks
            .iter()
            .map(|block| block_text(block).or_else(|| opened(block, failed)))
            .collect();
        return texts.filter(|texts| !texts.is_empty()).map(|texts| texts.join("\n"));
    }
    let map = json.as_object()?;
    let has = |key: &str| map.contains_key(key);
    let kind = json["type"].as_str().unwrap_or("");
    let names_a_call = ["tool_call_id", "call_id", "toolUseId", "raw_output"].into_iter().any(has);
    let is_mcp = json["content"].get(0).is_some_and(|block| block["type"] == "text")
        && (map.len() == 1 || ["isError", "is_error", "structuredContent"].into_iter().any(has));
    let inner = match kind {
        "constructor" if has("lc") => map.get("kwargs")?,
        "tool" if has("data") => &json["data"],
        "text" | "json" | "content" | "error-text" | "error-json" if map.len() == 2 => {
            map.get("value")?
        }
        "tool_call_response" => map.get("response").or(map.get("result"))?,
        _ if has("output") && has("kwargs") => &json["output"],
        _ if has("output") && map.len() == 1 => return opened(&json["output"], failed),
        _ if has("toolResult") => &json["toolResult"],
        _ if json["role"] == "tool" && has("parts") => &json["parts"],
        _ if names_a_call || is_mcp => map.get("content").or(map.get("blocks"))?,
        _ => return None,
    };
    *failed |= kind.starts_with("error-") || says_failed(json);
    Some(payload(inner, failed))
}

pub fn says_failed(json: &Json) -> bool {
    json["status"] == "error" || json["isError"] == true || json["is_error"] == true
}

fn block_text(block: &Json) -> Option<String> {
    let map = block.as_object()?;
    if map.len() == 1 && map.contains_key("json") {
        return Some(block["json"].to_string());
    }
    let plain = ["type", "block_type", "text", "annotations", "meta", "_meta"];
    let kind = block["type"].as_str().unwrap_or("text");
    let is_text = kind.ends_with("text") && map.keys().all(|key| plain.contains(&key.as_str()));
    block["text"].as_str().filter(|_| is_text).map(String::from)
}

/// A line that reports a failing exit code is part of the result, and stays.
fn without_headers(text: &str) -> Option<String> {
    let is_header = |line: &str| HEADERS.iter().any(|header| line.starts_with(header));
    let (head, output) = Some(text).filter(|text| is_header(text))?.split_once("\nOutput:")?;
    if !head.lines().all(is_header) {
        return None;
    }
    let exit = head.lines().filter(|line| line.contains(" code") && !line.ends_with(" 0"));
    Some(exit.chain([output.strip_prefix('\n').unwrap_or(output)]).collect::<Vec<_>>().join("\n"))
}

/// Gemini CLI marks a tool's output as untrusted, and ends a command's with its process group.
fn without_marking(text: &str) -> Option<String> {
    let marked = text.strip_prefix("<untrusted_context")?.strip_suffix("\n</untrusted_context>")?;
    let inner = marked.split_once(">\n")?.1;
    let command =
        inner.strip_prefix("Output: ").and_then(|it| it.rsplit_once("\nProcess Group PGID: "));
    Some(command.filter(|(_, id)| id.parse::<u32>().is_ok()).map_or(inner, |it| it.0).to_owned())
}

/// The report of a failing exit code that [`result`] kept from Codex's headers.
pub fn exit_line(result: &str) -> Option<&str> {
    let is_exit =
        |line: &&str| line.starts_with("Exit code:") || line.starts_with("Process exited");
    result.lines().next().filter(is_exit)
}
