//! `spanwarden hook`: puts a coding agent's tool calls to the gate.
//!
//! Every host runs the tool when its hook fails. So whatever goes wrong here ends in a reply that
//! the host understands, and never in an error.

mod event;
mod host;

use std::io::{IsTerminal, Read};
use std::time::Duration;

use anstream::eprintln;
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use spanwarden_core::detect::risk::arguments::quote;
use spanwarden_core::gate::{Decision, NOT_RUN};
use tokio::time::{sleep, timeout};

use super::client::Client;
use super::terminal::{self as term, line, say};
use crate::control::{Answer, HoldReply, Question};
use event::{Event, Moment};
use host::{Host, Outcome};

const MAX_INPUT_BYTES: u64 = 64 << 20;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_secs(25);
const RETRY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Fail {
    /// Calls run unchecked
    Open,
    /// Calls are denied
    Closed,
}

#[derive(clap::Args)]
pub struct Hook {
    /// The coding agent that runs the hook
    #[arg(value_enum, default_value = "claude-code")]
    host: Host,
    /// Print the settings that install the hook with these options
    #[arg(long)]
    snippet: bool,
    /// The agent's name in settings and lists [default: the host's]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// What happens while the collector is away
    #[arg(long, value_enum, env = "SPANWARDEN_FAIL", default_value = "open", ignore_case = true)]
    fail: Fail,
    /// How long to wait on a hold before the call is denied
    #[arg(long, value_name = "TIME", default_value = "15m")]
    max_wait: humantime::Duration,
    #[command(flatten)]
    client: Client,
}

enum Trouble {
    Away(String),
    /// The collector is there and will not answer this, so the call never fails open.
    Refused(String),
}

impl Hook {
    pub async fn run(self) -> anyhow::Result<()> {
        if self.snippet || std::io::stdin().is_terminal() {
            return self.print_snippet();
        }
        let mut input = Vec::new();
        let read = std::io::stdin().take(MAX_INPUT_BYTES).read_to_end(&mut input);
        let event = read.map_err(anyhow::Error::from).and_then(|_| Event::parse(&input));
        let agent = self.agent.as_deref().unwrap_or(self.host.name());
        let reply = match event {
            Err(error) => {
                let why = format!("the hook cannot read its input: {error:#}");
                self.host.reply(self.unchecked(Trouble::Away(why)), &Value::Null)
            }
            Ok(event) => match event.moment() {
                Moment::Before => {
                    let question = event.question(agent);
                    self.host.reply(self.check(&question).await, &question.arguments)
                }
                Moment::After => {
                    let result = event.result(agent);
                    // The call has run, so there is nothing to fail closed on.
                    let _ = self
                        .call::<Value>(Method::POST, "gate/results", |it| it.json(&result))
                        .await;
                    None
                }
                Moment::Other => None,
            },
        };
        if let Some(reply) = reply {
            say!("{reply}");
        }
        Ok(())
    }

    async fn check(&self, question: &Question) -> Outcome {
        let asked = self.call(Method::POST, "gate", |request| request.json(question)).await;
        let answer: Answer = match asked {
            Ok(answer) => answer,
            Err(trouble) => return self.unchecked(trouble),
        };
        let (messages, hint) = (answer.messages, answer.hint);
        match (answer.decision, answer.hold_id) {
            (Decision::Allow, _) => Outcome::Run { hint, messages, approved: false, changed: None },
            (Decision::Hold, Some(id)) => {
                let waited = timeout(*self.max_wait, self.wait(&id, messages)).await;
                waited.unwrap_or_else(|_| Outcome::denied("Nobody approved it in time."))
            }
            _ => Outcome::Block { hint, messages, stop: answer.stop },
        }
    }

    /// A held call never fails open. Holds survive a restart, so an outage is waited out.
    async fn wait(&self, id: &str, mut messages: Vec<String>) -> Outcome {
        let path = format!("holds/{id}?wait={}", POLL.as_secs());
        loop {
            let patient = |request: RequestBuilder| request.timeout(POLL + ANSWER_TIMEOUT);
            let hold = match self.call::<HoldReply>(Method::GET, &path, patient).await {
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

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        finish: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<T, Trouble> {
        let refused =
            |why: String| Trouble::Refused(format!("the collector refuses the hook: {why}"));
        let request = self.client.request(method, path).map_err(|it| refused(it.to_string()))?;
        let sent = finish(request.timeout(ANSWER_TIMEOUT)).send().await;
        let away = |_| Trouble::Away(self.client.unreachable());
        let response = sent.map_err(away)?;
        let (status, body) = (response.status(), response.bytes().await.map_err(away)?);
        if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
            return Err(Trouble::Away(format!("the collector answered {status}")));
        }
        serde_json::from_slice(&body).ok().filter(|_| status.is_success()).ok_or_else(|| {
            let said: Value = serde_json::from_slice(&body).unwrap_or_default();
            refused(format!(
                "{status}, {}",
                said["error"].as_str().unwrap_or("not the gate's answer")
            ))
        })
    }

    fn unchecked(&self, trouble: Trouble) -> Outcome {
        match trouble {
            Trouble::Away(why) if self.fail == Fail::Open => Outcome::Unchecked(format!(
                "Spanwarden did not check this call: {}",
                line(&why, 300)
            )),
            Trouble::Away(why) | Trouble::Refused(why) => {
                Outcome::denied(&format!("It must be checked first, and {why}. Tell the user."))
            }
        }
    }

    /// The token is left out, since these files are often committed.
    fn print_snippet(&self) -> anyhow::Result<()> {
        let program = std::env::current_exe()?.to_string_lossy().into_owned();
        let fail = if self.fail == Fail::Open { "open" } else { "closed" };
        let wait = self.max_wait.to_string();
        let mut words = vec![&program, "hook", self.host.name(), "--api", self.client.api()];
        words.extend(["--fail", fail, "--max-wait", &wait]);
        words.extend(self.agent.iter().flat_map(|agent| ["--agent", agent]));
        // The host must not give up first, since it would then run the call.
        let patience = *self.max_wait + 3 * ANSWER_TIMEOUT;
        eprintln!("Add this to {}:", self.host.settings_file());
        term::print_json(&self.host.snippet(&quote(words), patience, self.fail == Fail::Closed))
    }
}

impl Outcome {
    fn denied(why: &str) -> Self {
        Self::Block { hint: format!("{NOT_RUN} {why}"), messages: Vec::new(), stop: false }
    }
}
