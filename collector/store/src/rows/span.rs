//! `span_rows`.

use std::mem::take;

use clickhouse::Row;
use prost::Message;
use serde::Deserialize;
use serde_bytes::ByteBuf;
use spanwarden_core::content::{Content, Storing};
use spanwarden_core::model::{SpanId, StepKind, Text};
use spanwarden_core::otlp::{Span, text_pair};

use super::attributes::is_verdict;
use super::native::columns;
use super::{Attributes, Blob, Delivery, Nanos};

columns! {
    #[derive(Clone, Row, Deserialize)]
    pub struct SpanRow {
        pub arrived: u32,
        pub imported: bool,
        pub service: Text,
        origin_json: Blob,
        pub origin: Blob,
        pub trace_id: Text,
        pub span_id: u64,
        parent_span_id: u64,
        start_time: Nanos,
        duration: u64,
        name: String,
        kind: u8,
        trace_state: String,
        status_code: u8,
        status_message: String,
        step_kind: std::borrow::Cow<'static, str>,
        attributes: Attributes,
        events: Vec<EventEntry>,
        links: Vec<LinkEntry>,
        rest: ByteBuf,
    }
}

columns! {
    #[derive(Clone, Deserialize)]
    struct EventEntry {
        time: Nanos,
        name: String,
        attributes: Attributes,
    }
}

columns! {
    #[derive(Clone, Deserialize)]
    struct LinkEntry {
        trace_id: String,
        span_id: String,
        trace_state: String,
        attributes: Attributes,
    }
}

impl SpanRow {
    /// Turns a received span into stored form.
    pub fn store(span: &mut Span, content: &mut Content, how: Storing<'_>) {
        how.masker.mask_in_place(&mut span.name);
        how.masker.mask_in_place(&mut span.trace_state);
        if let Some(status) = &mut span.status {
            how.masker.mask_in_place(&mut status.message);
        }
        content.store_attributes(&mut span.attributes, how);
        for event in &mut span.events {
            how.masker.mask_in_place(&mut event.name);
            content.store_attributes(&mut event.attributes, how);
        }
        for link in &mut span.links {
            how.masker.mask_in_place(&mut link.trace_state);
            content.store_attributes(&mut link.attributes, how);
        }
    }

    /// Turns a span in stored form back into what was received.
    pub fn restore(span: &mut Span, content: &Content) {
        let events = span.events.iter_mut().map(|event| &mut event.attributes);
        let links = span.links.iter_mut().map(|link| &mut link.attributes);
        for attributes in events.chain(links).chain([&mut span.attributes]) {
            content.restore_attributes(attributes);
        }
    }

    /// From a span in stored form.
    pub fn new(
        mut span: Span,
        trace_id: Text,
        step: Option<StepKind>,
        from: &Delivery,
        content: &Content,
    ) -> Self {
        let start_time = Nanos::of(span.start_time_unix_nano);
        let duration = span.end_time_unix_nano.saturating_sub(span.start_time_unix_nano);
        // The protobuf keeps what the columns get wrong, which for sane times is zero.
        span.start_time_unix_nano -= start_time.0;
        span.end_time_unix_nano =
            span.end_time_unix_nano.wrapping_sub(start_time.0).wrapping_sub(duration);
        let parent_span_id = SpanId::from_wire(&span.parent_span_id).unwrap_or_default().0;
        if parent_span_id != 0 {
            span.parent_span_id.clear();
        }
        span.trace_id.clear();
        let events = span.events.iter_mut().map(|event| EventEntry {
            time: Nanos::of(event.time_unix_nano),
            name: take(&mut event.name),
            attributes: Attributes::take(&mut event.attributes, content),
        });
        let links = span.links.iter_mut().map(|link| LinkEntry {
            trace_id: hex::encode(&link.trace_id),
            span_id: hex::encode(&link.span_id),
            trace_state: link.trace_state.clone(),
            attributes: Attributes::take(&mut link.attributes, content),
        });
        let within = |number: i32, last: u8| {
            u8::try_from(number).ok().filter(|n| *n <= last).unwrap_or_default()
        };
        Self {
            arrived: from.arrived,
            imported: from.imported,
            service: from.service.clone(),
            origin_json: from.json.clone(),
            origin: from.protobuf.clone(),
            trace_id,
            parent_span_id,
            start_time,
            duration,
            events: events.collect(),
            links: links.collect(),
            span_id: SpanId::from_wire(&take(&mut span.span_id)).unwrap_or_default().0,
            name: take(&mut span.name),
            kind: within(span.kind, 5),
            trace_state: take(&mut span.trace_state),
            status_code: span.status.as_ref().map_or(0, |status| within(status.code, 2)),
            status_message: span
                .status
                .as_mut()
                .map(|status| take(&mut status.message))
                .unwrap_or_default(),
            step_kind: step.map_or("", StepKind::as_str).into(),
            attributes: Attributes::take(&mut span.attributes, content),
            rest: span.encode_to_vec().into(),
        }
    }

    /// The span in stored form.
    pub fn into_span(self) -> anyhow::Result<Span> {
        let mut span = Span::decode(self.rest.as_slice())?;
        span.trace_id = hex::decode(&*self.trace_id)?;
        span.span_id = self.span_id.to_be_bytes().into();
        if self.parent_span_id != 0 {
            span.parent_span_id = self.parent_span_id.to_be_bytes().into();
        }
        span.start_time_unix_nano += self.start_time.0;
        span.end_time_unix_nano =
            span.end_time_unix_nano.wrapping_add(self.start_time.0).wrapping_add(self.duration);
        span.name = self.name;
        span.trace_state = self.trace_state;
        if let Some(status) = &mut span.status {
            status.message = self.status_message;
        }
        self.attributes.put_back(&mut span.attributes);
        for (event, entry) in span.events.iter_mut().zip(self.events) {
            event.name = entry.name;
            entry.attributes.put_back(&mut event.attributes);
        }
        for (link, entry) in span.links.iter_mut().zip(self.links) {
            entry.attributes.put_back(&mut link.attributes);
        }
        Ok(span)
    }

    /// Takes a sender's own verdicts off this row's span, and adds the kind of step that we read.
    pub fn replace_claimed_verdicts(&self, span: &mut Span) {
        span.attributes.retain(|pair| !is_verdict(&pair.key));
        if !self.step_kind.is_empty() {
            span.attributes.push(text_pair("spanwarden.step.kind", &*self.step_kind));
        }
    }

    pub fn bytes(&self) -> usize {
        let events = self.events.iter().map(|event| &event.attributes);
        let nested = events.chain(self.links.iter().map(|link| &link.attributes));
        size_of::<Self>()
            + self.rest.len()
            + self.status_message.len()
            + self.attributes.bytes()
            + nested.map(|attributes| 128 + attributes.bytes()).sum::<usize>()
    }
}
