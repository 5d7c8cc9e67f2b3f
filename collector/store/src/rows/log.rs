//! `log_rows`.

use std::mem::take;

use clickhouse::Row;
use prost::Message;
use serde::Deserialize;
use serde_bytes::ByteBuf;
use spanwarden_core::content::{Content, Storing};
use spanwarden_core::model::{SpanId, Text, TraceId};
use spanwarden_core::otlp::{LogRecord, log_time};

use super::attributes::{put_text, take_text};
use super::native::columns;
use super::{Attributes, Blob, Delivery, Nanos};

columns! {
    #[derive(Clone, Row, Deserialize)]
    pub struct LogRow {
        pub arrived: u32,
        pub imported: bool,
        pub service: Text,
        origin_json: Blob,
        pub origin: Blob,
        pub home: Text,
        pub hash: u64,
        time: Nanos,
        trace_id: String,
        pub span_id: u64,
        trace_flags: u8,
        severity_number: u8,
        severity_text: String,
        event_name: String,
        body: String,
        attributes: Attributes,
        rest: ByteBuf,
    }
}

impl LogRow {
    /// Turns a received record into stored form, and returns what identifies it: a hash of its
    /// masked self and its origin, which is also the hash of its export.
    pub fn store(
        log: &mut LogRecord,
        from: &Delivery,
        content: &mut Content,
        how: Storing<'_>,
    ) -> u64 {
        how.masker.mask_in_place(&mut log.event_name);
        how.masker.mask_in_place(&mut log.severity_text);
        content.store_attributes(&mut log.attributes, how);
        if let Some(body) = &mut log.body {
            content.store_value("", body, how);
        }
        let values = log.attributes.iter().filter_map(|pair| pair.value.as_ref());
        if values.chain(&log.body).all(Content::is_as_received) {
            return from.hash(&log.encode_to_vec());
        }
        let mut masked = log.clone();
        Self::restore(&mut masked, content);
        from.hash(&masked.encode_to_vec())
    }

    /// Turns a record in stored form back into what was received.
    pub fn restore(log: &mut LogRecord, content: &Content) {
        content.restore_attributes(&mut log.attributes);
        if let Some(body) = &mut log.body {
            content.restore(body);
        }
    }

    /// From a record in stored form. `home` is empty unless it is agent telemetry.
    pub fn new(
        mut log: LogRecord,
        hash: u64,
        home: Text,
        from: &Delivery,
        content: &Content,
    ) -> Self {
        Self {
            arrived: from.arrived,
            imported: from.imported,
            service: from.service.clone(),
            origin_json: from.json.clone(),
            origin: from.protobuf.clone(),
            home,
            hash,
            time: Nanos::of(log_time(&log)),
            trace_id: TraceId::from_wire(&log.trace_id)
                .map(|id| id.to_string())
                .unwrap_or_default(),
            span_id: SpanId::from_wire(&log.span_id).unwrap_or_default().0,
            trace_flags: log.flags as u8,
            severity_number: u8::try_from(log.severity_number).unwrap_or_default(),
            severity_text: take(&mut log.severity_text),
            event_name: take(&mut log.event_name),
            body: take_text(&mut log.body, content),
            attributes: Attributes::take(&mut log.attributes, content),
            rest: log.encode_to_vec().into(),
        }
    }

    /// The record in stored form.
    pub fn into_log(self) -> anyhow::Result<LogRecord> {
        let mut log = LogRecord::decode(self.rest.as_slice())?;
        log.severity_text = self.severity_text;
        log.event_name = self.event_name;
        put_text(&mut log.body, self.body);
        self.attributes.put_back(&mut log.attributes);
        Ok(log)
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.rest.len() + self.body.len() + self.attributes.bytes()
    }
}
