//! `spanwarden export`.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use reqwest::Method;
use spanwarden_store::runs::RunFilter;
use spanwarden_wire::Signal;

use super::client::Client;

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
        // The API takes an empty value for no filter, so an unset variable would export everyone.
        let filters = serde_json::to_value(&self.filter)?;
        if let Some((name, _)) = filters.as_object().into_iter().flatten().find(|it| it.1 == "") {
            bail!("{name}: the filter is empty");
        }
        let Some(path) = self.output.as_deref().filter(|path| *path != Path::new("-")) else {
            return self.write(&mut std::io::stdout()).await;
        };
        let cannot_write = || format!("cannot write {}", path.display());
        // A rename would put a file in the place of a link, a pipe or a device.
        if path.symlink_metadata().is_ok_and(|it| !it.is_file()) {
            return self.write(&mut File::create(path).with_context(cannot_write)?).await;
        }
        // The file appears only when it is whole.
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
        let mut written = 0;
        for filter in filters {
            let request = self
                .client
                .request(Method::GET, "export")?
                .query(&filter)
                .query(&[("protobuf", self.protobuf)]);
            let mut response = self.client.send(request.query(&[("signal", self.signal)])).await?;
            while let Some(chunk) = response.chunk().await.context("the export broke off")? {
                out.write_all(&chunk)?;
                written += chunk.len();
            }
        }
        if written == 0 {
            anstream::eprintln!("Nothing matches, so the export is empty.");
        }
        Ok(out.flush()?)
    }
}
