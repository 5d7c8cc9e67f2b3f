//! What `serve` prints once it is ready.

use std::io::{IsTerminal, Write};
use std::path::Path;

use spanwarden_runtime::caller::Role;
use spanwarden_store::{Connection, Place};

use crate::access::tokens;
use crate::collector::Collector;
use crate::config::{Config, Listen};

pub fn print(
    collector: &Collector,
    config: &Config,
    data_dir: &Path,
    connection: &Connection,
) -> anyhow::Result<()> {
    let (bold, bound) = (anstyle::Style::new().bold(), collector.addresses);
    let mut text = format!("{bold}Spanwarden is ready.{bold:#}\n\n");
    let mut row = |label: &str, value: &str| text += &format!("  {label:<23}{value}\n");

    let endpoint = config.url_of(bound.otlp_http);
    row("Point an agent at it", &format!("export OTEL_EXPORTER_OTLP_ENDPOINT={endpoint}"));
    if !collector.access.is_open(Role::Ingest) {
        row("", "export OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20INGEST_TOKEN");
    }
    row("", &format!("(gRPC exporters: {})", config.url_of(bound.otlp_grpc)));
    row("Open", &format!("{bold}{}{bold:#}", collector.public_url));
    row("Or in a terminal", "spanwarden runs, spanwarden tail, spanwarden doctor");
    let api = config.url_of(bound.api);
    if api != format!("http://{}", Listen::default().api) {
        row("", &format!("after export SPANWARDEN_API={api}"));
    }
    let place = match connection.place {
        Place::Embedded => "embedded",
        Place::Server => &connection.url,
        Place::Nowhere => "none, forwarding only",
    };
    let folder = data_dir.display();
    row("Data", &format!("{folder} (ClickHouse: {place})"));
    if let [_, others @ ..] = &config.projects()[..]
        && !others.is_empty()
    {
        let names: Vec<String> = others.iter().map(ToString::to_string).collect();
        row("Other projects", &names.join(", "));
    }
    // Only a person sees the token: it must not land in a log.
    if !collector.access.has_operator() && std::io::stdout().is_terminal() {
        let token = tokens::new_operator_token(data_dir)?;
        row("Operator token", &format!("{token} (approves and stops; shown once)"));
    } else if config.auth.operate_token_sha256.is_none() {
        let flag = config.data_dir.as_ref().map(|_| format!(" --data-dir {folder}"));
        let command = format!("spanwarden token{}", flag.unwrap_or_default());
        row("Operator token", &format!("`{command}` makes a new one, for approving and stopping"));
    }
    // That nobody reads this is no reason to stop collecting.
    let _ = writeln!(anstream::stdout(), "{text}");
    Ok(())
}
