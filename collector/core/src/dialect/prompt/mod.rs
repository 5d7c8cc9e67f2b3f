//! All that one model call was given, for a person to read. Detectors read only a conversation's
//! ends; this reads the whole of it, on request, from items as they were received.

mod documents;
mod media;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use utoipa::ToSchema;

pub use documents::{Document, documents};

use super::aliases::Field;
use super::conversation::{Reader, groups, nested};
use super::event;
use super::fields::{Fields, SPAN_NAMES, text_of};
use super::item::message_event;
use super::message::{self, Message, Part, Speaker};
use crate::content::Content;
use crate::model::ToolDefinition;
use crate::otlp::{AnyValue, KeyValue, LogRecord, Span, find};

const SETTING_PREFIXES: [&str; 2] = ["gen_ai.request.", "ai.settings."];
const SETTING_OBJECTS: [&str; 2] =
    ["llm.invocation_parameters", "langfuse.observation.model.parameters"];

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Prompt {
    /// In order, the system prompt first.
    pub messages: Vec<ChatMessage>,
    pub reply: Vec<ChatMessage>,
    pub tools: Vec<ToolDefinition>,
    /// Such as `temperature`.
    #[schema(value_type = Object)]
    pub settings: BTreeMap<String, Json>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ChatMessage {
    /// `system`, `user`, `assistant` or `tool`.
    pub role: String,
    pub parts: Vec<ChatPart>,
    /// The agent's previous model call was not given it.
    pub new: bool,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ChatPart {
    Text {
        text: String,
    },
    Reasoning {
        text: String,
    },
    Call {
        name: String,
        #[schema(value_type = Option<Value>)]
        arguments: Option<Arc<Json>>,
    },
    Result {
        text: String,
        failed: bool,
    },
    /// An image, sound or file that is stored apart, under `/runs/{trace_id}/media/{hash}`.
    Media {
        hash: String,
        bytes: u64,
    },
    /// One that is small enough to have stayed in its message.
    Image {
        base64: String,
    },
    /// One that the model was given the address of. The collector never fetches it.
    Link {
        url: String,
    },
}

impl Prompt {
    /// `logs` are the records that were written in the span, or that stand in for one.
    pub fn read(span: Option<&Span>, logs: &[LogRecord]) -> Self {
        let content = Content::new(1);
        let mut prompt = Self::default();
        let mut lists: Vec<&[KeyValue]> = span.iter().map(|it| &it.attributes[..]).collect();
        for event in span.iter().flat_map(|span| &span.events) {
            let body = find(&event.attributes, "gen_ai.event.content");
            let pairs = event.attributes.iter().map(|it| (it.key.clone(), json_of(&it.value)));
            let body = body.map_or_else(|| pairs.collect(), parsed);
            lists.extend((!prompt.add_event(&event.name, &body)).then_some(&event.attributes[..]));
        }
        for log in logs {
            let is_message = prompt.add_event(event::name(log), &json_of(&log.body));
            lists.extend((!is_message).then_some(&log.attributes[..]));
        }
        let mut fields = Fields::new(&[], &SPAN_NAMES, Some(&content));
        for &attributes in &lists {
            fields.add(attributes, &SPAN_NAMES);
        }
        let read = |list, any, speaker| messages_of(&fields, [list, any], speaker);
        if prompt.messages.is_empty() {
            prompt.messages = read(Field::InputMessages, Field::Input, Speaker::User);
        }
        if prompt.reply.is_empty() {
            prompt.reply = read(Field::OutputMessages, Field::Output, Speaker::Assistant);
        }
        if prompt.messages.first().is_none_or(|first| first.role != "system") {
            let system = read(Field::SystemPrompt, Field::SystemPrompt, Speaker::System);
            prompt.messages.splice(..0, system);
        }
        let mut reader = Reader::default();
        reader.read_definitions(&fields, &content);
        prompt.tools = reader.tools_of(&[]);
        prompt.settings = settings(lists.iter().copied().flatten());
        prompt
    }

    fn add_event(&mut self, name: &str, body: &Json) -> bool {
        let Some((speaker, is_reply)) = message_event(name) else { return false };
        add_messages(body, speaker, if is_reply { &mut self.reply } else { &mut self.messages });
        true
    }

    /// Marks the messages that `previous` was given too. A history that was cut or rewritten shows
    /// as new wherever it differs.
    pub fn mark_repeats(&mut self, previous: &Self) {
        let key = |it: &ChatMessage| serde_json::to_string(&(&it.role, &it.parts)).ok();
        let mut given: HashMap<_, usize> = HashMap::default();
        previous.messages.iter().for_each(|message| *given.entry(key(message)).or_default() += 1);
        for message in &mut self.messages {
            if let Some(count) = given.get_mut(&key(message)).filter(|count| **count > 0) {
                *count -= 1;
                message.new = false;
            }
        }
    }
}

/// A value as it was received.
pub fn json_of(value: &Option<AnyValue>) -> Json {
    value.as_ref().map(|value| Content::new(1).json(value)).unwrap_or_default()
}

/// As [`json_of`], with JSON that came as text taken apart.
fn parsed(value: &AnyValue) -> Json {
    let text = text_of(value, &Content::new(1)).unwrap_or_default();
    let structure = text.starts_with(['[', '{', '"']).then(|| crate::json::from_str(&text).ok());
    structure.flatten().unwrap_or_else(|| Json::from(&*text))
}

/// From the attribute for a list of messages, else its flattened form, else any input or output.
fn messages_of(fields: &Fields<'_>, [list, any]: [Field; 2], speaker: Speaker) -> Vec<ChatMessage> {
    let flat = groups(fields, list);
    let json = match fields.get(list).or(fields.get(any).filter(|_| flat.is_empty())) {
        Some(value) => parsed(value),
        None => flat.iter().map(|group| nested(group, speaker, &Content::new(1))).collect(),
    };
    let mut messages = Vec::new();
    add_messages(&json, speaker, &mut messages);
    messages
}

/// Takes a list apart first, so that each image stays with its own message.
fn add_messages(json: &Json, speaker: Speaker, out: &mut Vec<ChatMessage>) {
    let holder = ["messages", "contents"].into_iter().find(|key| json[key].is_array());
    match (json, holder.filter(|_| json["role"].is_null())) {
        (Json::Array(items), _) if !items.first().is_some_and(Json::is_string) => {
            items.iter().for_each(|item| add_messages(item, speaker, out));
        }
        (Json::Object(request), Some(holder)) => {
            let rest = request.iter().filter(|(key, _)| *key != holder);
            let rest: Json = rest.map(|(key, value)| (key.clone(), value.clone())).collect();
            let system = message::from_json(&rest, speaker).into_iter();
            out.extend(system.filter(|it| it.speaker == Speaker::System).map(shown));
            add_messages(&json[holder], speaker, out);
        }
        _ => {
            let mut messages: Vec<_> =
                message::from_json(json, speaker).into_iter().map(shown).collect();
            if messages.is_empty() {
                messages.push(shown(Message { speaker, parts: Vec::new() }));
            }
            if let Some(last) = messages.last_mut() {
                media::find(json, "", &mut last.parts);
            }
            out.extend(messages.into_iter().filter(|message| !message.parts.is_empty()));
        }
    }
}

fn shown(message: Message) -> ChatMessage {
    let parts = message.parts.into_iter().filter_map(|part| match part {
        Part::Text(text) | Part::Unread(text) => Some(ChatPart::Text { text: text.to_string() }),
        Part::Reasoning(text) => Some(ChatPart::Reasoning { text: text.to_string() }),
        Part::Call(call) => {
            Some(ChatPart::Call { name: call.name.to_string(), arguments: call.arguments })
        }
        Part::Response(message::Response { returned, .. }) => {
            Some(ChatPart::Result { text: returned.text.to_string(), failed: returned.failed })
        }
        Part::Offer(_) => None,
    });
    let role = format!("{:?}", message.speaker).to_lowercase();
    ChatMessage { role, parts: parts.collect(), new: true }
}

fn settings<'a>(attributes: impl Iterator<Item = &'a KeyValue>) -> BTreeMap<String, Json> {
    let mut settings = BTreeMap::new();
    for KeyValue { key, value, .. } in attributes {
        if let Some(name) = SETTING_PREFIXES.iter().find_map(|prefix| key.strip_prefix(prefix)) {
            settings.insert(name.to_owned(), json_of(value));
        } else if let Some(value) = value.as_ref().filter(|_| SETTING_OBJECTS.contains(&&**key))
            && let Json::Object(given) = parsed(value)
        {
            settings.extend(given);
        }
    }
    settings.retain(|name, value| !value.is_null() && name != "tools" && name != "messages");
    settings
}
