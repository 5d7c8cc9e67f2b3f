//! Decides whether a call may be made, before it is. Like the detectors that it shares, the gate
//! does no I/O and is told the time.

mod allowance;
mod breaker;
mod calls;
mod checks;
mod guard;
mod memory;
mod recall;
pub mod record;
mod settings;
#[cfg(test)]
mod tests;

pub use breaker::Breakers;
pub use guard::Guard;
pub use memory::Memory;
pub use recall::Recall;
pub use settings::{Mode, Policy, Quorum, Settings};

use crate::detect::Judge;
use crate::detect::call::polls;
use crate::model::{Finding, RiskLevel, SpanId, Step, Time, named_enum};
use calls::Fate;

/// How every denial begins.
pub const NOT_RUN: &str = "This call was not run.";
pub const PAUSED_RULE: &str = "gate.paused";
pub const STOPPED_RULE: &str = "gate.stopped";
const GUARD_RULE: &str = "gate.guard";
const LOOP_RULE: &str = "gate.loop";
const RISKY_RULE: &str = "gate.risky-calls";
/// A model is told this many of the reasons.
const MAX_HINTS: usize = 3;

named_enum! {
    /// From the mildest to the strictest.
    Decision {
        Allow = "allow",
        Hold = "hold",
        Deny = "deny",
    }
}

/// What an operator has ordered for the run or its agent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    #[default]
    Running,
    Paused,
    Stopped,
}

#[derive(Clone, Debug)]
pub struct Reason {
    /// What this reason alone calls for.
    pub decision: Decision,
    pub rule: String,
    /// A sentence for a person.
    pub message: String,
    hint: String,
}

impl Reason {
    fn new(decision: Decision, rule: &str, message: String, hint: &str) -> Self {
        Self { decision, rule: rule.to_owned(), message, hint: hint.to_owned() }
    }
}

#[derive(Debug)]
pub struct Verdict {
    pub decision: Decision,
    /// What `observe` kept the gate from answering.
    pub would: Option<Decision>,
    /// The call's id, which is that of the first question if this one repeats it.
    pub call: SpanId,
    pub risk: Option<u8>,
    /// The strictest first.
    pub reasons: Vec<Reason>,
    pub findings: Vec<Finding>,
    /// For the model.
    pub hint: String,
    /// Of a held edit.
    pub diff: Option<String>,
}

/// The gate at one moment, under one config.
#[derive(Clone, Copy)]
pub struct Gate<'a> {
    pub judge: &'a Judge,
    pub settings: &'a Settings,
    pub guard: &'a Guard,
    pub breakers: &'a Breakers,
    pub now: Time,
}

/// Medium risks within the workspace are a coding agent's daily work, and do not add up.
fn is_risky(call: &Step) -> bool {
    let is_local = call.reading.as_ref().is_some_and(|reading| reading.in_workspace);
    let least = if is_local { RiskLevel::High } else { RiskLevel::Medium };
    call.risk.is_some_and(|risk| RiskLevel::of(risk) >= least)
}

fn strictest<'a>(reasons: impl IntoIterator<Item = &'a Reason>) -> Decision {
    reasons.into_iter().map(|reason| reason.decision).max().unwrap_or(Decision::Allow)
}

impl Gate<'_> {
    /// Judges a call, whose `id` must be new, and remembers it. A held call counts as made only
    /// once it is [released](Self::release).
    pub fn decide(
        &self,
        memory: &mut Memory,
        recall: &mut Recall,
        mut call: Step,
        standing: Standing,
    ) -> Verdict {
        let policy = self.settings.policy(&memory.summary.agent);
        memory.stir(Some(&call), self.now);
        let fingerprint = calls::fingerprint_of(&call);
        let retried = memory.calls.retried(&call, fingerprint);
        let earlier = retried.map(|index| memory.calls.at(index));
        call.id = earlier.map_or(call.id, |earlier| earlier.id);
        // A question asked again must not be turned down for what it has itself added to the counts.
        let is_made = earlier.is_some_and(|earlier| earlier.fate == Fate::Made);

        let enforces = policy.enforce_budgets && !is_made;
        let spent = if enforces { self.spent_budgets(memory, &call) } else { Vec::new() };
        let assessed = self.assess(memory, recall, &mut call, spent);
        let polled = memory.calls.known(fingerprint).and_then(|known| known.poll);
        let poll = polled.unwrap_or_else(|| polls(self.judge.settings(), &call, None));
        let mut reasons = self.faults(memory, &policy, &call, &assessed);
        if !is_made {
            reasons.extend(checks::cautions(memory, &policy, &call));
            reasons.extend(self.repetition(memory, &policy, &call, fingerprint, poll));
        }
        if !is_made && strictest(&reasons) != Decision::Deny {
            reasons.extend(self.open_breaker(&memory.summary.agent, &policy, &call.name));
        }
        let is_refusal = |it: &Reason| it.rule == LOOP_RULE && it.decision == Decision::Deny;
        if retried.is_none() {
            memory.refusals += u32::from(reasons.iter().any(is_refusal));
            memory.risky += u32::from(is_risky(&call));
        }
        let would = apply_mode(&mut reasons, policy.mode);
        reasons.extend(order(standing));
        reasons.sort_by_key(|reason| std::cmp::Reverse(reason.decision));
        let decision = strictest(&reasons);

        let diff = (decision == Decision::Hold).then(|| recall.risk.edit_diff(&call)).flatten();
        let index = retried
            .unwrap_or_else(|| memory.calls.add(&call, fingerprint, Fate::Held, poll, self.now));
        match decision {
            _ if is_made => {}
            Decision::Allow => memory.make(recall, index, &call, &assessed),
            Decision::Hold => memory.calls.set_fate(index, Fate::Held),
            Decision::Deny => memory.calls.set_fate(index, Fate::Denied),
        }
        let hint = match decision {
            Decision::Allow if policy.mode == Mode::Observe => String::new(),
            Decision::Allow => checks::nudge(memory, &policy).unwrap_or_default(),
            Decision::Hold => format!("This call waits for a person. {}", advice(&reasons)),
            Decision::Deny if standing == Standing::Stopped => stopped_hint(),
            Decision::Deny => format!("{NOT_RUN} {}", advice(&reasons)),
        };
        memory.round = memory.calls.rounds;
        let findings = assessed.findings;
        Verdict { decision, would, call: call.id, risk: call.risk, reasons, findings, hint, diff }
    }

    /// Why the operators who make up `quorum` may not allow this call, if that is so. Its risk
    /// counts only if the arguments are `changed`, since the others were weighed with the run's history.
    pub fn bars(
        &self,
        agent: &str,
        mut call: Step,
        changed: bool,
        quorum: Quorum,
    ) -> Option<String> {
        let (memory, mut policy) = (&Memory::new(agent, self.now), self.settings.policy(agent));
        policy.deny_at = if changed { policy.deny_at } else { u8::MAX };
        let assessed = self.assess(memory, &Recall::default(), &mut call, Vec::new());
        let mut reasons = self.faults(memory, &policy, &call, &assessed);
        reasons.extend(checks::cautions(memory, &policy, &call));
        apply_mode(&mut reasons, policy.mode);
        if changed && strictest(&reasons) == Decision::Hold {
            let rules: Vec<&str> = reasons.iter().map(|reason| &*reason.rule).collect();
            let needed = policy.quorum(&call.name, &rules);
            if needed.people > quorum.people || needed.not_by_owner && !quorum.not_by_owner {
                return Some("With those arguments it needs the approval of others.".into());
            }
        }
        reasons.into_iter().find(|it| it.decision == Decision::Deny).map(|it| it.message)
    }
}

pub fn stopped_hint() -> String {
    format!("{NOT_RUN} An operator has stopped this run. Make no more calls.")
}

/// Under `observe` only the guard keeps its force. Returns what the other reasons called for.
fn apply_mode(reasons: &mut [Reason], mode: Mode) -> Option<Decision> {
    let would = strictest(&*reasons);
    if mode != Mode::Observe || reasons.iter().any(|reason| reason.rule == GUARD_RULE) {
        return None;
    }
    for reason in reasons.iter_mut().filter(|reason| reason.decision != Decision::Allow) {
        reason.message = format!("Would {}: {}", reason.decision, reason.message);
        reason.decision = Decision::Allow;
    }
    (would != Decision::Allow).then_some(would)
}

fn order(standing: Standing) -> Option<Reason> {
    let (decision, rule, message) = match standing {
        Standing::Running => return None,
        Standing::Paused => (Decision::Hold, PAUSED_RULE, "An operator has paused this run."),
        Standing::Stopped => (Decision::Deny, STOPPED_RULE, "An operator has stopped this run."),
    };
    Some(Reason::new(decision, rule, message.to_owned(), ""))
}

/// The strictest reasons, each with what to do instead.
fn advice(reasons: &[Reason]) -> String {
    let decision = strictest(reasons);
    let mut sentences: Vec<&str> = Vec::new();
    for reason in reasons.iter().filter(|reason| reason.decision == decision).take(MAX_HINTS) {
        for sentence in [reason.message.as_str(), &reason.hint] {
            if !sentence.is_empty() && !sentences.contains(&sentence) {
                sentences.push(sentence);
            }
        }
    }
    sentences.join(" ")
}
