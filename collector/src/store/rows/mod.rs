//! The rows of the private tables, and their way to and from OTLP.
//!
//! Fields are written by position and must have their columns' exact types.

mod error;
mod log;
mod metric;
mod run;
mod span;

use std::sync::Arc;

use clickhouse::Row;
use prost::Message;
use serde::{Deserialize, Serialize};
use serde_json::json;
use spanwarden_core::content::{Content, Storing};
use spanwarden_core::mask::Masker;
use spanwarden_core::model::{Text, Time, head};
use spanwarden_core::otlp::{AnyValue, KeyValue, Origin, Value};

pub use log::LogRow;
pub use metric::MetricRow;
pub use run::RunRow;
pub use span::SpanRow;

/// The service is part of each table's key, which ClickHouse keeps in memory.
const MAX_SERVICE_BYTES: usize = 256;

/// `DateTime64(9)` ends in 2262. This leaves room to add a duration to it.
const LATEST_NANOS: u64 = 9_000_000_000_000_000_000;

type Attributes = Vec<(String, String)>;

#[derive(Clone, Row, Serialize, Deserialize)]
pub struct ContentRow {
    pub arrived: u32,
    pub service: Text,
    pub trace_id: Text,
    pub id: u64,
    pub text: Text,
}

#[derive(Row, Serialize, Deserialize)]
pub struct MediaRow {
    pub arrived: u32,
    pub trace_id: Text,
    pub hash: String,
    #[serde(with = "serde_bytes")]
    pub data: Vec<u8>,
}

/// Bytes shared by many rows.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Blob(Arc<[u8]>);

impl Serialize for Blob {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(serde_bytes::ByteBuf::deserialize(deserializer)?.into_vec().into()))
    }
}

impl Blob {
    /// The origin that this holds, in stored form.
    pub fn origin(&self) -> Result<Origin, prost::DecodeError> {
        Origin::decode(&*self.0)
    }

    pub fn received_origin(&self) -> Result<Origin, prost::DecodeError> {
        let mut origin = self.origin()?;
        attributes_of(&mut origin)
            .for_each(|attributes| Content::new(1).restore_attributes(attributes));
        Ok(origin)
    }
}

fn attributes_of(origin: &mut Origin) -> impl Iterator<Item = &mut Vec<KeyValue>> {
    let resource = origin.resource.iter_mut().map(|resource| &mut resource.attributes);
    resource.chain(origin.scope.iter_mut().map(|scope| &mut scope.attributes))
}

/// What the items of one scope in one request have in common.
pub struct Delivery {
    pub origin: Arc<Origin>,
    pub service: Text,
    /// In seconds.
    pub arrived: u32,
    pub imported: bool,
    json: Text,
    protobuf: Blob,
}

impl Delivery {
    pub fn new(mut origin: Origin, arrived: Time, imported: bool, masker: &Masker) -> Self {
        let mut content = Content::new(1);
        for attributes in attributes_of(&mut origin) {
            content.store_attributes(attributes, Storing { masker, move_texts: false });
        }
        let object = |attributes: &[KeyValue]| -> serde_json::Map<_, _> {
            shown(attributes, &content)
                .into_iter()
                .map(|(key, value)| (key, value.into()))
                .collect()
        };
        let scope = origin.scope.clone().unwrap_or_default();
        let json = json!({
            "resource": object(origin.resource_attributes()),
            "resource_schema_url": origin.resource_schema_url,
            "scope": object(&scope.attributes),
            "scope_name": scope.name,
            "scope_version": scope.version,
            "scope_dropped": scope.dropped_attributes_count,
            "scope_schema_url": origin.scope_schema_url,
        });
        Self {
            service: head(origin.service(), MAX_SERVICE_BYTES).into(),
            arrived: (arrived.0 / 1_000_000_000) as u32,
            imported,
            json: json.to_string().into(),
            protobuf: Blob(origin.encode_to_vec().into()),
            origin: Arc::new(origin),
        }
    }

    /// Identifies an item of this origin across deliveries and restarts.
    fn hash(&self, item: &[u8]) -> u64 {
        let mut hash = xxhash_rust::xxh3::Xxh3Default::new();
        hash.update(&self.protobuf.0);
        hash.update(item);
        hash.digest()
    }
}

/// A time that ClickHouse can hold. The true one stays in the row's protobuf.
fn column_time(nanos: u64) -> i64 {
    nanos.min(LATEST_NANOS) as i64
}

/// Attributes that only the collector may set. A sender's are kept for export, and not shown.
fn is_verdict(key: &str) -> bool {
    key.strip_prefix("spanwarden.").is_some_and(|name| {
        matches!(name, "risk" | "flags" | "rules" | "health" | "step.kind")
            || ["run.", "risk."].iter().any(|start| name.starts_with(start))
    })
}

fn shown(attributes: &[KeyValue], content: &Content) -> Attributes {
    let text = |pair: &KeyValue| {
        pair.value.as_ref().map(|value| content.preview(value)).unwrap_or_default()
    };
    attributes.iter().map(|pair| (pair.key.clone(), text(pair))).collect()
}

/// The value for a column. A plain string moves there, and leaves an empty one behind.
fn take_text(value: &mut Option<AnyValue>, content: &Content) -> String {
    match value {
        Some(AnyValue { value: Some(Value::StringValue(text)) }) => std::mem::take(text),
        Some(value) => content.preview(value),
        None => String::new(),
    }
}

fn put_text(value: &mut Option<AnyValue>, column: String) {
    if let Some(AnyValue { value: Some(Value::StringValue(text)) }) = value {
        *text = column;
    }
}

/// Moves keys and plain strings into a map column, so that the row's protobuf does not repeat them.
fn take_attributes(attributes: &mut [KeyValue], content: &Content) -> Attributes {
    let mut column = Vec::with_capacity(attributes.len());
    for pair in attributes.iter_mut().filter(|pair| !is_verdict(&pair.key)) {
        column.push((std::mem::take(&mut pair.key), take_text(&mut pair.value, content)));
    }
    column
}

fn put_attributes(attributes: &mut [KeyValue], column: Attributes) {
    for (pair, (key, text)) in attributes.iter_mut().filter(|pair| pair.key.is_empty()).zip(column)
    {
        pair.key = key;
        put_text(&mut pair.value, text);
    }
}

fn attribute_bytes(attributes: &Attributes) -> usize {
    attributes.iter().map(|(key, value)| 64 + key.len() + value.len()).sum()
}

fn mask_in_place(text: &mut String, masker: &Masker) {
    if let std::borrow::Cow::Owned(masked) = masker.mask("", text) {
        *text = masked;
    }
}
