//! A question to the gate, and its answer.

use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use spanwarden_core::gate::{
    Decision, Memory, NOT_RUN, PAUSED_RULE, Reason, Recall, STOPPED_RULE, Standing, Verdict,
};
use spanwarden_core::mask::Masker;
use spanwarden_core::model::{Run, SpanId, Step, TraceId};
use spanwarden_ingest::tuning::Tuning;
use spanwarden_runtime::clock;
use tokio::task::block_in_place;
use utoipa::ToSchema;

use super::runs::Turn;
use super::steps::trace_of;
use super::{Control, Entry, Hold, Order, Refusal, name};

/// Longer arguments are judged off the async threads.
const QUICK_BYTES: usize = 4 << 10;
/// A model's decision comes at the end of its thinking, so that is the part kept.
const MAX_REASONING_BYTES: usize = 16 << 10;

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Question {
    /// The trace id where there is one, else any name for the run.
    pub run_id: String,
    pub agent: String,
    pub tool: String,
    #[serde(default)]
    pub arguments: Value,
    /// The model's id for the call, which ties it to its span.
    pub call_id: Option<String>,
    /// The id of the call's span. With it, a held or denied call keeps its findings' ids when that
    /// span arrives, and so raises its alerts once.
    pub span_id: Option<SpanId>,
    pub reasoning: Option<String>,
    /// Runs that share it are turns of one conversation, and share the gate's memory.
    pub conversation_id: Option<String>,
    /// The user's latest words.
    pub user_message: Option<String>,
    /// The machine that the agent runs on, for the person who decides a hold.
    pub host: Option<String>,
    /// Its working folder, likewise.
    pub folder: Option<String>,
    /// The name of the token that asks.
    #[serde(skip)]
    pub owner: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Answer {
    pub decision: Decision,
    /// Null if there were no arguments to judge.
    pub risk: Option<u8>,
    /// Sentences for a person, the weightiest first.
    pub reasons: Vec<String>,
    /// Words for the model. With an allow, a nudge or nothing.
    pub hint: String,
    pub hold_id: Option<String>,
    /// An operator's words for the agent, each delivered once.
    pub messages: Vec<String>,
    /// The run must end.
    pub stop: bool,
}

/// How a call went, with the arguments that it ran with.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct CallResult {
    #[serde(flatten)]
    pub call: Question,
    pub result: Option<String>,
    #[serde(default)]
    pub error: bool,
}

/// The arguments with marks in place of secrets.
pub(super) fn mask_arguments<'a>(masker: &Masker, arguments: &'a Value) -> Cow<'a, Value> {
    match masker.mask("gen_ai.tool.call.arguments", &arguments.to_string()) {
        Cow::Borrowed(_) => Cow::Borrowed(arguments),
        Cow::Owned(masked) => Cow::Owned(serde_json::from_str(&masked).unwrap_or(masked.into())),
    }
}

impl Question {
    fn check(&mut self) -> Result<(), Refusal> {
        self.run_id = super::run_id(&self.run_id)?;
        name("agent", &self.agent)?;
        name("tool", &self.tool)?;
        self.user_message.take_if(|words| words.is_empty());
        for (field, id) in
            [("call_id", &mut self.call_id), ("conversation_id", &mut self.conversation_id)]
        {
            id.take_if(|id| id.is_empty());
            id.as_deref().map(|id| name(field, id)).transpose()?;
        }
        Ok(())
    }

    fn is_quick(&self) -> bool {
        let texts = spanwarden_core::detect::risk::arguments::strings(&self.arguments);
        texts.chain(self.reasoning.as_deref()).map(str::len).sum::<usize>() <= QUICK_BYTES
    }

    fn masked_step(&self, masker: &Masker) -> Step {
        let reasoning = self.reasoning.as_deref().map(|text| {
            let masked = masker.mask("", text);
            masked[masked.ceil_char_boundary(masked.len().saturating_sub(MAX_REASONING_BYTES))..]
                .into()
        });
        let given = Some(&self.arguments).filter(|given| !given.is_null());
        let now = clock::now();
        Step {
            id: SpanId(fastrand::u64(1..)),
            name: self.tool.clone(),
            call_id: self.call_id.clone(),
            arguments: given.map(|given| Arc::new(mask_arguments(masker, given).into_owned())),
            reasoning,
            start_time: now,
            end_time: now,
            ..Step::default()
        }
    }
}

impl Control {
    pub async fn ask(self: &Arc<Self>, mut question: Question) -> Result<Answer, Refusal> {
        question.check()?;
        let (run_id, agent) = (&question.run_id, &question.agent);
        let order = self.orders.governing(run_id, agent).filter(Order::restrains);
        let standing = order.as_ref().map(Order::standing).unwrap_or_default();
        let messages = self.deliver(run_id, agent);
        let judging = self.with_memory(&question, question.is_quick(), |memory, recall, tuning| {
            messages.iter().for_each(|message| recall.hear_operator(message));
            let call = question.masked_step(&tuning.masker);
            (self.gate(tuning).decide(memory, recall, call.clone(), standing), call)
        });
        let mut answer = match judging.await {
            Some((verdict, call)) => self.answer(&question, &call, verdict, order).await,
            None => unjudged("The gate could not judge it."),
        };
        answer.stop = standing == Standing::Stopped;
        answer.messages = messages;
        self.metrics.answers.get_or_create(&[("decision", answer.decision.as_str())]).inc();
        Ok(answer)
    }

    pub async fn take_result(self: &Arc<Self>, mut told: CallResult) -> Result<(), Refusal> {
        told.call.check()?;
        let taking = self.with_memory(&told.call, false, |memory, recall, tuning| {
            let result = told.result.as_deref().map(|text| tuning.masker.mask("", text).into());
            let step = Step { result, error: told.error, ..told.call.masked_step(&tuning.masker) };
            self.gate(tuning).take_result(memory, recall, step);
        });
        taking.await.ok_or_else(|| anyhow::anyhow!("the result could not be judged").into())
    }

    /// Works on a run's memory once that has caught up with its spans. `None` if a detector panics,
    /// since a dropped connection would read as an absent gate, and most clients then go ahead.
    async fn with_memory<T>(
        self: &Arc<Self>,
        question: &Question,
        is_quick: bool,
        work: impl FnOnce(&mut Memory, &mut Recall, &Tuning) -> T,
    ) -> Option<T> {
        let (slot, is_new) = self.runs.enter(&question.run_id, &question.agent);
        let trace_id = question.run_id.parse::<TraceId>().ok();
        let live = trace_id.and_then(|id| self.pipeline.live_run(id));
        let traced = live.as_ref().map(|run| run.summary.conversation_id.as_str());
        let conversation = question.conversation_id.as_deref().or(traced);
        let mut turn = self.runs.lock(slot.clone(), conversation).await;
        let may_be_stored = live.is_none() && (is_new || self.parts.store.is_shared());
        if let Some(id) = trace_id.filter(|_| may_be_stored) {
            self.runs.want(id);
        }
        if turn.run.memory.revision().1 == 0 {
            // Until spans name the service, it is taken to be called as the agent is.
            self.runs.want_past(&mut turn.run, &question.agent);
        }
        if is_new && self.parts.status.is_clickhouse_up() {
            let store = &self.parts.store;
            let is_stored = live.is_none() && trace_id.is_some_and(|id| store.may_hold(&id));
            let past = self.runs.unknown_past(&turn.run).filter(|(id, _)| store.may_hold(id));
            if is_stored || past.is_some() {
                // Which earlier bans still stand depends on what the user has said since.
                self.work_on(&mut turn, question, live.clone(), false, |_, _, _| ())?;
                drop(turn);
                self.load_first(trace_of(&question.run_id), is_stored, past).await;
                turn = self.runs.lock(slot, conversation).await;
            }
        }
        self.work_on(&mut turn, question, live, is_quick, work)
    }

    fn work_on<T>(
        &self,
        turn: &mut Turn,
        question: &Question,
        live: Option<Arc<Run>>,
        is_quick: bool,
        work: impl FnOnce(&mut Memory, &mut Recall, &Tuning) -> T,
    ) -> Option<T> {
        let tuning = self.parts.tuning.get();
        let news = live.filter(|run| turn.run.lacks(run));
        let said = question.user_message.as_deref().filter(|words| turn.run.memory.is_news(words));
        let is_quick = is_quick && news.is_none() && said.is_none_or(|it| it.len() <= QUICK_BYTES);
        let all = AssertUnwindSafe(|| {
            turn.run.memory.set_agent(&question.agent);
            if let Some(run) = &news {
                self.take_in(turn, run, &tuning);
            }
            if let Some(words) = said {
                let masked = tuning.masker.mask("", words);
                turn.run.memory.hear(&mut turn.recall, words, &masked, clock::now());
            }
            work(&mut turn.run.memory, &mut turn.recall, &tuning)
        });
        let outcome =
            if is_quick { catch_unwind(all) } else { block_in_place(|| catch_unwind(all)) };
        self.runs.weigh(&question.run_id, turn);
        outcome.inspect_err(|_| _ = self.parts.status.detector_panics.inc()).ok()
    }

    async fn answer(
        &self,
        question: &Question,
        call: &Step,
        mut verdict: Verdict,
        order: Option<Order>,
    ) -> Answer {
        let is_ordered = |reason: &Reason| [PAUSED_RULE, STOPPED_RULE].contains(&&*reason.rule);
        if let Some(order) = &order {
            let ordered = verdict.reasons.iter_mut().filter(|reason| is_ordered(reason));
            ordered.for_each(|reason| reason.message = order.reason());
        }
        // A call that a pause holds may need a person for reasons of its own.
        let mut deciding = verdict.reasons.iter().filter(|it| it.decision == verdict.decision);
        let order =
            order.filter(|it| it.standing() == Standing::Stopped || deciding.all(is_ordered));
        let mut answer = Answer {
            decision: verdict.decision,
            risk: verdict.risk,
            reasons: verdict.reasons.iter().map(|reason| reason.message.clone()).collect(),
            hint: verdict.hint.clone(),
            hold_id: None,
            messages: Vec::new(),
            stop: false,
        };
        let rules: Vec<String> = verdict.reasons.iter().map(|reason| reason.rule.clone()).collect();
        let would = verdict.would;
        let record =
            (verdict.decision != Decision::Allow).then(|| self.record_of(question, call, &verdict));
        if verdict.decision == Decision::Hold {
            let id = verdict.call;
            let hold = Hold::new(question, call, verdict, &self.parts.tuning.get());
            match hold.and_then(|hold| block_in_place(|| self.open_hold(hold, id))) {
                Ok(hold_id) => answer.hold_id = Some(hold_id),
                Err(error) => {
                    tracing::warn!("a call is denied, since it cannot be held: {error:#}");
                    let denial =
                        unjudged("It needs a person's approval, and none can be asked now.");
                    let reasons = [denial.reasons, answer.reasons].concat();
                    answer = Answer { risk: answer.risk, reasons, ..denial };
                }
            }
        }
        if let Some(mut record) = record {
            (record.ruled.decision, record.ruled.hint) = (answer.decision, answer.hint.clone());
            self.add_to_run(&question.run_id, &record).await;
        }
        self.record(Entry {
            conversation_id: question.conversation_id.clone(),
            would,
            ordered_by: order.map(|order| order.by),
            risk: answer.risk,
            reasons: answer.reasons.clone(),
            rules,
            hint: answer.hint.clone(),
            hold_id: answer.hold_id.clone(),
            ..Entry::of_call(&question.run_id, &question.agent, call, answer.decision)
        });
        if let Some(hold_id) = &answer.hold_id {
            self.receipts.note_held(hold_id, &question.run_id);
        }
        answer
    }
}

fn unjudged(why: &str) -> Answer {
    Answer {
        decision: Decision::Deny,
        risk: None,
        reasons: vec![why.to_owned()],
        hint: format!("{NOT_RUN} {why} Tell the user."),
        hold_id: None,
        messages: Vec::new(),
        stop: false,
    }
}
