//! Spanwarden, an OpenTelemetry collector for AI agents. `docs/architecture.md` is the map.

mod alert;
mod api;
mod auth;
mod cli;
mod clock;
mod collector;
mod config;
mod control;
mod data_dir;
mod demo;
mod drift;
mod erase;
mod events;
mod feedback;
mod fix;
mod forward;
mod grafana;
mod ignores;
mod import;
mod journal;
mod learn;
mod listen;
mod mcp;
mod normal;
mod outbound;
mod pipeline;
mod receive;
mod replay;
mod serve;
mod status;
mod store;
mod wire;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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
