//! `serve --demo`: made-up agents that use the collector's own ports, as real ones would.
//!
//! Their tools are fakes. The commands and secrets in here are text for the detectors.

mod agents;
mod client;
mod definitions;
mod export;
mod gate;
mod script;

use std::sync::Arc;
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use fastrand::Rng;
use spanwarden_server::serve::Stage;
use tokio_util::sync::CancellationToken;

use self::agents::coding;
use self::client::Client;
use self::export::Exporters;
use self::script::{Pace, Scene};

/// The backfill has one run a slot.
const SLOT: Duration = Duration::from_mins(4);
const SLOTS_A_DAY: u64 = 360;
const DAY: Duration = Duration::from_hours(24);
const LIVE_PAUSE: Duration = Duration::from_secs(20);
const PAUSE_AFTER_HOLD: Duration = Duration::from_secs(5);
const PAUSE_WITHOUT_HOLD: Duration = Duration::from_mins(30);

struct Demo {
    first_start: u64,
    client: Client,
    exporters: Exporters,
    stopping: CancellationToken,
}

/// The demo has threads of its own, because the SDK's exporters block.
pub fn start(Stage { config, bound, token, first_start, stopping }: Stage) -> anyhow::Result<()> {
    thread::Builder::new().name("demo".into()).spawn(move || {
        let played = Client::new(&config, bound, &token).and_then(|client| {
            let exporters = Exporters::new(&client)?;
            Arc::new(Demo { first_start, client, exporters, stopping }).play()
        });
        if let Err(error) = played {
            tracing::warn!("the demo has stopped: {error:#}");
        }
    })?;
    Ok(())
}

impl Demo {
    fn play(self: Arc<Self>) -> anyhow::Result<()> {
        let now = SystemTime::now();
        let elapsed = now.duration_since(self.slot_start(0)).unwrap_or_default();
        let slots = elapsed.as_secs() / SLOT.as_secs();
        self.backfill(slots).context("cannot send the last day's runs")?;
        tracing::info!("demo: the last day's runs are sent");
        let holder = self.clone();
        thread::Builder::new().name("demo-hold".into()).spawn(move || holder.keep_a_hold())?;
        for slot in slots.. {
            agents::play(self.live_scene(), slot);
            if !self.rest(LIVE_PAUSE) {
                break;
            }
        }
        Ok(())
    }

    fn slot_start(&self, slot: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(self.first_start + slot * SLOT.as_secs()) - DAY
    }

    /// No more than a day, which is how long the collector knows a span that it has seen.
    fn backfill(&self, slots: u64) -> anyhow::Result<()> {
        for slot in slots.saturating_sub(SLOTS_A_DAY)..slots {
            let scene = Scene {
                exporters: &self.exporters,
                pace: Pace::Past { metered: slots - slot <= 20 },
                start: self.slot_start(slot) + Duration::from_secs(slot * 37 % 150),
                ids: Rng::with_seed(self.first_start << 24 ^ slot),
                dice: Rng::with_seed(slot),
            };
            if slot % SLOTS_A_DAY == SLOTS_A_DAY - 1 {
                coding::incident(scene, None);
            } else {
                agents::play(scene, slot);
            }
            if self.stopping.is_cancelled() {
                return Ok(());
            }
        }
        self.exporters.flush()
    }

    fn live_scene(&self) -> Scene<'_> {
        Scene {
            exporters: &self.exporters,
            pace: Pace::Live,
            start: SystemTime::now(),
            ids: Rng::new(),
            dice: Rng::new(),
        }
    }

    fn keep_a_hold(&self) {
        loop {
            // Under a policy that holds nothing, the list would fill with copies of the incident.
            let was_held = coding::incident(self.live_scene(), Some(&self.client));
            if !self.rest(if was_held { PAUSE_AFTER_HOLD } else { PAUSE_WITHOUT_HOLD }) {
                return;
            }
        }
    }

    /// Returns whether to go on.
    fn rest(&self, time: Duration) -> bool {
        thread::sleep(time);
        !self.stopping.is_cancelled()
    }
}
