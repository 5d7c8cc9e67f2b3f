//! Which nodes are steps, and whose steps they are.

use std::sync::Arc;

use foldhash::HashMap;

use super::aliases::Field;
use super::bill::{self, Bill, Model, Pricer};
use super::cut::Fullness;
use super::node::{Form, Node};
use super::role::Role;
use super::tree::Tree;
use crate::model::{Step, StepKind, Text, Usage};
use crate::price::Prices;

/// A step and the node that it was made from.
pub struct Draft<'t> {
    pub step: Step,
    pub node: &'t Node,
    /// The sub-agent or tool that it is inside, as a place in the tree.
    pub scope: Option<usize>,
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
    let counted = bill::counted(tree);
    // Vercel puts a tool's span under that of the model call, which does not enclose it.
    let enclosing = tree.nearest(|at| kind(at).is_some_and(|(kind, _)| kind != StepKind::Llm));
    let agents = tree.nearest(|at| is_sub[at]);
    let scopes = tree.nearest(|at| is_sub[at] || tree.roles[at] == Role::Tool);
    let with_model = tree.nearest(|at| tree.nodes[at].label(Field::RequestModel).is_some());
    let mut pricer = Pricer::new(prices);
    let threads = threads(tree);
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
        let cost = counted[at].then(|| pricer.charge(model, node)).flatten();
        let Some((kind, phase)) = kind(at) else { continue };
        let thread = node.label(Field::Thread).and_then(|id| threads.get(id));
        let agent = agents[at].and_then(|up| tree.nodes[up].name());
        let mut step = Step {
            kind,
            phase,
            usage,
            cost_usd: cost.map(|cost| cost.usd),
            cost_reported: cost.is_some_and(|cost| cost.is_reported),
            parent_id: enclosing[at].map(|up| tree.nodes[up].id),
            agent: owned(agent.or(thread.map(|(_, name)| *name))),
            ..described(node, closed)
        };
        if matches!(kind, StepKind::Llm | StepKind::Embedding) {
            step.model = owned(model.answered.or(model.requested));
            step.provider = owned(model.provider);
            step.finish_reason = owned(node.label(Field::FinishReason));
            step.name = step.model.clone().unwrap_or_else(|| kind.to_string());
        }
        drafts.push(Draft { step, node, scope: scopes[at].or(thread.map(|(first, _)| *first)) });
    }
    (drafts, pricer.bill)
}

/// A coding agent's sub-agents and chores by id, each with its first node and its name.
fn threads<'t>(tree: &'t Tree<'_>) -> HashMap<&'t Text, (usize, &'t Text)> {
    let mut threads = HashMap::default();
    for (at, node) in tree.nodes.iter().enumerate() {
        let Some(id) = node.label(Field::Thread) else { continue };
        let (_, name) = threads.entry(id).or_insert((at, id));
        *name = node.label(Field::Purpose).unwrap_or(*name);
    }
    threads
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
        running: matches!(node.form, Form::Announced | Form::Decision) && !closed,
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
        step.running &= !detail.denied;
        step.arguments_cut = node.role == Role::Tool && detail.fullness == Fullness::Cut;
    }
    if let Some(failure) = node.error().filter(|_| !step.denied) {
        step.error = true;
        step.error_type.clone_from(&failure.kind);
        step.error_message.clone_from(&failure.message);
    } else if node.form == Form::Announced && closed && !step.denied {
        step.error = true;
        step.error_type = Some("never_ended".into());
        step.error_message = Some("The step began, and its end was never reported.".into());
    }
    step
}
