//! `spanwarden export` and `spanwarden erase`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;
use reqwest::Method;

use super::client::Client;
use super::terminal::{self as term, say};
use crate::api::{EraseRequest, Erased};
use crate::store::erase::Subject;
use crate::store::runs::RunFilter;
use crate::wire::Signal;

#[derive(clap::Args)]
pub struct Export {
    /// Runs' ids, or enough of their start. With no run and no filter, everything is exported
    runs: Vec<String>,
    /// A file to write in place of stdout
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Only this signal
    #[arg(long)]
    signal: Option<Signal>,
    /// Write one protobuf request in place of JSON lines
    #[arg(long, requires = "signal")]
    protobuf: bool,
    #[command(flatten)]
    filter: RunFilter,
    #[command(flatten)]
    client: Client,
}

impl Export {
    pub async fn run(self) -> anyhow::Result<()> {
        let Some(path) = &self.output else { return self.write(&mut std::io::stdout()).await };
        // The file appears only when it is whole.
        let cannot_write = || format!("cannot write {}", path.display());
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))
            .with_context(cannot_write)?;
        self.write(&mut file).await?;
        file.persist(path).with_context(cannot_write)?;
        Ok(())
    }

    async fn write(&self, out: &mut impl Write) -> anyhow::Result<()> {
        let mut filters = Vec::new();
        for prefix in &self.runs {
            let id = self.client.run(prefix).await?.summary.trace_id;
            filters.push(RunFilter { id: Some(id.to_string()), ..self.filter.clone() });
        }
        if filters.is_empty() {
            filters.push(self.filter.clone());
        }
        for filter in filters {
            let request = self
                .client
                .request(Method::GET, "export")?
                .query(&filter)
                .query(&[("protobuf", self.protobuf)]);
            let mut response = self.client.send(request.query(&[("signal", self.signal)])).await?;
            while let Some(chunk) = response.chunk().await.context("the export broke off")? {
                out.write_all(&chunk)?;
            }
        }
        Ok(out.flush()?)
    }
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Whose {
    /// A run's id, or enough of its start
    #[arg(long)]
    run: Option<String>,
    /// A conversation or session id
    #[arg(long)]
    conversation: Option<String>,
    /// A user id
    #[arg(long)]
    user: Option<String>,
    /// A tenant id
    #[arg(long)]
    tenant: Option<String>,
}

#[derive(clap::Args)]
pub struct Erase {
    #[command(flatten)]
    whose: Whose,
    /// Count what would go, and erase nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    client: Client,
}

impl Erase {
    pub async fn run(self) -> anyhow::Result<()> {
        let Whose { run, conversation, user, tenant } = self.whose;
        let subject = match run {
            Some(prefix) => Some(Subject::Run(self.client.resolve(&prefix).await?)),
            None => conversation
                .map(Subject::Conversation)
                .or(user.map(Subject::User))
                .or(tenant.map(Subject::Tenant)),
        };
        let request = EraseRequest {
            subject: subject.context("say whose data to erase")?,
            dry_run: self.dry_run,
        };
        let erased: Erased = self.client.post("erase", &request).await?;
        if self.client.json {
            return term::print_json(&erased);
        }
        if erased.rows.is_empty() {
            say!("Nothing is stored of that.");
            return Ok(());
        }
        let rows: Vec<Vec<String>> = erased
            .rows
            .iter()
            .map(|(kind, count)| vec![term::line(kind, 40), count.to_string()])
            .collect();
        term::print_table(&["KIND", "ROWS"], &rows)?;
        say!("{}", if erased.dry_run { "These would be erased. Nothing was." } else { "Erased." });
        Ok(())
    }
}
