//! The run as a whole: its labels, its task and answer, how it ended, and its counts.

use std::collections::BTreeMap;

use super::aliases::Field;
use super::fields::{Fields, SPAN_NAMES};
use super::node::{Form, Node};
use super::role::Role;
use super::steps::{self, Draft, owned};
use super::tree::Tree;
use super::{advice, calls, cut};
use crate::model::{Outcome, Run, RunSummary, Source, Step, StepKind, Text, Time, head};
use crate::price::Prices;

const TITLE_BYTES: usize = 160;
const ERROR_BYTES: usize = 4096;

/// `is_over` is whether a coding agent's events show that it has finished.
pub fn run(tree: &Tree<'_>, prices: &Prices, closed: bool, is_over: bool) -> Run {
    let closed = closed || is_over;
    let main = steps::main_agent(tree);
    let root = root(tree, closed);
    let (mut drafts, bill) = steps::drafts(tree, main, prices, closed);
    let recovered = calls::link(&mut drafts, closed || root.is_some());
    recover_closing_thought(tree, &mut drafts);
    let outer_agents = outer_agents(tree);
    let mut run = Run { summary: labels(tree, main), ..Run::default() };
    run.root_span_id = root.map(|at| tree.nodes[at].id);
    let nodes = || main.iter().map(|at| &tree.nodes[*at]).chain(&tree.nodes);
    let on_resource = |key| nodes().find_map(|it| it.origin.resource_str(key)).map(String::from);
    (run.host, run.folder) = (on_resource("host.name"), on_resource("process.working_directory"));
    let agents = outer_agents.iter().chain(&main).map(|at| &*tree.nodes[*at]);
    read_request(&mut run, tree, agents, &mut drafts);
    let last_agent = outer_agents.iter().map(|at| &*tree.nodes[*at]).max_by_key(|node| node.end);
    let root = root.map(|at| &*tree.nodes[at]);
    run.answer = answer(tree, &drafts, last_agent, root).filter(|_| closed || root.is_some());
    let saw_messages =
        drafts.iter().any(|it| it.node.heard().is_some() || it.step.result.is_some());
    let first_origin = drafts.first().map(|draft| draft.node.origin.clone());

    let stages = tree.with_role(Role::Stage).map(|at| &tree.nodes[at]);
    let waits = stages.filter(|it| it.name().is_some_and(|name| name.ends_with("blocked_on_user")));
    run.waits = waits.map(|wait| wait.start..wait.end).collect();
    run.summary.model = model(tree, main, &drafts);

    run.steps = drafts.into_iter().map(|draft| draft.step).collect();
    if !recovered.is_empty() {
        run.steps.extend(recovered);
        run.steps.sort_by_key(|step| (step.start_time, step.id));
    }
    for step in run.steps.iter_mut().filter(|step| step.error && step.error_message.is_none()) {
        step.error_message = step.result.as_deref().map(|text| head(text, ERROR_BYTES).to_owned());
    }
    // Where the tool refused them, it is the model that left its arguments unfinished.
    for step in run.steps.iter_mut().filter(|step| step.error && step.arguments_cut) {
        let text = step.arguments.as_deref().and_then(|it| it.as_str());
        step.arguments_cut = !text.is_some_and(cut::is_unfinished_json);
    }
    (run.summary.outcome, run.error_message) = match root {
        Some(root) => outcome(tree, &run.steps, root, last_agent),
        None if closed => outcome_of_events(tree, &run.steps, is_over),
        None => (Outcome::Running, None),
    };
    if run.summary.outcome == Outcome::Success
        && root.is_some_and(|it| awaits_a_person(it, &run.steps))
    {
        (run.summary.outcome, run.answer) = (Outcome::Incomplete, None);
    }
    count(&mut run.summary, &run.steps);
    let summary = &mut run.summary;
    let starts = tree.nodes.iter().map(|node| node.start);
    summary.start_time = starts.filter(|start| *start != Time(0)).min().unwrap_or_default();
    summary.end_time = tree.nodes.iter().map(|node| node.end).max().unwrap_or_default();
    summary.duration_ms = summary.end_time.since(summary.start_time).as_secs_f64() * 1e3;
    summary.title = title(run.task.as_deref().unwrap_or(""));
    summary.usage = bill.usage;
    summary.cost_usd = bill.cost_usd;
    summary.cost_partial = bill.cost_usd.is_some() && !bill.unpriced_models.is_empty();
    let origin = first_origin.as_deref();
    let content = origin.and_then(|origin| advice::no_content(&run, saw_messages, origin));
    let cut = origin.and_then(|origin| advice::cut_content(&run.steps, origin));
    let dropped =
        tree.nodes.iter().filter(|node| node.role != Role::Plain || node.detail.is_some());
    let dropped =
        advice::dropped_attributes(dropped.map(|it| u64::from(it.dropped_attributes)).sum());
    run.notices = [content, cut, dropped, advice::unknown_price(&bill.unpriced_models)]
        .into_iter()
        .flatten()
        .collect();
    run
}

/// The span that ends the run. Short of a true root, it is one whose parent is elsewhere or never
/// came, if it holds the run from its first step to its last.
fn root(tree: &Tree<'_>, closed: bool) -> Option<usize> {
    let is_span = |at: &usize| tree.nodes[*at].form == Form::Span;
    let all = 0..tree.nodes.len();
    if let Some(root) = all.clone().filter(is_span).find(|at| tree.nodes[*at].parent.is_none()) {
        return Some(root);
    }
    let mut active = all.filter(|at| tree.roles[*at].makes_a_run());
    let (last, first) = (active.clone().next_back()?, active.next()?);
    let top_of = |at| tree.lineage(at).last().filter(is_span);
    let has_agent = |at| tree.lineage(at).any(|up| tree.roles[up] == Role::Agent);
    let mut top = top_of(first)?;
    // The turns of a session may be siblings, and then the last one ends the run.
    if tree.nodes[top].end < tree.nodes[last].start {
        let is_sibling = |it: &usize| tree.nodes[*it].parent == tree.nodes[top].parent;
        top = top_of(last).filter(is_sibling).filter(|_| has_agent(last))?;
    }
    let is_remote = tree.nodes[top].has_remote_parent;
    let can_end =
        if closed { is_remote || has_agent(first) } else { is_remote && has_agent(first) };
    can_end.then_some(top)
}

/// Agents that are inside no other agent and no tool.
fn outer_agents(tree: &Tree<'_>) -> Vec<usize> {
    let holders = tree.nearest(|at| matches!(tree.roles[at], Role::Agent | Role::Tool));
    let mut outer: Vec<_> =
        tree.with_role(Role::Agent).filter(|at| holders[*at].is_none()).collect();
    // One whose parent is missing only seems to be outermost while another is still at work.
    let mut busy_until = None;
    outer.retain(|at| {
        let node = &tree.nodes[*at];
        let is_inside = tree.parents[*at].is_none() && busy_until >= Some(node.end);
        busy_until = busy_until.max(Some(node.end));
        !is_inside
    });
    outer
}

fn labels(tree: &Tree<'_>, main: Option<usize>) -> RunSummary {
    let first_active = tree.roles.iter().position(|role| role.makes_a_run());
    let own = &tree.nodes[main.or(first_active).unwrap_or(0)];
    let resource = Fields::new(own.origin.resource_attributes(), &SPAN_NAMES, None);
    let on_resource = |field| resource.word(field).map(String::from);
    let on_any_span = |field| tree.order.iter().find_map(|at| tree.nodes[*at].label(field));
    let label = |field| {
        owned(own.label(field).or_else(|| on_any_span(field))).or_else(|| on_resource(field))
    };
    // A sub-agent's name and version are not the run's.
    let of_agent = |field| {
        let mut around = tree.lineage(main.or(first_active)?);
        let is_own = |node: &&Node| node.label(Field::Thread).is_none();
        owned(around.find_map(|at| Some(&*tree.nodes[at]).filter(is_own)?.label(field)))
            .or_else(|| on_resource(field))
    };
    let service = own.origin.service().to_owned();
    let service_version = || own.origin.resource_str("service.version").map(String::from);
    let is_demo = on_resource(Field::Source).is_some_and(|source| source == "demo");
    let agent = of_agent(Field::AgentName).or_else(|| owned(tree.nodes[main?].name()));
    RunSummary {
        agent: agent.unwrap_or_else(|| service.clone()),
        version: of_agent(Field::AgentVersion).or_else(service_version).unwrap_or_default(),
        prompt_version: label(Field::PromptVersion).unwrap_or_default(),
        environment: label(Field::Environment).unwrap_or_default(),
        user: label(Field::User).unwrap_or_default(),
        tenant: label(Field::Tenant).unwrap_or_default(),
        conversation_id: label(Field::Conversation).unwrap_or_default(),
        source: if is_demo { Source::Demo } else { Source::Live },
        service,
        ..RunSummary::default()
    }
}

/// No later request repeats the last reply, but the agent's final state may.
fn recover_closing_thought(tree: &Tree<'_>, drafts: &mut [Draft<'_>]) {
    let last = drafts.iter_mut().map(|draft| &mut draft.step).rfind(|it| it.kind == StepKind::Llm);
    let Some(step) = last.filter(|step| step.reasoning.is_none()) else { return };
    let details = tree.nodes.iter().filter_map(|node| node.detail.as_ref());
    let mut echoes = details.filter(|it| it.closing_thought.is_some() && it.result == step.result);
    step.reasoning = echoes.next().and_then(|detail| detail.closing_thought.clone());
}

fn loose_text(node: &Node) -> Option<Text> {
    node.detail.as_ref()?.result.clone()
}

/// Fills the task, the system prompt, and what the user said later.
fn read_request<'t>(
    run: &mut Run,
    tree: &'t Tree<'_>,
    agents: impl Iterator<Item = &'t Node>,
    drafts: &mut [Draft<'t>],
) {
    let typed = |(at, node): (usize, &Node)| match tree.roles[at] {
        Role::Prompt => Some((node.start, loose_text(node)?)),
        // A later turn of a session.
        Role::Agent if at > 0 && node.has_remote_parent && node.parent == tree.nodes[0].parent => {
            Some((node.start, node.heard()?.request()?))
        }
        _ => None,
    };
    let mut prompts =
        tree.nodes.iter().map(|node| &**node).enumerate().filter_map(typed).peekable();
    let calls =
        drafts.iter().filter(|draft| draft.step.kind == StepKind::Llm).map(|draft| draft.node);
    let workflow = tree.nodes.iter().filter(|node| node.role == Role::Chain).map(|node| &**node);
    let heard: Vec<_> = agents.chain(calls).chain(workflow).filter_map(Node::heard).collect();
    run.system_prompt = heard.iter().find_map(|heard| heard.system.clone());
    let first_typed = tree.with_role(Role::Prompt).next().and_then(|_| prompts.next());
    run.task = first_typed
        .map(|(_, text)| text)
        .or_else(|| heard.iter().find_map(|heard| heard.request()));

    let task = run.task.as_deref().unwrap_or("");
    let mut previous = Vec::new();
    let mut is_retry = false;
    // What a sub-agent or a tool tells its model does not come from the user.
    for draft in drafts.iter_mut().filter(|it| it.step.kind == StepKind::Llm && it.scope.is_none())
    {
        let messages = &mut draft.step.user_messages;
        let end = draft.node.end;
        messages.extend(
            std::iter::from_fn(|| prompts.next_if(|(time, _)| *time <= end)).map(|it| it.1),
        );
        let Some(heard) = draft.node.heard() else { continue };
        let texts: Vec<_> = heard.user_texts().collect();
        // A retry, or a history that leaves out the model's turns, repeats what was said before.
        let repeated =
            texts.iter().zip(&previous).take_while(|(now, before)| now == before).count();
        let has_turn = heard.has_turn();
        let is_task = |text: &Text| {
            !task.is_empty() && (!has_turn || previous.is_empty()) && text.ends_with(task)
        };
        let new = texts.iter().skip(if has_turn && !is_retry { 0 } else { repeated });
        messages.extend(new.filter(|text| !is_task(text)).cloned());
        messages.dedup();
        is_retry = draft.step.error;
        if !texts.is_empty() {
            previous = texts;
        }
    }
}

/// What the agent says it answered, else the model's closing words, else whatever it returned.
fn answer(
    tree: &Tree<'_>,
    drafts: &[Draft<'_>],
    agent: Option<&Node>,
    root: Option<&Node>,
) -> Option<Text> {
    let stated = |node: Option<&Node>| node?.reply()?.text.clone();
    let is_own = |node: &&Node| node.label(Field::Thread).is_none();
    let latest = |role| tree.with_role(role).map(|at| &*tree.nodes[at]).rfind(is_own);
    // What was said before a tool call ended was a remark along the way.
    let is_last = |said: &&Node| latest(Role::Tool).is_none_or(|call| call.end <= said.end);
    let logged = || loose_text(latest(Role::Answer).filter(is_last)?);
    let closing = || {
        let last = drafts.iter().rfind(|it| {
            matches!(it.step.kind, StepKind::Llm | StepKind::Tool) && is_own(&it.node)
        })?;
        let is_final = last.step.kind == StepKind::Llm && last.step.requested_calls == 0;
        last.step.result.clone().filter(|_| is_final)
    };
    let returned = || {
        [agent, root.filter(|root| root.role == Role::Chain)]
            .into_iter()
            .flatten()
            .find_map(loose_text)
    };
    stated(agent).or_else(logged).or_else(closing).or_else(returned)
}

/// Agno ends its span well when it pauses for a tool's confirmation. In other stacks a last request
/// that nothing answered is often how the model gives a structured answer.
fn awaits_a_person(root: &Node, steps: &[Step]) -> bool {
    let last_call = steps.iter().rfind(|step| step.kind == StepKind::Llm);
    let was_run =
        |id| steps.iter().any(|step| Some(step.id) == id && (step.result.is_some() || step.error));
    root.origin.scope_name() == "openinference.instrumentation.agno"
        && last_call.is_some_and(|call| call.requests.iter().any(|request| !was_run(request.step)))
}

/// With no span to say how a run ended, its last model call does.
fn outcome_of_events(tree: &Tree<'_>, steps: &[Step], is_over: bool) -> (Outcome, Option<String>) {
    let has_spans = tree.nodes.iter().any(|node| node.form <= Form::Announced);
    let last = steps.iter().rfind(|step| step.agent.is_none()).or(steps.last());
    match last.filter(|step| step.kind == StepKind::Llm && !has_spans) {
        Some(step) if step.error => (Outcome::Error, step.error_message.clone()),
        Some(step) if step.requested_calls == 0 => (Outcome::Success, None),
        _ if is_over => (Outcome::Success, None),
        _ => (Outcome::Incomplete, None),
    }
}

fn outcome(
    tree: &Tree<'_>,
    steps: &[Step],
    root: &Node,
    agent: Option<&Node>,
) -> (Outcome, Option<String>) {
    let ends = [agent, Some(root)].into_iter().flatten();
    let error = ends.clone().find_map(Node::error);
    let message = error.and_then(|failure| match (&failure.kind, &failure.message) {
        // A run has no field for the type, and a `KeyError`'s message is only the quoted key.
        (Some(kind), Some(key)) if key.starts_with(['\'', '"']) => Some(format!("{kind}: {key}")),
        (kind, message) => message.clone().or_else(|| kind.clone()),
    });
    let declared = ends
        .rev()
        .find_map(|node| Outcome::parse(&node.label(Field::Outcome)?.to_ascii_lowercase()));
    let last_start = steps.last().map_or(Time(0), |step| step.start_time);
    let paused =
        |node: &Node| node.end >= last_start && node.failure.as_ref().is_some_and(|it| it.is_pause);
    match declared.filter(|outcome| *outcome != Outcome::Running) {
        Some(Outcome::Error) => (Outcome::Error, message),
        Some(outcome) => (outcome, None),
        None if error.is_some() => (Outcome::Error, message),
        None if tree.nodes.iter().any(|node| paused(node)) => (Outcome::Incomplete, None),
        None => (Outcome::Success, None),
    }
}

/// The model that answered the run's own agent most, else any, else the one that the agent names.
fn model(tree: &Tree<'_>, main: Option<usize>, drafts: &[Draft<'_>]) -> String {
    let mut calls: BTreeMap<&str, (u32, u32, u32)> = BTreeMap::new();
    for Draft { step, scope, .. } in drafts.iter().filter(|it| it.step.kind == StepKind::Llm) {
        let Some(model) = &step.model else { continue };
        let (own_answers, own, answers) = calls.entry(model).or_default();
        *own_answers += u32::from(scope.is_none() && !step.error);
        *own += u32::from(scope.is_none());
        *answers += u32::from(!step.error);
    }
    let most_called = calls.into_iter().max_by_key(|(_, calls)| *calls).map(|(model, _)| model);
    let mut agents = main.into_iter().chain(tree.with_role(Role::Agent)).map(|at| &tree.nodes[at]);
    let named =
        agents.find_map(|it| it.label(Field::ResponseModel).or(it.label(Field::RequestModel)));
    most_called.map(String::from).or_else(|| owned(named)).unwrap_or_default()
}

fn count(summary: &mut RunSummary, steps: &[Step]) {
    for step in steps {
        summary.step_count += 1;
        summary.llm_calls += u32::from(step.kind == StepKind::Llm);
        if step.is_tool() {
            summary.tool_calls += 1;
            summary.tool_errors += u32::from(step.error);
            let lacks_result =
                step.result.is_none() && !(step.error || step.running || step.denied);
            let is_unseen = step.arguments.is_none() || lacks_result || advice::is_cut(step);
            summary.unassessed_steps += u32::from(is_unseen);
        }
    }
}

fn title(task: &str) -> String {
    let start = head(task.trim_start(), 2 * TITLE_BYTES);
    let words =
        start.split(|c: char| c.is_whitespace() || c.is_control()).filter(|it| !it.is_empty());
    let line = words.collect::<Vec<_>>().join(" ");
    if line.len() > TITLE_BYTES { [head(&line, TITLE_BYTES), "…"].concat() } else { line }
}
