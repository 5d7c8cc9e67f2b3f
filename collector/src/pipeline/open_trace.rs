//! One open run: its latest verdict, and what has been told and stored of that.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use spanwarden_core::dialect;
use spanwarden_core::model::{Outcome, Run, Severity, TraceId};

use super::Parts;
use super::trace::Trace;
use crate::config::Tuning;
use crate::events::Event;
use crate::store::rows::RunRow;
use crate::store::{Batch, Rows, StoredTrace};

/// A growing run is judged whole each time, so it then rests this many times as long as that took.
/// Its share of a core stays the same however long it gets.
const REST_FACTOR: u32 = 20;
const MIN_REST: Duration = Duration::from_millis(100);
/// Counted for each trace on top of its own size, which also bounds their number.
const OVERHEAD_BYTES: usize = 4096;

pub struct OpenTrace {
    pub trace: Trace,
    pub heard: Instant,
    pub rests_until: Instant,
    /// It has changed since it was last judged.
    pub stale: bool,
    /// It was read back, so more may well follow its root.
    pub reopened: bool,
    /// Its last verdict has no row yet.
    pub unsaved: bool,
    pub latest: Option<Arc<Run>>,
    /// Its last verdict has the run or a step still running, which closing must correct.
    says_running: bool,
    announced: HashMap<u64, Severity>,
}

impl OpenTrace {
    pub fn new(id: TraceId, stored: StoredTrace, tuning: &Tuning, parts: &Parts) -> Self {
        let mut announced = HashMap::default();
        for (finding, severity) in &stored.findings {
            let known = announced.entry(*finding).or_insert(Severity::Info);
            *known = Severity::parse(severity).unwrap_or(Severity::Info).max(*known);
        }
        Self {
            reopened: !stored.spans.is_empty(),
            trace: Trace::load(id, stored, tuning, &parts.status),
            heard: Instant::now(),
            rests_until: Instant::now(),
            stale: false,
            unsaved: false,
            latest: None,
            says_running: false,
            announced,
        }
    }

    pub fn bytes(&self) -> usize {
        self.trace.bytes() + OVERHEAD_BYTES
    }

    pub fn is_final(&self) -> bool {
        !self.stale && !self.says_running
    }

    pub fn judge(&mut self, parts: &Parts, tuning: &Tuning, closed: bool) {
        let began = Instant::now();
        self.latest =
            self.trace.judge(tuning, &parts.baselines, closed, &parts.status).map(Arc::new);
        self.rests_until = Instant::now() + MIN_REST.max(began.elapsed() * REST_FACTOR);
        self.says_running = self.latest.as_ref().is_some_and(|run| {
            run.summary.outcome == Outcome::Running || run.steps.iter().any(|step| step.running)
        });
        (self.stale, self.unsaved) = (false, self.latest.is_some());
    }

    pub fn announce(&mut self, parts: &Parts, closed: bool) {
        let Some(run) = &self.latest else { return };
        let summary = Arc::new(run.summary.clone());
        for finding in &run.findings {
            if self.announced.get(&finding.id.0).is_none_or(|known| *known < finding.severity) {
                self.announced.insert(finding.id.0, finding.severity);
                if finding.severity >= Severity::Warning {
                    parts.status.findings.get_or_create(&[("kind", finding.kind.as_str())]).inc();
                    parts
                        .events
                        .publish(Event::Finding { run: summary.clone(), finding: finding.clone() });
                }
            }
        }
        if closed {
            parts.status.runs_closed.inc();
            run.notices.iter().for_each(|notice| parts.status.noticed(&summary.agent, notice));
        }
        parts.events.publish(Event::Run { run: summary, closed });
    }

    /// Adds a row for its last verdict, unless that has one.
    pub fn save(&mut self, revision: u64, batch: &Batch) {
        let Some(run) = self.latest.as_ref().filter(|_| self.unsaved) else { return };
        let row = RunRow::new(run, dialect::is_derived(run), self.trace.arrived, revision);
        batch.add(Some(self.trace.id), Rows { run: Some(row), ..Rows::default() });
        self.unsaved = false;
    }
}
