//! Gathers converted spans and log records into requests.

use bytes::Bytes;
use prost::Message;
use spanwarden_core::otlp::{InstrumentationScope, KeyValue, LogRecord, Origin, Resource, Span};

use crate::file::Saved;
use crate::{Envelope, Signal};

const FULL_BYTES: usize = 4 << 20;

pub fn origin(resource: Vec<KeyValue>, scope_name: &str, scope_version: &str) -> Origin {
    let (name, version) = (scope_name.to_owned(), scope_version.to_owned());
    Origin {
        resource: Some(Resource { attributes: resource, ..Resource::default() }),
        scope: Some(InstrumentationScope { name, version, ..InstrumentationScope::default() }),
        ..Origin::default()
    }
}

type Groups = Vec<(Origin, Vec<Bytes>)>;

#[derive(Default)]
pub struct Batch {
    spans: Groups,
    logs: Groups,
    bytes: usize,
}

impl Batch {
    pub fn add_span(&mut self, origin: &Origin, span: &Span) {
        self.bytes += add(&mut self.spans, origin, span.encode_to_vec());
    }

    pub fn add_log(&mut self, origin: &Origin, log: &LogRecord) {
        self.bytes += add(&mut self.logs, origin, log.encode_to_vec());
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= FULL_BYTES
    }

    /// Log records come first, so that a run does not close without them.
    pub fn take(&mut self) -> impl Iterator<Item = Saved> + use<> {
        let Self { spans, logs, .. } = std::mem::take(self);
        let lists = [(Signal::Logs, logs), (Signal::Traces, spans)];
        lists.into_iter().filter(|(_, groups)| !groups.is_empty()).map(|(signal, groups)| {
            let items = groups.iter().map(|(_, items)| items.len()).sum();
            let mut envelope = Envelope::default();
            groups.into_iter().for_each(|(origin, items)| envelope.add(origin, items));
            Saved { signal, items, protobuf: envelope.encode_to_vec().into() }
        })
    }
}

/// Returns the bytes that were added.
fn add(groups: &mut Groups, origin: &Origin, item: Vec<u8>) -> usize {
    let bytes = item.len();
    match groups.last_mut() {
        Some((last, items)) if last == origin => {
            items.push(item.into());
            bytes
        }
        _ => {
            groups.push((origin.clone(), vec![item.into()]));
            bytes + origin.encoded_len()
        }
    }
}
