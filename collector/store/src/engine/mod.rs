//! The embedded ClickHouse: the real engine, as a supervised child process.

mod access;
pub mod child;
mod confine;
pub mod library;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod writes;

use std::fs::{self, File};
use std::net::{IpAddr, Ipv4Addr};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, bail};
use sha2::{Digest, Sha256};
use spanwarden_runtime::data_dir;
use spanwarden_runtime::project::Project;
use tokio::process::{Child, Command};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

pub use access::Access;

use super::untrusted::QUERY_MEMORY;
use super::{Connection, DATABASE, Login};
use crate::Settings;

const FOLDER: &str = "engine";
const ACCESS_FILE: &str = "access.json";
const LOG_FILE: &str = "engine.log";
/// The engine of a collector that was just killed may still hold the ports and the data.
const START_ATTEMPTS: u32 = 10;
const START_TIMEOUT: Duration = Duration::from_mins(5);
/// The engine's exit status when its disk refuses a write: `EX_IOERR`.
const CANNOT_WRITE: i32 = 74;
/// For clients that connect as the reader themselves. Grafana sends its own time-out.
pub(super) const LONGEST_QUERY_SECONDS: u64 = 600;
/// For all of one reader's queries together, in memory and again in temporary files.
const READER_BYTES: u64 = 2 * QUERY_MEMORY;

fn is_for_the_engine(variable: &std::ffi::OsStr) -> bool {
    variable.to_str().is_some_and(|name| {
        name.starts_with("CLICKHOUSE_") || matches!(name, "LD_LIBRARY_PATH" | "TMPDIR")
    })
}

pub struct Engine {
    library: PathBuf,
    folder: PathBuf,
    access: Access,
}

impl Engine {
    /// Fetches the library if need be, and writes the engine's config.
    pub fn prepare(
        data_dir: &Path,
        settings: &Settings,
        projects: &[Project],
    ) -> anyhow::Result<Self> {
        let library = library::find(settings.library.as_deref())?;
        let (folder, access) = (data_dir.join(FOLDER), Access::claim(data_dir, projects)?);
        let loopback = IpAddr::from(Ipv4Addr::LOCALHOST);
        let hosts = match settings.reader_host {
            Some(host) if host.is_unspecified() => vec![host],
            Some(host) if host != loopback => vec![loopback, host],
            _ => vec![loopback],
        };
        let hosts: Vec<String> =
            hosts.iter().map(|host| format!("<listen_host>{host}</listen_host>")).collect();
        let config = include_str!("config.xml")
            .replace("{listen_hosts}", &hosts.concat())
            .replace("{http_port}", &access.http_port.to_string())
            .replace("{tcp_port}", &access.tcp_port.to_string());
        let reader = |project: &Project| {
            let Login { user, password } = access.reader(project);
            include_str!("reader.xml")
                .replace("{user}", &user)
                .replace("{hash}", &hex::encode(Sha256::digest(password.expose())))
                .replace("{database}", &project.identifier(DATABASE))
        };
        let users = include_str!("users.xml")
            .replace("{longest_query}", &LONGEST_QUERY_SECONDS.to_string())
            .replace("{query_memory}", &QUERY_MEMORY.to_string())
            .replace("{reader_memory}", &READER_BYTES.to_string())
            .replace("{writer_hash}", &hex::encode(Sha256::digest(&access.writer_password)))
            .replace("{readers}\n", &String::from_iter(projects.iter().map(reader)));
        // Left alone when unchanged, so that a collector on a full disk still starts.
        for (name, text) in [("config.xml", config), ("users.xml", users)] {
            if fs::read_to_string(folder.join(name)).ok().as_ref() != Some(&text) {
                data_dir::write(&folder.join(name), text.as_bytes())?;
            }
        }
        Ok(Self { library, folder, access })
    }

    pub fn connection(&self, project: &Project) -> Connection {
        self.access.connection(project)
    }

    /// Returns once the engine answers.
    pub async fn start(&self) -> anyhow::Result<Child> {
        for _ in 0..START_ATTEMPTS {
            // /proc/self/exe still runs after an upgrade has replaced the file.
            let this_program = if cfg!(target_os = "linux") {
                "/proc/self/exe".into()
            } else {
                std::env::current_exe()?
            };
            let mut child = Command::new(this_program)
                .arg0("spanwarden")
                .arg("engine")
                .args([&self.library, &self.folder])
                // The collector's own variables hold its tokens.
                .env_clear()
                .envs(std::env::vars_os().filter(|(name, _)| is_for_the_engine(name)))
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(File::create(self.folder.join(LOG_FILE))?)
                // Ctrl-C is for the collector, which needs the engine while it drains.
                .process_group(0)
                .kill_on_drop(true)
                .spawn()
                .context("cannot start the engine")?;
            if self.answers(&mut child).await? {
                self.prove_closed().await?;
                let log = self.log();
                for (_, warning) in log.lines().filter_map(|line| line.split_once(" WARN ")) {
                    tracing::warn!("{warning}");
                }
                return Ok(child);
            }
            sleep(Duration::from_millis(300)).await;
        }
        bail!(
            "the embedded ClickHouse does not start (its ports, {} and {}, are set in {}): {}",
            self.access.http_port,
            self.access.tcp_port,
            self.folder.join(ACCESS_FILE).display(),
            self.log().trim()
        )
    }

    /// What keeps clients out rests on the library's ways, and another copy may have others.
    async fn prove_closed(&self) -> anyhow::Result<()> {
        let connection = self.connection(&Project::default());
        // A file that Landlock lets it read, so that the first wall is what is tried.
        let read_file = (connection.client(&self.access.reader(&connection.project)))
            .query("SELECT file(?)")
            .bind(self.folder.join("config.xml").to_string_lossy());
        let nobody = Login { user: "default".into(), password: String::new().into() };
        let no_password = connection.client(&nobody).query("SELECT 1");
        for (attempt, what) in
            [(read_file, "its reader read a file"), (no_password, "a client in without a password")]
        {
            match attempt.execute().await {
                Err(clickhouse::error::Error::BadResponse(_)) => {}
                Err(error) => return Err(error).context("cannot try the embedded ClickHouse"),
                Ok(()) => bail!(
                    "{} lets {what}, so it is not used; leave out clickhouse.library, and any settings \
                     of yours in {}",
                    self.library.display(),
                    self.folder.display()
                ),
            }
        }
        Ok(())
    }

    /// What the latest engine has complained of.
    fn log(&self) -> String {
        fs::read_to_string(self.folder.join(LOG_FILE)).unwrap_or_default()
    }

    /// False if the engine ended first, or could not listen, after which it waits at its prompt.
    async fn answers(&self, child: &mut Child) -> anyhow::Result<bool> {
        let connection = self.connection(&Project::default());
        let client = connection.client(&connection.writer);
        let deadline = Instant::now() + START_TIMEOUT;
        while child.try_wait()?.is_none() && !self.log().contains("DB::Exception") {
            let ping =
                tokio::time::timeout(Duration::from_secs(5), client.query("SELECT 1").execute());
            if matches!(ping.await, Ok(Ok(()))) {
                return Ok(true);
            }
            if Instant::now() > deadline {
                bail!("the embedded ClickHouse did not answer within {START_TIMEOUT:?}");
            }
            sleep(Duration::from_millis(25)).await;
        }
        Ok(false)
    }

    /// Restarts the engine whenever it ends, until `stop`.
    pub async fn supervise(self, mut child: Child, stop: CancellationToken) {
        loop {
            // Waiting would close stdin, which ends the engine.
            let lifeline = child.stdin.take();
            let Some(ended) = stop.run_until_cancelled(child.wait()).await else {
                drop(lifeline);
                let _ = tokio::time::timeout(Duration::from_secs(5), child.wait()).await;
                return;
            };
            let why = self.log().lines().take(4).collect::<Vec<_>>().join("\n");
            let how = match ended {
                Ok(status) if status.code() == Some(CANNOT_WRITE) => {
                    "its disk refused a write".into()
                }
                Ok(status) => status.to_string(),
                Err(error) => error.to_string(),
            };
            tracing::warn!("the embedded ClickHouse ended ({how}); starting it again\n{why}");
            child = loop {
                match stop.run_until_cancelled(self.start()).await {
                    None => return,
                    Some(Ok(child)) => break child,
                    Some(Err(error)) => tracing::error!("{error:#}"),
                }
                sleep(Duration::from_secs(2)).await;
            };
        }
    }
}
