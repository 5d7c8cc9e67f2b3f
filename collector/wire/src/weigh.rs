//! Refuses a request that is small on the wire and huge once read, before it is read.
//!
//! Two bytes make an empty span that takes hundreds in memory, and one large resource is repeated
//! in the row of every item under it.

use super::schema::{Kind, MAX_DEPTH, next_field};
use super::{Signal, WireError};

/// Real requests of small attributes take about five times their size in memory.
const MEMORY_FACTOR: usize = 8;
/// What one request's rows may repeat of their resources, scopes and metric descriptions.
const MAX_REPEATED_BYTES: usize = 512 << 20;

/// What a request may take in memory, if `limit` is what it may take on the wire.
pub(crate) fn max_memory(limit: usize) -> usize {
    MEMORY_FACTOR * limit.max(1 << 20)
}

/// In memory, as a message and then as a row, beside its strings.
fn bytes(kind: Kind, length: usize) -> usize {
    match kind {
        Kind::Span | Kind::Log | Kind::Metric | Kind::Point(..) | Kind::ScopeGroup => 640,
        Kind::Attributed(_) | Kind::ResourceGroup | Kind::Pair => 112,
        Kind::Numbers => 96 + 12 * length,
        _ => 32,
    }
}

struct Scale {
    signal: Signal,
    memory: usize,
    max_memory: usize,
    repeated: usize,
}

pub(crate) fn check(signal: Signal, body: &[u8], limit: usize) -> Result<(), WireError> {
    let mut scale = Scale { signal, memory: 0, max_memory: max_memory(limit), repeated: 0 };
    scale.weigh(Kind::Request, body, 0);
    if scale.memory > scale.max_memory {
        return Err(WireError::too_many_parts());
    }
    if scale.repeated > MAX_REPEATED_BYTES {
        return Err(WireError::TooLarge(format!(
            "the resource and scope are stored with every item, which comes to over {}; lower the \
             exporter's batch size, or shorten the resource's attributes",
            bytesize::ByteSize(MAX_REPEATED_BYTES as u64)
        )));
    }
    Ok(())
}

impl Scale {
    /// Returns how many copies the message makes of what encloses it.
    fn weigh(&mut self, kind: Kind, message: &[u8], depth: usize) -> usize {
        let (mut copies, mut shared, mut at) = (0, message.len(), 0);
        while self.memory <= self.max_memory
            && depth < MAX_DEPTH
            && let Some(field) = next_field(message, at)
        {
            at = field.inside.end;
            let Some(child) = kind.field(field.number, self.signal) else { continue };
            self.memory += bytes(child, field.inside.len());
            let made = self.weigh(child, &message[field.inside], depth + 1);
            if made > 0 {
                copies += made;
                // An item's key and length are its own too.
                shared -= at - field.start;
            }
        }
        if matches!(kind, Kind::ResourceGroup | Kind::ScopeGroup | Kind::Metric) {
            self.repeated = self.repeated.saturating_add(shared.saturating_mul(copies));
        }
        copies
            + usize::from(matches!(
                kind,
                Kind::Span | Kind::Log | Kind::Metric | Kind::Point(..) | Kind::ScopeGroup
            ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEFAULT_LIMIT: usize = 64 << 20;

    fn field(number: u32, inside: &[u8]) -> Vec<u8> {
        let mut encoded = Vec::new();
        prost::encoding::bytes::encode(number, &inside.to_vec(), &mut encoded);
        encoded
    }

    fn fits(signal: Signal, resource: &[u8], items: &[u8]) -> bool {
        let body = field(1, &[resource, &field(2, items)].concat());
        check(signal, &body, DEFAULT_LIMIT).is_ok()
    }

    #[test]
    fn the_default_limit_takes_as_many_items_and_attributes_as_the_docs_say() {
        let item = field(2, &field(5, b"name"));
        assert!(fits(Signal::Traces, &[], &item.repeat(838_000)));
        assert!(!fits(Signal::Traces, &[], &item.repeat(839_000)));
        let points = |count| field(2, &field(5, &field(1, &[]).repeat(count)));
        assert!(fits(Signal::Metrics, &[], &points(838_000)));
        assert!(!fits(Signal::Metrics, &[], &points(839_000)));
        let attributes = |count| field(2, &field(6, &field(2, &[])).repeat(count));
        assert!(fits(Signal::Logs, &[], &attributes(3_728_000)));
        assert!(!fits(Signal::Logs, &[], &attributes(3_729_000)));
    }

    #[test]
    fn a_resource_may_be_repeated_up_to_512_mib() {
        let resource = field(1, &field(1, &field(1, &[b'k'; (1 << 20) - 12])));
        assert_eq!(resource.len(), 1 << 20);
        // The scope holds one copy.
        assert!(fits(Signal::Logs, &resource, &field(2, &[]).repeat(511)));
        assert!(!fits(Signal::Logs, &resource, &field(2, &[]).repeat(512)));
    }
}
