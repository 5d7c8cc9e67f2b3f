//! The parts of OTLP that are not a string under a key: names, keys, numbers, bytes, and lists
//! whose members tell on each other.

use std::borrow::Cow;

use super::Masker;
use super::name::{self, Holds};
use crate::otlp::{AnyValue, KeyValue, Origin, Value};

/// No flag or label is longer.
const MAX_LABEL_BYTES: usize = 96;
/// A longer member is only masked on its own.
const MAX_MEMBER_BYTES: usize = 4096;

impl Masker {
    /// Masks a name, a description or any other text that has no key.
    pub fn mask_in_place(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.mask("", text) {
            *text = masked;
        }
    }

    /// Masks all but the attributes.
    pub fn mask_origin(&self, origin: &mut Origin) {
        let scope = origin.scope.iter_mut().flat_map(|it| [&mut it.name, &mut it.version]);
        let entities =
            origin.resource.iter_mut().flat_map(|it| &mut it.entity_refs).flat_map(|it| {
                let keys = it.id_keys.iter_mut().chain(&mut it.description_keys);
                keys.chain([&mut it.r#type, &mut it.schema_url])
            });
        let schemas = [&mut origin.resource_schema_url, &mut origin.scope_schema_url];
        scope.chain(entities).chain(schemas).for_each(|text| self.mask_in_place(text));
    }

    /// Masks an attribute's key.
    pub fn mask_key(&self, key: &mut String) {
        if self.has_options() || !is_conventional(key) {
            self.mask_in_place(key);
        }
    }

    /// Masks what would be missed if each string of the value were only masked on its own.
    pub fn mask_structure(&self, key: &str, value: &mut AnyValue) {
        match &mut value.value {
            Some(Value::IntValue(number)) if self.personal.is_some() || is_password(key) => {
                if let Cow::Owned(masked) = self.mask(key, &number.to_string()) {
                    value.value = Some(Value::StringValue(masked));
                }
            }
            Some(Value::BytesValue(bytes)) => {
                if let Ok(Cow::Owned(masked)) = str::from_utf8(bytes).map(|it| self.mask(key, it)) {
                    *bytes = masked.into_bytes();
                }
            }
            Some(Value::ArrayValue(list)) => self.mask_list(&mut list.values),
            Some(Value::KvlistValue(map)) => self.mask_map(&mut map.values),
            _ => {}
        }
    }

    /// As in `["deploy", "--password", "…"]`.
    fn mask_list(&self, items: &mut [AnyValue]) {
        let mut texts = items.iter_mut().filter_map(short_text);
        if texts.any(|text| text.starts_with('-') || may_label(text)) {
            let texts: Vec<_> = items.iter_mut().filter_map(short_text).collect();
            let masked: Option<Vec<String>> = self.mask_json(&serde_json::json!(texts).to_string());
            texts.into_iter().zip(masked.into_iter().flatten()).for_each(|(old, new)| *old = new);
        }
    }

    /// As in `{"selector": "#password", "text": "…"}`.
    fn mask_map(&self, pairs: &mut [KeyValue]) {
        let mut texts = pairs.iter_mut().filter_map(|pair| short_text(pair.value.as_mut()?));
        if !texts.any(|text| may_label(text)) {
            return;
        }
        let members = pairs
            .iter_mut()
            .filter_map(|pair| Some((pair.key.as_str(), short_text(pair.value.as_mut()?)?)));
        let members: std::collections::BTreeMap<_, _> = members.collect();
        let masked: Option<serde_json::Value> =
            self.mask_json(&serde_json::json!(members).to_string());
        for (key, text) in members {
            if let Some(masked) = masked.as_ref().and_then(|it| it[key].as_str()) {
                masked.clone_into(text);
            }
        }
    }

    /// `None` if the built-in rules find nothing.
    fn mask_json<T: serde::de::DeserializeOwned>(&self, json: &str) -> Option<T> {
        let mut hits = Vec::new();
        self.scanner.scan(json, &mut hits);
        serde_json::from_str(&self.replace(json, hits)?).ok()
    }
}

fn short_text(value: &mut AnyValue) -> Option<&mut String> {
    match &mut value.value {
        Some(Value::StringValue(text)) if text.len() <= MAX_MEMBER_BYTES => Some(text),
        _ => None,
    }
}

fn may_label(text: &str) -> bool {
    text.len() <= MAX_LABEL_BYTES
        && (name::may_hold(text) && name::holds(text).is_some()
            || text.as_bytes().windows(4).any(|it| it.eq_ignore_ascii_case(b"pass")))
}

fn is_password(key: &str) -> bool {
    name::may_hold(key) && name::holds(key) == Some(Holds::Password)
}

/// Lower-case words, and numbers between dots: nearly every key, and no token.
fn is_conventional(key: &str) -> bool {
    let mut in_word = false;
    key.bytes().all(|byte| {
        in_word = byte != b'.' && (in_word || !byte.is_ascii_digit());
        matches!(byte, b'a'..=b'z' | b'_' | b'.') || byte.is_ascii_digit() && !in_word
    })
}
