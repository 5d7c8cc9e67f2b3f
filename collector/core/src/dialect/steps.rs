//! Which nodes are steps, whose steps they are, and what they cost.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::aliases::Field;
use super::node::{Form, Node};
use super::role::Role;
use super::tree::Tree;
use crate::model::{Step, StepKind, Text, Time, Usage};
use crate::price::{Prices, Tariff};

/// A step and the node that it was made from.
pub struct Draft<'t> {
    pub step: Step,
    pub node: &'t Node,
    /// The sub-agent or tool that it is inside, as a place in the tree.
    pub scope: Option<usize>,
}

/// The tokens and cost of a run.
#[derive(Default)]
pub struct Bill {
    pub usage: Usage,
    pub cost_usd: f64,
    pub unpriced_models: BTreeSet<Text>,
}

/// The span of the run's own agent: the outermost one above the first step that states a name,
/// else the outermost whose span name gives one.
pub fn main_agent(tree: &Tree<'_>) -> Option<usize> {
    let is_step = |at: &usize| matches!(tree.roles[*at], Role::Llm | Role::Tool);
    let first = (0..tree.nodes.len()).find(is_step);
    let above = first.into_iter().flat_map(|at| tree.lineage(at));
    let agents: Vec<_> = above.filter(|at| tree.roles[*at] == Role::Agent).collect();
    let states_name = |at: &usize| tree.nodes[*at].label(Field::AgentName).is_some();
    let has_name = |at: &usize| tree.nodes[*at].name().is_some();
    let outermost = agents.iter().rev().copied();
    let enclosing =
        outermost.clone().find(states_name).or_else(|| outermost.clone().find(has_name));
    // With the first step's parent missing, an agent that began later is a sub-agent.
    let began_before =
        |at: &usize| first.is_none_or(|first| tree.nodes[*at].start <= tree.nodes[first].start);
    enclosing.or_else(|| tree.with_role(Role::Agent).take_while(began_before).find(has_name))
}

/// Marks the spans of sub-agents. Frameworks repeat an agent's span, and wrap it in nameless ones.
fn sub_agents(tree: &Tree<'_>, main: Option<usize>) -> Vec<bool> {
    let count = tree.nodes.len();
    let mut is_sub = vec![false; count];
    if tree.with_role(Role::Agent).all(|at| Some(at) == main) {
        return is_sub;
    }
    let mut holds_main = vec![false; count];
    main.into_iter().flat_map(|at| tree.lineage(at)).for_each(|at| holds_main[at] = true);
    let mut calls_a_model = vec![false; count];
    for &at in tree.order.iter().rev() {
        if let Some(up) = tree.parents[at] {
            calls_a_model[up] |= calls_a_model[at] || tree.roles[at] == Role::Llm;
        }
    }
    // Who is at work in each node. Inside a tool that is nobody, so any agent there is a new one.
    let mut actors: Vec<Option<&Text>> = vec![None; count];
    let main_name = main.and_then(|at| tree.nodes[at].name());
    for &at in &tree.order {
        let (node, role) = (&tree.nodes[at], tree.roles[at]);
        let actor = tree.parents[at].map_or(main_name, |up| actors[up]);
        let is_agent =
            role == Role::Agent && (calls_a_model[at] || node.label(Field::AgentName).is_some());
        is_sub[at] = is_agent && !holds_main[at] && node.name().is_some() && node.name() != actor;
        actors[at] = if is_sub[at] { node.name() } else { actor.filter(|_| role != Role::Tool) };
    }
    is_sub
}

/// Marks the nodes whose usage counts: those with none below them, short of a tool.
fn counted(tree: &Tree<'_>) -> Vec<bool> {
    let has_usage =
        |at: usize| tree.roles[at] != Role::Duplicate && tree.nodes[at].usage().total() > 0;
    let mut below = vec![false; tree.nodes.len()];
    let mut orphans = Vec::new();
    for &at in tree.order.iter().rev() {
        if tree.roles[at] != Role::Tool && (below[at] || has_usage(at)) {
            match tree.parents[at] {
                Some(up) => below[up] = true,
                None if tree.nodes[at].parent.is_some() => orphans.push((tree.nodes[at].start, at)),
                None => {}
            }
        }
    }
    // Where a span in between is missing, time shows what lies below an agent.
    orphans.sort_unstable();
    let covers_orphan = |at: usize| {
        let node = &tree.nodes[at];
        let next = orphans.get(orphans.partition_point(|orphan| *orphan <= (node.start, at)));
        matches!(node.role, Role::Agent | Role::Chain)
            && next.is_some_and(|(_, orphan)| tree.nodes[*orphan].end <= node.end)
    };
    (0..tree.nodes.len()).map(|at| has_usage(at) && !below[at] && !covers_orphan(at)).collect()
}

/// The steps that have a span or an event of their own, in order.
pub fn drafts<'t>(
    tree: &'t Tree<'_>,
    main: Option<usize>,
    prices: &Prices,
    closed: bool,
) -> (Vec<Draft<'t>>, Bill) {
    let is_sub = sub_agents(tree, main);
    let kind = |at: usize| {
        let declared = tree.nodes[at].detail.as_ref().and_then(|detail| detail.phase);
        tree.roles[at].step(declared).filter(|_| tree.roles[at] != Role::Agent || is_sub[at])
    };
    let counted = counted(tree);
    // Vercel puts a tool's span under that of the model call, which does not enclose it.
    let enclosing = tree.nearest(|at| kind(at).is_some_and(|(kind, _)| kind != StepKind::Llm));
    let agents = tree.nearest(|at| is_sub[at]);
    let scopes = tree.nearest(|at| is_sub[at] || tree.roles[at] == Role::Tool);
    let with_model = tree.nearest(|at| tree.nodes[at].label(Field::RequestModel).is_some());
    let mut pricer = Pricer { prices, latest: None, bill: Bill::default() };
    let mut drafts = Vec::with_capacity(tree.nodes.len());
    for (at, node) in tree.nodes.iter().enumerate() {
        let inherited = || tree.nodes[with_model[at]?].label(Field::RequestModel);
        let requested = node.label(Field::RequestModel).or_else(inherited);
        let model = Model {
            provider: node.label(Field::Provider),
            answered: node.label(Field::ResponseModel),
            requested,
        };
        let usage = if counted[at] { node.usage() } else { Usage::default() };
        let cost_usd = counted[at].then(|| pricer.charge(model, &usage, node.start)).flatten();
        let Some((kind, phase)) = kind(at) else { continue };
        let mut step = Step {
            kind,
            phase,
            usage,
            cost_usd,
            parent_id: enclosing[at].map(|up| tree.nodes[up].id),
            agent: owned(agents[at].and_then(|up| tree.nodes[up].name())),
            ..described(node, closed)
        };
        if matches!(kind, StepKind::Llm | StepKind::Embedding) {
            step.model = owned(model.answered.or(model.requested));
            step.provider = owned(model.provider);
            step.finish_reason = owned(node.label(Field::FinishReason));
            step.name = step.model.clone().unwrap_or_else(|| kind.to_string());
        }
        drafts.push(Draft { step, node, scope: scopes[at] });
    }
    (drafts, pricer.bill)
}

pub fn owned(text: Option<&Text>) -> Option<String> {
    text.map(|text| String::from(&**text))
}

/// As much of a step as its node shows.
fn described(node: &Node, closed: bool) -> Step {
    let mut step = Step {
        id: node.id,
        span_id: node.span_id,
        name: owned(node.name()).unwrap_or_default(),
        start_time: node.start,
        end_time: node.end,
        running: node.form == Form::Announced && !closed,
        call_id: owned(node.label(Field::CallId).filter(|_| node.role == Role::Tool)),
        ..Step::default()
    };
    if let Some(detail) = &node.detail {
        let reply = detail.reply.as_ref();
        step.arguments.clone_from(&detail.arguments);
        step.changed_arguments.clone_from(&detail.changed_arguments);
        if node.role == Role::Agent {
            step.arguments =
                node.heard().and_then(|it| it.request()).map(|it| Arc::new((*it).into()));
        }
        step.result = reply.and_then(|reply| reply.text.clone()).or_else(|| detail.result.clone());
        step.reasoning = detail.reasoning.clone().or_else(|| reply?.reasoning.clone());
        step.idempotent = detail.idempotent;
        step.guarded = detail.guarded;
        step.denied = detail.denied;
    }
    if let Some(failure) = node.error().filter(|_| !step.denied) {
        step.error = true;
        step.error_type.clone_from(&failure.kind);
        step.error_message.clone_from(&failure.message);
    } else if node.form == Form::Announced && closed {
        step.error = true;
        step.error_type = Some("never_ended".into());
        step.error_message = Some("The step began, and its end was never reported.".into());
    }
    step
}

#[derive(Clone, Copy, PartialEq)]
struct Model<'t> {
    provider: Option<&'t Text>,
    answered: Option<&'t Text>,
    requested: Option<&'t Text>,
}

struct Pricer<'t, 'p> {
    prices: &'p Prices,
    /// Most runs call one model again and again.
    latest: Option<(Model<'t>, Option<Arc<Tariff>>)>,
    bill: Bill,
}

impl<'t> Pricer<'t, '_> {
    fn charge(&mut self, model: Model<'t>, usage: &Usage, time: Time) -> Option<f64> {
        if self.latest.as_ref().is_none_or(|(latest, _)| *latest != model) {
            let names: Vec<&str> =
                [model.answered, model.requested].into_iter().flatten().map(|it| &**it).collect();
            let tariff = self.prices.tariff(model.provider.map_or("", |it| it), &names);
            if tariff.is_none() {
                self.bill
                    .unpriced_models
                    .insert(model.answered.or(model.requested).cloned().unwrap_or_default());
            }
            self.latest = Some((model, tariff));
        }
        self.bill.usage.add(usage);
        let cost = self.latest.as_ref()?.1.as_ref()?.cost(usage, time);
        self.bill.cost_usd += cost;
        Some(cost)
    }
}
