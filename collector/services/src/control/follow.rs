//! Keeps the memory of gated runs up with their spans, so that a question finds little left to do.

use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;
use spanwarden_core::model::{Run, TraceId};
use spanwarden_ingest::tuning::Tuning;
use spanwarden_runtime::events::{Delivery, Event};

use super::Control;
use super::runs::{ConversationKey, Remembered, Slot, Turn};

const LOAD_INTERVAL: Duration = Duration::from_millis(500);
/// Well within what the SDKs and the hook wait for an answer.
const FIRST_LOAD: Duration = Duration::from_millis(500);

impl Remembered {
    pub(super) fn lacks(&self, run: &Arc<Run>) -> bool {
        !Weak::ptr_eq(&self.seen, &Arc::downgrade(run))
    }
}

impl Control {
    pub(super) fn take_in(&self, turn: &mut Turn, run: &Arc<Run>, tuning: &Tuning) {
        turn.run.seen = Arc::downgrade(run);
        self.runs.want_past(&mut turn.run, &run.summary.service);
        self.gate(tuning).take_in(&mut turn.run.memory, &mut turn.recall, run);
    }

    async fn catch_up(self: &Arc<Self>, slot: Slot, run: Arc<Run>) {
        let control = self.clone();
        let mut turn = self.runs.lock(slot, Some(&run.summary.conversation_id)).await;
        if !turn.run.lacks(&run) {
            return;
        }
        let work = move || {
            control.take_in(&mut turn, &run, &control.parts.tuning.get());
            control.runs.weigh(&run.summary.trace_id.to_string(), &turn);
        };
        if tokio::task::spawn_blocking(work).await.is_err() {
            self.parts.status.detector_panics.inc();
        }
    }

    pub(super) async fn follow_spans(self: Arc<Self>) {
        let mut events = self.parts.events.subscribe(None);
        loop {
            let Delivery::Event { event, .. } = events.next().await else { continue };
            let Event::Run { run, .. } = &*event else { continue };
            let Some(slot) = self.runs.known(run.trace_id) else { continue };
            match self.pipeline.live_run(run.trace_id) {
                Some(run) => self.catch_up(slot, run).await,
                None => self.runs.want(run.trace_id),
            }
        }
    }

    /// Loads runs that closed before the gate was asked, or whose spans go to another collector,
    /// and the earlier turns of their conversations.
    pub(super) async fn load_histories(self: Arc<Self>) {
        loop {
            tokio::time::sleep(LOAD_INTERVAL).await;
            let (later, wanted): (Vec<_>, Vec<_>) =
                self.runs.take_wanted().into_iter().partition(|id| self.pipeline.is_storing(*id));
            later.into_iter().for_each(|id| self.runs.want(id));
            if !wanted.is_empty() && self.load(&wanted).await.is_err() {
                wanted.into_iter().for_each(|id| self.runs.want(id));
            }
            let (pasts, known) = self.runs.take_wanted_pasts();
            let may_have = !pasts.is_empty() && !self.parts.store.is_absent();
            if may_have && self.load_pasts(&pasts, &known).await.is_err() {
                self.runs.want_pasts(pasts);
            }
        }
    }

    /// Before the first answer in a run or conversation that has a stored past, as after a restart.
    /// What takes longer is left to `load_histories`.
    pub(super) async fn load_first(
        self: &Arc<Self>,
        run: TraceId,
        is_stored: bool,
        past: Option<(TraceId, ConversationKey)>,
    ) {
        let (control, pasts) = (self.clone(), HashMap::from_iter(past));
        let loading = tokio::spawn(async move {
            if !pasts.is_empty() {
                control.load_pasts(&pasts, &[run]).await?;
            }
            if is_stored { control.load(&[run]).await } else { Ok(()) }
        });
        let _ = tokio::time::timeout(FIRST_LOAD, loading).await;
    }

    async fn load_pasts(
        &self,
        pasts: &HashMap<TraceId, ConversationKey>,
        known: &[TraceId],
    ) -> anyhow::Result<()> {
        let query = (self.parts.store.query(include_str!("queries/earlier_turns.sql")))
            .param("conversations", Vec::from_iter(pasts.keys().map(TraceId::to_string)))
            .param("known", Vec::from_iter(known.iter().map(TraceId::to_string)));
        for (stored_key, memory) in query.fetch_all::<(String, String)>().await? {
            let key = stored_key.parse().ok().and_then(|id: TraceId| pasts.get(&id));
            if let Some(recall) = key.and_then(|key| self.runs.recall(key))
                && let Ok(earlier) = serde_json::from_str(&memory)
            {
                recall.lock().await.learn(earlier);
            }
        }
        Ok(())
    }

    async fn load(self: &Arc<Self>, ids: &[TraceId]) -> anyhow::Result<()> {
        for stored in self.parts.store.stored_runs(ids).await? {
            let summary = stored.summary;
            let Some(slot) = self.runs.known(summary.trace_id) else { continue };
            let (end_time, steps) = slot.lock().await.memory.revision();
            if (summary.end_time > end_time || summary.step_count > steps)
                && let Some(run) = self.pipeline.run(summary.trace_id).await?
            {
                self.catch_up(slot, run).await;
            }
        }
        Ok(())
    }
}
