//! The settings by which runs are masked, priced and judged. They change without a restart.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use serde::Deserialize;
use spanwarden_core::detect::Judge;
use spanwarden_core::detect::settings::Settings;
use spanwarden_core::detect::tuning::Ignore;
use spanwarden_core::gate;
use spanwarden_core::mask::Masker;
use spanwarden_core::price::Prices;
use spanwarden_wire::Signal;
use tokio::sync::watch;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// One export, after decompression.
    pub request_size: ByteSize,
    pub journal_size: ByteSize,
    /// All open runs together. One run may take half of it.
    pub open_runs_memory: ByteSize,
    /// Spans, log records and metrics a second, on average.
    pub ingest_rate: Option<NonZeroU32>,
}

impl Limits {
    /// The most of one run that is judged.
    pub fn run_memory(&self) -> u64 {
        self.open_runs_memory.0 / 2
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            request_size: ByteSize::mib(64),
            journal_size: ByteSize::gib(2),
            open_runs_memory: ByteSize::mib(384),
            ingest_rate: None,
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Runs {
    /// The wait for stragglers once the root has arrived.
    #[serde(with = "humantime_serde")]
    pub close_after: Duration,
    /// The silence after which a run without a root is `incomplete`.
    #[serde(with = "humantime_serde")]
    pub idle_timeout: Duration,
}

impl Default for Runs {
    fn default() -> Self {
        Self { close_after: Duration::from_secs(5), idle_timeout: Duration::from_mins(10) }
    }
}

/// Settings that are known to be good, compiled.
pub struct Tuning {
    pub judge: Judge,
    pub prices: Arc<Prices>,
    pub masker: Arc<Masker>,
    pub gate: gate::Settings,
    pub limits: Limits,
    pub runs: Runs,
    /// The signals that are passed on.
    pub forwarded: Vec<Signal>,
    /// A run that says it is demo data is believed if it arrived before this second.
    pub demo_until: u32,
}

impl Tuning {
    fn with_ignores(&self, ignores: Vec<Ignore>) -> Self {
        let settings = Settings { ignores, ..self.judge.settings().clone() };
        Self {
            judge: Judge::new(settings).expect("the same settings compiled before"),
            prices: self.prices.clone(),
            masker: self.masker.clone(),
            gate: self.gate.clone(),
            limits: self.limits,
            runs: self.runs,
            forwarded: self.forwarded.clone(),
            demo_until: self.demo_until,
        }
    }
}

#[derive(Clone)]
pub struct Live(watch::Sender<Arc<Tuning>>);

impl Live {
    pub fn new(tuning: Tuning) -> Self {
        Self(watch::Sender::new(Arc::new(tuning)))
    }

    pub fn get(&self) -> Arc<Tuning> {
        self.0.borrow().clone()
    }

    /// They are no part of the file, and outlast its reloading.
    pub fn set_ignores(&self, ignores: Vec<Ignore>) {
        if self.get().judge.settings().ignores != ignores {
            self.0.send_modify(|tuning| *tuning = Arc::new(tuning.with_ignores(ignores)));
        }
    }

    pub fn replace(&self, new: &Tuning) {
        self.0.send_modify(|old| {
            *old = Arc::new(new.with_ignores(old.judge.settings().ignores.clone()));
        });
    }
}
