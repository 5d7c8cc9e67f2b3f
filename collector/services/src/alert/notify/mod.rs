//! Sends one message to one receiver. Its URL is a secret, so no error here holds it.

mod alertmanager;
mod slack;

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::RETRY_AFTER;
use serde::Serialize;
use serde_json::{Value, json};
use spanwarden_core::model::Time;
use spanwarden_runtime::clock;
use spanwarden_runtime::secret::Secret;

use super::model::{Alert, AlertState};
use super::outbox::Batch;
use super::settings::{Heartbeat, Receiver, ReceiverKind};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_RETRY_AFTER: Duration = Duration::from_hours(1);
const WEBHOOK_FORMAT: u32 = 1;

pub struct Failure {
    pub message: String,
    /// The message itself was refused, so sending it again would only block the ones behind it.
    pub is_final: bool,
    pub retry_after: Option<Duration>,
}

/// The least time between two messages. Slack takes one a second from a webhook.
pub fn pace(kind: ReceiverKind) -> Duration {
    Duration::from_secs((kind == ReceiverKind::Slack).into())
}

pub async fn send(receiver: &Receiver, batch: &Batch, public_url: &str) -> Result<(), Failure> {
    let url = receiver.url.expose();
    let (url, body) = match receiver.kind {
        ReceiverKind::Webhook => (url.to_owned(), webhook(&receiver.name, batch, public_url)),
        ReceiverKind::Slack => (url.to_owned(), slack::message(&batch.alerts, public_url)),
        ReceiverKind::Alertmanager => (
            alertmanager::endpoint(url),
            alertmanager::alerts(&batch.alerts, public_url, clock::now()),
        ),
    };
    post(&receiver.client, &url, &receiver.headers, &body).await
}

pub async fn beat(heartbeat: &Heartbeat, body: &Value) -> Result<(), Failure> {
    post(&heartbeat.client, heartbeat.url.expose(), &heartbeat.headers, body).await
}

fn webhook(receiver: &str, batch: &Batch, public_url: &str) -> Value {
    #[derive(Serialize)]
    struct Linked<'a> {
        #[serde(flatten)]
        alert: &'a Alert,
        url: String,
    }
    let linked = |alert| Linked { alert, url: format!("{public_url}{}", alert.path) };
    let firing = batch.alerts.iter().any(|alert| alert.state == AlertState::Firing);
    json!({
        "version": WEBHOOK_FORMAT,
        "receiver": receiver,
        "status": if firing { AlertState::Firing } else { AlertState::Resolved },
        "group": batch.group,
        "alerts": batch.alerts.iter().map(linked).collect::<Vec<_>>(),
    })
}

async fn post(
    kept: &OnceLock<reqwest::Client>,
    url: &str,
    headers: &BTreeMap<String, Secret>,
    body: &Value,
) -> Result<(), Failure> {
    let unsent = |error: reqwest::Error| Failure {
        message: format!("{:#}", anyhow::Error::from(error.without_url())),
        is_final: false,
        retry_after: None,
    };
    let client = match kept.get() {
        Some(client) => client,
        None => {
            let made = spanwarden_runtime::outbound::client_for(url.trim()).map_err(unsent)?;
            kept.get_or_init(|| made)
        }
    };
    let request =
        headers.iter().fold(client.post(url), |it, (name, value)| it.header(name, value.expose()));
    let mut response = request.timeout(TIMEOUT).json(body).send().await.map_err(unsent)?;
    let status = response.status();
    if status.is_success() {
        return Ok(());
    }
    let retry_after =
        response.headers().get(RETRY_AFTER).and_then(|it| wait_asked(it.to_str().ok()?));
    // A body may repeat the URL. Slack's one word, such as `channel_is_archived`, does not.
    let body = response.chunk().await.ok().flatten().unwrap_or_default();
    let word = std::str::from_utf8(&body).unwrap_or_default().trim();
    let is_safe = word.len() <= 40
        && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
        && !url.contains(word);
    Err(Failure {
        message: format!(
            "it answered {status}{}",
            if is_safe { format!(" ({word})") } else { String::new() }
        ),
        is_final: matches!(
            status,
            StatusCode::BAD_REQUEST
                | StatusCode::PAYLOAD_TOO_LARGE
                | StatusCode::UNPROCESSABLE_ENTITY
        ),
        retry_after,
    })
}

/// `Retry-After` is a number of seconds or a date.
fn wait_asked(text: &str) -> Option<Duration> {
    let until = || {
        let time = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        Some(Time(time.as_nanosecond().try_into().ok()?).since(clock::now()))
    };
    Some(text.trim().parse().ok().map(Duration::from_secs).or_else(until)?.min(MAX_RETRY_AFTER))
}
