//! Refuses a request that is small on the wire and huge once read, before it is read.
//!
//! Two bytes make an empty span that takes hundreds in memory, and one large resource is repeated
//! in the row of every item under it.

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

use super::{Signal, WireError};

/// Real requests of small attributes take about five times their size in memory.
pub(super) const MEMORY_FACTOR: usize = 8;
/// What one request's rows may repeat of their resources, scopes and metric descriptions.
const MAX_REPEATED_BYTES: usize = 512 << 20;
/// prost refuses what is deeper.
const MAX_DEPTH: usize = 100;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Request,
    ResourceGroup,
    ScopeGroup,
    Span,
    Log,
    Metric,
    /// A metric's data, with the fields of its points that hold attributes and exemplars.
    Points(u32, u32),
    Point(u32, u32),
    /// A message whose only nested field is the attributes under this number.
    Attributed(u32),
    Resource,
    Pair,
    Value,
    Values,
    /// Nothing inside it is counted.
    Flat,
    Numbers,
}

impl Kind {
    fn field(self, number: u32, signal: Signal) -> Option<Self> {
        Some(match (self, number) {
            (Self::Request, 1) => Self::ResourceGroup,
            (Self::ResourceGroup, 1) => Self::Resource,
            (Self::ResourceGroup, 2) => Self::ScopeGroup,
            (Self::ScopeGroup, 1) | (Self::Span, 11) => Self::Attributed(3),
            (Self::ScopeGroup, 2) => [Self::Span, Self::Log, Self::Metric][signal as usize],
            (Self::Span, 13) => Self::Attributed(4),
            (Self::Resource, 1) | (Self::Span, 9) | (Self::Log, 6) | (Self::Metric, 12) => {
                Self::Pair
            }
            (Self::Resource, 3) | (Self::Point(7, 0), 6) => Self::Numbers,
            (Self::Log, 5) | (Self::Pair, 2) | (Self::Values, 1) => Self::Value,
            (Self::Metric, 5 | 7) => Self::Points(7, 5),
            (Self::Metric, 9) => Self::Points(9, 8),
            (Self::Metric, 10) => Self::Points(1, 11),
            (Self::Metric, 11) => Self::Points(7, 0),
            (Self::Points(attributes, exemplars), 1) => Self::Point(attributes, exemplars),
            (Self::Point(attributes, _) | Self::Attributed(attributes), _)
                if number == attributes =>
            {
                Self::Pair
            }
            (Self::Point(_, exemplars), _) if number == exemplars => Self::Attributed(7),
            (Self::Point(1, _), 8 | 9) => Self::Numbers,
            (Self::Value, 5) => Self::Values,
            (Self::Value, 6) => Self::Attributed(1),
            (Self::Span, 15) => Self::Flat,
            _ => return None,
        })
    }

    /// In memory, as a message and then as a row, beside its strings.
    fn bytes(self, length: usize) -> usize {
        match self {
            Self::Span | Self::Log | Self::Metric | Self::Point(..) | Self::ScopeGroup => 640,
            Self::Attributed(_) | Self::ResourceGroup | Self::Pair => 112,
            Self::Numbers => 96 + 12 * length,
            _ => 32,
        }
    }
}

struct Scale {
    signal: Signal,
    memory: usize,
    max_memory: usize,
    repeated: usize,
}

pub(super) fn check(signal: Signal, body: &[u8], limit: usize) -> Result<(), WireError> {
    let mut scale =
        Scale { signal, memory: 0, max_memory: MEMORY_FACTOR * limit.max(1 << 20), repeated: 0 };
    scale.weigh(Kind::Request, body, 0);
    if scale.memory > scale.max_memory || scale.repeated > MAX_REPEATED_BYTES {
        return Err(WireError::too_many_parts());
    }
    Ok(())
}

impl Scale {
    /// Returns how many copies the message makes of what encloses it. Malformed bytes end the
    /// walk, and are reported by the decoder.
    fn weigh(&mut self, kind: Kind, mut rest: &[u8], depth: usize) -> usize {
        let (mut copies, mut shared) = (0, rest.len());
        while self.memory <= self.max_memory
            && depth < MAX_DEPTH
            && !rest.is_empty()
            && let Ok((number, wire_type)) = decode_key(&mut rest)
        {
            let Some(child) =
                kind.field(number, self.signal).filter(|_| wire_type == WireType::LengthDelimited)
            else {
                if skip_field(wire_type, number, &mut rest, DecodeContext::default()).is_err() {
                    break;
                }
                continue;
            };
            let length = decode_varint(&mut rest).map_or(usize::MAX, |length| length as usize);
            let Some((inner, after)) = rest.split_at_checked(length) else { break };
            rest = after;
            self.memory += child.bytes(length);
            let made = if matches!(child, Kind::Flat | Kind::Numbers) {
                0
            } else {
                self.weigh(child, inner, depth + 1)
            };
            if made > 0 {
                copies += made;
                shared -= length;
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
