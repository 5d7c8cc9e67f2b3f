//! `spanwarden serve`: starts the parts in order, and drains them on a signal.

mod demo;
mod disk;
mod project;
mod state_files;
mod token_log;
mod welcome;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use futures_util::future::{join_all, try_join_all};
use spanwarden_ingest::listen::Listener;
use spanwarden_ingest::receive;
use spanwarden_runtime::data_dir::{self, DataDir};
use spanwarden_runtime::project::Project;
use spanwarden_services::alert;
use spanwarden_store::Connection;
use spanwarden_store::engine::Engine;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::demo::Stage;
use self::project::{Host, Opened};
use crate::access::Access;
use crate::api;
use crate::collector::Shared;
use crate::config::{Config, Listen, Reloadable};

/// With the time to drain, under the 30 seconds that Kubernetes allows.
const REQUESTS_GRACE: Duration = Duration::from_secs(5);

#[derive(Clone, clap::Args)]
pub struct Flags {
    /// A YAML config file; rules, prices and masking reload when it changes
    #[arg(long, value_name = "FILE", env = "SPANWARDEN_CONFIG")]
    config: Option<PathBuf>,
    /// Where the journal and the embedded ClickHouse live [default: ~/.local/share/spanwarden]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// A ClickHouse server to use in place of the embedded one: http[s]://user:password@host:port
    #[arg(long, value_name = "URL")]
    clickhouse_url: Option<String>,
    /// That server's read-only user, which runs users' own SQL
    #[arg(
        long,
        value_name = "USER:PASSWORD",
        env = "SPANWARDEN_CLICKHOUSE_READER",
        hide_env_values = true
    )]
    clickhouse_reader: Option<String>,
    /// Where OTLP over gRPC is received [default: 127.0.0.1:4317]
    #[arg(long, value_name = "IP:PORT")]
    otlp_grpc: Option<SocketAddr>,
    /// Where OTLP over HTTP is received [default: 127.0.0.1:4318]
    #[arg(long, value_name = "IP:PORT")]
    otlp_http: Option<SocketAddr>,
    /// The API and the console [default: 127.0.0.1:4320]
    #[arg(long, value_name = "IP:PORT")]
    api: Option<SocketAddr>,
    /// Send the runs of a few made-up agents, marked as demo data: the last day's, then live ones
    #[arg(long)]
    demo: bool,
}

impl Flags {
    /// The config file under the flags.
    fn config(&self) -> anyhow::Result<Config> {
        let mut config = Config::load(self.config.as_deref())?;
        config.data_dir = self.data_dir.clone().or(config.data_dir);
        config.clickhouse.url =
            self.clickhouse_url.clone().map(Into::into).or(config.clickhouse.url);
        if let Some(login) = &self.clickhouse_reader {
            let (user, password) = login.split_once(':').unwrap_or((login, ""));
            config.clickhouse.reader_user = Some(user.into());
            config.clickhouse.reader_password = Some(password.to_owned().into());
        }
        let listen = config.listen;
        config.listen = Listen {
            otlp_grpc: self.otlp_grpc.unwrap_or(listen.otlp_grpc),
            otlp_http: self.otlp_http.unwrap_or(listen.otlp_http),
            api: self.api.unwrap_or(listen.api),
        };
        Ok(config)
    }
}

struct Listeners {
    grpc: Listener,
    http: Listener,
    api: Listener,
}

impl Listeners {
    async fn bind(config: &Config) -> anyhow::Result<(Self, Listen)> {
        let (listen, tls) = (config.listen, config.tls.as_ref());
        let grpc = Listener::bind(listen.otlp_grpc, "--otlp-grpc", tls).await?;
        let http = Listener::bind(listen.otlp_http, "--otlp-http", tls).await?;
        let api = Listener::bind(listen.api, "--api", tls).await?;
        let bound =
            Listen { otlp_grpc: grpc.address()?, otlp_http: http.address()?, api: api.address()? };
        Ok((Self { grpc, http, api }, bound))
    }

    fn serve(self, projects: &[Shared]) -> TaskTracker {
        let (servers, default) = (TaskTracker::new(), &projects[0]);
        let by_project = |router: &dyn Fn(&Shared) -> Router| {
            let routers = projects.iter().map(|it| (it.store.project().clone(), router(it)));
            api::by_project(default.access.clone(), routers.collect())
        };
        let gate = |it: &Shared| api::grpc_gate::router(it.clone());
        let grpc = by_project(&|it| receive::grpc::router(it.receiver.clone()).merge(gate(it)));
        let http = by_project(&|it| receive::http::router(it.receiver.clone()));
        let api = by_project(&|it| api::router(it.clone()).merge(gate(it)));
        let (status, stop) = (&default.status, &default.stopping);
        servers.spawn(self.grpc.reporting_to(status).serve(grpc, stop.clone()));
        servers.spawn(self.http.reporting_to(status).serve(http, stop.clone()));
        servers.spawn(self.api.serve(api, stop.clone()));
        servers.close();
        servers
    }
}

/// Starts the demo's agents, and returns at once.
pub type StartDemo = fn(Stage) -> anyhow::Result<()>;

/// Not `async`, because a future's code is compiled into the crate that awaits it, and the
/// command line is built without optimisation.
pub fn run(flags: Flags, start_demo: StartDemo) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(until_stopped(flags, start_demo));
    // The pipeline's thread uses the runtime's timers until the process ends, and a write to an
    // absent ClickHouse would never finish. What it holds is safe in the journal.
    std::mem::forget(runtime);
    outcome
}

async fn until_stopped(flags: Flags, start_demo: StartDemo) -> anyhow::Result<()> {
    let config = flags.config()?;
    let data_dir = DataDir::open(&config.data_dir()?)?;
    let addresses_file = data_dir.join("addresses.json");
    let _ = std::fs::remove_file(&addresses_file);
    state_files::put_damaged_aside(data_dir.path())?;
    let settings = follow_config(&flags, &config, &data_dir)?;
    let (listeners, bound) = Listeners::bind(&config).await?;
    let public_url = config.public_url.clone().unwrap_or_else(|| config.url_of(bound.api));
    let public_url = public_url.trim_end_matches('/').to_owned();
    let (auth, exposed) = (settings.auth.subscribe(), config.listen.exposed());
    let access = Arc::new(Access::new(auth, data_dir.path(), exposed, &public_url)?);

    let stop_engine = CancellationToken::new();
    let (connections, engine) = connect(&config, &data_dir, &stop_engine).await?;
    let mut opened = Vec::new();
    for (project, connection) in config.projects().iter().zip(&connections) {
        let (folder, settings) = (project.folder(data_dir.path()), &settings.projects[project]);
        opened.push(Opened::new(config.of(project), settings.clone(), &folder, connection)?);
    }
    let audits = opened.iter().map(|it| (it.project().clone(), it.audit.clone()));
    let host = Host {
        access: access.clone(),
        audits: Arc::new(audits.collect()),
        addresses: bound,
        public_url,
        own_files: [Some(config.data_dir()?), flags.config.clone()].into_iter().flatten().collect(),
        stopping: CancellationToken::new(),
    };
    let started = try_join_all(opened.into_iter().map(|it| it.start(&host))).await?;
    let (mut projects, mut alerting, mut works) = (Vec::new(), Vec::new(), JoinSet::new());
    for (collector, work) in started {
        alerting.push(alert::start(&collector.alerting, &collector.events));
        works.spawn(work);
        projects.push(collector);
    }
    tokio::spawn(token_log::follow(access.clone(), projects.clone()));

    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let servers = listeners.serve(&projects);
    if let Err(error) = data_dir::write_json(&addresses_file, &bound) {
        tracing::warn!("{error:#}");
    }
    welcome::print(&projects[0], &config, data_dir.path(), &connections[0])?;
    // Starting frees a few megabytes, which an idle allocator would keep.
    mimalloc::collect(true);
    if flags.demo {
        let (token, stopping) = (access.own_token.clone(), host.stopping.clone());
        let first_start = demo::first_start(&data_dir)?;
        start_demo(Stage { config, bound, token, first_start, stopping })?;
    }

    let outcome = tokio::select! {
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        Some(failed) = works.join_next() => failed?,
    };
    works.detach_all();
    host.stopping.cancel();
    let _ = std::fs::remove_file(&addresses_file);
    let drain = async {
        let _ = timeout(REQUESTS_GRACE, servers.wait()).await;
        join_all(projects.iter().map(|collector| project::drain(collector))).await
    };
    tokio::select! {
        _ = drain => {}
        _ = interrupt.recv() => {}
    }
    join_all(alerting.into_iter().map(|it| it.stop())).await;
    projects.iter().for_each(|collector| collector.status.stop_reporting());
    stop_engine.cancel();
    if let Some(engine) = engine {
        engine.await?;
    }
    outcome
}

fn follow_config(flags: &Flags, config: &Config, data_dir: &DataDir) -> anyhow::Result<Reloadable> {
    let key = match &config.fingerprint_key {
        Some(key) => key.expose().to_owned(),
        None => state_files::fingerprint_key(data_dir.path())?,
    };
    let demo_until = demo::believed_until(data_dir, flags.demo)?;
    let tune = move |config: Config| {
        let mut tunings = config.tunings(&key)?;
        tunings.entry(Project::default()).and_modify(|tuning| tuning.demo_until = demo_until);
        anyhow::Ok((config, tunings))
    };
    let settings = Reloadable::new(tune(config.clone())?);
    if let Some(path) = flags.config.clone() {
        let flags = flags.clone();
        tokio::spawn(settings.clone().follow(path, move || tune(flags.config()?)));
    }
    Ok(settings)
}

/// Each project's way to the server that the config names, or else to the embedded engine, with
/// the task that supervises that.
async fn connect(
    config: &Config,
    data_dir: &DataDir,
    stop: &CancellationToken,
) -> anyhow::Result<(Vec<Connection>, Option<JoinHandle<()>>)> {
    if config.forward.as_ref().is_some_and(|forward| forward.only) {
        return Ok((vec![Connection::nowhere()], None));
    }
    let projects = config.projects();
    let to_server = |it: &Project| Connection::to_server(&config.of(it).clickhouse, it);
    if let Some(all) = projects.iter().map(to_server).collect::<anyhow::Result<_>>()? {
        return Ok((all, None));
    }
    let engine = Engine::prepare(data_dir.path(), &config.clickhouse, &projects)?;
    let child = engine.start().await?;
    let all = projects.iter().map(|project| engine.connection(project)).collect();
    Ok((all, Some(tokio::spawn(engine.supervise(child, stop.clone())))))
}
