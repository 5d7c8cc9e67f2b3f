//! `spanwarden grafana`.

use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::ensure;
use serde_json::json;
use spanwarden_runtime::data_dir;
use spanwarden_runtime::project::Project;
use spanwarden_server::config::{Config, Listen};
use spanwarden_services::grafana::provision::Folder;
use spanwarden_services::grafana::push::Grafana;
use spanwarden_services::grafana::{self, Dashboard, DataSource, PLUGIN};

use super::settings::Instance;
use super::terminal::{self as term, say};

#[derive(clap::Subcommand)]
pub enum GrafanaCommand {
    /// Write the data source and the dashboards as Grafana's provisioning files
    Provision(Provision),
    /// Install the data source and the dashboards through Grafana's HTTP API
    Push(Push),
}

#[derive(clap::Args)]
pub struct Provision {
    /// Grafana's provisioning folder, such as /etc/grafana/provisioning
    dir: PathBuf,
    /// Where Grafana sees that folder, if it runs in a container [default: DIR]
    #[arg(long, value_name = "PATH")]
    mounted_at: Option<PathBuf>,
    /// Let any user read the file with the read-only password, as a container's user must
    #[arg(long)]
    readable_by_all: bool,
    #[command(flatten)]
    source: Source,
}

#[derive(clap::Args)]
pub struct Push {
    /// Grafana's URL, which may hold user:password
    #[arg(
        long,
        env = "GRAFANA_URL",
        hide_env_values = true,
        default_value = "http://127.0.0.1:3000"
    )]
    url: String,
    /// A service account's token
    #[arg(long, env = "GRAFANA_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Use this existing ClickHouse data source, and install only the dashboards
    #[arg(long, value_name = "UID", conflicts_with_all = ["host", "port"])]
    data_source: Option<String>,
    #[command(flatten)]
    source: Source,
}

/// The collector to show, and how Grafana reaches it.
#[derive(clap::Args)]
struct Source {
    #[command(flatten)]
    instance: Instance,
    /// The project to show; that Grafana can read no other
    #[arg(long, value_name = "NAME", default_value = "default")]
    project: Project,
    /// The collector's ClickHouse server, if `serve` is given one by this flag
    #[arg(long, value_name = "URL")]
    clickhouse_url: Option<String>,
    /// ClickHouse's host as Grafana reaches it, such as host.docker.internal
    #[arg(long, value_parser = host_name)]
    host: Option<String>,
    /// ClickHouse's port as Grafana reaches it, if something forwards it
    #[arg(long)]
    port: Option<u16>,
    /// The console as people reach it, for links [default: public_url, else the API's address]
    #[arg(long, value_name = "URL")]
    console_url: Option<url::Url>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn host_name(text: &str) -> Result<String, &'static str> {
    if text.parse::<IpAddr>().is_err() && url::Host::parse(text).is_err() {
        return Err("expected a name or an address alone, without a scheme or a port");
    }
    Ok(text.into())
}

impl GrafanaCommand {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Provision(command) => command.run(),
            Self::Push(command) => command.run().await,
        }
    }
}

impl Provision {
    fn run(self) -> anyhow::Result<()> {
        let config = self.source.config()?;
        let source = self.source.data_source(&config)?;
        let dashboards = self.source.dashboards(&config, &grafana::uid(&self.source.project))?;
        let folder = Folder {
            mounted_at: std::path::absolute(self.mounted_at.as_ref().unwrap_or(&self.dir))?,
            path: self.dir,
            readable_by_all: self.readable_by_all,
        };
        let files = folder.write(&source, &dashboards)?;
        let DataSource { host, port, login, .. } = &source;
        if self.source.json {
            let reply = json!({"files": files, "host": host, "port": port, "user": login.user});
            return term::print_json(&reply);
        }
        say!(
            "Wrote a data source and {} dashboards in {}.",
            dashboards.len(),
            folder.path.display()
        );
        say!(
            "Grafana will read ClickHouse at {host}:{port}, as the read-only user {}.",
            login.user
        );
        say!("Restart Grafana, or start it with:");
        say!("  GF_PATHS_PROVISIONING={}", folder.mounted_at.display());
        say!("  GF_PLUGINS_PREINSTALL={PLUGIN}");
        if !folder.readable_by_all {
            say!("Only the folder's group can read the data source; see --readable-by-all.");
        }
        Ok(())
    }
}

impl Push {
    async fn run(self) -> anyhow::Result<()> {
        let grafana = Grafana::at(&self.url, self.token)?;
        let config = self.source.config()?;
        let project = &self.source.project;
        let uid = &self.data_source.clone().unwrap_or_else(|| grafana::uid(project));
        let dashboards = self.source.dashboards(&config, uid)?;
        if self.data_source.is_none() {
            grafana.install_data_source(&self.source.data_source(&config)?).await?;
        }
        let urls = grafana.install_dashboards(project, &dashboards).await?;
        grafana.check_data_source(uid).await?;
        if self.source.json {
            return term::print_json(&json!({"data_source": uid, "dashboards": urls}));
        }
        let rows: Vec<Vec<String>> = (dashboards.into_iter().zip(urls))
            .map(|(dashboard, url)| vec![dashboard.title, term::plain(&url)])
            .collect();
        term::print_table(&["DASHBOARD", "URL"], &rows)
    }
}

impl Source {
    fn config(&self) -> anyhow::Result<Config> {
        let mut config = self.instance.config()?;
        config.clickhouse.url =
            self.clickhouse_url.clone().map(Into::into).or(config.clickhouse.url);
        let project = &self.project;
        ensure!(
            config.projects().contains(project),
            "the config has no project {project}; pass the --config that `serve` is given"
        );
        Ok(config.of(project))
    }

    fn dashboards(&self, config: &Config, data_source: &str) -> anyhow::Result<Vec<Dashboard>> {
        let console = self.project.url(&self.console_url(config)?);
        grafana::dashboards(&self.project, &console, data_source)
    }

    fn data_source(&self, config: &Config) -> anyhow::Result<DataSource> {
        let is_embedded = config.clickhouse.url.is_none();
        if is_embedded && !config.data_dir()?.join("journal").exists() {
            anstream::eprintln!(
                "note: no collector has run in {} yet; if yours is elsewhere, pass its --config or --data-dir",
                config.data_dir()?.display()
            );
        }
        let mut source = DataSource::of(&config.clickhouse, &config.data_dir()?, &self.project)?;
        source.host = self.host.clone().unwrap_or(source.host);
        source.port = self.port.unwrap_or(source.port);
        let is_loopback = matches!(source.host.as_str(), "127.0.0.1" | "localhost");
        if is_embedded && !is_loopback && config.clickhouse.reader_host.is_none() {
            anstream::eprintln!(
                "note: the embedded ClickHouse listens on 127.0.0.1 alone; to be reached as {}, it needs clickhouse.reader_host",
                source.host
            );
        }
        Ok(source)
    }

    fn console_url(&self, config: &Config) -> anyhow::Result<String> {
        let named = self.console_url.clone().map(String::from).or(config.public_url.clone());
        if let Some(url) = named {
            return Ok(url.trim_end_matches('/').into());
        }
        let running: Option<Listen> =
            data_dir::read_json(&config.data_dir()?.join("addresses.json"))?;
        Ok(config.url_of(running.unwrap_or(config.listen).api))
    }
}
