//! Reads the telemetry of any agent stack into one model.
//!
//! Adding an item looks at that item alone, and keeps a [`node::Node`] of it. Whatever depends on
//! other items waits for [`Facts::assemble`], which sorts first. That is why the order of arrival
//! never changes a run.

mod advice;
mod aliases;
mod bill;
mod calls;
mod claude_code;
mod conversation;
mod cut;
mod envelope;
mod event;
mod failure;
mod fields;
mod item;
mod message;
mod moved;
mod node;
pub mod prompt;
mod python;
mod role;
mod served;
mod stack;
mod steps;
mod summary;
mod tree;
mod turn;
mod twins;
mod usage;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

pub use aliases::{Label, keys_of};
pub use event::{EVALUATION, derived_id};

use self::aliases::Field;
use self::conversation::Reader;
use self::failure::Failure;
use self::fields::{EVENT_NAMES, Fields, SPAN_NAMES};
use self::item::{Item, message_event};
use self::node::{Form, Node};
use self::role::Role;
use self::stack::Stack;
use self::tree::{Note, Tree};
use self::turn::{Sign, Turn};
use crate::content::Content;
use crate::gate::record;
use crate::model::{Evaluation, Run, SpanId, StepKind, Time, TraceId};
use crate::otlp::{LogRecord, Origin, Span, log_time};
use crate::price::Prices;

/// The two bits of a span's flags that say its parent is known to be remote.
const REMOTE_PARENT: u32 = 0x300;

/// Whether a span, as received, is agent telemetry. Such spans open a trace and have their long
/// texts moved into content. Called for every span, so it only looks at names.
pub fn is_agent_span(span: &Span) -> bool {
    span.name.starts_with("claude_code.")
        || span.attributes.iter().any(|pair| match pair.key.split_once('.') {
            Some(("gen_ai" | "openinference" | "llm" | "langfuse" | "traceloop", _)) => true,
            Some(
                ("langsmith" | "lk" | "monocle_apptrace", _)
                | ("mlflow", "spanType")
                | ("ai", "operationId"),
            ) => true,
            Some(("spring", "ai.kind") | ("mcp", "method.name") | ("tool", "name")) => true,
            Some(("spanwarden", "step.index" | "step.phase" | "outcome" | "reasoning")) => true,
            Some(("gcp", rest)) => rest.starts_with("vertex.agent."),
            _ => false,
        })
}

/// The trace that a log record, as received, belongs to; `None` unless it is agent telemetry.
/// It is the record's own trace, else one hashed from its service, session and prompt id.
pub fn log_home(log: &LogRecord, origin: &Origin) -> Option<TraceId> {
    if log.event_name == record::EVENT {
        return TraceId::from_wire(&log.trace_id);
    }
    event::home(log, origin)
}

/// Whether a run was read from logs alone, so that its trace id is a hash of ours.
pub fn is_derived(run: &Run) -> bool {
    is_derived_id(run.summary.trace_id)
}

/// As [`is_derived`], where only the id is at hand.
pub fn is_derived_id(trace_id: TraceId) -> bool {
    trace_id.0.ends_with(&event::DERIVED_MARK)
}

/// What is known of one trace. Items are added once each, in any order, in their stored form:
/// long strings are references that only [`Content`] can read.
#[derive(Default)]
pub struct Facts {
    nodes: Vec<Node>,
    notes: Vec<Note>,
    evaluations: Vec<Evaluation>,
    gated: record::Records,
    reader: Reader,
    has_root: bool,
    has_spans: bool,
    signs: Vec<(Sign, Time)>,
    turn: Turn,
    bytes: usize,
}

impl Facts {
    /// Returns the kind of step that the span describes, as far as it shows on its own.
    pub fn add_span(
        &mut self,
        span: &Span,
        origin: &Arc<Origin>,
        content: &Content,
    ) -> Option<StepKind> {
        let id = SpanId::from_wire(&span.span_id)?;
        let stack = Stack::of(span, origin);
        let fields = stack.fields(span, content);
        for event in span.events.iter().filter(|event| event.name == event::EVALUATION) {
            let fields = Fields::new(&event.attributes, &SPAN_NAMES, Some(content));
            self.add_evaluation(&fields, Time(event.time_unix_nano));
        }
        let start = Time(span.start_time_unix_nano);
        let mut node = Node::new(id, Form::Span, stack.role(&span.name, &fields), start, origin);
        node.end = Time(span.end_time_unix_nano).max(start);
        node.parent = SpanId::from_wire(&span.parent_span_id);
        node.has_remote_parent = span.flags & REMOTE_PARENT == REMOTE_PARENT;
        node.dropped_attributes = span.dropped_attributes_count;
        node.failure = Failure::read(span.status.as_ref(), &span.events, &fields);
        self.add(node, &Item { name: &span.name, fields: &fields, events: &span.events, content })
    }

    /// `hash` identifies the record, and breaks ties in time.
    pub fn add_log(&mut self, log: &LogRecord, hash: u64, origin: &Arc<Origin>, content: &Content) {
        if log.event_name == record::EVENT {
            self.bytes += self.gated.add(log, content);
            return;
        }
        let (name, time) = (event::name(log), Time(log_time(log)));
        let span_id = SpanId::from_wire(&log.span_id);
        let is_standard = name == event::START || name.starts_with("gen_ai.");
        let names = if is_standard { &SPAN_NAMES } else { &EVENT_NAMES };
        let fields = Fields::new(&log.attributes, names, Some(content));
        if name == event::EVALUATION {
            return self.add_evaluation(&fields, time);
        }
        if let Some(sign) = event::sign(name, &fields).filter(|_| !is_standard) {
            return self.keep_sign(sign, time);
        }
        let span_name = fields.word(Field::SpanName).unwrap_or_default();
        let item = Item { name: &span_name, fields: &fields, events: &[], content };
        let mut node = Node::new(SpanId(hash.max(1)), Form::Details, Role::Plain, time, origin);
        (node.span_id, node.parent) = (span_id.unwrap_or(node.id), span_id);
        (node.hash, node.dropped_attributes) = (hash, log.dropped_attributes_count);
        if let Some(body) = log.body.as_ref().filter(|_| moved::is_moved(log)) {
            node.form = Form::Moved;
            node.detail = Some(Box::new(moved::read(&content.json(body), &mut self.reader)));
            return self.keep(node);
        }
        if let Some((speaker, is_reply)) = message_event(name) {
            let Some(body) = log.body.as_ref().filter(|_| span_id.is_some()) else { return };
            let messages = self.reader.value(body, speaker, content);
            node.read(&item, &mut self.reader);
            self.bytes += node.bytes() + size_of::<Note>();
            return self.notes.push(Note { node, messages, is_reply });
        }
        node.failure = Failure::read(None, &[], &fields);
        if name == event::START {
            let Some(id) = span_id else { return };
            (node.id, node.form, node.role) = (id, Form::Announced, Role::of(&fields));
            let parent = fields.word(Field::ParentId).and_then(|hex| hex.parse().ok());
            node.parent = parent.filter(|id| *id != SpanId(0));
        } else if name == event::DETAILS {
            node.role =
                Some(Role::of(&fields)).filter(|it| *it != Role::Plain).unwrap_or(Role::Llm);
        } else if let Some(role) = event::role(name, &fields).filter(|_| !is_standard) {
            (node.role, node.is_decided) = (role, event::is_decision(name));
            node.form = if node.is_decided { Form::Decision } else { Form::Event };
            let took = fields.number(Field::DurationMs).unwrap_or(0.0) / 1e3;
            node.start = time.minus(Duration::try_from_secs_f64(took).unwrap_or_default());
            if node.failure.is_none() && role == Role::Llm && event::failed(name, &fields) {
                node.failure = Failure::new(None, fields.word(Field::ErrorMessage).as_deref());
            }
            node.failure.iter_mut().for_each(|failure| failure.is_final = event::gave_up(name));
        } else {
            return;
        }
        self.add(node, &item);
    }

    fn add(&mut self, mut node: Node, item: &Item<'_>) -> Option<StepKind> {
        node.read(item, &mut self.reader);
        let step = node.role.step(node.detail.as_ref().and_then(|detail| detail.phase));
        self.keep(node);
        step.map(|(kind, _)| kind)
    }

    fn keep(&mut self, node: Node) {
        // A tool's server has a remote parent too, while the run goes on.
        let is_top = node.parent.is_none() || node.has_remote_parent && node.role == Role::Agent;
        self.has_root |= node.form == Form::Span && is_top;
        self.has_spans |= node.form <= Form::Announced;
        if node.form >= Form::Event {
            self.turn.add(&node);
        }
        self.bytes += node.bytes();
        self.nodes.push(node);
    }

    fn keep_sign(&mut self, sign: Sign, time: Time) {
        self.turn.sign(sign, time);
        self.signs.push((sign, time));
        self.bytes += size_of::<(Sign, Time)>();
    }

    /// Takes in what another trace knows of the things that `ended` in a stretch of time.
    pub fn absorb(&mut self, other: &Self, ended: Range<Time>) {
        let nodes = other.nodes.iter().filter(|node| ended.contains(&node.end));
        let is_cut_short = ended.end != Time(u64::MAX);
        let work = nodes.clone().filter(|node| node.role != Role::Prompt);
        let last_work = work.map(|node| node.end).max();
        // A host logs a prompt just before it tells its hook, which is where the next run begins.
        let begins_next =
            |node: &Node| is_cut_short && node.role == Role::Prompt && Some(node.end) > last_work;
        for node in nodes.filter(|node| !begins_next(node)) {
            self.keep(node.clone());
        }
        for (sign, time) in other.signs.iter().filter(|(_, time)| ended.contains(time)) {
            self.keep_sign(*sign, *time);
        }
        self.notes.extend(other.notes.iter().filter(|it| ended.contains(&it.node.end)).cloned());
        self.evaluations
            .extend(other.evaluations.iter().filter(|it| ended.contains(&it.time)).cloned());
        self.reader.absorb_tools(&other.reader);
    }

    pub fn evaluations(&self) -> &[Evaluation] {
        &self.evaluations
    }

    fn add_evaluation(&mut self, fields: &Fields<'_>, time: Time) {
        let evaluation = event::evaluation(fields, time);
        self.bytes += 256 + evaluation.explanation.as_ref().map_or(0, String::len);
        self.evaluations.push(evaluation);
    }

    /// Whether the span that ends the run has arrived or, with no spans, the event that does.
    pub fn has_root(&self) -> bool {
        self.has_root || self.is_turn_over()
    }

    fn is_turn_over(&self) -> bool {
        !self.has_spans && self.turn.is_over()
    }

    /// Roughly the memory held, beside the texts shared with [`Content`].
    pub fn bytes(&self) -> usize {
        self.bytes + self.reader.bytes
    }

    /// The run so far, priced but not judged; `None` if the trace is not a run. Without a root its
    /// outcome is `running` until it is `closed`.
    pub fn assemble(&self, trace_id: TraceId, prices: &Prices, closed: bool) -> Option<Run> {
        let tree = Tree::new(&self.nodes, &self.notes);
        let told = tree.map(|tree| summary::run(&tree, prices, closed, self.is_turn_over()));
        let mut run = self.gated.merge(told, trace_id, closed)?;
        run.summary.trace_id = trace_id;
        run.tools = self.reader.tools_of(&run.steps);
        run.evaluations.clone_from(&self.evaluations);
        run.evaluations.sort_by_cached_key(|it| {
            let texts = (it.name.clone(), it.label.clone(), it.explanation.clone());
            (it.time, texts, it.score.map(f64::to_bits))
        });
        Some(run)
    }
}
