//! The `attributes` columns, and values' way into them and back.

use std::borrow::Cow;
use std::mem::take;

use serde::Deserialize;
use spanwarden_core::content::Content;
use spanwarden_core::otlp::{AnyValue, KeyValue, Value};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Attributes(pub Vec<(Cow<'static, str>, String)>);

impl Attributes {
    /// The attributes as text, long values cut to their previews.
    pub fn shown(pairs: &[KeyValue], content: &Content) -> Self {
        let shown = |pair: &KeyValue| {
            let value = pair.value.as_ref().map(|value| content.preview(value));
            (pair.key.clone().into(), value.unwrap_or_default())
        };
        Self(pairs.iter().map(shown).collect())
    }

    /// Moves keys and plain strings here, so that the row's protobuf does not repeat them.
    pub fn take(pairs: &mut [KeyValue], content: &Content) -> Self {
        let mut column = Vec::with_capacity(pairs.len());
        for pair in pairs.iter_mut().filter(|pair| !is_verdict(&pair.key)) {
            column.push((take(&mut pair.key).into(), take_text(&mut pair.value, content)));
        }
        Self(column)
    }

    /// Undoes [`Self::take`].
    pub fn put_back(self, pairs: &mut [KeyValue]) {
        let taken = pairs.iter_mut().filter(|pair| pair.key.is_empty());
        for (pair, (key, text)) in taken.zip(self.0) {
            pair.key = key.into();
            put_text(&mut pair.value, text);
        }
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|(key, value)| 64 + key.len() + value.len()).sum()
    }
}

/// Attributes that only the collector may set. A sender's are kept for export, and not shown.
pub fn is_verdict(key: &str) -> bool {
    key.strip_prefix("spanwarden.").is_some_and(|name| {
        matches!(name, "risk" | "flags" | "rules" | "health" | "step.kind")
            || ["run.", "risk."].iter().any(|start| name.starts_with(start))
    })
}

/// The value for a column. A plain string moves there, and leaves an empty one behind.
pub fn take_text(value: &mut Option<AnyValue>, content: &Content) -> String {
    match value {
        Some(AnyValue { value: Some(Value::StringValue(text)) }) => take(text),
        Some(value) => content.preview(value),
        None => String::new(),
    }
}

pub fn put_text(value: &mut Option<AnyValue>, column: String) {
    if let Some(AnyValue { value: Some(Value::StringValue(text)) }) = value {
        *text = column;
    }
}
