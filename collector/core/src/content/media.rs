//! Takes images, audio and files out of text, so that they are neither scanned nor repeated.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::DecodePaddingMode;
use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig};

/// Shorter base64 stays in its text, where the detectors can read it.
pub(super) const MIN_BYTES: usize = 8 * 1024;

/// Hex, digits or one repeated letter use far fewer of the 64 symbols than encoded media does.
const MIN_SYMBOLS: usize = 48;

pub struct Media {
    /// The first half of the data's BLAKE3 hash.
    pub hash: [u8; 16],
    pub data: Vec<u8>,
}

impl Media {
    pub(super) fn new(data: Vec<u8>) -> Self {
        let mut hash = [0; 16];
        blake3::Hasher::new().update(&data).finalize_xof().fill(&mut hash);
        Self { hash, data }
    }

    /// Keeps the media unless it is already in `found`, and returns what stands in for it.
    pub(super) fn keep_in(self, found: &mut Vec<Self>) -> String {
        let mark = format!("[media:{}:{}]", hex::encode(self.hash), self.data.len());
        if found.iter().all(|other| other.hash != self.hash) {
            found.push(self);
        }
        mark
    }
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_')
}

/// Replaces each long run of base64 with `[media:HASH:BYTES]`.
pub(super) fn take_out<'a>(text: &'a str, found: &mut Vec<Media>) -> Cow<'a, str> {
    let bytes = text.as_bytes();
    let mut out = String::new();
    let mut copied = 0;
    // A long enough run covers one of these probes, so most text is never read.
    let mut probe = MIN_BYTES - 1;
    while probe < bytes.len() {
        let start = bytes[..probe].iter().rposition(|b| !is_base64(*b)).map_or(0, |at| at + 1);
        let end = probe + bytes[probe..].iter().take_while(|b| is_base64(**b)).count();
        let declared = bytes[..start].ends_with(b";base64,");
        if let Some(data) = decode(&bytes[start..end], declared) {
            out.push_str(&text[copied..start]);
            out.push_str(&Media::new(data).keep_in(found));
            copied = end + bytes[end..].iter().take(2).take_while(|b| **b == b'=').count();
        }
        probe = end + MIN_BYTES;
    }
    if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(out + &text[copied..]) }
}

fn decode(run: &[u8], declared: bool) -> Option<Vec<u8>> {
    if run.len() < MIN_BYTES {
        return None;
    }
    let mut used = [false; 256];
    for byte in run {
        used[usize::from(*byte)] = true;
    }
    if !declared && used.iter().filter(|used| **used).count() < MIN_SYMBOLS {
        return None;
    }
    let url_safe = used[usize::from(b'-')] || used[usize::from(b'_')];
    let alphabet = if url_safe { &base64::alphabet::URL_SAFE } else { &base64::alphabet::STANDARD };
    let config =
        GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
    GeneralPurpose::new(alphabet, config).decode(run).ok()
}
