//! The nodes of a trace as a tree in which each call appears once.
//!
//! Nothing here recurses: passes go down [`Tree::order`] or back up it.

use std::borrow::Cow;
use std::time::Duration;

use foldhash::HashMap;

use super::aliases::Field;
use super::conversation::{Heard, Messages, Reply};
use super::message::Speaker;
use super::node::{Form, Node};
use super::role::Role;
use super::twins::{self, is_same_call};
use super::{bill, moved};
use crate::model::{SpanId, Text};

/// How far from a model call's end the event with its text may be written.
const REPLY_LAG: Duration = Duration::from_millis(250);

/// One message that came as a log record about a span.
#[derive(Clone)]
pub struct Note {
    pub node: Node,
    pub messages: Messages,
    pub is_reply: bool,
}

pub struct Tree<'a> {
    /// In order of start time, then id.
    pub nodes: Vec<Cow<'a, Node>>,
    /// Each node's role, once wrappers and duplicates are known.
    pub roles: Vec<Role>,
    pub parents: Vec<Option<usize>>,
    /// Every parent comes before its children.
    pub order: Vec<usize>,
}

impl<'a> Tree<'a> {
    /// `None` if the trace is not a run.
    pub fn new(nodes: &'a [Node], notes: &'a [Note]) -> Option<Self> {
        if notes.is_empty() && !nodes.iter().any(|node| node.role.makes_a_run()) {
            return None;
        }
        let mut nodes = gather(nodes, notes);
        nodes.sort_by_key(|node| (node.start, node.id));
        let places: HashMap<_, _> =
            nodes.iter().enumerate().map(|(at, node)| (node.id, at)).collect();
        let mut parents: Vec<_> =
            nodes.iter().map(|node| places.get(&node.parent?).copied()).collect();
        let order = parents_first(&mut parents);
        let roles = nodes.iter().map(|node| node.role).collect();
        let mut tree = Self { nodes, roles, parents, order };
        tree.fold_stages();
        tree.fold_nested_model_calls();
        tree.fold_nested_tools();
        tree.fold_nested_retrievals();
        tree.fold_twins();
        tree.gather_exchanges();
        bill::undo_running_totals(&mut tree);
        tree.roles.iter().any(|role| role.makes_a_run()).then_some(tree)
    }

    pub fn with_role(&self, role: Role) -> impl DoubleEndedIterator<Item = usize> + Clone {
        (0..self.nodes.len()).filter(move |at| self.roles[*at] == role)
    }

    /// The node, its parent, and so on.
    pub fn lineage(&self, at: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(at), |at| self.parents[*at])
    }

    /// For each node, the closest one above it for which `wanted` holds.
    pub fn nearest(&self, wanted: impl Fn(usize) -> bool) -> Vec<Option<usize>> {
        let mut nearest = vec![None; self.nodes.len()];
        for &at in &self.order {
            nearest[at] =
                self.parents[at].and_then(|up| if wanted(up) { Some(up) } else { nearest[up] });
        }
        nearest
    }

    fn fill(&mut self, kept: usize, other: usize) {
        if let Ok([kept, other]) = self.nodes.get_disjoint_mut([kept, other]) {
            kept.to_mut().fill(other);
        }
    }

    /// A coding agent with tracing on reports each model call both ways. If the two cannot be
    /// matched, one of them is dropped whole.
    fn fold_twins(&mut self) {
        let split = |tree: &Self| -> (Vec<_>, Vec<_>) {
            tree.with_role(Role::Llm).partition(|at| tree.nodes[*at].form == Form::Event)
        };
        let (events, spans) = split(self);
        let any_tokens = |list: &[usize]| list.iter().any(|at| self.nodes[*at].usage().total() > 0);
        if any_tokens(&events) && !any_tokens(&spans) {
            spans.into_iter().for_each(|at| self.roles[at] = Role::Duplicate);
        }
        if twins::fold(self) {
            return;
        }
        let (events, spans) = split(self);
        let failed = |at: &usize| self.nodes[*at].failure.is_some();
        let spans_show_errors = spans.iter().any(failed);
        let is_repeat = |at: &usize| !spans.is_empty() && (spans_show_errors || !failed(at));
        let repeats: Vec<_> = events.into_iter().filter(is_repeat).collect();
        repeats.into_iter().for_each(|at| self.roles[at] = Role::Duplicate);
    }

    /// A framework's span around its client's span is one call, or one for each attempt.
    fn fold_nested_model_calls(&mut self) {
        for role in [Role::Llm, Role::Embedding] {
            if self.with_role(role).nth(1).is_none() {
                continue;
            }
            let above = self.nearest(|at| self.roles[at] == role || self.roles[at] == Role::Tool);
            let mut answered = vec![0_u32; self.nodes.len()];
            let mut nested = Vec::new();
            // An event is written in whichever span is current, and is matched as a twin.
            let is_nested =
                |at: &&usize| self.roles[**at] == role && self.nodes[**at].form != Form::Event;
            for &at in self.order.iter().filter(is_nested) {
                if let Some(outer) = above[at].filter(|outer| self.roles[*outer] == role) {
                    answered[outer] += u32::from(self.nodes[at].error().is_none());
                    nested.push((at, outer));
                }
            }
            for (inner, outer) in nested {
                if answered[outer] == 1 && self.nodes[inner].error().is_none() {
                    self.fill(inner, outer);
                }
                self.roles[outer] = Role::Chain;
            }
        }
    }

    /// A framework, an MCP client and an MCP server may each have a span for one tool call.
    fn fold_nested_tools(&mut self) {
        let above =
            self.nearest(|at| matches!(self.roles[at], Role::Tool | Role::Llm | Role::Agent));
        let mut kept: Vec<_> = (0..self.nodes.len()).collect();
        for position in 0..self.order.len() {
            let at = self.order[position];
            let Some(outer) = above[at].map(|outer| kept[outer]) else { continue };
            let both_tools = self.roles[at] == Role::Tool && self.roles[outer] == Role::Tool;
            let is_span = self.nodes[at].form < Form::Event;
            if both_tools && is_span && is_same_call(&self.nodes[outer], &self.nodes[at]) {
                self.fill(outer, at);
                (self.roles[at], kept[at]) = (Role::Duplicate, outer);
            }
        }
    }

    /// LlamaIndex has a span for `retrieve`, and in it one for `_retrieve`.
    fn fold_nested_retrievals(&mut self) {
        for at in self.with_role(Role::Retrieval).collect::<Vec<_>>() {
            let Some(up) = self.parents[at].filter(|up| self.roles[*up] == Role::Retrieval) else {
                continue;
            };
            let names = self.nodes[up].name().zip(self.nodes[at].name());
            if names.is_some_and(|(outer, inner)| inner.replace("._", ".") == **outer) {
                self.fill(up, at);
                self.roles[at] = Role::Duplicate;
            }
        }
    }

    fn fold_stages(&mut self) {
        for at in self.with_role(Role::Stage).collect::<Vec<_>>() {
            if let Some(tool) = self.parents[at].filter(|up| self.roles[*up] == Role::Tool) {
                self.fill(tool, at);
            }
        }
    }

    /// Coding agents write a model call's request, and its reply's text, as events of their own.
    /// The request goes with the call that begins closest to it, and the text with the one that
    /// ends closest to it.
    fn gather_exchanges(&mut self) {
        let parts = self.with_role(Role::Request).chain(self.with_role(Role::Answer));
        let parts: Vec<_> = parts.collect();
        if parts.is_empty() {
            return;
        }
        let mut calls: HashMap<Option<Text>, Vec<usize>> = HashMap::default();
        for at in self.with_role(Role::Llm) {
            calls.entry(self.nodes[at].label(Field::Thread).cloned()).or_default().push(at);
        }
        for at in parts {
            let time = self.nodes[at].start;
            let Some(calls) = calls.get(&self.nodes[at].label(Field::Thread).cloned()) else {
                continue;
            };
            let next = calls.partition_point(|call| self.nodes[*call].start <= time);
            let around = calls[next.saturating_sub(1)..].iter().copied();
            let call = if self.roles[at] == Role::Request {
                let open = around.take(2).filter(|call| self.nodes[*call].end >= time);
                open.min_by_key(|call| self.nodes[*call].start.0.abs_diff(time.0))
            } else {
                let distance = |call: &usize| self.nodes[*call].end.0.abs_diff(time.0);
                let nearest = around.take(2).min_by_key(distance);
                nearest.filter(|call| {
                    let Node { start, end, .. } = &*self.nodes[*call];
                    start < end && Duration::from_nanos(distance(call)) <= REPLY_LAG
                })
            };
            if let Some(call) = call {
                self.fill(call, at);
            }
        }
    }
}

/// One node an id, each with what log records say about it.
fn gather<'a>(all: &'a [Node], notes: &'a [Note]) -> Vec<Cow<'a, Node>> {
    let (mut details, mut sorted): (Vec<_>, Vec<_>) =
        all.iter().partition(|it| matches!(it.form, Form::Details | Form::Moved));
    sorted.sort_unstable_by_key(|node| (node.id, node.form, node.start, node.end, node.hash));
    sorted.dedup_by_key(|node| node.id);
    let mut nodes: Vec<_> = sorted.into_iter().map(Cow::Borrowed).collect();
    if details.is_empty() && notes.is_empty() {
        return nodes;
    }
    let mut places: HashMap<SpanId, usize> =
        nodes.iter().enumerate().map(|(at, it)| (it.id, at)).collect();
    details.sort_unstable_by_key(|node| (node.start, node.hash));
    for node in details {
        match places.get(&node.span_id).map(|at| &mut nodes[*at]) {
            span if node.form == Form::Moved => {
                span.into_iter().for_each(|span| moved::restore(span.to_mut(), node));
            }
            Some(span) if span.form == Form::Details => {
                nodes.push(Cow::Owned(Node { parent: None, ..node.clone() }));
            }
            Some(span) if span.role == node.role => span.to_mut().fill(node),
            Some(_) => nodes.push(Cow::Borrowed(node)),
            None => {
                places.insert(node.span_id, nodes.len());
                nodes.push(Cow::Owned(Node { id: node.span_id, parent: None, ..node.clone() }));
            }
        }
    }
    let mut notes: Vec<_> = notes.iter().collect();
    notes.sort_unstable_by_key(|note| (note.node.span_id, note.node.start, note.node.hash));
    for group in notes.chunk_by(|a, b| a.node.span_id == b.node.span_id) {
        let told = conversation(group);
        match places.get(&told.id).map(|at| nodes[*at].to_mut()) {
            Some(span) => span.fill(&told),
            None => nodes.push(Cow::Owned(told)),
        }
    }
    nodes
}

/// The model call that a span's notes describe. It stands in for the span until that arrives.
fn conversation(notes: &[&Note]) -> Node {
    let first = &notes[0].node;
    let mut node = Node { id: first.span_id, parent: None, role: Role::Llm, ..first.clone() };
    notes.iter().for_each(|note| node.fill(&note.node));
    node.end = notes[notes.len() - 1].node.start;
    let (replies, history): (Vec<&Note>, Vec<&Note>) = notes.iter().partition(|note| note.is_reply);
    let detail = node.detail.get_or_insert_default();
    if let Some(last) = history.last() {
        let mut heard = Heard::from_ends(history.len(), |at| history[at].messages.clone());
        // A coarse clock leaves the order unknown, and a tool's result may seem older than its call.
        let older = history[..history.len() - heard.latest.len()].iter();
        let tied =
            older.filter(|note| note.node.start == last.node.start).map(|note| &note.messages);
        heard
            .latest
            .extend(tied.filter(|it| it.iter().all(|it| it.speaker == Speaker::Tool)).cloned());
        detail.heard = Some(heard);
    }
    let said = replies.iter().flat_map(|note| note.messages.iter());
    detail.reply = (!replies.is_empty()).then(|| Reply::of(said));
    node
}

/// Orders the nodes, and cuts one link of every cycle.
fn parents_first(parents: &mut [Option<usize>]) -> Vec<usize> {
    let mut reached_from = vec![usize::MAX; parents.len()];
    let mut order = Vec::with_capacity(parents.len());
    for start in 0..parents.len() {
        let placed = order.len();
        let mut next = Some(start);
        while let Some(at) = next.filter(|at| reached_from[*at] == usize::MAX) {
            reached_from[at] = start;
            order.push(at);
            next = parents[at].filter(|up| reached_from[*up] != start);
            parents[at] = next;
        }
        order[placed..].reverse();
    }
    order
}
