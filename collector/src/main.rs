//! Spanwarden, an OpenTelemetry collector for AI agents. `docs/architecture.md` is the map.

mod cli;
mod demo;
mod mcp;

use std::process::ExitCode;

use clap::Parser;
use spanwarden_ingest::listen;

fn main() -> ExitCode {
    let _ = listen::crypto().install_default();
    let filter = tracing_subscriber::EnvFilter::try_from_env("SPANWARDEN_LOG");
    tracing_subscriber::fmt()
        .with_env_filter(filter.unwrap_or_else(|_| "spanwarden=info".into()))
        .with_writer(anstream::stderr)
        .with_target(false)
        .init();
    match cli::Cli::parse().run() {
        Ok(code) => code,
        Err(error) => {
            anstream::eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
