//! Reads the name and the content of one span or log record, by its role.

use serde_json::Value as Json;

use super::aliases::Field;
use super::claude_code;
use super::conversation::{Heard, Messages, Reader, Reply};
use super::envelope::{self, Returned};
use super::fields::{Fields, Flat, text_of};
use super::message::{Speaker, joined};
use super::node::Detail;
use super::role::Role;
use crate::content::Content;
use crate::model::Text;
use crate::otlp::{AnyValue, Event, KeyValueList, Value, find};

/// A span or a log record, as far as they are alike.
pub struct Item<'a> {
    pub name: &'a str,
    pub fields: &'a Fields<'a>,
    pub events: &'a [Event],
    pub content: &'a Content,
}

/// `None` for a model call, which goes by its model, and for an agent with no name of its own.
pub fn step_name(role: Role, item: &Item<'_>) -> Option<String> {
    let word = |field| item.fields.word(field).map(String::from);
    let after = |operation: &str| item.name.split_once(operation).map(|(_, name)| name);
    let bracketed = || Some(item.name.strip_suffix(']')?.split_once(" [")?.1);
    match role {
        Role::Llm | Role::Embedding | Role::Chain | Role::Plain => None,
        Role::Tool => {
            let stated = word(Field::ToolName).or_else(|| word(Field::EntityName));
            let in_name = || bracketed().or(after("execute_tool ")).or(after("tools/call "));
            let name = stated.unwrap_or_else(|| in_name().unwrap_or(item.name).to_owned());
            (name == "mcp_tool")
                .then(|| claude_code::mcp_name(item.fields))
                .flatten()
                .or(Some(name))
        }
        Role::Agent => word(Field::AgentName).or_else(|| {
            // A span that does not follow the conventions is named for its agent, or for a method of it.
            let owner = || item.name.rsplit_once('.').map_or(item.name, |(owner, _)| owner);
            let node = || word(Field::NodeId).filter(|id| item.name.starts_with(&format!("{id}.")));
            let in_name = || bracketed().or(after("invoke_agent ")).unwrap_or_else(owner);
            let name =
                word(Field::EntityName).or_else(node).unwrap_or_else(|| in_name().to_owned());
            let generic = [
                "",
                "agent",
                "agent workflow",
                "invoke_agent",
                "ai",
                "spring_ai chat_client",
                "claude_code",
                "agent_session",
            ];
            let is_generic = generic.iter().any(|word| name.eq_ignore_ascii_case(word));
            (!is_generic && word(Field::RequestModel).as_ref() != Some(&name)).then_some(name)
        }),
        _ => Some(item.name.to_owned()),
    }
}

/// Who speaks in an event of the older conventions, and whether it is the reply.
pub fn message_event(name: &str) -> Option<(Speaker, bool)> {
    match name.strip_prefix("gen_ai.")? {
        "choice" => Some((Speaker::Assistant, true)),
        other => Some((Speaker::named(other.strip_suffix(".message")?)?, false)),
    }
}

/// The messages of a span's events: what was heard, and what was said.
fn read_events(item: &Item<'_>, reader: &mut Reader) -> (Option<Heard>, Option<Vec<Messages>>) {
    let events = item.events.iter().filter_map(|event| Some((event, message_event(&event.name)?)));
    let (replies, history): (Vec<_>, Vec<_>) = events.partition(|(_, (_, is_reply))| *is_reply);
    let mut read = |&(event, (speaker, _)): &(&Event, (Speaker, bool))| {
        let keys = ["gen_ai.event.content", "message", "content"];
        let body = keys.iter().find_map(|key| find(&event.attributes, key));
        let has_more =
            ["id", "tool_calls"].iter().any(|key| find(&event.attributes, key).is_some());
        match body.filter(|_| !has_more) {
            Some(body) => reader.value(body, speaker, item.content),
            None => {
                let map = Value::KvlistValue(KeyValueList { values: event.attributes.clone() });
                reader.value(&AnyValue { value: Some(map) }, speaker, item.content)
            }
        }
    };
    let heard =
        (!history.is_empty()).then(|| Heard::from_ends(history.len(), |at| read(&history[at])));
    (heard, (!replies.is_empty()).then(|| replies.iter().map(read).collect()))
}

pub fn read_model_call(detail: &mut Detail, item: &Item<'_>, reader: &mut Reader) {
    let Item { fields, content, .. } = *item;
    let (heard, said) = read_events(item, reader);
    detail.heard = heard.or_else(|| reader.heard(fields, content));
    let said = reader.said(fields, content).or(said);
    detail.reply = said.map(|said| Reply::of(said.iter().flat_map(|messages| messages.iter())));
    // The provider's whole response may hold reasoning that the messages left out.
    let Some(output) = fields.get(Field::Output) else { return };
    if detail.reply.as_ref().is_none_or(|reply| reply.reasoning.is_none()) {
        let messages = reader.unshared(output, Speaker::Assistant, content);
        let whole = Reply::of(messages.iter());
        match &mut detail.reply {
            Some(reply) if reply.text.is_some() || !reply.calls.is_empty() => {
                reply.reasoning = whole.reasoning;
            }
            _ if messages.is_empty() => detail.result = text_of(output, content),
            reply => *reply = Some(whole),
        }
    }
}

pub fn read_agent(detail: &mut Detail, item: &Item<'_>, reader: &mut Reader) {
    let Item { fields, content, .. } = *item;
    let last_words = |said: &[Messages]| Reply::last_words(said.iter().flat_map(|it| it.iter()));
    let (heard, said) = read_events(item, reader);
    detail.heard = heard.or_else(|| reader.heard(fields, content));
    detail.reply = reader.said(fields, content).or(said).map(|said| last_words(&said));
    if let Some(output) = fields.get(Field::Output) {
        let said = [reader.unshared(output, Speaker::Assistant, content)];
        let as_sent = || text_of(output, content).filter(|_| said[0].is_empty());
        detail.result = last_words(&said).text.or_else(as_sent);
        let last = said[0].iter().rfind(|message| message.speaker == Speaker::Assistant);
        detail.closing_thought = Reply::of(last.into_iter()).reasoning;
    }
}

/// The arguments and the result of a tool call, or of a step like one.
pub fn read_call(item: &Item<'_>) -> (Option<Text>, Option<Returned>) {
    let Item { fields, content, .. } = *item;
    let in_event = |name: &str, key: &str| {
        let event = item.events.iter().find(|event| event.name == name)?;
        text_of(find(&event.attributes, key)?, content)
    };
    let first = |list: &[Field]| list.iter().find_map(|field| fields.text(*field));
    let arguments = first(&[Field::Arguments, Field::Input]);
    if let Some(boxed) = fields.text(Field::BoxedResult) {
        // With content off, Google ADK sends `{}` for both.
        if &*boxed == "{}" {
            return (arguments.filter(|text| &**text != "{}"), None);
        }
        let parsed = serde_json::from_str(&boxed).unwrap_or_else(|_| Json::from(&*boxed));
        return (arguments, Some(envelope::unboxed(&parsed)));
    }
    let arguments = arguments
        .or_else(|| in_event("gen_ai.tool.message", "content"))
        .or_else(|| fields.text(Field::InputMessages));
    let result = documents(item)
        .or_else(|| first(&[Field::Result, Field::Output, Field::OutputMessages]))
        .or_else(|| claude_code::file_read(fields))
        .or_else(|| in_event("gen_ai.choice", "message"));
    (arguments, result.map(envelope::result))
}

/// What a retriever found. Its output may hold no more than the documents' ids.
fn documents(item: &Item<'_>) -> Option<Text> {
    let is_text =
        |flat: &&Flat<'_>| flat.family == Field::Documents && flat.path == "document.content";
    let mut found: Vec<_> = item.fields.flat.iter().filter(is_text).collect();
    found.sort_by_key(|flat| flat.index);
    let texts: Vec<_> = found.iter().filter_map(|flat| text_of(flat.value, item.content)).collect();
    joined(texts.iter())
}
