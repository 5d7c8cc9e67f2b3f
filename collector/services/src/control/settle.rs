//! A hold from its opening to its end: by a ruling, an order or the clock.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use spanwarden_core::gate::{self, Decision, NOT_RUN, Standing};
use spanwarden_core::mask::has_marks;
use spanwarden_core::model::SpanId;
use spanwarden_runtime::clock;
use spanwarden_runtime::events::Occurrence;
use tokio::task::block_in_place;
use tokio::time::sleep;

use super::ask::mask_arguments;
use super::holds::Record;
use super::{Control, Entry, FORMAT, Hold, Refusal, Ruling, steps};

/// Who decided a hold that nobody did.
pub(super) const TIMEOUT: &str = "timeout";
pub(super) const ERASURE: &str = "erase";
const TICK: Duration = Duration::from_millis(500);
const TIDY_INTERVAL: Duration = Duration::from_secs(10);

/// How a hold is to end.
struct Ending {
    ruling: Ruling,
    hint: String,
    stop: bool,
}

impl Ending {
    fn of(ruling: Ruling) -> Self {
        let hint = match ruling.decision {
            Decision::Allow if ruling.arguments.is_some() => {
                "An operator changed this call's arguments before it ran.".to_owned()
            }
            Decision::Allow => String::new(),
            _ => format!("{NOT_RUN} An operator denied it. Do not try it again in another form."),
        };
        Self { ruling, hint, stop: false }
    }

    fn by(by: &str, decision: Decision, hint: String) -> Self {
        let ruling = Ruling { decision, message: None, arguments: None, by: Some(by.to_owned()) };
        Self { ruling, hint, stop: false }
    }
}

pub(super) fn timeout_hint() -> String {
    format!("{NOT_RUN} Nobody approved it in time. Go on without it, or tell the user.")
}

pub(super) fn decided_already(hold: &Hold) -> Refusal {
    Refusal::Conflict(format!("hold {} was already {}", hold.hold_id, hold.outcome()))
}

/// A client that reads JSON into doubles writes `20.0` back as `20`, and that is no change.
fn means_the_same(given: &Value, asked: &Value) -> bool {
    match (given, asked) {
        (Value::Number(given), Value::Number(asked)) if asked.is_f64() => {
            given.as_f64() == asked.as_f64()
        }
        (Value::Array(given), Value::Array(asked)) => {
            given.len() == asked.len() && given.iter().zip(asked).all(|(a, b)| means_the_same(a, b))
        }
        (Value::Object(given), Value::Object(asked)) => {
            let is_kept = |(name, a): (&String, &Value)| {
                asked.get(name).is_some_and(|b| means_the_same(a, b))
            };
            given.len() == asked.len() && given.iter().all(is_kept)
        }
        _ => given == asked,
    }
}

impl Control {
    /// Returns the hold's id, which is that of the first hold if the question was asked again.
    pub(super) fn open_hold(&self, hold: Hold, call: SpanId) -> anyhow::Result<String> {
        let writer = self.holds.writer();
        if let Some(first) = self.holds.waiting().iter().find(|record| record.call == call) {
            return Ok(first.hold.hold_id.clone());
        }
        let (id, event) = (hold.hold_id.clone(), hold.event());
        writer.add(Record { version: FORMAT, hold, call, unmasked: None })?;
        self.parts.events.publish(event);
        self.note_change();
        Ok(id)
    }

    /// This collector's waiting holds, each as it was announced.
    pub fn waiting(&self) -> Vec<Occurrence> {
        self.holds.waiting().iter().map(|record| record.hold.occurrence()).collect()
    }

    pub(super) fn note_change(&self) {
        self.metrics.waiting.set(self.holds.waiting().len() as i64);
        self.changed.send_replace(());
    }

    /// An operator's decision. `name` is theirs, if a token or the sign-in vouches for it. The hold
    /// comes back still waiting if it needs more people, or if its own collector is away.
    pub async fn rule(
        &self,
        id: &str,
        mut ruling: Ruling,
        name: Option<&str>,
    ) -> Result<Hold, Refusal> {
        let (by, message) = self.signed(ruling.by.as_deref(), ruling.message.as_deref())?;
        (ruling.by, ruling.message) = (Some(by), message);
        let Some(record) = self.holds.get(id) else {
            let hold = self.shared_hold(id).await?;
            self.check_ruling(&hold, &mut ruling, name)?;
            return self.rule_elsewhere(hold, ruling).await;
        };
        self.check_ruling(&record.hold, &mut ruling, name)?;
        self.take_rulings(std::slice::from_ref(&record)).await;
        self.review(&record).await;
        self.apply(&record, ruling).await
    }

    /// Settles the hold, unless the ruling is an approval and more are needed.
    async fn apply(&self, record: &Record, mut ruling: Ruling) -> Result<Hold, Refusal> {
        if ruling.decision != Decision::Allow || record.hold.people_needed() == 1 {
            return self.settle(record, Ending::of(ruling)).await;
        }
        let by = ruling.by.take().unwrap_or_default();
        let counted = block_in_place(|| {
            self.count_approval(&record.hold.hold_id, by, ruling.message.take())
        })?;
        if counted.hold.approved_by.len() < counted.hold.people_needed() {
            return Ok(counted.hold.clone());
        }
        ruling.by = Some(counted.hold.approved_by.join(" and "));
        ruling.message.clone_from(&counted.hold.message);
        self.settle(&counted, Ending::of(ruling)).await
    }

    /// Each approver's message is kept, for the others to read and for the agent in the end.
    fn count_approval(
        &self,
        id: &str,
        by: String,
        message: Option<String>,
    ) -> Result<Arc<Record>, Refusal> {
        let writer = self.holds.writer();
        let current = || self.holds.get(id).ok_or(Refusal::Unknown(format!("hold {id} is gone")));
        let Record { hold, call, .. } = &*current()?;
        if !hold.is_waiting() {
            return Err(decided_already(hold));
        }
        if !hold.is_approved_by(&by) {
            let mut hold = hold.clone();
            hold.approved_by.push(by);
            hold.message = hold.message.into_iter().chain(message).reduce(|a, b| a + "\n" + &b);
            writer.put(Record { version: FORMAT, hold, call: *call, unmasked: None })?;
            self.note_change();
        }
        current()
    }

    fn check_ruling(
        &self,
        hold: &Hold,
        ruling: &mut Ruling,
        name: Option<&str>,
    ) -> Result<(), Refusal> {
        let invalid = |why: &str| Err(Refusal::Invalid(why.to_owned()));
        if !hold.is_waiting() {
            return Err(decided_already(hold));
        }
        ruling.arguments.take_if(|given| means_the_same(given, &hold.arguments));
        if let Some(why) = hold.bars_approver(name).filter(|_| ruling.decision == Decision::Allow) {
            return Err(Refusal::Forbidden(why));
        }
        match (ruling.decision, &ruling.arguments) {
            (Decision::Hold, _) => invalid("decision: expected allow or deny"),
            (Decision::Deny, Some(_)) => invalid("arguments: only an allow can change them"),
            (Decision::Deny, None) => Ok(()),
            (_, Some(_)) if hold.people_needed() > 1 => invalid(
                "arguments: several people must allow this very call; deny it with a message instead",
            ),
            (_, Some(given)) if !given.is_object() => invalid("arguments: expected a JSON object"),
            (_, Some(given)) if has_marks(&given.to_string()) => invalid(
                "arguments: they hold a masked value, which would be run as it stands; \
                 write it out, or deny the call with a message",
            ),
            (_, given) => match self.bar(hold, given.as_ref()) {
                Some(why) => invalid(&format!("this call cannot be allowed: {why}")),
                None => Ok(()),
            },
        }
    }

    /// Judged by itself, so that every collector comes to the same answer.
    fn bar(&self, hold: &Hold, changed: Option<&Value>) -> Option<String> {
        let tuning = self.parts.tuning.get();
        let mut call = hold.call(SpanId::default());
        if let Some(changed) = changed {
            call.arguments = Some(Arc::new(mask_arguments(&tuning.masker, changed).into_owned()));
        }
        let quorum = hold.quorum.unwrap_or_default();
        block_in_place(|| self.gate(&tuning).bars(&hold.agent, call, changed.is_some(), quorum))
    }

    /// Acts on a ruling that another collector has checked and recorded.
    pub(super) async fn adopt(&self, record: &Record, ruling: Ruling) {
        let allows = ruling.decision == Decision::Allow;
        let _ = match self.bar(&record.hold, ruling.arguments.as_ref()).filter(|_| allows) {
            Some(why) => {
                let denial = Ending::by("gate", Decision::Deny, format!("{NOT_RUN} {why}"));
                self.settle(record, denial).await
            }
            None => self.apply(record, ruling).await,
        };
    }

    /// Ends a hold that has run out of time, or that an order has overtaken.
    async fn review(&self, record: &Record) {
        let hold = &record.hold;
        let (standing, by, message) = match self.orders.governing(&hold.run_id, &hold.agent) {
            Some(order) => (order.standing(), order.by, order.message),
            None => (Standing::Running, "gate".to_owned(), None),
        };
        let ending = if standing == Standing::Stopped {
            let ruling =
                Ruling { decision: Decision::Deny, message, arguments: None, by: Some(by) };
            Ending { ruling, hint: gate::stopped_hint(), stop: true }
        } else if clock::now() >= hold.expires_at {
            Ending::by(TIMEOUT, Decision::Deny, timeout_hint())
        } else if standing == Standing::Running && hold.is_only_paused() {
            Ending::by(&by, Decision::Allow, String::new())
        } else {
            return;
        };
        let _ = self.settle(record, ending).await;
    }

    pub(super) async fn deny_erased(&self, record: &Record) {
        let hint = format!("{NOT_RUN} Its run was erased while it waited. Tell the user.");
        let _ = self.end(record, Ending::by(ERASURE, Decision::Deny, hint)).await;
    }

    pub(super) async fn review_all(&self) {
        for record in self.holds.waiting() {
            self.review(&record).await;
        }
    }

    async fn settle(&self, record: &Record, ending: Ending) -> Result<Hold, Refusal> {
        let hold = self.end(record, ending).await?;
        // A hold of format 1 is no step of its stored run, which must open as it was.
        if record.version > 1 {
            self.add_to_run(&hold.run_id, &steps::of_settled(&hold, record.call)).await;
        }
        Ok(hold)
    }

    async fn end(&self, record: &Record, ending: Ending) -> Result<Hold, Refusal> {
        let tuning = self.parts.tuning.get();
        let (id, call) = (record.hold.hold_id.clone(), record.call);
        let mut hold = record.hold.clone();
        let Ending { ruling, hint, stop } = ending;
        (hold.decision, hold.by, hold.message) = (ruling.decision, ruling.by, ruling.message);
        (hold.hint, hold.stop, hold.decided_at) = (hint, stop, Some(clock::now()));
        let mut unmasked = None;
        if let Some(changed) = &ruling.arguments {
            let masked = mask_arguments(&tuning.masker, changed);
            unmasked = matches!(masked, Cow::Owned(_)).then(|| changed.clone());
            let original = std::mem::replace(&mut hold.arguments, Arc::new(masked.into_owned()));
            (hold.original_arguments, hold.arguments_changed) = (Some(original), true);
        }
        // Taken first, so that the agent's next question finds this call in its run's memory.
        let (slot, _) = self.runs.enter(&hold.run_id, &hold.agent);
        let mut turn = self.runs.lock(slot, hold.conversation_id.as_deref()).await;
        block_in_place(|| {
            let writer = self.holds.writer();
            let current = self.holds.get(&id);
            if let Some(first) = current.as_ref().filter(|current| !current.hold.is_waiting()) {
                return Err(decided_already(&first.hold));
            }
            let settled =
                || Record { version: FORMAT, hold: hold.clone(), call, unmasked: unmasked.clone() };
            let written = writer.put(settled());
            self.parts.status.report("gate", written.as_ref().err().map(|it| format!("{it:#}")));
            // A restart finds that it has expired, so a full disk need not keep the agent waiting.
            match written {
                Err(_) if clock::now() >= hold.expires_at => writer.keep(settled(), 0),
                written => written?,
            }
            hold.message.iter().for_each(|message| turn.recall.hear_operator(message));
            turn.run.memory.wait(hold.created_at, clock::now());
            if hold.decision == Decision::Allow {
                self.gate(&tuning).release(
                    &mut turn.run.memory,
                    &mut turn.recall,
                    hold.call(call),
                    &hold.rules,
                );
            }
            Ok(())
        })?;
        self.runs.weigh(&hold.run_id, &turn);
        self.announce(&hold);
        Ok(hold)
    }

    fn announce(&self, hold: &Hold) {
        let outcome =
            if hold.by.as_deref() == Some(TIMEOUT) { TIMEOUT } else { hold.decision.as_str() };
        self.metrics.settled.get_or_create(&[("outcome", outcome)]).inc();
        self.record(Entry::of_settled(hold));
        self.parts.events.publish(hold.event());
        self.note_change();
    }

    pub(super) async fn watch_holds(self: Arc<Self>) {
        self.note_change();
        let mut tidied = Instant::now();
        loop {
            sleep(TICK).await;
            // A ruling made in time counts, though it is found late.
            self.take_rulings(&self.holds.waiting()).await;
            self.review_all().await;
            if self.orders.has_unsaved() {
                block_in_place(|| self.orders.save_quietly());
            }
            if tidied.elapsed() > TIDY_INTERVAL {
                tidied = Instant::now();
                self.receipts.tidy();
                self.metrics.runs_bytes.set(self.runs.forget_idle() as i64);
                block_in_place(|| self.holds.writer().tidy());
            }
        }
    }
}
