//! Holds, rulings and orders in ClickHouse, where the other collectors find them.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use clickhouse::{Row, RowOwned, RowWrite};
use foldhash::HashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use spanwarden_core::gate::Decision;
use spanwarden_runtime::clock;
use tokio::time::{sleep, timeout};

use super::ask::mask_arguments;
use super::holds::Record;
use super::settle::{TIMEOUT, decided_already, timeout_hint};
use super::{Action, Control, Hold, Order, Refusal, Ruling};

const INTERVAL: Duration = Duration::from_secs(1);
/// For orders, while the gate is not being asked.
const IDLE_INTERVAL: Duration = Duration::from_secs(5);
const ACTIVE_FOR: Duration = Duration::from_mins(10);
/// How long ClickHouse is waited for where there is an answer without it.
const PATIENCE: Duration = Duration::from_secs(5);
const SEND_TIMEOUT: Duration = Duration::from_mins(1);
/// How long another collector is given to share a new hold, or to act on a ruling.
const HANDOVER: Duration = Duration::from_secs(3);
/// How long after its time another collector's hold is taken to have timed out.
pub(super) const OVERDUE_AFTER: Duration = Duration::from_mins(1);
const HANDOVER_POLL: Duration = Duration::from_millis(200);

#[derive(Row, Serialize)]
struct HoldRow {
    arrived: u32,
    trace_id: String,
    hold_id: String,
    agent: String,
    decided: u8,
    hold: String,
    conversation_id: String,
}

#[derive(Row, Serialize)]
struct RulingRow {
    trace_id: String,
    hold_id: String,
    id: String,
    ruling: String,
}

#[derive(Row, Serialize)]
struct OrderRow {
    trace_id: String,
    key: String,
    time: u64,
    lasting: bool,
    body: String,
}

/// A row whose content is JSON.
#[derive(Row, Deserialize)]
struct Stored {
    key: String,
    tag: String,
    json: String,
}

impl Stored {
    fn read<T: DeserializeOwned>(&self) -> Option<T> {
        let unreadable = |error: &_| tracing::debug!("cannot read the row {}: {error}", self.key);
        serde_json::from_str(&self.json).inspect_err(unreadable).ok()
    }
}

pub(super) async fn promptly<T>(
    call: impl Future<Output = anyhow::Result<T>>,
) -> anyhow::Result<T> {
    timeout(PATIENCE, call).await.map_err(|_| clickhouse::error::Error::TimedOut)?
}

impl Control {
    pub(super) async fn insert<T: RowOwned + RowWrite>(
        &self,
        table: &str,
        rows: &[T],
    ) -> anyhow::Result<()> {
        let token = spanwarden_store::fresh_token();
        Ok(timeout(SEND_TIMEOUT, self.parts.store.insert(table, rows, &token)).await??)
    }

    /// Writes to ClickHouse all that it lacks.
    pub async fn flush(&self) -> anyhow::Result<()> {
        let _turn = self.log.sending.lock().await;
        let orders = self.orders.unshared();
        let rows: anyhow::Result<Vec<_>> = orders.iter().map(order_row).collect();
        self.insert("order_rows", &rows?).await?;
        let records = self.holds.unshared();
        let rows: anyhow::Result<Vec<_>> = records.iter().map(|it| hold_row(&it.hold)).collect();
        self.insert("hold_rows", &rows?).await?;
        self.holds.mark_shared(&records);
        self.send_log().await?;
        self.orders.mark_shared(orders.len());
        let receipts = self.receipts.unshared();
        self.insert("receipt_rows", &receipts).await?;
        self.receipts.mark_shared(&receipts);
        Ok(())
    }

    /// The last chance for what is only in memory.
    pub async fn close(&self) {
        if self.orders.has_unsaved() {
            self.orders.save_quietly();
        }
        if self.parts.status.is_clickhouse_up() {
            let _ = promptly(self.flush()).await;
        }
    }

    pub(super) async fn send_shared(self: Arc<Self>) {
        let mut changed = self.changed.subscribe();
        loop {
            let problem = self.flush().await.err();
            let pause = if problem.is_some() { INTERVAL } else { HANDOVER_POLL };
            let problem = problem.map(|it| format!("decisions wait in memory: {it:#}"));
            self.parts.status.report("gate log", problem);
            sleep(pause).await;
            let _ = timeout(INTERVAL, changed.changed()).await;
        }
    }

    pub(super) async fn fetch_orders(self: Arc<Self>) {
        let mut fetched = None::<Instant>;
        loop {
            let is_active = clock::now().since(self.runs.last_asked()) < ACTIVE_FOR;
            if is_active || fetched.is_none_or(|at| at.elapsed() >= IDLE_INTERVAL) {
                fetched = Some(Instant::now());
                self.take_shared_orders().await;
            }
            sleep(INTERVAL).await;
        }
    }

    /// Learns what was ordered, and what was delivered, at other collectors.
    pub(super) async fn take_shared_orders(&self) {
        let query = self.parts.store.query(include_str!("queries/orders.sql"));
        let since = self.orders_read_until.load(Ordering::SeqCst);
        let Ok(rows) = fetch(query.param("since", since)).await else { return };
        let orders: Vec<Order> = rows.iter().filter_map(Stored::read).collect();
        if self.orders.merge(&orders) {
            self.note_change();
        }
        let latest = rows.iter().filter_map(|row| row.tag.parse().ok()).fold(since, u32::max);
        self.orders_read_until.fetch_max(latest, Ordering::SeqCst);
        self.take_deliveries().await;
    }

    pub(super) async fn stored_holds(&self, ids: &[&str]) -> anyhow::Result<HashMap<String, Hold>> {
        if ids.is_empty() {
            return Ok(HashMap::default());
        }
        let query = self.parts.store.query(include_str!("queries/holds.sql"));
        let rows = fetch(query.param("ids", ids)).await?;
        Ok(rows.iter().filter_map(|row| Some((row.key.clone(), overdue(row.read()?)))).collect())
    }

    /// A hold that another collector opened, or that this one has let go of.
    pub(super) async fn shared_hold(&self, id: &str) -> Result<Hold, Refusal> {
        let has_peers = self.parts.store.is_shared();
        let began = Instant::now();
        while id.len() == 32 {
            if let Some(hold) = self.stored_holds(&[id]).await?.remove(id) {
                return Ok(hold);
            }
            if !has_peers || began.elapsed() > HANDOVER {
                break;
            }
            sleep(HANDOVER_POLL).await;
        }
        Err(Refusal::Unknown(format!("there is no hold {id:?}")))
    }

    /// The earliest first.
    async fn rulings(&self, ids: &[&str]) -> anyhow::Result<Vec<Stored>> {
        let query = self.parts.store.query(include_str!("queries/rulings.sql"));
        fetch(query.param("ids", ids)).await
    }

    /// Settles those of our holds on which another collector has recorded a ruling.
    pub(super) async fn take_rulings(&self, waiting: &[Arc<Record>]) {
        if waiting.is_empty() || !self.parts.status.is_clickhouse_up() {
            return;
        }
        let ids: Vec<&str> = waiting.iter().map(|record| record.hold.hold_id.as_str()).collect();
        for row in self.rulings(&ids).await.unwrap_or_default() {
            if let (Some(record), Some(ruling)) = (self.holds.get(&row.key), row.read::<Ruling>())
                && record.hold.is_waiting()
                && !is_counted(&record.hold, &ruling)
            {
                self.adopt(&record, ruling).await;
            }
        }
    }

    pub(super) async fn rule_elsewhere(&self, hold: Hold, ruling: Ruling) -> Result<Hold, Refusal> {
        let masker = &self.parts.tuning.get().masker;
        if ruling.arguments.as_ref().is_some_and(|given| *mask_arguments(masker, given) != *given) {
            return Err(Refusal::Invalid(
                "arguments: they hold a secret, which may not pass through ClickHouse; \
                 decide at the collector that the agent asked"
                    .into(),
            ));
        }
        let row = RulingRow {
            trace_id: hold.run_id.clone(),
            hold_id: hold.hold_id.clone(),
            id: super::new_id()?,
            ruling: serde_json::to_string(&ruling).map_err(anyhow::Error::from)?,
        };
        self.insert("ruling_rows", std::slice::from_ref(&row)).await?;
        let began = Instant::now();
        let mut hold = hold;
        while hold.is_waiting() && !is_counted(&hold, &ruling) && began.elapsed() < HANDOVER {
            sleep(HANDOVER_POLL).await;
            hold = self.shared_hold(&row.hold_id).await?;
        }
        if hold.people_needed() > 1 {
            let stands = hold.is_waiting() || is_counted(&hold, &ruling) || hold.by == ruling.by;
            return if stands { Ok(hold) } else { Err(decided_already(&hold)) };
        }
        let first = self.rulings(&[&row.hold_id]).await?.into_iter().next();
        let is_first = first.is_some_and(|first| first.tag == row.id);
        let is_ours = (hold.decision, &hold.by) == (ruling.decision, &ruling.by);
        match (hold.is_waiting(), is_first) {
            (true, true) => Ok(hold),
            (true, false) => Err(Refusal::Conflict("somebody else has decided this hold".into())),
            (false, true) if is_ours => Ok(hold),
            (false, _) => Err(decided_already(&hold)),
        }
    }
}

/// Whether the ruling is an approval that the hold lists already.
fn is_counted(hold: &Hold, ruling: &Ruling) -> bool {
    ruling.decision == Decision::Allow
        && ruling.by.as_ref().is_some_and(|by| hold.is_approved_by(by))
}

async fn fetch(query: clickhouse::query::Query) -> anyhow::Result<Vec<Stored>> {
    promptly(async { Ok(query.fetch_all().await?) }).await
}

/// A hold whose collector is gone would otherwise wait for ever.
fn overdue(mut hold: Hold) -> Hold {
    if hold.is_waiting() && clock::now() > hold.expires_at.plus(OVERDUE_AFTER) {
        (hold.decision, hold.decided_at) = (Decision::Deny, Some(hold.expires_at));
        (hold.by, hold.hint) = (Some(TIMEOUT.to_owned()), timeout_hint());
    }
    hold
}

fn hold_row(hold: &Hold) -> anyhow::Result<HoldRow> {
    Ok(HoldRow {
        // Both revisions must fall into one partition.
        arrived: (hold.created_at.0 / 1_000_000_000) as u32,
        trace_id: hold.run_id.clone(),
        hold_id: hold.hold_id.clone(),
        agent: hold.agent.clone(),
        decided: (!hold.is_waiting()).into(),
        hold: serde_json::to_string(hold)?,
        conversation_id: hold.conversation_id.clone().unwrap_or_default(),
    })
}

fn order_row(order: &Order) -> anyhow::Result<OrderRow> {
    let is_message = matches!(order.action, Action::Message | Action::Withdraw);
    Ok(OrderRow {
        trace_id: order.run_id.clone().unwrap_or_default(),
        key: order.key(),
        time: order.time.0,
        lasting: order.run_id.is_none() && !is_message,
        body: serde_json::to_string(order)?,
    })
}
