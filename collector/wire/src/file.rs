//! OTLP as it is saved in files: one request, or the Collector's file exporter's series of them.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use bytes::Bytes;

use super::{Request, Signal, json};

/// One request is held in memory whole. A file of many may be of any size.
pub const MAX_REQUEST_BYTES: u64 = 1 << 30;
const GZIP: &[u8] = &[0x1f, 0x8b];
const ZSTD: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];

/// A request as protobuf.
pub struct Saved {
    pub signal: Signal,
    pub items: usize,
    pub protobuf: Bytes,
}

pub type Requests = Box<dyn Iterator<Item = anyhow::Result<Saved>>>;

pub enum Contents {
    Text(Box<dyn BufRead>),
    Requests(Requests),
    Unknown,
}

/// What is in a file, or in stdin for `-`. Protobuf does not say which signal it holds, so
/// that is `signal`, else the one in the file's name, else the only one that it reads as.
pub fn open(path: &Path, signal: Option<Signal>) -> anyhow::Result<Contents> {
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        Box::new(File::open(path)?)
    };
    let mut input = inflated(BufReader::with_capacity(1 << 16, source))?;
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let named = Signal::ALL
        .into_iter()
        .find(|it| name.split(['.', '-', '_']).any(|word| word == it.as_str()));
    let start = input.fill_buf()?;
    // Protobuf begins with a line feed, and then a length that may look like a brace.
    let is_coloured =
        |byte: &u8| *byte == 0x1b && start.windows(2).take(64).any(|it| it == b"\x1b[");
    let is_binary =
        |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace() && !is_coloured(byte);
    Ok(match start {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => bail!("the file is UTF-16; save it as UTF-8"),
        _ if !start.iter().take(64).any(is_binary) => Contents::Text(input),
        [b'\n', ..] => {
            let request = protobuf(read_bounded(input)?, signal.or(named));
            Contents::Requests(Box::new(std::iter::once(request)))
        }
        [0..=3, ..] => Contents::Requests(length_prefixed(input, signal.or(named))),
        _ => Contents::Unknown,
    })
}

fn inflated(mut input: impl BufRead + 'static) -> anyhow::Result<Box<dyn BufRead>> {
    let start = input.fill_buf()?;
    Ok(if start.starts_with(GZIP) {
        Box::new(BufReader::new(flate2::bufread::MultiGzDecoder::new(input)))
    } else if start.starts_with(ZSTD) {
        Box::new(BufReader::new(zstd::Decoder::with_buffer(input)?))
    } else {
        Box::new(input)
    })
}

fn read_bounded(input: impl Read) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.take(MAX_REQUEST_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_REQUEST_BYTES,
        "one request is over 1 GiB; save it as JSON lines"
    );
    Ok(bytes)
}

/// One request in OTLP/JSON, of whichever signal it holds.
pub fn from_json(text: &str) -> anyhow::Result<Saved> {
    let tree = spanwarden_core::json::from_str(text).context("not valid JSON")?;
    let request = json::read_value(tree, None).map_err(anyhow::Error::msg)?;
    let (signal, items) = (request.signal(), request.items());
    Ok(Saved { signal, items, protobuf: request.to_protobuf().into() })
}

/// Each request after its length in four big-endian bytes, and perhaps compressed on its own.
fn length_prefixed(mut input: Box<dyn BufRead>, signal: Option<Signal>) -> Requests {
    let mut next = move || -> anyhow::Result<Option<Saved>> {
        if input.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let mut length = [0; 4];
        input.read_exact(&mut length).context("the file ends in mid-request")?;
        let length = u64::from(u32::from_be_bytes(length));
        let message = read_bounded(input.by_ref().take(length))?;
        ensure!(message.len() as u64 == length, "the file ends in mid-request");
        let message = read_bounded(inflated(std::io::Cursor::new(message))?)?;
        if message.starts_with(b"{") {
            return from_json(&String::from_utf8_lossy(&message)).map(Some);
        }
        protobuf(message, signal).map(Some)
    };
    Box::new(std::iter::from_fn(move || next().transpose()))
}

fn protobuf(bytes: Vec<u8>, signal: Option<Signal>) -> anyhow::Result<Saved> {
    let bytes = Bytes::from(bytes);
    let saved = |(request, protobuf): (Request, Bytes)| Saved {
        signal: request.signal(),
        items: request.items(),
        protobuf,
    };
    let as_it_is = |signal| Request::decode(signal, &bytes).map(|it| saved((it, bytes.clone())));
    let mended = |signal| Request::decode_mended(signal, &bytes).map(saved);
    if let Some(signal) = signal {
        return Ok(as_it_is(signal).or_else(|_| mended(signal))?);
    }
    let mut readings: Vec<_> = Signal::ALL.into_iter().flat_map(as_it_is).collect();
    if readings.is_empty() {
        readings.extend(Signal::ALL.into_iter().flat_map(mended));
    }
    ensure!(
        readings.len() < 2 || readings[0].items == 0,
        "it reads as more than one signal; say which with --signal"
    );
    readings.into_iter().next().context("not OTLP: it reads as neither traces, logs nor metrics")
}
