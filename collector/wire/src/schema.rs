//! How OTLP's messages nest, for walking protobuf without decoding it.

use std::ops::Range;

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

use super::Signal;

/// prost refuses what is deeper.
pub const MAX_DEPTH: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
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
    pub fn field(self, number: u32, signal: Signal) -> Option<Self> {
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

    fn holds_text(self, number: u32) -> bool {
        matches!(
            (self, number),
            (Self::ResourceGroup | Self::ScopeGroup | Self::Attributed(4), 3)
                | (Self::Span, 3 | 5)
                | (Self::Log, 3 | 12)
                | (Self::Metric, 1..=3)
                | (Self::Attributed(3), 1 | 2)
                | (Self::Pair | Self::Value, 1)
                | (Self::Flat, 2)
        )
    }
}

/// A field that holds a message, a string or bytes.
pub struct Field {
    pub number: u32,
    /// Where its key is.
    pub start: usize,
    pub inside: Range<usize>,
}

/// The first such field from `at`. Malformed bytes end the walk, and are reported by the decoder.
pub fn next_field(message: &[u8], at: usize) -> Option<Field> {
    let mut rest = &message[at..];
    while !rest.is_empty() {
        let start = message.len() - rest.len();
        let (number, wire_type) = decode_key(&mut rest).ok()?;
        if wire_type == WireType::LengthDelimited {
            let length = usize::try_from(decode_varint(&mut rest).ok()?).ok()?;
            let from = message.len() - rest.len();
            return (length <= rest.len()).then(|| Field {
                number,
                start,
                inside: from..from + length,
            });
        }
        skip_field(wire_type, number, &mut rest, DecodeContext::default()).ok()?;
    }
    None
}

/// Makes every string UTF-8, with no change of length. A length limit that counts bytes or UTF-16
/// units can cut a character, and prost would refuse the whole request for it.
pub fn mend_texts(message: &mut [u8], kind: Kind, signal: Signal, depth: usize) {
    let mut at = 0;
    while let Some(field) = next_field(message, at).filter(|_| depth <= MAX_DEPTH) {
        at = field.inside.end;
        if kind.holds_text(field.number) {
            mend(&mut message[field.inside]);
        } else if let Some(child) = kind.field(field.number, signal) {
            mend_texts(&mut message[field.inside], child, signal, depth + 1);
        }
    }
}

fn mend(mut text: &mut [u8]) {
    while let Err(error) = str::from_utf8(text) {
        text = &mut text[error.valid_up_to()..];
        match text {
            // A lone surrogate takes as many bytes as U+FFFD.
            [0xed, 0xa0..=0xbf, 0x80..=0xbf, ..] => {
                text[..3].copy_from_slice("\u{fffd}".as_bytes())
            }
            _ => text[0] = b'?',
        }
    }
}
