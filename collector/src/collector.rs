//! The parts of a running collector, as the API and the background tasks share them.

use std::path::PathBuf;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::auth::Auth;
use crate::config::{Listen, Live};
use crate::control::Control;
use crate::events::Events;
use crate::journal::Journal;
use crate::learn::Learner;
use crate::pipeline::Pipeline;
use crate::receive::Receiver;
use crate::status::Status;
use crate::store::Store;

pub struct Collector {
    pub alerts: crate::alert::Alerts,
    pub data_dir: PathBuf,
    pub tuning: Live,
    pub auth: Arc<Auth>,
    pub status: Arc<Status>,
    pub events: Events,
    pub receiver: Arc<Receiver>,
    pub journal: Journal,
    pub learner: Learner,
    pub store: Store,
    pub pipeline: Pipeline,
    pub control: Arc<Control>,
    /// As bound, so without a port 0.
    pub addresses: Listen,
    /// Where people reach the console, without a trailing slash.
    pub public_url: String,
    /// Cancelled when shutdown begins.
    pub stopping: CancellationToken,
}

pub type Shared = Arc<Collector>;
