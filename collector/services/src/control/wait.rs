//! An agent's wait on its hold.

use std::sync::Arc;
use std::time::{Duration, Instant};

use spanwarden_core::gate::{Decision, NOT_RUN, Standing};
use spanwarden_core::mask::has_marks;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::receipts::Waiter;
use super::settle::ERASURE;
use super::{Control, Hold, HoldReply, Refusal};

const MAX_WAIT_SECONDS: f64 = 60.0;
/// How often another collector's hold is read again.
const POLL: Duration = Duration::from_millis(500);

impl HoldReply {
    /// Only what an agent needs to go on. A hold's id is in links and notifications, so to know it
    /// is no right to read the call.
    pub fn for_agent(mut self) -> Self {
        let hold = &mut self.hold;
        if !hold.arguments_changed {
            hold.arguments = Arc::default();
        }
        (hold.original_arguments, hold.diff, hold.reasoning) = (None, None, None);
        (hold.reasons, hold.findings) = (Vec::new(), Vec::new());
        (hold.host, hold.folder) = (None, None);
        self
    }
}

impl Control {
    /// The hold as it stands, for showing.
    pub async fn look(&self, id: &str) -> Result<HoldReply, Refusal> {
        let hold = match self.holds.get(id) {
            Some(record) => record.hold.clone(),
            None => self.shared_hold(id).await?,
        };
        let messages = hold.message.iter().filter(|_| !hold.is_waiting()).cloned().collect();
        Ok(HoldReply { messages, hold })
    }

    /// The hold once it is settled, a message has come, or the time is up. Only an agent gives a
    /// time, so a request without one takes none of the run's messages.
    pub async fn wait(
        &self,
        id: &str,
        seconds: Option<f64>,
        stopping: &CancellationToken,
    ) -> Result<HoldReply, Refusal> {
        let wait = Duration::try_from_secs_f64(seconds.unwrap_or(0.0).min(MAX_WAIT_SECONDS))
            .map_err(|_| Refusal::Invalid("wait: expected 0 to 60 seconds".into()))?;
        let deadline = Instant::now() + wait;
        let mut changed = self.changed.subscribe();
        let mut waiter = None;
        loop {
            let HoldReply { hold, mut messages } = self.look(id).await?;
            if seconds.is_some() {
                messages.extend(self.messages_with(&hold));
                if hold.is_waiting() {
                    waiter.get_or_insert_with(|| self.receipts.wait(&hold, wait));
                } else if hold.by.as_deref() != Some(ERASURE) {
                    self.receipts.note_taken(id, &hold.run_id);
                }
            }
            let left = deadline.saturating_duration_since(Instant::now());
            let is_over = left.is_zero() || stopping.is_cancelled();
            if is_over || !hold.is_waiting() || !messages.is_empty() {
                waiter.into_iter().for_each(Waiter::replied);
                return Ok(HoldReply { hold: self.runnable(hold), messages });
            }
            let pause = if self.holds.get(id).is_some() { left } else { left.min(POLL) };
            stopping.run_until_cancelled(timeout(pause, changed.changed())).await;
        }
    }

    /// The run's messages. That of a stop comes with the hold's denial, and not before or beside it.
    fn messages_with(&self, hold: &Hold) -> Vec<String> {
        let order = self.orders.governing(&hold.run_id, &hold.agent);
        if hold.is_waiting() && order.is_some_and(|it| it.standing() == Standing::Stopped) {
            return Vec::new();
        }
        let mut messages = self.deliver(&hold.run_id, &hold.agent);
        messages.retain(|it| !hold.stop || Some(it) != hold.message.as_ref());
        messages
    }

    /// Changed arguments that hold a secret are known only to the collector that settled the hold.
    fn runnable(&self, mut hold: Hold) -> Hold {
        if !hold.arguments_changed || !has_marks(&hold.arguments.to_string()) {
            return hold;
        }
        match self.holds.get(&hold.hold_id).and_then(|record| record.unmasked.clone()) {
            Some(unmasked) => hold.arguments = Arc::new(unmasked),
            None => {
                (hold.decision, hold.arguments_changed) = (Decision::Deny, false);
                hold.hint = format!("{NOT_RUN} The arguments that an operator gave it are lost.");
            }
        }
        hold
    }
}
