//! The record of every decision. It waits in memory until ClickHouse has it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use clickhouse::Row;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use spanwarden_core::gate::Decision;
use spanwarden_core::model::{Outcome, RunSummary, SpanId, Step, Time, head};
use spanwarden_runtime::clock;
use spanwarden_store::select;
use utoipa::{IntoParams, ToSchema};
use xxhash_rust::xxh3::xxh3_64;

use super::order_list::LastQuestion;
use super::orders::AGENT_MESSAGE_LIFE;
use super::share::promptly;
use super::{Action, Control, Hold, Order};
use crate::Refusal;
use crate::page::{self, Cursor};

const MAX_BYTES: usize = 16 << 20;
const MAX_BATCH: usize = 10_000;
const MAX_ARGUMENT_BYTES: usize = 2000;
/// Where a page of all runs' decisions is looked for first.
const RECENT: Duration = Duration::from_hours(24);
const AGENT_ORDERS_IN_RUN: usize = 100;
const CHANGED_RULE: &str = "gate.changed-arguments";

/// An answer of the gate, the end of a hold, or an operator's order.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = DecisionEntry)]
pub struct Entry {
    pub id: SpanId,
    pub time: Time,
    /// Empty in an order for an agent.
    pub run_id: String,
    pub conversation_id: Option<String>,
    /// Empty in an order for a run.
    pub agent: String,
    /// Empty in an order.
    pub tool: String,
    pub call_id: Option<String>,
    /// The start of the masked arguments, as JSON text.
    pub arguments: String,
    /// `allow`, `hold`, `deny`, `pause`, `resume`, `stop`, `message` or `withdraw`.
    pub decision: String,
    /// What the gate would have answered, had the agent not been in `observe` mode.
    pub would: Option<Decision>,
    pub risk: Option<u8>,
    pub reasons: Vec<String>,
    /// The rule of each reason.
    pub rules: Vec<String>,
    pub hint: String,
    /// What an operator told the agent.
    pub message: Option<String>,
    pub hold_id: Option<String>,
    /// `gate`, `timeout`, or the name that an operator gave.
    pub by: String,
    /// Whose pause or stop made the gate hold or deny the call.
    pub ordered_by: Option<String>,
}

#[derive(Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct EntryFilter {
    pub run_id: Option<String>,
    pub agent: Option<String>,
    /// The latest 100 unless given, and at most 1,000.
    pub limit: Option<usize>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct DecisionList {
    /// Oldest first.
    pub decisions: Vec<Entry>,
    /// Leads to the decisions before these. Null on the last page.
    pub next_cursor: Option<String>,
}

#[derive(Row, Serialize)]
struct DecisionRow {
    arrived: u32,
    trace_id: String,
    time: i64,
    id: u64,
    agent: String,
    tool: String,
    call_id: String,
    arguments: String,
    decision: String,
    would: &'static str,
    risk: Option<u8>,
    reasons: Vec<String>,
    rules: Vec<String>,
    hint: String,
    message: String,
    hold_id: String,
    decided_by: String,
    conversation_id: String,
    ordered_by: String,
}

impl Entry {
    fn now(decision: &str, by: &str) -> Self {
        let (id, time) = (SpanId(fastrand::u64(..)), clock::now());
        Self { id, time, decision: decision.to_owned(), by: by.to_owned(), ..Self::default() }
    }

    pub(super) fn of_call(run_id: &str, agent: &str, call: &Step, decision: Decision) -> Self {
        let arguments = call.arguments.as_ref().map(ToString::to_string).unwrap_or_default();
        Self {
            run_id: run_id.to_owned(),
            agent: agent.to_owned(),
            tool: call.name.clone(),
            call_id: call.call_id.clone(),
            arguments: head(&arguments, MAX_ARGUMENT_BYTES).to_owned(),
            ..Self::now(decision.as_str(), "gate")
        }
    }

    /// Like [`Self::of_order`], it gives the same row each time, so it can be recorded again.
    pub(super) fn of_settled(hold: &Hold) -> Self {
        let call = hold.call(SpanId::default());
        let if_changed = |text: &str| Vec::from_iter(hold.arguments_changed.then(|| text.into()));
        Self {
            id: SpanId(xxh3_64(hold.hold_id.as_bytes())),
            time: hold.decided_at.unwrap_or_default(),
            conversation_id: hold.conversation_id.clone(),
            risk: hold.risk,
            reasons: if_changed("An operator changed the arguments."),
            rules: if_changed(CHANGED_RULE),
            hint: hold.hint.clone(),
            message: hold.message.clone(),
            hold_id: Some(hold.hold_id.clone()),
            by: hold.by.clone().unwrap_or_default(),
            ..Self::of_call(&hold.run_id, &hold.agent, &call, hold.decision)
        }
    }

    pub(super) fn of_order(order: &Order) -> Self {
        Self {
            id: SpanId(xxh3_64(order.id.as_bytes())),
            time: order.time,
            run_id: order.run_id.clone().unwrap_or_default(),
            agent: order.agent.clone().unwrap_or_default(),
            message: order.message.clone(),
            ..Self::now(order.action.as_str(), &order.by)
        }
    }

    pub fn changes_arguments(&self) -> bool {
        self.rules == [CHANGED_RULE]
    }

    /// The gate allowed a call, and had nothing to say of it.
    pub fn is_routine(&self) -> bool {
        let is_silent = self.reasons.is_empty() && self.hint.is_empty() && self.hold_id.is_none();
        is_silent && self.decision == Decision::Allow.as_str()
    }

    fn place(&self) -> Cursor {
        Cursor::new(self.time.0, self.id)
    }

    fn bytes(&self) -> usize {
        let texts = [&self.run_id, &self.agent, &self.tool, &self.arguments, &self.hint, &self.by];
        let texts = texts.into_iter().chain(&self.reasons).chain(&self.rules);
        let texts = texts.chain(&self.message).chain(&self.call_id).chain(&self.conversation_id);
        size_of::<Self>() + texts.map(|text| text.len() + 16).sum::<usize>()
    }

    fn row(&self) -> DecisionRow {
        let it = self.clone();
        DecisionRow {
            arrived: (it.time.0 / 1_000_000_000) as u32,
            trace_id: it.run_id,
            time: it.time.0 as i64,
            id: it.id.0,
            agent: it.agent,
            tool: it.tool,
            call_id: it.call_id.unwrap_or_default(),
            arguments: it.arguments,
            decision: it.decision,
            would: it.would.map_or("", Decision::as_str),
            risk: it.risk,
            reasons: it.reasons,
            rules: it.rules,
            hint: it.hint,
            message: it.message.unwrap_or_default(),
            hold_id: it.hold_id.unwrap_or_default(),
            decided_by: it.by,
            conversation_id: it.conversation_id.unwrap_or_default(),
            ordered_by: it.ordered_by.unwrap_or_default(),
        }
    }
}

#[derive(Default)]
struct Queue {
    entries: VecDeque<Arc<Entry>>,
    bytes: usize,
    /// How many have ever left the front.
    gone: usize,
}

impl Queue {
    fn pop(&mut self) {
        if let Some(entry) = self.entries.pop_front() {
            (self.bytes, self.gone) = (self.bytes - entry.bytes(), self.gone + 1);
        }
    }
}

#[derive(Default)]
pub(super) struct Log {
    queue: Mutex<Queue>,
    /// Held while anything is sent to ClickHouse.
    pub sending: tokio::sync::Mutex<()>,
}

impl Control {
    pub(super) fn record(&self, entry: Entry) {
        let mut queue = self.log.queue.lock();
        queue.bytes += entry.bytes();
        queue.entries.push_back(Arc::new(entry));
        while queue.bytes > MAX_BYTES {
            queue.pop();
            self.metrics.log_dropped.inc();
        }
    }

    /// What people decided just before a crash is on disk, and may be missing from the log.
    pub(super) fn record_again(&self) {
        for record in self.holds.all().iter().filter(|record| !record.hold.is_waiting()) {
            self.record(Entry::of_settled(&record.hold));
        }
        self.orders.unshared().iter().for_each(|order| self.record(Entry::of_order(order)));
    }

    /// Rows with the same key collapse, so a batch whose reply was lost can be sent again.
    pub(super) async fn send_log(&self) -> anyhow::Result<()> {
        loop {
            let (batch, end) = {
                let queue = self.log.queue.lock();
                let batch: Vec<_> = queue.entries.iter().take(MAX_BATCH).cloned().collect();
                let end = queue.gone + batch.len();
                (batch, end)
            };
            let rows: Vec<DecisionRow> = batch.iter().map(|entry| entry.row()).collect();
            self.insert("decision_rows", &rows).await?;
            let mut queue = self.log.queue.lock();
            while queue.gone < end {
                queue.pop();
            }
            if rows.len() < MAX_BATCH {
                return Ok(());
            }
        }
    }

    /// The latest decisions. While ClickHouse is away, those that it still lacks.
    pub async fn decisions(&self, filter: &EntryFilter) -> Result<DecisionList, Refusal> {
        let (after, size) = (Cursor::given(filter.cursor.as_deref())?, page::size(filter.limit)?);
        let run_id = filter.run_id.clone().filter(|id| !id.is_empty());
        let run_id = run_id.map(|id| super::run_id(&id).unwrap_or(id));
        let agent = filter.agent.as_deref().unwrap_or_default();
        Ok(self.entries(run_id.as_deref(), agent, &after, size).await)
    }

    /// A run's last 1,000 decisions, oldest first.
    pub async fn decisions_of(&self, run_id: &str) -> Vec<Entry> {
        self.entries(Some(run_id), "", &Cursor::top(), page::MAX_SIZE).await.decisions
    }

    /// Adds to a run's decisions the orders to its whole agent that it lived under. No order reaches
    /// a run that never asked the gate.
    pub async fn add_agent_orders(&self, decisions: &mut Vec<Entry>, run: &RunSummary) {
        let mut calls = decisions.iter().filter(|entry| !entry.tool.is_empty());
        let Some(first) = calls.next() else { return };
        let last = calls.next_back().unwrap_or(first);
        let start = run.start_time.min(first.time);
        let end = match run.outcome {
            Outcome::Running => Cursor::top(),
            _ => Cursor::new(run.end_time.max(last.time).0.saturating_add(1), ""),
        };
        let orders = self.entries(Some(""), &last.agent, &end, AGENT_ORDERS_IN_RUN).await.decisions;
        let is = |entry: &Entry, actions: &[Action]| {
            actions.iter().any(|action| entry.decision == action.as_str())
        };
        let is_message = |entry: &Entry| is(entry, &[Action::Message, Action::Withdraw]);
        let at_start = orders.iter().rfind(|entry| entry.time < start && !is_message(entry));
        let in_force = at_start.filter(|entry| !is(entry, &[Action::Resume])).map(|entry| entry.id);
        decisions.extend(orders.into_iter().filter(|entry| {
            let reach = if is_message(entry) { AGENT_MESSAGE_LIFE } else { Duration::ZERO };
            entry.time.plus(reach) >= start || Some(entry.id) == in_force
        }));
        decisions.sort_by_key(|entry| (entry.time, entry.id));
    }

    /// An empty `run_id` stands for the orders to whole agents, and an empty `agent` for any.
    async fn entries(
        &self,
        run_id: Option<&str>,
        agent: &str,
        after: &Cursor,
        size: usize,
    ) -> DecisionList {
        let admits = |entry: &&Arc<Entry>| {
            run_id.is_none_or(|id| entry.run_id == id)
                && (agent.is_empty() || entry.agent == agent)
                && entry.time.0 <= after.key
        };
        // The queue is read first: what leaves it meanwhile is in ClickHouse.
        let unsent: Vec<_> = self.log.queue.lock().entries.iter().filter(admits).cloned().collect();
        let seconds = |time: Time| (time.0 / 1_000_000_000).min(u32::MAX.into());
        let stored = |since: Time| {
            let query = (self.parts.store.query(include_str!("queries/decisions.sql")))
                .param("any_run", run_id.is_none())
                .param("run_id", run_id.unwrap_or_default())
                .param("agent", agent)
                .param("since", seconds(since))
                .param("until", seconds(Time(after.key)))
                .param("after_time", after.key)
                .param("after_id", &after.id)
                .param("limit", size + 1);
            promptly(select::<Entry>(query))
        };
        // One run's rows are found by their key, however old they are.
        let recently = Time(after.key).min(clock::now()).minus(RECENT);
        let stored = match stored(if run_id.is_none() { recently } else { Time(0) }).await {
            Ok(few) if run_id.is_none() && few.len() <= size => {
                stored(Time(0)).await.unwrap_or(few)
            }
            found => found.unwrap_or_default(),
        };
        let mut all: Vec<_> = stored.into_iter().map(Arc::new).chain(unsent).collect();
        all.sort_by_key(|entry| entry.id);
        all.dedup_by_key(|entry| entry.id);
        let next_cursor = page::cut(&mut all, |entry| entry.place(), after, size);
        let decisions = all.into_iter().rev().map(Arc::unwrap_or_clone).collect();
        DecisionList { decisions, next_cursor }
    }

    /// A run may come more than once.
    pub(super) async fn last_questions(&self, run_ids: &[&str]) -> Vec<LastQuestion> {
        let mut asked: Vec<LastQuestion> = (self.log.queue.lock().entries.iter())
            .filter(|entry| entry.by == "gate" && run_ids.contains(&entry.run_id.as_str()))
            .map(|it| LastQuestion {
                run_id: it.run_id.clone(),
                agent: it.agent.clone(),
                time: it.time.0,
            })
            .collect();
        let query = self.parts.store.query(include_str!("queries/last_questions.sql"));
        let stored = promptly(async { Ok(query.param("ids", run_ids).fetch_all().await?) });
        let stored: Vec<LastQuestion> = stored.await.unwrap_or_default();
        asked.extend(stored);
        asked
    }
}
