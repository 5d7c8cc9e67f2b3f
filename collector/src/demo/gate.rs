//! Asks the gate about a call, and waits while it is held.

use serde::Deserialize;
use serde_json::Value;

use super::client::Client;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GateReply {
    decision: String,
    pub hold_id: Option<String>,
    pub hint: String,
    pub stop: bool,
    arguments: Value,
    arguments_changed: bool,
}

impl GateReply {
    pub fn allows(&self) -> bool {
        self.decision == "allow"
    }

    pub fn new_arguments(&self) -> Option<Value> {
        self.arguments_changed.then(|| self.arguments.clone())
    }
}

pub fn ask(client: &Client, call: &Value) -> reqwest::Result<GateReply> {
    let Client { http, api, .. } = client;
    let reply = http.post(format!("{api}/api/v1/gate")).json(call).send()?;
    let mut verdict: GateReply = reply.error_for_status()?.json()?;
    while let Some(hold) = verdict.hold_id.as_ref().filter(|_| verdict.decision == "hold") {
        let reply = http.get(format!("{api}/api/v1/holds/{hold}?wait=25")).send()?;
        verdict = reply.error_for_status()?.json()?;
    }
    Ok(verdict)
}
