//! The orders in force as people read them, each with what has become of its run.

use std::time::Duration;

use clickhouse::Row;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use spanwarden_core::model::{Outcome, Time, TraceId};
use spanwarden_runtime::clock;
use utoipa::{IntoParams, ToSchema};

use super::receipts::Receipt;
use super::share::promptly;
use super::{Control, Order, trace_of};
use crate::Refusal;
use crate::page::{self, Cursor};

/// A run's name may be 512 bytes long, and a query's parameter 128 KiB.
const RUNS_PER_QUERY: usize = 100;
/// A run's end is by its agent's clock, and its last question by ours.
const CLOCK_SLACK: Duration = Duration::from_mins(1);

#[derive(Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct OrderFilter {
    /// The orders that reach this run: its own and its agent's.
    pub run_id: Option<String>,
    /// The orders on this agent and on its runs.
    pub agent: Option<String>,
    /// List those on finished runs too.
    pub all: Option<bool>,
    /// 100 unless given, and at most 1,000.
    pub limit: Option<usize>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct ControlList {
    /// Pauses and stops, newest first.
    pub controls: Vec<ListedOrder>,
    /// All the messages that a run may yet get, newest first. Only on the first page.
    pub messages: Vec<ListedOrder>,
    /// Null on the last page.
    pub next_cursor: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ListedOrder {
    #[serde(flatten)]
    pub order: Order,
    /// Null in an order for an agent.
    pub run: Option<OrderedRun>,
    /// Null if it stands until it is lifted.
    pub expires_at: Option<Time>,
    /// Of a pending message: how many runs have had it.
    pub delivered_to: usize,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct OrderedRun {
    /// Null if no telemetry of it is known.
    pub trace_id: Option<TraceId>,
    /// Null if it was never heard from.
    pub agent: Option<String>,
    pub title: String,
    pub state: RunState,
    pub last_seen: Option<Time>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    Active,
    /// It left a held call without an answer, or has said nothing for `runs.idle_timeout`.
    Silent,
    Finished,
}

/// What a run's telemetry says.
#[derive(Row, Deserialize)]
struct Traced {
    trace_id: String,
    agent: String,
    title: String,
    end_time: u64,
    has_ended: bool,
}

/// A run's latest question to the gate.
#[derive(Row, Deserialize)]
pub(super) struct LastQuestion {
    pub run_id: String,
    pub agent: String,
    pub time: u64,
}

impl ListedOrder {
    fn new(order: Order, delivered_to: usize) -> Self {
        Self { expires_at: order.expires_at(), order, run: None, delivered_to }
    }

    fn place(&self) -> Cursor {
        Cursor::new(self.order.time.0, &self.order.id)
    }
}

impl OrderFilter {
    fn hides(&self, run: &OrderedRun) -> bool {
        run.state == RunState::Finished && self.all != Some(true)
    }

    fn admits(&self, listed: &ListedOrder) -> bool {
        let agent = listed.run.as_ref().map_or(&listed.order.agent, |run| &run.agent);
        // An order on a run whose agent is not known must not hide from every agent's list.
        let wanted = self.agent.as_ref().filter(|wanted| !wanted.is_empty());
        wanted.zip(agent.as_ref()).is_none_or(|(wanted, agent)| wanted == agent)
            && !listed.run.as_ref().is_some_and(|run| self.hides(run))
    }
}

impl Control {
    pub async fn list_orders(&self, filter: &OrderFilter) -> Result<ControlList, Refusal> {
        let (after, size) = (Cursor::given(filter.cursor.as_deref())?, page::size(filter.limit)?);
        let run_id = filter.run_id.as_deref().filter(|id| !id.is_empty());
        let run_id = run_id.map(super::run_id).transpose()?;
        let mut pending = if after == Cursor::top() { self.orders.pending() } else { Vec::new() };
        pending.retain(|it| run_id.as_ref().is_none_or(|id| !it.was_heard_by(id)));
        let mut messages: Vec<_> =
            pending.into_iter().map(|it| ListedOrder::new(it.order, it.heard_by.len())).collect();
        let mut controls: Vec<_> =
            self.orders.restraints().into_iter().map(|it| ListedOrder::new(it, 0)).collect();

        let mut runs = HashMap::default();
        if let Some(run_id) = &run_id {
            let mut orders = controls.iter().chain(&messages).map(|it| &it.order);
            if !orders.any(|order| order.run_id.as_ref().is_none_or(|id| id == run_id)) {
                return Ok(ControlList::default());
            }
            runs = self.describe(&[run_id]).await;
            let reaches = |ListedOrder { order, .. }: &ListedOrder| match &order.run_id {
                Some(id) => id == run_id,
                None => runs
                    .get(run_id)
                    .is_some_and(|run| run.agent == order.agent && run.state != RunState::Finished),
            };
            controls.retain(reaches);
            messages.retain(reaches);
        }
        let mut controls = self.admitted(controls, filter, &after, size + 1, &mut runs).await;
        let next_cursor = page::cut(&mut controls, ListedOrder::place, &after, size);
        let messages = self.admitted(messages, filter, &after, usize::MAX, &mut runs).await;
        Ok(ControlList { controls, messages, next_cursor })
    }

    /// Newest first. It looks up only as many runs as it takes to have `enough`.
    async fn admitted(
        &self,
        mut orders: Vec<ListedOrder>,
        filter: &OrderFilter,
        after: &Cursor,
        enough: usize,
        runs: &mut HashMap<String, OrderedRun>,
    ) -> Vec<ListedOrder> {
        page::cut(&mut orders, ListedOrder::place, after, usize::MAX);
        let mut admitted = Vec::new();
        while !orders.is_empty() && admitted.len() < enough {
            let next: Vec<_> = orders.drain(..orders.len().min(RUNS_PER_QUERY)).collect();
            let ids = next.iter().filter_map(|it| it.order.run_id.as_deref());
            let unknown: Vec<&str> = ids.filter(|id| !runs.contains_key(*id)).collect();
            runs.extend(self.describe(&unknown).await);
            for mut listed in next {
                listed.run = listed.order.run_id.as_ref().and_then(|id| runs.get(id)).cloned();
                admitted.extend(Some(listed).filter(|it| filter.admits(it)));
            }
        }
        admitted
    }

    async fn describe(&self, run_ids: &[&str]) -> HashMap<String, OrderedRun> {
        if run_ids.is_empty() {
            return HashMap::default();
        }
        let (traced, asked, receipts) = tokio::join!(
            self.traced(run_ids),
            self.last_questions(run_ids),
            self.receipts_of_runs(run_ids)
        );
        let patience = self.parts.tuning.get().runs.idle_timeout;
        let describe = |id: &&str| {
            let trace_id = trace_of(id).to_string();
            let traced = traced.iter().find(|it| it.trace_id == trace_id);
            let asked = asked.iter().filter(|it| it.run_id == *id).max_by_key(|it| it.time);
            let receipts: Vec<_> = receipts.iter().filter(|it| it.trace_id == *id).collect();
            ((*id).to_owned(), ordered_run(traced, asked, &receipts, patience))
        };
        run_ids.iter().map(describe).collect()
    }

    async fn traced(&self, run_ids: &[&str]) -> Vec<Traced> {
        let (mut traced, mut closed) = (Vec::new(), Vec::new());
        for id in run_ids.iter().map(|id| trace_of(id)) {
            let Some(run) = self.pipeline.live_run(id) else {
                closed.push(id.to_string());
                continue;
            };
            traced.push(Traced {
                trace_id: id.to_string(),
                agent: run.summary.agent.clone(),
                title: run.summary.title.clone(),
                end_time: run.summary.end_time.0,
                has_ended: run.root_span_id.is_some() && run.summary.outcome != Outcome::Running,
            });
        }
        if !closed.is_empty() {
            let query = self.parts.store.query(include_str!("queries/ordered_runs.sql"));
            let stored = promptly(async { Ok(query.param("ids", closed).fetch_all().await?) });
            let stored: Vec<Traced> = stored.await.unwrap_or_default();
            traced.extend(stored);
        }
        traced
    }
}

fn ordered_run(
    traced: Option<&Traced>,
    asked: Option<&LastQuestion>,
    receipts: &[&Receipt],
    patience: Duration,
) -> OrderedRun {
    let now = clock::now();
    let asked_at = asked.map(|it| Time(it.time));
    let at_the_gate = receipts.iter().map(|it| Time(it.time)).chain(asked_at).max();
    let has_left =
        receipts.iter().any(|it| it.abandoned_at(now).is_some_and(|at| Some(at) >= at_the_gate));
    // A hold that times out adds a step to its run, though the agent is long gone.
    let in_spans = traced.filter(|_| !has_left).map(|it| Time(it.end_time).min(now));
    let last_seen = at_the_gate.max(in_spans);
    let has_ended = traced
        .is_some_and(|it| it.has_ended && asked_at <= Some(Time(it.end_time).plus(CLOCK_SLACK)));
    let state = if receipts.iter().any(|it| it.is_awaited(now)) {
        RunState::Active
    } else if has_ended {
        RunState::Finished
    } else if has_left || last_seen.is_none_or(|seen| now.since(seen) > patience) {
        RunState::Silent
    } else {
        RunState::Active
    };
    OrderedRun {
        trace_id: traced.and_then(|it| it.trace_id.parse().ok()),
        agent: asked.map(|it| &it.agent).or(traced.map(|it| &it.agent)).cloned(),
        title: traced.map(|it| it.title.clone()).unwrap_or_default(),
        state,
        last_seen,
    }
}
