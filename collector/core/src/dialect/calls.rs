//! Ties tool calls to the model calls that asked for them, and recovers from messages the calls
//! that have no span.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashMap;
use serde_json::Value as Json;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::cut::Fullness;
use super::envelope::Returned;
use super::message::Call;
use super::steps::{Draft, owned};
use crate::model::{SpanId, Step, StepKind, Text, Time, ToolRequest};

/// A tool call is looked for among this many of the latest requests, which keeps matching linear.
const WINDOW: usize = 256;

struct Request {
    call: Call,
    /// The model call that made it, and its place among that call's requests.
    asker: usize,
    position: u64,
    tool: Option<usize>,
}

/// Completes `drafts` and returns the recovered steps. `ended` is whether the run has.
pub fn link(drafts: &mut [Draft<'_>], ended: bool) -> Vec<Step> {
    let mut requests = requests(drafts);
    let tools: Vec<_> = (0..drafts.len()).filter(|at| drafts[*at].step.is_tool()).collect();
    let mut askers = vec![None; drafts.len()];
    if !requests.is_empty() {
        pair(drafts, &tools, &mut requests, &mut askers);
    }
    inherit_reasoning(drafts, &askers);
    let lacks_result =
        |request: &Request| request.tool.is_none_or(|at| drafts[at].step.result.is_none());
    let mut responses =
        if requests.iter().any(lacks_result) { responses(drafts) } else { HashMap::default() };
    let mut recovered = Vec::new();
    for request in &requests {
        let keys = request.call.id.as_deref().into_iter().chain([&*request.call.name, ""]);
        let served = request.call.returned.clone().map(|returned| (request.asker, returned));
        let heard = keys.into_iter().filter(|_| !request.call.is_served).find_map(|key| {
            let queue = responses.get_mut(key)?;
            std::iter::from_fn(|| queue.pop_front()).find(|(listener, _)| *listener > request.asker)
        });
        let response = served.or(heard);
        let step = match request.tool {
            Some(at) => {
                if is_handoff(&drafts[at]) {
                    drafts[at].step.name = String::from(&*request.call.name);
                }
                complete(&mut drafts[at].step, &request.call, response.map(|(_, it)| it));
                Some(drafts[at].step.id)
            }
            // Where tools have spans, a request with no span and no response was never carried out.
            None if response.is_none() && !tools.is_empty() && !request.call.is_served => None,
            None => {
                let heard_at = response.as_ref().map(|(at, _)| drafts[*at].step.start_time);
                let mut step = recover(request, &drafts[request.asker].step, heard_at);
                step.running = response.is_none() && !ended && !request.call.is_served;
                complete(&mut step, &request.call, response.map(|(_, it)| it));
                recovered.push(step);
                recovered.last().map(|step| step.id)
            }
        };
        let Call { id: call_id, name, arguments, .. } = request.call.clone();
        drafts[request.asker].step.requests.push(ToolRequest { call_id, name, arguments, step });
    }
    recovered
}

/// What each model call asked for. The next call's history makes up for a reply that is missing
/// or was exported without its reasoning.
fn requests(drafts: &mut [Draft<'_>]) -> Vec<Request> {
    let mut requests = Vec::new();
    let mut next_in_scope: HashMap<Option<usize>, usize> = HashMap::default();
    for asker in (0..drafts.len()).rev() {
        if drafts[asker].step.kind != StepKind::Llm || drafts[asker].step.error {
            continue;
        }
        let next =
            next_in_scope.insert(drafts[asker].scope, asker).and_then(|at| drafts[at].node.heard());
        let Draft { step, node, .. } = &mut drafts[asker];
        let mut calls = node.reply().map(|reply| reply.calls.clone()).unwrap_or_default();
        let lacks = node.reply().is_none() || step.reasoning.is_none() && !calls.is_empty();
        if let Some(turn) = next.filter(|_| lacks).map(|heard| heard.previous_turn()) {
            let first_id = |calls: &[Call]| calls.first().map(|call| call.id.clone());
            if node.reply().is_none() || first_id(&turn.calls) == first_id(&calls) {
                step.reasoning = step.reasoning.take().or(turn.reasoning);
                step.result = step.result.take().or(turn.text);
                calls = if calls.is_empty() { turn.calls } else { calls };
            }
        }
        if let Some(heard) = next.filter(|_| !calls.is_empty()) {
            adopt_ids(&mut calls, &heard.previous_turn().calls);
        }
        let left_to_agent = calls.iter().filter(|call| !call.is_served).count();
        step.requested_calls = u32::try_from(left_to_agent).unwrap_or(u32::MAX);
        let numbered = calls.into_iter().enumerate().rev();
        requests.extend(numbered.map(|(at, call)| Request {
            call,
            asker,
            position: at as u64,
            tool: None,
        }));
    }
    requests.reverse();
    requests
}

/// An agent may give a call its id, or change the id's prefix, after the reply was exported.
fn adopt_ids(calls: &mut [Call], repeated: &[Call]) {
    for (call, later) in calls.iter_mut().zip(repeated) {
        let extends = |id: &Text| {
            call.id.as_ref().is_none_or(|own| id.ends_with(&**own) || own.ends_with(&**id))
        };
        if call.name == later.name && later.id.as_ref().is_some_and(extends) {
            call.id.clone_from(&later.id);
        }
    }
}

fn is_handoff(draft: &Draft<'_>) -> bool {
    draft.node.detail.as_ref().is_some_and(|detail| detail.is_handoff)
}

/// Matches by call id, then by name, then by arguments alone. A hand-off takes what is left.
fn pair(
    drafts: &[Draft<'_>],
    tools: &[usize],
    requests: &mut [Request],
    askers: &mut [Option<usize>],
) {
    #[derive(Clone, Copy, PartialEq)]
    enum By {
        Id,
        Name,
        Arguments,
        Handoff,
    }
    for by in [By::Id, By::Name, By::Arguments, By::Handoff] {
        let mut lists: HashMap<Text, Vec<usize>> = HashMap::default();
        for (at, request) in
            requests.iter().enumerate().filter(|(_, request)| request.tool.is_none())
        {
            let key = match by {
                By::Id => request.call.id.clone(),
                By::Name => Some(request.call.name.clone()),
                By::Arguments | By::Handoff => Some(Text::default()),
            };
            key.into_iter().for_each(|key| lists.entry(key).or_default().push(at));
        }
        for &tool in tools {
            let step = &drafts[tool].step;
            let key = match by {
                By::Id => step.call_id.as_deref(),
                By::Name => Some(step.name.as_str()),
                By::Arguments => Some(""),
                By::Handoff => is_handoff(&drafts[tool]).then_some(""),
            };
            let list = key.filter(|_| askers[tool].is_none()).and_then(|key| lists.get(key));
            let Some(list) = list else { continue };
            let asked_before =
                |at: &usize| drafts[requests[*at].asker].step.start_time <= step.start_time;
            // An id is believed even against the clocks of two hosts.
            let end = list.partition_point(asked_before).max(usize::from(by == By::Id));
            let open = list[end.saturating_sub(WINDOW)..end]
                .iter()
                .filter(|at| requests[**at].tool.is_none());
            let distance = |call: &Call| if by == By::Handoff { 0 } else { distance(step, call) };
            let ranked =
                open.map(|&at| (distance(&requests[at].call), Reverse(requests[at].asker), at));
            if let Some((_, Reverse(asker), at)) =
                ranked.min().filter(|best| by != By::Arguments || best.0 == 0)
            {
                (requests[at].tool, askers[tool]) = (Some(tool), Some(asker));
            }
        }
    }
}

/// 0 if the arguments agree, 1 if that cannot be told, 2 if they differ.
fn distance(step: &Step, call: &Call) -> u8 {
    let Some((own, asked)) = step.arguments.as_ref().zip(call.arguments.as_ref()) else { return 1 };
    let is_bare_value =
        asked.as_object().is_some_and(|map| map.values().any(|it| is_same(it, own)));
    if own == asked || is_bare_value { 0 } else { 1 + u8::from(conflict(own, asked)) }
}

/// Whether two sets of arguments give one parameter different values.
pub fn conflict(a: &Json, b: &Json) -> bool {
    let mut named = a.as_object().into_iter().flatten();
    named.any(|(key, value)| b.get(key).is_some_and(|other| !is_same(value, other)))
}

/// Frameworks coerce numbers on the way to the tool.
fn is_same(a: &Json, b: &Json) -> bool {
    let number = |json: &Json| json.as_f64().or_else(|| json.as_str()?.parse().ok());
    a == b
        || (a.is_f64() || b.is_f64() || a.is_string() != b.is_string())
            && number(a).is_some()
            && number(a) == number(b)
}

fn thought(asker: &Step) -> Option<Text> {
    asker.reasoning.clone().or_else(|| asker.result.clone())
}

/// A tool that matches no request is put down to the latest model call beside it.
fn inherit_reasoning(drafts: &mut [Draft<'_>], askers: &[Option<usize>]) {
    let mut latest: HashMap<Option<usize>, (usize, u32)> = HashMap::default();
    for at in 0..drafts.len() {
        let scope = drafts[at].scope;
        if drafts[at].step.kind == StepKind::Llm {
            latest.insert(scope, (at, 0));
        } else if drafts[at].step.is_tool() {
            let guessed =
                latest.get_mut(&scope).filter(|_| askers[at].is_none()).map(|(asker, tools)| {
                    *tools += 1;
                    let requested = &mut drafts[*asker].step.requested_calls;
                    *requested = (*requested).max(*tools);
                    *asker
                });
            let inherited = askers[at].or(guessed).and_then(|asker| thought(&drafts[asker].step));
            let step = &mut drafts[at].step;
            step.reasoning = step.reasoning.take().or(inherited);
        }
    }
}

/// The tool results that model calls were given, each with the call that heard it.
fn responses(drafts: &[Draft<'_>]) -> HashMap<Text, VecDeque<(usize, Returned)>> {
    let mut responses: HashMap<_, VecDeque<_>> = HashMap::default();
    for (at, draft) in drafts.iter().enumerate() {
        // A failed call's history comes again with its retry.
        let heard = draft.node.heard().filter(|_| draft.step.kind == StepKind::Llm);
        for response in heard.map(|heard| heard.responses()).unwrap_or_default() {
            if !(draft.step.error && response.key.is_empty()) {
                responses.entry(response.key).or_default().push_back((at, response.returned));
            }
        }
    }
    responses
}

/// The model's own arguments replace the span's, which may be wrapped or filled with defaults,
/// unless the tool was really called with others.
fn complete(step: &mut Step, call: &Call, response: Option<Returned>) {
    if let Some(asked) = &call.arguments {
        let keeps_own =
            |own: &Json| own.is_object() && (!asked.is_object() || conflict(own, asked));
        let is_cut = Fullness::of(asked) == Fullness::Cut;
        if step.arguments_cut && !is_cut || !step.arguments.as_deref().is_some_and(keeps_own) {
            step.arguments_cut = is_cut;
            let own = step.arguments.replace(asked.clone());
            step.called_with = own.filter(|own| step.guarded && own.is_object() && own != asked);
        }
    }
    step.call_id = step.call_id.take().or_else(|| owned(call.id.as_ref()));
    if let Some(returned) = response.filter(|_| step.result.is_none()) {
        step.error |= returned.failed && !step.denied;
        step.result = Some(returned.text);
    }
}

fn recover(request: &Request, asker: &Step, heard_at: Option<Time>) -> Step {
    // With a coarse clock, the next model call starts at the instant that this one ends.
    let latest = heard_at.map_or(asker.end_time, |time| time.minus(Duration::from_micros(1)));
    let asked_at = asker.end_time.min(latest).max(asker.start_time);
    // A nanosecond apart, so that parallel calls keep the model's order.
    let start_time = asked_at.plus(Duration::from_nanos(request.position + 1));
    Step {
        id: SpanId(xxh3_64_with_seed(&request.position.to_le_bytes(), asker.id.0)),
        span_id: asker.span_id,
        parent_id: asker.parent_id,
        agent: asker.agent.clone(),
        name: String::from(&*request.call.name),
        start_time,
        end_time: heard_at.unwrap_or_default().max(start_time),
        reasoning: thought(asker),
        ..Step::default()
    }
}
