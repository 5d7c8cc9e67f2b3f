//! `spanwarden import`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use prost::Message;
use reqwest::StatusCode;
use serde::Serialize;

use super::client::Client;
use super::terminal::{self as term, Failed, counted, plain, say};
use crate::receive::ExportResponse;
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
    rejected_spans: i64,
    /// Files in a folder that are not OTLP at all.
    skipped: Vec<PathBuf>,
    errors: Vec<String>,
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
                    Err(error) if error.is::<reqwest::Error>() => return Err(error),
                    Err(_) if root.is_dir() && requests == 0 && !is_named_as_otlp(&path) => {
                        result.skipped.push(path)
                    }
                    Err(error) => {
                        let kept = if requests > 0 {
                            format!("; the {requests} requests before it are imported")
                        } else {
                            String::new()
                        };
                        result.errors.push(format!("{}: {error:#}{kept}", path.display()));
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
    ) -> anyhow::Result<()> {
        for saved in file::read(path, self.signal)? {
            let saved = saved?;
            for part in Envelope::decode(saved.protobuf)?.split(REQUEST_BYTES) {
                if let Some(partial) = self.send(saved.signal, &part).await?.partial_success {
                    result.rejected_spans += partial.rejected;
                    result.errors.push(format!(
                        "{}: {} spans rejected: {}",
                        path.display(),
                        partial.rejected,
                        partial.error_message
                    ));
                }
            }
            *requests += 1;
            *result.items.entry(saved.signal).or_default() += saved.items;
        }
        ensure!(*requests > 0, "the file is empty");
        Ok(())
    }

    async fn send(&self, signal: Signal, request: &Envelope) -> anyhow::Result<ExportResponse> {
        let body = bytes::Bytes::from(request.encode_to_vec());
        for _ in 0..ATTEMPTS {
            let request = self
                .client
                .request(reqwest::Method::POST, &format!("import/{}", signal.as_str()))?;
            let request = request.header("content-type", "application/x-protobuf");
            let response = request
                .body(body.clone())
                .send()
                .await
                .with_context(|| self.client.unreachable())?;
            let (status, reply) = (response.status(), response.bytes().await?);
            if status != StatusCode::SERVICE_UNAVAILABLE {
                ensure!(
                    status.is_success(),
                    "{status}: {}",
                    tonic_types::Status::decode(reply).unwrap_or_default().message
                );
                return Ok(ExportResponse::decode(reply)?);
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        bail!("the collector stays busy; `spanwarden doctor` says why")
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
    let [spans, logs, metrics] =
        Signal::ALL.map(|signal| result.items.get(&signal).copied().unwrap_or(0));
    let spans = spans as i64 - result.rejected_spans;
    say!(
        "Imported {}, {} and {} from {}.",
        counted(spans, "span"),
        counted(logs, "log record"),
        counted(metrics, "metric"),
        counted(result.files, "file")
    );
    Ok(())
}
