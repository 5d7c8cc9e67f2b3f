//! An operator's orders: pause, resume, stop and message, for a run or for all runs of an agent.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use spanwarden_core::gate::Standing;
use spanwarden_core::model::Time;
use tokio::task::block_in_place;
use tokio::time::timeout;
use utoipa::ToSchema;

use super::{Control, Entry, name};
use crate::Refusal;

/// How long an order waits to learn what was ordered at other collectors.
const CATCHING_UP: Duration = Duration::from_secs(2);
/// Of an order for a run, and of a resume. An agent stays paused or stopped until it is resumed.
const ORDER_LIFE: Duration = Duration::from_hours(7 * 24);
const RUN_MESSAGE_LIFE: Duration = Duration::from_hours(24);
/// A message for an agent goes to each of its runs that asks within this time.
pub(super) const AGENT_MESSAGE_LIFE: Duration = Duration::from_mins(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Pause,
    Resume,
    Stop,
    Message,
    /// Takes back a message that is pending.
    Withdraw,
}

impl Action {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pause => "pause",
            Self::Resume => "resume",
            Self::Stop => "stop",
            Self::Message => "message",
            Self::Withdraw => "withdraw",
        }
    }
}

/// Names a run or an agent, not both; a `withdraw` names neither.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OrderRequest {
    pub action: Action,
    pub run_id: Option<String>,
    pub agent: Option<String>,
    /// With `withdraw`: the message. Otherwise, give the order only if this one is still in force.
    pub order_id: Option<String>,
    /// For the agent. That of a pause or a stop lasts as long as the order does.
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
    /// In a `withdraw`, the id of the message.
    pub withdraws: Option<String>,
}

impl Order {
    pub(super) fn target(&self) -> String {
        match &self.run_id {
            Some(run_id) => format!("run:{run_id}"),
            None => format!("agent:{}", self.agent.as_deref().unwrap_or_default()),
        }
    }

    /// A later order with the same key replaces this one. A pause has a key of its own, so that it
    /// never replaces a stop.
    pub(super) fn key(&self) -> String {
        match self.action {
            Action::Stop | Action::Resume => self.target(),
            Action::Pause => self.pause_key(),
            Action::Message => self.id.clone(),
            Action::Withdraw => Self::withdrawal_key(self.withdraws.as_deref().unwrap_or_default()),
        }
    }

    pub(super) fn pause_key(&self) -> String {
        format!("pause:{}", self.target())
    }

    pub(super) fn withdrawal_key(message_id: &str) -> String {
        format!("withdraw:{message_id}")
    }

    pub(super) fn standing(&self) -> Standing {
        match self.action {
            Action::Pause => Standing::Paused,
            Action::Stop => Standing::Stopped,
            Action::Resume | Action::Message | Action::Withdraw => Standing::Running,
        }
    }

    pub(super) fn restrains(&self) -> bool {
        self.standing() != Standing::Running
    }

    pub(super) fn ends_pauses(&self) -> bool {
        matches!(self.action, Action::Stop | Action::Resume)
    }

    pub(super) fn stands(&self, now: Time) -> bool {
        let is_lasting = self.run_id.is_none() && self.restrains();
        let life = if self.action == Action::Withdraw { RUN_MESSAGE_LIFE } else { ORDER_LIFE };
        is_lasting || now.since(self.time) < life
    }

    /// When a pause, a stop or a message lapses by itself.
    pub(super) fn expires_at(&self) -> Option<Time> {
        let life = match (self.restrains(), self.run_id.is_some()) {
            (true, false) => return None,
            (true, true) => ORDER_LIFE,
            (false, true) => RUN_MESSAGE_LIFE,
            (false, false) => AGENT_MESSAGE_LIFE,
        };
        Some(self.time.plus(life))
    }

    pub(super) fn speaks(&self, now: Time) -> bool {
        let has_words = self.message.is_some() && self.action != Action::Withdraw;
        has_words && self.expires_at().is_none_or(|end| now < end)
    }

    /// Such as "agent billing".
    pub fn subject(&self) -> String {
        match &self.run_id {
            Some(run_id) => format!("run {run_id}"),
            None => format!("agent {}", self.agent.as_deref().unwrap_or_default()),
        }
    }

    fn participle(&self) -> &'static str {
        match self.standing() {
            Standing::Paused => "paused",
            Standing::Stopped => "stopped",
            Standing::Running => "resumed",
        }
    }

    /// Such as "stopped by ana".
    pub fn outcome(&self) -> String {
        format!("{} by {}", self.participle(), self.by)
    }

    /// Why a call is held or denied, as a sentence for a person.
    pub(super) fn reason(&self) -> String {
        let name = if self.by == "operator" { String::new() } else { format!(", {},", self.by) };
        let whom = self.agent.as_ref().map_or("this run".into(), |it| format!("every run of {it}"));
        format!("An operator{name} has {} {whom}.", self.participle())
    }
}

impl Control {
    pub async fn order(&self, request: OrderRequest) -> Result<Order, Refusal> {
        let (by, message) = self.signed(request.by.as_deref(), request.message.as_deref())?;
        let mut order = Order {
            id: super::new_id()?,
            action: request.action,
            run_id: request.run_id.as_deref().map(super::run_id).transpose()?,
            agent: request.agent.as_deref().map(|agent| name("agent", agent)).transpose()?,
            message,
            by,
            time: Time::default(),
            withdraws: None,
        };
        if let Some(why) = fault(&order, request.order_id.is_some()) {
            return Err(Refusal::Invalid(why.into()));
        }
        // A stop is right whatever else was ordered, so it waits for nothing.
        if order.action != Action::Stop && self.parts.status.is_clickhouse_up() {
            let _ = timeout(CATCHING_UP, self.take_shared_orders()).await;
        }
        let mut expected = request.order_id;
        if let Some(id) = expected.take_if(|_| order.action == Action::Withdraw) {
            let found = self.orders.pending().into_iter().find(|it| it.order.id == id);
            let missing = || {
                let why = "it was delivered, was withdrawn or has expired";
                Refusal::Conflict(format!("no message {id:?} is pending: {why}"))
            };
            let Order { run_id, agent, message, .. } = found.ok_or_else(missing)?.order;
            order = Order { run_id, agent, message, withdraws: Some(id), ..order };
        }
        block_in_place(|| self.orders.give(&mut order, expected.as_deref()))?;
        self.record(Entry::of_order(&order));
        self.review_all().await;
        self.note_change();
        Ok(order)
    }

    /// The messages that this run has not had yet.
    pub(super) fn deliver(&self, run_id: &str, agent: &str) -> Vec<String> {
        let orders = self.orders.deliver(run_id, agent);
        for order in orders.iter().filter(|order| !order.restrains()) {
            self.receipts.note_taken(&order.id, run_id);
        }
        orders.into_iter().filter_map(|order| order.message).collect()
    }
}

fn fault(order: &Order, names_an_order: bool) -> Option<&'static str> {
    let Order { run_id, agent, message, .. } = order;
    match order.action {
        Action::Withdraw if !names_an_order => Some("order_id: name the message to withdraw"),
        Action::Withdraw if run_id.is_some() || agent.is_some() || message.is_some() => {
            Some("a withdrawal takes order_id, and no run_id, agent or message")
        }
        Action::Withdraw => None,
        _ if run_id.is_some() == agent.is_some() => Some("give either run_id or agent"),
        Action::Message if message.is_none() => Some("message: it is empty"),
        _ => None,
    }
}
