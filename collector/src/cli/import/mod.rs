//! `spanwarden import`.

mod files;
mod report;
mod stored;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{anyhow, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use prost::Message;
use reqwest::{Method, StatusCode};
use spanwarden_runtime::clock;
use spanwarden_server::api::ImportReply;
use spanwarden_wire::file::Saved;
use spanwarden_wire::import::{Found, Reader, Session, Turn, unknown_format};
use spanwarden_wire::{Envelope, Signal};
use tokio::time::sleep;

use self::files::Input;
use self::report::Report;
use super::client::{Client, Refused};
use super::terminal::{self as term, Failed, counted};

const REQUEST_BYTES: usize = 4 << 20;
/// How often a busy collector is asked again, a second apart.
const ATTEMPTS: usize = 120;

#[derive(clap::Args)]
pub struct Import {
    /// Files, folders of them, or - for stdin: OTLP, Jaeger, Tempo, Zipkin, Langfuse, an SDK's console
    /// output, or the sessions of Claude Code and Codex. Plain, gzip or zstd
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// What protobuf files hold, where their names and content do not say
    #[arg(long)]
    signal: Option<Signal>,
    #[command(flatten)]
    client: Client,
}

impl Import {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut report = Report::default();
        let inputs = files::gather(&self.paths, &mut report);
        let style =
            ProgressStyle::with_template("{spinner} {bar:24} {percent}% {wide_msg} {elapsed}")?;
        let bar = ProgressBar::new(inputs.iter().map(|input| input.bytes).sum())
            .with_style(style)
            .with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(Duration::from_millis(100));
        let mut job = Job { client: &self.client, report, turns: HashSet::new(), bar };
        for input in &inputs {
            job.import(input, self.signal).await?;
            job.bar.inc(input.bytes);
        }
        let Job { report, bar, .. } = job;
        if !report.items.is_empty() {
            bar.set_message("judging the runs");
            self.client.post::<serde_json::Value>("flush?only_imported=true", &()).await?;
        }
        bar.finish_and_clear();
        if self.client.json {
            term::print_json(&report)?
        } else {
            report.print()?
        }
        if report.is_failure() { Err(Failed.into()) } else { Ok(()) }
    }
}

/// Its methods fail only where the collector does. A file's faults go into the report.
struct Job<'a> {
    client: &'a Client,
    report: Report,
    /// The turns so far. A session that was forked or resumed repeats those of another.
    turns: HashSet<String>,
    bar: ProgressBar,
}

impl Job<'_> {
    async fn import(&mut self, input: &Input, signal: Option<Signal>) -> anyhow::Result<()> {
        let path = &input.path;
        let mut reader = match Reader::open(path, signal, clock::now()) {
            Ok(reader) => reader,
            Err(error) => {
                self.report.unread(input, &error);
                return Ok(());
            }
        };
        let mut faults = Vec::new();
        for found in reader.by_ref() {
            match found {
                Found::Request(saved) => self.send(saved, path).await?,
                Found::Session(session) => self.send_session(session, path).await?,
                Found::Fault(error) => faults.push(error),
            }
        }
        if reader.is_known {
            self.report.read(path, &faults, reader.passed_over);
        } else {
            let is_empty = input.bytes == 0 && path.is_file();
            let cause = if is_empty { anyhow!("the file is empty") } else { unknown_format() };
            self.report.unread(input, faults.first().unwrap_or(&cause));
        }
        Ok(())
    }

    async fn send_session(&mut self, session: Session, path: &Path) -> anyhow::Result<()> {
        let Session { mut turns, is_running } = session;
        turns.retain(|turn| self.turns.insert(turn.id.clone()));
        let all = turns.len();
        let turns = stored::without_stored(turns, self.client).await?;
        self.report.turns.new += turns.len();
        self.report.turns.stored += all - turns.len();
        self.report.turns.running += usize::from(is_running);
        for saved in Turn::requests(&turns) {
            self.send(saved, path).await?;
        }
        Ok(())
    }

    /// Sends it in parts, and in smaller ones where the collector asks for that.
    async fn send(&mut self, saved: Saved, path: &Path) -> anyhow::Result<()> {
        let mut parts = Envelope::decode(saved.protobuf)?.split(REQUEST_BYTES);
        parts.reverse();
        while let Some(part) = parts.pop() {
            let refusal = match self.post(saved.signal, &part).await? {
                Ok(reply) => {
                    self.report.taken(path, saved.signal, part.items(), &reply);
                    let items: usize = self.report.items.values().sum();
                    self.bar.set_message(counted(items, "item"));
                    continue;
                }
                Err(refusal) => refusal,
            };
            let half = part.encoded_len() / 2;
            match part.split(half) {
                halves if halves.len() > 1 && refusal.status == StatusCode::PAYLOAD_TOO_LARGE => {
                    parts.extend(halves.into_iter().rev());
                }
                _ => self.report.error(path, &refusal.into()),
            }
        }
        Ok(())
    }

    /// The inner error is a refusal of this request alone.
    async fn post(
        &self,
        signal: Signal,
        request: &Envelope,
    ) -> anyhow::Result<Result<ImportReply, Refused>> {
        let body = bytes::Bytes::from(request.encode_to_vec());
        let path = format!("import/{}", signal.as_str());
        for _ in 0..ATTEMPTS {
            let request = self.client.request(Method::POST, &path)?;
            let request = request.header("content-type", "application/x-protobuf");
            let refusal: Refused = match self.client.call(request.body(body.clone())).await {
                Ok(reply) => return Ok(Ok(reply)),
                Err(error) => error.downcast()?,
            };
            match refusal.status {
                StatusCode::SERVICE_UNAVAILABLE => sleep(Duration::from_secs(1)).await,
                StatusCode::TOO_MANY_REQUESTS => sleep(Duration::from_secs(10)).await,
                StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE => return Ok(Err(refusal)),
                _ => return Err(refusal.into()),
            }
        }
        bail!("the collector stays busy; `spanwarden doctor` says why")
    }
}
