//! `spanwarden serve`: starts the parts in order, and drains them on a signal.

mod disk;
mod state_files;
mod welcome;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use spanwarden_ingest::auth::Auth;
use spanwarden_ingest::forward::Outbox;
use spanwarden_ingest::journal::Journal;
use spanwarden_ingest::listen::Listener;
use spanwarden_ingest::pipeline::{Baselines, Checkpoint, Parts, Pipeline};
use spanwarden_ingest::receive::{self, Receiver};
use spanwarden_ingest::tuning::Tuning;
use spanwarden_runtime::data_dir::{self, DataDir};
use spanwarden_runtime::events::Events;
use spanwarden_runtime::status::Status;
use spanwarden_services::alert::{self, Alerting, Alerts};
use spanwarden_services::control::{self, Control};
use spanwarden_services::erase::{self, Eraser};
use spanwarden_services::learn::{self, Learner};
use spanwarden_services::{grafana, ignores};
use spanwarden_store::engine::Engine;
use spanwarden_store::{self as store, Connection, Place, Retention, Store};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::api;
use crate::collector::{Collector, Shared};
use crate::config::{Config, Listen, Reloadable};

/// Together under the 30 seconds that Kubernetes allows. What is left stays in the journal.
const REQUESTS_GRACE: Duration = Duration::from_secs(5);
const DRAIN_GRACE: Duration = Duration::from_secs(15);
/// How long a start waits for a ClickHouse server before it accepts exports without it.
const FIRST_CONTACT: Duration = Duration::from_secs(20);
/// The embedded engine has just answered, so it is not away, however slow the machine is.
const OWN_MIGRATION: Duration = Duration::from_mins(5);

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

    fn serve(self, collector: &Shared) -> TaskTracker {
        let (servers, stop) = (TaskTracker::new(), &collector.stopping);
        let gate = api::grpc_gate::router(collector.clone());
        let grpc = receive::grpc::router(collector.receiver.clone()).merge(gate.clone());
        let http = receive::http::router(collector.receiver.clone());
        let api = api::router(collector.clone()).merge(gate);
        servers.spawn(self.grpc.reporting_to(&collector.status).serve(grpc, stop.clone()));
        servers.spawn(self.http.reporting_to(&collector.status).serve(http, stop.clone()));
        servers.spawn(self.api.serve(api, stop.clone()));
        servers.close();
        servers
    }
}

pub async fn run(flags: Flags) -> anyhow::Result<()> {
    let config = flags.config()?;
    let data_dir = DataDir::open(&config.data_dir()?)?;
    let addresses_file = data_dir.join("addresses.json");
    let _ = std::fs::remove_file(&addresses_file);
    state_files::put_damaged_aside(data_dir.path())?;
    let status = Arc::new(Status::new());
    let settings = follow_config(&flags, &config, &data_dir, &status)?;
    let tuning = settings.tuning;
    let alerts = Alerts::open(data_dir.path(), &config.alerts, &status)?;
    let (listeners, bound) = Listeners::bind(&config).await?;
    let checkpoint = Checkpoint::read(data_dir.path())?;
    let journal =
        Journal::open(&data_dir.join("journal"), config.limits.journal_size.0, checkpoint.journal)?;
    status.journal_limit_bytes.set(config.limits.journal_size.0 as i64);
    disk::Watch {
        data_dir: data_dir.path().to_owned(),
        journal: journal.clone(),
        status: status.clone(),
    }
    .start()?;

    let stop_engine = CancellationToken::new();
    let (connection, engine) = connect(&config, &data_dir, &stop_engine).await?;
    let store = Store::new(&connection, status.clone());
    let migrated = first_contact(&store, &config, connection.place).await?;
    let parts = Parts {
        data_dir: data_dir.path().to_owned(),
        journal: journal.clone(),
        store: store.clone(),
        outbox: config
            .forward
            .as_ref()
            .map(|it| {
                Outbox::start(it, data_dir.path(), config.limits.journal_size.0, status.clone())
            })
            .transpose()?,
        tuning: tuning.clone(),
        status: status.clone(),
        events: Events::new(),
        baselines: Baselines::default(),
    };
    let (pipeline, work) = Pipeline::new(parts.clone(), checkpoint);
    let public_url = config.public_url.clone().unwrap_or_else(|| config.url_of(bound.api));
    let own_files = [Some(config.data_dir()?), flags.config.clone()].into_iter().flatten();
    let public_url = public_url.trim_end_matches('/').to_owned();
    let guard = control::guard(own_files, bound.api.port(), &public_url);
    let auth = Arc::new(Auth::new(&config.auth, data_dir.path()));
    let max_request = config.limits.request_size.0 as usize;
    let control = Control::start(parts.clone(), pipeline.clone(), guard)?;
    let learner =
        Arc::new(Learner::new(parts.clone(), pipeline.clone(), settings.inspection.subscribe()));
    let alerting = Arc::new(Alerting {
        alerts,
        settings: settings.alerts.subscribe(),
        store: store.clone(),
        status: status.clone(),
        journal: journal.clone(),
        pipeline: pipeline.clone(),
        tuning: tuning.clone(),
        public_url: public_url.clone(),
    });
    let eraser = Arc::new(Eraser {
        data_dir: data_dir.path().to_owned(),
        store: store.clone(),
        pipeline: pipeline.clone(),
        events: parts.events.clone(),
        tuning: tuning.clone(),
        control: control.clone(),
        learner: learner.clone(),
        alerting: alerting.clone(),
    });
    let collector = Arc::new(Collector {
        alerting,
        eraser,
        control,
        data_dir: data_dir.path().to_owned(),
        receiver: Receiver::new(journal.clone(), auth.clone(), status.clone(), max_request),
        auth,
        learner,
        events: parts.events.clone(),
        addresses: bound,
        public_url,
        stopping: CancellationToken::new(),
        tuning,
        status,
        journal,
        store,
        pipeline,
    });
    let alerting = alert::start(&collector.alerting, &collector.events);
    let mut work = tokio::spawn(run_on_clickhouse(
        collector.clone(),
        parts,
        (!migrated).then_some(config.retention),
        config.clickhouse.search_index != Some(false),
        work,
    ));

    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let servers = listeners.serve(&collector);
    if let Err(error) = data_dir::write_json(&addresses_file, &bound) {
        tracing::warn!("{error:#}");
    }
    welcome::print(&collector, &config, &connection)?;
    // Starting frees a few megabytes, which an idle allocator would keep.
    mimalloc::collect(true);
    if flags.demo {
        crate::demo::start(config, bound, collector.stopping.clone())?;
    }

    let outcome = tokio::select! {
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        failed = &mut work => failed?,
    };
    collector.stopping.cancel();
    let _ = std::fs::remove_file(&addresses_file);
    tokio::select! {
        () = drain(&collector, &servers) => {}
        _ = interrupt.recv() => {}
    }
    alerting.stop().await;
    collector.status.stop_reporting();
    stop_engine.cancel();
    if let Some(engine) = engine {
        engine.await?;
    }
    outcome
}

fn follow_config(
    flags: &Flags,
    config: &Config,
    data_dir: &DataDir,
    status: &Arc<Status>,
) -> anyhow::Result<Reloadable> {
    let key = match &config.fingerprint_key {
        Some(key) => key.expose().to_owned(),
        None => state_files::fingerprint_key(data_dir.path())?,
    };
    let demo_until = crate::demo::believed_until(data_dir, flags.demo)?;
    let tune = move |config: Config| {
        let tuning = Tuning { demo_until, ..config.tuning(&key)? };
        anyhow::Ok((config, tuning))
    };
    let (config, tuning) = tune(config.clone())?;
    let settings = Reloadable::new(config, tuning);
    if let Some(path) = flags.config.clone() {
        let flags = flags.clone();
        tokio::spawn(settings.clone().follow(path, move || tune(flags.config()?), status.clone()));
    }
    Ok(settings)
}

/// The server that the config names, else the embedded engine and the task that supervises it.
async fn connect(
    config: &Config,
    data_dir: &DataDir,
    stop: &CancellationToken,
) -> anyhow::Result<(Connection, Option<JoinHandle<()>>)> {
    if config.forward.as_ref().is_some_and(|forward| forward.only) {
        return Ok((Connection::nowhere(), None));
    }
    if let Some(server) = Connection::to_server(&config.clickhouse)? {
        return Ok((server, None));
    }
    let engine = Engine::prepare(data_dir.path(), &config.clickhouse)?;
    let child = engine.start().await?;
    Ok((engine.connection(), Some(tokio::spawn(engine.supervise(child, stop.clone())))))
}

/// Migrates, and returns false if the server is away. A server that answers with a refusal ends the
/// start, since waiting would not mend a wrong password or a newer schema.
async fn first_contact(store: &Store, config: &Config, place: Place) -> anyhow::Result<bool> {
    if store.is_absent() {
        return Ok(false);
    }
    let patience = if matches!(place, Place::Embedded) { OWN_MIGRATION } else { FIRST_CONTACT };
    match timeout(patience, prepare(store, &config.retention)).await {
        Ok(Ok(())) => {
            let _ = timeout(FIRST_CONTACT, store.report_detached_parts()).await;
            Ok(true)
        }
        Ok(Err(error)) if store::is_refusal(&error) => Err(error).context("cannot use ClickHouse"),
        _ => Ok(false),
    }
}

async fn prepare(store: &Store, retention: &Retention) -> anyhow::Result<()> {
    store.check_version().await?;
    store.migrate(retention).await
}

/// Everything that needs the schema. It ends only on a failure.
async fn run_on_clickhouse(
    collector: Shared,
    parts: Parts,
    still_to_migrate: Option<Retention>,
    index_for_search: bool,
    pipeline: impl Future<Output = anyhow::Result<()>>,
) -> anyhow::Result<()> {
    let store = &collector.store;
    if store.is_absent() {
        return pipeline.await;
    }
    if let Some(retention) = still_to_migrate {
        store.retry(|| prepare(store, &retention)).await?;
    }
    collector.status.set_clickhouse_up(true);
    tokio::spawn(store.clone().follow_stored_ids());
    tokio::spawn(learn::follow(collector.learner.clone()));
    tokio::spawn(learn::inspection::follow(collector.learner.clone()));
    tokio::spawn(erase::follow(collector.eraser.clone()));
    ignores::start(store, &collector.tuning).await;
    parts.baselines.start(store).await;
    tokio::spawn(store.clone().watch_health());
    tokio::spawn(store.clone().watch_parts());
    if index_for_search {
        tokio::spawn(store.clone().index_past_days());
    }
    tokio::spawn(grafana::samples::record(parts));
    collector.control.start_sharing();
    pipeline.await
}

async fn drain(collector: &Collector, servers: &TaskTracker) {
    let _ = timeout(REQUESTS_GRACE, servers.wait()).await;
    tokio::join!(collector.journal.seal(), collector.control.close());
    let reachable = collector.status.is_clickhouse_up() || collector.store.is_absent();
    if !reachable || !matches!(timeout(DRAIN_GRACE, collector.pipeline.store()).await, Ok(Ok(()))) {
        tracing::warn!(
            "stopping before all is in ClickHouse; the next start resumes from the journal"
        );
    }
}
