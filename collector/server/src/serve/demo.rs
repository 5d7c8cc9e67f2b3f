//! What the collector knows of the demo, whose agents are clients like any others.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use spanwarden_runtime::data_dir::{self, DataDir};
use tokio_util::sync::CancellationToken;

use crate::config::{Config, Listen};

const CALENDAR_FILE: &str = "demo.json";

/// What the demo needs to play against this collector.
pub struct Stage {
    pub config: Config,
    pub bound: Listen,
    pub token: String,
    /// In seconds. Runs are timed from it, so that a restart sends the same spans again.
    pub first_start: u64,
    pub stopping: CancellationToken,
}

#[derive(Serialize, Deserialize)]
struct Calendar {
    format: u32,
    first_start: u64,
    /// The first start without the demo since it last played.
    #[serde(default)]
    ended: Option<u32>,
}

/// Until when this data folder's arrivals may call themselves demo data. Alerts on such data are
/// not sent, so an agent's word for it counts only while the demo plays.
pub(super) fn believed_until(data_dir: &DataDir, playing: bool) -> anyhow::Result<u32> {
    let path = data_dir.join(CALENDAR_FILE);
    let Some(mut calendar) = data_dir::read_json::<Calendar>(&path)? else {
        return Ok(if playing { u32::MAX } else { 0 });
    };
    let next_second = SystemTime::UNIX_EPOCH.elapsed()?.as_secs() as u32 + 1;
    let ended = (!playing).then(|| calendar.ended.unwrap_or(next_second));
    if ended != calendar.ended {
        calendar.ended = ended;
        data_dir::write_json(&path, &calendar)?;
    }
    Ok(ended.unwrap_or(u32::MAX))
}

pub(super) fn first_start(data_dir: &DataDir) -> anyhow::Result<u64> {
    let now = SystemTime::UNIX_EPOCH.elapsed()?.as_secs();
    let new = || Ok(Calendar { format: 1, first_start: now, ended: None });
    Ok(data_dir::keep(&data_dir.join(CALENDAR_FILE), new)?.first_start)
}
