//! Holds, rulings and orders in ClickHouse, where the other collectors find them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use clickhouse::{Row, RowOwned, RowWrite};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use spanwarden_core::gate::Decision;
use spanwarden_runtime::clock;
use tokio::time::{sleep, timeout};

use super::ask::mask_arguments;
use super::holds::Record;
use super::settle::{TIMEOUT, decided_already, timeout_hint};
use super::{Action, Control, Hold, HoldFilter, HoldState, Order, Refusal, Ruling};

const INTERVAL: Duration = Duration::from_secs(1);
/// For orders, while the gate is not being asked.
const IDLE_INTERVAL: Duration = Duration::from_secs(5);
const ACTIVE_FOR: Duration = Duration::from_mins(10);
/// How long ClickHouse is waited for where there is an answer without it.
const PATIENCE: Duration = Duration::from_secs(5);
const SEND_TIMEOUT: Duration = Duration::from_mins(1);
/// How long another collector is given to share a new hold, or to act on a ruling.
const HANDOVER: Duration = Duration::from_secs(3);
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

pub(super) fn page_size(asked: Option<usize>) -> usize {
    asked.unwrap_or(100).clamp(1, 1000)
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
        let (mut since, mut fetched) = (0_u32, None::<Instant>);
        loop {
            let is_active = clock::now().since(self.runs.last_asked()) < ACTIVE_FOR;
            if is_active || fetched.is_none_or(|at| at.elapsed() >= IDLE_INTERVAL) {
                fetched = Some(Instant::now());
                let query = self.parts.store.query(include_str!("queries/orders.sql"));
                let rows = fetch(query.param("since", since)).await.unwrap_or_default();
                since = rows.iter().filter_map(|row| row.tag.parse().ok()).fold(since, u32::max);
                let orders: Vec<Order> = rows.iter().filter_map(Stored::read).collect();
                if self.orders.merge(&orders) {
                    self.note_change();
                }
            }
            sleep(INTERVAL).await;
        }
    }

    async fn stored_holds(&self, filter: &HoldFilter) -> anyhow::Result<Vec<Hold>> {
        let text = |given: &Option<String>| given.clone().unwrap_or_default();
        let query = (self.parts.store.query(include_str!("queries/holds.sql")))
            .param("id", text(&filter.id))
            .param("agent", text(&filter.agent))
            .param("run_id", text(&filter.run_id))
            .param("waiting", filter.state != Some(HoldState::Decided))
            .param("decided", filter.state != Some(HoldState::Waiting))
            .param("limit", page_size(filter.limit));
        Ok(fetch(query).await?.iter().filter_map(Stored::read).collect())
    }

    /// Waiting holds first, then the newest. While ClickHouse is away, this collector's own.
    pub async fn list_holds(&self, filter: &HoldFilter) -> Vec<Hold> {
        let mut holds = self.stored_holds(filter).await.unwrap_or_default();
        let own = self.holds.all();
        holds.retain(|hold| self.holds.get(&hold.hold_id).is_none());
        holds = holds.into_iter().map(overdue).filter(|hold| filter.admits(hold)).collect();
        holds.extend(own.iter().map(|it| &it.hold).filter(|it| filter.admits(it)).cloned());
        holds.sort_by_key(|hold| (!hold.is_waiting(), std::cmp::Reverse(hold.created_at)));
        holds.truncate(page_size(filter.limit));
        holds
    }

    /// A hold that another collector opened, or that this one has let go of.
    pub(super) async fn shared_hold(&self, id: &str) -> Result<Hold, Refusal> {
        let filter = HoldFilter { id: Some(id.to_owned()), ..HoldFilter::default() };
        let has_peers = self.parts.store.is_shared();
        let began = Instant::now();
        while id.len() == 32 {
            if let Some(hold) = self.stored_holds(&filter).await?.pop() {
                return Ok(overdue(hold));
            }
            if !has_peers || began.elapsed() > HANDOVER {
                break;
            }
            sleep(HANDOVER_POLL).await;
        }
        Err(Refusal::Unknown(format!("there is no hold {id:?}")))
    }

    async fn first_rulings(&self, ids: &[&str]) -> anyhow::Result<Vec<Stored>> {
        let query = self.parts.store.query(include_str!("queries/first_rulings.sql"));
        fetch(query.param("ids", ids)).await
    }

    /// Settles those of our holds on which another collector has recorded a ruling.
    pub(super) async fn take_rulings(&self, waiting: &[Arc<Record>]) {
        if waiting.is_empty() || !self.parts.status.is_clickhouse_up() {
            return;
        }
        let ids: Vec<&str> = waiting.iter().map(|record| record.hold.hold_id.as_str()).collect();
        for row in self.first_rulings(&ids).await.unwrap_or_default() {
            if let (Some(record), Some(ruling)) = (self.holds.get(&row.key), row.read()) {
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
        while hold.is_waiting() && began.elapsed() < HANDOVER {
            sleep(HANDOVER_POLL).await;
            hold = self.shared_hold(&row.hold_id).await?;
        }
        let first = self.first_rulings(&[&row.hold_id]).await?.pop();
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

async fn fetch(query: clickhouse::query::Query) -> anyhow::Result<Vec<Stored>> {
    promptly(async { Ok(query.fetch_all().await?) }).await
}

/// A hold whose collector is gone would otherwise wait for ever.
fn overdue(mut hold: Hold) -> Hold {
    if hold.is_waiting() && clock::now() > hold.expires_at.plus(Duration::from_mins(1)) {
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
    let is_message = order.action == Action::Message;
    Ok(OrderRow {
        trace_id: order.run_id.clone().unwrap_or_default(),
        key: if is_message { order.id.clone() } else { order.target() },
        time: order.time.0,
        lasting: order.run_id.is_none() && !is_message,
        body: serde_json::to_string(order)?,
    })
}
