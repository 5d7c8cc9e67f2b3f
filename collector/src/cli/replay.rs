//! `spanwarden record` and `spanwarden replay`.

use std::io::{IsTerminal, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use reqwest::Method;
use spanwarden_server::config::Config;
use spanwarden_services::replay::record::Expecting;
use spanwarden_services::replay::suite::{self, PassRate, Plan};
use spanwarden_services::replay::{Agent, CaseResult, Fault, Recording, junit};

use super::client::Client;
use super::terminal::{self as term, DIM, Failed, GREEN, RED, line, paint, plain, say};

const OUTPUT_LINES: usize = 15;

#[derive(clap::Args)]
pub struct Record {
    /// A trace id, or the start of one
    #[arg(required = true)]
    runs: Vec<String>,
    /// A .yaml file, a folder, or - for standard output
    #[arg(long, short, value_name = "PATH", default_value = ".")]
    output: PathBuf,
    /// What the expectations describe
    #[arg(long, value_enum, default_value_t)]
    expect: Expecting,
    /// Replace a file that exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    client: Client,
}

impl Record {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut recordings = Vec::new();
        for id in &self.runs {
            let path = format!("runs/{}/recording", self.client.resolve(id).await?);
            let request =
                self.client.request(Method::GET, &path)?.query(&[("expect", self.expect)]);
            recordings.push(Recording::parse(&self.client.send(request).await?.text().await?)?);
        }
        let to_stdout = self.output == Path::new("-");
        let is_file = self.output.extension().is_some() && !self.output.is_dir();
        ensure!(
            recordings.len() == 1 || !(to_stdout || is_file),
            "several recordings need a folder as --output"
        );
        if to_stdout {
            let (text, mut out) = (recordings[0].to_text()?, std::io::stdout());
            let text = if out.is_terminal() { plain(&text) } else { text };
            return Ok(out.write_all(text.as_bytes())?);
        }
        let mut files = Vec::new();
        for recording in &recordings {
            let path =
                if is_file { self.output.clone() } else { self.output.join(recording.file_name()) };
            self.save(recording, &path).with_context(|| path.display().to_string())?;
            if !self.client.json {
                say!(
                    "Recorded {} in {}",
                    term::counted(recording.steps.len(), "step"),
                    path.display()
                );
                for note in &recording.notes {
                    say!("  {note}");
                }
            }
            files.push(
                serde_json::json!({"file": path, "run": recording.run, "notes": recording.notes}),
            );
        }
        if self.client.json {
            term::print_json(&serde_json::json!({"recordings": files}))?;
        }
        Ok(())
    }

    fn save(&self, recording: &Recording, path: &Path) -> anyhow::Result<()> {
        ensure!(self.force || !path.exists(), "it exists, and may hold edits; --force replaces it");
        path.parent().map(std::fs::create_dir_all).transpose()?;
        Ok(std::fs::write(path, recording.to_text()?)?)
    }
}

#[derive(clap::Args)]
pub struct Replay {
    /// Recordings, or folders of them
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,
    /// Let the agent talk to its real model, and serve only the tools' results
    #[arg(long)]
    live: bool,
    /// Make each tool fail once: with an error, a time-out, or (by default) each in turn
    #[arg(
        long,
        value_name = "FAULTS",
        value_delimiter = ',',
        num_args = 0..,
        require_equals = true,
        default_missing_value = "error,timeout"
    )]
    drill: Vec<Fault>,
    /// Drill only this tool; may be repeated
    #[arg(long, value_name = "NAME", requires = "drill")]
    drill_tool: Vec<String>,
    /// Exit with 1 if fewer pass
    #[arg(long, value_name = "PERCENT", default_value = "95%")]
    min_pass_rate: PassRate,
    /// Write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// For each run of the command
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// Run each case this often, as a live model varies
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u16).range(1..=1000))]
    repeat: u16,
    /// Cases to run at once
    #[arg(long, short, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    /// The collector's config, for its detection settings and prices
    #[arg(long, value_name = "FILE", env = "SPANWARDEN_CONFIG")]
    config: Option<PathBuf>,
    /// Show the command's output for cases that pass too
    #[arg(long, short)]
    verbose: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The command that runs your agent on the task in SPANWARDEN_TASK
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

impl Replay {
    pub async fn run(self) -> anyhow::Result<()> {
        let agent = Agent {
            command: self.command,
            folder: std::env::current_dir()?,
            timeout: self.timeout,
            tuning: Arc::new(Config::load(self.config.as_deref())?.tuning("replay")?),
        };
        let plan = Plan {
            live: self.live,
            faults: self.drill,
            drill_tools: self.drill_tool,
            repeat: self.repeat.into(),
            jobs: self.jobs.get(),
            min_pass_rate: self.min_pass_rate,
        };
        let show =
            |it: &CaseResult| if self.json { Ok(()) } else { print_verdict(it, self.verbose) };
        let report = plan.run(&suite::find(&self.paths)?, &agent, show).await?;
        if let Some(path) = &self.junit {
            path.parent().map(std::fs::create_dir_all).transpose()?;
            std::fs::write(path, junit::xml(&report))
                .with_context(|| path.display().to_string())?;
        }
        if self.json {
            term::print_json(&report)?;
        } else {
            say!("{}", report.summary());
        }
        if report.ok { Ok(()) } else { Err(Failed.into()) }
    }
}

fn print_verdict(verdict: &CaseResult, verbose: bool) -> anyhow::Result<()> {
    let word = if verdict.passed { paint(GREEN, "PASS") } else { paint(RED.bold(), "FAIL") };
    let time = term::duration(Duration::from_secs_f64(verdict.seconds));
    say!("{word} {} {}", line(&verdict.name, 200), paint(DIM, time));
    for text in plain(&verdict.explain()).lines() {
        match text.chars().next() {
            Some('-') => say!("  {}", paint(RED, text)),
            Some('+') => say!("  {}", paint(GREEN, text)),
            _ => say!("  {text}"),
        }
    }
    if verbose || !verdict.passed {
        let output = plain(&verdict.output);
        let skipped = if verbose { 0 } else { output.lines().count().saturating_sub(OUTPUT_LINES) };
        for text in output.lines().skip(skipped) {
            say!("  {}", paint(DIM, format!("| {text}")));
        }
    }
    Ok(())
}
