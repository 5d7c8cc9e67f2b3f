//! OTLP as it is saved in files: one request, or the Collector's file exporter's series of them.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use bytes::Bytes;

use super::json_tree::Json;
use super::{Request, Signal, json};

/// One request is held in memory whole. A file of many may be of any size.
const MAX_REQUEST_BYTES: u64 = 1 << 30;
const GZIP: &[u8] = &[0x1f, 0x8b];
const ZSTD: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];
const BOM: &[u8] = "\u{feff}".as_bytes();

/// A request as protobuf.
pub struct Saved {
    pub signal: Signal,
    pub items: usize,
    pub protobuf: Bytes,
}

pub type Requests = Box<dyn Iterator<Item = anyhow::Result<Saved>>>;

/// The requests in a file, or in stdin for `-`. Protobuf does not say which signal it holds, so
/// that is `signal`, else the one in the file's name, else the only one that it reads as.
pub fn read(path: &Path, signal: Option<Signal>) -> anyhow::Result<Requests> {
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        Box::new(File::open(path)?)
    };
    let mut input = inflated(BufReader::with_capacity(1 << 16, source))?;
    if input.fill_buf()?.starts_with(BOM) {
        input.consume(BOM.len());
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let named = Signal::ALL
        .into_iter()
        .find(|it| name.split(['.', '-', '_']).any(|word| word == it.as_str()));
    let start = input.fill_buf()?;
    // Protobuf begins with a line feed, and then a length that may look like a brace.
    let is_text =
        !start.iter().take(64).any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace());
    match start {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => bail!("the file is UTF-16; save it as UTF-8"),
        _ if is_text => Ok(json_requests(input)),
        [b'\n', ..] => {
            Ok(Box::new(std::iter::once(protobuf(read_bounded(input)?, signal.or(named)))))
        }
        [0..=3, ..] => Ok(length_prefixed(input, signal.or(named))),
        _ => bail!("not OTLP: expected JSON or protobuf, plain or compressed with gzip or zstd"),
    }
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

fn saved(request: &Request) -> Saved {
    Saved {
        signal: request.signal(),
        items: request.items(),
        protobuf: request.to_protobuf().into(),
    }
}

/// JSON values one after another, however they are laid out. An array is a list of requests.
fn json_requests(input: impl Read + 'static) -> Requests {
    let values = serde_json::Deserializer::from_reader(input).into_iter::<Json>();
    let requests = values.flat_map(|value| match value {
        Ok(Json::Array(list)) => list.into_iter().map(Ok).collect(),
        other => vec![other],
    });
    Box::new(requests.zip(1..).map(|(value, number)| {
        let request = json::read_value(value.context("not valid JSON")?, None);
        Ok(saved(&request.map_err(|error| anyhow!("request {number}: {error}"))?))
    }))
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
            return Ok(Some(saved(
                &json::read_value(serde_json::from_slice(&message)?, None)
                    .map_err(anyhow::Error::msg)?,
            )));
        }
        protobuf(message, signal).map(Some)
    };
    Box::new(std::iter::from_fn(move || next().transpose()))
}

fn protobuf(bytes: Vec<u8>, signal: Option<Signal>) -> anyhow::Result<Saved> {
    let read = |signal| Request::decode(signal, &bytes).map(|it| (signal, it.items()));
    let readings =
        || Signal::ALL.into_iter().filter_map(|signal| read(signal).ok()).collect::<Vec<_>>();
    let (signal, items) = match signal {
        Some(signal) => read(signal)?,
        None => match readings()[..] {
            [] => bail!("not OTLP: it reads as neither traces, logs nor metrics"),
            [only] | [only @ (_, 0), ..] => only,
            _ => bail!("it reads as more than one signal; say which with --signal"),
        },
    };
    Ok(Saved { signal, items, protobuf: bytes.into() })
}
