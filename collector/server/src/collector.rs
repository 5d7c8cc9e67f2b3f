//! The parts of one project in a running collector, as the API's handlers reach them. No feature is given this.

use std::collections::BTreeMap;
use std::sync::Arc;

use spanwarden_ingest::journal::Journal;
use spanwarden_ingest::pipeline::Pipeline;
use spanwarden_ingest::receive::Receiver;
use spanwarden_ingest::tuning::Live;
use spanwarden_runtime::events::Events;
use spanwarden_runtime::project::Project;
use spanwarden_runtime::status::Status;
use spanwarden_services::alert::Alerting;
use spanwarden_services::audit::Audit;
use spanwarden_services::control::Control;
use spanwarden_services::erase::Eraser;
use spanwarden_services::learn::Learner;
use spanwarden_store::Store;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::access::Access;
use crate::config::Listen;

pub struct Collector {
    pub alerting: Arc<Alerting>,
    pub eraser: Arc<Eraser>,
    pub tuning: Live,
    pub access: Arc<Access>,
    pub audit: Arc<Audit>,
    /// Those of all projects, since a sign-in concerns each of the person's.
    pub audits: Arc<BTreeMap<Project, Arc<Audit>>>,
    pub status: Arc<Status>,
    pub events: Events,
    pub receiver: Arc<Receiver>,
    pub journal: Journal,
    pub learner: Arc<Learner>,
    pub store: Store,
    pub pipeline: Pipeline,
    pub control: Arc<Control>,
    pub turns: Turns,
    /// As bound, so without a port 0.
    pub addresses: Listen,
    /// Where people reach the project's console, without a trailing slash.
    pub public_url: String,
    /// Cancelled when shutdown begins.
    pub stopping: CancellationToken,
}

pub type Shared = Arc<Collector>;

pub const MAX_EXPORTS: usize = 4;
const MAX_QUERIES: usize = 4;

/// For requests that may each hold a whole trace or result in memory.
pub struct Turns {
    pub exports: Arc<Semaphore>,
    pub queries: Semaphore,
}

impl Default for Turns {
    fn default() -> Self {
        Self { exports: Semaphore::new(MAX_EXPORTS).into(), queries: Semaphore::new(MAX_QUERIES) }
    }
}
