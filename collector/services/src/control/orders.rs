//! An operator's orders: pause, resume, stop and message, for a run or for all runs of an agent.

use std::path::PathBuf;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use spanwarden_core::gate::Standing;
use spanwarden_core::model::Time;
use spanwarden_runtime::clock;
use spanwarden_runtime::data_dir;
use tokio::task::block_in_place;
use utoipa::ToSchema;
use xxhash_rust::xxh3::xxh3_64;

use super::{Control, Entry, FORMAT, Refusal, check_format, name};

const MAX_STANDING: usize = 10_000;
const MAX_MESSAGES: usize = 1000;
const MAX_HEARERS: usize = 1000;
/// Of an order for a run, and of a resume. An agent stays paused or stopped until it is resumed.
const ORDER_LIFE: Duration = Duration::from_hours(7 * 24);
const RUN_MESSAGE_LIFE: Duration = Duration::from_hours(24);
/// A message for an agent goes to each of its runs that asks within this time.
const AGENT_MESSAGE_LIFE: Duration = Duration::from_mins(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Pause,
    Resume,
    Stop,
    Message,
}

impl Action {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pause => "pause",
            Self::Resume => "resume",
            Self::Stop => "stop",
            Self::Message => "message",
        }
    }
}

/// Names a run or an agent, not both.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OrderRequest {
    pub action: Action,
    pub run_id: Option<String>,
    pub agent: Option<String>,
    /// For the agent. Any action may carry one.
    pub message: Option<String>,
    /// Who orders it, for the record.
    pub by: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Order {
    pub id: String,
    pub action: Action,
    /// Null in an order for an agent.
    pub run_id: Option<String>,
    /// Null in an order for a run.
    pub agent: Option<String>,
    pub message: Option<String>,
    pub by: String,
    pub time: Time,
}

impl Order {
    /// A later pause, resume or stop with the same target replaces this one.
    pub(super) fn target(&self) -> String {
        match &self.run_id {
            Some(run_id) => format!("run:{run_id}"),
            None => format!("agent:{}", self.agent.as_deref().unwrap_or_default()),
        }
    }

    fn standing(&self) -> Standing {
        match self.action {
            Action::Pause => Standing::Paused,
            Action::Stop => Standing::Stopped,
            Action::Resume | Action::Message => Standing::Running,
        }
    }

    fn stands(&self, now: Time) -> bool {
        let is_lasting = self.run_id.is_none() && self.action != Action::Resume;
        self.action != Action::Message && (is_lasting || now.since(self.time) < ORDER_LIFE)
    }

    fn speaks(&self, now: Time) -> bool {
        let life = if self.run_id.is_some() { RUN_MESSAGE_LIFE } else { AGENT_MESSAGE_LIFE };
        self.message.is_some() && now.since(self.time) < life
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct PendingMessage {
    order: Order,
    /// Hashes of the runs that have had it.
    heard_by: Vec<u64>,
}

/// The file.
#[derive(Clone, Default, Serialize, Deserialize)]
struct OrderFile {
    version: u32,
    standing: HashMap<String, Order>,
    #[serde(rename = "letters")]
    messages: Vec<PendingMessage>,
    /// Given here, and not in ClickHouse yet.
    unshared: Vec<Order>,
    #[serde(skip)]
    unsaved: bool,
}

impl OrderFile {
    /// Returns whether the order was news.
    fn apply(&mut self, order: &Order, now: Time) -> bool {
        let is_later = |known: &Order| (order.time, &order.id) > (known.time, &known.id);
        let target = order.target();
        let replaces = order.action != Action::Message
            && self.standing.get(&target).map_or(order.stands(now), is_later);
        if replaces {
            self.standing.insert(target, order.clone());
        }
        let speaks = order.speaks(now) && self.messages.iter().all(|it| it.order.id != order.id);
        if speaks {
            self.messages.push(PendingMessage { order: order.clone(), heard_by: Vec::new() });
        }
        replaces || speaks
    }

    fn forget_old(&mut self, now: Time) {
        self.standing.retain(|_, order| order.stands(now));
        self.messages.retain(|message| message.order.speaks(now));
        self.messages.drain(..self.messages.len().saturating_sub(MAX_MESSAGES));
    }

    /// The stricter of the orders for a run and for its agent, or else the later.
    fn ruling(&self, run_id: &str, agent: &str) -> Option<&Order> {
        if self.standing.is_empty() {
            return None;
        }
        let targets = [format!("run:{run_id}"), format!("agent:{agent}")];
        let orders = targets.iter().filter_map(|target| self.standing.get(target));
        orders.max_by_key(|order| (order.standing(), order.time))
    }
}

pub(super) struct Orders {
    path: PathBuf,
    /// Never held while the disk is awaited, since every question reads it.
    state: Mutex<OrderFile>,
    writing: Mutex<()>,
}

impl Orders {
    pub fn open(path: PathBuf) -> anyhow::Result<Self> {
        let file: Option<serde_json::Value> = data_dir::read_json(&path)?;
        let version = file.and_then(|file| u32::try_from(file["version"].as_u64()?).ok());
        check_format(version.unwrap_or(FORMAT), &path)?;
        let state =
            OrderFile { version: FORMAT, ..data_dir::read_json(&path)?.unwrap_or_default() };
        Ok(Self { path, state: Mutex::new(state), writing: Mutex::default() })
    }

    pub fn standing(&self, run_id: &str, agent: &str) -> Standing {
        self.state.lock().ruling(run_id, agent).map(Order::standing).unwrap_or_default()
    }

    /// Also says who ordered it.
    pub fn standing_by(&self, run_id: &str, agent: &str) -> (Standing, String) {
        let found =
            self.state.lock().ruling(run_id, agent).map(|it| (it.standing(), it.by.clone()));
        found.unwrap_or_else(|| (Standing::Running, "gate".to_owned()))
    }

    /// The messages that this run has not had yet.
    pub fn deliver(&self, run_id: &str, agent: &str) -> Vec<String> {
        let (mut state, hearer) = (self.state.lock(), xxh3_64(run_id.as_bytes()));
        let mut messages = Vec::new();
        for PendingMessage { order, heard_by } in &mut state.messages {
            let is_ours =
                order.run_id.as_deref() == Some(run_id) || order.agent.as_deref() == Some(agent);
            let is_new = is_ours && heard_by.len() < MAX_HEARERS && !heard_by.contains(&hearer);
            if is_new && order.speaks(clock::now()) {
                heard_by.push(hearer);
                messages.extend(order.message.clone());
            }
        }
        state.unsaved |= !messages.is_empty();
        messages
    }

    /// The order takes effect once it is on disk.
    fn give(&self, order: &mut Order) -> Result<(), Refusal> {
        let _turn = self.writing.lock();
        let (mut next, now) = (self.state.lock().clone(), clock::now());
        next.forget_old(now);
        let known = next.standing.get(&order.target());
        let is_full = known.is_none() && next.standing.len() >= MAX_STANDING;
        if is_full || next.unshared.len() >= MAX_STANDING {
            return Err(Refusal::Conflict(format!("there are {MAX_STANDING} orders already")));
        }
        // The one that it replaces may come from a collector whose clock is ahead.
        order.time = now.max(known.map_or(now, |known| Time(known.time.0 + 1)));
        let add = |state: &mut OrderFile| {
            state.apply(order, now);
            state.unshared.push(order.clone());
        };
        add(&mut next);
        data_dir::write_json(&self.path, &next)?;
        add(&mut self.state.lock());
        Ok(())
    }

    /// Takes in the orders of other collectors, and returns whether any was news.
    pub fn merge(&self, orders: &[Order]) -> bool {
        let (mut state, now) = (self.state.lock(), clock::now());
        let news = orders.iter().filter(|order| state.apply(order, now)).count();
        state.forget_old(now);
        state.unsaved |= news > 0;
        news > 0
    }

    /// Drops the orders and messages for some runs.
    pub fn forget(&self, is_erased: impl Fn(&str) -> bool) -> anyhow::Result<()> {
        let _turn = self.writing.lock();
        let stays = |order: &Order| !order.run_id.as_deref().is_some_and(&is_erased);
        let mut state = self.state.lock();
        state.standing.retain(|_, order| stays(order));
        state.messages.retain(|message| stays(&message.order));
        let copy = state.clone();
        drop(state);
        data_dir::write_json(&self.path, &copy)
    }

    pub fn unshared(&self) -> Vec<Order> {
        self.state.lock().unshared.clone()
    }

    pub fn mark_shared(&self, count: usize) {
        let mut state = self.state.lock();
        state.unshared.drain(..count);
        state.unsaved |= count > 0;
    }

    pub fn has_unsaved(&self) -> bool {
        self.state.lock().unsaved
    }

    /// Saves what nobody was promised: deliveries, and the orders of others.
    pub fn save_quietly(&self) {
        let _turn = self.writing.lock();
        let mut state = self.state.lock();
        state.unsaved = false;
        state.forget_old(clock::now());
        let copy = state.clone();
        drop(state);
        if let Err(error) = data_dir::write_json(&self.path, &copy) {
            tracing::warn!("{error:#}");
        }
    }
}

impl Control {
    pub async fn order(&self, request: OrderRequest) -> Result<Order, Refusal> {
        let (by, message) = self.signed(request.by.as_deref(), request.message.as_deref())?;
        if request.run_id.is_some() == request.agent.is_some() {
            return Err(Refusal::Invalid("give either run_id or agent".into()));
        }
        if request.action == Action::Message && message.is_none() {
            return Err(Refusal::Invalid("message: it is empty".into()));
        }
        let mut order = Order {
            id: super::new_id()?,
            action: request.action,
            run_id: request.run_id.as_deref().map(super::run_id).transpose()?,
            agent: request.agent.as_deref().map(|agent| name("agent", agent)).transpose()?,
            message,
            by,
            time: Time::default(),
        };
        block_in_place(|| self.orders.give(&mut order))?;
        self.record(Entry::of_order(&order));
        self.review_all().await;
        self.note_change();
        Ok(order)
    }

    /// The pauses and stops in force, newest first.
    pub fn standing_orders(&self) -> Vec<Order> {
        let (state, now) = (self.orders.state.lock(), clock::now());
        let in_force = state.standing.values().filter(|it| it.action != Action::Resume);
        let mut orders: Vec<Order> = in_force.filter(|it| it.stands(now)).cloned().collect();
        orders.sort_by_key(|order| std::cmp::Reverse(order.time));
        orders
    }
}
