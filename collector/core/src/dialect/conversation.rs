//! What a model heard and what it replied.
//!
//! Every call repeats the conversation, and only its two ends matter: the start holds the system
//! prompt, and the end holds what is new. The middle is never parsed.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use prost::Message as _;
use serde_json::Value as Json;
use xxhash_rust::xxh3::xxh3_128;

use super::aliases::Field;
use super::fields::{Fields, Flat, text_of};
use super::message::{self, Call, Message, Part, Response, Speaker, joined};
use crate::content::{Content, PieceId};
use crate::model::{Step, Text, ToolDefinition};
use crate::otlp::{AnyValue, Value};

/// No flattened message has paths this long.
const MAX_PATH: usize = 10;

pub type Messages = Arc<[Message]>;

#[derive(Clone, Debug, Default)]
pub struct Heard {
    pub system: Option<Text>,
    /// The first thing that the user said.
    pub opening: Option<Text>,
    /// The model's previous turn, and all that came after it.
    pub latest: Vec<Messages>,
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub text: Option<Text>,
    pub reasoning: Option<Text>,
    pub calls: Vec<Call>,
}

impl Heard {
    /// `item` reads one of `count` items on demand.
    pub fn from_ends(count: usize, mut item: impl FnMut(usize) -> Messages) -> Self {
        let mut heard = Self::default();
        let mut in_turn = false;
        let mut start = count;
        while start > 0 {
            let messages = item(start - 1);
            let is_turn = messages.iter().any(|message| message.speaker == Speaker::Assistant);
            if in_turn && !is_turn {
                break;
            }
            in_turn = is_turn;
            heard.latest.push(messages);
            start -= 1;
        }
        heard.latest.reverse();
        let mut system = Vec::new();
        for index in 0..count {
            let messages =
                if index < start { item(index) } else { heard.latest[index - start].clone() };
            let by = |speaker| messages.iter().filter(move |message| message.speaker == speaker);
            system.extend(by(Speaker::System).filter_map(Message::text));
            heard.opening = by(Speaker::User).find_map(Message::text);
            if heard.opening.is_some() || by(Speaker::Assistant).next().is_some() {
                break;
            }
        }
        heard.system = joined(system.iter());
        heard
    }

    fn from_all(messages: Vec<Message>) -> Self {
        Self::from_ends(messages.len(), |index| Arc::from([messages[index].clone()]))
    }

    fn messages(&self) -> impl DoubleEndedIterator<Item = &Message> + Clone {
        self.latest.iter().flat_map(|messages| messages.iter())
    }

    /// What the user said since the model's previous turn.
    pub fn user_texts(&self) -> impl DoubleEndedIterator<Item = Text> {
        self.messages().filter(|message| message.speaker == Speaker::User).filter_map(Message::text)
    }

    pub fn request(&self) -> Option<Text> {
        self.user_texts().next_back().or_else(|| self.opening.clone())
    }

    pub fn has_turn(&self) -> bool {
        self.messages().any(|message| message.speaker == Speaker::Assistant)
    }

    /// The model's previous turn, as this call repeats it.
    pub fn previous_turn(&self) -> Reply {
        Reply::of(self.messages())
    }

    pub fn responses(&self) -> Vec<Response> {
        let response =
            |part: &Part| if let Part::Response(it) = part { Some(it.clone()) } else { None };
        let mut responses = Vec::new();
        for part in self.messages().flat_map(|message| &message.parts) {
            responses.extend(response(part));
            if let Part::Unread(json) = part {
                let messages = message::from_text(json, Speaker::Tool);
                responses.extend(messages.iter().flat_map(|it| &it.parts).filter_map(response));
            }
        }
        responses
    }
}

impl Reply {
    pub fn of<'a>(messages: impl Iterator<Item = &'a Message> + Clone) -> Self {
        let parts = messages.filter(|it| it.speaker == Speaker::Assistant).flat_map(|it| &it.parts);
        // LangChain lists each call twice: among the content and on its own.
        let mut listed = HashSet::default();
        let mut served = HashMap::default();
        for part in parts.clone() {
            if let Part::Response(response) = part {
                served.insert(&response.key, &response.returned);
            }
        }
        let calls = parts.clone().filter_map(|part| match part {
            Part::Call(call) if call.id.is_none() || listed.insert((&call.id, &call.name)) => {
                let returned =
                    call.id.as_ref().filter(|_| call.is_served).and_then(|id| served.get(id));
                Some(Call { returned: returned.copied().cloned(), ..call.clone() })
            }
            _ => None,
        });
        let texts = parts
            .clone()
            .filter_map(|it| if let Part::Text(text) = it { Some(text) } else { None });
        let thoughts =
            parts.filter_map(|it| if let Part::Reasoning(text) = it { Some(text) } else { None });
        Self { calls: calls.collect(), text: joined(texts), reasoning: joined(thoughts) }
    }

    /// An agent's output may hold its whole run, of which only the last words are the answer.
    pub fn last_words<'a>(messages: impl DoubleEndedIterator<Item = &'a Message>) -> Self {
        let last = messages.rev().find(|message| message.speaker == Speaker::Assistant);
        let parts = last.map_or(&[][..], |message| &message.parts);
        let start = parts.iter().rposition(|part| !matches!(part, Part::Text(_)));
        let closing = parts[start.map_or(0, |at| at + 1)..].to_vec();
        Self {
            text: Message { speaker: Speaker::Assistant, parts: closing }.text(),
            ..Self::default()
        }
    }
}

/// Parses each distinct message of a trace once, and gathers the tools that were offered.
#[derive(Default)]
pub struct Reader {
    pieces: HashMap<(PieceId, u8), Messages>,
    values: HashMap<(u128, u8), Messages>,
    seen_definitions: HashSet<u128>,
    tools: BTreeMap<String, ToolDefinition>,
    /// Whether a model call listed its tools. Otherwise they are known only from their own spans.
    saw_offers: bool,
    /// Text copied out of JSON.
    pub bytes: usize,
}

impl Reader {
    pub fn heard(&mut self, fields: &Fields<'_>, content: &Content) -> Option<Heard> {
        let flat = groups(fields, Field::InputMessages);
        let mut heard = match (fields.get(Field::InputMessages), fields.get(Field::Input)) {
            (Some(value), _) => Some(self.heard_in(value, content)),
            _ if !flat.is_empty() => Some(Heard::from_ends(flat.len(), |index| {
                self.unflattened(&flat[index], Speaker::User, content)
            })),
            (_, value) => value.map(|value| self.heard_in(value, content)),
        };
        if let Some(value) = fields.get(Field::SystemPrompt) {
            let messages = self.value(value, Speaker::System, content);
            heard.get_or_insert_default().system = joined(messages.iter().flat_map(Message::texts));
        }
        heard
    }

    fn heard_in(&mut self, value: &AnyValue, content: &Content) -> Heard {
        if let Some(Value::ArrayValue(list)) = &value.value {
            let item = |index: usize| self.value(&list.values[index], Speaker::User, content);
            return Heard::from_ends(list.values.len(), item);
        }
        let pieces: Vec<_> = content.messages(value).into_iter().flatten().collect();
        let mut heard = Heard::from_ends(pieces.len(), |at| self.piece(pieces[at], Speaker::User));
        let is_whole = !pieces.is_empty() && content.is_message_list(value);
        // A request's own fields, its system prompt among them, are read on its first turn only.
        if !is_whole && !heard.has_turn() {
            let text = text_of(value, content).unwrap_or_default();
            let messages = message::from_text(&text, Speaker::User);
            self.keep(&messages, text.len());
            heard = Heard::from_all(messages);
        }
        heard
    }

    /// The messages that came out of a span, if they are under a name meant for messages.
    pub fn said(&mut self, fields: &Fields<'_>, content: &Content) -> Option<Vec<Messages>> {
        let speaker = Speaker::Assistant;
        let flat = groups(fields, Field::OutputMessages);
        if let Some(value) = fields.get(Field::OutputMessages) {
            let pieces = content.messages(value).filter(|_| content.is_message_list(value));
            let mut said: Vec<_> = match pieces {
                Some(pieces) => pieces.map(|piece| self.piece(piece, speaker)).collect(),
                None => vec![self.unshared(value, speaker, content)],
            };
            // LiteLLM leaves the calls out of the messages, and flattens them beside those.
            let mut parts = said.iter().flat_map(|it| it.iter()).flat_map(|it| &it.parts);
            if !parts.any(|part| matches!(part, Part::Call(_))) {
                let calls = flat
                    .iter()
                    .filter(|it| it.iter().any(|it| it.path.starts_with("function_call.")));
                said.extend(calls.map(|it| self.unflattened(it, speaker, content)));
            }
            return Some(said);
        }
        let mut said: Vec<_> =
            flat.iter().map(|it| self.unflattened(it, speaker, content)).collect();
        let text = |field| fields.text(field).filter(|text| !text.is_empty());
        let parts = [
            text(Field::ReplyReasoning).map(Part::Reasoning),
            text(Field::ReplyText).map(Part::Text),
        ];
        said.extend(fields.get(Field::ReplyCalls).map(|it| self.unshared(it, speaker, content)));
        if parts.iter().any(Option::is_some) {
            said.push(Arc::from([Message {
                speaker,
                parts: parts.into_iter().flatten().collect(),
            }]));
        }
        Some(said).filter(|said| !said.is_empty())
    }

    fn piece(&mut self, (id, text): (PieceId, &Text), speaker: Speaker) -> Messages {
        if text.starts_with(r#"{"role":"tool","parts""#)
            || text.starts_with(r#"{"role": "tool", "parts""#)
        {
            let parts = vec![Part::Unread(text.clone())];
            return Arc::from([Message { speaker: Speaker::Tool, parts }]);
        }
        // A message that names its speaker reads the same as a reply and as history.
        let key = (id, if text.starts_with("{\"role\"") { u8::MAX } else { speaker as u8 });
        if let Some(messages) = self.pieces.get(&key) {
            return messages.clone();
        }
        let assumed = if key.1 == u8::MAX { Speaker::Assistant } else { speaker };
        let messages = Messages::from(message::from_text(text, assumed));
        self.keep(&messages, text.len());
        self.pieces.insert(key, messages.clone());
        messages
    }

    /// A value that later calls are likely to repeat. Its stored form is short, so that is hashed.
    pub fn value(&mut self, value: &AnyValue, speaker: Speaker, content: &Content) -> Messages {
        let key = (xxh3_128(&value.encode_to_vec()), speaker as u8);
        if let Some(messages) = self.values.get(&key) {
            return messages.clone();
        }
        let messages = self.unshared(value, speaker, content);
        self.values.insert(key, messages.clone());
        messages
    }

    /// As [`Self::value`], for a text that is at hand.
    pub fn text(&mut self, text: &Text, speaker: Speaker) -> Messages {
        let key = (xxh3_128(text.as_bytes()), speaker as u8);
        if let Some(messages) = self.values.get(&key) {
            return messages.clone();
        }
        let messages = Messages::from(message::from_text(text, speaker));
        self.keep(&messages, text.len());
        self.values.insert(key, messages.clone());
        messages
    }

    pub fn unshared(&mut self, value: &AnyValue, speaker: Speaker, content: &Content) -> Messages {
        let text = text_of(value, content).unwrap_or_default();
        let messages = message::from_text(&text, speaker);
        self.keep(&messages, text.len());
        messages.into()
    }

    fn unflattened(
        &mut self,
        group: &[&Flat<'_>],
        speaker: Speaker,
        content: &Content,
    ) -> Messages {
        let stored: Vec<u8> = group
            .iter()
            .flat_map(|flat| {
                [flat.path.into(), flat.value.encode_length_delimited_to_vec()].concat()
            })
            .collect();
        let key = (xxh3_128(&stored), speaker as u8);
        if let Some(messages) = self.values.get(&key) {
            return messages.clone();
        }
        let bytes =
            group.iter().filter_map(|flat| content.str(flat.value)).map(|text| text.len()).sum();
        let messages =
            Messages::from(message::from_json(&nested(group, speaker, content), speaker));
        self.keep(&messages, bytes);
        self.values.insert(key, messages.clone());
        messages
    }

    pub fn read_definitions(&mut self, fields: &Fields<'_>, content: &Content) {
        let flat = fields.flat.iter().filter(|flat| flat.family == Field::ToolDefinitions);
        for value in flat.map(|flat| flat.value).chain(fields.get(Field::ToolDefinitions)) {
            if !self.seen_definitions.insert(xxh3_128(&value.encode_to_vec())) {
                continue;
            }
            let text = text_of(value, content).unwrap_or_default();
            let parsed = |text: &str| serde_json::from_str(text).unwrap_or_default();
            let list = match parsed(&text) {
                Json::Array(list) => list,
                one => vec![one],
            };
            let list = list.into_iter().map(|item| item.as_str().map(parsed).unwrap_or(item));
            let parts = list.filter_map(|item| message::offer(&item)).collect();
            self.keep(&[Message { speaker: Speaker::System, parts }], text.len());
        }
    }

    fn keep(&mut self, messages: &[Message], bytes: usize) {
        self.bytes += bytes + 128;
        for part in messages.iter().flat_map(|message| &message.parts) {
            if let Part::Offer(tool) = part {
                self.saw_offers = true;
                self.offer(tool);
            }
        }
    }

    pub fn absorb_tools(&mut self, other: &Self) {
        self.saw_offers |= other.saw_offers;
        other.tools.values().for_each(|tool| self.offer(tool));
    }

    /// A list with gaps would make the tools in them look made up.
    pub fn tools_of(&self, steps: &[Step]) -> Vec<ToolDefinition> {
        let mut tools = self.tools.clone();
        if !self.saw_offers && !tools.is_empty() {
            for name in steps.iter().filter(|step| step.is_tool()).map(|step| &step.name) {
                let bare = || ToolDefinition { name: name.clone(), ..ToolDefinition::default() };
                tools.entry(name.clone()).or_insert_with(bare);
            }
        }
        tools.into_values().collect()
    }

    /// Of two definitions under one name, the choice must not depend on which came first.
    pub fn offer(&mut self, tool: &ToolDefinition) {
        let Some(known) = self.tools.get_mut(&tool.name) else {
            self.tools.insert(tool.name.clone(), tool.clone());
            return;
        };
        let schema = |tool: &ToolDefinition| tool.parameters.as_ref().map(ToString::to_string);
        if tool.parameters.is_some()
            && known.parameters != tool.parameters
            && schema(known) < schema(tool)
        {
            known.parameters.clone_from(&tool.parameters);
        }
        known.description = [known.description.take(), tool.description.clone()]
            .into_iter()
            .flatten()
            .max_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        // Where two disagree, the less reassuring one holds.
        let both = |a: Option<bool>, b: Option<bool>| a.into_iter().chain(b).min();
        known.read_only = both(known.read_only, tool.read_only);
        known.idempotent = both(known.idempotent, tool.idempotent);
        known.destructive = known.destructive.max(tool.destructive);
        known.open_world = known.open_world.max(tool.open_world);
    }
}

/// One flattened message as the JSON that it was made from.
pub fn nested(group: &[&Flat<'_>], speaker: Speaker, content: &Content) -> Json {
    let mut json = Json::Null;
    for flat in group {
        let wrappers = ["message", "message_content", "tool_call"];
        let path = flat.path.split('.').filter(|name| !wrappers.contains(name));
        let slot = path.take(MAX_PATH).fold(&mut json, |slot, name| {
            if !slot.is_object() {
                *slot = Json::Null;
            }
            &mut slot[name]
        });
        *slot = content.json(flat.value);
    }
    if let Json::Object(map) = &mut json {
        map.entry("role").or_insert(format!("{speaker:?}").into());
    }
    with_lists(json)
}

/// The flattened attributes of `family`, one group a message, in order.
pub fn groups<'f, 'a>(fields: &'f Fields<'a>, family: Field) -> Vec<Vec<&'f Flat<'a>>> {
    let mut flat: Vec<_> = fields.flat.iter().filter(|flat| flat.family == family).collect();
    flat.sort_by_key(|flat| flat.index);
    flat.chunk_by(|a, b| a.index == b.index).map(<[_]>::to_vec).collect()
}

/// Turns objects whose keys are all numbers into arrays.
fn with_lists(json: Json) -> Json {
    let Json::Object(map) = json else { return json };
    if map.keys().all(|key| key.parse::<u32>().is_ok()) {
        let mut items: Vec<_> = map.into_iter().collect();
        items.sort_by_key(|(key, _)| key.parse::<u32>().ok());
        return items.into_iter().map(|(_, item)| with_lists(item)).collect();
    }
    map.into_iter().map(|(key, value)| (key, with_lists(value))).collect()
}
