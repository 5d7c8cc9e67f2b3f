//! Chat messages in the shapes of the GenAI conventions, OpenAI, Anthropic, Gemini, Bedrock,
//! LangChain, LlamaIndex and Vercel, told apart by their keys rather than by who sent them.

use std::sync::Arc;

use serde_json::Value as Json;

use super::envelope::{self, Returned};
use super::{python, served};
use crate::json;
use crate::model::{Text, ToolDefinition};

/// JSON inside strings restarts the parser's own count, so nesting is bounded here too.
const MAX_DEPTH: u8 = 16;

/// Where a request keeps its system prompt.
const SYSTEM_KEYS: [&str; 4] =
    ["system", "instructions", "system_instruction", "systemInstruction"];

/// Where requests, responses and framework states keep their messages, best first.
const HOLDERS: [&str; 24] = [
    "messages",
    "contents",
    "message",
    "choices",
    "candidates",
    "generations",
    "replies",
    "output",
    "outputs",
    "inputs",
    "input",
    "update",
    "response",
    "task",
    "user_msg",
    "prompt",
    "query",
    "question",
    "answer",
    "raw",
    "result",
    "text",
    "kwargs",
    "items",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Speaker {
    System,
    User,
    Assistant,
    Tool,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub id: Option<Text>,
    pub name: Text,
    pub arguments: Option<Arc<Json>>,
    /// The provider ran it during the model call, and the same reply may hold what it returned.
    pub is_served: bool,
    pub returned: Option<Returned>,
}

impl Call {
    pub fn new(id: Option<Text>, name: &str, arguments: Option<Arc<Json>>) -> Self {
        // Anthropic's ids tell, where an instrumentation gives all calls one type.
        let is_served = id
            .as_ref()
            .is_some_and(|id| id.starts_with("srvtoolu_") || id.starts_with("mcptoolu_"));
        Self { id, name: name.into(), arguments, is_served, returned: None }
    }
}

#[derive(Clone, Debug)]
pub struct Response {
    /// The call's id, else the tool's name, else empty.
    pub key: Text,
    pub returned: Returned,
}

#[derive(Clone, Debug)]
pub enum Part {
    Text(Text),
    Reasoning(Text),
    Call(Call),
    Response(Response),
    /// A tool's message as JSON. Most runs have the result on a span too and never need it.
    Unread(Text),
    Offer(ToolDefinition),
}

#[derive(Clone, Debug)]
pub struct Message {
    pub speaker: Speaker,
    pub parts: Vec<Part>,
}

impl Speaker {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.rsplit('.').next()?.to_ascii_lowercase().as_str() {
            "user" | "human" | "humanmessage" | "usermessage" => Self::User,
            "assistant" | "ai" | "model" | "tool-call" | "aimessage" | "aimessagechunk"
            | "assistantmessage" => Self::Assistant,
            "system" | "developer" | "systemmessage" => Self::System,
            "tool" | "function" | "tool-response" | "toolmessage" => Self::Tool,
            _ => return None,
        })
    }
}

impl Message {
    pub fn texts(&self) -> impl DoubleEndedIterator<Item = &Text> {
        self.parts
            .iter()
            .filter_map(|part| if let Part::Text(text) = part { Some(text) } else { None })
    }

    pub fn text(&self) -> Option<Text> {
        joined(self.texts())
    }
}

/// `None` if there is nothing to join. A lone text is shared, not copied.
pub fn joined<'a>(mut texts: impl Iterator<Item = &'a Text>) -> Option<Text> {
    let first = texts.next()?;
    let Some(second) = texts.next() else { return Some(first.clone()) };
    let all: Vec<&str> = [first, second].into_iter().chain(texts).map(|text| &**text).collect();
    Some(all.join("\n").into())
}

/// The messages in `json`. `speaker` is assumed where none is named.
pub fn from_json(json: &Json, speaker: Speaker) -> Vec<Message> {
    let mut messages = Vec::new();
    collect(json, speaker, 0, &mut messages);
    messages
}

/// As [`from_json`]. Text that is not JSON is one message.
pub fn from_text(text: &Text, speaker: Speaker) -> Vec<Message> {
    match structured(text) {
        Some(json) => from_json(&json, speaker),
        None => vec![Message { speaker, parts: vec![Part::Text(text.clone())] }],
    }
}

fn structured(text: &str) -> Option<Json> {
    text.starts_with(['[', '{', '"']).then(|| json::from_str(text).ok())?
}

pub fn first<'a>(json: &'a Json, keys: &[&str]) -> Option<&'a Json> {
    keys.iter().find_map(|key| json.get(key).filter(|value| !value.is_null()))
}

pub fn first_str<'a>(json: &'a Json, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| json.get(key)?.as_str().filter(|text| !text.is_empty()))
}

fn collect(json: &Json, speaker: Speaker, depth: u8, out: &mut Vec<Message>) {
    if depth > MAX_DEPTH {
        return;
    }
    let before = out.len();
    match json {
        Json::String(text) => {
            if let Some(inner) = structured(text) {
                collect(&inner, speaker, depth + 1, out);
            }
            if out.len() == before && !text.is_empty() {
                out.push(Message { speaker, parts: vec![Part::Text(text.as_str().into())] });
            }
        }
        Json::Array(items) => match items.as_slice() {
            [Json::String(role), content] if Speaker::named(role).is_some() => {
                collect(content, Speaker::named(role).unwrap_or(speaker), depth + 1, out);
            }
            [head, ..] if head["candidates"].is_array() => {
                let mut chunks = Vec::new();
                items.iter().for_each(|item| collect(item, speaker, depth + 1, &mut chunks));
                out.push(streamed(chunks));
            }
            _ => items.iter().for_each(|item| collect(item, speaker, depth + 1, out)),
        },
        Json::Object(_) => collect_object(json, speaker, depth + 1, out),
        _ => {}
    }
}

/// One reply from the chunks of a stream, which may end in the middle of a word.
fn streamed(chunks: Vec<Message>) -> Message {
    let (mut text, mut thought, mut parts) = (String::new(), String::new(), Vec::new());
    for part in chunks.into_iter().flat_map(|chunk| chunk.parts) {
        match part {
            Part::Text(piece) => text += &piece,
            Part::Reasoning(piece) => thought += &piece,
            other => parts.push(other),
        }
    }
    parts.extend((!thought.is_empty()).then(|| Part::Reasoning(thought.into())));
    parts.extend((!text.is_empty()).then(|| Part::Text(text.into())));
    Message { speaker: Speaker::Assistant, parts }
}

/// Monocle writes a message as `{"user": "Hello"}`.
fn keyed_by_speaker(json: &Json, assumed: Speaker, depth: u8) -> Option<Message> {
    let (key, body) = json.as_object().filter(|map| map.len() == 1)?.iter().next()?;
    let is_reply = assumed == Speaker::Assistant;
    let speaker = if is_reply && key == "tools" { assumed } else { Speaker::named(key)? };
    if is_reply && speaker != assumed || !(body.is_string() || body.is_array()) {
        return None;
    }
    let mut parts = Vec::new();
    read_parts(body, depth, &mut parts);
    Some(Message { speaker, parts })
}

fn collect_object(json: &Json, assumed: Speaker, depth: u8, out: &mut Vec<Message>) {
    if let Some(message) = keyed_by_speaker(json, assumed, depth) {
        return out.push(message);
    }
    let by_type = || Speaker::named(json["type"].as_str().filter(|kind| *kind != "function")?);
    let named = json["role"].as_str().and_then(Speaker::named).or_else(by_type);
    let speaker = named.unwrap_or(assumed);
    if json["type"] == "constructor" {
        let class = json["id"].as_array().and_then(|path| Speaker::named(path.last()?.as_str()?));
        return collect(&json["kwargs"], class.unwrap_or(speaker), depth, out);
    }
    // LangChain nests a message under `data`, and Gemini under `content`.
    let nested = [&json["data"], &json["content"]];
    if let Some(inner) = nested.iter().find(|inner| first(inner, &["content", "parts"]).is_some())
        && json["tool_call_id"].is_null()
    {
        return collect(inner, speaker, depth, out);
    }
    let mut parts = Vec::new();
    if named.is_some() || !json["message"].is_object() && !typed_part(json, depth, &mut parts) {
        read_body(json, speaker, named.is_some(), depth, &mut parts);
    }
    if named.is_some() || !parts.is_empty() {
        let asks = parts.iter().any(|part| matches!(part, Part::Call(_) | Part::Reasoning(_)));
        let answers = matches!(parts.first(), Some(Part::Response(_) | Part::Offer(_)));
        let implied = asks.then_some(Speaker::Assistant).or(answers.then_some(Speaker::Tool));
        return out.push(Message { speaker: named.or(implied).unwrap_or(speaker), parts });
    }
    let system = first(json, &SYSTEM_KEYS).or_else(|| first(&json["config"], &SYSTEM_KEYS));
    if let Some(system) = system.filter(|_| assumed != Speaker::Assistant) {
        collect(system, Speaker::System, depth, out);
    }
    let before = out.len();
    for holder in HOLDERS.iter().filter_map(|key| json.get(key)) {
        collect(holder, speaker, depth, out);
        if out.len() > before {
            break;
        }
    }
}

fn read_body(json: &Json, speaker: Speaker, named: bool, depth: u8, parts: &mut Vec<Part>) {
    let body = first(json, &["parts", "content", "blocks"])
        .or_else(|| first(json, &["contents"]).filter(|_| named));
    if let Some(thought) = first_str(json, &["reasoning_content", "reasoning", "thought"])
        .or_else(|| first_str(&json["additional_kwargs"], &["reasoning_content"]))
    {
        parts.push(Part::Reasoning(thought.into()));
    }
    if let Some(body) = body {
        read_parts(body, depth, parts);
    }
    let is_bare_result = speaker == Speaker::Tool
        && !parts.iter().any(|part| matches!(part, Part::Response(_) | Part::Offer(_)));
    if let Some(body) = body.filter(|_| is_bare_result) {
        let returned = match joined(Message { speaker, parts: std::mem::take(parts) }.texts()) {
            Some(text) => envelope::result(text),
            None => envelope::result_of(body),
        };
        let holder =
            first(json, &["additional_kwargs"]).filter(|more| more["tool_call_id"].is_string());
        parts.push(response(holder.unwrap_or(json), returned));
    }
    let calls = first(json, &["tool_calls", "toolCalls"])
        .or_else(|| first(&json["additional_kwargs"], &["tool_calls"]));
    parts.extend(calls.and_then(Json::as_array).into_iter().flatten().filter_map(call));
    parts.extend(json.get("function_call").and_then(call));
}

fn read_parts(json: &Json, depth: u8, parts: &mut Vec<Part>) {
    match json {
        _ if depth > MAX_DEPTH => {}
        Json::String(text) => read_text(text, depth, parts),
        Json::Array(items) => items.iter().for_each(|item| read_parts(item, depth + 1, parts)),
        Json::Object(_) if !typed_part(json, depth + 1, parts) => {
            read_text(json["text"].as_str().unwrap_or(""), depth, parts);
        }
        _ => {}
    }
}

/// Some instrumentations put the JSON or the `repr` of a part that they do not know in a text.
fn read_text(text: &str, depth: u8, parts: &mut Vec<Part>) {
    if text.starts_with("ResponseReasoningItem(") {
        return parts
            .extend(python::string_after(text, "text=").map(|text| Part::Reasoning(text.into())));
    }
    if text.starts_with("ResponseFunctionToolCall(")
        && let Some(name) = python::string_after(text, ", name=")
    {
        let id = python::string_after(text, ", call_id=").map(Text::from);
        let arguments =
            python::string_after(text, "arguments=").map(|text| envelope::arguments(&text));
        return parts.push(Part::Call(Call::new(id, &name, arguments)));
    }
    let kinds = ["reasoning", "thinking", "function_call", "tool_use", "text"];
    let dumped = (text.starts_with("{\"") && text.contains("\"type\""))
        .then(|| json::from_str::<Json>(text).ok())
        .flatten()
        .filter(|json| kinds.iter().any(|kind| json["type"] == *kind));
    let before = parts.len();
    if let Some(json) = dumped.as_ref().filter(|_| depth < MAX_DEPTH) {
        typed_part(json, depth + 1, parts);
    }
    let is_sealed_thought = dumped.is_some_and(|json| json["summary"].is_array());
    if parts.len() == before && !text.is_empty() && !is_sealed_thought {
        parts.push(Part::Text(text.into()));
    }
}

/// Reads `json` if its type or its keys mark it as one part of a message.
fn typed_part(json: &Json, depth: u8, parts: &mut Vec<Part>) -> bool {
    match first_str(json, &["type", "block_type", "part_kind"]).unwrap_or("") {
        "text" | "input_text" | "output_text" => {
            read_text(first_str(json, &["content", "text"]).unwrap_or(""), depth, parts);
        }
        "reasoning" | "thinking" => {
            let whole = first_str(json, &["content", "text", "thinking", "reasoning"]);
            let summary = first(json, &["summary", "content"]).and_then(Json::as_array);
            let pieces = summary.into_iter().flatten().filter_map(|piece| piece["text"].as_str());
            parts.extend(whole.into_iter().chain(pieces).map(|text| Part::Reasoning(text.into())));
        }
        "tool_call" | "tool-call" | "tool_use" | "function_call" | "custom_tool_call" => {
            parts.extend(call(json));
        }
        "tool_call_response"
        | "tool_result"
        | "tool-result"
        | "tool-return"
        | "function_result"
        | "function_call_output"
        | "custom_tool_call_output" => {
            let result = first(json, &["response", "result", "output", "content"]);
            parts.extend(result.map(|result| response(json, envelope::result_of(result))));
        }
        "function" if json["function"]["arguments"].is_null() => parts.extend(offer(json)),
        "function" => parts.extend(call(json)),
        kind => return served::read(kind, json, parts) || keyed_part(json, parts),
    }
    true
}

fn keyed_part(json: &Json, parts: &mut Vec<Part>) -> bool {
    let thought = json["text"].as_str().filter(|_| json["thought"] == true);
    if let Some(thought) = thought.or(json["reasoningContent"]["reasoningText"]["text"].as_str()) {
        parts.push(Part::Reasoning(thought.into()));
    } else if let Some(inner) = first(json, &["function_call", "functionCall", "toolUse"]) {
        parts.extend(call(inner));
    } else if let Some(inner) = first(json, &["function_response", "functionResponse"]) {
        parts.push(response(inner, envelope::unboxed(&inner["response"])));
    } else if let Some(inner) = json.get("toolResult") {
        parts.push(response(inner, envelope::result_of(&inner["content"])));
    } else if let Some(list) = first(json, &["function_declarations", "functionDeclarations"]) {
        parts.extend(list.as_array().into_iter().flatten().filter_map(offer));
    } else if first_str(json, &["toolName", "tool.name"]).is_some()
        || json["tool_name"].is_string() && !json["tool_arguments"].is_null()
        || json["name"].is_string() && !json["arguments"].is_null()
    {
        parts.extend(call(json));
    } else {
        return false;
    }
    true
}

const ID_KEYS: [&str; 7] =
    ["tool_call_id", "call_id", "toolCallId", "tool_use_id", "toolUseId", "tool_id", "id"];
const NAME_KEYS: [&str; 4] = ["name", "toolName", "tool_name", "tool.name"];

fn call(json: &Json) -> Option<Part> {
    let function = json.get("function").filter(|inner| inner.is_object()).unwrap_or(json);
    let keys = ["arguments", "args", "input", "tool_kwargs", "tool.args", "tool_arguments"];
    let id = first_str(json, &ID_KEYS).map(Text::from);
    let arguments = first(function, &keys).map(parsed_arguments);
    Some(Part::Call(Call::new(id, first_str(function, &NAME_KEYS)?, arguments)))
}

pub fn parsed_arguments(arguments: &Json) -> Arc<Json> {
    let parsed = arguments.as_str().and_then(|text| json::from_str(text).ok());
    Arc::new(parsed.unwrap_or_else(|| arguments.clone()))
}

pub fn response(json: &Json, mut returned: Returned) -> Part {
    returned.failed |= envelope::says_failed(json);
    let key = first_str(json, &ID_KEYS).or_else(|| first_str(json, &NAME_KEYS));
    Part::Response(Response { key: key.unwrap_or("").into(), returned })
}

/// A tool's definition.
pub fn offer(json: &Json) -> Option<Part> {
    let function = first(json, &["function", "toolSpec"]).unwrap_or(json);
    let keys = [
        "parameters",
        "inputSchema",
        "input_schema",
        "parameters_json_schema",
        "parametersJsonSchema",
    ];
    let hint = |key: &str| function["annotations"][key].as_bool();
    let schema = first(function, &keys).map(|schema| schema.get("json").unwrap_or(schema));
    Some(Part::Offer(ToolDefinition {
        name: function["name"].as_str()?.to_owned(),
        description: first_str(function, &["description"]).map(Text::from),
        read_only: hint("readOnlyHint"),
        destructive: hint("destructiveHint"),
        idempotent: hint("idempotentHint"),
        open_world: hint("openWorldHint"),
        parameters: schema.filter(|schema| schema.is_object()).cloned().map(Arc::new),
    }))
}
