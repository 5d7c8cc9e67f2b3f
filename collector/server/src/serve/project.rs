//! Starts and drains the parts of one project. Projects share the ports and ClickHouse, and each
//! has its own journal, pipeline, services and database.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use spanwarden_ingest::forward::Outbox;
use spanwarden_ingest::journal::Journal;
use spanwarden_ingest::pipeline::{Baselines, Checkpoint, Parts, Pipeline};
use spanwarden_ingest::receive::Receiver;
use spanwarden_runtime::data_dir;
use spanwarden_runtime::events::Events;
use spanwarden_runtime::project::Project;
use spanwarden_services::alert::{Alerting, Alerts};
use spanwarden_services::audit::Audit;
use spanwarden_services::control::{self, Control};
use spanwarden_services::erase::{self, Eraser};
use spanwarden_services::learn::{self, Learner};
use spanwarden_services::{grafana, ignores};
use spanwarden_store::{self as store, Connection, Retention, Store};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::{disk, state_files};
use crate::access::Access;
use crate::collector::{Collector, Shared, Turns};
use crate::config::{Config, Listen, ProjectSettings};

/// What is left after it stays in the journal.
const DRAIN_GRACE: Duration = Duration::from_secs(15);
/// How long a start waits for a ClickHouse server before it accepts exports without it.
const FIRST_CONTACT: Duration = Duration::from_secs(20);
/// The embedded engine has just answered, so it is not away, however slow the machine is.
const OWN_MIGRATION: Duration = Duration::from_mins(5);

/// What all projects have in common.
pub struct Host {
    pub access: Arc<Access>,
    pub audits: Arc<BTreeMap<Project, Arc<Audit>>>,
    pub addresses: Listen,
    pub public_url: String,
    /// The data folder and the config.
    pub own_files: Vec<PathBuf>,
    pub stopping: CancellationToken,
}

/// A project whose files are open, and which does no work yet.
pub struct Opened {
    config: Config,
    settings: ProjectSettings,
    parts: Parts,
    checkpoint: Checkpoint,
    alerts: Alerts,
    pub audit: Arc<Audit>,
}

impl Opened {
    pub fn new(
        config: Config,
        settings: ProjectSettings,
        folder: &Path,
        connection: &Connection,
    ) -> anyhow::Result<Self> {
        let (folder, status) = (data_dir::make_private(folder)?, settings.status.clone());
        state_files::put_damaged_aside(&folder)?;
        let alerts = Alerts::open(&folder, &config.alerts, &status)?;
        let (checkpoint, size) = (Checkpoint::read(&folder)?, config.limits.journal_size.0);
        let journal = Journal::open(&folder.join("journal"), size, checkpoint.journal)?;
        status.journal_limit_bytes.set(size as i64);
        disk::Watch { data_dir: folder.clone(), journal: journal.clone(), status: status.clone() }
            .start()?;
        let store = Store::new(connection, status.clone());
        let audit = Audit::open(&folder, store.clone(), status.clone())?;
        let outbox =
            config.forward.as_ref().map(|it| Outbox::start(it, &folder, size, status.clone()));
        let parts = Parts {
            data_dir: folder,
            journal,
            store,
            outbox: outbox.transpose()?,
            tuning: settings.tuning.clone(),
            status,
            events: Events::new(),
            baselines: Baselines::default(),
        };
        Ok(Self { config, settings, parts, checkpoint, alerts, audit })
    }

    pub fn project(&self) -> &Project {
        self.parts.store.project()
    }

    /// The future is the project's work, and ends only on a failure.
    pub async fn start(
        self,
        host: &Host,
    ) -> anyhow::Result<(Shared, impl Future<Output = anyhow::Result<()>> + use<>)> {
        let Self { config, settings, parts, checkpoint, alerts, audit } = self;
        let Parts { store, status, journal, tuning, events, .. } = parts.clone();
        let is_migrated = first_contact(&store, &config.retention).await?;
        let (pipeline, work) = Pipeline::new(parts.clone(), checkpoint);
        let public_url = store.project().url(&host.public_url);
        let own_files = host.own_files.iter().cloned();
        let guard = control::guard(own_files, host.addresses.api.port(), &host.public_url);
        let control = Control::start(parts.clone(), pipeline.clone(), guard)?;
        let alerting = Arc::new(Alerting {
            alerts,
            settings: settings.alerts.subscribe(),
            store: store.clone(),
            status: status.clone(),
            journal: journal.clone(),
            pipeline: pipeline.clone(),
            control: control.clone(),
            tuning: tuning.clone(),
            public_url: public_url.clone(),
        });
        let inspection = settings.inspection.subscribe();
        let learner =
            Arc::new(Learner::new(parts.clone(), pipeline.clone(), alerting.clone(), inspection));
        let eraser = Arc::new(Eraser {
            parts: parts.clone(),
            pipeline: pipeline.clone(),
            control: control.clone(),
            learner: learner.clone(),
            alerting: alerting.clone(),
        });
        let collector = Arc::new(Collector {
            receiver: Receiver::new(journal.clone(), status.clone(), &config.limits),
            access: host.access.clone(),
            audits: host.audits.clone(),
            turns: Turns::default(),
            addresses: host.addresses,
            stopping: host.stopping.clone(),
            audit,
            alerting,
            eraser,
            control,
            learner,
            events,
            public_url,
            tuning,
            status,
            journal,
            store,
            pipeline,
        });
        let running = collector.clone();
        let work = async move {
            if !running.store.is_absent() {
                if !is_migrated {
                    running.store.retry(|| prepare(&running.store, &config.retention)).await?;
                }
                start_on_clickhouse(&running, parts, &config).await;
            }
            work.await
        };
        Ok((collector, work))
    }
}

/// Migrates, and returns false if the server is away. A server that answers with a refusal ends the
/// start, since waiting would not mend a wrong password or a newer schema.
async fn first_contact(store: &Store, retention: &Retention) -> anyhow::Result<bool> {
    if store.is_absent() {
        return Ok(false);
    }
    let patience = if store.is_shared() { FIRST_CONTACT } else { OWN_MIGRATION };
    match timeout(patience, prepare(store, retention)).await {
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

/// Everything beside the pipeline that needs the schema.
async fn start_on_clickhouse(collector: &Collector, parts: Parts, config: &Config) {
    let store = &collector.store;
    collector.status.set_clickhouse_up(true);
    tokio::spawn(store.clone().follow_stored_ids());
    tokio::spawn(learn::follow(collector.learner.clone()));
    tokio::spawn(learn::inspection::follow(collector.learner.clone()));
    tokio::spawn(erase::follow(collector.eraser.clone()));
    tokio::spawn(collector.audit.clone().follow());
    ignores::start(store, &collector.tuning).await;
    parts.baselines.start(store).await;
    tokio::spawn(store.clone().watch_health());
    tokio::spawn(store.clone().watch_parts());
    if config.clickhouse.search_index != Some(false) {
        tokio::spawn(store.clone().index_past_days());
    }
    tokio::spawn(grafana::samples::record(parts));
    collector.control.start_sharing();
}

pub async fn drain(collector: &Collector) {
    tokio::join!(collector.journal.seal(), collector.control.close());
    let reachable = collector.status.is_clickhouse_up() || collector.store.is_absent();
    if !reachable || !matches!(timeout(DRAIN_GRACE, collector.pipeline.store()).await, Ok(Ok(()))) {
        tracing::warn!(
            "stopping before all is in ClickHouse; the next start resumes from the journal"
        );
    }
}
