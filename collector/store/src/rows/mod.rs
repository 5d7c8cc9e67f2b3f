//! The rows of the private tables, and their way to and from OTLP.
//!
//! Fields are read by position and must have their columns' exact types.

mod attributes;
mod error;
mod log;
mod metric;
pub mod native;
mod run;
mod span;
mod turn;

use std::sync::Arc;

use clickhouse::Row;
use prost::Message;
use serde::Deserialize;
use serde_bytes::ByteBuf;
use serde_json::json;
use spanwarden_core::content::{Content, Piece, Storing};
use spanwarden_core::mask::Masker;
use spanwarden_core::model::{Text, Time, head};
use spanwarden_core::otlp::{KeyValue, Origin};

pub use log::LogRow;
pub use metric::MetricRow;
pub use run::RunRow;
pub use span::SpanRow;
pub use turn::{JoinRow, TurnRow};

use attributes::Attributes;
use native::columns;

/// The service is part of each table's key, which ClickHouse keeps in memory.
const MAX_SERVICE_BYTES: usize = 256;

/// `DateTime64(9)` ends in 2262. This leaves room to add a duration to it.
const LATEST_NANOS: u64 = 9_000_000_000_000_000_000;

/// A time that ClickHouse can hold. The true one stays in the row's protobuf.
#[derive(Clone, Copy, Default, Deserialize)]
struct Nanos(u64);

impl Nanos {
    fn of(nanos: u64) -> Self {
        Self(nanos.min(LATEST_NANOS))
    }
}

columns! {
    #[derive(Clone, Row, Deserialize)]
    pub struct ContentRow {
        pub arrived: u32,
        pub service: Text,
        pub trace_id: Text,
        pub id: u64,
        pub text: Text,
        pub base: u64,
        pub shared: u32,
    }
}

impl From<ContentRow> for Piece {
    fn from(ContentRow { id, base, shared, text, .. }: ContentRow) -> Self {
        Self { id, base, shared, text }
    }
}

columns! {
    #[derive(Row, Deserialize)]
    pub struct MediaRow {
        pub arrived: u32,
        pub trace_id: Text,
        pub hash: String,
        pub data: ByteBuf,
    }
}

/// Bytes shared by many rows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Blob(Arc<[u8]>);

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(ByteBuf::deserialize(deserializer)?.into_vec().into()))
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
    json: Blob,
    protobuf: Blob,
}

impl Delivery {
    pub fn new(mut origin: Origin, arrived: Time, imported: bool, masker: &Masker) -> Self {
        masker.mask_origin(&mut origin);
        let mut content = Content::new(1);
        for attributes in attributes_of(&mut origin) {
            content.store_attributes(attributes, Storing { masker, move_texts: false });
        }
        let object = |attributes: &[KeyValue]| -> serde_json::Map<_, _> {
            let shown = Attributes::shown(attributes, &content).0.into_iter();
            shown.map(|(key, value)| (key.into(), value.into())).collect()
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
            json: Blob(json.to_string().into_bytes().into()),
            protobuf: Blob(origin.encode_to_vec().into()),
            origin: Arc::new(origin),
        }
    }

    /// Identifies an item of this origin across deliveries and restarts. The JSON has its keys
    /// sorted, where an SDK may list a resource's attributes in any order.
    fn hash(&self, item: &[u8]) -> u64 {
        let mut hash = xxhash_rust::xxh3::Xxh3Default::new();
        hash.update(&self.json.0);
        hash.update(item);
        hash.digest()
    }
}

#[cfg(test)]
mod tests;
