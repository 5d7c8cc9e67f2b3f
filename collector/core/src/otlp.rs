//! The OTLP message types under short names.

pub use opentelemetry_proto::tonic::common::v1::any_value::Value;
pub use opentelemetry_proto::tonic::common::v1::{
    AnyValue, ArrayValue, InstrumentationScope, KeyValue, KeyValueList,
};
pub use opentelemetry_proto::tonic::logs::v1::{LogRecord, LogsData};
pub use opentelemetry_proto::tonic::resource::v1::Resource;
pub use opentelemetry_proto::tonic::trace::v1::span::{Event, Link};
pub use opentelemetry_proto::tonic::trace::v1::{Span, Status, TracesData};
use prost::{DecodeError, Message};

// The decoders are generic. Named here, they are compiled with this crate, for speed, and not
// with the binary, for size.

#[inline(never)]
pub fn decode_traces(body: &[u8]) -> Result<TracesData, DecodeError> {
    TracesData::decode(body)
}

#[inline(never)]
pub fn decode_logs(body: &[u8]) -> Result<LogsData, DecodeError> {
    LogsData::decode(body)
}

/// Who sent an item: its resource and scope. Stored as protobuf, so the tags never change.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Origin {
    #[prost(message, optional, tag = "1")]
    pub resource: Option<Resource>,
    #[prost(string, tag = "2")]
    pub resource_schema_url: String,
    #[prost(message, optional, tag = "3")]
    pub scope: Option<InstrumentationScope>,
    #[prost(string, tag = "4")]
    pub scope_schema_url: String,
}

impl Origin {
    pub fn resource_attributes(&self) -> &[KeyValue] {
        self.resource.as_ref().map_or(&[], |r| &r.attributes)
    }

    pub fn resource_str(&self, key: &str) -> Option<&str> {
        find_str(self.resource_attributes(), key)
    }

    pub fn service(&self) -> &str {
        self.resource_str("service.name").unwrap_or("unknown_service")
    }

    pub fn scope_name(&self) -> &str {
        self.scope.as_ref().map_or("", |scope| &scope.name)
    }
}

/// The first value under `key`.
pub fn find<'a>(attributes: &'a [KeyValue], key: &str) -> Option<&'a AnyValue> {
    attributes.iter().find(|pair| pair.key == key)?.value.as_ref()
}

/// The first value under `key`, if it is a string that has not moved into content.
pub fn find_str<'a>(attributes: &'a [KeyValue], key: &str) -> Option<&'a str> {
    match &find(attributes, key)?.value {
        Some(Value::StringValue(text)) => Some(text),
        _ => None,
    }
}

pub fn pair(key: impl Into<String>, value: Value) -> KeyValue {
    KeyValue {
        key: key.into(),
        value: Some(AnyValue { value: Some(value) }),
        ..KeyValue::default()
    }
}

pub fn text_pair(key: impl Into<String>, text: impl Into<String>) -> KeyValue {
    pair(key, Value::StringValue(text.into()))
}

/// When a log record happened. Many SDKs leave the event time at 0.
pub fn log_time(log: &LogRecord) -> u64 {
    if log.time_unix_nano == 0 { log.observed_time_unix_nano } else { log.time_unix_nano }
}
