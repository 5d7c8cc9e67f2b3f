//! Scripted runs through the whole judge.

mod anomalies;
mod conversations;
mod denials;
mod failures;
mod health;
mod loops;
mod properties;
mod readings;
mod requests;

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Context, Judge};
use crate::model::{Finding, FindingKind, Outcome, Run, Severity, SpanId, Step, StepKind, Time};

const START: Time = Time(1_800_000_000_000_000_000);

/// Each step takes a second, after the one before. Each model call costs 1,100 tokens and a cent.
#[derive(Clone)]
struct Script {
    run: Run,
    clock: Time,
}

fn script() -> Script {
    let mut run = Run::default();
    run.summary.agent = "support".to_owned();
    run.summary.outcome = Outcome::Success;
    run.summary.start_time = START;
    Script { run, clock: START }
}

fn judge(settings: &str) -> Judge {
    Judge::new(serde_saphyr::from_str(settings).unwrap()).unwrap()
}

impl Script {
    fn step(mut self, step: Step) -> Self {
        let start_time = self.clock;
        self.clock = start_time.plus(Duration::from_secs(1));
        let id = SpanId(self.run.steps.len() as u64 + 1);
        self.run.steps.push(Step { id, span_id: id, start_time, end_time: self.clock, ..step });
        self
    }

    /// Changes the latest step.
    fn with(mut self, change: impl FnOnce(&mut Step)) -> Self {
        change(self.run.steps.last_mut().unwrap());
        self
    }

    fn say(self, reply: &str) -> Self {
        let mut step = Step {
            kind: StepKind::Llm,
            result: Some(reply.into()),
            cost_usd: Some(0.01),
            ..Step::default()
        };
        (step.usage.input_tokens, step.usage.output_tokens) = (1000, 100);
        self.step(step)
    }

    fn ask(self, calls: u32) -> Self {
        self.say("").with(|step| step.requested_calls = calls)
    }

    fn tool(self, name: &str, arguments: Value, result: &str) -> Self {
        let (arguments, result) = (Some(Arc::new(arguments)), Some(result.into()));
        self.step(Step { name: name.to_owned(), arguments, result, ..Step::default() })
    }

    fn call(self, name: &str, arguments: Value, result: &str) -> Self {
        self.ask(1).tool(name, arguments, result)
    }

    fn fail(self, name: &str, arguments: Value, error: &str) -> Self {
        self.call(name, arguments, error).with(|step| step.error = true)
    }

    fn shell(self, command: &str, result: &str) -> Self {
        self.call("bash", json!({"command": command}), result)
    }

    fn search(self, query: &str, result: &str) -> Self {
        self.call("search_docs", json!({"query": query}), result)
    }

    fn edit(self, path: &str, new: &str) -> Self {
        self.call("edit_file", json!({"path": path, "old_text": "x = 1", "new_text": new}), "ok")
    }

    fn user(self, message: &str) -> Self {
        self.say("").with(|step| step.user_messages = vec![message.into()])
    }

    fn pause(mut self, seconds: u64) -> Self {
        self.clock = self.clock.plus(Duration::from_secs(seconds));
        self
    }

    fn times(self, count: usize, round: impl Fn(Self, usize) -> Self) -> Self {
        (0..count).fold(self, round)
    }

    fn answer(mut self, answer: &str) -> Self {
        self.run.answer = Some(answer.into());
        self.say(answer)
    }

    fn judged_by(mut self, judge: &Judge) -> Run {
        judge.judge(&mut self.run, Context { now: self.clock, ..Context::default() });
        self.run
    }

    fn judged(self) -> Run {
        self.judged_by(&judge("{}"))
    }
}

/// The findings that raise a flag, as `rule` or, above a warning, `rule!`.
fn raised(run: &Run, kind: FindingKind) -> Vec<String> {
    let raised =
        run.findings.iter().filter(|it| it.kind == kind && it.severity >= Severity::Warning);
    raised
        .map(|it| format!("{}{}", it.rule, if it.severity > Severity::Warning { "!" } else { "" }))
        .collect()
}

fn finding<'a>(run: &'a Run, rule: &str) -> &'a Finding {
    let found = run.findings.iter().find(|finding| finding.rule == rule);
    found.unwrap_or_else(|| panic!("no {rule} in {:#?}", run.findings))
}

#[test]
fn the_docs_name_every_rule() {
    let docs = concat!(
        include_str!("../../../../../docs/anomalies.md"),
        include_str!("../../../../../docs/tuning.md")
    );
    let rules = super::loops::rules().chain(super::anomaly::rules()).chain(super::budget::rules());
    for rule in rules.chain(super::baseline::rules()) {
        assert!(docs.contains(&format!("`{}`", rule.id)), "{}", rule.id);
    }
}
