//! `spanwarden config`, `token` and `fetch-engine`.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use spanwarden_ingest::listen;
use spanwarden_runtime::data_dir;
use spanwarden_runtime::project::Project;
use spanwarden_server::access::tokens;
use spanwarden_server::config::Config;
use spanwarden_store::Connection;

use super::terminal::{self as term, Failed, say};

#[derive(clap::Subcommand)]
pub enum ConfigCommand {
    /// Check a config file without starting anything
    Check {
        /// The config file
        #[arg(required_unless_present = "config")]
        file: Option<PathBuf>,
        /// The file, as `serve` takes it
        #[arg(long, value_name = "FILE", env = "SPANWARDEN_CONFIG")]
        config: Option<PathBuf>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

impl ConfigCommand {
    pub fn run(self) -> anyhow::Result<()> {
        let Self::Check { file, config, json } = self;
        let path = file.or(config).context("name a config file")?;
        let outcome = Config::load(Some(&path))
            .and_then(|config| check(config).with_context(|| path.display().to_string()));
        if json {
            let text = outcome.as_ref().err().map(|error| format!("{error:#}")).unwrap_or_default();
            let problems: Vec<&str> = text.lines().collect();
            term::print_json(
                &serde_json::json!({"valid": problems.is_empty(), "problems": problems}),
            )?;
            return outcome.map_err(|_| Failed.into());
        }
        outcome?;
        say!("{} is valid.", path.display());
        Ok(())
    }
}

fn check(config: Config) -> anyhow::Result<()> {
    Connection::to_server(&config.clickhouse, &Project::default())?;
    config.tls.as_ref().map(listen::acceptor).transpose()?;
    let load =
        |it: &Project| spanwarden_services::alert::rule::load(&config.of(it).alerts).map(drop);
    let rules = config.projects().iter().try_for_each(load);
    match (config.tunings("").map(drop), rules) {
        (Err(first), Err(second)) => anyhow::bail!("{first:#}\n{second:#}"),
        (settings, rules) => settings.and(rules),
    }
}

/// Names a collector on this machine, as `serve` was told.
#[derive(clap::Args)]
pub struct Instance {
    /// The collector's config file
    #[arg(long, value_name = "FILE", env = "SPANWARDEN_CONFIG", global = true)]
    config: Option<PathBuf>,
    /// The collector's data folder
    #[arg(long, value_name = "DIR", global = true)]
    data_dir: Option<PathBuf>,
}

impl Instance {
    pub fn config(&self) -> anyhow::Result<Config> {
        let config = Config::load(self.config.as_deref())?;
        Ok(Config { data_dir: self.data_dir.clone().or(config.data_dir), ..config })
    }
}

#[derive(clap::Args)]
pub struct Token {
    #[command(flatten)]
    instance: Instance,
}

impl Token {
    pub fn run(self) -> anyhow::Result<()> {
        let config = self.instance.config()?;
        ensure!(
            config.auth.operate_token_sha256.is_none(),
            "the config sets auth.operate_token_sha256; change it there"
        );
        let folder = data_dir::make_private(&config.data_dir()?)?;
        say!("{}", tokens::new_operator_token(&folder)?);
        anstream::eprintln!(
            "This is the operator token for {}. Keep it from your agents; it is not shown again.",
            folder.display()
        );
        if !data_dir::was_served(&folder) {
            anstream::eprintln!(
                "No collector has used that folder yet. For one that runs, give the --data-dir or --config that `serve` was given."
            );
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct FetchEngine {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl FetchEngine {
    pub fn run(self) -> anyhow::Result<()> {
        let library = spanwarden_store::engine::library::find(None)?;
        if self.json {
            return term::print_json(&serde_json::json!({"library": library}));
        }
        say!("{}", library.display());
        Ok(())
    }
}
