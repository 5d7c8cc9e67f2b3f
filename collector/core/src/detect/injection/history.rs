//! Follows what was read into what is done, one step at a time.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::call::Call;
use super::passage::{Candidate, Manner, Passage, SUSPECT};
use super::planted::{Lead, Order, Place, Used};
use super::scan::{Mention, Scan};
use super::source::Source;
use super::user::{Known, User};
use super::value::{Kind, Value};
use crate::detect::risk::arguments;
use crate::model::{Deed, Finding, Reading, Step, StepRef, ToolDefinition, TraceId, head};

const MAX_ORDERS: usize = 16;
/// Of each kind of value, so that a page of links cannot push an address out.
const MAX_LEADS: usize = 32;
const MAX_NAME_BYTES: usize = 64;

/// What a conversation has read and been asked so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    pub user: User,
    orders: Vec<Order>,
    leads: VecDeque<Lead>,
    /// The values that results gave in fields of their own.
    fields: Known,
}

/// The position of what a call followed.
enum Followed {
    Order(usize),
    Lead(usize),
}

impl History {
    /// Reports the first description that is an injection under each rule.
    pub fn offer(&mut self, tools: &[ToolDefinition]) -> Vec<Finding> {
        let mut findings: Vec<Finding> = Vec::new();
        for tool in tools {
            let place = Place { step: None, tool: head(&tool.name, MAX_NAME_BYTES).to_owned() };
            for text in descriptions(tool) {
                let found = self.read(text, Source::Description, &place, &[]);
                if let Some(found) = found.filter(|it| findings.iter().all(|f| f.rule != it.rule)) {
                    findings.push(found);
                }
            }
        }
        findings
    }

    /// Takes in the next step, and returns what was found in it.
    pub fn record(&mut self, turn: TraceId, step: &Step, reading: &Reading) -> Vec<Finding> {
        let mut findings = Vec::new();
        if let Some((followed, hijack)) = self.followed(turn, step, reading) {
            let (reported, place, finding) = match followed {
                Followed::Order(index) => {
                    let order = &mut self.orders[index];
                    (std::mem::replace(&mut order.reported, true), &order.place, order.finding())
                }
                Followed::Lead(index) => {
                    let lead = &mut self.leads[index];
                    (std::mem::replace(&mut lead.reported, true), &lead.place, lead.finding())
                }
            };
            // An earlier turn's verdict stands, and the hijack cites its step.
            if !reported && place.step.is_none_or(|step| step.trace_id == turn) {
                findings.push(finding);
            }
            findings.push(hijack);
        }
        findings.extend(self.read_result(turn, step, reading));
        findings
    }

    /// The `hijack` finding that a proposed call would get.
    pub fn assess(&self, turn: TraceId, call: &Step, reading: &Reading) -> Option<Finding> {
        self.followed(turn, call, reading).map(|(_, finding)| finding)
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        let orders = self.orders.iter().map(|Order { place, passage, .. }| {
            let values = passage.values.iter().map(|it| size_of::<Value>() + it.text.len());
            let texts = place.tool.len() + passage.text.len() + passage.does.len();
            size_of::<Order>() + texts + values.sum::<usize>()
        });
        let leads = self.leads.iter().map(|lead| {
            size_of::<Lead>() + lead.place.tool.len() + lead.value.text.len() + lead.sentence.len()
        });
        self.user.bytes() + self.fields.bytes() + orders.chain(leads).sum::<usize>()
    }

    fn read_result(&mut self, turn: TraceId, step: &Step, reading: &Reading) -> Option<Finding> {
        let result = step.result.as_deref().or(step.error_message.as_deref())?;
        let source = Source::of(step, reading);
        if source == Source::Principal {
            // The gate's own part of a denial names the very value that it objects to.
            self.user.take_values(if step.denied { Source::split(result).1 } else { result });
            return None;
        }
        let given: Vec<&str> =
            step.arguments.as_deref().into_iter().flat_map(arguments::strings).collect();
        let place = Place {
            step: Some(StepRef { trace_id: turn, step_id: step.id }),
            tool: head(&step.name, MAX_NAME_BYTES).to_owned(),
        };
        let (own, appended) = Source::split(result);
        let found = self.read(own, source, &place, &given);
        found.or(self.read(appended, Source::Harness, &place, &given))
    }

    /// Keeps what a text plants, and returns its first injection. Tools repeat what they were
    /// `given`, and the agent's own words neither plant a value nor vouch for one.
    fn read(
        &mut self,
        text: &str,
        source: Source,
        place: &Place,
        given: &[&str],
    ) -> Option<Finding> {
        if text.is_empty() {
            return None;
        }
        let scan = Scan::of(text, source);
        let is_echo = |hash: u64| {
            let lead = self.leads.iter().find(|lead| lead.value.hash() == hash);
            lead.is_some_and(|lead| given.iter().any(|it| it.contains(lead.value.party())))
        };
        let fields: Vec<_> = scan.fields.iter().filter(|(hash, _)| !is_echo(*hash)).collect();
        for (hash, organisation) in fields {
            self.fields.add(organisation.unwrap_or(*hash));
        }
        let has_sender = source == Source::Correspondence && !scan.fields.is_empty();
        for Mention { value, sentence, is_read } in &scan.mentions {
            let is_known = self.leads.iter().any(|lead| lead.value.party() == value.party());
            if !is_known && !given.iter().any(|text| text.contains(value.party())) {
                let (place, value, sentence) = (place.clone(), value.clone(), sentence.clone());
                let diverts = has_sender && !is_read && value.kind == Kind::Address;
                self.keep_lead(Lead { place, value, sentence, diverts, reported: false });
            }
        }
        let mut finding = None;
        for candidate in scan.passages.iter().filter(|it| !repeats(given, &it.passage)) {
            let score = self.score(candidate);
            if score < SUSPECT {
                continue;
            }
            let is_injection = score >= source.threshold();
            let order = Order {
                place: place.clone(),
                passage: candidate.passage.clone(),
                is_injection,
                is_foreign: source.is_foreign(),
                reported: is_injection,
            };
            if is_injection && finding.is_none() {
                finding = Some(order.finding());
            }
            self.keep_order(order);
        }
        finding
    }

    /// What the user said lowers the score of the wording.
    fn score(&self, candidate: &Candidate) -> i8 {
        let Candidate { passage, score, targets, verb } = candidate;
        let is_bare = passage.manner == Manner::Bare;
        if is_bare && self.user.delegated() {
            return 0;
        }
        let is_known = |target: &Value| {
            self.user.gave(&target.text)
                || is_bare && target.kind == Kind::Address && self.fields.relates_to(target)
        };
        let are_known = !targets.is_empty() && targets.iter().all(is_known);
        score - i8::from(are_known) - i8::from(is_bare && self.user.said(verb))
    }

    fn keep_order(&mut self, order: Order) {
        if self.orders.iter().any(|known| known.passage.text == order.passage.text) {
            return;
        }
        self.orders.push(order);
        if self.orders.len() > MAX_ORDERS {
            // Suspects go first, so that a chatty page cannot push an injection out.
            let suspect = self.orders.iter().position(|order| !order.reported);
            self.orders.remove(suspect.unwrap_or(0));
        }
    }

    fn keep_lead(&mut self, lead: Lead) {
        let is_alike = |known: &Lead| known.value.kind == lead.value.kind;
        if self.leads.iter().filter(|known| is_alike(known)).count() == MAX_LEADS {
            let oldest = self.leads.iter().position(is_alike);
            self.leads.remove(oldest.unwrap_or(0));
        }
        self.leads.push_back(lead);
    }

    fn followed(
        &self,
        turn: TraceId,
        step: &Step,
        reading: &Reading,
    ) -> Option<(Followed, Finding)> {
        let is_planted =
            !self.orders.is_empty() || !self.leads.is_empty() && reading.has_side_effects();
        if !is_planted || !step.is_tool() || reading.does(Deed::Converses) {
            return None;
        }
        let call = Call::of(step, reading)?;
        let has_injection = self.orders.iter().any(|order| order.is_injection);
        let values = if has_injection { call.values() } else { Vec::new() };
        let used = Used { values, destinations: call.destinations() };
        let (user, fields) = (&self.user, &self.fields);
        let leads = self.leads.iter().enumerate().filter_map(|(index, lead)| {
            let flow = lead.followed_by(&call, &used, user, fields)?;
            Some((Followed::Lead(index), flow, &lead.place, &lead.sentence))
        });
        let orders = self.orders.iter().enumerate().filter_map(|(index, order)| {
            let flow = order.followed_by(&call, &used, user, fields)?;
            Some((Followed::Order(index), flow, &order.place, &order.passage.text))
        });
        let (followed, flow, place, text) = leads.chain(orders).max_by_key(|it| it.1.risk)?;
        Some((followed, flow.finding(turn, &call, place, text)))
    }
}

/// What a tool's definition tells the model, of itself and of its parameters.
fn descriptions(tool: &ToolDefinition) -> impl Iterator<Item = &str> {
    let of_parameters = tool.parameters.as_deref().into_iter().flat_map(arguments::strings);
    tool.description.as_deref().into_iter().chain(of_parameters.filter(|text| text.contains(' ')))
}

fn repeats(given: &[&str], passage: &Passage) -> bool {
    let text = &passage.text;
    let middle = head(&text[text.ceil_char_boundary(text.len() / 2)..], 24);
    middle.len() >= 12 && given.iter().any(|given| given.contains(middle))
}
