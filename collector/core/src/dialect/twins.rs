//! One thing that happened is one step, however many spans and events tell of it.
//!
//! A *teller* is one instrumentation in one service, using one form. It tells of each thing once,
//! so tellings are matched between tellers: by id, and else by time and content. Where they are in
//! the tree does not matter.

use std::time::Duration;

use foldhash::HashMap;

use super::aliases::Field;
use super::cut::Fullness;
use super::node::{Form, Node};
use super::role::Role;
use super::tree::Tree;
use super::{calls, envelope};
use crate::model::{Text, Time};

/// A twin with no id is looked for among this many earlier steps, which keeps matching linear.
const WINDOW: usize = 64;
/// How long after its work an event may be written.
const EVENT_LAG: Duration = Duration::from_secs(2);
/// Gemini CLI writes the events of parallel tool calls once the slowest has ended.
const TOOL_EVENT_LAG: Duration = Duration::from_mins(10);

/// Returns whether an event and a span told of the same model call.
pub fn fold(tree: &mut Tree<'_>) -> bool {
    let mut paired_events = false;
    for role in [Role::Llm, Role::Embedding, Role::Tool, Role::Prompt, Role::Answer] {
        let places: Vec<_> = tree.with_role(role).collect();
        if places.len() < 2 {
            continue;
        }
        let mut twins = Twins::new(tree, role, &places);
        twins.fold_by_id(&places);
        twins.fold_by_likeness(&places);
        paired_events |= role == Role::Llm && twins.paired_events;
    }
    paired_events
}

struct Twins<'t, 'a> {
    tree: &'t mut Tree<'a>,
    role: Role,
    /// For each node, a bit for each teller whose telling it holds.
    tellers: Vec<u64>,
    teller_count: usize,
    /// The node that each was folded into, or itself.
    kept: Vec<usize>,
    paired_events: bool,
}

impl<'t, 'a> Twins<'t, 'a> {
    fn new(tree: &'t mut Tree<'a>, role: Role, places: &[usize]) -> Self {
        let mut tellers = vec![0; tree.nodes.len()];
        let mut numbers: HashMap<_, usize> = HashMap::default();
        for &at in places {
            let Node { form, origin, .. } = &*tree.nodes[at];
            let next = numbers.len();
            let teller = (*form as u8, origin.scope_name(), origin.service());
            tellers[at] = 1 << (*numbers.entry(teller).or_insert(next)).min(63);
        }
        let (teller_count, kept) = (numbers.len(), (0..tree.nodes.len()).collect());
        Self { tree, role, tellers, teller_count, kept, paired_events: false }
    }

    fn keeper(&self, mut at: usize) -> usize {
        while self.kept[at] != at {
            at = self.kept[at];
        }
        at
    }

    fn are_apart(&self, a: usize, b: usize) -> bool {
        self.tellers[a] & self.tellers[b] == 0
    }

    fn fold_by_id(&mut self, places: &[usize]) {
        let fields: &[Field] = match self.role {
            Role::Tool => &[Field::CallId],
            Role::Llm => &[Field::ResponseId, Field::RequestId],
            _ => &[],
        };
        for &field in fields {
            let mut latest: HashMap<Text, usize> = HashMap::default();
            for &at in places {
                let id = self.tree.nodes[at].label(field).filter(|_| self.kept[at] == at);
                let Some(earlier) = id.and_then(|id| latest.insert(id.clone(), at)) else {
                    continue;
                };
                let earlier = self.keeper(earlier);
                if self.id_is_believed(earlier, at) {
                    self.merge(earlier, at);
                }
            }
        }
    }

    /// Some servers give every call the same id, so the id alone is not enough.
    fn id_is_believed(&self, earlier: usize, later: usize) -> bool {
        let (a, b) = (&*self.tree.nodes[earlier], &*self.tree.nodes[later]);
        let (overlap, apart) = (b.start < a.end, self.are_apart(earlier, later));
        let has_event = a.form.max(b.form) > Form::Announced;
        if self.role == Role::Tool {
            return apart && (has_event || overlap && same_tool(a, b))
                || overlap && is_same_call(a, b);
        }
        let totals = (a.usage().total(), b.usage().total());
        let agree =
            totals.0 == totals.1 || apart && (totals.0.min(totals.1) == 0 || same_input(a, b));
        overlap && (agree || apart) || apart && has_event && agree
    }

    fn fold_by_likeness(&mut self, places: &[usize]) {
        if self.teller_count < 2 {
            return;
        }
        let tools = self.tree.nearest(|at| self.tree.roles[at] == Role::Tool);
        let places: Vec<_> = places.iter().copied().filter(|at| self.kept[*at] == *at).collect();
        for (position, &at) in places.iter().enumerate() {
            let node = &self.tree.nodes[at];
            let earlier = places[position.saturating_sub(WINDOW)..position].iter().copied();
            let twin = earlier
                .filter(|it| self.kept[*it] == *it && self.are_apart(*it, at))
                .filter(|it| self.are_alike(&self.tree.nodes[*it], node, tools[*it] == tools[at]))
                .min_by_key(|it| self.tree.nodes[*it].end.0.abs_diff(node.end.0));
            if let Some(twin) = twin {
                self.merge(twin, at);
            }
        }
    }

    /// `a` began first.
    fn are_alike(&self, a: &Node, b: &Node, in_same_tool: bool) -> bool {
        let has_event = a.form.max(b.form) > Form::Announced;
        let lag = if self.role == Role::Tool { TOOL_EVENT_LAG } else { EVENT_LAG };
        let touch = if has_event { b.start <= a.end.plus(lag) } else { b.start < a.end };
        let result = |node: &Node| node.detail.as_ref()?.result.clone();
        touch
            && match self.role {
                Role::Tool => is_same_call(a, b) && same_tool(a, b) && !ran_though_refused(a, b),
                Role::Llm | Role::Embedding => is_same_model_call(a, b, in_same_tool),
                _ => result(a).zip(result(b)).is_none_or(|(a, b)| a.trim() == b.trim()),
            }
    }

    /// A span outranks an event, and takes from it whatever it lacks.
    fn merge(&mut self, earlier: usize, later: usize) {
        let forms = (self.tree.nodes[earlier].form, self.tree.nodes[later].form);
        let (kept, other) = if forms.1 < forms.0 { (later, earlier) } else { (earlier, later) };
        self.paired_events |= (forms.0 == Form::Event) != (forms.1 == Form::Event);
        self.tellers[kept] |= self.tellers[other];
        (self.kept[other], self.tree.roles[other]) = (kept, Role::Duplicate);
        let Ok([kept, other]) = self.tree.nodes.get_disjoint_mut([kept, other]) else { return };
        let kept = kept.to_mut();
        // The one that left the cache out of its input has the lesser count.
        if other.usage().input_tokens > kept.usage().input_tokens {
            kept.detail.get_or_insert_default().usage = other.usage();
        }
        kept.fill(other);
        if kept.form == Form::Announced && other.form == Form::Event {
            (kept.form, kept.end) = (Form::Event, other.end);
        }
        // Codex tells its hooks no exit code.
        let exit = other.detail.as_ref().and_then(|it| envelope::exit_line(it.result.as_ref()?));
        if let Some((exit, result)) =
            exit.zip(kept.detail.as_mut().and_then(|it| it.result.as_mut()))
            && envelope::exit_line(result).is_none()
        {
            *result = format!("{exit}\n{result}").into();
        }
        // A decision is heard of first, and the step keeps its id as the other tellings come.
        if other.is_decided && !kept.is_decided {
            (kept.id, kept.is_decided) = (other.id, true);
        }
    }
}

pub fn is_same_call(outer: &Node, inner: &Node) -> bool {
    let arguments = |node: &Node| {
        node.detail.as_ref().filter(|it| it.fullness != Fullness::Cut)?.arguments.clone()
    };
    let ids = outer.label(Field::CallId).zip(inner.label(Field::CallId));
    // Frameworks put the server's name before that of an MCP tool.
    let names = outer.name().zip(inner.name());
    names.is_some_and(|(outer, inner)| outer.ends_with(&**inner) || is_qualified(inner, outer))
        && ids.is_none_or(|(outer, inner)| outer == inner)
        && arguments(outer).zip(arguments(inner)).is_none_or(|(a, b)| !calls::conflict(&a, &b))
}

fn ran_though_refused(a: &Node, b: &Node) -> bool {
    let is_denied = |node: &Node| node.detail.as_ref().is_some_and(|detail| detail.denied);
    let is_refusal = |node: &Node| node.form == Form::Decision && is_denied(node);
    let ran = |node: &Node| node.form == Form::Event && node.failure.is_none() && !is_denied(node);
    is_refusal(a) && ran(b) || is_refusal(b) && a.form == Form::Event
}

fn is_qualified(long: &str, short: &str) -> bool {
    long.strip_suffix(short).is_some_and(|start| start.ends_with(['_', '.', '/', ':', '-', ' ']))
}

fn same_tool(a: &Node, b: &Node) -> bool {
    a.name().zip(b.name()).is_some_and(|(a, b)| a == b || is_qualified(a, b) || is_qualified(b, a))
}

fn same_input(a: &Node, b: &Node) -> bool {
    let (a, b) = (a.usage(), b.usage());
    let cache = a.cached_input_tokens.max(b.cached_input_tokens)
        + a.cache_write_tokens.max(b.cache_write_tokens);
    let difference = a.input_tokens.abs_diff(b.input_tokens);
    difference == 0 || difference == cache
}

fn is_same_model_call(a: &Node, b: &Node, in_same_tool: bool) -> bool {
    // Frameworks make up ids of their own, so only two of one kind can contradict each other.
    let contradict = [Field::ResponseId, Field::RequestId].into_iter().any(|field| {
        a.label(field).zip(b.label(field)).is_some_and(|(a, b)| a != b && a.get(..4) == b.get(..4))
    });
    if contradict || a.error().is_some() != b.error().is_some() {
        return false;
    }
    let (ours, theirs) = (a.usage(), b.usage());
    if ours.total() == 0 || theirs.total() == 0 {
        return in_same_tool && same_model(a, b) && coincide(a, b);
    }
    let same_output = ours.output_tokens == theirs.output_tokens;
    // A deployment's name may stand for the model in one of the two.
    same_input(a, b)
        && [same_output, same_model(a, b), coincide(a, b)].into_iter().filter(|it| *it).count() >= 2
}

fn same_model(a: &Node, b: &Node) -> bool {
    fn names(node: &Node) -> impl Iterator<Item = &str> {
        let labels = [Field::RequestModel, Field::ResponseModel].map(|field| node.label(field));
        labels.into_iter().flatten().map(|name| crate::price::bare_name(name))
    }
    names(a).next().is_none()
        || names(b).next().is_none()
        || names(a).any(|ours| names(b).any(|theirs| ours == theirs))
}

/// Whether the two share four fifths of the time that they cover, or one is an instant in the other.
fn coincide(a: &Node, b: &Node) -> bool {
    let (start, end): (Time, Time) = (a.start.max(b.start), a.end.min(b.end));
    if a.start == a.end || b.start == b.end {
        return start <= end;
    }
    let covered = a.end.max(b.end).since(a.start.min(b.start));
    end.since(start) >= covered.mul_f64(0.8)
}
