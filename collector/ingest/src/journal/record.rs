//! The journal's format, version 1.
//!
//! A segment is the line `spanwarden journal 1` and then records. Numbers are little-endian.
//!
//! | Bytes | Field |
//! | --- | --- |
//! | 4 | `MARK`, by which a record is found again after damage |
//! | 4 | length of the payload |
//! | 4 | CRC-32 of the payload |
//! | 8 | payload: arrival, in nanoseconds |
//! | 1 | signal |
//! | 1 | 1 if imported |
//! | 4 | length of the request |
//! | rest | the request as protobuf, in a zstd frame |

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, bail};
use bytes::{Buf, BufMut};
use spanwarden_core::model::Time;
use spanwarden_wire::{Request, Signal};
use zstd::bulk::Compressor;
use zstd::zstd_safe::CParameter;

use super::Entry;

pub(super) const SEGMENT_HEADER: &[u8] = b"spanwarden journal 1\n";
pub(super) const MARK: [u8; 4] = [0xf7, b'S', b'W', 0x9c];
pub(super) const FRAME_BYTES: usize = 12;

thread_local! {
    static COMPRESSOR: RefCell<Option<Compressor<'static>>> = const { RefCell::new(None) };
}

/// A request, compressed and framed.
pub struct Record(pub(super) Vec<u8>);

impl Record {
    pub fn new(entry: &Entry, protobuf: &[u8]) -> io::Result<Self> {
        let compressed = COMPRESSOR.with_borrow_mut(|kept| {
            let compressor = match kept {
                Some(compressor) => compressor,
                None => kept.insert(compressor()?),
            };
            compressor.compress(protobuf)
        })?;
        let mut bytes = Vec::with_capacity(FRAME_BYTES + 14 + compressed.len());
        bytes.put_bytes(0, FRAME_BYTES);
        bytes.put_u64_le(entry.arrived.0);
        bytes.put_u8(entry.request.signal() as u8);
        bytes.put_u8(entry.imported.into());
        bytes.put_u32_le(protobuf.len() as u32);
        bytes.put_slice(&compressed);
        let (mut frame, payload) = bytes.split_at_mut(FRAME_BYTES);
        frame.put_slice(&MARK);
        frame.put_u32_le(payload.len() as u32);
        frame.put_u32_le(crc32fast::hash(payload));
        Ok(Self(bytes))
    }
}

/// A fast level, with a window wide enough to see the previous copy of a long conversation.
fn compressor() -> io::Result<Compressor<'static>> {
    let mut compressor = Compressor::new(-1)?;
    compressor.set_parameter(CParameter::WindowLog(22))?;
    Ok(compressor)
}

/// The payload's length and checksum, if this is the start of a record.
pub(super) fn read_frame(frame: &[u8; FRAME_BYTES]) -> Option<(usize, u32)> {
    let mut rest = frame.strip_prefix(&MARK)?;
    Some((rest.get_u32_le() as usize, rest.get_u32_le()))
}

pub(super) fn read_payload(mut payload: &[u8]) -> anyhow::Result<Entry> {
    let arrived = Time(payload.try_get_u64_le()?);
    let signal = *Signal::ALL.get(usize::from(payload.try_get_u8()?)).context("unknown signal")?;
    let imported = payload.try_get_u8()? == 1;
    let bytes = payload.try_get_u32_le()? as usize;
    let mut request = Request::decode(signal, &zstd::bulk::decompress(payload, bytes)?)?;
    request.reject_invalid();
    Ok(Entry { request, arrived, imported, bytes })
}

/// Refuses a segment of a later format. Any other odd header is damage, which the reader survives.
pub(super) fn check_version(path: &Path) -> anyhow::Result<()> {
    let mut header = Vec::new();
    File::open(path)?.take(SEGMENT_HEADER.len() as u64).read_to_end(&mut header)?;
    if let Some([b'2'..=b'9', b'\n']) = header.strip_prefix(b"spanwarden journal ") {
        bail!(
            "{} was written by a newer Spanwarden; run that version or a later one",
            path.display()
        );
    }
    Ok(())
}
