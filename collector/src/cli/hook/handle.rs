//! What the hook does at each moment of a turn.
//!
//! Only a call that has yet to run can be failed closed. Telling of anything else is tried once.

use std::time::Duration;

use serde_json::Value;
use spanwarden_core::gate::Decision;
use spanwarden_core::model::Outcome as Ending;
use spanwarden_core::otlp::Span;
use spanwarden_runtime::clock;
use spanwarden_services::control::{Answer, CallResult, Question};
use spanwarden_wire::Signal;
use tokio::time::{sleep, timeout};

use super::event::{Call, Event, Moment, Returned};
use super::host::{Host, Outcome, Reply};
use super::link::{Link, Trouble};
use super::session::{self, Begun, Session, SessionFile, Turn};
use super::spans::Teller;
use super::{Fail, Options};
use crate::cli::terminal::line;

const RETRY: Duration = Duration::from_secs(1);

pub struct Handler<'a> {
    host: Host,
    options: &'a Options,
    event: &'a Event,
    link: Link<'a>,
    teller: Teller<'a>,
}

/// The turn that an event is part of, and the user's latest words.
struct Place {
    turn: Turn,
    words: String,
}

impl<'a> Handler<'a> {
    pub fn new(host: Host, options: &'a Options, event: &'a Event) -> Self {
        let teller = Teller {
            agent: options.agent(host),
            // Only Claude Code can be told another name for its service.
            service: if host == Host::ClaudeCode { options.agent(host) } else { host.name() },
            session: event.session().unwrap_or_default(),
            user: options.user.as_deref(),
        };
        Self { host, options, event, link: Link(&options.client), teller }
    }

    /// What to print for the host.
    pub async fn handle(&self) -> Option<Value> {
        match self.event.moment() {
            Moment::Prompt => {
                let why = self.begin_turn().await.err();
                let warn = |why| format!("Spanwarden does not record this prompt: {why:#}");
                return self.host.reply_to_prompt(why.map(warn));
            }
            Moment::BeforeCall => return self.check_call().await,
            Moment::AfterCall => self.end_call(self.event.call(), self.event.returned()).await,
            Moment::AfterCalls if self.place().is_some() => {
                for (call, returned) in self.event.batch() {
                    self.end_call(call, returned).await;
                }
            }
            Moment::AfterModel => {
                let (place, call) = self.place().zip(self.event.model_call())?;
                self.export(&place.turn, self.teller.model_call(&place.turn, &call)).await;
            }
            Moment::TurnEnd(ending) => self.end_turn(ending).await,
            Moment::SessionEnd => {
                let open = self.remember(|session| session.end_turns(|_| true))?;
                self.file().ok()?.remove();
                self.break_off(&open).await;
            }
            Moment::AfterCalls | Moment::Other => {}
        }
        None
    }

    fn file(&self) -> anyhow::Result<SessionFile> {
        SessionFile::of(self.teller.agent, self.event)
    }

    /// `None` unless the hook was told of a prompt in this session.
    fn remember<T>(&self, change: impl FnOnce(&mut Session) -> T) -> Option<T> {
        self.file().ok()?.update(change).ok()
    }

    fn place(&self) -> Option<Place> {
        self.remember(|session| Place {
            turn: session.turn_of(self.event),
            words: session.latest_words.clone(),
        })
    }

    async fn begin_turn(&self) -> anyhow::Result<()> {
        let file = self.file()?;
        file.create()?;
        let begun = file.update(|session| {
            let turn = session.hear(self.event)?;
            // Hosts tell of no end when the user interrupts.
            let interrupted = session.end_turns(|other| other.id != turn.id);
            Some((turn, interrupted))
        })?;
        let Some((turn, interrupted)) = begun else { return Ok(()) };
        session::note_latest_run(self.host, self.teller.run_id(&turn.id))?;
        let start = self.teller.announce(&turn, self.teller.turn(&turn));
        if let Err(Trouble::Away(why) | Trouble::Refused(why)) =
            self.link.export(Signal::Logs, &start).await
        {
            anyhow::bail!("{}", line(&why, 300));
        }
        self.break_off(&interrupted).await;
        Ok(())
    }

    async fn break_off(&self, turns: &[Turn]) {
        for turn in turns {
            self.export(turn, self.teller.ended_turn(turn, Ending::Incomplete, None)).await;
        }
    }

    async fn end_turn(&self, ending: Ending) {
        let Some(Some(turn)) = self.remember(|session| session.end_turn(self.event)) else {
            return;
        };
        let words =
            if ending == Ending::Error { self.event.failure() } else { self.event.answer() };
        self.export(&turn, self.teller.ended_turn(&turn, ending, words)).await;
    }

    async fn export(&self, turn: &Turn, span: Span) {
        let _ = self.link.export(Signal::Traces, &self.teller.export(turn, span)).await;
    }

    /// Without a remembered turn, the run is the prompt that the host names, else the session.
    fn question(&self, place: Option<&Place>, call: &Call, begun: Option<&Begun>) -> Question {
        let prompt_id = place.map(|place| &*place.turn.id).or(self.event.prompt_id());
        Question {
            run_id: self.teller.run_id(prompt_id.unwrap_or_default()).to_string(),
            agent: self.teller.agent.to_owned(),
            tool: call.tool.clone(),
            arguments: call.arguments.clone(),
            call_id: begun.map(|begun| begun.id.clone()).or_else(|| call.id.clone()),
            span_id: begun.map(|begun| begun.span_id),
            reasoning: self.event.reasoning().map(String::from),
            conversation_id: self.event.session().map(String::from),
            user_message: place.map(|place| place.words.clone()).filter(|it| !it.is_empty()),
            host: whoami::hostname().ok(),
            folder: self.event.folder().map(String::from),
            owner: None,
        }
    }

    async fn check_call(&self) -> Option<Value> {
        let (call, place) = (self.event.call(), self.place());
        let begun = Begun::new(&call, clock::now());
        let question = self.question(place.as_ref(), &call, place.as_ref().and(Some(&begun)));
        let asked = self.link.ask(&question).await;
        let turn = place.as_ref().map(|place| &place.turn).filter(|_| asked.is_ok());
        let outcome = match asked {
            Ok(answer) => {
                if let Some(turn) = turn.filter(|_| answer.decision != Decision::Deny) {
                    let start = self.teller.announce(turn, self.teller.call(turn, &begun, &call));
                    let _ = self.link.export(Signal::Logs, &start).await;
                }
                self.follow(answer).await
            }
            Err(trouble) => self.unchecked(trouble),
        };
        let Reply { json, denial, ends_turn } = self.host.reply(outcome, &call.arguments);
        self.remember(|session| session.begin_call(&begun, denial.is_some()));
        if let Some((turn, denial)) = turn.zip(denial) {
            self.export(turn, self.teller.denied_call(turn, &begun, &call, &denial)).await;
            if ends_turn {
                self.end_turn(Ending::Incomplete).await;
            }
        }
        json
    }

    async fn follow(&self, answer: Answer) -> Outcome {
        let (messages, hint) = (answer.messages, answer.hint);
        match (answer.decision, answer.hold_id) {
            (Decision::Allow, _) => Outcome::Run { hint, messages, approved: false, changed: None },
            (Decision::Hold, Some(id)) => {
                let waited = timeout(*self.options.max_wait, self.wait(&id, messages)).await;
                waited.unwrap_or_else(|_| Outcome::denied("Nobody approved it in time."))
            }
            _ => Outcome::Block { hint, messages, stop: answer.stop },
        }
    }

    /// A held call never fails open. Holds survive a restart, so an outage is waited out.
    async fn wait(&self, id: &str, mut messages: Vec<String>) -> Outcome {
        loop {
            let hold = match self.link.poll(id).await {
                Ok(reply) => {
                    messages.extend(reply.messages);
                    reply.hold
                }
                Err(Trouble::Away(_)) => {
                    sleep(RETRY).await;
                    continue;
                }
                Err(refused) => return self.unchecked(refused),
            };
            let changed = hold.arguments_changed.then(|| Value::clone(&hold.arguments));
            let hint = hold.hint;
            match hold.decision {
                Decision::Hold => {}
                Decision::Allow => return Outcome::Run { hint, messages, approved: true, changed },
                Decision::Deny => return Outcome::Block { hint, messages, stop: hold.stop },
            }
        }
    }

    fn unchecked(&self, trouble: Trouble) -> Outcome {
        match trouble {
            Trouble::Away(why) if self.options.fail == Fail::Open => Outcome::Unchecked(format!(
                "Spanwarden did not check this call: {}",
                line(&why, 300)
            )),
            Trouble::Away(why) | Trouble::Refused(why) => Outcome::unjudged(&why),
        }
    }

    /// The gate is told directly, since the next question may overtake the span.
    async fn end_call(&self, call: Call, returned: Returned) {
        let place = self.place();
        let start = clock::now().minus(returned.took.unwrap_or_default());
        let begun = match self.remember(|session| session.end_call(&call, start)) {
            Some(None) => return,
            known => known.flatten(),
        };
        let result = CallResult {
            call: self.question(place.as_ref(), &call, begun.as_ref()),
            result: returned.text.clone(),
            error: returned.error,
        };
        let record = async {
            if let Some((Place { turn, .. }, begun)) = place.as_ref().zip(begun.as_ref()) {
                self.export(turn, self.teller.ended_call(turn, begun, &call, &returned)).await;
            }
        };
        let _ = tokio::join!(self.link.report(&result), record);
    }
}
