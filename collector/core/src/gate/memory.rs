//! What the gate remembers of one run: its own answers, merged with the spans that have arrived.

use std::time::Duration;

use foldhash::HashSet;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::allowance::Amounts;
use super::calls::{self, Calls, Fate, Tie};
use super::{Gate, LOOP_RULE, RISKY_RULE, Recall};
use crate::detect::Context;
use crate::detect::budget::{self, Waits};
use crate::detect::call::polls;
use crate::detect::failure::{self, Failure};
use crate::detect::pattern::pattern;
use crate::detect::risk::{self, arguments};
use crate::model::{Deed, Finding, Run, RunSummary, SpanId, Step, Time, ToolDefinition, ToolKind};

/// Steps past this many are not taken in.
const MAX_STEPS: usize = 200_000;
const MAX_SCHEMA_BYTES: usize = 1 << 20;
const MAX_WAITS_BYTES: usize = 64 << 10;
const OVERHEAD_BYTES: usize = 2048;

#[derive(Default)]
pub struct Memory {
    /// The run's labels and totals, as its spans last gave them.
    pub(super) summary: RunSummary,
    pub(super) began: Time,
    pub(super) waits: Waits,
    /// When the gate last heard of the run, and whether that was a question for a person.
    latest: (Time, bool),
    /// The run's working time, by its spans.
    pub(super) traced_time: Duration,
    /// What had been used of each budget when a person last granted it anew.
    pub(super) granted_at: Amounts,
    pub(super) calls: Calls,
    pub(super) other_steps: u32,
    pub(super) cost_usd: f64,
    /// Each since a person last let such a call through.
    pub(super) risky: u32,
    pub(super) refusals: u32,
    /// The round of the last question.
    pub(super) round: u32,
    tools: Vec<ToolDefinition>,
    tools_offered: usize,
    schema_bytes: usize,
    taken: HashSet<SpanId>,
    /// A hash of the user's latest words, as a client gave them.
    user_message: Option<u64>,
    knows_results: bool,
    knows_task: bool,
    knows_prompt: bool,
}

/// What one reading of a call gave.
pub(super) struct Assessed {
    pub findings: Vec<Finding>,
    pub effects: risk::Effects,
}

/// An announced start has no outcome yet, nor has a call that a model has only asked for.
fn has_ended(step: &Step) -> bool {
    let is_request = step.is_tool() && step.id != step.span_id && step.result.is_none();
    !step.running && (step.error || !is_request)
}

impl Memory {
    pub fn new(agent: &str, now: Time) -> Self {
        let summary = RunSummary { agent: agent.to_owned(), ..RunSummary::default() };
        Self { summary, began: now, latest: (now, false), ..Self::default() }
    }

    pub fn agent(&self) -> &str {
        &self.summary.agent
    }

    /// Sub-agents may ask under their own names, and each is held to its own settings.
    pub fn set_agent(&mut self, agent: &str) {
        agent.clone_into(&mut self.summary.agent);
    }

    /// When the latest revision that was taken in ended, and its number of steps.
    pub fn revision(&self) -> (Time, u32) {
        (self.summary.end_time, self.summary.step_count)
    }

    /// About how much it holds.
    pub fn bytes(&self) -> usize {
        let steps = self.calls.bytes() + 16 * self.taken.capacity();
        OVERHEAD_BYTES + steps + self.waits.bytes() + self.schema_bytes
    }

    /// Whether the run's last question came with other words of the user than these.
    pub fn is_news(&self, user_message: &str) -> bool {
        self.user_message != Some(xxh3_64(user_message.as_bytes()))
    }

    /// Takes in the user's latest words, as they were `sent` and `masked`.
    pub fn hear(&mut self, recall: &mut Recall, sent: &str, masked: &str, now: Time) {
        let earlier = self.user_message.replace(xxh3_64(sent.as_bytes()));
        recall.hear(masked);
        if let Some(last) = self.calls.last().filter(|_| earlier.is_some()) {
            self.calls.mark_progress(last);
            self.wait(self.latest.0, now);
        }
    }

    /// Takes note that the run has waited for a person until now.
    pub fn wait(&mut self, since: Time, now: Time) {
        if self.waits.bytes() < MAX_WAITS_BYTES {
            self.waits.add(since..now);
        }
    }

    /// Takes note of a question, or with `None` of a result.
    pub(super) fn stir(&mut self, call: Option<&Step>, now: Time) {
        if let (since, true) = self.latest {
            self.wait(since, now);
        }
        self.latest = (now, call.is_some_and(budget::asks_a_person));
    }

    pub(super) fn schema(&self, tool: &str) -> Option<&Value> {
        self.tools.iter().find(|it| it.name == tool)?.parameters.as_deref()
    }

    fn learn_tools(&mut self, tools: &[ToolDefinition]) {
        (self.tools, self.tools_offered, self.schema_bytes) = (Vec::new(), tools.len(), 0);
        for tool in tools {
            let Some(schema) = &tool.parameters else { continue };
            // A parsed schema is several times its text.
            let bytes = tool.name.len() + 4 * schema.to_string().len();
            if self.schema_bytes + bytes <= MAX_SCHEMA_BYTES {
                self.schema_bytes += bytes;
                self.tools.push(tool.clone());
            }
        }
    }

    pub(super) fn make(
        &mut self,
        recall: &mut Recall,
        index: usize,
        call: &Step,
        assessed: &Assessed,
    ) {
        self.calls.make(index, calls::fingerprint_of(call));
        recall.risk.absorb(call, &assessed.findings, &assessed.effects);
        // A client may report no results, and a file of secrets has been read all the same.
        if !self.knows_results {
            recall.conversation.record(call);
        }
    }
}

impl Gate<'_> {
    /// Takes in what is new in this revision of the run.
    pub fn take_in(&self, memory: &mut Memory, recall: &mut Recall, run: &Run) {
        let agent = std::mem::take(&mut memory.summary.agent);
        memory.summary = RunSummary { agent, ..run.summary.clone() };
        if let Some(prompt) = run.system_prompt.as_deref().filter(|_| !memory.knows_prompt) {
            recall.conversation.set_system_prompt(prompt);
            memory.knows_prompt = true;
        }
        if let Some(task) = run.task.as_deref().filter(|_| !memory.knows_task) {
            recall.hear(task);
            memory.knows_task = true;
        }
        if run.tools.len() != memory.tools_offered {
            memory.learn_tools(&run.tools);
            recall.risk.learn_tools(&run.tools);
            recall.conversation.offer(&run.tools);
        }
        memory.traced_time = budget::working_time(run);
        memory.cost_usd = run.steps.iter().filter_map(|step| step.cost_usd).sum();
        for step in run.steps.iter().filter(|step| has_ended(step)) {
            let is_new = memory.taken.len() < MAX_STEPS && memory.taken.insert(step.id);
            // A step with a question's id is the gate's own record of that question.
            if is_new && memory.calls.find(step.id).is_none() {
                self.take_step(memory, recall, step);
            }
        }
    }

    /// Takes in how a call went, as its client reports it, before its span or without one.
    pub fn take_result(&self, memory: &mut Memory, recall: &mut Recall, step: Step) {
        memory.stir(None, self.now);
        self.take_call(memory, recall, step);
    }

    /// A person allowed a held call, or its pause ended. `rules` are those that held it.
    pub fn release(
        &self,
        memory: &mut Memory,
        recall: &mut Recall,
        mut call: Step,
        rules: &[String],
    ) {
        self.renew_budgets(memory, rules);
        let assessed = self.assess(memory, recall, &mut call, Vec::new());
        let index = memory.calls.find(call.id).unwrap_or_else(|| {
            memory.calls.add(&call, calls::fingerprint_of(&call), Fate::Held, false, self.now)
        });
        memory.make(recall, index, &call, &assessed);
        memory.calls.spend(index);
        if rules.iter().any(|rule| rule == LOOP_RULE) {
            memory.refusals = 0;
            memory.calls.mark_progress(index);
        }
        if rules.iter().any(|rule| rule == RISKY_RULE) {
            memory.risky = 0;
        }
    }

    /// Adds the call's risk, hijack and users' findings to `findings`, under the overrides.
    pub(super) fn assess(
        &self,
        memory: &Memory,
        recall: &Recall,
        call: &mut Step,
        mut findings: Vec<Finding>,
    ) -> Assessed {
        let (risks, effects) = recall.risk.examine(call, self.judge.settings());
        findings.extend(risks);
        for flow in recall.flows(call) {
            if findings.iter().all(|known| known.rule != flow.rule) {
                findings.push(flow);
            }
        }
        let context = Context { now: self.now, ..Context::default() };
        // One operator can add an ignore, so it must not lift what takes more than one to allow.
        let (policy, tool) = (self.settings.policy(&memory.summary.agent), call.name.clone());
        let may_ignore =
            |it: &Finding| policy.quorum(&tool, &[&it.rule]) == super::Quorum::default();
        Assessed {
            findings: self.judge.tune_call(call, findings, &memory.summary, context, may_ignore),
            effects,
        }
    }

    fn take_step(&self, memory: &mut Memory, recall: &mut Recall, step: &Step) {
        if step.is_tool() {
            return self.take_call(memory, recall, step.clone());
        }
        memory.other_steps += 1;
        if let Some(last) = memory.calls.last().filter(|_| !step.user_messages.is_empty()) {
            memory.calls.mark_progress(last);
        }
        step.user_messages.iter().for_each(|words| recall.risk.hear(words));
        recall.conversation.record(step);
    }

    fn take_call(&self, memory: &mut Memory, recall: &mut Recall, mut step: Step) {
        memory.knows_results = true;
        let fingerprint = calls::fingerprint_of(&step);
        let tie = memory.calls.tie(&step, fingerprint);
        let result_bytes = step.result.as_deref().map_or(0, str::len);
        if matches!(tie, Tie::Told(index) if result_bytes <= memory.calls.at(index).result_bytes) {
            return;
        }
        let has_run = !calls::shows_denial(&step) && !failure::is_refusal(&step);
        let index = match tie {
            Tie::Asked(index) | Tie::Told(index) => {
                let (_, effects) = recall.risk.examine(&mut step, self.judge.settings());
                if has_run && memory.calls.at(index).fate == Fate::Made {
                    recall.risk.absorb(&step, &[], &without_edits(effects));
                }
                index
            }
            Tie::New => {
                let assessed = self.assess(memory, recall, &mut step, Vec::new());
                let poll = polls(self.judge.settings(), &step, step.result.as_deref());
                let index = memory.calls.add(&step, fingerprint, Fate::Denied, poll, self.now);
                memory.risky += u32::from(super::is_risky(&step));
                if has_run {
                    memory.make(recall, index, &step, &assessed);
                }
                index
            }
        };
        recall.conversation.record(&step);
        if matches!(tie, Tie::Told(_)) {
            return;
        }
        let poll = polls(self.judge.settings(), &step, step.result.as_deref());
        let failed = Failure::of(&step).is_some();
        memory.calls.end(index, &step, failed, poll);
        let policy = self.settings.policy(memory.agent());
        let is_recent = self.now.since(step.end_time) <= policy.window;
        let is_made = has_run && memory.calls.at(index).fate == Fate::Made;
        if is_made && is_recent && self.is_service(&step) {
            self.breakers.record(memory.agent(), &step.name, failed, &policy, self.now);
        }
    }

    /// When a command, a program, a file operation or a step in a browser fails, the call is at
    /// fault and not the tool.
    fn is_service(&self, step: &Step) -> bool {
        pattern! { BROWSES = r"(?i)browser|playwright|puppeteer|selenium|chrome|computer" }
        let kind = risk::kind_of_tool(step, self.judge.settings());
        let path = step.arguments.as_deref().and_then(|it| arguments::field(it, arguments::PATH));
        let reads_file = kind == ToolKind::ReadOnly && path.is_some();
        let is_local =
            reads_file || matches!(kind, ToolKind::Shell | ToolKind::Code | ToolKind::FileEdit);
        let interacts = risk::reading(step).deeds.has_any(&[Deed::Strokes, Deed::Converses]);
        !is_local && !interacts && !BROWSES.is_match(step.name.as_bytes())
    }
}

/// A call's edits were taken in when it was allowed, and must not be made again with its result.
fn without_edits(effects: risk::Effects) -> risk::Effects {
    risk::Effects {
        revisions: Vec::new(),
        files_changed: Vec::new(),
        restored: Vec::new(),
        ..effects
    }
}
