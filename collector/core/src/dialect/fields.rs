//! Attribute names. Each fact has a list of aliases, best first, and one pass finds them all.

use std::borrow::Cow;
use std::sync::LazyLock;

use foldhash::HashMap;

use super::aliases::{CLAUDE_CODE_ALIASES, EVENT_ALIASES, Field, MONOCLE_ALIASES, SPAN_ALIASES};
use crate::content::Content;
use crate::model::Text;
use crate::otlp::{AnyValue, KeyValue, Value};

/// What instrumentations send in place of content that they were told to withhold.
const WITHHELD: [&str; 4] = ["__REDACTED__", "<REDACTED>", "[REDACTED]", "<elided>"];

/// Attribute names that go on with an index, such as `llm.input_messages.0.message.role`.
const FAMILIES: [(&str, Field); 7] = [
    ("llm.input_messages.", Field::InputMessages),
    ("llm.output_messages.", Field::OutputMessages),
    ("gen_ai.prompt.", Field::InputMessages),
    ("gen_ai.completion.", Field::OutputMessages),
    ("llm.tools.", Field::ToolDefinitions),
    ("retrieval.documents.", Field::Documents),
    ("reranker.output_documents.", Field::Documents),
];

pub type Names = HashMap<&'static str, (Field, u8)>;

pub static SPAN_NAMES: LazyLock<Names> = LazyLock::new(|| index(&[SPAN_ALIASES]));

/// Bare names such as `error` mean something only where the sender is known.
pub static EVENT_NAMES: LazyLock<Names> = LazyLock::new(|| index(&[SPAN_ALIASES, EVENT_ALIASES]));
pub static CLAUDE_CODE_NAMES: LazyLock<Names> =
    LazyLock::new(|| index(&[CLAUDE_CODE_ALIASES, SPAN_ALIASES, EVENT_ALIASES]));
pub static MONOCLE_NAMES: LazyLock<Names> =
    LazyLock::new(|| index(&[MONOCLE_ALIASES, SPAN_ALIASES]));

/// An earlier table outranks a later one.
fn index(tables: &[&'static [(Field, &'static str)]]) -> Names {
    let mut names = Names::default();
    let mut ranks = [0; Field::COUNT];
    for (field, aliases) in tables.iter().copied().flatten() {
        for alias in aliases.split_whitespace() {
            names.entry(alias).or_insert((*field, ranks[*field as usize]));
            ranks[*field as usize] += 1;
        }
    }
    names
}

/// One attribute of a flattened list.
pub struct Flat<'a> {
    pub family: Field,
    pub index: u32,
    pub path: &'a str,
    pub value: &'a AnyValue,
}

pub struct Fields<'a> {
    values: [Option<&'a AnyValue>; Field::COUNT],
    ranks: [u8; Field::COUNT],
    pub flat: Vec<Flat<'a>>,
    /// `None` for attributes that are as they were received.
    content: Option<&'a Content>,
}

impl<'a> Fields<'a> {
    pub fn new(attributes: &'a [KeyValue], names: &Names, content: Option<&'a Content>) -> Self {
        let mut fields = Self {
            values: [None; Field::COUNT],
            ranks: [u8::MAX; Field::COUNT],
            flat: Vec::new(),
            content,
        };
        fields.add(attributes, names);
        fields
    }

    pub fn add(&mut self, attributes: &'a [KeyValue], names: &Names) {
        for pair in attributes {
            let Some(value) = pair.value.as_ref().filter(|value| !is_withheld(value)) else {
                continue;
            };
            match names.get(pair.key.as_str()) {
                Some(&(field, rank)) if rank < self.ranks[field as usize] => {
                    self.values[field as usize] = Some(value);
                    self.ranks[field as usize] = rank;
                }
                Some(_) => {}
                None => self.flat.extend(flat(&pair.key, value)),
            }
        }
    }

    pub fn get(&self, field: Field) -> Option<&'a AnyValue> {
        self.values[field as usize]
    }

    pub fn forget(&mut self, field: Field) {
        self.values[field as usize] = None;
    }

    pub fn has(&self, field: Field) -> bool {
        self.get(field).is_some()
    }

    /// A name or an id: never empty, out of the quotes that some stacks add, the first of a list.
    pub fn word(&self, field: Field) -> Option<Cow<'a, str>> {
        let mut value = self.get(field)?;
        if let Some(Value::ArrayValue(list)) = &value.value {
            value = list.values.first()?;
        }
        let word = match value.value.as_ref()? {
            Value::StringValue(text) => {
                let listed = text.strip_prefix("[\"").and_then(|rest| rest.split('"').next());
                Cow::Borrowed(listed.unwrap_or_else(|| text.trim_matches('"')))
            }
            Value::IntValue(number) => Cow::Owned(number.to_string()),
            _ => self.content?.str(value)?,
        };
        Some(word).filter(|word| !word.is_empty())
    }

    /// Text of any length. A structured value comes as JSON.
    pub fn text(&self, field: Field) -> Option<Text> {
        text_of(self.get(field)?, self.content?)
    }

    pub fn number(&self, field: Field) -> Option<f64> {
        match self.get(field)?.value.as_ref()? {
            Value::IntValue(number) => Some(*number as f64),
            Value::DoubleValue(number) => Some(*number),
            Value::StringValue(text) => text.trim().parse().ok(),
            _ => None,
        }
        .filter(|number| number.is_finite())
    }

    /// Zero if absent or negative.
    pub fn count(&self, field: Field) -> u64 {
        self.number(field).map_or(0, |number| number as u64)
    }

    pub fn flag(&self, field: Field) -> Option<bool> {
        match self.get(field)?.value.as_ref()? {
            Value::BoolValue(flag) => Some(*flag),
            Value::StringValue(text) => text.to_ascii_lowercase().parse().ok(),
            _ => None,
        }
    }
}

/// A value in stored form as text, shared with `content` where it can be.
pub fn text_of(value: &AnyValue, content: &Content) -> Option<Text> {
    content.text(value).or_else(|| match value.value.as_ref()? {
        // LangSmith hands its JSON to the SDK as bytes.
        Value::BytesValue(_) => {
            let mut received = value.clone();
            content.restore(&mut received);
            let Some(Value::BytesValue(bytes)) = received.value else { return None };
            Some(String::from_utf8_lossy(&bytes).into())
        }
        _ => Some(content.json(value).to_string().into()),
    })
}

fn is_withheld(value: &AnyValue) -> bool {
    matches!(&value.value, Some(Value::StringValue(text)) if WITHHELD.contains(&text.as_str()))
}

fn flat<'a>(key: &'a str, value: &'a AnyValue) -> Option<Flat<'a>> {
    let (rest, family) =
        FAMILIES.iter().find_map(|(prefix, family)| Some((key.strip_prefix(prefix)?, *family)))?;
    let (index, path) = rest.split_once('.')?;
    Some(Flat { family, index: index.parse().ok()?, path, value })
}
