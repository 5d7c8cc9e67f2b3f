//! `spanwarden import`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::anyhow;
use prost::Message;
use reqwest::{Method, StatusCode};
use serde::Serialize;
use tokio::time::sleep;

use super::client::{Client, Refused};
use super::terminal::{self as term, Failed, counted, plain, say};
use crate::api::ImportReply;
use crate::wire::{Envelope, Signal, file};

const REQUEST_BYTES: usize = 4 << 20;
/// How often a busy collector is asked again, a second apart.
const ATTEMPTS: usize = 120;

#[derive(clap::Args)]
pub struct Import {
    /// OTLP files (JSON, JSON lines or protobuf; plain, gzip or zstd), folders of them, or - for stdin
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// What protobuf files hold, where their names and content do not say
    #[arg(long)]
    signal: Option<Signal>,
    #[command(flatten)]
    client: Client,
}

#[derive(Default, Serialize)]
struct Imported {
    files: usize,
    items: BTreeMap<Signal, usize>,
    rejected_spans: u64,
    /// Files in a folder that are not OTLP at all.
    skipped: Vec<PathBuf>,
    errors: Vec<String>,
}

/// Why a file was not imported to its end.
enum Stop {
    /// The next file may do better.
    File(anyhow::Error),
    Collector(anyhow::Error),
}

impl Import {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut result = Imported::default();
        for root in &self.paths {
            let files = if root.is_dir() { files_in(root)? } else { vec![root.clone()] };
            for path in files {
                let mut requests = 0;
                match self.import(&path, &mut requests, &mut result).await {
                    Ok(()) => result.files += 1,
                    Err(Stop::Collector(error)) => return Err(error),
                    Err(Stop::File(_))
                        if root.is_dir() && requests == 0 && !is_named_as_otlp(&path) =>
                    {
                        result.skipped.push(path)
                    }
                    Err(Stop::File(error)) => {
                        let mut text = format!("{}: {error:#}", path.display());
                        if requests > 0 {
                            text +=
                                &format!("; imported before it: {}", counted(requests, "request"));
                        }
                        result.errors.push(text);
                    }
                }
            }
        }
        if !result.items.is_empty() {
            self.client.post::<serde_json::Value>("flush?only_imported=true", &()).await?;
        }
        if self.client.json {
            term::print_json(&result)?
        } else {
            print(&result)?
        }
        let failed = !result.errors.is_empty() || result.rejected_spans > 0 || result.files == 0;
        if failed { Err(Failed.into()) } else { Ok(()) }
    }

    async fn import(
        &self,
        path: &Path,
        requests: &mut usize,
        result: &mut Imported,
    ) -> Result<(), Stop> {
        for saved in file::read(path, self.signal).map_err(Stop::File)? {
            let saved = saved.map_err(Stop::File)?;
            let whole = Envelope::decode(saved.protobuf).map_err(|it| Stop::File(it.into()))?;
            for part in whole.split(REQUEST_BYTES) {
                let reply = self.send(saved.signal, &part).await?;
                if reply.rejected_spans > 0 {
                    result.rejected_spans += reply.rejected_spans;
                    let spans = counted(reply.rejected_spans, "span");
                    result.errors.push(format!(
                        "{}: {spans} rejected: {}",
                        path.display(),
                        reply.message
                    ));
                }
            }
            *requests += 1;
            *result.items.entry(saved.signal).or_default() += saved.items;
        }
        if *requests == 0 { Err(Stop::File(anyhow!("the file is empty"))) } else { Ok(()) }
    }

    async fn send(&self, signal: Signal, request: &Envelope) -> Result<ImportReply, Stop> {
        let body = bytes::Bytes::from(request.encode_to_vec());
        let path = format!("import/{}", signal.as_str());
        for _ in 0..ATTEMPTS {
            let request = self.client.request(Method::POST, &path).map_err(Stop::Collector)?;
            let request = request.header("content-type", "application/x-protobuf");
            let error = match self.client.call(request.body(body.clone())).await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            match error.downcast_ref::<Refused>().map(|it| it.status) {
                Some(StatusCode::SERVICE_UNAVAILABLE) => sleep(Duration::from_secs(1)).await,
                Some(StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE) => {
                    return Err(Stop::File(error));
                }
                _ => return Err(Stop::Collector(error)),
            }
        }
        Err(Stop::Collector(anyhow!("the collector stays busy; `spanwarden doctor` says why")))
    }
}

fn files_in(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let entries = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let entries = entries.collect::<Result<Vec<_>, _>>()?;
    Ok(entries
        .into_iter()
        .filter(|entry| entry.file_type().is_file())
        .map(walkdir::DirEntry::into_path)
        .collect())
}

/// Such a file is an error if it cannot be read. Any other may be a note beside the data.
fn is_named_as_otlp(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    ["trace", "span", "logs", "metrics", "otlp", "otel", ".binpb", ".pb", ".jsonl"]
        .iter()
        .any(|part| name.contains(part))
}

fn print(result: &Imported) -> anyhow::Result<()> {
    for path in &result.skipped {
        anstream::eprintln!("skipped {}: not OTLP", plain(&path.display().to_string()));
    }
    for error in &result.errors {
        anstream::eprintln!("error: {}", plain(error));
    }
    if result.files == 0 && result.items.is_empty() {
        if result.errors.is_empty() {
            anstream::eprintln!("error: no OTLP file was found");
        }
        return Ok(());
    }
    let [spans, logs, metrics] =
        Signal::ALL.map(|signal| result.items.get(&signal).copied().unwrap_or(0));
    let spans = (spans as u64).saturating_sub(result.rejected_spans);
    say!(
        "Imported {}, {} and {} from {}.",
        counted(spans, "span"),
        counted(logs, "log record"),
        counted(metrics, "metric"),
        counted(result.files, "file")
    );
    Ok(())
}
