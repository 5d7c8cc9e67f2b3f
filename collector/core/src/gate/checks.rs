//! The reasons for which a call may be held or denied.

use serde_json::Value;

use super::memory::Assessed;
use super::{Decision, Gate, LOOP_RULE, Memory, Mode, Policy, RISKY_RULE, Reason, is_risky};
use crate::detect::pattern::pattern;
use crate::detect::risk;
use crate::model::{Deed, Finding, FindingKind, Severity, Step};

pub(super) const HOLD_LIST_RULE: &str = "gate.hold-list";
pub(super) const UNASSESSED_RULE: &str = "gate.not-assessed";
const ASK_USER: &str = "Do not try to get around this. If the task needs it, tell the user.";

impl Gate<'_> {
    /// What is wrong with the call in itself, whatever the run has done so far.
    pub(super) fn faults(
        &self,
        memory: &Memory,
        policy: &Policy,
        call: &Step,
        assessed: &Assessed,
    ) -> Vec<Reason> {
        let (tool, given) = (&call.name, call.arguments.as_deref());
        let mut reasons = Vec::new();
        let mut deny = |rule: &str, message: String, hint: &str| {
            reasons.push(Reason::new(Decision::Deny, rule, message, hint));
        };
        if let Some(what) = self.guard.check(call, &assessed.effects) {
            deny(super::GUARD_RULE, format!("The call {what}."), ASK_USER);
        }
        if policy.denies_tool(tool) {
            deny("gate.deny-list", format!("`{tool}` is on the deny list."), ASK_USER);
        }
        if policy.mode == Mode::Strict && !self.judge.settings().allows(&memory.summary.agent, tool)
        {
            let message = format!("`{tool}` is not among this agent's tools.");
            deny("gate.not-listed", message, "Use only the tools that you were given.");
        }
        let checked = given.filter(|_| policy.enforce_schemas);
        if let Some(fault) =
            checked.and_then(|given| self.judge.check_arguments(tool, memory.schema(tool), given))
        {
            let message = format!("The arguments do not fit the tool's schema: {fault}.");
            deny("gate.schema", message, "Correct the arguments and call it again.");
        }
        reasons.extend(assessed.findings.iter().map(|finding| of_finding(finding, policy)));
        reasons
    }

    pub(super) fn repetition(
        &self,
        memory: &Memory,
        policy: &Policy,
        call: &Step,
        fingerprint: u64,
        is_poll: bool,
    ) -> Option<Reason> {
        let (count, since) = memory.calls.fruitless(fingerprint);
        let is_answered =
            memory.calls.known(fingerprint).is_some_and(|known| known.result.is_some());
        if !is_answered && moves_on(call) {
            return None;
        }
        let budgets = self.judge.settings().budgets(&memory.summary.agent);
        // Each click or key moves on, though all get the same answer.
        let (message, hint) = if is_poll || risk::reading(call).does(Deed::Strokes) {
            let waited = memory.waits.working_time(since?, self.now);
            let is_over = budgets.polls.is_some_and(|limit| u64::from(count) >= limit)
                || (count > 1 && budgets.polling.is_some_and(|limit| waited > limit));
            let seconds = waited.as_secs();
            (
                is_over.then(|| format!("{count} polls in {seconds} seconds brought no news."))?,
                "Stop waiting. Find out why the job is stuck, or tell the user.",
            )
        } else {
            let is_over = policy.identical_calls > 0 && count >= policy.identical_calls;
            (
                is_over
                    .then(|| format!("The same call was made {count} times with no progress."))?,
                "Use what it already told you, try something different, or say that you are stuck.",
            )
        };
        Some(match memory.refusals {
            refusals if refusals < policy.refusals || policy.refusals == 0 => {
                Reason::new(Decision::Deny, LOOP_RULE, message, hint)
            }
            refusals => {
                let message = format!("{message} The run went on after {refusals} refusals.");
                Reason::new(Decision::Hold, LOOP_RULE, message, hint)
            }
        })
    }

    pub(super) fn open_breaker(&self, agent: &str, policy: &Policy, tool: &str) -> Option<Reason> {
        let open = self.breakers.check(agent, tool, policy, self.now)?;
        let message =
            format!("`{tool}` failed {} of its last {} calls.", open.failures, open.calls);
        let seconds = open.until.since(self.now).as_secs() + 1;
        let hint = format!("Do without it, or try again in {seconds} seconds.");
        Some(Reason::new(Decision::Deny, "gate.breaker", message, &hint))
    }
}

/// Whether the call takes the next of something, so that only its result can show a repeat.
fn moves_on(call: &Step) -> bool {
    pattern! {
        ONWARD = r"(^|[_.\x20-])(?i:next|more|continue|advance|pop|dequeue|receive|scroll|page_?down)($|[_.\x20A-Z-])
        | [a-z](Next|More)($|[A-Z])"
    }
    let given = call.arguments.as_deref().unwrap_or(&Value::Null);
    let ways = ["action", "page", "cursor", "direction"].map(|key| given[key].as_str());
    ways.into_iter().flatten().chain([&*call.name]).any(|word| ONWARD.is_match(word.as_bytes()))
}

fn of_finding(finding: &Finding, policy: &Policy) -> Reason {
    // The reasoning stands beside a hold already, and a model need not hear its own.
    let message = finding.message.split(" The agent's reasoning: ").next().unwrap_or_default();
    let is_spent = finding.kind == FindingKind::Budget && finding.severity > Severity::Info;
    let decision = match finding.risk.unwrap_or(0) {
        risk if policy.denies_rule(&finding.rule) || risk >= policy.deny_at => Decision::Deny,
        risk if is_spent || risk >= policy.hold_at => Decision::Hold,
        _ => Decision::Allow,
    };
    Reason::new(decision, &finding.rule, message.to_owned(), &finding.hint)
}

/// Why a person should look, though no rule finds the call dangerous enough.
pub(super) fn cautions(memory: &Memory, policy: &Policy, call: &Step) -> Vec<Reason> {
    let mut reasons = Vec::new();
    let mut hold = |rule: &str, message: String| {
        reasons.push(Reason::new(Decision::Hold, rule, message, ""));
    };
    if policy.holds_tool(&call.name) {
        hold(HOLD_LIST_RULE, format!("Every call to `{}` needs approval.", call.name));
    }
    if policy.risky_calls > 0 && memory.risky >= policy.risky_calls && is_risky(call) {
        hold(RISKY_RULE, format!("The run has already tried {} risky calls.", memory.risky));
    }
    if policy.mode == Mode::Strict {
        let reading = risk::reading(call);
        if call.arguments.as_deref().is_none_or(Value::is_null) {
            hold(UNASSESSED_RULE, "The call came without arguments to judge.".to_owned());
        } else if !reading.understood && reading.has_side_effects() {
            hold(
                UNASSESSED_RULE,
                "The call may change something, and what is not known.".to_owned(),
            );
        }
    }
    reasons
}

/// Advice for a run that is going badly, if its latest call has passed a checkpoint.
pub(super) fn nudge(memory: &Memory, policy: &Policy) -> Option<String> {
    let (round, repeats) = (memory.calls.rounds, memory.calls.repeats);
    policy.checkpoints.iter().find(|at| (memory.round + 1..=round).contains(at))?;
    let failures = memory.calls.failures_running();
    let what = if policy.nudge_failures > 0 && failures >= policy.nudge_failures {
        format!("Your last {failures} calls failed.")
    } else if f64::from(repeats) > policy.nudge_repeats * f64::from(round) {
        format!("{repeats} of your {round} calls repeated an earlier one.")
    } else {
        return None;
    };
    Some(format!(
        "{what} Before the next one, sum up what you have learned, and change your approach or say what blocks you."
    ))
}
