//! One call to an OpenAI-compatible chat endpoint. The model is offered no tools.

use serde_json::{Value, json};
use spanwarden_core::learn::inspection::Inquiry;
use spanwarden_core::model::head;

use super::Settings;

const MAX_REPLY_BYTES: usize = 1 << 20;

pub struct Reply {
    pub text: String,
    /// As the endpoint counted them.
    pub tokens: Option<u64>,
}

pub struct Failure {
    /// In our own words, since it is stored.
    pub cause: String,
    /// In the endpoint's or the HTTP client's.
    pub detail: String,
    /// The model may have run.
    pub may_be_billed: bool,
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let (cause, may_be_billed) = match &error {
            error if error.is_connect() || error.is_builder() => {
                ("the endpoint cannot be reached", false)
            }
            error if error.is_timeout() => {
                ("the endpoint did not answer within inspection.timeout", true)
            }
            _ => ("the call broke off", true),
        };
        let detail = format!("{:#}", anyhow::Error::from(error.without_url()));
        Self { cause: cause.into(), detail, may_be_billed }
    }
}

pub fn request(settings: &Settings, question: &Inquiry) -> Value {
    json!({
        "model": settings.model,
        "messages": [
            {"role": "system", "content": question.instructions},
            {"role": "user", "content": question.data.to_string()},
        ],
        "max_completion_tokens": settings.reply_tokens,
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "reply", "strict": true, "schema": question.schema},
        },
    })
}

pub async fn call(settings: &Settings, body: &Value) -> Result<Reply, Failure> {
    let url = format!("{}/chat/completions", settings.url.trim_end_matches('/'));
    let mut request = spanwarden_runtime::outbound::client_for(&url)?
        .post(&url)
        .timeout(settings.timeout)
        .json(body);
    if let Some(key) = &settings.api_key {
        request = request.bearer_auth(key.expose());
    }
    let mut response = request.send().await?;
    let status = response.status();
    let failure = |cause: String, detail: &str| {
        let detail = settings
            .api_key
            .iter()
            .fold(detail.to_owned(), |text, key| text.replace(key.expose(), "[hidden]"));
        Failure {
            cause,
            detail: head(&detail, 300).replace(char::is_control, " "),
            may_be_billed: status.is_success(),
        }
    };
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > MAX_REPLY_BYTES {
            return Err(failure("the endpoint's answer is too large".into(), "the limit is 1 MiB"));
        }
    }
    let answer: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    if !status.is_success() {
        let said = answer["error"]["message"]
            .as_str()
            .unwrap_or("check inspection.url and inspection.api_key");
        return Err(failure(format!("the endpoint answered {status}"), said));
    }
    let Some(message) = answer["choices"][0].get("message") else {
        return Err(failure(
            "the endpoint's answer is not a chat completion".into(),
            "check inspection.url",
        ));
    };
    Ok(Reply {
        text: message["content"].as_str().unwrap_or_default().to_owned(),
        tokens: answer["usage"]["total_tokens"].as_u64().filter(|tokens| *tokens > 0),
    })
}
