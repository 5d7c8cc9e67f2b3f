//! OTLP values in stored form.
//!
//! Stored form borrows the bytes variant and tells its uses apart by the first byte: `0` is followed
//! by real bytes, and `1` by piece ids, eight little-endian bytes each. This is a storage format.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value as Json;

use super::{Content, Media, PieceId, is_glue, media};
use crate::mask::Masker;
use crate::model::{Text, head};
use crate::otlp::{AnyValue, KeyValue, Value};

/// Longer strings of agent telemetry move into content, and `otel_*` shows this much of them.
pub const PREVIEW_BYTES: usize = 128;

const REAL_BYTES: u8 = 0;
const REFERENCE: u8 = 1;

/// How an item's values are to be stored.
#[derive(Clone, Copy)]
pub struct Storing<'a> {
    pub masker: &'a Masker,
    /// True for agent telemetry. Other items are only masked, and stay whole in their own row.
    pub move_texts: bool,
}

fn references(value: &AnyValue) -> Option<impl DoubleEndedIterator<Item = PieceId> + Clone> {
    let Some(Value::BytesValue(bytes)) = &value.value else { return None };
    let ids = bytes.strip_prefix(&[REFERENCE])?;
    Some(ids.as_chunks().0.iter().map(|id| u64::from_le_bytes(*id)))
}

impl Content {
    pub fn store_attributes(&mut self, attributes: &mut [KeyValue], how: Storing<'_>) {
        for pair in attributes {
            if let Some(value) = &mut pair.value {
                self.store_value(&pair.key, value, how);
            }
            how.masker.mask_key(&mut pair.key);
        }
    }

    /// Turns a received value into stored form.
    pub fn store_value(&mut self, key: &str, value: &mut AnyValue, how: Storing<'_>) {
        // Errors are read in Grafana's own trace view, which cannot follow a reference.
        let moves = how.move_texts && !key.starts_with("exception.");
        how.masker.mask_structure(key, value);
        match &mut value.value {
            Some(Value::StringValue(text)) if moves && text.len() > PREVIEW_BYTES => {
                let ids = self.store(key, text, how.masker);
                let mut bytes = Vec::with_capacity(1 + 8 * ids.len());
                bytes.push(REFERENCE);
                bytes.extend(ids.iter().flat_map(|id| id.to_le_bytes()));
                value.value = Some(Value::BytesValue(bytes));
            }
            Some(Value::StringValue(text)) => {
                if let Cow::Owned(masked) = how.masker.mask(key, text) {
                    *text = masked;
                }
            }
            Some(Value::BytesValue(bytes)) if moves && bytes.len() >= media::MIN_BYTES => {
                let mark = Media::new(std::mem::take(bytes)).keep_in(&mut self.unsaved_media);
                value.value = Some(Value::StringValue(mark));
            }
            Some(Value::BytesValue(bytes)) => bytes.insert(0, REAL_BYTES),
            Some(Value::ArrayValue(array)) => {
                for item in &mut array.values {
                    self.store_value(key, item, how);
                }
            }
            Some(Value::KvlistValue(map)) => self.store_attributes(&mut map.values, how),
            _ => {}
        }
    }

    pub fn restore_attributes(&self, attributes: &mut [KeyValue]) {
        for value in attributes.iter_mut().filter_map(|pair| pair.value.as_mut()) {
            self.restore(value);
        }
    }

    /// Turns a value in stored form back into what was received, secrets and media aside.
    pub fn restore(&self, value: &mut AnyValue) {
        if references(value).is_some() {
            let text = self.str(value).map_or("[content expired]".into(), Cow::into_owned);
            value.value = Some(Value::StringValue(text));
            return;
        }
        match &mut value.value {
            Some(Value::BytesValue(bytes)) => drop(bytes.drain(..bytes.len().min(1))),
            Some(Value::ArrayValue(array)) => {
                array.values.iter_mut().for_each(|item| self.restore(item))
            }
            Some(Value::KvlistValue(map)) => self.restore_attributes(&mut map.values),
            _ => {}
        }
    }

    /// Whether the value is in stored form just as it was received, so that restoring it is no change.
    pub fn is_as_received(value: &AnyValue) -> bool {
        match &value.value {
            Some(Value::BytesValue(_)) => false,
            Some(Value::ArrayValue(array)) => array.values.iter().all(Self::is_as_received),
            Some(Value::KvlistValue(map)) => {
                map.values.iter().filter_map(|pair| pair.value.as_ref()).all(Self::is_as_received)
            }
            _ => true,
        }
    }

    /// False if any text that the value refers to has expired.
    pub fn holds(&self, value: &AnyValue) -> bool {
        match &value.value {
            Some(Value::ArrayValue(array)) => array.values.iter().all(|item| self.holds(item)),
            Some(Value::KvlistValue(map)) => map
                .values
                .iter()
                .filter_map(|pair| pair.value.as_ref())
                .all(|item| self.holds(item)),
            _ => references(value).is_none_or(|mut ids| ids.all(|id| self.piece(id).is_some())),
        }
    }

    /// A string value, wherever it is kept. `None` for other types and for expired content.
    pub fn str<'a>(&'a self, value: &'a AnyValue) -> Option<Cow<'a, str>> {
        if let Some(Value::StringValue(text)) = &value.value {
            return Some(Cow::Borrowed(text));
        }
        let mut ids = references(value)?;
        if ids.clone().count() == 1 {
            return self.piece(ids.next()?).map(Cow::Borrowed);
        }
        ids.map(|id| self.piece(id)).collect::<Option<String>>().map(Cow::Owned)
    }

    /// As [`Self::str`], sharing the text where it is one piece.
    pub fn text(&self, value: &AnyValue) -> Option<Text> {
        match self.piece_id(value) {
            Some(id) => self.pieces.get(&id).cloned(),
            None => self.str(value).map(Text::from),
        }
    }

    /// The id of a string that is one piece, under which to cache what is parsed from it.
    pub fn piece_id(&self, value: &AnyValue) -> Option<PieceId> {
        let mut ids = references(value)?;
        ids.next().filter(|_| ids.next().is_none())
    }

    /// The messages of a long JSON string: the outermost objects that sit in an array, whether
    /// that is the value itself or a field of it. Ids are equal where texts are, so a caller can
    /// parse each message once. `None` for a string that is short or one piece.
    pub fn messages<'a>(
        &'a self,
        value: &'a AnyValue,
    ) -> Option<impl Iterator<Item = (PieceId, &'a Text)>> {
        let ids = references(value).filter(|ids| ids.clone().nth(1).is_some())?;
        Some(ids.skip(1).step_by(2).filter_map(|id| Some((id, self.pieces.get(&id)?))))
    }

    /// Whether [`Self::messages`] is all there is to the value: it is a plain array of objects.
    pub fn is_message_list(&self, value: &AnyValue) -> bool {
        references(value).is_some_and(|ids| ids.step_by(2).all(is_glue))
    }

    /// Any value as JSON, strings in full and not parsed further.
    pub fn json(&self, value: &AnyValue) -> Json {
        self.to_json(value, &|value| self.str(value).map(Cow::into_owned))
    }

    /// Any value as the Collector's ClickHouse exporter writes it, long texts cut to a preview.
    pub fn preview(&self, value: &AnyValue) -> String {
        match self.to_json(value, &|value| self.preview_of_reference(value)) {
            Json::String(text) => text,
            Json::Null => String::new(),
            Json::Number(number) => number.to_string(),
            other => serde_json::to_string(&other).unwrap_or_default(),
        }
    }

    /// The start of the last message, since a conversation's first is always the same.
    fn preview_of_reference(&self, value: &AnyValue) -> Option<String> {
        let last_message = self.messages(value).and_then(Iterator::last).map(|(_, text)| &**text);
        let text = last_message.or_else(|| self.piece(references(value)?.next()?))?;
        Some([head(text, PREVIEW_BYTES), "…"].concat())
    }

    fn to_json(&self, value: &AnyValue, follow: &dyn Fn(&AnyValue) -> Option<String>) -> Json {
        match &value.value {
            None | Some(Value::StringValueStrindex(_)) => Json::Null,
            Some(Value::StringValue(text)) => text.as_str().into(),
            Some(Value::BoolValue(flag)) => (*flag).into(),
            Some(Value::IntValue(number)) => (*number).into(),
            Some(Value::DoubleValue(number)) if !number.is_finite() => number.to_string().into(),
            Some(Value::DoubleValue(number)) => (*number).into(),
            Some(Value::BytesValue(bytes)) => match bytes.split_first() {
                Some((&REAL_BYTES, real)) => BASE64_STANDARD.encode(real).into(),
                _ => follow(value).into(),
            },
            Some(Value::ArrayValue(array)) => {
                array.values.iter().map(|item| self.to_json(item, follow)).collect()
            }
            Some(Value::KvlistValue(map)) => map
                .values
                .iter()
                .map(|pair| {
                    let value =
                        pair.value.as_ref().map_or(Json::Null, |value| self.to_json(value, follow));
                    (pair.key.clone(), value)
                })
                .collect(),
        }
    }
}
