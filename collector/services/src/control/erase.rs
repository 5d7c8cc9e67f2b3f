//! Lets go of what runs said and did, so that erasing them from ClickHouse leaves nothing.

use foldhash::HashSet;
use spanwarden_core::model::TraceId;
use tokio::task::block_in_place;

use super::steps::trace_of;
use super::{Control, Hold};

impl Control {
    /// Drops the memory, holds and orders of the runs and of the conversation. A hold that still
    /// waits is denied. Afterwards ClickHouse has all of their rows, and gets no more.
    pub async fn erase(
        &self,
        run_ids: &[String],
        conversation: Option<&str>,
    ) -> anyhow::Result<()> {
        let traces: HashSet<TraceId> = run_ids.iter().map(|id| trace_of(id)).collect();
        let is_erased = |run_id: &str| traces.contains(&trace_of(run_id));
        let covers = |hold: &Hold| {
            is_erased(&hold.run_id)
                || conversation.is_some_and(|id| hold.conversation_id.as_deref() == Some(id))
        };
        for record in self.holds.waiting().iter().filter(|record| covers(&record.hold)) {
            self.deny_erased(record).await;
        }
        self.flush().await?;
        self.runs.forget(&traces, conversation).await;
        self.receipts.forget(is_erased);
        block_in_place(|| {
            self.holds.writer().forget(covers);
            self.orders.forget(is_erased)
        })?;
        self.note_change();
        Ok(())
    }
}
